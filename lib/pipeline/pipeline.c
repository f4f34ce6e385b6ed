/* Runs the tasks of a pipeline, and saves and restores the state of its operators. */
#include "pipeline/pipeline.h"

/* Operators use tens of scratch bytes per record, and a record may be a single byte. */
constexpr size_t BATCH_RECORDS_MAX = 32 * KIB;
constexpr int BYTES_PER_FIELD = 32;
constexpr size_t BATCH_SCRATCH_BYTES = 2 * MIB;

/* Each shuffle task writes an extent per partition, so the task size grows with the input. */
constexpr int SIZED_TASKS_MAX = 4096;

void pipeline_append(struct pipeline *pipeline, struct physical_operator *op)
{
	*(pipeline->last ? &pipeline->last->next : &pipeline->first) = op;
	op->previous = pipeline->last;
	pipeline->last = op;
}

static size_t get_max_batch_records(const struct physical_operator *op)
{
	size_t record_bytes = op->bytes_per_record +
			      (op->column_reader ? op->column_reader->count * BYTES_PER_FIELD : 0);

	return CLAMP(BATCH_SCRATCH_BYTES / MAX(record_bytes, 1), 1, BATCH_RECORDS_MAX);
}

int operator_push(struct physical_operator *op, struct worker *worker, struct batch *batch)
{
	size_t max_records =
		       op->type->accepts_any_batch_size ? batch->count : get_max_batch_records(op),
	       first = 0;
	struct buffer_stack_node **mark = scratch_mark(worker);

	do {
		struct batch sub_batch =
			batch_slice(batch, first, MIN(batch->count, first + max_records));

		first += sub_batch.count;
		TRY(op->type->push(op, worker, &sub_batch));
		scratch_rewind(worker, mark);
	} while (first < batch->count);
	return 0;
}

int operator_number_records(struct physical_operator *op, struct worker *worker,
			    const struct batch *batch, uint64_t *first)
{
	TRY(operator_enter_ordered(op, worker));
	*first = op->record_count;
	op->record_count += batch->count;
	operator_leave_ordered(op, worker, batch);
	return 0;
}

static void propagate_partition_counts(struct pipeline *pipeline)
{
	uint32_t partitions = MAX(pipeline->source->partitions, 1);

	for (struct physical_operator *op = pipeline->first; op; op = op->next) {
		op->input_partitions = partitions;
		partitions = op->partitions && !op->is_write_only ? op->partitions : partitions;
	}
}

static uint64_t get_requested_task_bytes(const struct pipeline *pipeline)
{
	uint64_t max_bytes = 0;

	for (const struct physical_operator *op = pipeline->first; op; op = op->next)
		max_bytes = MAX(max_bytes, op->task_bytes);
	return max_bytes;
}

uint64_t pipeline_get_task_bytes(const struct pipeline *pipeline,
				 const struct memory_budget *budget)
{
	uint64_t requested_bytes = get_requested_task_bytes(pipeline);

	return MIN(requested_bytes ? MAX(requested_bytes, pipeline->source->bytes / SIZED_TASKS_MAX)
				   : TASK_BYTES,
		   budget->max_task_bytes);
}

bool pipeline_is_divisible(const struct pipeline *pipeline)
{
	for (const struct physical_operator *op = pipeline->first; op; op = op->next)
		if ((op->spans_tasks && !op->is_split_independent) ||
		    (op->needs_record_numbers && !op->partition_starts &&
		     (op != pipeline->first || !pipeline->source->is_counted ||
		      pipeline->source->has_bad_records)))
			return false;
	return pipeline->source->type->next_split && !pipeline->is_indivisible;
}

/* An operator with start_task() buffers records, which is too expensive to repeat. */
bool pipeline_is_repeatable(const struct pipeline *pipeline)
{
	for (const struct physical_operator *op = pipeline->first; op; op = op->next)
		if (op->type->start_task || op->partitions)
			return false;
	return pipeline->source->is_counted;
}

bool pipeline_is_partition_local(const struct pipeline *pipeline)
{
	for (const struct physical_operator *op = pipeline->first; op; op = op->next)
		if (op->needs_record_numbers)
			return false;
	return pipeline_is_divisible(pipeline);
}

int pipeline_restrict_to_split(struct pipeline *pipeline, const struct input_split *split,
			       struct worker_group *workers, struct sherd_error *err)
{
	if (pipeline->source->type->restrict_to_split)
		TRY(pipeline->source->type->restrict_to_split(&pipeline->source, split, workers,
							      err));
	for (struct physical_operator *op = pipeline->first; op; op = op->next)
		if (op->partition_starts)
			op->record_count = op->partition_starts[split ? split->first : 0];
		else if (op == pipeline->first && op->needs_record_numbers)
			op->record_count = pipeline->source->first_record;
	pipeline->is_partial |= split != nullptr;
	return 0;
}

static int run_task(struct pipeline *pipeline, const struct task *task,
		    struct worker_group *workers, struct sherd_error *err)
{
	propagate_partition_counts(pipeline);
	for (struct physical_operator *op = pipeline->first; op; op = op->next)
		if (op->type->start_task && !op->is_write_only)
			TRY(op->type->start_task(op, task, workers, err));
	TRY(pipeline->source->type->run(pipeline->source, task, pipeline->first, workers, err));
	propagate_partition_counts(pipeline);
	for (struct physical_operator *op = pipeline->first; op; op = op->next)
		if (op->type->flush && !op->is_write_only)
			TRY(op->type->flush(op, false, workers, err));
	return 0;
}

/* Returns the successor of the last operator that has reached its limit, or `op` if none has. */
static struct physical_operator *skip_limited_operators(struct physical_operator *op)
{
	struct physical_operator *next = op;

	for (; op; op = op->next)
		if (op->has_reached_limit)
			next = op->next;
	return next;
}

static void set_progress_step(const struct physical_operator *op, struct worker_group *workers)
{
	if (op && op->step_name)
		get_main_worker(workers)->context->progress.step = op->step_name;
}

int pipeline_run(struct pipeline *pipeline, struct worker_group *workers, struct sherd_error *err)
{
	struct task task = { .bytes = pipeline_get_task_bytes(
				     pipeline, &get_main_worker(workers)->context->budget),
			     .sized = get_requested_task_bytes(pipeline) > 0 };
	int rc = 0;

	set_progress_step(pipeline->first, workers);
	for (; rc == 0 && pipeline->source->type->next_task(pipeline->source, &task);
	     pipeline->finished_task_count++)
		rc = pipeline->finished_task_count < pipeline->skipped_task_count
			     ? pipeline->source->type->run(pipeline->source, &task, nullptr,
							   workers, err)
			     : run_task(pipeline, &task, workers, err);
	for (struct physical_operator *op = skip_limited_operators(pipeline->first);
	     op && (rc == 0 || rc == STATUS_LIMIT_REACHED); op = skip_limited_operators(op->next)) {
		propagate_partition_counts(pipeline);
		rc = op->column_reader && !pipeline->is_partial
			     ? column_reader_check_fields_seen(op->column_reader, err)
			     : 0;
		if (op->spans_tasks)
			set_progress_step(op, workers);
		if (rc == 0 && op->type->flush && !op->is_write_only)
			rc = op->type->flush(op, true, workers, err);
	}
	return rc == STATUS_LIMIT_REACHED ? 0 : rc;
}

int pipeline_save_state(const struct pipeline *pipeline, const struct physical_operator *end,
			struct buffer *states, struct sherd_error *err)
{
	states->size = 0;
	for (const struct physical_operator *op = pipeline->first; op != end; op = op->next) {
		struct operator_state state = {
			.record_count = op->record_count,
			.fields_seen = op->column_reader
					       ? column_reader_save_seen_mask(op->column_reader)
					       : 0,
			.max_field_count = op->max_field_count ? *op->max_field_count : 0,
			.suggestions = slice_from_string("")
		};

		if (op->column_reader)
			TRY(column_reader_save_suggestions(op->column_reader, &state.suggestions,
							   err));
		TRY(buffer_append(states, &state, sizeof state, err));
	}
	return 0;
}

void pipeline_restore_state(struct pipeline *pipeline, const struct operator_state *states,
			    size_t count)
{
	for (struct physical_operator *op = pipeline->first; op && count--;
	     op = op->next, states++) {
		op->record_count = states->record_count;
		if (op->max_field_count)
			*op->max_field_count = MAX(*op->max_field_count, states->max_field_count);
		if (op->column_reader) {
			column_reader_restore_seen_mask(op->column_reader, states->fields_seen);
			column_reader_restore_suggestions(op->column_reader, states->suggestions);
		}
	}
}
