/* Reads and applies modes, ownership and POSIX ACLs. */
#include "base/permissions.h"

#include <endian.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>

#define ACCESS_ACL "system.posix_acl_access"
#define DEFAULT_ACL "system.posix_acl_default"

constexpr mode_t MODE_OWNER = 0600;
constexpr mode_t MODE_GROUP = 0660;
constexpr mode_t MODE_ALL = 0666;

static bool is_missing_acl_error(void)
{
	return errno == ENODATA || errno == EOPNOTSUPP;
}

/* Returns true if `path` has the ACL `attribute`, or if that cannot be determined. */
static bool may_have_acl(const char *path, const char *attribute)
{
	return getxattr(path, attribute, nullptr, 0) >= 0 || !is_missing_acl_error();
}

static struct posix_acl_xattr_entry *get_acl_entries(const struct buffer *acl, size_t *count)
{
	constexpr size_t header_size = sizeof(struct posix_acl_xattr_header);

	*count = acl->size > header_size
			 ? (acl->size - header_size) / sizeof(struct posix_acl_xattr_entry)
			 : 0;
	return *count ? (void *)(acl->data + header_size) : nullptr;
}

int permissions_read(struct permissions *permissions, const char *path, struct sherd_error *err)
{
	struct buffer *acl = &permissions->acl;
	int exists = fs_exists(path, &permissions->status, err);
	ssize_t size;

	permissions->is_set = exists > 0;
	acl->size = 0;
	if (exists <= 0)
		return exists;
	size = getxattr(path, ACCESS_ACL, nullptr, 0);
	if (size > 0) {
		TRY(buffer_reserve(acl, (size_t)size, err));
		size = getxattr(path, ACCESS_ACL, acl->data, (size_t)size);
	}
	if (size < 0 && !is_missing_acl_error())
		return fail_errno(err, "cannot read the ACL of %s", path);
	acl->size = (size_t)MAX(size, 0);
	return 0;
}

static int set_acl(const struct buffer *acl, bool keeps_group, const struct file *file,
		   struct sherd_error *err)
{
	struct posix_acl_xattr_entry *entries;
	struct buffer copy = {};
	size_t entry_count;
	int rc = 0;

	TRY(buffer_append(&copy, acl->data, acl->size, err));
	entries = get_acl_entries(&copy, &entry_count);
	for (size_t i = 0; i < entry_count && !keeps_group; i++)
		if (le16toh(entries[i].e_tag) == ACL_GROUP_OBJ)
			entries[i].e_perm = 0;
	if (fsetxattr(file->fd, ACCESS_ACL, copy.data, copy.size, 0))
		rc = fail_errno(err, "cannot set the ACL of %s", file->name);
	buffer_release(&copy);
	return rc;
}

int permissions_apply(const struct permissions *permissions, const struct file *file,
		      struct sherd_error *err)
{
	const struct stat *status = &permissions->status;
	mode_t mode = status->st_mode & (S_ISDIR(status->st_mode) ? ALLPERMS : ACCESSPERMS);
	bool keeps_group;

	if (!permissions->is_set)
		return 0;
	keeps_group = !fchown(file->fd, status->st_uid, status->st_gid) ||
		      !fchown(file->fd, (uid_t)-1, status->st_gid);
	if (permissions->acl.size) {
		TRY(set_acl(&permissions->acl, keeps_group, file, err));
	} else {
		/* The file may have inherited an ACL from its directory's default ACL. */
		if (fremovexattr(file->fd, ACCESS_ACL) && !is_missing_acl_error())
			return fail_errno(err, "cannot remove the ACL of %s", file->name);
		if (!keeps_group)
			mode &= ~(mode_t)S_IRWXG;
	}
	return fchmod(file->fd, mode) ? fail_errno(err, "cannot set the mode of %s", file->name)
				      : 0;
}

void permissions_release(struct permissions *permissions)
{
	buffer_release(&permissions->acl);
	permissions->is_set = false;
}

static struct read_access get_read_access(const struct permissions *permissions)
{
	const struct stat *status = &permissions->status;
	unsigned required = S_ISDIR(status->st_mode) ? ACL_EXECUTE : ACL_READ;
	bool group_can_read = status->st_mode >> 3 & required;
	bool others_can_read = status->st_mode & required;
	size_t entry_count;
	const struct posix_acl_xattr_entry *entries =
		get_acl_entries(&permissions->acl, &entry_count);

	/* A mode cannot deny a single user or group, so such an entry denies the whole class. */
	for (size_t i = 0; i < entry_count; i++) {
		unsigned tag = le16toh(entries[i].e_tag);

		if (le16toh(entries[i].e_perm) & required)
			continue;
		if (tag == ACL_USER || tag == ACL_GROUP_OBJ)
			group_can_read = false;
		if (tag == ACL_GROUP)
			others_can_read = false;
	}
	if (!group_can_read)
		return (struct read_access){ .scope = READ_BY_OWNER };
	return (struct read_access){ .scope = others_can_read ? READ_BY_ALL : READ_BY_GROUP,
				     .group = status->st_gid };
}

int read_access_intersect(struct read_access *access, const char *path, struct sherd_error *err)
{
	struct permissions permissions = {};
	int rc = access->scope == READ_BY_OWNER ? 0 : permissions_read(&permissions, path, err);
	mode_t mode = permissions.status.st_mode;

	if (rc == 0 && permissions.is_set && (S_ISREG(mode) || S_ISDIR(mode))) {
		struct read_access other = get_read_access(&permissions);

		if (other.scope > access->scope)
			*access = other;
		else if (other.scope == READ_BY_GROUP && other.group != access->group)
			access->scope = READ_BY_OWNER;
	}
	permissions_release(&permissions);
	return rc;
}

mode_t read_access_get_creation_mode(struct read_access access, const char *path)
{
	char directory[PATH_MAX];
	struct sherd_error unused;
	struct stat status;

	if (access.scope != READ_BY_GROUP)
		return access.scope == READ_BY_ALL ? MODE_ALL : MODE_OWNER;
	fs_get_parent(directory, path);
	/* Under a default ACL, the group bits would also enable the entries that it names. */
	if (fs_stat_path(directory, &status, &unused) < 0 || may_have_acl(directory, DEFAULT_ACL))
		return MODE_OWNER;
	return (status.st_mode & S_ISGID ? status.st_gid : getegid()) == access.group ? MODE_GROUP
										      : MODE_OWNER;
}

int read_access_restrict_file(struct read_access access, const char *path, struct sherd_error *err)
{
	mode_t allowed = MODE_OWNER;
	struct stat status;

	if (access.scope == READ_BY_ALL)
		return 0;
	TRY(fs_stat_path(path, &status, err));
	if (access.scope == READ_BY_GROUP && status.st_gid == access.group &&
	    !may_have_acl(path, ACCESS_ACL))
		allowed = MODE_GROUP;
	if (status.st_mode & MODE_ALL & ~allowed && chmod(path, status.st_mode & allowed))
		return fail_errno(err, "cannot set the mode of %s", path);
	return 0;
}
