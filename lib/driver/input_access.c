/* Checks input paths against the output, and intersects the inputs' read permissions. */
#include "driver/input_access.h"

static bool writes_to_store(const struct sherd_job *job)
{
	return !job->slurm.task_request && (job->output.kind == TO_DATASET || job->slurm.plan_file);
}

/* `path` is a file or a directory below the input directory `operand`. */
static int check_not_output(const struct sherd_job *job, const char *operand, const char *path,
			    struct sherd_error *err)
{
	const struct output *output = &job->output;

	if (output->kind == TO_DATASET || !output->path)
		return 0;
	if (!(output->kind == TO_FILE ? fs_is_same_file : fs_is_same_directory)(output->path, path))
		return 0;
	return fail_usage(err,
			  "output %s exists inside input directory %s, so it would be read as "
			  "input (remove it, write elsewhere, or name the input files)",
			  output->path, operand);
}

int job_register_input_file(struct sherd_job *job, const char *operand, const char *path,
			    struct sherd_error *err)
{
	struct read_access *access = writes_to_store(job) ? &job->lease.read_access : nullptr;
	size_t length = strlen(operand);
	char prefix[PATH_MAX];

	if (access)
		TRY(read_access_intersect(access, strcmp(operand, "-") ? operand : "/dev/stdin",
					  err));
	if (!slice_starts_with(slice_from_string(path), slice_from_string(operand)))
		return 0;
	while (path[length]) {
		length += 1 + strcspn(path + length + 1, "/");
		TRY(fs_format_path(prefix, err, "%.*s", (int)length, path));
		TRY(check_not_output(job, operand, prefix, err));
		if (access)
			TRY(read_access_intersect(access, prefix, err));
	}
	return 0;
}

int job_register_input_dataset(struct sherd_job *job, const char *name,
			       const struct manifest *manifest, struct sherd_error *err)
{
	char path[PATH_MAX];

	if (!writes_to_store(job))
		return 0;
	TRY(store_intersect_read_access(&job->store, name, &job->lease.read_access, err));
	for (uint32_t i = 0; i < manifest->file_count; i++) {
		TRY(store_format_data_path(&job->store, manifest->files[i].id, path, err));
		TRY(read_access_intersect(&job->lease.read_access, path, err));
	}
	return 0;
}

int job_broadcast_read_access(struct sherd_job *job, struct sherd_error *err)
{
	struct read_access *access = &job->lease.read_access;
	struct buffer bytes = {};
	int rc = buffer_append(&bytes, access, sizeof *access, err);

	if (rc == 0)
		rc = job_broadcast(job, &bytes, err);
	if (rc == 0)
		memcpy(access, bytes.data, MIN(bytes.size, sizeof *access));
	buffer_release(&bytes);
	return rc;
}
