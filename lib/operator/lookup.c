/* lookup: finds records by key, reading only the partitions that can contain the keys. */
#include <stdlib.h>

#include "plan/physical_plan.h"

struct lookup {
	struct physical_operator op;
	struct key_partitioner partitioner;
	struct value *keys; /* Sorted by compare_keys(). */
	size_t key_count;
	bool *is_partition_selected; /* Indexed by partition. */
};

static int compare_keys(const void *a, const void *b)
{
	return slice_compare(value_to_slice(*(const struct value *)a),
			     value_to_slice(*(const struct value *)b));
}

static int lookup_push(struct physical_operator *op, struct worker *worker, struct batch *batch)
{
	struct lookup *self = (struct lookup *)op;
	struct keyed_batch keyed;
	uint8_t *dropped;

	TRY(key_partitioner_read(&self->partitioner, worker, batch, &keyed));
	TRY(SCRATCH_ARRAY(worker, dropped, batch->count));
	for (size_t i = 0; i < batch->count; i++)
		dropped[i] = !bsearch(&keyed.keys[i], self->keys, self->key_count,
				      sizeof *self->keys, compare_keys);
	batch_drop_records(batch, dropped);
	batch->partition = 0;
	return operator_push(op->next, worker, batch);
}

/* An operator that compares the key of a partition's first record with `key`. */
struct first_key_probe {
	struct physical_operator op;
	struct key_partitioner *partitioner;
	struct value key;
	int comparison;
};

static int first_key_probe_push(struct physical_operator *op, struct worker *worker,
				struct batch *batch)
{
	struct first_key_probe *probe = (struct first_key_probe *)op;
	struct keyed_batch keyed;

	TRY(key_partitioner_read(probe->partitioner, worker, batch, &keyed));
	probe->comparison = batch->count ? compare_keys(keyed.keys, &probe->key) : 0;
	return 0;
}

static uint32_t find_nonempty_partition(const struct indexed_source *dataset, uint32_t partition,
					uint32_t end)
{
	while (partition < end && !dataset->partitions[partition].record_count)
		partition++;
	return partition;
}

/*
 * Selects the last partition whose first key is at most `key`, by binary search. If the records are
 * not sorted, the next nonempty partition can also contain `key`, and is selected too.
 */
static int select_range_partitions(struct lookup *self, const struct logical_node *node,
				   const struct indexed_source *dataset, struct value key,
				   struct sherd_error *err)
{
	static const struct operator_type type = { .push = first_key_probe_push };
	struct first_key_probe probe = { .op.type = &type,
					 .partitioner = &self->partitioner,
					 .key = key };
	uint32_t low = 0, high = dataset->source.partitions;

	while (low < high) {
		uint32_t middle = low + (high - low) / 2,
			 candidate = find_nonempty_partition(dataset, middle, high);

		if (candidate < high)
			TRY(indexed_source_read(dataset, dataset->partition_starts[candidate],
						dataset->partition_starts[candidate] + 1, &probe.op,
						node->workers, err));
		if (candidate < high && probe.comparison <= 0)
			low = candidate + 1;
		else
			high = middle;
	}
	self->is_partition_selected[low - MIN(low, 1)] |= low > 0;
	low = find_nonempty_partition(dataset, low, dataset->source.partitions);
	if (low < dataset->source.partitions && node->input.placement.order != ORDER_SORTED)
		self->is_partition_selected[low] = true;
	return 0;
}

/* Parses a VALUE operand. Commas separate its fields, except inside double quotes. */
static int parse_key_operand(struct lookup *self, const char *text, struct column *columns,
			     struct worker *worker)
{
	const struct key *key = &self->partitioner.key;
	struct slice list = slice_from_string(text), item = list;
	struct rejected_records rejects = { .first_index = SIZE_MAX };

	for (size_t p = 0; p < key->count; p++) {
		const struct column_ref *column_ref = key->parts[p].column_ref;
		struct column *column = &columns[column_ref->column_index];

		if (key->count > 1 &&
		    (!consume_list_item(&list, &item) || (p + 1 == key->count && list.data)))
			return fail_usage(&worker->error,
					  "lookup %s: the key has %zu fields (separate "
					  "their values with commas)",
					  text, key->count);
		if (key->count > 1)
			TRY(unquote_name(&item, item, &worker->context->arena, &worker->error));
		TRY(SCRATCH_ARRAY(worker, column->values, 1));
		*column->values = make_text_value(item.data, item.data + item.size);
		if (column_ref->type != COLUMN_TEXT)
			TRY(column_parse_numbers(
				column_ref,
				get_argument_mark(self->partitioner.column_reader.dialect), worker,
				column, 1, &rejects));
	}
	return rejects.first_index ? 0 : fail_usage(&worker->error, "lookup: %s", rejects.reason);
}

static int add_key(struct lookup *self, const char *text, struct worker *worker)
{
	struct buffer_stack_node **mark = scratch_mark(worker);
	struct value *key = &self->keys[self->key_count++];
	struct keyed_batch keyed;

	TRY(SCRATCH_ARRAY(worker, keyed.columns, self->partitioner.column_reader.count));
	TRY(parse_key_operand(self, text, keyed.columns, worker));
	TRY(key_partitioner_compute_keys(&self->partitioner, worker, 1, 0, &keyed));
	*key = *keyed.keys;
	key->data = arena_copy_string(&worker->context->arena, value_to_slice(*key));
	if (self->partitioner.by != PARTITIONER_RANGE)
		self->is_partition_selected[fast_range64(*keyed.sort_prefixes,
							 self->partitioner.partitions)] = true;
	scratch_rewind(worker, mark);
	return key->data ? 0 : fail_no_memory(&worker->error);
}

static int select_partitions(void *state, struct indexed_source *input, struct buffer *value,
			     struct sherd_error *err)
{
	const struct logical_node *node = state;
	struct lookup *self = node->state;

	for (size_t i = 0;
	     node->input.placement.partitioner == PARTITIONER_RANGE && i < self->key_count; i++)
		TRY(select_range_partitions(self, node, input, self->keys[i], err));
	return buffer_append(value, self->is_partition_selected,
			     input->source.partitions * sizeof *self->is_partition_selected, err);
}

static int prune_partitions(void *, struct indexed_source *input, struct buffer *value,
			    struct sherd_error *)
{
	input->selected_partitions = BUFFER_ITEMS(value, bool);
	input->has_single_partition_tasks = true;
	return 0;
}

static int lookup_derive_properties(struct logical_node *node, struct sherd_error *)
{
	node->derived.output.partition_count = 1;
	node->derived.output.estimated_bytes =
		node->input.estimated_bytes / node->input.partition_count;
	return 0;
}

/* The key to bind is the partitioning key of the dataset, which is this step's only input. */
static int lookup_bind(struct logical_node *node, struct sherd_error *err)
{
	static const struct operator_type type = { .push = lookup_push };
	const struct partition_layout *placement = &node->input.placement;
	const struct step *step = node->step;
	struct worker *worker = node_get_worker(node);
	struct arena *arena = node_get_arena(node);
	struct lookup *self = node->state = node_new_operator(node, sizeof *self, &type);

	if (!self ||
	    !(self->is_partition_selected = arena_alloc(arena, node->input.partition_count,
							sizeof *self->is_partition_selected)) ||
	    !(self->keys = arena_alloc(arena, step->operand_count, sizeof *self->keys)))
		return fail_no_memory(err);
	if (!placement->partitioner)
		return fail(
			err,
			"%s is not partitioned by key (use repartition -k KEY or sort first, or "
			"filter to scan any dataset)",
			step->operands[0]);
	self->op.partitions = 1;
	TRY(key_partitioner_init(&self->partitioner, node->input_schema, placement->key,
				 KEY_FOR_ORDERING, arena, err));
	TRY(key_partitioner_set_scheme(&self->partitioner, placement->partitioner,
				       node->input.partition_count, err));
	for (size_t i = 1; i < step->operand_count; i++)
		TRY(worker_propagate_error(worker, add_key(self, step->operands[i], worker), err));
	self->partitioner.by = PARTITIONER_NONE;
	qsort(self->keys, self->key_count, sizeof *self->keys, compare_keys);
	return 0;
}

static int lookup_lower(struct logical_node *node, struct physical_plan *plan,
			struct sherd_error *err)
{
	physical_plan_add_index_operation(
		plan, "prune partitions",
		(struct index_operation){ .compute = select_partitions, .apply = prune_partitions },
		nullptr);
	return lower_to_operator(node, plan, err);
}

const struct step_type lookup_step = {
	.info = { .name = "lookup",
		  .group = GROUP_READING,
		  .usage = "@name VALUE...",
		  .summary = "Find keys in a dataset that is partitioned by key",
		  .description = "It reads only the partitions that can contain them. A key of "
				 "several fields has commas between its values.",
		  .example = "lookup @by-user ann bob",
		  .completions = SHERD_COMPLETE_DATASETS },
	.has_value_operands = true,
	.bind = lookup_bind,
	.derive_properties = lookup_derive_properties,
	.lower = lookup_lower,
};
