/* Planner rules for steps that need their input indexed, counted or numbered. */
#include "plan/planner_rules.h"

static bool is_file_scan(const struct plan_fragment *fragment)
{
	return !fragment->pipeline.first && fragment->pipeline.source->is_files;
}

static int scan_stage_result(struct rule_args args, struct sherd_error *)
{
	const struct stage_result *result = &args.planner->stage.result;
	struct properties *properties = &args.fragment->properties;

	if (args.fragment->is_schema_unknown && result->dataset)
		properties->placement = result->dataset->manifest.layout;
	fragment_start_indexed(args.fragment, result->records);
	/* An index of files includes their bad records, so its counts are not those of the input.
	 */
	properties->is_indexed = !result->records->source.has_bad_records;
	properties->has_file_segments &= !result->records->has_rejected_records;
	return 0;
}

int store_fragment(struct rule_args args, struct sherd_error *)
{
	enum stage_content content = args.fragment->is_raw_bytes   ? CONTENT_BYTES
				     : is_file_scan(args.fragment) ? CONTENT_FILE_INDEX
								   : CONTENT_RECORDS;

	return emit_stage(args, (struct stage){ .kind = STAGE_STORE, .content = content },
			  scan_stage_result);
}

static int validate_fields(struct physical_operator *op, struct worker *worker, struct batch *batch)
{
	struct column *columns;

	TRY(column_reader_read_valid(op->column_reader, worker, batch, &columns));
	return operator_push(op->next, worker, batch);
}

/* The consumer's fields are validated before the copy, while errors can still name file and line.
 */
static int store_unless_indexed(struct rule_args args, struct sherd_error *err)
{
	static const struct operator_type type = { .push = validate_fields };
	struct physical_operator *validator;

	if (args.fragment->properties.is_indexed)
		return 0;
	if (args.node && args.node->op && args.node->op->column_reader) {
		TRY(append_simple_operator(args, &type, &validator, err));
		validator->column_reader = args.node->op->column_reader;
	}
	return store_fragment(args, err);
}

int ensure_indexed(struct rule_args args, struct sherd_error *)
{
	if (args.fragment->properties.is_indexed)
		return 0;
	if (!args.planner->mode.is_staged)
		return emit_stage(args, (struct stage){ .kind = STAGE_SPOOL }, scan_stage_result);
	return is_file_scan(args.fragment) ? SCHEDULE(args, store_fragment, store_unless_indexed)
					   : SCHEDULE(args, store_unless_indexed);
}

static int truncate_records(struct physical_operator *op, struct worker *worker,
			    struct batch *batch)
{
	for (size_t i = 0; i < batch->count; i++)
		batch->records[i].end = batch->records[i].start;
	return operator_push(op->next, worker, batch);
}

static int adopt_partition_starts(struct rule_args args, struct sherd_error *)
{
	args.node->op->partition_starts = args.planner->stage.result.records->partition_starts;
	return 0;
}

/* Running a cheap pipeline twice costs less than a copy, and errors keep their file and line. */
static int count_partitions_first(struct rule_args args, struct sherd_error *err)
{
	static const struct operator_type type = { .push = truncate_records,
						   .accepts_any_batch_size = true };
	struct physical_operator *op;

	args.planner->side_fragment = *args.fragment;
	args.fragment = &args.planner->side_fragment;
	args.fragment->pipeline.is_partial = true;
	TRY(append_simple_operator(args, &type, &op, err));
	return emit_stage(args, (struct stage){ .kind = STAGE_STORE, .content = CONTENT_COUNTS },
			  adopt_partition_starts);
}

int ensure_numbered(struct rule_args args, struct sherd_error *err)
{
	const struct logical_node *logical = args.node->logical;
	const struct pipeline *pipeline = &args.fragment->pipeline;

	/* A pipeline that may stop early is left as one task, which numbers its own records. */
	if (!args.node->op->needs_record_numbers || !args.planner->mode.is_distributed ||
	    (logical->may_stop_early && !logical->step->type->is_blocking) ||
	    !pipeline_is_divisible(pipeline))
		return 0;
	if (!pipeline_is_repeatable(pipeline))
		return ensure_indexed(args, err);
	return pipeline->first || pipeline->source->has_bad_records
		       ? count_partitions_first(args, err)
		       : 0;
}

bool can_stream_index_operation(const struct execution_mode *mode, const struct physical_node *node)
{
	if (!node->op)
		return false;
	/* A streaming operator would prevent checkpoints or parallel tasks. */
	return node->index.is_limit || node->logical->may_stop_early ||
	       !(node->op->spans_tasks ? mode->is_staged : mode->is_distributed);
}

static int apply_index_operation(struct rule_args args, struct sherd_error *err)
{
	const struct index_operation *operation = &args.node->index;
	struct plan_fragment *fragment = args.fragment;
	struct buffer *value = operation->compute ? args.planner->stage.result.value : nullptr;

	TRY(operation->apply(args.node->logical, fragment->indexed, value, err));
	fragment->properties.partition_count = fragment->indexed->source.partitions;
	fragment->pipeline.is_indivisible |= fragment->indexed->selected_partitions != nullptr;
	if (operation->is_limit)
		fragment->properties.is_indexed = fragment->properties.has_whole_partitions = false;
	return 0;
}

static int compute_index_operation(struct rule_args args, struct sherd_error *err)
{
	if (!args.node->index.compute)
		return apply_index_operation(args, err);
	return emit_stage(args,
			  (struct stage){ .kind = STAGE_BROADCAST,
					  .compute = args.node->index.compute,
					  .compute_state = args.node->logical },
			  apply_index_operation);
}

int plan_index_operation(struct rule_args args, struct sherd_error *)
{
	if (args.fragment->properties.is_indexed ||
	    !can_stream_index_operation(&args.planner->mode, args.node))
		return SCHEDULE(args, ensure_indexed, compute_index_operation);
	fragment_append(args.fragment, args.node->op);
	return 0;
}

static int count_and_discard(struct physical_operator *op, struct worker *worker,
			     struct batch *batch)
{
	uint64_t first;

	return operator_number_records(op, worker, batch, &first);
}

/* The stage stores no record: its checkpoint has the count, as the state of its last operator. */
static int adopt_stage_count(struct rule_args args, struct sherd_error *err)
{
	*args.node->record_count = args.planner->counter->record_count;
	TRY(scan_stage_result(args, err));
	fragment_append(args.fragment, args.node->op);
	return 0;
}

static int count_in_stage(struct rule_args args, struct sherd_error *err)
{
	static const struct operator_type type = { .push = count_and_discard,
						   .accepts_any_batch_size = true };
	struct physical_operator *counter;

	TRY(append_simple_operator(args, &type, &counter, err));
	counter->partitions = 1;
	args.planner->counter = counter;
	return emit_stage(args, (struct stage){ .kind = STAGE_STORE, .content = CONTENT_RECORDS },
			  adopt_stage_count);
}

int plan_count(struct rule_args args, struct sherd_error *err)
{
	struct plan_fragment *fragment = args.fragment;

	if (fragment->properties.is_indexed) {
		*args.node->record_count = indexed_source_count_records(fragment->indexed);
		TRY(indexed_source_restrict_to_records(fragment->indexed, 0, 0,
						       &args.planner->context->arena, err));
	} else if (args.planner->mode.is_staged) {
		return count_in_stage(args, err);
	}
	fragment_append(fragment, args.node->op);
	return 0;
}
