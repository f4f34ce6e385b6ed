/* A stable most-significant-digit radix sort of tuples by sort prefix, then key. */
#ifndef SHERD_EXCHANGE_RADIX_SORT_H
#define SHERD_EXCHANGE_RADIX_SORT_H

#include "exchange/shuffle_tuple.h"

/*
 * On entry, each `word` is its tuple's sort prefix. On return, it is 1 if the sort prefix and key
 * equal those of the previous entry, else 0. `spare` must have capacity for `count` entries.
 */
void sort_entries(struct sort_entry *entries, struct sort_entry *spare, size_t count);

/* If the entries are already sorted, sets their words as sort_entries() does and returns true. */
bool mark_presorted_entries(struct sort_entry *entries, size_t count);

#endif
