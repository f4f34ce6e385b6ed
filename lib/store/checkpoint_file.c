/* Loads, atomically replaces and removes the files in CHECKPOINT_DIRECTORY. */
#include "store/checkpoint_file.h"

#include "base/clock.h"

constexpr int UNTHROTTLED_SAVE_COUNT = 32;

int checkpoint_file_init(struct checkpoint_file *checkpoint_file, const struct store *store,
			 struct fingerprint fingerprint, struct sherd_error *err)
{
	*checkpoint_file = (struct checkpoint_file){ .store = store,
						     .checkpoint.fingerprint = fingerprint,
						     .start_time = clock_get_seconds() };
	return store_make_numbered_path(store, CHECKPOINT_DIRECTORY, fingerprint.job,
					checkpoint_file->path, err);
}

int checkpoint_file_load(struct checkpoint_file *checkpoint_file, struct store *store,
			 struct lease *lease, struct arena *arena, struct sherd_error *err)
{
	struct checkpoint checkpoint;
	struct buffer bytes = {};
	int rc = store_lock(store, LOCK_SHARED, err);
	bool is_missing = false;

	if (rc == 0 && (rc = fs_read_file(checkpoint_file->path, &bytes, err)) < 0)
		is_missing = errno == ENOENT;
	if (rc == 0)
		rc = checkpoint_decode(buffer_slice(&bytes), &store->id, arena, &checkpoint,
				       checkpoint_file->path, err);
	if (rc == 0) {
		checkpoint_allow_input_references(&checkpoint);
		checkpoint_file->checkpoint = checkpoint;
		rc = lease_pin(lease, store, &checkpoint.manifest, err);
	}
	store_unlock(store);
	buffer_release(&bytes);
	return is_missing || rc == SHERD_DAMAGED ? 0 : rc < 0 ? rc : 1;
}

bool checkpoint_file_is_due(const struct checkpoint_file *checkpoint_file)
{
	return checkpoint_file->store &&
	       checkpoint_file->save_count <
		       UNTHROTTLED_SAVE_COUNT +
			       (uint64_t)(clock_get_seconds() - checkpoint_file->start_time);
}

/*
 * Replaces the checkpoint atomically. It is not an error if a concurrent job or gc removes the
 * temporary file before the rename.
 */
static int replace_file(const struct checkpoint_file *checkpoint_file, struct slice bytes,
			struct sherd_error *err)
{
	char temporary_path[PATH_MAX];
	int rc;

	TRY(fs_format_path(temporary_path, err, "%s.new", checkpoint_file->path));
	TRY(create_small_file(temporary_path, bytes, CHECKPOINT_FILE_MODE, false, err));
	rc = fs_rename(temporary_path, checkpoint_file->path, err);
	return rc < 0 && errno == ENOENT ? 0 : rc;
}

int checkpoint_file_save(struct checkpoint_file *checkpoint_file, struct sherd_error *err)
{
	struct buffer bytes = {};
	int rc;

	if (!checkpoint_file->store)
		return 0;
	rc = checkpoint_encode(&bytes, &checkpoint_file->store->id, &checkpoint_file->checkpoint,
			       err);
	if (rc == 0)
		rc = replace_file(checkpoint_file, buffer_slice(&bytes), err);
	checkpoint_file->save_count++;
	buffer_release(&bytes);
	return rc;
}

void checkpoint_file_remove(const struct checkpoint_file *checkpoint_file)
{
	struct sherd_error unused;

	if (checkpoint_file->store)
		(void)fs_remove(checkpoint_file->path, &unused);
}

struct checkpoint_removal {
	const struct store *store;
	struct sherd_error *err;
};

static int remove_checkpoint(void *state, const char *name)
{
	const struct checkpoint_removal *removal = state;
	char path[PATH_MAX];

	TRY(fs_format_path(path, removal->err, "%s/" CHECKPOINT_DIRECTORY "/%s",
			   removal->store->path, name));
	return fs_remove(path, removal->err);
}

static int detect_lease(void *has_lease, const char *)
{
	*(bool *)has_lease = true;
	return 0;
}

int remove_all_checkpoints(const struct store *store, struct sherd_error *err)
{
	bool has_lease = false;

	TRY(store_list(store, LEASE_DIRECTORY, detect_lease, &has_lease, err));
	return has_lease ? 0
			 : store_list(store, CHECKPOINT_DIRECTORY, remove_checkpoint,
				      &(struct checkpoint_removal){ .store = store, .err = err },
				      err);
}
