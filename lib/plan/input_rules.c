/* Planner rules for the stages that precede the first step: they store or index input files. */
#include "plan/planner_rules.h"

bool is_ingest(const struct logical_plan *plan)
{
	return plan->first == plan->last && plan->first->step->type->stores_input &&
	       plan->inputs->is_files;
}

bool needs_input_stage(const struct logical_plan *plan, const struct execution_mode *mode,
		       const struct plan_input *input)
{
	if (is_ingest(plan))
		return true;
	/* An index would read all of an input of which the job needs only a prefix. */
	if (input == plan->inputs && plan->reads_prefix && !plan->first->materializes_input)
		return false;
	return mode->is_staged &&
	       (input->part_count > 1 || (mode->is_distributed && input->is_files));
}

static int adopt_blocks(struct rule_args args, struct sherd_error *)
{
	args.planner->input->dataset = args.planner->stage.result.dataset;
	fragment_start_indexed(args.fragment, args.planner->stage.result.records);
	return 0;
}

/* Replaces a union of files and datasets with one indexed source. */
static int merge_parts(struct rule_args args, struct sherd_error *err)
{
	struct planner *planner = args.planner;
	struct plan_fragment *fragment = &planner->input->fragment;
	struct arena *arena = &planner->context->arena;
	struct manifest merged;
	struct dataset *dataset;

	TRY(manifest_concatenate(&merged, planner->part_manifests, planner->input->part_count,
				 arena, err));
	merged.dialect = *fragment->schema;
	TRY(dataset_new(&dataset, planner->store, &merged, arena, err));
	fragment_start_indexed(fragment, &dataset->indexed);
	fragment->properties.is_indexed = !planner->has_bad_records;
	dataset->indexed.source.has_bad_records = planner->has_bad_records;
	return 0;
}

static int collect_part_manifest(struct rule_args args, struct sherd_error *)
{
	struct planner *planner = args.planner;
	const struct source *source = args.fragment->pipeline.source;
	struct manifest *manifest = &planner->part_manifests[planner->part_index];

	*manifest = CONTAINER_OF(args.fragment->pipeline.source, struct dataset, indexed.source)
			    ->manifest;
	planner->has_bad_records |= source->has_bad_records;
	/* An empty file has no block, and gets a partition only if it is the whole input. */
	if (planner->input->parts[planner->part_index++]->is_files)
		manifest->partition_count = manifest->block_count;
	return 0;
}

static int index_parts(struct rule_args args, struct sherd_error *)
{
	struct planner *planner = args.planner;
	struct source *part;

	if (planner->part_index == planner->input->part_count)
		return SCHEDULE(args, merge_parts);
	part = planner->input->parts[planner->part_index];
	args.fragment = &planner->side_fragment;
	*args.fragment = planner->input->fragment;
	fragment_start(args.fragment, part);
	TRY(SCHEDULE(args, collect_part_manifest, index_parts));
	return part->is_files ? SCHEDULE(args, store_fragment) : 0;
}

static int advance_to_next_input(struct rule_args args, struct sherd_error *)
{
	args.planner->input = args.planner->input->next;
	return args.planner->input ? SCHEDULE(args, plan_inputs) : 0;
}

int plan_inputs(struct rule_args args, struct sherd_error *err)
{
	struct planner *planner = args.planner;
	struct plan_input *input = planner->input;

	args.fragment = &input->fragment;
	TRY(SCHEDULE(args, advance_to_next_input));
	if (!needs_input_stage(planner->plan, &planner->mode, input))
		return 0;
	if (is_ingest(planner->plan))
		return emit_stage(args,
				  (struct stage){ .kind = STAGE_STORE, .content = CONTENT_BLOCKS },
				  adopt_blocks);
	if (input->part_count == 1)
		return SCHEDULE(args, store_fragment);
	planner->part_index = 0;
	planner->has_bad_records = false;
	planner->part_manifests = arena_alloc(&planner->context->arena, input->part_count,
					      sizeof *planner->part_manifests);
	return planner->part_manifests ? SCHEDULE(args, index_parts) : fail_no_memory(err);
}
