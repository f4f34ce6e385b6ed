/*
 * Prefilter for a sort followed by a limit: drops tuples that cannot be among the first `limit`.
 * Each worker keeps the smallest keys that it has seen, and drops tuples that sort after `limit` of
 * those.
 */
#ifndef SHERD_EXCHANGE_TOP_N_FILTER_H
#define SHERD_EXCHANGE_TOP_N_FILTER_H

#include "exchange/shuffle_tuple.h"

struct top_n_filter;

int top_n_filter_new(struct top_n_filter **out, uint64_t limit, size_t memory,
		     struct exec_context *context, struct sherd_error *err);

/* Filters `tuples` in place and updates `*count`. Each worker's calls must be in input order. */
int top_n_filter_apply(struct top_n_filter *filter, struct worker *worker,
		       struct shuffle_tuple *tuples, size_t *count);

#endif
