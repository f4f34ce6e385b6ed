/*
 * Order-preserving partitioning of tuples into buckets: by equal sort prefix ranges, or by
 * splitters chosen from a key sample. Tuples equal to a splitter get a separate bucket.
 *
 * A splitter is searched by its window, the 15 bytes after the prefix that all samples share. Equal
 * windows are resolved by the encoded key: where it diverges from a pseudorandom pivot key, and a
 * bounded number of bytes from there on. So keys with common prefixes of any lengths are separated
 * in bounded memory. Keys that still tie lie on one side of the pivot, so as in quicksort,
 * recursive partitioning has an expected depth of O(log n) for every key distribution.
 */
#ifndef SHERD_EXCHANGE_BUCKETS_H
#define SHERD_EXCHANGE_BUCKETS_H

#include "exchange/shuffle_tuple.h"

constexpr int FAN_OUT_MAX = 4096;
constexpr int BUCKETS_MAX = 2 * FAN_OUT_MAX;
/* Maximum pivot size for splitters that stay in memory while an exchange fills. */
constexpr size_t RESIDENT_PIVOT_MAX = 64 * KIB;
constexpr int SPLITTER_INDEX_BITS = 12;

/* The sort prefix and leading key bytes that all sampled tuples share. */
struct common_prefix {
	bool has_sort_prefix;
	uint64_t sort_prefix;
	size_t depth; /* Length of the common key prefix; 0 unless has_sort_prefix. */
};

/* Radix index that maps a window's leading bits to the start of its binary search. */
struct splitter_index {
	uint64_t min_window;
	unsigned shift, first_step;
	uint16_t starts[1 << SPLITTER_INDEX_BITS];
};

struct buckets {
	uint32_t count;
	/* Used only if splitter_count is 0. */
	uint64_t ignored_bits, min_prefix, multiplier;
	uint32_t splitter_count;
	struct common_prefix common;
	size_t pivot_size, max_suffix_size;
	const char *key_data; /* The pivot, then the splitters' encoded keys. Not owned. */
	uint128 splitters[FAN_OUT_MAX];
	struct splitter_index index;
};

struct key_sample_config {
	uint32_t fan_out;
	uint32_t samples_per_bucket; /* Reduced if the keys are too long for `suffix_memory`. */
	size_t suffix_memory;	     /* Bytes for the suffixes of all sampled keys. */
	/* A longer pivot is truncated, which invalidates has_distinct_keys. */
	size_t max_pivot_size;
};

/* A sample of tuples, weighted by their packed sizes. Set `config` and zero the rest. */
struct key_sample {
	struct key_sample_config config;
	uint64_t stride; /* One tuple is sampled from each interval of this many bytes. */
	uint64_t offset; /* Total packed size of the tuples added so far. */
	uint64_t pivot_prefix;
	size_t max_suffix_size;
	bool has_distinct_keys; /* True if the tuples differ in sort prefix or key. */
	struct buffer pivot, samples, suffixes;
};

/* Returns the byte offset of the pivot in packed tuples whose total size is `total_bytes`. */
uint64_t key_sample_choose_pivot_offset(uint64_t total_bytes);
/* Returns the tuple that covers byte `offset` of the entries' packed tuples. */
struct shuffle_tuple find_tuple_at_offset(const struct sort_entry *entries, uint64_t offset);

/* Start with one of the tuples as `pivot`, then add all `total_bytes` of them in order. */
int key_sample_start(struct key_sample *key_sample, struct shuffle_tuple pivot,
		     uint64_t total_bytes, struct sherd_error *err);
int key_sample_add(struct key_sample *key_sample, const struct sort_entry *entries, size_t count,
		   struct sherd_error *err);
void key_sample_release(struct key_sample *key_sample);

void buckets_from_prefix_range(struct buckets *buckets, uint32_t count, uint64_t min_prefix,
			       uint64_t max_prefix);
/* Returns the approximate first sort prefix of `bucket`, for buckets built from a prefix range. */
uint64_t buckets_get_first_prefix(const struct buckets *buckets, uint32_t bucket);
/*
 * Replaces the contents of `key_data`, which the caller owns and must keep while it uses `buckets`.
 * If key_sample->has_distinct_keys, the added tuples fall into at least two buckets.
 */
int buckets_from_sample(struct buckets *buckets, struct key_sample *key_sample,
			struct buffer *key_data, struct sherd_error *err);

void buckets_choose(const struct buckets *buckets, const struct shuffle_tuple *tuples, size_t count,
		    uint16_t *bucket_indexes);

#endif
