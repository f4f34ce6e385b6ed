/* Creates a job's seeds and checkpoint, or with --resume loads those of an earlier run. */
#include <inttypes.h>
#include <stdio.h>

#include "driver/job.h"
#include "store/commit.h"
#include "store/verify.h"

/* A job stores its shuffles for --resume only if its input exceeds the size of this many tasks. */
constexpr int STAGING_THRESHOLD_TASKS = 16;

bool job_is_large(const struct sherd_job *job)
{
	uint64_t bytes = 0;

	for (const struct plan_input *input = job->plan.inputs; input; input = input->next)
		bytes += input->fragment.properties.estimated_bytes;
	return bytes > STAGING_THRESHOLD_TASKS *
			       MIN(TASK_BYTES, job->context.budget.max_task_bytes) &&
	       !job->first->type->has_value_operands;
}

static int fail_input_changed(const struct sherd_job *job, struct sherd_error *err)
{
	return fail(err,
		    "cannot resume @%s: an input has changed (omit --resume to restart the job)",
		    job->output.path);
}

static bool is_output_an_input(const struct sherd_job *job)
{
	for (size_t i = 0; i < BUFFER_COUNT(job->input_summary.datasets, struct job_argument); i++)
		if (!strcmp(BUFFER_ITEMS(job->input_summary.datasets, struct job_argument)[i]
					    .value +
				    1,
			    job->output.path))
			return true;
	return false;
}

/* Returns 1 if the output dataset is this job's result. With --overwrite, a checkpoint of an
 * unfinished run takes precedence over the dataset. */
static int is_output_up_to_date(struct sherd_job *job, struct sherd_error *err)
{
	struct manifest existing;
	struct checkpoint_file checkpoint_file;
	struct stat status;
	int has_checkpoint;

	TRY(dataset_load(&existing, &job->store, job->output.path, &job->lease, &job->context.arena,
			 err));
	TRY(checkpoint_file_init(&checkpoint_file, &job->store, job->recovery.fingerprint, err));
	has_checkpoint = job->output.overwrite ? fs_exists(checkpoint_file.path, &status, err) : 0;
	if (has_checkpoint || existing.fingerprint.job != job->recovery.fingerprint.job)
		return MIN(has_checkpoint, 0);
	return existing.fingerprint.inputs == job->recovery.fingerprint.inputs ||
			       is_output_an_input(job)
		       ? 1
		       : fail_input_changed(job, err);
}

int job_compute_fingerprint(struct sherd_job *job, struct sherd_error *err)
{
	bool is_resuming = job_has_option(job, OPT_RESUME);
	struct job_spec spec;

	if (is_resuming && job->has_functions)
		return fail_usage(
			err,
			"--resume cannot tell whether callbacks or in-memory inputs have changed");
	if (job->output.kind != TO_DATASET)
		return is_resuming ? fail_usage(err, "--resume needs -o @name") : 0;
	if (is_resuming && job->input_summary.has_stream)
		return fail_usage(err, "--resume cannot tell whether a pipe has changed, so it "
				       "needs files or datasets");
	TRY(job_serialize(job, &spec, err));
	job->recovery.fingerprint.job = job_spec_checksum(&spec, job->output.path);
	TRY(job_open_store(job, err));
	job->recovery.replaces_dataset =
		store_check_name_available(&job->store, job->output.path, false, err) < 0;
	return is_resuming && job->recovery.replaces_dataset ? is_output_up_to_date(job, err) : 0;
}

int job_open_checkpoint(struct sherd_job *job, struct checkpoint_file *checkpoint_file,
			uint64_t stage_fingerprint, struct sherd_error *err)
{
	struct fingerprint fingerprint = { .job = stage_fingerprint,
					   .inputs = job->recovery.fingerprint.inputs };
	struct checkpoint *checkpoint = &checkpoint_file->checkpoint;
	/* Workers sync their writes to a shared file system, and reading all the data on one host
	 * would be slow, so check only the structure there. */
	struct dataset_check check = { .name = job->output.path,
				       .is_structure_only =
					       job->slurm.plan_file &&
					       is_on_shared_file_system(job->store.path) };
	int is_found = 0;

	TRY(checkpoint_file_init(checkpoint_file, &job->store, fingerprint, err));
	if (job_has_option(job, OPT_RESUME))
		is_found = checkpoint_file_load(checkpoint_file, &job->store, &job->lease,
						&job->context.arena, err);
	else
		checkpoint_file_remove(checkpoint_file);
	if (is_found <= 0)
		return is_found;
	if (checkpoint->fingerprint.inputs != job->recovery.fingerprint.inputs)
		return fail_input_changed(job, err);
	job->recovery.has_found_checkpoint = true;
	check.manifest = checkpoint->manifest;
	TRY(verify_files(&job->store, &check, job->workers, err));
	if (check.damaged_file_count) {
		exec_context_notify(&job->context, "@%s: its finished tasks must run again",
				    check.name);
		*checkpoint = (struct checkpoint){ .fingerprint = fingerprint,
						   .seeds = checkpoint->seeds,
						   .seed_count = checkpoint->seed_count };
	}
	return 0;
}

static int assign_seeds(struct sherd_job *job, struct buffer *seeds, struct sherd_error *err)
{
	const struct checkpoint *checkpoint = job->recovery.checkpoint_file
						      ? &job->recovery.checkpoint_file->checkpoint
						      : nullptr;

	for (struct step *step = job->first; step; step = step->next) {
		size_t seed_index = BUFFER_COUNT(seeds, uint64_t);
		uint32_t random_seed;
		uint64_t seed;
		char text[24];

		if (!step->type->is_random || !step->type->is_random(step) ||
		    has_option(&step->options, &seed_option))
			continue;
		TRY(fs_get_random_bytes(&random_seed, sizeof random_seed, err));
		seed = checkpoint && seed_index < checkpoint->seed_count
			       ? checkpoint->seeds[seed_index]
			       : random_seed;
		(void)snprintf(text, sizeof text, "%" PRIu64, seed);
		TRY(step_add_option(step, &seed_option, text, &job->arena, err));
		TRY(buffer_append(seeds, &seed, sizeof seed, err));
		exec_context_notify(&job->context, "%s generated --seed %s", step->type->info.name,
				    text);
	}
	return 0;
}

int job_start_or_resume(struct sherd_job *job, struct sherd_error *err)
{
	struct buffer *seeds = arena_alloc_buffer(&job->context.arena);
	struct checkpoint_file *checkpoint_file =
		arena_alloc(&job->context.arena, 1, sizeof *checkpoint_file);

	if (!seeds || !checkpoint_file)
		return fail_no_memory(err);
	if (job->output.kind == TO_DATASET || job->slurm.plan_file) {
		TRY(lease_start(&job->lease, &job->store, err));
		TRY(store_create_data_directory(&job->store, err));
	}
	if (!job_has_checkpoint(job))
		return assign_seeds(job, seeds, err);
	TRY(job_open_checkpoint(job, checkpoint_file, job->recovery.fingerprint.job, err));
	job->recovery.checkpoint_file = checkpoint_file;
	TRY(assign_seeds(job, seeds, err));
	checkpoint_file->checkpoint.seeds = BUFFER_ITEMS(seeds, uint64_t);
	checkpoint_file->checkpoint.seed_count = (uint32_t)BUFFER_COUNT(seeds, uint64_t);
	if (job_has_option(job, OPT_RESUME) && !job->recovery.has_found_checkpoint)
		exec_context_notify(
			&job->context,
			"@%s: nothing to resume: no checkpoint found, starting from the beginning",
			job->output.path);
	/* Each stage has its own checkpoint, so only the job's checkpoint records that a staged job
	 * has started. */
	return seeds->size || job->recovery.replaces_dataset || job->slurm.plan_file ||
			       job_is_large(job)
		       ? checkpoint_file_save(checkpoint_file, err)
		       : 0;
}
