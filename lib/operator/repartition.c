/* repartition: sends each record to a partition, and keeps the input order within each. */
#include <inttypes.h>

#include "base/hash.h"
#include "data/field.h"
#include "data/udf_adapter.h"
#include "exchange/output_batcher.h"
#include "operator/sort.h"

/* The sum of --fractions may differ from 1 by 1/50, to allow rounding such as 0.33,0.33,0.33. */
constexpr int FRACTIONS_TOLERANCE_DIVISOR = 50;

struct repartition {
	struct exchange_operator base;
	struct key_partitioner partitioner;
	enum partitioner by;
	const struct step_functions *functions;
	struct record_terminator terminator;
	uint64_t seed;
	uint64_t *bounds; /* With --fractions, each partition's upper bound on random values. */
	uint32_t fraction_count;
};

static uint32_t find_fraction_partition(const struct repartition *self, uint64_t random_value)
{
	uint32_t low = 0, high = self->base.op.partitions - 1;

	while (low < high) {
		uint32_t middle = low + (high - low) / 2;

		if (random_value < self->bounds[middle])
			high = middle;
		else
			low = middle + 1;
	}
	return low;
}

/* `selector` is the sort prefix of the record's key or, without a key, the record number. */
static ALWAYS_INLINE uint32_t choose_partition(const struct repartition *self, uint64_t selector)
{
	switch (self->by) {
	case PARTITIONER_ROUND_ROBIN:
		return (uint32_t)(selector % self->base.op.partitions);
	case PARTITIONER_RANDOM:
		return (uint32_t)fast_range64(random_at_index(self->seed, selector),
					      self->base.op.partitions);
	case PARTITIONER_FRACTIONS:
		return find_fraction_partition(self, random_at_index(self->seed, selector));
	default:
		return (uint32_t)fast_range64(selector, self->base.op.partitions);
	}
}

/*
 * Calls the user's partitioner for each record. The results replace the record numbers as
 * selectors; round-robin maps each to itself, because it is less than the partition count.
 */
static int call_partitioner_udf(const struct repartition *self, const struct batch *batch,
				uint64_t first, uint64_t **selectors, struct worker *worker)
{
	uint32_t partitions = self->base.op.partitions;

	TRY(SCRATCH_ARRAY(worker, *selectors, batch->count));
	for (size_t i = 0; i < batch->count; i++) {
		uint32_t partition = self->functions->partitioner.call(
			self->functions->partitioner.state,
			make_udf_record(self->terminator, batch_get_record(batch, i)), first + i,
			partitions);

		if (partition >= partitions)
			return fail(&worker->error,
				    "the partitioner function returned partition %" PRIu32
				    " for record %" PRIu64 ": the valid range is 0 to %" PRIu32,
				    partition, first + i, partitions - 1);
		(*selectors)[i] = partition;
	}
	return 0;
}

static int repartition_push(struct physical_operator *op, struct worker *worker,
			    struct batch *batch)
{
	struct repartition *self = (struct repartition *)op;
	uint64_t first = 0, first_prefix = make_partition_prefix(0, op->partitions, 0);
	uint64_t prefix_stride = UINT64_MAX / op->partitions;
	struct keyed_batch keyed = {};
	struct shuffle_tuple *tuples;

	TRY(op->column_reader ? key_partitioner_read(&self->partitioner, worker, batch, &keyed)
			      : operator_number_records(op, worker, batch, &first));
	if (self->functions->partitioner.call)
		TRY(call_partitioner_udf(self, batch, first, &keyed.sort_prefixes, worker));
	TRY(make_record_tuples(&tuples, batch, nullptr, nullptr, worker));
	for (size_t i = 0; i < batch->count; i++)
		tuples[i].sort_prefix =
			first_prefix +
			prefix_stride * choose_partition(self, keyed.sort_prefixes
								       ? keyed.sort_prefixes[i]
								       : first + i);
	return exchange_push(self->base.exchange, worker, tuples, batch->count, batch->is_last);
}

static int repartition_read(struct physical_operator *op, bool final, struct worker_group *workers,
			    struct sherd_error *err)
{
	const struct repartition *self = (struct repartition *)op;

	return emit_by_prefix(self->base.exchange, final, op->partitions, op->next, workers, err);
}

static int parse_fractions(struct repartition *self, const char *text, uint32_t *count,
			   struct arena *arena, struct sherd_error *err)
{
	struct slice list = slice_from_string(text), item;
	uint128 total = 0, sum = 0;

	self->bounds = arena_alloc(arena, list.size + 1, sizeof *self->bounds);
	if (!self->bounds)
		return fail_no_memory(err);
	for (*count = 0; consume_list_item(&list, &item); total += self->bounds[(*count)++])
		if (*count == PARTITIONS_MAX || !parse_fraction(item, &self->bounds[*count]))
			return fail_usage(err,
					  "--fractions needs numbers from 0 to 1, such as 0.8,0.2");
	if (total < UINT64_MAX - UINT64_MAX / FRACTIONS_TOLERANCE_DIVISOR ||
	    total > (uint128)UINT64_MAX + UINT64_MAX / FRACTIONS_TOLERANCE_DIVISOR)
		return fail_usage(err, "--fractions must add up to 1, and %s does not", text);
	for (uint32_t i = 0; i < *count; i++) {
		sum += self->bounds[i];
		self->bounds[i] = (uint64_t)((sum >> 1) * UINT64_MAX / (total >> 1));
	}
	return 0;
}

static const struct option_spec scheme_option = {
	.info = { .name = "by",
		  .value_name = "HOW",
		  .help = "(default: round-robin, or with -k hash)",
		  .choices = OPTION_CHOICES("round-robin", "hash", "range", "random", "field",
					    "spark-rdd", "spark-sql") },
	.kind = OPTION_CHOICE,
	.choices = partitioner_names,
};

static const struct option_spec fractions_option = {
	.info = { .name = "fractions",
		  .value_name = "F,...",
		  .help = "random partitions with these fractions, which sum to 1" },
	.kind = OPTION_TEXT,
};

static enum partitioner get_requested_partitioner(const struct step *step)
{
	if (has_option(&step->options, &fractions_option))
		return PARTITIONER_FRACTIONS;
	return (enum partitioner)get_option_uint64(&step->options, &scheme_option,
						   has_option(&step->options, &key_option)
							   ? PARTITIONER_HASH
							   : PARTITIONER_ROUND_ROBIN);
}

static bool repartition_is_random(const struct step *step)
{
	return get_requested_partitioner(step) >= PARTITIONER_RANDOM;
}

static int repartition_bind(struct logical_node *node, struct sherd_error *err)
{
	static const struct operator_type type = { .push = repartition_push,
						   .flush = exchange_operator_flush };
	static const struct exchange_type exchange_type = { .distribution = DISTRIBUTE_BY_PARTITION,
							    .read = repartition_read };
	const struct step *step = node->step;
	bool has_key = has_option(&step->options, &key_option);
	struct repartition *self = node->state = node_new_operator(node, sizeof *self, &type);

	if (!self)
		return fail_no_memory(err);
	self->base.type = &exchange_type;
	self->by = get_requested_partitioner(step);
	self->functions = &step->functions;
	self->terminator = dialect_get_terminator(node->input_schema);
	if (self->by == PARTITIONER_ROUND_ROBIN && has_key)
		return fail_usage(err, "--by round-robin takes no -k");
	if (self->by < PARTITIONER_ROUND_ROBIN && !has_key)
		return fail_usage(err, "--by %s needs -k KEY", partitioner_names[self->by]);
	if (self->by == PARTITIONER_FRACTIONS)
		TRY(parse_fractions(self, get_option_string(&step->options, &fractions_option),
				    &self->fraction_count, node_get_arena(node), err));
	self->base.op.needs_record_numbers = !has_key;
	if (!has_key)
		return 0;
	self->base.op.column_reader = &self->partitioner.column_reader;
	TRY(key_partitioner_bind(&self->partitioner, node->input_schema, step_get_key(step),
				 self->by == PARTITIONER_RANGE ? KEY_FOR_ORDERING
							       : KEY_FOR_EQUALITY,
				 node_get_arena(node), err));
	self->by = key_partitioner_resolve_scheme(&self->partitioner, self->by);
	return 0;
}

static int repartition_derive_properties(struct logical_node *node, struct sherd_error *err)
{
	struct repartition *self = node->state;
	const struct partition_layout *input = &node->input.placement;
	const char *key = self->partitioner.key.canonical;
	uint32_t count =
		self->fraction_count ? self->fraction_count : node_get_requested_partitions(node);
	bool has_scheme = self->by == input->partitioner && !strcmp(input->key, key);

	if (has_scheme && count == node->input.partition_count) {
		node->derived.shuffle = SHUFFLE_SAVED;
		node->derived.shuffle_reason = REASON_PARTITIONED;
		return preserve_input(node, err);
	}
	node->derived = (struct derived_properties){
		.output.partition_count = count,
		.shuffle = SHUFFLE_REQUIRED,
		.shuffle_reason = has_scheme ? REASON_OTHER_COUNT
					     : "shuffle: the input does not have this partitioner",
		.requires_index = count == PARTITIONS_UNKNOWN && self->by != PARTITIONER_RANGE,
		.memory_consumers = 1,
	};
	if (self->by >= PARTITIONER_ROUND_ROBIN)
		return 0;
	node->derived.output.placement =
		(struct partition_layout){ .partitioner = self->by, .key = key };
	return key_partitioner_set_scheme(&self->partitioner, self->by, count, err);
}

static int repartition_lower(struct logical_node *node, struct physical_plan *plan,
			     struct sherd_error *err)
{
	struct repartition *self = node->state;
	uint32_t count = node->derived.output.partition_count;

	if (node->derived.shuffle == SHUFFLE_SAVED)
		return 0;
	if (self->by == PARTITIONER_RANGE)
		return add_range_exchange(plan, step_get_key(node->step), count, err);
	self->seed = get_option_uint64(&node->step->options, &seed_option, 0);
	self->base.op.partitions = count;
	self->base.config = (struct exchange_config){
		.memory = node_get_context(node)->budget.operator_memory_limit,
		.distribution = PREFIXES_DISCRETE,
		.partitions = count,
		.is_size_reliable = true
	};
	physical_plan_add_exchange(plan, "partition the records", &self->base, false);
	return exchange_new(&self->base.exchange, node_get_context(node), err);
}

const struct step_type repartition_step = {
	.info = { .name = "repartition",
		  .group = GROUP_SHUFFLE,
		  .usage = "[INPUT...]",
		  .summary = "Send each record to a partition",
		  .description =
			  "Records keep their order within a partition. A dataset records its "
			  "partitioner, so a later step on the same key does not shuffle again.",
		  .example = "repartition @logs -k user -n 64 -o @by-user" },
	.options = OPTION_SPECS(&partitions_option, &key_option, &scheme_option, &fractions_option,
				&seed_option),
	.exclusive_options = { OPTION_SPECS(&partitions_option, &fractions_option),
			       OPTION_SPECS(&scheme_option, &fractions_option) },
	.is_blocking = true,
	.costs = { .stores_output = true, .stored_passes = 2 },
	.is_random = repartition_is_random,
	.bind = repartition_bind,
	.derive_properties = repartition_derive_properties,
	.lower = repartition_lower,
};

const struct step_type repartition_udf_step = {
	.info.name = "repartition",
	.options = OPTION_SPECS(&partitions_option),
	.is_blocking = true,
	.costs.stores_output = true,
	.bind = repartition_bind,
	.derive_properties = repartition_derive_properties,
	.lower = repartition_lower,
};
