/* The driver: plans a job, and then explains it or runs its stages one at a time. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "driver/job.h"
#include "driver/slurm/slurm.h"
#include "io/output_committer.h"
#include "plan/explain.h"

static void release_plan_file(void *plan_file)
{
	buffer_release(&((struct plan_file *)plan_file)->entries);
}

static int choose_executor(struct sherd_job *job, struct sherd_error *err)
{
	if (get_option_uint64(&job->options, &job_options[OPT_EXECUTOR], ON_THREADS) == ON_THREADS)
		return job_has_option(job, OPT_NODES) || job_has_option(job, OPT_SLURM_OPTION)
			       ? fail_usage(err, "--nodes and --slurm-option need --executor slurm")
			       : 0;
	if (job->has_functions)
		return fail_usage(
			err, "--executor slurm does not support callbacks or in-memory inputs");
	for (const struct option_value *value = job->options.first; value; value = value->next)
		if (value->spec == &job_options[OPT_SLURM_OPTION] && value->text[0] != '-')
			return fail_usage(err,
					  "--slurm-option needs one of salloc's options, such as "
					  "--slurm-option=--time=30, not \"%s\"",
					  value->text);
	job->slurm.plan_file =
		arena_alloc_object(&job->arena, sizeof *job->slurm.plan_file, release_plan_file);
	return job->slurm.plan_file ? 0 : fail_no_memory(err);
}

void job_init_budget(struct sherd_job *job)
{
	exec_context_init_memory(
		&job->context, get_option_uint64(&job->options, &job_options[OPT_MEMORY], 0),
		(unsigned)get_option_uint64(&job->options, &job_options[OPT_THREADS], 0));
}

int job_open_store(struct sherd_job *job, struct sherd_error *err)
{
	if (job->store.path)
		return 0;
	return store_open(&job->store, get_option_string(&job->options, &job_options[OPT_STORE]),
			  err);
}

static int open_inputs(struct sherd_job *job, struct sherd_error *err)
{
	struct arena *arena = &job->context.arena;
	int rc;

	arena->limit = job->context.budget.memory / 2;
	rc = job_open_inputs(job, err);
	if (arena->bytes > arena->limit)
		return fail_table_memory(job, arena->bytes, err);
	arena->limit = 0;
	return rc;
}

static int bind_steps(struct sherd_job *job, struct sherd_error *err)
{
	struct arena *arena = &job->context.arena;
	size_t input_bytes = arena->bytes;
	int rc;

	job->plan.output = (struct plan_output){ .kind = job->output.kind,
						 .format = job->output.format,
						 .is_compressed = job->output.codec != CODEC_NONE };
	arena->limit = input_bytes + job->context.budget.memory / 2;
	rc = logical_plan_build(&job->plan, job->first, job->workers, err);
	arena->limit = 0;
	job->plan_bytes = arena->bytes - input_bytes;
	return job_check_plan_size(job, rc, err);
}

static int build_logical_plan(struct sherd_job *job, struct sherd_error *err)
{
	if (!job->first || job->has_run)
		return fail_usage(err,
				  job->has_run ? "a job runs only once" : "the job has no step");
	job->has_run = true;
	TRY(choose_executor(job, err));
	TRY(job_choose_output(job, err));
	for (const struct step *step = job->first; step; step = step->next)
		TRY(step_validate_options(step, err));
	job_init_budget(job);
	job_plan_input_memory(job);
	TRY(worker_group_new(&job->workers, &job->context, job->context.budget.thread_count, err));
	TRY(open_inputs(job, err));
	return bind_steps(job, err);
}

/* Sets `directory` to `path` if that is a directory, or else to its nearest existing ancestor. */
static void find_nearest_directory(char directory[PATH_MAX], const char *path)
{
	struct sherd_error unused;
	struct stat status;

	for ((void)snprintf(directory, PATH_MAX, "%s", path); strcmp(directory, ".") != 0;
	     fs_get_parent(directory, directory)) {
		int exists = fs_exists(directory, &status, &unused);

		if (exists < 0 || (exists && S_ISDIR(status.st_mode)))
			return;
	}
}

/* Prefers --tmp, then the store's or output's file system, which most likely has free space. */
static int choose_spill_directory(struct sherd_job *job, struct sherd_error *err)
{
	const char *directory = get_option_string(&job->options, &job_options[OPT_TMP]),
		   *path = job->output.path;
	char *parent = arena_alloc(&job->context.arena, 1, PATH_MAX);
	struct stat status;
	struct file probe_file;

	if (!parent)
		return fail_no_memory(err);
	if (directory) {
		TRY(fs_open_spill(&probe_file, directory, err));
		fs_close(&probe_file);
	} else if (job->store.is_writable) {
		directory = job->store.path;
	} else if (path && job->output.kind == TO_DIRECTORY) {
		find_nearest_directory(parent, path);
		directory = parent;
	} else if (path && (fs_exists(path, &status, err) <= 0 || S_ISREG(status.st_mode)) &&
		   strncmp(path, "/dev/", 5) != 0) {
		fs_get_parent(parent, path);
		directory = parent;
	} else {
		directory = getenv("TMPDIR");
	}
	job->context.spill_directory = directory && *directory ? directory : "/var/tmp";
	return 0;
}

/* Slurm tasks exchange records through a store, so a job with no writable store gets a temporary
 * one. */
static int open_store_for_nodes(struct sherd_job *job, struct sherd_error *err)
{
	const char *path = job->output.path;
	char parent_directory[PATH_MAX] = ".", absolute_path[PATH_MAX];
	uint64_t random_suffix;
	bool uses_dataset = job->store.path;

	if (job_has_option(job, OPT_STORE) || getenv("SHERD_STORE"))
		TRY(job_open_store(job, err));
	if (job->store.is_writable)
		return 0;
	if (uses_dataset)
		return fail(err, "--executor slurm must be able to write to the store, %s",
			    job->store.path);
	if (path && strncmp(path, "/dev/", 5) != 0)
		find_nearest_directory(parent_directory, path);
	if (!realpath(parent_directory, absolute_path))
		return fail_errno(err, "%s", parent_directory);
	TRY(fs_get_random_bytes(&random_suffix, sizeof random_suffix, err));
	job->slurm.scratch_store = arena_printf(&job->arena, "%s/" SCRATCH_PREFIX "%016" PRIx64,
						absolute_path, random_suffix);
	job->slurm.cleanup_process =
		arena_alloc(&job->arena, 1, sizeof *job->slurm.cleanup_process);
	if (!job->slurm.scratch_store || !job->slurm.cleanup_process)
		return fail_no_memory(err);
	TRY(start_cleanup_process(job->slurm.cleanup_process, job->slurm.scratch_store, err));
	TRY(store_open(&job->store, job->slurm.scratch_store, err));
	return store_create(&job->store, err);
}

/* Returns 1 if --resume finds that the output is already up to date. */
static int prepare_coordinator(struct sherd_job *job, struct sherd_error *err)
{
	const char *reject_path = get_option_string(&job->options, &job_options[OPT_BAD_RECORDS]);
	int is_up_to_date = job_compute_fingerprint(job, err);

	if (is_up_to_date)
		return is_up_to_date;
	TRY(job_check_output(job, err));
	if (job->output.kind == TO_DATASET)
		TRY(store_create(&job->store, err));
	if (job->slurm.plan_file)
		TRY(open_store_for_nodes(job, err));
	TRY(choose_spill_directory(job, err));
	TRY(job_start_or_resume(job, err));
	return reject_path
		       ? reject_writer_open(&job->reject_writer, reject_path, &job->context, err)
		       : 0;
}

static int prepare_worker(struct sherd_job *job, struct sherd_error *err)
{
	TRY(job_open_store(job, err));
	if (!job->store.is_writable)
		return fail(err, "the nodes cannot write to the store, %s", job->store.path);
	TRY(job_prepare_task(job, err));
	return choose_spill_directory(job, err);
}

static int run_stages(struct sherd_job *job, struct sherd_error *err)
{
	struct planner *planner;
	struct stage *stage;

	job_init_stages(job);
	TRY(planner_new(&planner, &job->plan, &job->stages.mode, &job->store, err));
	while (!job->slurm.is_task_finished) {
		TRY(planner_build_next_stage(planner, &stage, err));
		if (!stage)
			break;
		TRY(job_run_stage(job, stage, err));
	}
	return 0;
}

static int plan_and_run(struct sherd_job *job, struct sherd_error *err)
{
	struct exec_context *context = &job->context;
	int rc;

	TRY(build_logical_plan(job, err));
	TRY(job_plan_memory(job, err));
	rc = job->slurm.task_request ? prepare_worker(job, err) : prepare_coordinator(job, err);
	if (rc)
		return MIN(rc, 0);
	context->progress.expected_bytes = job_estimate_progress_bytes(job);
	context->io_hints.input = job->plan.inputs->fragment.properties.estimated_bytes;
	context->progress.step = job->first->type->info.name;
	TRY(run_stages(job, err));
	/* A worker reports its count in its task result. */
	if (context->empty_row_count && !job->slurm.task_request)
		exec_context_notify(context,
				    "skipped %" PRIuFAST64
				    " row%s of only separators (--keep-empty "
				    "keeps them)",
				    atomic_load(&context->empty_row_count),
				    context->empty_row_count == 1 ? "" : "s");
	return 0;
}

/* Returns `status`. Unfinished files are removed before the lease that protects them. */
static int release_run(struct sherd_job *job, int status)
{
	job_clean_up_cluster(job);
	arena_release(&job->context.arena);
	lease_release(&job->lease);
	worker_group_free(job->workers);
	job->workers = nullptr;
	return status;
}

int job_run(struct sherd_job *job, struct sherd_error *err)
{
	return release_run(job, plan_and_run(job, err));
}

static int plan_and_explain(struct sherd_job *job, bool is_verbose, struct buffer *text,
			    struct sherd_error *err)
{
	struct execution_mode mode;

	TRY(build_logical_plan(job, err));
	TRY(explain_logical_plan(&job->plan, text, err));
	if (!is_verbose)
		return 0;
	TRY(job_plan_memory(job, err));
	mode = job_choose_execution_mode(job);
	TRY(buffer_append(text, "\n", 1, err));
	return explain_physical_plan(&job->plan, &mode, text, err);
}

int job_explain(struct sherd_job *job, bool is_verbose, const char **text, struct sherd_error *err)
{
	struct buffer *buffer = arena_alloc_buffer(&job->arena);

	if (!buffer)
		return fail_no_memory(err);
	TRY(release_run(job, plan_and_explain(job, is_verbose, buffer, err)));
	TRY(buffer_append(buffer, "", 1, err));
	*text = buffer->data;
	return 0;
}
