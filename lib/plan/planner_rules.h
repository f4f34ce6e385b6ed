/*
 * The planner's internals. Planning is a stack of rules. A rule changes a fragment, schedules more
 * rules, or emits a stage. A rule that is scheduled after a stage reads planner->stage.result.
 */
#ifndef SHERD_PLAN_PLANNER_RULES_H
#define SHERD_PLAN_PLANNER_RULES_H

#include "exchange/stored_shuffle.h"
#include "plan/planner.h"

struct rule_args {
	struct planner *planner;
	struct plan_fragment *fragment;
	const struct physical_node *node; /* nullptr for rules that concern no node. */
};

typedef int rule_fn(struct rule_args args, struct sherd_error *err);

enum exchange_transport {
	TRANSPORT_LOCAL,    /* In one process: in memory, and spilled if necessary. */
	TRANSPORT_PER_TASK, /* The same, for each task separately: no record leaves its task. */
	TRANSPORT_OUTPUT,   /* Each task appends directly to the output's partitions. */
	TRANSPORT_STORED,   /* Through the store, from one stage to the next. */
};

struct planner {
	struct logical_plan *plan;
	struct execution_mode mode;
	struct store *store;
	struct exec_context *context;

	struct scheduled_rule {
		rule_fn *rule;
		struct rule_args args;
	} stack[32];
	size_t stack_size;
	struct stage stage;
	bool has_stage;

	/* The input that is being indexed. */
	struct plan_input *input;
	struct manifest *part_manifests;
	size_t part_index;
	bool has_bad_records;

	/* The step that is being planned. */
	struct logical_node *logical;
	struct physical_plan physical;
	size_t physical_index;
	bool follows_runtime_schema;
	struct stored_shuffle shuffle;
	struct physical_node build_node; /* Stands for the operator on the right input of a join. */
	struct physical_operator *counter;

	struct plan_fragment fragment;	    /* The pipeline from the job's first input. */
	struct plan_fragment side_fragment; /* For stages that only prepare for `fragment`. */
};

/* Schedules `rules` to run in order, before all rules that are already scheduled. Returns 0. */
int schedule_rules(struct rule_args args, rule_fn *const *rules, size_t count);
#define SCHEDULE(args, ...) \
	schedule_rules(args, (rule_fn *const[]){ __VA_ARGS__ }, \
		       COUNT_OF(((rule_fn *const[]){ __VA_ARGS__ })))

/* Hands `stage` to the driver, for args.fragment. `consume` then runs before any other rule. */
int emit_stage(struct rule_args args, struct stage stage, rule_fn *consume);

/* Appends node->op to the fragment. */
rule_fn append_operator;

/* Appends an operator that has no state beyond a struct physical_operator. */
int append_simple_operator(struct rule_args args, const struct operator_type *type,
			   struct physical_operator **op, struct sherd_error *err);

/* input_rules.c: indexes the inputs that tasks could not otherwise divide. */
rule_fn plan_inputs;
bool needs_input_stage(const struct logical_plan *plan, const struct execution_mode *mode,
		       const struct plan_input *input);
/* Whether the job only stores files as blocks, and perhaps sets their partition bounds. */
bool is_ingest(const struct logical_plan *plan);

/* materialize_rules.c */
rule_fn store_fragment;	 /* Ends the stage, and restarts the fragment from its result. */
rule_fn ensure_indexed;	 /* Materializes the fragment unless it is indexed. */
rule_fn ensure_numbered; /* Lets node->op number its input records in any task. */
rule_fn plan_index_operation;
rule_fn plan_count;
bool can_stream_index_operation(const struct execution_mode *mode,
				const struct physical_node *node);

/* exchange_rules.c */
rule_fn plan_exchange;
enum exchange_transport choose_transport(const struct execution_mode *mode,
					 const struct physical_node *node);

#endif
