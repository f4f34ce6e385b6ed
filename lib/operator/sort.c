/* sort, shuffle and range partitioning: each divides a total order into even partitions. */
#include "operator/sort.h"

#include "base/hash.h"
#include "exchange/output_batcher.h"
#include "exchange/top_n_filter.h"

struct sort {
	struct exchange_operator base;
	const struct logical_node *node;
	struct key_partitioner partitioner; /* Unused by the shuffle step. */
	uint64_t seed;
	size_t top_n_memory; /* 0 unless only the first node->row_limit records are needed. */
	struct top_n_filter *top_n_filter;
	uint64_t tuple_count; /* Number of tuples in the key exchange, over all tasks. */
	/* Left shift that spreads record numbers over a partition's range of sort prefixes. */
	unsigned record_number_shift;
};

static int make_sort_tuples(struct sort *self, struct worker *worker, struct batch *batch,
			    struct shuffle_tuple **tuples)
{
	struct keyed_batch keyed = {};
	uint64_t first = 0;

	if (self->base.op.column_reader)
		TRY(key_partitioner_read(&self->partitioner, worker, batch, &keyed));
	if (!self->base.op.column_reader || self->base.order_restore_exchange)
		TRY(operator_number_records(&self->base.op, worker, batch, &first));
	TRY(make_record_tuples(tuples, batch, nullptr, keyed.keys, worker));
	for (size_t i = 0; i < batch->count && !self->base.op.column_reader; i++)
		(*tuples)[i].sort_prefix = random_at_index(self->seed, first + i);
	for (size_t i = 0; i < batch->count && self->base.order_restore_exchange; i++)
		(*tuples)[i].tag = first + i;
	return 0;
}

static int sort_push(struct physical_operator *op, struct worker *worker, struct batch *batch)
{
	struct sort *self = (struct sort *)op;
	struct shuffle_tuple *tuples;
	size_t count;

	TRY(make_sort_tuples(self, worker, batch, &tuples));
	count = batch->count;
	if (self->top_n_filter)
		TRY(top_n_filter_apply(self->top_n_filter, worker, tuples, &count));
	return exchange_push(self->base.exchange, worker, tuples, count, batch->is_last);
}

/* Assigns each tuple its range partition, and sends it on to be sorted by record number. */
static int push_to_order_restore_exchange(void *state, struct worker *worker,
					  const struct sorted_tuples *sorted)
{
	const struct sort *self = state;
	uint32_t partition = 0;
	struct shuffle_tuple *tuples;

	TRY(SCRATCH_ARRAY(worker, tuples, sorted->count));
	for (size_t i = 0; i < sorted->count; i++) {
		struct shuffle_tuple tuple = tuple_unpack(sorted->entries[i].packed);

		prefetch_entry(sorted->entries, sorted->count, i);
		if (!sorted->entries[i].word)
			partition = get_even_partition(
				sorted_get_key_position(sorted, i), self->tuple_count,
				operator_get_partition_count(&self->base.op));
		tuples[i] = make_tuple(
			make_record_ordinal(partition, tuple.tag << self->record_number_shift),
			make_null_value(), tuple_get_payload(tuple));
	}
	return exchange_push(self->base.order_restore_exchange, worker, tuples, sorted->count,
			     true);
}

static int sort_read(struct physical_operator *op, bool final, struct worker_group *workers,
		     struct sherd_error *err)
{
	struct sort *self = (struct sort *)op;

	if (!self->base.order_restore_exchange)
		return emit_by_position(self->base.exchange, operator_get_partition_count(op),
					op->next, workers, err);
	/* After a stored shuffle, a task does not know the record count, so the shift is 0. */
	if (!op->is_write_only)
		self->record_number_shift = ORDINAL_NUMBER_BITS - bit_length(op->record_count | 1);
	self->tuple_count = exchange_count_all_tuples(self->base.exchange);
	return exchange_drain(self->base.exchange, final, push_to_order_restore_exchange, self,
			      workers, err);
}

static int sort_open(struct exchange_operator *base, struct sherd_error *err)
{
	struct sort *self = (struct sort *)base;
	uint32_t partition_count = base->op.partitions ? base->op.partitions : PARTITIONS_UNKNOWN;

	/* The first tuples would be a poor sample, because all are from the first partition. */
	if (base->order_restore_exchange)
		exchange_start(base->order_restore_exchange,
			       &(struct exchange_config){
				       .memory = base->config.memory,
				       .bytes = base->config.bytes,
				       .distribution = PREFIXES_UNIFORM,
				       .is_size_reliable = base->config.is_size_reliable,
				       .max_prefix = make_record_ordinal(
					       MIN(partition_count, ORDINAL_PARTITIONS / 2), 0) });
	/* Created only now, since the filter would count the records of a sample twice. */
	return self->top_n_memory
		       ? top_n_filter_new(&self->top_n_filter, self->node->row_limit,
					  self->top_n_memory, node_get_context(self->node), err)
		       : 0;
}

/* With a null `key`, the order is a random permutation. */
static int sort_new(struct sort **out, const struct logical_node *node,
		    const struct key_source *key, struct sherd_error *err)
{
	static const struct operator_type type = { .push = sort_push,
						   .flush = exchange_operator_flush };
	static const struct exchange_type random_type = { .open = sort_open, .read = sort_read };
	static const struct exchange_type key_type = { .distribution = DISTRIBUTE_BY_RANGE,
						       .open = sort_open,
						       .read = sort_read };
	struct sort *self = *out = node_new_operator(node, sizeof *self, &type);

	if (!self)
		return fail_no_memory(err);
	self->node = node;
	self->base.type = key ? &key_type : &random_type;
	if (!key)
		return 0;
	self->base.op.column_reader = &self->partitioner.column_reader;
	TRY(key_partitioner_bind(&self->partitioner, node->input_schema, *key, KEY_FOR_ORDERING,
				 node_get_arena(node), err));
	return key_partitioner_set_scheme(&self->partitioner, PARTITIONER_NONE, 0, err);
}

/* self->base.config must have the memory and the distribution. */
static int add_sort(struct sort *self, struct physical_plan *plan, const char *description,
		    uint32_t partition_count, struct sherd_error *err)
{
	struct exchange_operator *base = &self->base;
	uint64_t row_limit = base->order_restore_exchange ? UINT64_MAX : self->node->row_limit;
	bool is_top_n = row_limit && row_limit < UINT64_MAX;

	self->top_n_memory =
		is_top_n ? memory_budget_get_quota(&node_get_context(self->node)->budget,
						   QUOTA_TOP_N_FILTER)
			 : 0;
	base->config.memory -= self->top_n_memory;
	base->config.is_size_reliable = !is_top_n;
	base->config.allows_split_keys = true;
	base->op.partitions = partition_count == PARTITIONS_UNKNOWN ? 0 : partition_count;
	base->op.needs_record_numbers = !base->op.column_reader || base->order_restore_exchange;
	physical_plan_add_exchange(plan, is_top_n ? "top-N sort" : description, base, false);
	return exchange_new(&base->exchange, node_get_context(self->node), err);
}

int bind_range_key(const struct logical_node *node, struct key_source key,
		   const char **canonical_key, struct sherd_error *err)
{
	struct key_partitioner partitioner;

	TRY(key_partitioner_bind(&partitioner, node->input_schema, key, KEY_FOR_ORDERING,
				 node_get_arena(node), err));
	*canonical_key = partitioner.key.canonical;
	return 0;
}

int add_range_exchange(struct physical_plan *plan, struct key_source key, uint32_t partition_count,
		       struct sherd_error *err)
{
	struct exec_context *context = node_get_context(plan->logical);
	struct sort *self;

	TRY(sort_new(&self, plan->logical, &key, err));
	TRY(exchange_new(&self->base.order_restore_exchange, context, err));
	self->base.config.memory = memory_budget_get_quota(&context->budget, QUOTA_PAIRED_EXCHANGE);
	return add_sort(self, plan, "range partitioning", partition_count, err);
}

static int sort_bind(struct logical_node *node, struct sherd_error *err)
{
	struct key_source key = step_get_key(node->step);
	struct sort *self;

	TRY(sort_new(&self, node, &key, err));
	node->state = self;
	return 0;
}

static int sort_derive_properties(struct logical_node *node, struct sherd_error *err)
{
	const char *key = ((struct sort *)node->state)->partitioner.key.canonical;
	const struct partition_layout *input = &node->input.placement;
	uint32_t count = node_get_requested_partitions(node);
	bool is_sorted = input->order == ORDER_SORTED && !strcmp(input->order_key, key);

	if (is_sorted && count == node->input.partition_count) {
		node->derived.shuffle = SHUFFLE_SAVED;
		node->derived.shuffle_reason = "no shuffle: the input is already sorted by the key";
		return preserve_input(node, err);
	}
	node->derived = (struct derived_properties){
		.output = { .placement = { .partitioner = PARTITIONER_RANGE,
					   .key = key,
					   .order = ORDER_SORTED,
					   .order_key = key },
			    .partition_count = count },
		.shuffle = SHUFFLE_REQUIRED,
		.shuffle_reason =
			is_sorted ? REASON_OTHER_COUNT
				  : "shuffle: the input is not known to be sorted by the key",
		.memory_consumers = 1,
	};
	return 0;
}

static int sort_lower(struct logical_node *node, struct physical_plan *plan,
		      struct sherd_error *err)
{
	struct sort *self = node->state;

	if (node->derived.shuffle == SHUFFLE_SAVED)
		return 0;
	self->base.config.memory = node_get_context(node)->budget.operator_memory_limit;
	return add_sort(self, plan, "sort by key", node->derived.output.partition_count, err);
}

const struct step_type sort_step = {
	.info = { .name = "sort",
		  .group = GROUP_SHUFFLE,
		  .usage = "[INPUT...]",
		  .summary = "Sort the records, keeping the order of equal ones",
		  .description = "The default key is the whole record. Text compares as bytes, "
				 "whatever the locale.",
		  .example = "sort @use -k sum_bytes:nr then head -n 10" },
	.options = OPTION_SPECS(&key_option, &partitions_option),
	.is_blocking = true,
	.costs.stored_passes = 3,
	.bind = sort_bind,
	.derive_properties = sort_derive_properties,
	.lower = sort_lower,
};

static int shuffle_derive_properties(struct logical_node *node, struct sherd_error *)
{
	node->derived = (struct derived_properties){
		.output.partition_count = node_get_requested_partitions(node),
		.shuffle = SHUFFLE_REQUIRED,
		.shuffle_reason = "shuffle: any record can move to any position",
		.memory_consumers = 1,
	};
	return 0;
}

static int shuffle_lower(struct logical_node *node, struct physical_plan *plan,
			 struct sherd_error *err)
{
	struct sort *self;

	TRY(sort_new(&self, node, nullptr, err));
	self->seed = get_option_uint64(&node->step->options, &seed_option, 0);
	self->base.config =
		make_hash_exchange_config(node_get_context(node)->budget.operator_memory_limit, 0);
	return add_sort(self, plan, "sort by random number", node->derived.output.partition_count,
			err);
}

const struct step_type shuffle_step = {
	.info = { .name = "shuffle",
		  .group = GROUP_SHUFFLE,
		  .usage = "[INPUT...]",
		  .summary = "Put all records in a random order",
		  .description = "The order is uniform, and depends only on the seed and the "
				 "input's order.",
		  .example = "shuffle corpus/ --seed 7 -n 256 -o shards/" },
	.options = OPTION_SPECS(&seed_option, &partitions_option),
	.is_blocking = true,
	.costs.stored_passes = 3,
	.is_random = is_always_random,
	.derive_properties = shuffle_derive_properties,
	.lower = shuffle_lower,
};
