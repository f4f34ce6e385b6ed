/*
 * The store lock has three parts: a lock on the store header, a lock file for other mounts, and a
 * refresh of the directories that other hosts may have changed.
 */
#include "store/lock_file.h"

/* Some FUSE file systems take all locks as one owner, so that every lock is granted. */
static int check_mutual_exclusion(const struct store *store, struct sherd_error *err)
{
	struct file second_handle;
	int granted;

	TRY(fs_open(&second_handle, store->header_path, O_RDWR, err));
	granted = fs_lock(&second_handle, LOCK_EXCLUSIVE_NONBLOCKING, err);
	fs_close(&second_handle);
	if (granted > 0)
		return fail(err, "%s is not safe to use: its mount grants one lock twice",
			    store->path);
	return granted;
}

/*
 * NFS reuses a cached listing or lookup while the directory's mtime is unchanged, and two changes
 * may fall in one tick of the server's clock. Creating a file always invalidates the cached
 * listing.
 */
static int invalidate_directory_cache(const char *directory, struct sherd_error *err)
{
	char path[PATH_MAX];
	struct file probe;

	TRY(fs_format_path(path, err, "%s/" PROBE_FILE, directory));
	if (fs_open(&probe, path, O_WRONLY | O_CREAT, err) < 0)
		return fs_is_no_space_error() || errno == ENOENT ? 0 : SHERD_FAILED;
	fs_close(&probe);
	return fs_remove(path, err);
}

static int refresh_directories(const struct store *store, enum lock_mode mode,
			       struct sherd_error *err)
{
	static const struct {
		const char *name;
		bool affects_gc;
	} directories[] = { { .name = ".", .affects_gc = true },
			    { .name = MANIFEST_DIRECTORY, .affects_gc = true },
			    { .name = LEASE_DIRECTORY, .affects_gc = true },
			    { .name = CHECKPOINT_DIRECTORY, .affects_gc = false },
			    { .name = DATA_DIRECTORY, .affects_gc = false } };
	char path[PATH_MAX];

	for (size_t i = 0; i < COUNT_OF(directories); i++) {
		TRY(fs_format_path(path, err, "%s/%s", store->path, directories[i].name));
		fs_revalidate_directory(path);
		if (mode == LOCK_EXCLUSIVE && directories[i].affects_gc)
			TRY(invalidate_directory_cache(path, err));
	}
	return 0;
}

static int acquire_store_lock(struct store *store, enum lock_mode mode, struct sherd_error *err)
{
	TRY(mount_init(&store->mount, store->path, err));
	TRY(fs_open(&store->lock, store->header_path, mode == LOCK_SHARED ? O_RDONLY : O_RDWR,
		    err));
	TRY(fs_lock(&store->lock, mode, err));
	if (store->is_writable && !store->mount.is_local)
		TRY(check_mutual_exclusion(store, err));
	if (store->is_writable)
		TRY(lock_file_acquire(store, mode, err));
	return store->mount.is_local ? 0 : refresh_directories(store, mode, err);
}

int store_lock(struct store *store, enum lock_mode mode, struct sherd_error *err)
{
	int rc;

	store_unlock(store);
	rc = acquire_store_lock(store, mode, err);
	if (rc < 0)
		store_unlock(store);
	return rc;
}

void store_unlock(struct store *store)
{
	lock_file_release(store);
	fs_close(&store->lock);
}
