/* Creates, checks and scans the lease files in LEASE_DIRECTORY. */
#include "store/lease.h"

#include <stdlib.h>

constexpr int PIN_BATCH_SIZE = 512;
constexpr int WRITER_DIGITS = 16;

static int lease_acquire(struct lease *lease, const struct store *store, struct sherd_error *err)
{
	char path[PATH_MAX];

	if (lease->file.is_open)
		return 0;
	TRY(fs_get_random_bytes(&lease->writer_id, sizeof lease->writer_id, err));
	TRY(store_make_numbered_path(store, LEASE_DIRECTORY, lease->writer_id, path, err));
	TRY(fs_format_path(lease->path, err, "%s%s", path, store->mount.lock_scope));
	TRY(fs_open(&lease->file, lease->path, O_WRONLY | O_CREAT | O_EXCL, err));
	TRY(fs_lock(&lease->file, LOCK_EXCLUSIVE, err));
	return 0;
}

int lease_start(struct lease *lease, struct store *store, struct sherd_error *err)
{
	int rc = store_lock(store, LOCK_SHARED, err);

	if (rc == 0)
		rc = lease_acquire(lease, store, err);
	store_unlock(store);
	return rc;
}

static int write_pins(struct lease *lease, const struct store *store,
		      const struct manifest *manifest, struct sherd_error *err)
{
	char ids[PIN_BATCH_SIZE][FILE_ID_BYTES];

	TRY(lease_acquire(lease, store, err));
	for (uint32_t written_count = 0, count; written_count < manifest->file_count;
	     written_count += count) {
		count = MIN(manifest->file_count - written_count, PIN_BATCH_SIZE);
		for (uint32_t i = 0; i < count; i++)
			file_id_encode(ids[i], manifest->files[written_count + i].id);
		TRY(fs_write(&lease->file, ids, count * sizeof ids[0], OFFSET_CURRENT, err));
	}
	/* The lease stays open, and an NFS client buffers writes until a close or a sync. */
	return store->mount.is_local ? 0 : fs_sync(&lease->file, err);
}

int lease_pin(struct lease *lease, const struct store *store, const struct manifest *manifest,
	      struct sherd_error *err)
{
	int rc = store->is_writable ? write_pins(lease, store, manifest, err) : 0;

	lease->is_incomplete |= rc < 0 || (store->is_writable && !store->has_lock_file);
	return rc < 0 && fs_is_no_space_error() ? 0 : rc;
}

/* An NFS server releases the locks of an unresponsive host, after which gc may remove its lease. */
int lease_check(const struct lease *lease, const struct store *store, struct sherd_error *err)
{
	struct stat status;
	int exists = lease->file.is_open ? fs_exists_uncached(lease->path, &status, err) : 1;

	TRY(exists);
	if (!exists)
		return fail(err, "%s was removed while the command ran, so its files may be gone",
			    lease->path);
	return lease->is_incomplete ? fail(err, "cannot write %s: the disk is full", store->path)
				    : 0;
}

void lease_release(struct lease *lease)
{
	struct sherd_error unused;

	if (!lease->file.is_open)
		return;
	/* Close first: NFS renames an open file instead of removing it. */
	fs_close(&lease->file);
	(void)fs_remove(lease->path, &unused);
}

struct lease_scan {
	const struct store *store;
	struct buffer *writers, *pinned;
	struct buffer bytes;
	struct sherd_error *err;
};

static int add_live_lease(struct lease_scan *scan, uint64_t writer, const char *path)
{
	const struct buffer *bytes = &scan->bytes;

	TRY(fs_read_file(path, &scan->bytes, scan->err));
	for (size_t offset = 0; offset + FILE_ID_BYTES <= bytes->size; offset += FILE_ID_BYTES) {
		struct file_id id = file_id_decode(bytes->data + offset);

		TRY(buffer_append(scan->pinned, &id, sizeof id, scan->err));
	}
	return buffer_append(scan->writers, &writer, sizeof writer, scan->err);
}

static int is_lease_unlocked(const char *path, struct sherd_error *err)
{
	struct file file;

	TRY(fs_open(&file, path, O_RDONLY, err));
	return fs_close_preserving_errno(&file, fs_lock(&file, LOCK_SHARED_NONBLOCKING, err));
}

static int scan_lease(void *state, const char *name)
{
	struct lease_scan *scan = state;
	char path[PATH_MAX];
	int rc;

	if (strspn(name, "0123456789abcdef") != WRITER_DIGITS)
		return 0;
	TRY(fs_format_path(path, scan->err, "%s/" LEASE_DIRECTORY "/%s", scan->store->path, name));
	rc = store_shares_lock_scope(scan->store, name) ? is_lease_unlocked(path, scan->err) : 0;
	if (rc > 0)
		return fs_remove(path, scan->err);
	if (rc == 0)
		rc = add_live_lease(scan, strtoull(name, nullptr, 16), path);
	/* A job removes its lease without the store lock, so the file may have disappeared. */
	return rc < 0 && fs_is_not_found_error() ? 0 : rc;
}

int scan_leases(const struct store *store, struct buffer *writers, struct buffer *pinned,
		struct sherd_error *err)
{
	struct lease_scan scan = {
		.store = store, .writers = writers, .pinned = pinned, .err = err
	};
	int rc = store_list(store, LEASE_DIRECTORY, scan_lease, &scan, err);

	buffer_release(&scan.bytes);
	return rc;
}
