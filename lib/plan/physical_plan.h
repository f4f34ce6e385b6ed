/*
 * The physical nodes that a step lowers to. They say what must happen to the records, but not
 * where: the planner chooses each exchange's transport and places the stage boundaries.
 */
#ifndef SHERD_PLAN_PHYSICAL_PLAN_H
#define SHERD_PLAN_PHYSICAL_PLAN_H

#include <assert.h>

#include "exchange/exchange_operator.h"
#include "plan/logical_plan.h"

enum physical_kind {
	PHYSICAL_OPERATOR,
	PHYSICAL_EXCHANGE,
	PHYSICAL_INDEX_OPERATION,
	PHYSICAL_COUNT,
	PHYSICAL_SUBPROCESS,
};

typedef int index_fn(void *state, struct indexed_source *input, struct buffer *value,
		     struct sherd_error *err);

/*
 * Work on the index of the input, such as a change of its partition bounds. If the node also has an
 * operator, the planner may stream an input that has no index through that instead.
 */
struct index_operation {
	index_fn *compute; /* Optional. Runs once for the job, and appends a value to broadcast. */
	index_fn *apply;   /* Runs in each process, with that value. */
	bool is_limit;	   /* It selects a range of the records, so streaming is always cheaper. */
};

/* Which commands of a PHYSICAL_SUBPROCESS node a process starts. */
struct subprocess_request {
	const struct indexed_source *input;
	struct input_split split;
	struct dialect schema; /* Has columns if the output of other partitions has shown them. */
};

struct physical_node {
	enum physical_kind kind;
	const char *description;      /* For --explain --verbose. */
	struct logical_node *logical; /* Also the `state` of the callbacks below. */
	struct physical_operator *op;
	union {
		struct {
			/* The input is already partitioned by the exchange's key. */
			bool is_partitioned;
			/* For a join: the operator that consumes the right input. */
			struct physical_operator *build_op;
			bool emits_unmatched_build; /* Needs to see the whole left input. */
			bool has_build_dependent_schema;
		} exchange;
		struct index_operation index;
		/* Receives the count if the planner finds it without `op`, which then gets no
		 * input. */
		atomic_uint_fast64_t *record_count;
		/* Starts the commands, returns their output as a source, and sets logical->schema.
		 */
		int (*open_subprocess)(struct logical_node *node,
				       const struct subprocess_request *request,
				       struct source **source, struct sherd_error *err);
	};
};

/* The nodes of one step, in the order in which records pass through them. */
struct physical_plan {
	struct logical_node *logical;
	struct physical_node nodes[4];
	size_t node_count;
};

static inline void physical_plan_add(struct physical_plan *plan, struct physical_node node)
{
	assert(plan->node_count < COUNT_OF(plan->nodes));
	node.logical = plan->logical;
	plan->nodes[plan->node_count++] = node;
}

static inline void physical_plan_add_operator(struct physical_plan *plan, const char *description,
					      struct physical_operator *op)
{
	physical_plan_add(plan, (struct physical_node){ .kind = PHYSICAL_OPERATOR,
							.description = description,
							.op = op });
}

static inline void physical_plan_add_exchange(struct physical_plan *plan, const char *description,
					      struct exchange_operator *exchange,
					      bool is_partitioned)
{
	physical_plan_add(plan,
			  (struct physical_node){ .kind = PHYSICAL_EXCHANGE,
						  .description = description,
						  .op = &exchange->op,
						  .exchange.is_partitioned = is_partitioned });
}

/* `streaming_op` may be nullptr. */
static inline void physical_plan_add_index_operation(struct physical_plan *plan,
						     const char *description,
						     struct index_operation operation,
						     struct physical_operator *streaming_op)
{
	physical_plan_add(plan, (struct physical_node){ .kind = PHYSICAL_INDEX_OPERATION,
							.description = description,
							.op = streaming_op,
							.index = operation });
}

/* For step_type.lower, if node->state is the step's only operator. */
static inline int lower_to_operator(struct logical_node *node, struct physical_plan *plan,
				    struct sherd_error *)
{
	physical_plan_add_operator(plan, "streaming operator", node->state);
	return 0;
}

#endif
