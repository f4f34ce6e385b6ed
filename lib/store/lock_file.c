/* Acquires lock files in LOCK_DIRECTORY, with randomised exponential backoff. */
#include "store/lock_file.h"

#include <inttypes.h>
#include <time.h>

#define READ_LOCK_PREFIX "read-"
#define WRITE_LOCK_PREFIX "write-"
constexpr int LOCK_TIMEOUT_SECONDS = 60;
constexpr int MAX_BACKOFF_MS = 128;

struct lock_attempt {
	struct store *store;
	bool is_exclusive;
	uint64_t random_id;
	time_t now; /* The current time by the file system's clock. */
	bool is_blocked;
	struct sherd_error *err;
};

static bool has_prefix(const char *name, const char *prefix)
{
	return !strncmp(name, prefix, strlen(prefix));
}

static int create_lock_file(struct lock_attempt *attempt)
{
	struct store *store = attempt->store;
	struct sherd_error *err = attempt->err;
	struct stat status;
	struct file file;
	int rc;

	TRY(fs_get_random_bytes(&attempt->random_id, sizeof attempt->random_id, err));
	TRY(fs_format_path(store->lock_file_path, err, "%s/" LOCK_DIRECTORY, store->path));
	TRY(fs_create_directories(store->lock_file_path, false, err));
	TRY(fs_format_path(store->lock_file_path, err, "%s/" LOCK_DIRECTORY "/%s%016" PRIx64 "%s",
			   store->path,
			   attempt->is_exclusive ? WRITE_LOCK_PREFIX : READ_LOCK_PREFIX,
			   attempt->random_id, store->mount.lock_scope));
	TRY(fs_open(&file, store->lock_file_path, O_WRONLY | O_CREAT | O_EXCL, err));
	store->has_lock_file = true;
	rc = fs_stat(&file, &status, err);
	if (rc == 0)
		attempt->now = status.st_mtime;
	fs_close(&file);
	return rc;
}

static int check_foreign_lock(struct lock_attempt *attempt, const char *path)
{
	struct stat status;
	int exists = fs_exists_uncached(path, &status, attempt->err);

	attempt->is_blocked |= exists > 0;
	if (exists > 0 && attempt->now - status.st_mtime > LOCK_TIMEOUT_SECONDS)
		return fail(attempt->err,
			    "%s has locked the store for over %d seconds, and this mount cannot "
			    "determine whether its owner is still running (run sherd gc on the "
			    "owner's host, or remove the file if the owner has certainly exited)",
			    path, LOCK_TIMEOUT_SECONDS);
	return exists;
}

static int check_lock_conflict(void *state, const char *name)
{
	struct lock_attempt *attempt = state;
	const struct store *store = attempt->store;
	char path[PATH_MAX];

	if (!has_prefix(name, WRITE_LOCK_PREFIX) &&
	    !(attempt->is_exclusive && has_prefix(name, READ_LOCK_PREFIX)))
		return 0;
	TRY(fs_format_path(path, attempt->err, "%s/" LOCK_DIRECTORY "/%s", store->path, name));
	if (!store_shares_lock_scope(store, name))
		return check_foreign_lock(attempt, path);
	/* A lock on the temporary header does not exclude processes that lock the real header. */
	if (store->exists && strcmp(path, store->lock_file_path) != 0)
		(void)fs_remove(path, attempt->err);
	return 0;
}

/* A store on a full disk must still permit reads and removals. */
static bool can_omit_lock_file(const struct lock_attempt *attempt)
{
	if (attempt->is_exclusive)
		return fs_is_no_space_error() && !attempt->store->mount.lock_scope[0];
	return fs_is_no_space_error() || errno == EACCES;
}

int lock_file_acquire(struct store *store, enum lock_mode mode, struct sherd_error *err)
{
	for (uint64_t backoff_ms = 2;; backoff_ms = MIN(2 * backoff_ms, MAX_BACKOFF_MS)) {
		struct lock_attempt attempt = { .store = store,
						.is_exclusive = mode == LOCK_EXCLUSIVE,
						.now = time(nullptr),
						.err = err };
		int rc = create_lock_file(&attempt);

		if (rc == 0 || can_omit_lock_file(&attempt))
			rc = store_list(store, LOCK_DIRECTORY, check_lock_conflict, &attempt, err);
		if (rc == 0 && !attempt.is_blocked)
			return 0;
		lock_file_release(store);
		TRY(rc);
		(void)nanosleep(&(struct timespec){ .tv_nsec = (long)(attempt.random_id %
								      (backoff_ms * 1000000)) },
				nullptr);
	}
}

void lock_file_renew(const struct store *store)
{
	if (store->has_lock_file)
		fs_touch(store->lock_file_path);
}

void lock_file_release(struct store *store)
{
	struct sherd_error unused;

	if (store->has_lock_file)
		(void)fs_remove(store->lock_file_path, &unused);
	store->has_lock_file = false;
}
