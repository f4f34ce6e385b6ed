/* cat and head: emit a range of the input records, using the index if the input has one. */
#include "operator/limit.h"

#include <inttypes.h>

constexpr int DEFAULT_HEAD_RECORDS = 10;

struct limit {
	struct physical_operator op;
	uint32_t partition;
	uint64_t first, end;
};

static int fail_partition_out_of_range(uint32_t partition, uint32_t partition_count,
				       struct sherd_error *err)
{
	return fail_usage(err,
			  "there is no partition %" PRIu32 ": the valid range is 0 to %" PRIu32,
			  partition, partition_count - 1);
}

/*
 * A field that has not occurred yet is either misspelled or occurs later in the input. The limit
 * therefore stops the input only after every upstream operator has seen each of its fields.
 */
static bool has_unseen_upstream_field(const struct limit *self, const struct worker *worker)
{
	for (const struct physical_operator *op = self->op.previous; op; op = op->previous)
		if (op->column_reader &&
		    column_reader_has_unseen_field(op->column_reader, worker->sequence_number))
			return true;
	return false;
}

static int limit_push(struct physical_operator *op, struct worker *worker, struct batch *batch)
{
	const struct limit *self = (struct limit *)op;
	bool selects_partition = self->partition != ANY_PARTITION,
	     is_done = selects_partition && batch->count && batch->partition > self->partition;
	struct batch output;
	uint64_t first;

	if (selects_partition && batch->partition != self->partition)
		batch->count = 0;
	TRY(operator_enter_ordered(op, worker));
	first = op->record_count;
	op->record_count += batch->count;
	is_done = (is_done || op->record_count >= self->end) &&
		  !has_unseen_upstream_field(self, worker);
	/* At the limit, the ordered section is not left, so later morsels abort on entry. */
	if (is_done)
		op->has_reached_limit = true;
	else
		operator_leave_ordered(op, worker, batch);
	output = batch_slice(batch, CLAMP(self->first, first, first + batch->count) - first,
			     CLAMP(self->end, first, first + batch->count) - first);
	output.partition = 0;
	output.is_last = batch->is_last || is_done;
	TRY(operator_push(op->next, worker, &output));
	return is_done ? STATUS_LIMIT_REACHED : 0;
}

static int limit_flush(struct physical_operator *op, bool final, struct worker_group *,
		       struct sherd_error *err)
{
	const struct limit *self = (struct limit *)op;

	if (final && self->partition != ANY_PARTITION && self->partition >= op->input_partitions)
		return fail_partition_out_of_range(self->partition, op->input_partitions, err);
	return 0;
}

struct physical_operator *limit_new(const struct logical_node *node, uint32_t partition,
				    uint64_t first, uint64_t end)
{
	static const struct operator_type type = { .push = limit_push,
						   .flush = limit_flush,
						   .accepts_any_batch_size = true };
	struct limit *self = node_new_operator(node, sizeof *self, &type);

	if (!self)
		return nullptr;
	self->op.partitions = 1;
	self->op.needs_record_numbers = true;
	self->partition = partition;
	self->first = first;
	self->end = end;
	return &self->op;
}

static int restrict_index(void *state, struct indexed_source *input, struct buffer *,
			  struct sherd_error *err)
{
	const struct logical_node *node = state;
	const struct limit *self = node->state;

	if (self->partition != ANY_PARTITION)
		TRY(indexed_source_restrict_to_records(
			input, input->partition_starts[self->partition],
			input->partition_starts[self->partition + 1], node_get_arena(node), err));
	return indexed_source_restrict_to_records(input, self->first, self->end,
						  node_get_arena(node), err);
}

static int limit_derive_properties(struct logical_node *node, struct sherd_error *err)
{
	const struct limit *self = node->state;

	if (!self)
		return preserve_input(node, err);
	if (self->partition != ANY_PARTITION && self->partition >= node->input.partition_count)
		return fail_partition_out_of_range(self->partition, node->input.partition_count,
						   err);
	node->derived.output.partition_count = 1;
	return 0;
}

static int limit_lower(struct logical_node *node, struct physical_plan *plan, struct sherd_error *)
{
	if (node->state)
		physical_plan_add_index_operation(
			plan, "select a range of records",
			(struct index_operation){ .apply = restrict_index, .is_limit = true },
			node->state);
	return 0;
}

static const struct option_spec partition_option = {
	.info = { .name = "partition",
		  .value_name = "I",
		  .help = "only this partition, counting from 0" },
	.kind = OPTION_INTEGER,
	.max = INT32_MAX,
};

static const struct option_spec range_option = {
	.info = { .name = "records",
		  .value_name = "A:B",
		  .help = "from record A, counting from 0, to before B" },
	.kind = OPTION_RANGE,
};

static bool cat_get_row_limit(const struct step *step, uint64_t *row_limit)
{
	*row_limit = UINT64_MAX;
	return step->options.first != nullptr;
}

static int cat_bind(struct logical_node *node, struct sherd_error *err)
{
	const struct option_list *options = &node->step->options;
	const struct option_value *range = find_option(options, &range_option);

	if (!options->first)
		return 0;
	node->state = limit_new(
		node, (uint32_t)get_option_uint64(options, &partition_option, ANY_PARTITION),
		range ? range->number : 0, range ? range->range_end : UINT64_MAX);
	return node->state ? 0 : fail_no_memory(err);
}

const struct step_type cat_step = {
	.info = { .name = "cat",
		  .group = GROUP_READING,
		  .usage = "[INPUT...]",
		  .summary = "Copy records",
		  .description =
			  "With -o DIR/ it exports a dataset, as one file for each partition.",
		  .example = "cat @logs --records 1000000:1000010" },
	.options = OPTION_SPECS(&partition_option, &range_option),
	.get_row_limit = cat_get_row_limit,
	.bind = cat_bind,
	.derive_properties = limit_derive_properties,
	.lower = limit_lower,
};

static const struct option_spec record_count_option = {
	.info = { .name = "number",
		  .letter = 'n',
		  .value_name = "N",
		  .help = "the number of records (default: 10)" },
	.kind = OPTION_INTEGER,
};

static bool head_get_row_limit(const struct step *step, uint64_t *row_limit)
{
	*row_limit = get_option_uint64(&step->options, &record_count_option, DEFAULT_HEAD_RECORDS);
	return true;
}

static int head_bind(struct logical_node *node, struct sherd_error *err)
{
	uint64_t row_limit;

	(void)head_get_row_limit(node->step, &row_limit);
	node->state = limit_new(node, ANY_PARTITION, 0, row_limit);
	return node->state ? 0 : fail_no_memory(err);
}

const struct step_type head_step = {
	.info = { .name = "head",
		  .group = GROUP_READING,
		  .usage = "[INPUT...]",
		  .summary = "Copy the first records",
		  .description = "It stops its input as soon as it has them.",
		  .example = "head @logs -n 3" },
	.options = OPTION_SPECS(&record_count_option),
	.get_row_limit = head_get_row_limit,
	.bind = head_bind,
	.derive_properties = limit_derive_properties,
	.lower = limit_lower,
};
