/* sort with a comparator callback, by external merge sort. */
#include "exchange/merge_sort.h"
#include "plan/physical_plan.h"

struct sort_udf {
	struct physical_operator op;
	struct merge_sort *merge_sort;
};

static int sort_udf_push(struct physical_operator *op, struct worker *worker, struct batch *batch)
{
	return merge_sort_push(((struct sort_udf *)op)->merge_sort, worker, batch);
}

static int sort_udf_flush(struct physical_operator *op, bool final, struct worker_group *workers,
			  struct sherd_error *err)
{
	const struct sort_udf *self = (struct sort_udf *)op;

	return final ? merge_sort_flush(self->merge_sort, operator_get_partition_count(op),
					op->next, workers, err)
		     : 0;
}

static int sort_udf_derive_properties(struct logical_node *node, struct sherd_error *)
{
	node->derived = (struct derived_properties){
		.output.partition_count = node_get_requested_partitions(node),
		.shuffle = SHUFFLE_REQUIRED,
		.memory_consumers = 1,
	};
	return 0;
}

static int sort_udf_lower(struct logical_node *node, struct physical_plan *plan,
			  struct sherd_error *err)
{
	static const struct operator_type type = { .push = sort_udf_push, .flush = sort_udf_flush };
	struct sort_udf *self = node_new_operator(node, sizeof *self, &type);

	if (!self)
		return fail_no_memory(err);
	if (node->derived.output.partition_count != PARTITIONS_UNKNOWN)
		self->op.partitions = node->derived.output.partition_count;
	self->op.spans_tasks = true;
	physical_plan_add_operator(plan, "merge sort", &self->op);
	return merge_sort_new(&self->merge_sort, node->step->functions.comparator,
			      node->input_schema, node_get_context(node), err);
}

const struct step_type sort_udf_step = {
	.info.name = "sort",
	.options = OPTION_SPECS(&partitions_option),
	.is_blocking = true,
	.derive_properties = sort_udf_derive_properties,
	.lower = sort_udf_lower,
};
