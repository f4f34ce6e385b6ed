/* Removes a job's checkpoints and orphan files from the store when the job ends. */
#include <stdlib.h>

#include "base/remove_directory_tree.h"
#include "driver/job.h"
#include "driver/slurm/task_scheduler.h"
#include "store/commit.h"

void job_remove_checkpoints(struct sherd_job *job)
{
	if (job->recovery.checkpoint_file)
		checkpoint_file_remove(job->recovery.checkpoint_file);
	for (struct stored_stage *kept = job->stages.latest; kept; kept = kept->previous) {
		checkpoint_file_remove(kept->checkpoint_file);
		if (kept->checkpoint_file->store && !kept->is_result)
			store_discard(&job->store, &kept->checkpoint_file->checkpoint.manifest,
				      job->context.budget.thread_count);
	}
}

struct orphan_scan {
	const struct sherd_job *job;
	/* Sorted uint64_t numbers of the job's data files that are still needed. */
	struct buffer retained_numbers;
	struct sherd_error error;
};

static int remove_data_file(void *state, const char *name)
{
	struct orphan_scan *self = state;
	char path[PATH_MAX];
	struct file_id id;

	if (!file_id_from_name(name, &id) || id.writer_id != self->job->lease.writer_id ||
	    id.number < FILES_PER_WORKER ||
	    bsearch(&(uint64_t){ id.number }, self->retained_numbers.data,
		    BUFFER_COUNT(&self->retained_numbers, uint64_t), sizeof(uint64_t), compare_u64))
		return 0;
	TRY(store_format_data_path(&self->job->store, id, path, &self->error));
	return fs_remove(path, &self->error);
}

static int remove_cluster_file(void *state, const char *name)
{
	struct orphan_scan *self = state;
	char path[PATH_MAX], *end;

	if (strtoull(name, &end, 16) != self->job->lease.writer_id || *end != '.')
		return 0;
	TRY(fs_format_path(path, &self->error, "%s/" CHECKPOINT_DIRECTORY "/%s",
			   self->job->store.path, name));
	return fs_remove(path, &self->error);
}

/* Removes the files of lost or superseded task attempts, and of stages that no later run needs. */
static int remove_orphan_files(struct orphan_scan *self)
{
	const struct sherd_job *job = self->job;

	TRY(buffer_reserve(&self->retained_numbers, 0, &self->error));
	for (const struct stored_stage *kept = job->stages.latest; kept; kept = kept->previous) {
		const struct manifest *manifest = &kept->checkpoint_file->checkpoint.manifest;
		bool is_retained = kept->checkpoint_file->store ||
				   (kept->is_result && job->output.is_committed);

		for (uint32_t i = 0; is_retained && i < manifest->file_count; i++)
			TRY(buffer_append(&self->retained_numbers,
					  &(uint64_t){ manifest->files[i].id.number },
					  sizeof(uint64_t), &self->error));
	}
	qsort(self->retained_numbers.data, BUFFER_COUNT(&self->retained_numbers, uint64_t),
	      sizeof(uint64_t), compare_u64);
	TRY(store_list(&job->store, CHECKPOINT_DIRECTORY, remove_cluster_file, self, &self->error));
	return store_list(&job->store, DATA_DIRECTORY, remove_data_file, self, &self->error);
}

void job_release_nodes(struct sherd_job *job)
{
	task_scheduler_stop(job->slurm.scheduler);
	job->slurm.scheduler = nullptr;
}

/* Errors are ignored: gc removes any remaining files. */
void job_clean_up_cluster(struct sherd_job *job)
{
	struct orphan_scan scan = { .job = job };

	job_release_nodes(job);
	if (job->slurm.scratch_store)
		remove_directory_tree(job->slurm.scratch_store);
	else if (job->slurm.plan_file && !job->slurm.task_request &&
		 job->slurm.plan_file->published_bytes)
		(void)remove_orphan_files(&scan);
	buffer_release(&scan.retained_numbers);
	if (job->slurm.cleanup_process)
		channel_close(job->slurm.cleanup_process, 0);
}
