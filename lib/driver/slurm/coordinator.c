/*
 * The coordinator's side of a stage on Slurm: divides the pipeline into tasks and schedules them.
 */
#include <stdlib.h>

#include "driver/slurm/task_result_merger.h"

/* Several tasks per node balance the load. Large tasks reduce the load on the file system. */
constexpr int TASKS_PER_NODE = 4;
constexpr size_t SPLIT_BYTES_MAX = 8192 * MIB;
constexpr int DEFAULT_NODES_MAX = 16;

static int publish_plan_and_start_workers(struct sherd_job *job, size_t max_useful_nodes,
					  struct sherd_error *err)
{
	char path[PATH_MAX], *absolute_path = arena_alloc(&job->context.arena, 1, PATH_MAX);
	struct job_spec spec = {};

	if (!absolute_path)
		return fail_no_memory(err);
	job->slurm.plan_file->writer_id = job->lease.writer_id;
	if (!job->slurm.scheduler) {
		TRY(store_make_numbered_path(&job->store, CHECKPOINT_DIRECTORY, 0, path, err));
		TRY(job_serialize_for_workers(job, &spec, err));
	}
	TRY(job_publish_plan(job, &spec, path, err));
	if (job->slurm.scheduler)
		return 0;
	if (!realpath(path, absolute_path))
		return fail_errno(err, "%s", path);
	return task_scheduler_start(
		&job->slurm.scheduler,
		&(struct scheduler_config){ .options = &job->options,
					    .plan_path = absolute_path,
					    .max_useful_nodes = max_useful_nodes,
					    .context = &job->context },
		err);
}

/* Appends to `splits` the input splits that follow `split`. */
static int enumerate_splits(const struct sherd_job *job, const struct plan_fragment *fragment,
			    struct input_split split, struct buffer *splits,
			    struct sherd_error *err)
{
	const struct pipeline *pipeline = &fragment->pipeline;
	const struct memory_budget *budget = &job->context.budget;
	size_t node_count = task_scheduler_get_node_count(job->slurm.scheduler);
	uint64_t task_count = TASKS_PER_NODE * node_count,
		 partitions = MAX(pipeline->source->partitions, 1);
	struct split_policy policy = { .bytes = MAX(pipeline_get_task_bytes(pipeline, budget),
						    SPLIT_BYTES_MAX),
				       .min_count = 1,
				       .max_count = UINT32_MAX };

	policy.bytes = MAX(MIN(MIN(policy.bytes, pipeline->source->bytes / task_count),
			       budget->max_task_bytes),
			   2);
	if (fragment->properties.has_whole_partitions)
		policy.max_count = (uint32_t)divide_round_up(partitions, task_count);
	/*
	 * A subprocess uses one core and may run long. One subprocess per core in each task
	 * minimizes the work lost when a task fails.
	 */
	if (fragment->reads_subprocess)
		policy.min_count = policy.max_count =
			(uint32_t)CLAMP(partitions / node_count, 1,
					task_scheduler_get_thread_count(job->slurm.scheduler));
	while (pipeline->source->type->next_split(pipeline->source, &policy, &split))
		TRY(buffer_append(splits, &split, sizeof split, err));
	return 0;
}

/* Before the first stage runs, only the input size and planned partition counts are known. */
static size_t estimate_useful_nodes(const struct sherd_job *job,
				    const struct plan_fragment *fragment)
{
	uint64_t node_count = divide_round_up(fragment->properties.estimated_bytes, TASK_BYTES);

	if (fragment->properties.partition_count != PARTITIONS_UNKNOWN)
		node_count = MAX(node_count, fragment->properties.partition_count);
	node_count = MAX(node_count, job->plan.inputs->dataset
					     ? job->plan.inputs->dataset->manifest.partition_count
					     : 1);
	for (const struct logical_node *node = job->plan.first; node; node = node->next)
		if (node->derived.output.partition_count != PARTITIONS_UNKNOWN)
			node_count = MAX(node_count, node->derived.output.partition_count);
	return MIN(node_count, DEFAULT_NODES_MAX);
}

int job_submit_stage(struct sherd_job *job, struct plan_fragment *fragment,
		     const struct destination *destination, struct checkpoint *merged_result,
		     struct sherd_error *err)
{
	struct buffer *splits = arena_alloc_buffer(&job->context.arena);
	bool is_divisible = pipeline_is_divisible(&fragment->pipeline);
	struct task_set task_set;
	struct task_result_merger *merger;
	int rc;

	if (!splits)
		return fail_no_memory(err);
	TRY(publish_plan_and_start_workers(job, estimate_useful_nodes(job, fragment), err));
	if (is_divisible)
		TRY(enumerate_splits(job, fragment, merged_result->split, splits, err));
	task_set =
		(struct task_set){ .request = { .stage_id = job->stages.count - 1,
						.plan_bytes = job->slurm.plan_file->published_bytes,
						.is_split = splits->size > 0 } };
	/* A pipeline with empty input still needs one task to produce a result. */
	if (!splits->size && !merged_result->finished_task_count)
		TRY(buffer_extend_zeroed(splits, sizeof(struct input_split), err));
	task_set.splits = BUFFER_ITEMS(splits, struct input_split);
	task_set.count = BUFFER_COUNT(splits, struct input_split);
	TRY(task_result_merger_new(&merger, job, fragment, destination, merged_result, &task_set,
				   err));
	rc = task_result_merger_finish(
		merger, task_scheduler_run(job->slurm.scheduler, &task_set, err), err);
	if (rc == SHERD_FAILED && job->recovery.checkpoint_file &&
	    !task_scheduler_has_workers(job->slurm.scheduler))
		exec_context_notify(&job->context, "@%s is unfinished (--resume runs the rest)",
				    job->output.path);
	TRY(rc);
	pipeline_restore_state(&fragment->pipeline, merged_result->operator_states,
			       merged_result->operator_count);
	for (const struct physical_operator *op = fragment->pipeline.first;
	     op && is_divisible && !fragment->pipeline.is_partial; op = op->next)
		if (op->column_reader)
			TRY(column_reader_check_fields_seen(op->column_reader, err));
	return 0;
}
