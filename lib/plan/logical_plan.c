/* The binder: builds the logical plan from a job's steps. */
#include "plan/logical_plan.h"

/* Whether `step` or a later one may stop reading before the end of the input of `step`. */
static bool may_read_prefix(const struct step *step)
{
	uint64_t row_limit;

	for (; step && !step->type->is_blocking; step = step->next)
		if (step->type->get_row_limit && step->type->get_row_limit(step, &row_limit))
			return true;
	return false;
}

static void push_down_requirements(struct logical_node *node, const struct plan_output *output)
{
	const struct step *consumer = node->step->next;

	node->sink = consumer ? nullptr : output;
	node->may_stop_early = may_read_prefix(consumer);
	node->row_limit = UINT64_MAX;
	if (consumer && consumer->type->get_row_limit)
		(void)consumer->type->get_row_limit(consumer, &node->row_limit);
}

int node_bind(struct logical_node *node, const struct dialect *input_schema,
	      struct sherd_error *err)
{
	node->input_schema = node->schema = input_schema;
	return node->step->type->bind ? node->step->type->bind(node, err) : 0;
}

int node_derive_properties(struct logical_node *node, struct properties input,
			   struct sherd_error *err)
{
	struct properties *output = &node->derived.output;

	node->input = input;
	node->derived = (struct derived_properties){};
	if (node->step->type->derive_properties)
		TRY(node->step->type->derive_properties(node, err));
	if (!output->partition_count)
		output->partition_count = PARTITIONS_UNKNOWN;
	if (!output->estimated_bytes)
		output->estimated_bytes = input.estimated_bytes;
	/* No later step, and no dataset, can recompute the key of a callback. */
	if (node->step->functions.key.call)
		output->placement = (struct partition_layout){};
	return 0;
}

static int estimate_properties(struct logical_node *node, struct properties input,
			       struct sherd_error *err)
{
	TRY(node_derive_properties(node, input, err));
	node->materializes_input = node->derived.requires_index && !input.is_indexed;
	if (!node->materializes_input)
		return 0;
	input.is_indexed = input.has_whole_partitions = true;
	return node_derive_properties(node, input, err);
}

int logical_plan_build(struct logical_plan *plan, const struct step *steps,
		       struct worker_group *workers, struct sherd_error *err)
{
	struct arena *arena = &get_main_worker(workers)->context->arena;
	const struct dialect *schema = plan->inputs->fragment.schema;
	struct properties properties = plan->inputs->fragment.properties;
	struct plan_input *last_input = plan->inputs;

	plan->reads_prefix = may_read_prefix(steps);
	for (const struct step *step = steps; step; step = step->next) {
		struct logical_node *node = arena_alloc(arena, 1, sizeof *node);

		if (!node)
			return fail_no_memory(err);
		*node = (struct logical_node){ .step = step,
					       .workers = workers,
					       .block_size = plan->inputs->block_size };
		if (step->type->has_right_input)
			node->right = last_input = last_input->next;
		*(plan->last ? &plan->last->next : &plan->first) = node;
		plan->last = node;
		push_down_requirements(node, &plan->output);
		node->input = properties;
		TRY(node_bind(node, schema, err));
		TRY(estimate_properties(node, properties, err));
		schema = node->schema;
		properties = node->derived.output;
	}
	return 0;
}

void *node_new_operator(const struct logical_node *node, size_t size,
			const struct operator_type *type)
{
	struct physical_operator *op = arena_alloc_object(node_get_arena(node), size, nullptr);

	if (op) {
		op->type = type;
		op->step_name = node->step->type->info.name;
	}
	return op;
}

struct column_reader node_make_column_reader(const struct logical_node *node)
{
	return (struct column_reader){ .dialect = node->input_schema,
				       .arena = node_get_arena(node) };
}

enum format node_get_output_format(const struct logical_node *node)
{
	enum format format = (enum format)get_option_uint64(
		&node->step->options, &to_option, node->sink ? node->sink->format : NO_FORMAT);

	return format == NO_FORMAT ? node->input_schema->format : format;
}

uint32_t node_get_requested_partitions(const struct logical_node *node)
{
	return (uint32_t)get_option_uint64(&node->step->options, &partitions_option,
					   node->input.partition_count);
}

bool is_partitioned_by(const struct properties *properties, const struct dialect *schema,
		       const struct key *key, struct arena *arena)
{
	const struct partition_layout *placement = &properties->placement;
	struct column_reader reader = { .dialect = schema, .arena = arena };
	struct sherd_error ignored;
	struct key partition_key;

	return placement->partitioner &&
	       key_bind(&partition_key, placement->key, KEY_FOR_EQUALITY, &reader, &ignored) == 0 &&
	       !strcmp(partition_key.canonical, key->canonical);
}

int preserve_partitions(struct logical_node *node, struct sherd_error *)
{
	node->derived.output.partition_count = node->input.partition_count;
	node->derived.output.has_whole_partitions = node->input.has_whole_partitions;
	return 0;
}

int preserve_placement(struct logical_node *node, struct sherd_error *err)
{
	node->derived.output.placement = node->input.placement;
	return preserve_partitions(node, err);
}

int preserve_input(struct logical_node *node, struct sherd_error *)
{
	node->derived.output = node->input;
	return 0;
}
