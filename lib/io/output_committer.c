/* Stages part files, and commits them to the output directory by renames. */
#include "io/output_committer.h"

#include <inttypes.h>

#include "base/permissions.h"
#include "base/remove_directory_tree.h"
#include "io/file_handle_cache.h"
#include "io/io_hints.h"
#include "io/part_list.h"

#define STAGING_DIRECTORY "_sherd-staging"
#define TASKS_DIRECTORY "tasks"

struct output_committer {
	struct exec_context *context;
	char path[PATH_MAX], staging_path[PATH_MAX], list_path[PATH_MAX];
	struct file list; /* Locked while this job owns the staging directory. */
	uint64_t list_size;
	struct file_handle_cache handles;
	/* The directory of the task whose files are being adopted. */
	char task_directory[PATH_MAX];
	bool created_directory, replaces_content;

	/* For paths that replace nothing: the most restrictive permissions among the old ones. */
	struct permissions new_part_permissions, new_directory_permissions;
	struct permissions scratch_permissions;
};

static int detect_content(void *state, const char *name)
{
	*(bool *)state |=
		strcmp(name, STAGING_DIRECTORY) != 0 &&
		!slice_starts_with(slice_from_string(name), slice_from_string(SCRATCH_PREFIX));
	return 0;
}

/* Returns 1 if the directory exists. */
static int inspect_directory(const char *path, bool overwrite, bool *has_content,
			     struct sherd_error *err)
{
	struct stat status;
	int exists = fs_exists(path, &status, err);

	*has_content = false;
	if (exists > 0)
		TRY(fs_list_directory(path, detect_content, has_content, err));
	if (*has_content && !overwrite)
		return fail(err, "%s is not empty (--overwrite replaces what sherd wrote there)",
			    path);
	return exists;
}

int output_committer_check(const char *path, bool overwrite, struct sherd_error *err)
{
	bool has_content;

	TRY(inspect_directory(path, overwrite, &has_content, err));
	return has_content ? part_list_check_replaceable(path, err) : 0;
}

int output_directory_check_complete(const char *path, const struct exec_context *,
				    struct sherd_error *err)
{
	int incomplete = fs_exists_in(path, INCOMPLETE_LIST, err),
	    staged = fs_exists_in(path, STAGING_DIRECTORY, err);
	bool has_content = true;

	TRY(MIN(incomplete, staged));
	if (staged)
		TRY(inspect_directory(path, true, &has_content, err));
	if (incomplete || !has_content)
		return fail(err,
			    "directory %s is incomplete: the job that writes it has not committed",
			    path);
	return part_list_check_complete(path, err);
}

static int keep_if_more_restrictive(struct output_committer *self, struct permissions *kept,
				    const char *path, struct sherd_error *err)
{
	struct permissions *candidate = &self->scratch_permissions, previous = *kept;
	constexpr mode_t shared_bits = S_IRWXG | S_IRWXO;

	TRY(permissions_read(candidate, path, err));
	if (candidate->is_set &&
	    (!kept->is_set || __builtin_popcount(candidate->status.st_mode & shared_bits) <
				      __builtin_popcount(kept->status.st_mode & shared_bits))) {
		*kept = *candidate;
		*candidate = previous;
	}
	return 0;
}

static int collect_old_permissions(void *state, const char *name, struct sherd_error *err)
{
	struct output_committer *self = state;
	char path[PATH_MAX];

	TRY(fs_format_path(path, err, "%s/%s", self->path, name));
	TRY(keep_if_more_restrictive(self, &self->new_part_permissions, path, err));
	if (!strchr(name, '/'))
		return 0;
	fs_get_parent(path, path);
	return keep_if_more_restrictive(self, &self->new_directory_permissions, path, err);
}

static int apply_permissions(const struct permissions *permissions, const char *path,
			     struct sherd_error *err)
{
	struct file file;

	if (!permissions->is_set)
		return 0;
	TRY(fs_open(&file, path, O_RDONLY, err));
	return fs_close_preserving_errno(&file, permissions_apply(permissions, &file, err));
}

static int inherit_part_permissions(void *state, const char *name, struct sherd_error *err)
{
	struct output_committer *self = state;
	struct permissions *replaced = &self->scratch_permissions;
	char path[PATH_MAX];

	TRY(fs_format_path(path, err, "%s/%s", self->path, name));
	TRY(permissions_read(replaced, path, err));
	TRY(fs_format_path(path, err, "%s/%s", self->staging_path, name));
	return apply_permissions(replaced->is_set ? replaced : &self->new_part_permissions, path,
				 err);
}

/*
 * Removes the file if it exists, and its directories that become empty. Directories that also exist
 * below `staging_path`, if it is set, are about to be reused, and are kept for their permissions.
 */
static int remove_part(const char *root, const char *name, const char *staging_path,
		       struct sherd_error *err)
{
	char path[PATH_MAX], *relative_path = path + strlen(root) + 1;
	struct sherd_error unused;

	TRY(fs_format_path(path, err, "%s/%s", root, name));
	TRY(fs_remove(path, err));
	for (char *slash; (slash = strrchr(relative_path, '/'));) {
		*slash = '\0';
		if (!staging_path || !fs_exists_in(staging_path, relative_path, &unused))
			(void)fs_remove_directory(path, &unused);
	}
	return 0;
}

static int remove_staged_part(void *state, const char *name, struct sherd_error *err)
{
	const struct output_committer *self = state;

	return remove_part(self->staging_path, name, nullptr, err);
}

static int remove_committed_part(void *state, const char *name, struct sherd_error *err)
{
	const struct output_committer *self = state;

	return remove_part(self->path, name, self->staging_path, err);
}

static int create_parent_directory(const char *path, const char *name, struct sherd_error *err)
{
	char parent[PATH_MAX];

	fs_get_parent(parent, path);
	return strchr(name, '/')
		       ? fs_create_subdirectories(parent, strlen(path) - strlen(name) - 1, err)
		       : 0;
}

static int create_part_directories(const struct output_committer *self, const char *name,
				   struct sherd_error *err)
{
	for (const char *slash = strchr(name, '/'); slash; slash = strchr(slash + 1, '/')) {
		char path[PATH_MAX];
		int created;

		TRY(fs_format_path(path, err, "%s/%.*s", self->path, (int)(slash - name), name));
		created = fs_create_directory(path, ACCESSPERMS, err);
		TRY(created);
		if (created)
			TRY(apply_permissions(&self->new_directory_permissions, path, err));
	}
	return 0;
}

static int publish_part(void *state, const char *name, struct sherd_error *err)
{
	struct output_committer *self = state;
	char from[PATH_MAX], to[PATH_MAX];

	TRY(fs_format_path(from, err, "%s/%s", self->staging_path, name));
	TRY(fs_format_path(to, err, "%s/%s", self->path, name));
	TRY(create_part_directories(self, name, err));
	TRY(fs_rename(from, to, err));
	return strchr(name, '/') ? remove_staged_part(self, name, err) : 0;
}

static void remove_task_directories(const struct output_committer *self)
{
	struct sherd_error unused;
	char path[PATH_MAX];

	if (fs_format_path(path, &unused, "%s/" TASKS_DIRECTORY, self->staging_path) == 0)
		remove_directory_tree(path);
}

static void output_committer_release(void *object)
{
	struct output_committer *self = object;
	struct sherd_error unused;

	file_handle_cache_release(&self->handles);
	if (self->list.is_open) {
		remove_task_directories(self);
		(void)part_list_for_each(self->list_path, remove_staged_part, self, &unused);
		(void)fs_remove(self->list_path, &unused);
		(void)fs_remove_directory(self->staging_path, &unused);
	}
	fs_close(&self->list);
	permissions_release(&self->new_part_permissions);
	permissions_release(&self->new_directory_permissions);
	permissions_release(&self->scratch_permissions);
	if (self->created_directory)
		(void)fs_remove_directory(self->path, &unused);
}

/* The lock on the list distinguishes a concurrent job from the leftovers of a killed one. */
static int acquire_staging_directory(struct output_committer *self, bool is_task,
				     struct sherd_error *err)
{
	char tasks[PATH_MAX];
	struct file list;
	int rc;

	/* Staged parts get the permissions of the old ones only at the commit. */
	if (self->replaces_content)
		TRY(fs_create_directory(self->staging_path, S_IRWXU, err));
	/*
	 * A task may start after its job has ended, and must not recreate the removed directories.
	 */
	fs_get_parent(tasks, self->path);
	TRY(fs_create_subdirectories(self->staging_path, is_task ? strlen(tasks) : 0, err));
	TRY(fs_open(&list, self->list_path, O_RDWR | O_CREAT, err));
	rc = fs_lock(&list, LOCK_EXCLUSIVE_NONBLOCKING, err);
	if (rc <= 0) {
		fs_close(&list);
		return rc ? rc : fail(err, "another command is writing %s", self->path);
	}
	self->list = list;
	remove_task_directories(self);
	TRY(part_list_for_each(self->list_path, remove_staged_part, self, err));
	return fs_truncate(&self->list, err);
}

int output_committer_open(struct output_committer **out, const char *path, bool overwrite,
			  bool is_task, struct exec_context *context, struct sherd_error *err)
{
	struct output_committer *self =
		arena_alloc_object(&context->arena, sizeof *self, output_committer_release);
	int length = (int)strlen(path), exists;

	if (!self)
		return fail_no_memory(err);
	self->context = context;
	file_handle_cache_init(&self->handles, true);
	while (length > 1 && path[length - 1] == '/')
		length--;
	TRY(fs_format_path(self->path, err, "%.*s", length, path));
	TRY(fs_format_path(self->staging_path, err, "%s/" STAGING_DIRECTORY, self->path));
	TRY(fs_format_path(self->list_path, err, "%s/" INCOMPLETE_LIST, self->staging_path));
	exists = inspect_directory(path, overwrite, &self->replaces_content, err);
	TRY(exists);
	self->created_directory = !exists;
	*out = self;
	return acquire_staging_directory(self, is_task, err);
}

/*
 * Appends `name` to the list, creates its parent directories, and sets `path` to its staging path.
 */
static int register_part(struct output_committer *self, const char *name, char path[PATH_MAX],
			 struct sherd_error *err)
{
	TRY(fs_format_path(path, err, "%s\n", name));
	TRY(fs_write(&self->list, path, strlen(path), self->list_size, err));
	self->list_size += strlen(path);
	TRY(fs_format_path(path, err, "%s/%s", self->staging_path, name));
	return create_parent_directory(path, name, err);
}

static int write_part(struct output_committer *self, const char *path, int flags,
		      struct slice bytes, uint64_t offset, struct sherd_error *err)
{
	struct file file;

	TRY(file_handle_cache_acquire(&self->handles, path, O_WRONLY | flags, &file, err));
	return file_handle_cache_return(
		&self->handles, &file,
		write_with_exact_preallocation(self->context, &file, bytes, offset, err), err);
}

int output_committer_add_part(struct output_committer *self, const char *name, struct slice header,
			      struct sherd_error *err)
{
	char path[PATH_MAX];

	TRY(register_part(self, name, path, err));
	return write_part(self, path, O_CREAT | O_TRUNC, header, 0, err);
}

int output_committer_write_part(struct output_committer *self, const char *name, struct slice bytes,
				uint64_t offset, struct sherd_error *err)
{
	char path[PATH_MAX];

	if (!bytes.size)
		return 0;
	TRY(fs_format_path(path, err, "%s/%s", self->staging_path, name));
	return write_part(self, path, 0, bytes, offset, err);
}

int output_committer_create_task_directory(const struct output_committer *self,
					   struct sherd_error *err)
{
	char path[PATH_MAX];

	TRY(fs_format_path(path, err, "%s/" TASKS_DIRECTORY, self->staging_path));
	return fs_create_directories(path, false, err);
}

int output_committer_get_task_path(char path[PATH_MAX], const char *directory, uint64_t attempt,
				   struct sherd_error *err)
{
	int staged = fs_exists_in(directory, STAGING_DIRECTORY, err);

	if (!staged)
		return fail(err, "%s is not on a file system that the nodes share", directory);
	TRY(staged);
	return fs_format_path(path, err, "%s/" STAGING_DIRECTORY "/" TASKS_DIRECTORY "/%" PRIu64,
			      directory, attempt);
}

static int adopt_part(void *state, const char *name, struct sherd_error *err)
{
	struct output_committer *self = state;
	char from[PATH_MAX], to[PATH_MAX];

	TRY(fs_format_path(from, err, "%s/%s", self->task_directory, name));
	TRY(register_part(self, name, to, err));
	return fs_rename(from, to, err);
}

int output_committer_adopt_task(struct output_committer *self, uint64_t attempt,
				struct sherd_error *err)
{
	char success[PATH_MAX];
	struct file list;

	TRY(output_committer_get_task_path(self->task_directory, self->path, attempt, err));
	TRY(fs_format_path(success, err, "%s/" SUCCESS_LIST, self->task_directory));
	TRY(fs_open(&list, success, O_RDONLY, err));
	fs_close(&list);
	return part_list_for_each(success, adopt_part, self, err);
}

static int prepare_replacement(struct output_committer *self, const char *success_path,
			       const char *incomplete_path, struct sherd_error *err)
{
	TRY(part_list_check_replaceable(self->path, err));
	TRY(part_list_for_each(success_path, collect_old_permissions, self, err));
	TRY(part_list_for_each(incomplete_path, collect_old_permissions, self, err));
	return part_list_for_each(self->list_path, inherit_part_permissions, self, err);
}

int output_committer_commit(struct output_committer *self, bool should_sync,
			    struct sherd_error *err)
{
	char success[PATH_MAX], incomplete[PATH_MAX];
	struct stat status;
	int had_success;

	TRY(fs_format_path(success, err, "%s/" SUCCESS_LIST, self->path));
	TRY(fs_format_path(incomplete, err, "%s/" INCOMPLETE_LIST, self->path));
	TRY(file_handle_cache_close_all(&self->handles, err));
	if (self->replaces_content)
		TRY(prepare_replacement(self, success, incomplete, err));
	/* The new files must be durable before the old ones are removed. */
	if (self->replaces_content || should_sync)
		TRY(fs_sync_file_system(&self->list, err));
	TRY(part_list_for_each(incomplete, remove_committed_part, self, err));
	had_success = fs_exists(success, &status, err);
	TRY(had_success);
	if (had_success) {
		TRY(fs_rename(success, incomplete, err));
		TRY(part_list_for_each(incomplete, remove_committed_part, self, err));
	}
	TRY(permissions_read(&self->scratch_permissions, incomplete, err));
	TRY(permissions_apply(&self->scratch_permissions, &self->list, err));
	TRY(fs_rename(self->list_path, incomplete, err));
	TRY(part_list_for_each(incomplete, publish_part, self, err));
	self->created_directory = false;
	return fs_rename(incomplete, success, err);
}
