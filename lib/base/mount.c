/* Classifies mounts with statfs() and /proc/self/mountinfo. */
#include "base/mount.h"

#include <inttypes.h>
#include <linux/magic.h>
#include <mntent.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/statfs.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/hash.h"

constexpr int ZFS_MAGIC = 0x2fc12fc1;
constexpr uint32_t BCACHEFS_MAGIC = 0xca451a4e;
#define BOOT_ID_PATH "/proc/sys/kernel/random/boot_id"
constexpr int BOOT_ID_BYTES = 36;

int mount_is_local(const char *path, struct sherd_error *err)
{
	/* An overlay is local, because its writable layer cannot be a network file system. */
	static const uint32_t local_types[] = {
		EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC,
		F2FS_SUPER_MAGIC, ZFS_MAGIC,	   BCACHEFS_MAGIC,
		TMPFS_MAGIC,	  RAMFS_MAGIC,	   OVERLAYFS_SUPER_MAGIC
	};
	struct statfs status;

	if (statfs(path, &status))
		return fail_errno(err, "%s", path);
	for (size_t i = 0; i < COUNT_OF(local_types); i++)
		if ((uint32_t)status.f_type == local_types[i])
			return 1;
	return 0;
}

/* The kernel reports NFS's nolock as local_lock=all. local_lock=flock does not affect fcntl(). */
static bool has_server_lock_options(const struct mntent *entry)
{
	if (!strcmp(entry->mnt_type, "nfs") || !strcmp(entry->mnt_type, "nfs4"))
		return hasmntopt(entry, "local_lock=none") || hasmntopt(entry, "local_lock=flock");
	return !strcmp(entry->mnt_type, "lustre") && hasmntopt(entry, "flock");
}

/* `line` is "ID PARENT MAJOR:MINOR ... - TYPE SOURCE OPTIONS". Spaces in fields are escaped. */
static bool line_has_server_locks(char *line, const char *device)
{
	char *rest = strstr(line, " - ");
	struct mntent entry = {};

	(void)strsep(&line, " ");
	(void)strsep(&line, " ");
	if (!rest || !line || strncmp(line, device, strlen(device)) != 0)
		return false;
	rest += strlen(" - ");
	entry.mnt_type = strsep(&rest, " ");
	entry.mnt_fsname = strsep(&rest, " ");
	entry.mnt_opts = strsep(&rest, " \n");
	return entry.mnt_opts && has_server_lock_options(&entry);
}

/* Matches by device number, because stat() on another mount would hang if its server is down. */
static bool device_has_server_locks(dev_t device)
{
	FILE *mountinfo = fopen("/proc/self/mountinfo", "re");
	char *line = nullptr, device_prefix[32];
	bool has_server_locks = false;
	size_t line_capacity = 0;

	if (!mountinfo)
		return false;
	(void)snprintf(device_prefix, sizeof device_prefix, "%u:%u ", major(device), minor(device));
	while (!has_server_locks && getline(&line, &line_capacity, mountinfo) > 0)
		has_server_locks = line_has_server_locks(line, device_prefix);
	free(line);
	(void)fclose(mountinfo);
	return has_server_locks;
}

/* The host name is only for readability. The boot id makes the scope unique. */
static int format_lock_scope(char scope[LOCK_SCOPE_MAX], dev_t device, struct sherd_error *err)
{
	char host[HOST_NAME_MAX + 1], boot_id[BOOT_ID_BYTES];
	struct file file;
	int rc;

	if (gethostname(host, sizeof host))
		return fail_errno(err, "cannot get the host name");
	for (char *cursor = host; *cursor; cursor++)
		if (*cursor == '/' || (unsigned char)*cursor <= ' ' || (unsigned char)*cursor > '~')
			*cursor = '_';
	TRY(fs_open(&file, BOOT_ID_PATH, O_RDONLY, err));
	rc = fs_read_exactly(&file, boot_id, sizeof boot_id, 0, err);
	fs_close(&file);
	TRY(rc);
	(void)snprintf(scope, LOCK_SCOPE_MAX, "@%s-%016" PRIx64, host,
		       checksum(boot_id, sizeof boot_id, device));
	return 0;
}

int mount_init(struct mount *mount, const char *path, struct sherd_error *err)
{
	struct stat status;
	int local;

	if (mount->is_initialized)
		return 0;
	local = mount_is_local(path, err);
	TRY(local);
	if (!local && stat(path, &status))
		return fail_errno(err, "%s", path);
	if (!local && !device_has_server_locks(status.st_dev))
		TRY(format_lock_scope(mount->lock_scope, status.st_dev, err));
	mount->is_local = local;
	mount->is_initialized = true;
	return 0;
}
