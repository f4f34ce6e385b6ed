/* Tests the binder and the planner on plans alone. No source here can be read. */
#include <stdio.h>

#include "tests/unit/unit.h"

#include "operator/registry.h"
#include "plan/planner_rules.h"

constexpr uint32_t INPUT_PARTITIONS = 4;

static const struct execution_mode local = {};
static const struct execution_mode resumable = { .has_checkpoints = true };
static const struct execution_mode staged = { .has_checkpoints = true, .is_staged = true };
static const struct execution_mode distributed = { .has_checkpoints = true,
						   .is_staged = true,
						   .is_distributed = true,
						   .max_broadcast_bytes = MIB };

static void *allocate(size_t size)
{
	void *object = arena_alloc(fixture.arena, 1, size);

	REQUIRE(object);
	return object;
}

static struct indexed_source *make_indexed_source(uint32_t partition_count)
{
	struct indexed_source *source = allocate(sizeof *source);
	struct partition_stats *partitions = allocate(partition_count * sizeof *partitions);
	struct dialect dialect = make_dialect(FORMAT_LINES);

	partitions[0].bytes = KIB;
	indexed_source_init(source, nullptr, &dialect);
	SUCCEED(indexed_source_set_partitions(source, partitions, partition_count, 0, fixture.arena,
					      fixture.err));
	return source;
}

/* Returns an indexed input that is hash-partitioned by field 1. */
static struct plan_input *make_input(void)
{
	struct plan_input *input = allocate(sizeof *input);

	fragment_start_indexed(&input->fragment, make_indexed_source(INPUT_PARTITIONS));
	input->fragment.properties.placement =
		(struct partition_layout){ .partitioner = PARTITIONER_HASH, .key = "1" };
	input->part_count = 1;
	return input;
}

/* Parses steps such as "sort key=2 then head". */
static struct step *parse_steps(const char *text)
{
	char *rest = arena_copy_string(fixture.arena, slice_from_string(text)), *token;
	struct step *first = allocate(sizeof *first), *step = first;

	while ((token = strsep(&rest, " "))) {
		const char *name = strsep(&token, "=");

		if (!strcmp(name, "then"))
			step = step->next = allocate(sizeof *step);
		else if (!step->type)
			step->type = find_step_type(name);
		else
			SUCCEED(step_add_option(step, find_option_spec(step->type->options, name),
						token, fixture.arena, fixture.err));
	}
	return first;
}

static struct logical_plan *bind_plan(const struct step *steps)
{
	struct logical_plan *plan = allocate(sizeof *plan);

	exec_context_init_memory(&fixture.context, 256 * MIB, 1);
	fixture.context.budget.operator_memory_limit = 64 * MIB;
	plan->inputs = make_input();
	plan->inputs->next = make_input();
	plan->output = (struct plan_output){ .kind = TO_DATASET, .format = NO_FORMAT };
	SUCCEED(logical_plan_build(plan, steps, fixture.workers, fixture.err));
	return plan;
}

/* Gives the stage a plausible result, and returns its name. */
static const char *simulate_stage(struct stage *stage)
{
	static const char *const stored[] = { [CONTENT_RECORDS] = "records",
					      [CONTENT_BYTES] = "shuffle",
					      [CONTENT_COUNTS] = "counts" };
	struct stage_result *result = &stage->result;

	result->records = make_indexed_source(INPUT_PARTITIONS);
	result->input_partition_count = INPUT_PARTITIONS;
	if (stage->kind != STAGE_BROADCAST)
		return stage->kind == STAGE_STORE    ? stored[stage->content]
		       : stage->kind == STAGE_SPOOL  ? "spool"
		       : stage->kind == STAGE_BUILD  ? "build"
		       : stage->kind == STAGE_OUTPUT ? "output"
						     : "subprocess";
	result->value = arena_alloc_buffer(fixture.arena);
	/* The choice of a join's transport is the only value that needs no records. */
	if (stage->node->logical->right) {
		SUCCEED(stage->compute(stage->compute_state, nullptr, result->value, fixture.err));
	} else {
		SUCCEED(buffer_extend_zeroed(result->value, sizeof(struct buckets), fixture.err));
		buckets_from_prefix_range(BUFFER_ITEMS(result->value, struct buckets), 1, 0,
					  UINT64_MAX);
	}
	return "broadcast";
}

static const struct {
	const char *steps;
	const struct execution_mode *mode;
	const char *expected_stages;
} stage_cases[] = {
	{ "reduce key=2 count then sort key=2", &local, "output" },
	{ "reduce key=2 count", &staged, "shuffle output" },
	{ "reduce key=1 count", &staged, "output" },
	{ "sort key=2", &staged, "broadcast shuffle output" },
	{ "filter match=a then sort key=2", &staged, "records broadcast shuffle output" },
	{ "repartition key=2 by=range", &staged, "broadcast shuffle shuffle output" },
	{ "repartition key=2", &staged, "output" },
	{ "repartition key=2 then filter match=a", &staged, "records output" },
	{ "distinct key=2", &staged, "shuffle shuffle output" },
	{ "distinct key=2 then head", &staged, "output" },
	{ "filter match=a then coalesce number=2", &local, "spool output" },
	{ "filter match=a then coalesce number=1", &local, "output" },
	{ "filter match=a then coalesce number=1", &distributed, "records output" },
	{ "filter match=a then sample fraction=0.5", &distributed, "counts output" },
	{ "count", &distributed, "output" },
	{ "filter match=a then count", &distributed, "records output" },
	{ "map command=cat then filter match=a", &local, "subprocess output" },
	{ "map command=cat then filter match=a", &resumable, "subprocess records output" },
	{ "join key=2 type=semi", &local, "build output" },
	{ "join key=2 type=semi", &distributed, "broadcast build output" },
	{ "join key=2 type=semi", &staged, "broadcast shuffle shuffle shuffle output" },
	{ "join key=1 type=semi", &staged, "broadcast build output" },
};

START_TEST(stage_sequence_depends_on_plan_and_mode)
{
	struct logical_plan *plan = bind_plan(parse_steps(stage_cases[_i].steps));
	char stages[200] = "", *end = stages;
	struct planner *planner;
	struct stage *stage;

	SUCCEED(planner_new(&planner, plan, stage_cases[_i].mode, nullptr, fixture.err));
	for (;;) {
		SUCCEED(planner_build_next_stage(planner, &stage, fixture.err));
		if (!stage)
			break;
		end = stpcpy(stpcpy(end, end == stages ? "" : " "), simulate_stage(stage));
	}
	ck_assert_str_eq(stages, stage_cases[_i].expected_stages);
}

static const struct {
	const char *steps;
	enum shuffle_kind expected_shuffle;
	uint32_t expected_partition_count;
} property_cases[] = {
	{ "group key=1", SHUFFLE_SAVED, INPUT_PARTITIONS },
	{ "group key=2", SHUFFLE_REQUIRED, INPUT_PARTITIONS },
	{ "group key=1 number=5", SHUFFLE_REQUIRED, 5 },
	{ "filter match=a then distinct key=1", SHUFFLE_SAVED, INPUT_PARTITIONS },
	{ "select fields=1 then distinct key=1", SHUFFLE_REQUIRED, INPUT_PARTITIONS },
	{ "sort key=2 number=3 then sort key=2", SHUFFLE_SAVED, 3 },
	{ "head then group key=1", SHUFFLE_REQUIRED, 1 },
	{ "split records=10", SHUFFLE_NONE, PARTITIONS_UNKNOWN },
};

START_TEST(properties_are_derived_through_steps)
{
	const struct logical_node *last = bind_plan(parse_steps(property_cases[_i].steps))->last;

	ck_assert_int_eq(last->derived.shuffle, property_cases[_i].expected_shuffle);
	ck_assert_uint_eq(last->derived.output.partition_count,
			  property_cases[_i].expected_partition_count);
}

START_TEST(step_that_declares_nothing_loses_partitioning)
{
	static const struct step_type undeclared = { .info.name = "undeclared" };
	const struct logical_plan *plan = bind_plan(
		&(struct step){ .type = &undeclared, .next = parse_steps("group key=1") });

	ck_assert_uint_eq(plan->first->derived.output.partition_count, PARTITIONS_UNKNOWN);
	ck_assert_int_eq(plan->last->derived.shuffle, SHUFFLE_REQUIRED);
}

START_TEST(row_limit_is_pushed_down_to_the_nearest_blocking_step)
{
	const struct logical_plan *plan =
		bind_plan(parse_steps("filter match=a then sort then head number=3"));

	ck_assert_uint_eq(plan->first->next->row_limit, 3);
	ck_assert(plan->first->next->may_stop_early);
	ck_assert(!plan->first->may_stop_early);
}

void add_planner_tests(TCase *tests)
{
	tcase_add_loop_test(tests, stage_sequence_depends_on_plan_and_mode, 0,
			    COUNT_OF(stage_cases));
	tcase_add_loop_test(tests, properties_are_derived_through_steps, 0,
			    COUNT_OF(property_cases));
	tcase_add_test(tests, step_that_declares_nothing_loses_partitioning);
	tcase_add_test(tests, row_limit_is_pushed_down_to_the_nearest_blocking_step);
}
