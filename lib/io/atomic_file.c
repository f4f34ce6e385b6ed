/* Writes to a staging file in the target's directory, and renames it over the target on commit. */
#include "io/atomic_file.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/permissions.h"
#include "io/io_hints.h"

static void atomic_file_release(void *object)
{
	struct atomic_file *self = object;
	struct sherd_error unused;

	fs_close(&self->file);
	if (self->has_staging_name)
		(void)fs_remove(self->staging_path, &unused);
}

static int copy_permissions(const char *source_path, const struct file *file,
			    struct sherd_error *err)
{
	struct permissions permissions = {};
	int rc = permissions_read(&permissions, source_path, err);

	if (rc == 0)
		rc = permissions_apply(&permissions, file, err);
	permissions_release(&permissions);
	return rc;
}

static int open_staging_file(struct atomic_file *self, const char *path,
			     const struct stat *old_status, struct sherd_error *err)
{
	mode_t mode = old_status ? S_IRUSR | S_IWUSR : DEFFILEMODE;
	char directory[PATH_MAX];
	uint64_t random_id;

	if (old_status)
		TRY(fs_check_writable(path, err));
	TRY(fs_follow_links(self->target_path, path, err));
	fs_get_parent(directory, self->target_path);
	TRY(fs_get_random_bytes(&random_id, sizeof random_id, err));
	TRY(fs_format_path(self->staging_path, err, "%s/.sherd-%016" PRIx64, directory, random_id));
	/*
	 * An O_TMPFILE file leaves nothing behind after a kill, but network file systems lack it.
	 */
	if (fs_open_with_mode(&self->file, directory, O_TMPFILE | O_WRONLY, mode, err) < 0 &&
	    errno == EOPNOTSUPP)
		self->has_staging_name =
			fs_open_with_mode(&self->file, self->staging_path,
					  O_WRONLY | O_CREAT | O_EXCL, mode, err) == 0;
	if (!self->file.is_open)
		return fail_errno(err, "cannot write %s", path);
	self->file.name = path;
	self->is_staged = true;
	self->replaces_target = old_status != nullptr;
	return old_status ? copy_permissions(path, &self->file, err) : 0;
}

static bool is_standard_output(const struct stat *status)
{
	const struct file output = { .fd = STDOUT_FILENO,
				     .is_open = true,
				     .name = "standard output" };
	struct sherd_error unused;
	struct stat output_status;

	return fs_stat(&output, &output_status, &unused) == 0 &&
	       output_status.st_dev == status->st_dev && output_status.st_ino == status->st_ino;
}

int atomic_file_open(struct atomic_file **out, const char *path, struct exec_context *context,
		     struct sherd_error *err)
{
	struct atomic_file *self =
		arena_alloc_object(&context->arena, sizeof *self, atomic_file_release);
	struct stat status;
	int exists = path ? fs_exists(path, &status, err) : 0;

	if (!self)
		return fail_no_memory(err);
	TRY(exists);
	*out = self;
	self->context = context;
	if (!path || (exists && is_standard_output(&status)))
		TRY(fs_duplicate(&self->file, STDOUT_FILENO, "standard output", err));
	else if (exists && S_ISDIR(status.st_mode))
		return fail_usage(err,
				  "%s is a directory (use -o %s/ to write one file per partition)",
				  path, path);
	else if (exists && !S_ISREG(status.st_mode))
		TRY(fs_open(&self->file, path, O_WRONLY, err));
	else
		return open_staging_file(self, path, exists ? &status : nullptr, err);
	fs_enlarge_pipe(&self->file);
	return 0;
}

int atomic_file_write(struct atomic_file *self, struct slice bytes, uint64_t offset,
		      struct sherd_error *err)
{
	if (!self->is_staged)
		return fs_write(&self->file, bytes.data, bytes.size, OFFSET_CURRENT, err);
	TRY(write_with_preallocation(self->context, &self->file, bytes, offset, err));
	self->size += bytes.size;
	if (self->replaces_target)
		fs_start_sync(&self->file, offset, bytes.size);
	return 0;
}

/* A bind-mounted file cannot be renamed over, so the staging file is copied into it. */
static int overwrite_mount_point(struct atomic_file *self, struct sherd_error *err)
{
	struct sherd_error cause;

	if (fs_overwrite_in_place(self->target_path, self->staging_path, &cause) == 0)
		return fs_remove(self->staging_path, err);
	/* The target may be partly overwritten, and may have been the input. */
	self->has_staging_name = false;
	return fail(err, "%s (the complete output is in %s)", cause.message, self->staging_path);
}

int atomic_file_commit(struct atomic_file *self, struct sherd_error *err)
{
	if (self->is_staged)
		trim_preallocation(&self->file, self->size);
	if (self->replaces_target)
		TRY(fs_sync(&self->file, err));
	if (self->is_staged && !self->has_staging_name) {
		TRY(fs_link(&self->file, self->staging_path, err));
		self->has_staging_name = true;
	}
	TRY(fs_close_written(&self->file, err));
	if (self->is_staged && fs_rename(self->staging_path, self->target_path, err) < 0)
		TRY(errno == EBUSY ? overwrite_mount_point(self, err) : SHERD_FAILED);
	self->has_staging_name = false;
	return 0;
}
