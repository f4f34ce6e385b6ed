/*
 * The exchange of the steps that bring each key's records together: group, reduce and split -k. It
 * chooses the partitioner, and skips the shuffle if the input is already partitioned by the key.
 */
#ifndef SHERD_OPERATOR_KEY_EXCHANGE_H
#define SHERD_OPERATOR_KEY_EXCHANGE_H

#include "plan/physical_plan.h"

#define KEY_PARTITIONERS "hash", "range", "field", "spark-rdd", "spark-sql"
extern const struct option_spec by_option;

struct key_exchange {
	struct exchange_operator base;
	struct key_partitioner partitioner;
	struct key_source key;
	bool needs_range_exchange; /* The input must first be divided into ranges of the key. */
};

/* Binds the step's key. Without -k and with `uses_columns`, the key is the input's columns. */
int key_exchange_bind(struct key_exchange *self, const struct logical_node *node, bool uses_columns,
		      struct sherd_error *err);

/* Chooses the partitioner from --by and -n, or keeps the input's if that is sufficient. */
int key_exchange_derive_properties(struct key_exchange *self, struct logical_node *node,
				   struct sherd_error *err);

/* Adds the exchange to `plan`. It may use `memory` bytes. */
int key_exchange_lower(struct key_exchange *self, struct physical_plan *plan,
		       const char *description, size_t memory, struct sherd_error *err);

#endif
