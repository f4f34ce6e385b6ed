/* Executes one stage: runs it in this process, submits it to Slurm, or takes its result from a
 * checkpoint or from the coordinator. */
#include "base/hash.h"
#include "connector/spool.h"
#include "driver/job.h"

/* On a cluster, each task may read a join's right input of up to this many tasks' size. */
constexpr int BROADCAST_TASKS_MAX = 4;

/* Whether this process runs at least part of the next stored stage, which is `fragment`. */
static bool runs_next_stage(const struct sherd_job *job, const struct plan_fragment *fragment)
{
	if (job->slurm.task_request)
		return job->stages.count == job->slurm.task_request->stage_id;
	return !job->stages.mode.is_distributed || fragment->pipeline.source->is_local;
}

/* Opens the next stage's checkpoint, which is named by the fingerprint of all its dependencies. */
static int open_next_stage(struct sherd_job *job, struct sherd_error *err)
{
	struct stored_stage *next;

	if (job->stages.latest && job->stages.latest->is_next)
		return 0;
	next = arena_alloc(&job->context.arena, 1, sizeof *next);
	if (!next)
		return fail_no_memory(err);
	*next = (struct stored_stage){ .checkpoint_file = &next->own,
				       .is_next = true,
				       .previous = job->stages.latest };
	job->stages.latest = next;
	/* Rejected records do not survive a crash, so a job with --bad-records has no stage
	 * checkpoints. */
	if (!job->recovery.checkpoint_file || job_has_option(job, OPT_BAD_RECORDS))
		return 0;
	if (job->stages.fingerprint != job->recovery.fingerprint.job)
		return job_open_checkpoint(job, next->checkpoint_file, job->stages.fingerprint,
					   err);
	next->checkpoint_file = job->recovery.checkpoint_file;
	return 0;
}

static void update_stage_fingerprint(struct sherd_job *job, const struct manifest *manifest)
{
	const struct checkpoint *job_checkpoint =
		job->recovery.checkpoint_file ? &job->recovery.checkpoint_file->checkpoint
					      : nullptr;

	job->stages.fingerprint =
		checksum_number(job->stages.mode.is_distributed, job->stages.fingerprint);
	for (uint32_t i = 0; job_checkpoint && i < job_checkpoint->seed_count; i++)
		job->stages.fingerprint =
			checksum_number(job_checkpoint->seeds[i], job->stages.fingerprint);
	for (uint32_t i = 0; manifest && i < manifest->file_count; i++)
		job->stages.fingerprint = checksum_number(manifest->files[i].id.writer_id ^
								  manifest->files[i].id.number,
							  job->stages.fingerprint);
}

static int run_locally(struct sherd_job *job, struct plan_fragment *fragment,
		       const struct writer_config *config, struct sherd_error *err)
{
	TRY(pipeline_restrict_to_split(&fragment->pipeline, nullptr, job->workers, err));
	TRY(job_write_fragment(job, fragment, config, err));
	if (config->is_intermediate && config->checkpoint_file->store)
		dataset_writer_keep_files(job->writer);
	return 0;
}

/* An input's permissions may have been narrowed since an earlier run wrote these files. */
static int restrict_resumed_files(const struct sherd_job *job, const struct manifest *manifest,
				  struct sherd_error *err)
{
	char path[PATH_MAX];

	for (uint32_t i = 0; i < manifest->file_count; i++) {
		TRY(store_format_data_path(&job->store, manifest->files[i].id, path, err));
		TRY(read_access_restrict_file(job->lease.read_access, path, err));
	}
	return 0;
}

int job_store_fragment(struct sherd_job *job, struct plan_fragment *fragment,
		       struct writer_config config, const struct checkpoint **out,
		       struct sherd_error *err)
{
	bool is_local = runs_next_stage(job, fragment);
	struct destination destination = { .writer = &config };
	struct checkpoint *checkpoint;

	TRY(open_next_stage(job, err));
	job->stages.latest->is_next = false;
	job->stages.latest->is_result = !config.is_intermediate;
	job->stages.count++;
	job->writer = nullptr;
	config.store = &job->store;
	config.lease = &job->lease;
	config.checkpoint_file = job->stages.latest->checkpoint_file;
	config.block_size = job->plan.inputs->block_size;
	/* A node failure loses unsynced writes, so workers on a shared file system also sync
	 * intermediate files. */
	config.should_sync = !config.is_intermediate || (job->stages.mode.is_distributed &&
							 is_on_shared_file_system(job->store.path));
	*out = checkpoint = &config.checkpoint_file->checkpoint;
	TRY(restrict_resumed_files(job, &checkpoint->manifest, err));
	if (job->slurm.task_request && is_local)
		return job_run_task(job, fragment, &destination, checkpoint, err);
	if (!job->slurm.task_request && !checkpoint->is_finished) {
		TRY(is_local ? run_locally(job, fragment, &config, err)
			     : job_submit_stage(job, fragment, &destination, checkpoint, err));
		checkpoint->is_finished = config.is_intermediate || !is_local;
		if (checkpoint->is_finished)
			TRY(checkpoint_file_save(config.checkpoint_file, err));
	}
	/* A map's output dialect is a separate plan entry, so that later tasks receive it before
	 * the stage finishes. */
	if (fragment->reads_subprocess && !job->stages.latest->has_broadcast_dialect)
		TRY(job_broadcast_dialect(job, &checkpoint->manifest.dialect, err));
	TRY(job_broadcast_checkpoint(job, checkpoint, err));
	pipeline_restore_state(&fragment->pipeline, checkpoint->operator_states,
			       checkpoint->operator_count);
	update_stage_fingerprint(job, &checkpoint->manifest);
	return 0;
}

static int run_store_stage(struct sherd_job *job, struct stage *stage, struct sherd_error *err)
{
	enum stage_content content = stage->content;
	struct writer_config config = {
		.stores_input_blocks = content == CONTENT_FILE_INDEX || content == CONTENT_BLOCKS,
		.references_input = content == CONTENT_FILE_INDEX,
		.keeps_line_numbers =
			content == CONTENT_RECORDS && stage->fragment->reads_subprocess,
		.is_intermediate = content != CONTENT_BLOCKS,
		.is_count_only = content == CONTENT_COUNTS,
	};
	const struct checkpoint *checkpoint;
	struct dataset *dataset;

	TRY((config.is_intermediate ? job_store_fragment : job_store_result)(
		job, stage->fragment, config, &checkpoint, err));
	if (job->slurm.is_task_finished)
		return 0;
	if (config.is_intermediate)
		checkpoint_allow_input_references(checkpoint);
	TRY(dataset_new(&dataset, &job->store, &checkpoint->manifest, &job->context.arena, err));
	dataset->indexed.is_raw_bytes = content == CONTENT_BYTES;
	dataset->indexed.source.has_bad_records =
		config.is_intermediate && checkpoint->bad_record_count > 0;
	stage->result =
		(struct stage_result){ .records = &dataset->indexed,
				       .dataset = dataset,
				       .input_partition_count = checkpoint->input_partitions };
	return 0;
}

static int run_broadcast_stage(struct sherd_job *job, struct stage *stage, struct sherd_error *err)
{
	struct buffer *value = stage->result.value = arena_alloc_buffer(&job->context.arena);

	if (!value)
		return fail_no_memory(err);
	if (!job->slurm.task_request)
		TRY(stage->compute(stage->compute_state, stage->fragment->indexed, value, err));
	TRY(job_broadcast(job, value, err));
	/* The checkpoints of later stages are valid only for this value. */
	if (job->stages.mode.is_staged)
		job->stages.fingerprint =
			checksum(value->data, value->size, job->stages.fingerprint);
	return 0;
}

static int run_build_stage(struct sherd_job *job, struct stage *stage, struct sherd_error *err)
{
	const struct physical_node *node = stage->node;
	struct exchange_operator *join = (struct exchange_operator *)node->op;
	struct pipeline *right = &node->logical->right->fragment.pipeline;

	stage->result.has_run = runs_next_stage(job, stage->fragment);
	/* With co-partitioned inputs, each task builds its own table. */
	if (!stage->result.has_run || join->is_per_task)
		return 0;
	pipeline_append(right, node->exchange.build_op);
	TRY(pipeline_run(right, job->workers, err));
	return join->type->finish_build(join, job->workers, err);
}

/* Restricts `request` to the partitions whose commands this process must run. Returns 0 for none.
 */
static int select_unfinished_commands(struct sherd_job *job, struct subprocess_request *request,
				      struct sherd_error *err)
{
	const struct task_request *task = job->slurm.task_request;
	const struct checkpoint *checkpoint;

	if (task) {
		request->split = task->is_split ? task->split : request->split;
		if (job->slurm.plan_file->entry_offset < job->slurm.plan_file->entries.size)
			TRY(job_broadcast_dialect(job, &request->schema, err));
		return 1;
	}
	TRY(open_next_stage(job, err));
	checkpoint = &job->stages.latest->checkpoint_file->checkpoint;
	request->split.first =
		checkpoint->finished_task_count
			? MIN(checkpoint->covered_partition_count, request->split.end)
			: 0;
	request->schema = checkpoint->manifest.dialect;
	return !checkpoint->is_finished;
}

static int run_subprocess_stage(struct sherd_job *job, struct stage *stage, struct sherd_error *err)
{
	const struct physical_node *node = stage->node;
	struct subprocess_request request = { .input = stage->fragment->indexed,
					      .split.end =
						      stage->fragment->properties.partition_count };
	int has_commands = runs_next_stage(job, stage->fragment);

	if (request.input->selected_partitions)
		request.schema = job->recovery.repair_manifest->dialect;
	if (has_commands && job->stages.mode.has_checkpoints && !node->logical->may_stop_early)
		has_commands = select_unfinished_commands(job, &request, err);
	if (has_commands <= 0)
		return has_commands;
	return node->open_subprocess(node->logical, &request, &stage->result.source, err);
}

int job_run_stage(struct sherd_job *job, struct stage *stage, struct sherd_error *err)
{
	struct plan_fragment *fragment = stage->fragment;

	switch (stage->kind) {
	case STAGE_SPOOL:
		return spool_pipeline(&stage->result.records, &fragment->pipeline, fragment->schema,
				      job->workers, err);
	case STAGE_STORE:
		return run_store_stage(job, stage, err);
	case STAGE_BROADCAST:
		return run_broadcast_stage(job, stage, err);
	case STAGE_BUILD:
		return run_build_stage(job, stage, err);
	case STAGE_SUBPROCESS:
		return run_subprocess_stage(job, stage, err);
	default:
		return job_write_output(job, fragment, err);
	}
}

struct execution_mode job_choose_execution_mode(const struct sherd_job *job)
{
	const struct memory_budget *budget = &job->context.budget;
	bool is_distributed = job->slurm.plan_file;
	/* Rejected records would be lost with the process, so such a job cannot resume. */
	bool is_resumable = job_has_checkpoint(job) && !job_has_option(job, OPT_BAD_RECORDS);

	return (struct execution_mode){
		.has_checkpoints = is_distributed || is_resumable,
		.is_staged = is_distributed || (is_resumable && job_is_large(job)),
		.is_distributed = is_distributed,
		.max_broadcast_bytes =
			is_distributed
				? BROADCAST_TASKS_MAX * MIN(TASK_BYTES, budget->max_task_bytes)
				: memory_budget_get_quota(budget, QUOTA_BROADCAST_JOIN),
		.selected_partitions = job->recovery.lost_segments,
	};
}

void job_init_stages(struct sherd_job *job)
{
	job->stages.mode = job_choose_execution_mode(job);
	job->stages.fingerprint = job->recovery.fingerprint.job;
	if (!job->stages.mode.is_staged)
		return;
	job->stages.fingerprint = checksum(STAGE_FORMAT_VERSION, strlen(STAGE_FORMAT_VERSION),
					   job->stages.fingerprint);
	update_stage_fingerprint(job, nullptr);
}
