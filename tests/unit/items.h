/* Random shuffle tuples and their reference order, for the tests of the exchange. */
#ifndef SHERD_TESTS_UNIT_ITEMS_H
#define SHERD_TESTS_UNIT_ITEMS_H

#include "exchange/shuffle_tuple.h"

/* Four distributions of sort prefixes times four of keys, from all equal to uniformly random. */
constexpr int TUPLE_DISTRIBUTION_COUNT = 16;

/* Returns `count` packed tuples with tags from 1. Each entry holds its tuple's sort prefix. */
struct sort_entry *make_random_entries(int distribution, size_t count);

/* Compares by sort prefix, then by key. */
int compare_entries(const struct sort_entry *a, const struct sort_entry *b);

/* Sorts by sort prefix, key and tag. */
void sort_entries_with_qsort(struct sort_entry *entries, size_t count);

#endif
