/* Partitioner selection and shuffle elimination for steps that work on one key at a time. */
#include "operator/key_exchange.h"

#include "operator/sort.h"

const struct option_spec by_option = {
	.info = { .name = "by",
		  .value_name = "HOW",
		  .help = "(default: hash)",
		  .choices = OPTION_CHOICES(KEY_PARTITIONERS) },
	.kind = OPTION_CHOICE,
	.choices = partitioner_names,
};

static enum partitioner get_requested_partitioner(const struct logical_node *node)
{
	return (enum partitioner)get_option_uint64(&node->step->options, &by_option,
						   PARTITIONER_NONE);
}

int key_exchange_bind(struct key_exchange *self, const struct logical_node *node, bool uses_columns,
		      struct sherd_error *err)
{
	enum partitioner by = get_requested_partitioner(node);

	if (by >= PARTITIONER_ROUND_ROBIN)
		return fail_usage(err, "--by %s would not keep a key's records together",
				  partitioner_names[by]);
	self->key = step_get_key(node->step);
	if (!self->key.text && uses_columns) {
		struct column_reader reader = node_make_column_reader(node);

		TRY(key_bind_columns(&self->partitioner.key, &reader, err));
		self->key.text = self->partitioner.key.canonical;
	}
	return key_partitioner_bind(&self->partitioner, node->input_schema, self->key,
				    KEY_FOR_EQUALITY, node_get_arena(node), err);
}

int key_exchange_derive_properties(struct key_exchange *self, struct logical_node *node,
				   struct sherd_error *err)
{
	const struct properties *input = &node->input;
	struct derived_properties *derived = &node->derived;
	uint32_t count = node_get_requested_partitions(node);
	enum partitioner requested =
		key_partitioner_resolve_scheme(&self->partitioner, get_requested_partitioner(node));
	bool has_key = is_partitioned_by(input, node->input_schema, &self->partitioner.key,
					 node_get_arena(node));
	bool has_scheme = has_key && (!requested || requested == input->placement.partitioner);
	bool is_shuffle_elided = has_scheme && count == input->partition_count;
	enum partitioner by = requested	   ? requested
			      : has_scheme ? input->placement.partitioner
					   : PARTITIONER_HASH;

	/* Only a hash can be computed before the partition count is known. */
	derived->requires_index = by != PARTITIONER_HASH &&
				  input->partition_count == PARTITIONS_UNKNOWN &&
				  (has_scheme || count == PARTITIONS_UNKNOWN);
	if (!is_shuffle_elided && !requested)
		by = PARTITIONER_HASH;
	self->needs_range_exchange = !is_shuffle_elided && by == PARTITIONER_RANGE;
	derived->shuffle = is_shuffle_elided ? SHUFFLE_SAVED : SHUFFLE_REQUIRED;
	derived->shuffle_reason = is_shuffle_elided ? REASON_PARTITIONED
				  : has_scheme	    ? REASON_OTHER_COUNT
				  : has_key	    ? REASON_OTHER_PARTITIONER
						    : REASON_NOT_PARTITIONED;
	derived->memory_consumers = 1U + self->needs_range_exchange;
	derived->output = (struct properties){
		.placement = is_shuffle_elided
				     ? input->placement
				     : (struct partition_layout){ .partitioner = by,
								  .key = self->partitioner.key
										 .canonical },
		.partition_count = count,
		.has_whole_partitions = is_shuffle_elided && input->has_whole_partitions,
	};
	if (self->needs_range_exchange)
		TRY(bind_range_key(node, self->key, &derived->output.placement.key, err));
	return key_partitioner_set_scheme(&self->partitioner, by, count, err);
}

int key_exchange_lower(struct key_exchange *self, struct physical_plan *plan,
		       const char *description, size_t memory, struct sherd_error *err)
{
	const struct logical_node *node = plan->logical;
	struct exchange_operator *base = &self->base;
	bool allows_any_order = base->op.type->is_unordered;

	if (self->needs_range_exchange)
		TRY(add_range_exchange(plan, self->key, self->partitioner.partitions, err));
	if (self->partitioner.partitions != PARTITIONS_UNKNOWN)
		base->op.partitions = self->partitioner.partitions;
	base->op.column_reader = &self->partitioner.column_reader;
	base->has_single_key = !self->partitioner.key.count;
	base->config = make_hash_exchange_config(memory, 0);
	base->config.allows_any_order = allows_any_order;
	base->config.is_size_reliable = !allows_any_order;
	physical_plan_add_exchange(plan, description, base, node->derived.shuffle == SHUFFLE_SAVED);
	return exchange_new(&base->exchange, node_get_context(node), err);
}
