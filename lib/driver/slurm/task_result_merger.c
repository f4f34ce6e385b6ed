/* Merges task results, which workers write as checkpoint files, into the stage's checkpoint. */
#include "driver/slurm/task_result_merger.h"

#include "io/output_committer.h"
#include "store/manifest_builder.h"

struct task_result_merger {
	struct sherd_job *job;
	const struct plan_fragment *fragment;
	const struct destination *destination;
	struct checkpoint *merged;
	struct task_set *task_set;
	/* Number of tasks after the next result that were inspected for a dialect with columns. */
	size_t inspected_count;
	struct manifest_builder manifest_builder;
	struct buffer states, result_bytes;
	struct buffer producers; /* A struct producer_node for each partition. */
	/* A float for each partition: the bytes that its producer node wrote. */
	struct buffer producer_bytes;
	/* For each node, a float for each partition: the bytes that the node wrote. */
	struct buffer *node_bytes;
	size_t node_count;
	/* True if a result was only partly merged, so `merged` must not be saved. */
	bool is_inconsistent;
};

static void release_merger(void *object)
{
	struct task_result_merger *self = object;

	manifest_builder_release(&self->manifest_builder);
	buffer_release(&self->states);
	buffer_release(&self->result_bytes);
	buffer_release(&self->producers);
	buffer_release(&self->producer_bytes);
	for (size_t i = 0; i < self->node_count; i++)
		buffer_release(&self->node_bytes[i]);
}

static int extend_producers(struct task_result_merger *self, size_t count, struct sherd_error *err)
{
	while (BUFFER_COUNT(&self->producers, struct producer_node) < count)
		TRY(buffer_append(&self->producers,
				  &(struct producer_node){ .record_count = 0, .node = "" },
				  sizeof(struct producer_node), err));
	return buffer_extend_zeroed(&self->producer_bytes, count * sizeof(float), err);
}

static int count_node_bytes(struct task_result_merger *self, size_t node, uint32_t partition,
			    uint64_t bytes, struct sherd_error *err)
{
	struct producer_node *producer;
	float *node_total, *producer_bytes;

	TRY(extend_producers(self, (size_t)partition + 1, err));
	TRY(buffer_extend_zeroed(&self->node_bytes[node],
				 ((size_t)partition + 1) * sizeof *node_total, err));
	producer = BUFFER_ITEMS(&self->producers, struct producer_node) + partition;
	node_total = BUFFER_ITEMS(&self->node_bytes[node], float) + partition;
	producer_bytes = BUFFER_ITEMS(&self->producer_bytes, float) + partition;
	*node_total += (float)bytes;
	if (*node_total > *producer_bytes || !producer->node[0])
		producer->node = task_scheduler_get_node_name(self->job->slurm.scheduler, node);
	*producer_bytes = MAX(*producer_bytes, *node_total);
	return 0;
}

static int merge_manifest(struct task_result_merger *self, const struct checkpoint *result,
			  const struct task_request *request, size_t node, struct sherd_error *err)
{
	const struct manifest *manifest = &result->manifest;
	uint32_t segment = result->task.first_partition, partition = segment;

	if (self->destination->writer->stores_input_blocks) {
		segment = (uint32_t)BUFFER_COUNT(&self->manifest_builder.segments, struct segment) -
			  (request->split.from > 0);
		partition = (uint32_t)BUFFER_COUNT(&self->manifest_builder.blocks, struct block);
		self->merged->covered_partition_count = MAX(partition + manifest->block_count, 1);
	}
	if (self->merged->covered_partition_count > PARTITIONS_MAX &&
	    !self->destination->writer->references_input)
		return fail_too_many_partitions(err);
	TRY(manifest_builder_add(&self->manifest_builder, manifest, segment, partition,
				 &self->job->context.arena, err));
	if (self->destination->writer->is_intermediate)
		return 0;
	for (uint32_t i = 0; i < manifest->partition_count; i++)
		if (manifest->partitions[i].record_count || i < manifest->block_count)
			TRY(count_node_bytes(self, node, partition + i,
					     manifest->partitions[i].bytes, err));
	for (uint32_t index = request->split.first;
	     index < request->split.end &&
	     (self->fragment->properties.has_whole_partitions || self->fragment->reads_subprocess);
	     index++)
		TRY(count_node_bytes(self, node, index, 0, err));
	return 0;
}

static int adopt_dialect_and_placement(struct task_result_merger *self,
				       const struct manifest *manifest, struct sherd_error *err)
{
	struct manifest *merged_manifest = &self->merged->manifest;
	struct arena *arena = &self->job->context.arena;
	struct partition_layout *placement = &merged_manifest->layout;

	*placement = manifest->layout;
	placement->key = arena_copy_string(arena, slice_from_string(placement->key));
	placement->order_key = arena_copy_string(arena, slice_from_string(placement->order_key));
	if (!placement->key || !placement->order_key)
		return fail_no_memory(err);
	return dialect_copy(&merged_manifest->dialect, &manifest->dialect, arena, err);
}

static int merge_operator_states(struct task_result_merger *self, const struct checkpoint *result,
				 struct sherd_error *err)
{
	struct checkpoint *merged = self->merged;

	TRY(buffer_extend_zeroed(&self->states,
				 result->operator_count * sizeof *merged->operator_states, err));
	merged->operator_states = BUFFER_ITEMS(&self->states, struct operator_state);
	merged->operator_count = result->operator_count;
	for (uint32_t i = 0; i < result->operator_count; i++) {
		struct slice *suggestions = &merged->operator_states[i].suggestions;

		/* As in a local run, field name suggestions come from the first record. */
		if (!merged->operator_states[i].fields_seen) {
			*suggestions = result->operator_states[i].suggestions;
			suggestions->data =
				suggestions->size
					? arena_copy_string(&self->job->context.arena, *suggestions)
					: "";
			if (!suggestions->data)
				return fail_no_memory(err);
		}
		merged->operator_states[i].record_count += result->operator_states[i].record_count;
		merged->operator_states[i].max_field_count =
			MAX(merged->operator_states[i].max_field_count,
			    result->operator_states[i].max_field_count);
		merged->operator_states[i].fields_seen |= result->operator_states[i].fields_seen;
	}
	return 0;
}

/*
 * Checks the split's guessed start against `*boundary`, the end of the previous split. If they
 * agree, rebases the result's line numbers and advances `*boundary`; otherwise returns
 * RESULT_RETRY.
 */
static int validate_split_boundary(struct record_boundary *boundary, struct checkpoint *result,
				   const struct input_split *split)
{
	uint64_t lines = 0;

	if (split->start_boundary.offset == OFFSET_UNKNOWN) {
		if (result->task.first_record_offset == OFFSET_UNKNOWN)
			return boundary->offset >= split->to ? 0 : RESULT_RETRY;
		if (result->task.first_record_offset != boundary->offset)
			return RESULT_RETRY;
		lines = boundary->line;
	}
	for (uint32_t i = 0; i < result->manifest.file_count; i++)
		result->manifest.files[i].line_base = lines;
	*boundary = (struct record_boundary){ .offset = result->task.end_boundary.offset,
					      .line = result->task.end_boundary.line + lines };
	return 0;
}

static int export_manifest(struct task_result_merger *self, struct sherd_error *err)
{
	struct manifest *manifest = &self->merged->manifest;

	TRY(manifest_builder_export(&self->manifest_builder,
				    MAX(self->merged->covered_partition_count, 1), manifest, err));
	if (!self->producers.size)
		return 0;
	TRY(extend_producers(self, manifest->partition_count, err));
	manifest->producers = BUFFER_ITEMS(&self->producers, struct producer_node);
	manifest->producer_count = manifest->partition_count;
	for (uint32_t i = 0; i < manifest->partition_count; i++)
		manifest->producers[i].record_count = manifest->partitions[i].record_count;
	return 0;
}

static int save_checkpoint(struct task_result_merger *self, struct sherd_error *err)
{
	TRY(export_manifest(self, err));
	return checkpoint_file_save(self->destination->writer->checkpoint_file, err);
}

static int merge_result(struct task_result_merger *self, struct checkpoint *result,
			const struct task_request *request, size_t node, struct sherd_error *err)
{
	struct sherd_job *job = self->job;
	struct checkpoint *merged = self->merged;
	bool is_index = self->destination->writer && self->destination->writer->references_input;
	char path[PATH_MAX];

	if (validate_split_boundary(&merged->task.end_boundary, result, &request->split) ==
	    RESULT_RETRY)
		return RESULT_RETRY;
	TRY(cluster_file_path(path, &job->store, job->lease.writer_id, request->attempt, "aside",
			      err));
	if (job->reject_writer) {
		TRY(reject_writer_adopt(job->reject_writer, path,
					is_index ? 0 : result->bad_record_count, err));
		TRY(fs_remove(path, err));
	}
	if (!merged->finished_task_count && !merged->manifest.dialect.column_count)
		TRY(adopt_dialect_and_placement(self, &result->manifest, err));
	TRY(merge_operator_states(self, result, err));
	merged->covered_partition_count =
		MAX(merged->covered_partition_count, result->covered_partition_count);
	merged->input_partitions = MAX(merged->input_partitions, result->input_partitions);
	TRY(self->destination->directory ? output_committer_adopt_task(self->destination->directory,
								       request->attempt, err)
					 : merge_manifest(self, result, request, node, err));
	job->context.empty_row_count += result->task.empty_row_count;
	merged->bad_record_count += is_index ? result->bad_record_count : 0;
	merged->split = request->split;
	merged->finished_task_count++;
	return 0;
}

static int broadcast_dialect(struct task_result_merger *self, struct sherd_error *err)
{
	struct sherd_job *job = self->job;
	char path[PATH_MAX];

	job->stages.latest->has_broadcast_dialect = true;
	TRY(job_broadcast_dialect(job, &self->merged->manifest.dialect, err));
	TRY(job_publish_plan(job, nullptr, path, err));
	self->task_set->request.plan_bytes = job->slurm.plan_file->published_bytes;
	return 0;
}

static int read_result(struct task_result_merger *self, const struct task_request *request,
		       struct arena *arena, struct checkpoint *result, char path[PATH_MAX],
		       struct sherd_error *err)
{
	const struct store *store = &self->job->store;

	TRY(cluster_file_path(path, store, self->job->lease.writer_id, request->attempt, "done",
			      err));
	TRY(fs_read_file(path, &self->result_bytes, err));
	return checkpoint_decode(buffer_slice(&self->result_bytes), &store->id, arena, result, path,
				 err);
}

/*
 * Adopts and broadcasts the dialect of `result`. If that is undecided, uses the first later task
 * whose result has columns.
 */
static int find_dialect(struct task_result_merger *self, struct checkpoint result,
			struct arena *arena, struct sherd_error *err)
{
	bool is_needed = result.task.is_dialect_undecided;
	char path[PATH_MAX];

	while (is_needed && !result.manifest.dialect.column_count) {
		const struct task_request *later_request;

		if (task_scheduler_peek_task(self->job->slurm.scheduler, self->inspected_count + 1,
					     &later_request) == RESULT_PENDING)
			return RESULT_PENDING;
		if (!later_request)
			return 0;
		TRY(read_result(self, later_request, arena, &result, path, err));
		self->inspected_count++;
	}
	if (!result.manifest.dialect.column_count)
		return 0;
	TRY(adopt_dialect_and_placement(self, &result.manifest, err));
	return broadcast_dialect(self, err);
}

/*
 * As in a local run, the first command that prints a table determines the dialect of all others.
 * Returns RESULT_RETRY if the task ran before that was known and detected another dialect.
 */
static int check_dialect(struct task_result_merger *self, const struct checkpoint *result,
			 const struct task_request *request, struct arena *arena,
			 struct sherd_error *err)
{
	const struct dialect *reference = &self->merged->manifest.dialect,
			     *task_dialect = &result->manifest.dialect;
	int rc = reference->column_count ? 0 : find_dialect(self, *result, arena, err);

	if (rc || request->plan_bytes == self->task_set->request.plan_bytes)
		return rc;
	if (!task_dialect->column_count)
		return result->task.is_dialect_undecided ? RESULT_RETRY : 0;
	return task_dialect->column_count != reference->column_count ||
			       dialect_find_difference(reference, task_dialect)
		       ? RESULT_RETRY
		       : 0;
}

static int accept_result(void *state, const struct task_request *request, size_t node,
			 struct sherd_error *err)
{
	struct task_result_merger *self = state;
	struct checkpoint result;
	struct arena arena = {};
	char path[PATH_MAX];
	int rc = read_result(self, request, &arena, &result, path, err);

	if (rc == 0 && self->fragment->reads_subprocess)
		rc = check_dialect(self, &result, request, &arena, err);
	if (rc == 0)
		rc = merge_result(self, &result, request, node, err);
	arena_release(&arena);
	self->is_inconsistent = rc < 0;
	if (rc)
		return rc;
	self->inspected_count -= self->inspected_count > 0;
	TRY(fs_remove(path, err));
	return self->destination->writer &&
			       checkpoint_file_is_due(self->destination->writer->checkpoint_file)
		       ? save_checkpoint(self, err)
		       : 0;
}

static int restore_from_checkpoint(struct task_result_merger *self, struct sherd_error *err)
{
	const struct checkpoint *merged = self->merged;

	TRY(manifest_builder_add(&self->manifest_builder, &merged->manifest, 0, 0,
				 &self->job->context.arena, err));
	TRY(buffer_append(&self->states, merged->operator_states,
			  merged->operator_count * sizeof *merged->operator_states, err));
	TRY(buffer_append(&self->producers, merged->manifest.producers,
			  merged->manifest.producer_count * sizeof(struct producer_node), err));
	for (uint32_t i = 0;
	     i < MIN(merged->manifest.producer_count, merged->manifest.partition_count); i++)
		TRY(buffer_append(&self->producer_bytes,
				  &(float){ (float)merged->manifest.partitions[i].bytes },
				  sizeof(float), err));
	return 0;
}

int task_result_merger_new(struct task_result_merger **out, struct sherd_job *job,
			   const struct plan_fragment *fragment,
			   const struct destination *destination, struct checkpoint *merged,
			   struct task_set *task_set, struct sherd_error *err)
{
	size_t node_count = task_scheduler_get_node_count(job->slurm.scheduler);
	struct buffer *node_bytes =
		arena_alloc(&job->context.arena, node_count, sizeof *node_bytes);
	struct task_result_merger *self =
		arena_alloc_object(&job->context.arena, sizeof *self, release_merger);

	if (!self || !node_bytes)
		return fail_no_memory(err);
	*self = (struct task_result_merger){ .job = job,
					     .fragment = fragment,
					     .destination = destination,
					     .merged = merged,
					     .task_set = task_set,
					     .node_bytes = node_bytes,
					     .node_count = node_count };
	*out = self;
	task_set->end_boundary = &merged->task.end_boundary;
	task_set->accept_result = accept_result;
	task_set->state = self;
	merged->manifest.block_size = job->plan.inputs->block_size;
	if (merged->finished_task_count)
		TRY(restore_from_checkpoint(self, err));
	return fragment->reads_subprocess && merged->manifest.dialect.column_count
		       ? broadcast_dialect(self, err)
		       : 0;
}

int task_result_merger_finish(struct task_result_merger *self, int status, struct sherd_error *err)
{
	struct sherd_error unused;

	if (status < 0 && self->destination->writer && self->merged->finished_task_count &&
	    !self->is_inconsistent)
		(void)save_checkpoint(self, &unused);
	return status < 0 ? status : export_manifest(self, err);
}
