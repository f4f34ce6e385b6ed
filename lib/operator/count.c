/* count: emits one record that contains the number of input records. */
#include "data/decimal.h"
#include "plan/physical_plan.h"

struct count {
	struct physical_operator op;
	atomic_uint_fast64_t total_records;
	struct dialect dialect;
};

static int count_push(struct physical_operator *op, struct worker *, struct batch *batch)
{
	((struct count *)op)->total_records += batch->count;
	return 0;
}

static int emit_count(void *state, struct worker *worker, size_t)
{
	struct count *self = state;
	struct batch_builder builder;
	struct batch batch;

	TRY(batch_builder_init(&builder, worker));
	TRY(batch_builder_reserve(&builder, 1, DECIMAL_TEXT_MAX));
	batch_builder_end_record(&builder,
				 stpcpy(decimal_format_uint64(batch_builder_get_cursor(&builder),
							      self->total_records),
					"\n"));
	batch = batch_builder_take_batch(&builder, 0, true);
	return operator_push(self->op.next, worker, &batch);
}

static int count_flush(struct physical_operator *op, bool final, struct worker_group *workers,
		       struct sherd_error *err)
{
	return final ? worker_group_for_each(workers, 1, emit_count, op, err) : 0;
}

static int count_bind(struct logical_node *node, struct sherd_error *err)
{
	static const struct operator_type type = { .push = count_push,
						   .flush = count_flush,
						   .accepts_any_batch_size = true,
						   .is_unordered = true };
	struct count *self = node->state = node_new_operator(node, sizeof *self, &type);

	if (!self)
		return fail_no_memory(err);
	self->op.partitions = 1;
	self->op.spans_tasks = true;
	self->dialect = make_dialect(FORMAT_LINES);
	node->schema = &self->dialect;
	return 0;
}

static int count_derive_properties(struct logical_node *node, struct sherd_error *)
{
	node->derived.output.partition_count = 1;
	return 0;
}

static int count_lower(struct logical_node *node, struct physical_plan *plan, struct sherd_error *)
{
	struct count *self = node->state;

	physical_plan_add(plan, (struct physical_node){ .kind = PHYSICAL_COUNT,
							.description = "count the records",
							.op = &self->op,
							.record_count = &self->total_records });
	return 0;
}

const struct step_type count_step = {
	.info = { .name = "count",
		  .group = GROUP_READING,
		  .usage = "[INPUT...]",
		  .summary = "Print the number of records",
		  .description =
			  "A header is not a record. A dataset is counted without being read.",
		  .example = "count events.csv.gz" },
	.changes_schema = true,
	.bind = count_bind,
	.derive_properties = count_derive_properties,
	.lower = count_lower,
};
