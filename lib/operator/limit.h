/* The limit operator, for steps that pass on a range of their input as one partition. */
#ifndef SHERD_OPERATOR_LIMIT_H
#define SHERD_OPERATOR_LIMIT_H

#include "plan/physical_plan.h"

constexpr uint32_t ANY_PARTITION = UINT32_MAX;

/* Returns an operator for records [first, end) of `partition`, or nullptr if out of memory. */
struct physical_operator *limit_new(const struct logical_node *node, uint32_t partition,
				    uint64_t first, uint64_t end);

#endif
