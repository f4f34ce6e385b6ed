/* The planner's main loop, and the rules that walk the logical plan from its input to its output.
 */
#include "plan/planner_rules.h"

int schedule_rules(struct rule_args args, rule_fn *const *rules, size_t count)
{
	struct planner *planner = args.planner;

	assert(planner->stack_size + count <= COUNT_OF(planner->stack));
	while (count--)
		planner->stack[planner->stack_size++] =
			(struct scheduled_rule){ .rule = rules[count], .args = args };
	return 0;
}

int emit_stage(struct rule_args args, struct stage stage, rule_fn *consume)
{
	stage.fragment = args.fragment;
	stage.node = args.node;
	args.planner->stage = stage;
	args.planner->has_stage = true;
	return consume ? SCHEDULE(args, consume) : 0;
}

int append_simple_operator(struct rule_args args, const struct operator_type *type,
			   struct physical_operator **op, struct sherd_error *err)
{
	*op = node_new_operator(args.planner->logical, sizeof **op, type);
	if (!*op)
		return fail_no_memory(err);
	fragment_append(args.fragment, *op);
	return 0;
}

int append_operator(struct rule_args args, struct sherd_error *)
{
	fragment_append(args.fragment, args.node->op);
	return 0;
}

static int plan_operator(struct rule_args args, struct sherd_error *)
{
	return SCHEDULE(args, ensure_numbered, append_operator);
}

static int read_subprocess_output(struct rule_args args, struct sherd_error *)
{
	const struct logical_node *logical = args.node->logical;
	struct source *source = args.planner->stage.result.source;
	struct plan_fragment *fragment = args.fragment;

	if (source)
		fragment_start(fragment, source);
	fragment->properties = logical->derived.output;
	fragment->is_schema_unknown = true;
	fragment->is_raw_bytes = logical->sink && logical->sink->kind != TO_DATASET;
	fragment->reads_subprocess = !logical->may_stop_early;
	fragment->pipeline.is_indivisible = logical->may_stop_early;
	return 0;
}

/* Whether each partition of the node's output becomes the same partition of the job's output. */
static bool preserves_partitions_to_output(const struct logical_node *node)
{
	while ((node = node->next))
		if (!node->step->type->is_record_filter)
			return false;
	return true;
}

static int plan_subprocess(struct rule_args args, struct sherd_error *)
{
	if (preserves_partitions_to_output(args.node->logical))
		args.fragment->indexed->selected_partitions =
			args.planner->mode.selected_partitions;
	return emit_stage(args, (struct stage){ .kind = STAGE_SUBPROCESS }, read_subprocess_output);
}

static rule_fn *const physical_rules[] = {
	[PHYSICAL_OPERATOR] = plan_operator,
	[PHYSICAL_EXCHANGE] = plan_exchange,
	[PHYSICAL_INDEX_OPERATION] = plan_index_operation,
	[PHYSICAL_COUNT] = plan_count,
	[PHYSICAL_SUBPROCESS] = plan_subprocess,
};

static int plan_physical_nodes(struct rule_args args, struct sherd_error *)
{
	struct planner *planner = args.planner;

	if (planner->physical_index == planner->physical.node_count)
		return 0;
	args.node = &planner->physical.nodes[planner->physical_index++];
	return SCHEDULE(args, physical_rules[args.node->kind], plan_physical_nodes);
}

static int lower_step(struct rule_args args, struct sherd_error *err)
{
	struct planner *planner = args.planner;
	struct logical_node *node = planner->logical;

	/* Materialization may have revealed the input's partition count. */
	if (node->derived.requires_index)
		TRY(node_derive_properties(node, args.fragment->properties, err));
	planner->physical = (struct physical_plan){ .logical = node };
	planner->physical_index = 0;
	return node->step->type->lower(node, &planner->physical, err);
}

static int adopt_derived_properties(struct rule_args args, struct sherd_error *)
{
	struct planner *planner = args.planner;
	const struct logical_node *node = planner->logical;
	const struct properties *derived = &node->derived.output;
	struct plan_fragment *fragment = args.fragment;

	if (node->schema != node->input_schema)
		fragment->schema = node->schema;
	fragment->properties.placement = derived->placement;
	/* Without operators, the source's partition count is exact. */
	if (derived->partition_count != PARTITIONS_UNKNOWN || fragment->pipeline.first)
		fragment->properties.partition_count = derived->partition_count;
	if (derived->estimated_bytes < node->input.estimated_bytes)
		fragment->properties.estimated_bytes = derived->estimated_bytes;
	planner->follows_runtime_schema |= node->has_runtime_schema;
	/* The next step needs the schema in every process, and commands are costly to run again. */
	if (planner->mode.has_checkpoints && fragment->is_schema_unknown && node->next &&
	    !node->may_stop_early)
		return SCHEDULE(args, store_fragment);
	return 0;
}

/* On a cluster, the process that writes a file only copies records that the nodes have stored. */
static bool needs_stage_before_output(const struct planner *planner)
{
	const struct plan_fragment *fragment = &planner->fragment;
	const struct logical_plan *plan = planner->plan;
	const struct physical_plan *last = &planner->physical;

	if (!planner->mode.is_distributed || plan->output.kind == TO_DATASET)
		return false;
	if (plan->output.kind == TO_DIRECTORY)
		return !fragment->properties.has_whole_partitions && !plan->last->labels_batches;
	if (last->node_count && last->nodes[0].kind == PHYSICAL_COUNT)
		return false;
	return fragment->pipeline.first || !fragment->pipeline.source->is_counted ||
	       fragment->is_schema_unknown;
}

static int emit_output_stage(struct rule_args args, struct sherd_error *)
{
	struct plan_fragment *fragment = args.fragment;
	const bool *selected_partitions = args.planner->mode.selected_partitions;

	if (selected_partitions && fragment->properties.has_whole_partitions &&
	    pipeline_is_partition_local(&fragment->pipeline))
		fragment->indexed->selected_partitions = selected_partitions;
	return emit_stage(args, (struct stage){ .kind = STAGE_OUTPUT }, nullptr);
}

static rule_fn plan_step;

static int advance_to_next_step(struct rule_args args, struct sherd_error *)
{
	struct planner *planner = args.planner;

	/* The next step must see what it would see in a dataset of this step's output. */
	args.fragment->properties.has_file_segments &=
		logical_plan_is_input_dataset(planner->plan, args.fragment);
	if (planner->logical->next) {
		planner->logical = planner->logical->next;
		return SCHEDULE(args, plan_step);
	}
	return needs_stage_before_output(planner)
		       ? SCHEDULE(args, store_fragment, emit_output_stage)
		       : SCHEDULE(args, emit_output_stage);
}

static int plan_step(struct rule_args args, struct sherd_error *err)
{
	struct logical_node *node = args.planner->logical;

	args.planner->context->progress.step = node->step->type->info.name;
	if (args.planner->follows_runtime_schema)
		TRY(node_bind(node, args.fragment->schema, err));
	TRY(node_derive_properties(node, args.fragment->properties, err));
	TRY(SCHEDULE(args, lower_step, plan_physical_nodes, adopt_derived_properties,
		     advance_to_next_step));
	return node->derived.requires_index ? SCHEDULE(args, ensure_indexed) : 0;
}

static int plan_first_step(struct rule_args args, struct sherd_error *)
{
	struct planner *planner = args.planner;

	planner->fragment = planner->plan->inputs->fragment;
	/* A repair stores only the lost blocks, from which no bounds could be computed. */
	if (is_ingest(planner->plan) && planner->mode.selected_partitions)
		return emit_stage(args, (struct stage){ .kind = STAGE_OUTPUT }, nullptr);
	return SCHEDULE(args, plan_step);
}

int planner_new(struct planner **planner, struct logical_plan *plan,
		const struct execution_mode *mode, struct store *store, struct sherd_error *err)
{
	struct planner *self = arena_alloc(node_get_arena(plan->first), 1, sizeof *self);

	if (!self)
		return fail_no_memory(err);
	*self = (struct planner){ .plan = plan,
				  .mode = *mode,
				  .store = store,
				  .context = node_get_context(plan->first),
				  .input = plan->inputs,
				  .logical = plan->first };
	*planner = self;
	return SCHEDULE(((struct rule_args){ .planner = self, .fragment = &self->fragment }),
			plan_inputs, plan_first_step);
}

int planner_build_next_stage(struct planner *planner, struct stage **stage, struct sherd_error *err)
{
	planner->has_stage = false;
	while (planner->stack_size && !planner->has_stage) {
		struct scheduled_rule next = planner->stack[--planner->stack_size];

		TRY(next.rule(next.args, err));
	}
	*stage = planner->has_stage ? &planner->stage : nullptr;
	return 0;
}
