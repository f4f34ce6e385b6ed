/*
 * A stable external merge sort, for a user-defined comparator that has no equivalent key.
 *
 * The worker that pushes a batch sorts it and stores it as a run. Passes then merge groups of
 * adjacent runs in parallel, until one final merge can read all remaining runs. The comparator only
 * selects which of two records is next, so even with an inconsistent comparator each record is
 * emitted exactly once.
 */
#ifndef SHERD_EXCHANGE_MERGE_SORT_H
#define SHERD_EXCHANGE_MERGE_SORT_H

#include "pipeline/pipeline.h"

struct comparator {
	sherd_comparator_fn *call;
	void *state;
};

struct merge_sort;

/* Creates a sort that the context's arena owns. It uses operator_memory_limit bytes. */
int merge_sort_new(struct merge_sort **out, struct comparator comparator,
		   const struct dialect *dialect, struct exec_context *context,
		   struct sherd_error *err);

/* Every morsel of the parallel region must call this, even with an empty batch. */
int merge_sort_push(struct merge_sort *sort, struct worker *worker, const struct batch *batch);

/* Pushes the sorted records to `next`, with the partition bounds of emit_by_position(). */
int merge_sort_flush(struct merge_sort *sort, uint32_t partitions, struct physical_operator *next,
		     struct worker_group *workers, struct sherd_error *err);

#endif
