/* The range exchange, for steps other than sort that partition by ranges of a key. */
#ifndef SHERD_OPERATOR_SORT_H
#define SHERD_OPERATOR_SORT_H

#include "plan/physical_plan.h"

/* Sets `*canonical_key` to the key of the placement that add_range_exchange() produces. */
int bind_range_key(const struct logical_node *node, struct key_source key,
		   const char **canonical_key, struct sherd_error *err);

/* Adds an exchange that divides the records into ranges of `key`, in input order within each. */
int add_range_exchange(struct physical_plan *plan, struct key_source key, uint32_t partition_count,
		       struct sherd_error *err);

#endif
