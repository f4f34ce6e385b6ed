/* group: makes each key's records adjacent, in input order or in that of a second key. */
#include "exchange/output_batcher.h"
#include "operator/key_exchange.h"

struct group {
	struct key_exchange input;
	bool is_input_grouped;
	struct key sort_key; /* The --sort-by key; it has no parts without that option. */
};

/*
 * Replaces each key with its size, the key and the --sort-by key. The size prefix keeps a group
 * contiguous even if its key is a prefix of another key.
 */
static int append_sort_keys(const struct group *self, struct worker *worker,
			    struct keyed_batch *keyed, size_t count)
{
	const struct value *sort_keys;
	struct value *keys;
	size_t total_bytes = 0;
	char *cursor;

	TRY(key_encode(&self->sort_key, worker, keyed->columns, count, &sort_keys));
	for (size_t i = 0; i < count; i++)
		total_bytes += 4 + (size_t)keyed->keys[i].size + sort_keys[i].size;
	TRY(SCRATCH_ARRAY(worker, keys, count));
	TRY(scratch_alloc(worker, total_bytes, &cursor));
	for (size_t i = 0; i < count; i++) {
		char *start = cursor;

		store_le32(cursor, keyed->keys[i].size);
		cursor = copy_padded(cursor + 4, keyed->keys[i].data, keyed->keys[i].size);
		cursor = copy_padded(cursor, sort_keys[i].data, sort_keys[i].size);
		keys[i] = make_text_value(start, cursor);
	}
	keyed->keys = keys;
	return 0;
}

static int group_push(struct physical_operator *op, struct worker *worker, struct batch *batch)
{
	struct group *self = (struct group *)op;
	struct keyed_batch keyed;
	struct shuffle_tuple *tuples;

	TRY(key_partitioner_read(&self->input.partitioner, worker, batch, &keyed));
	if (self->sort_key.count)
		TRY(append_sort_keys(self, worker, &keyed, batch->count));
	TRY(make_record_tuples(&tuples, batch, keyed.sort_prefixes, keyed.keys, worker));
	return exchange_push(self->input.base.exchange, worker, tuples, batch->count,
			     batch->is_last);
}

static int group_read(struct physical_operator *op, bool final, struct worker_group *workers,
		      struct sherd_error *err)
{
	return emit_by_prefix(((struct exchange_operator *)op)->exchange, final,
			      operator_get_partition_count(op), op->next, workers, err);
}

/* Records that are grouped or sorted by the key can differ only in their order within a group. */
static bool is_grouped(const struct partition_layout *placement, const struct key *sort_key)
{
	if (!sort_key->count)
		return placement->order != ORDER_NONE;
	return placement->order == ORDER_GROUPED &&
	       !strcmp(placement->order_key, sort_key->canonical);
}

static const struct option_spec sort_by_option = {
	.info = { .name = "sort-by",
		  .value_name = "KEY",
		  .help = "the order within a group (default: the input's)" },
	.kind = OPTION_KEY,
};

static int group_bind(struct logical_node *node, struct sherd_error *err)
{
	static const struct operator_type type = { .start_task = exchange_operator_start_task,
						   .push = group_push,
						   .flush = exchange_operator_flush };
	static const struct exchange_type exchange_type = { .read = group_read };
	const char *order = get_option_string(&node->step->options, &sort_by_option);
	struct group *self = node->state = node_new_operator(node, sizeof *self, &type);

	if (!self)
		return fail_no_memory(err);
	self->input.base.type = &exchange_type;
	TRY(key_exchange_bind(&self->input, node, false, err));
	return order ? key_bind(&self->sort_key, order, KEY_FOR_ORDERING,
				&self->input.partitioner.column_reader, err)
		     : 0;
}

static int group_derive_properties(struct logical_node *node, struct sherd_error *err)
{
	struct group *self = node->state;
	struct partition_layout *placement = &node->derived.output.placement;

	TRY(key_exchange_derive_properties(&self->input, node, err));
	self->is_input_grouped = is_grouped(placement, &self->sort_key);
	if (self->is_input_grouped) {
		node->derived.shuffle_reason =
			"no shuffle: the input is already grouped by the key";
		node->derived.memory_consumers = 0;
		return preserve_input(node, err);
	}
	placement->order = ORDER_GROUPED;
	placement->order_key = self->sort_key.count ? self->sort_key.canonical : "";
	return 0;
}

static int group_lower(struct logical_node *node, struct physical_plan *plan,
		       struct sherd_error *err)
{
	struct group *self = node->state;

	if (self->is_input_grouped)
		return 0;
	return key_exchange_lower(&self->input, plan, "sort by hash of key",
				  node_get_context(node)->budget.operator_memory_limit, err);
}

const struct step_type group_step = {
	.info = { .name = "group",
		  .group = GROUP_SHUFFLE,
		  .usage = "-k KEY [INPUT...]",
		  .summary = "Make each key's records adjacent",
		  .description = "No group needs to fit in memory. The order of the keys is "
				 "repeatable, but arbitrary.",
		  .example = "group @logs -k user --sort-by ts then map -c ./sessions.py" },
	.options = OPTION_SPECS(&key_option, &partitions_option, &by_option, &sort_by_option),
	.required_options = OPTION_SPECS(&key_option),
	.is_blocking = true,
	.costs.stored_passes = 3,
	.bind = group_bind,
	.derive_properties = group_derive_properties,
	.lower = group_lower,
};
