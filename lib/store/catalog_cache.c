/* Chooses and locks the local cache directory of a store's catalogue. */
#include "store/catalog_cache.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

static int open_cache_in(const char *base, const struct store *store, char directory[PATH_MAX],
			 struct file *lock, struct sherd_error *err)
{
	const char *id = (const char *)store->id.bytes;
	char user_directory[PATH_MAX], path[PATH_MAX];
	int rc;

	if (mount_is_local(base, err) <= 0)
		return fail(err, "%s is not a directory on a local file system", base);
	TRY(fs_format_path(user_directory, err, "%s/sherd-%u", base, geteuid()));
	TRY(fs_create_private_directory(user_directory, err));
	TRY(fs_format_path(directory, err, "%s/%016" PRIx64 "%016" PRIx64, user_directory,
			   load_le64(id), load_le64(id + 8)));
	TRY(fs_create_directories(directory, false, err));
	TRY(fs_format_path(path, err, "%s/lock", directory));
	TRY(fs_open(lock, path, O_WRONLY | O_CREAT, err));
	lock->name = directory;
	rc = fs_lock(lock, LOCK_EXCLUSIVE, err);
	if (rc < 0)
		fs_close(lock);
	return MIN(rc, 0);
}

/* The home directory is not a candidate, because on a cluster it is also shared. */
int catalog_cache_open(const struct store *store, char directory[PATH_MAX], struct file *lock,
		       struct sherd_error *err)
{
	const char *const bases[] = { getenv("XDG_CACHE_HOME"), getenv("TMPDIR"), "/tmp" };
	int rc = SHERD_FAILED;

	for (size_t i = 0; i < COUNT_OF(bases) && rc < 0; i++)
		if (bases[i] && bases[i][0] == '/')
			rc = open_cache_in(bases[i], store, directory, lock, err);
	return rc;
}
