/* Formats a plan for --explain. */
#ifndef SHERD_PLAN_EXPLAIN_H
#define SHERD_PLAN_EXPLAIN_H

#include "plan/planner.h"

/* Appends a line for the input and for each step: its kind and its partition count. */
int explain_logical_plan(const struct logical_plan *plan, struct buffer *text,
			 struct sherd_error *err);

/*
 * Appends the physical plan as a tree, from the output down to the inputs. It lowers each step with
 * estimated properties, so the plan cannot be run afterwards.
 */
int explain_physical_plan(struct logical_plan *plan, const struct execution_mode *mode,
			  struct buffer *text, struct sherd_error *err);

#endif
