/* Builds the paths of a store's files, lists its directories and reads its manifest files. */
#include "store/store.h"

#include <inttypes.h>

#include "base/text.h"

static int write_file_with_mode(const char *path, struct slice bytes, mode_t mode, bool should_sync,
				struct sherd_error *err)
{
	struct file file;
	int rc;

	TRY(fs_open_with_mode(&file, path, O_WRONLY | O_CREAT | O_TRUNC, mode, err));
	rc = fs_write(&file, bytes.data, bytes.size, 0, err);
	if (rc == 0 && should_sync)
		rc = fs_sync(&file, err);
	if (rc == 0)
		rc = fs_close_written(&file, err);
	fs_close(&file);
	return rc;
}

int write_small_file(const char *path, struct slice bytes, bool should_sync,
		     struct sherd_error *err)
{
	return write_file_with_mode(path, bytes, DEFFILEMODE, should_sync, err);
}

int create_small_file(const char *path, struct slice bytes, mode_t mode, bool should_sync,
		      struct sherd_error *err)
{
	TRY(fs_remove(path, err));
	return write_file_with_mode(path, bytes, mode, should_sync, err);
}

bool store_shares_lock_scope(const struct store *store, const char *name)
{
	return !strcmp(strchrnul(name, '@'), store->mount.lock_scope);
}

int store_sync_manifests(const struct store *store, struct sherd_error *err)
{
	char path[PATH_MAX];

	TRY(fs_format_path(path, err, "%s/" MANIFEST_DIRECTORY, store->path));
	return fs_sync_path(path, err);
}

int store_check_name(const char *name, struct sherd_error *err)
{
	struct slice rest = slice_from_string(name);

	if (!rest.size || rest.size > DATASET_NAME_MAX)
		return fail_usage(err, "a dataset name must have 1 to %d bytes", DATASET_NAME_MAX);
	while (rest.size) {
		uint32_t code;
		size_t length = utf8_decode(rest, &code);

		if (!length || code == '/' || !is_printable_code_point(code))
			return fail_usage(err,
					  "@%s: a dataset name must be UTF-8 text with no slash or "
					  "control character",
					  name);
		rest = slice_skip(rest, length);
	}
	return 0;
}

int store_format_manifest_path(const struct store *store, const char *name, char path[PATH_MAX],
			       struct sherd_error *err)
{
	TRY(store_check_name(name, err));
	return fs_format_path(path, err, "%s/" MANIFEST_DIRECTORY "/%s" MANIFEST_SUFFIX,
			      store->path, name);
}

int store_format_data_path(const struct store *store, struct file_id id, char path[PATH_MAX],
			   struct sherd_error *err)
{
	char name[FILE_NAME_MAX];

	file_id_format_name(name, id);
	return fs_format_path(path, err, "%s/" DATA_DIRECTORY "/%s", store->path, name);
}

int store_intersect_read_access(const struct store *store, const char *name,
				struct read_access *access, struct sherd_error *err)
{
	char path[PATH_MAX];

	TRY(store_format_manifest_path(store, name, path, err));
	return read_access_intersect(access, path, err);
}

bool is_deferred_unlink_name(const char *name)
{
	return (!strncmp(name, ".nfs", strlen(".nfs")) ||
		!strncmp(name, ".fuse_hidden", strlen(".fuse_hidden"))) &&
	       !strchr(name + 1, '.');
}

struct directory_visitor {
	int (*visit)(void *state, const char *name);
	void *state;
};

static int visit_unless_removed(void *state, const char *name)
{
	const struct directory_visitor *visitor = state;

	return is_deferred_unlink_name(name) ? 0 : visitor->visit(visitor->state, name);
}

int store_list(const struct store *store, const char *directory,
	       int (*visit)(void *state, const char *name), void *state, struct sherd_error *err)
{
	char path[PATH_MAX];
	struct stat status;
	int exists;

	TRY(fs_format_path(path, err, "%s/%s", store->path, directory));
	exists = fs_exists(path, &status, err);
	/* Some copy tools omit empty directories, so only MANIFEST_DIRECTORY is required. */
	if (!exists && !strcmp(directory, MANIFEST_DIRECTORY))
		return fail_damaged(err, "%s is missing", path);
	if (exists <= 0)
		return exists;
	return fs_list_directory(path, visit_unless_removed,
				 &(struct directory_visitor){ .visit = visit, .state = state },
				 err);
}

int store_make_numbered_path(const struct store *store, const char *directory, uint64_t number,
			     char path[PATH_MAX], struct sherd_error *err)
{
	TRY(fs_format_path(path, err, "%s/%s", store->path, directory));
	TRY(fs_create_directories(path, false, err));
	return fs_format_path(path, err, "%s/%s/%016" PRIx64, store->path, directory, number);
}

int manifest_entry_get_identity(const struct store *store,
				const struct manifest_entry *manifest_entry, uint64_t *identity,
				struct sherd_error *err)
{
	struct arena arena = {};
	struct manifest manifest;
	int rc = manifest_decode(manifest_entry->bytes, &store->id, &arena, &manifest,
				 manifest_entry->path, err);

	*identity = rc == 0 ? manifest_hash_identity(&manifest) : 0;
	arena_release(&arena);
	return rc;
}

int store_read_manifest(const struct store *store, const char *name, manifest_visitor_fn *visit,
			void *state, struct sherd_error *err)
{
	struct buffer bytes = {};
	char path[PATH_MAX];
	bool is_missing;
	int rc;

	TRY(store_format_manifest_path(store, name, path, err));
	rc = fs_read_file(path, &bytes, err);
	is_missing = rc < 0 && errno == ENOENT;
	if (rc == 0)
		rc = visit(state,
			   &(struct manifest_entry){
				   .name = name, .path = path, .bytes = buffer_slice(&bytes) },
			   err);
	buffer_release(&bytes);
	return is_missing ? 0 : rc < 0 ? rc : 1;
}

struct manifest_walk {
	const struct store *store;
	manifest_visitor_fn *visit;
	void *state;
	struct sherd_error *err;
	bool skips_unreadable;
};

static int visit_manifest_file(void *state, const char *file_name)
{
	struct manifest_walk *walk = state;
	size_t length = strlen(file_name) - MIN(strlen(file_name), strlen(MANIFEST_SUFFIX));
	char name[NAME_MAX + 1] = "", path[PATH_MAX];
	int found;

	memcpy(name, file_name, length);
	if (strcmp(file_name + length, MANIFEST_SUFFIX) != 0 ||
	    store_check_name(name, walk->err) < 0)
		return 0;
	TRY(store_format_manifest_path(walk->store, name, path, walk->err));
	if (fs_is_read_denied(path))
		return walk->skips_unreadable
			       ? 0
			       : fail(walk->err,
				      "%s: permission denied, and this command must read every "
				      "manifest (run it as a user who can)",
				      path);
	found = store_read_manifest(walk->store, name, walk->visit, walk->state, walk->err);
	/* A manifest that is listed but cannot be opened is an error: gc must not skip it. */
	return found ? found : SHERD_FAILED;
}

int store_read_manifests(const struct store *store, manifest_visitor_fn *visit, void *state,
			 struct sherd_error *err)
{
	return store_list(store, MANIFEST_DIRECTORY, visit_manifest_file,
			  &(struct manifest_walk){
				  .store = store, .visit = visit, .state = state, .err = err },
			  err);
}

int store_read_permitted_manifests(const struct store *store, manifest_visitor_fn *visit,
				   void *state, struct sherd_error *err)
{
	return store_list(store, MANIFEST_DIRECTORY, visit_manifest_file,
			  &(struct manifest_walk){ .store = store,
						   .visit = visit,
						   .state = state,
						   .err = err,
						   .skips_unreadable = true },
			  err);
}
