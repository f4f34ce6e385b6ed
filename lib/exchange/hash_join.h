/*
 * Equi-join whose output is in the order of the left input.
 *
 * The right (build) tuples go into an exchange. If they fit in memory, they are drained into one
 * array sorted by hash, with a directory of offsets, and the left tuples probe it as they arrive.
 * Otherwise the left tuples go into the same exchange, a merge join produces the rows of each key
 * (merge_join.c), and a second exchange restores the left input's order.
 */
#ifndef SHERD_EXCHANGE_HASH_JOIN_H
#define SHERD_EXCHANGE_HASH_JOIN_H

#include "exchange/shuffle_tuple.h"
#include "pipeline/pipeline.h"

/* Selects the output rows, and so the join type. */
struct join_rules {
	bool pairs;	     /* A row for each matching pair of left and right tuples. */
	bool matched_left;   /* A row for each left tuple that has a match. */
	bool unmatched_left; /* A row for each left tuple that has no match. */
	bool unmatched_right;
};

/* Builds an output row from the two payloads. Either `left` or `right` may be nullptr. */
typedef int build_row_fn(void *state, struct batch_builder *builder, const struct slice *left,
			 const struct slice *right);

struct hash_join_config {
	struct join_rules rules;
	build_row_fn *build;
	void *state;
	uint64_t left_bytes, right_bytes; /* Estimated input sizes for one pass. */
	/* Operators whose record counts number the tuples. */
	struct physical_operator *left_op, *right_op;
};

struct hash_join;

int hash_join_new(struct hash_join **out, const struct hash_join_config *config,
		  struct exec_context *context, struct sherd_error *err);

/*
 * A pass calls these four functions in order. `tuples` has one element for each record of `batch`,
 * whose sort prefix is the hash of its key. An empty key matches nothing.
 */
int hash_join_add_build_tuples(struct hash_join *join, struct worker *worker,
			       const struct batch *batch, struct shuffle_tuple *tuples);
int hash_join_finish_build(struct hash_join *join, struct worker_group *workers,
			   struct sherd_error *err);
int hash_join_probe(struct hash_join *join, struct worker *worker, const struct batch *batch,
		    struct shuffle_tuple *tuples, struct physical_operator *next);
int hash_join_end_pass(struct hash_join *join, struct physical_operator *next,
		       struct worker_group *workers, struct sherd_error *err);

/* After hash_join_finish_build(): true if hash_join_probe() emits its rows immediately. */
bool hash_join_is_in_memory(const struct hash_join *join);

/* After the last pass: emits rows for the unmatched right tuples, in their input order. */
int hash_join_emit_unmatched(struct hash_join *join, uint32_t partition,
			     struct physical_operator *next, struct worker_group *workers,
			     struct sherd_error *err);

/*
 * For a shuffle between tasks, in which both sides are pushed without hash_join_finish_build(). A
 * task then loads a key range into `key_exchange`, right tuples first, and
 * hash_join_merge_partition() pushes the output rows to `order_restore_exchange`.
 */
struct join_exchanges {
	struct exchange *key_exchange, *order_restore_exchange;
	size_t memory; /* Memory limit of each exchange. */
};

struct join_exchanges hash_join_get_exchanges(const struct hash_join *join);
int hash_join_merge_partition(struct hash_join *join, uint32_t last_partition,
			      struct worker_group *workers, struct sherd_error *err);

#endif
