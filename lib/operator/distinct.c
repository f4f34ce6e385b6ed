/* distinct: keeps each key's first record, in input order. */
#include "exchange/hash_distinct.h"
#include "plan/physical_plan.h"

struct distinct {
	struct exchange_operator base;
	struct key_partitioner partitioner;
	struct hash_distinct *hash_distinct;
};

static int distinct_push(struct physical_operator *op, struct worker *worker, struct batch *batch)
{
	struct distinct *self = (struct distinct *)op;
	struct keyed_batch keyed;
	uint8_t *has_null_key;

	TRY(key_partitioner_read(&self->partitioner, worker, batch, &keyed));
	TRY(SCRATCH_ARRAY(worker, has_null_key, batch->count));
	for (size_t i = 0; i < batch->count; i++)
		has_null_key[i] =
			key_has_null_part(&self->partitioner.key, keyed.columns, i, false);
	return hash_distinct_push(self->hash_distinct, worker, batch, &keyed, has_null_key, op);
}

static int distinct_flush(struct physical_operator *op, bool final, struct worker_group *workers,
			  struct sherd_error *err)
{
	struct distinct *self = (struct distinct *)op;

	if (!final && !self->base.is_per_task)
		return 0;
	return hash_distinct_flush(self->hash_distinct, op->record_count, op->next, workers, err);
}

static int distinct_read(struct physical_operator *op, bool, struct worker_group *workers,
			 struct sherd_error *err)
{
	return hash_distinct_select_firsts(((struct distinct *)op)->hash_distinct, workers, err);
}

static void distinct_bypass_streaming(struct exchange_operator *base)
{
	hash_distinct_defer_all(((struct distinct *)base)->hash_distinct, &base->exchange,
				&base->order_restore_exchange);
	base->op.needs_record_numbers = true;
}

static int distinct_bind(struct logical_node *node, struct sherd_error *err)
{
	static const struct operator_type type = { .push = distinct_push, .flush = distinct_flush };
	static const struct exchange_type exchange_type = { .read = distinct_read,
							    .bypass_streaming =
								    distinct_bypass_streaming };
	struct distinct *self = node->state = node_new_operator(node, sizeof *self, &type);

	if (!self)
		return fail_no_memory(err);
	self->base.type = &exchange_type;
	self->base.op.column_reader = &self->partitioner.column_reader;
	return key_partitioner_bind(&self->partitioner, node->input_schema,
				    step_get_key(node->step), KEY_FOR_EQUALITY,
				    node_get_arena(node), err);
}

static int distinct_derive_properties(struct logical_node *node, struct sherd_error *err)
{
	const struct distinct *self = node->state;
	bool is_shuffle_elided = is_partitioned_by(&node->input, node->input_schema,
						   &self->partitioner.key, node_get_arena(node));

	TRY(preserve_placement(node, err));
	node->derived.output.has_whole_partitions &= is_shuffle_elided;
	node->derived.shuffle = is_shuffle_elided ? SHUFFLE_SAVED : SHUFFLE_REQUIRED;
	node->derived.shuffle_reason =
		is_shuffle_elided ? REASON_PARTITIONED : REASON_NOT_PARTITIONED;
	node->derived.memory_consumers = 1;
	return 0;
}

static int distinct_lower(struct logical_node *node, struct physical_plan *plan,
			  struct sherd_error *err)
{
	struct distinct *self = node->state;
	struct exec_context *context = node_get_context(node);

	TRY(hash_distinct_new(&self->hash_distinct, node->input.estimated_bytes, context, err));
	hash_distinct_allow_rereading(self->hash_distinct, &self->partitioner);
	self->base.config = make_hash_exchange_config(
		memory_budget_get_quota(&context->budget, QUOTA_PAIRED_EXCHANGE), 0);
	physical_plan_add_exchange(plan, "hash distinct", &self->base,
				   node->derived.shuffle == SHUFFLE_SAVED);
	return 0;
}

const struct step_type distinct_step = {
	.info = { .name = "distinct",
		  .group = GROUP_SHUFFLE,
		  .usage = "[INPUT...]",
		  .summary = "Keep each key's first record, in order",
		  .description =
			  "The default key is the whole record. The input's partitions are kept.",
		  .example = "distinct docs.jsonl -k text -o unique.jsonl" },
	.options = OPTION_SPECS(&key_option),
	.costs = { .is_streaming = true, .stored_passes = 5 },
	.bind = distinct_bind,
	.derive_properties = distinct_derive_properties,
	.lower = distinct_lower,
};
