/*
 * The exchange: all workers push tuples, and a consumer receives them sorted, in cache-sized
 * morsels. The order is by sort prefix, then key, then push order, and depends on neither the
 * memory limit nor the thread count.
 *
 * Pushing distributes tuples into order-preserving buckets (buckets.h) in a shuffle buffer, which
 * spills when it is full (shuffle_buffer.h). Draining sorts each bucket independently in a worker's
 * scratch memory, which the exchange extends with its own unused memory if necessary
 * (exchange_read.c). A bucket that is still too large is repartitioned into a child exchange, or
 * streamed if all its keys are equal (exchange_repartition.c).
 */
#ifndef SHERD_EXCHANGE_EXCHANGE_H
#define SHERD_EXCHANGE_EXCHANGE_H

#include "exchange/shuffle_tuple.h"

struct exchange;
struct buckets;
struct key_sample;

/* The memory limit of an exchange, and what is known about its tuples before the first push. */
struct exchange_config {
	size_t memory;
	uint64_t bytes; /* Estimated total size of the tuples. */
	enum {
		PREFIXES_UNKNOWN,
		PREFIXES_UNIFORM, /* Uniform over [min_prefix, max_prefix]. */
		/* One sort prefix for each of `partitions`; keys are empty. */
		PREFIXES_DISCRETE,
	} distribution;
	uint64_t min_prefix, max_prefix;
	/*
	 * Sort prefix bits that are masked out when choosing a bucket. The remaining bits must
	 * order the prefixes in the same way.
	 */
	uint64_t ignored_bits;
	uint32_t partitions;
	/* True if no upstream step can make the input much smaller than `bytes`. */
	bool is_size_reliable;
	/* True if tuples with equal keys may be reordered. Requires PREFIXES_UNIFORM. */
	bool allows_any_order;
	/* True to leave the revocable memory to another exchange that fills concurrently. */
	bool is_secondary;
	/* True if the exchange is refilled even after a final drain, and so keeps its memory. */
	bool is_reused;
	/*
	 * True if the consumer needs only key positions. A morsel may then start or end within any
	 * group of equal keys, presorted input is streamed, and the continues_* flags of
	 * sorted_tuples are not valid.
	 */
	bool allows_split_keys;
	/*
	 * If set, tuples are partitioned into these buckets but not sorted: each bucket is
	 * delivered in push order.
	 */
	const struct buckets *partition_only_buckets;
	/* If the exchange holds one key range of a shuffle, the tuple counts outside that range. */
	uint64_t tuples_before, tuples_after;
};

static inline struct exchange_config make_hash_exchange_config(size_t memory, uint64_t bytes)
{
	return (struct exchange_config){ .memory = memory,
					 .bytes = bytes,
					 .distribution = PREFIXES_UNIFORM,
					 .max_prefix = UINT64_MAX };
}

/* Creates an exchange that the context's arena owns. */
int exchange_new(struct exchange **out, struct exec_context *context, struct sherd_error *err);

/* Configures an empty exchange. Has no effect on an exchange that contains tuples. */
void exchange_start(struct exchange *exchange, const struct exchange_config *config);

/*
 * Copies `tuples` into the exchange. Unless config.allows_any_order is set, every morsel of the
 * parallel region must call this at least once, with `last` set on its final call.
 */
int exchange_push(struct exchange *exchange, struct worker *worker,
		  const struct shuffle_tuple *tuples, size_t count, bool last);

struct exchange_size {
	uint64_t tuple_count, bytes;
};

struct exchange_size exchange_get_size(const struct exchange *exchange);
/* Returns the tuple count, including config.tuples_before and config.tuples_after. */
uint64_t exchange_count_all_tuples(const struct exchange *exchange);

/*
 * The sorted tuples of one morsel. A key spans several morsels only if those morsels contain no
 * other key, unless config.allows_split_keys is set.
 */
struct sorted_tuples {
	/* An entry's `word` is 1 if its sort prefix and key equal the previous entry's, else 0. */
	struct sort_entry *entries;
	size_t count;
	/* With config.partition_only_buckets, the bucket of all the entries. */
	uint32_t bucket;
	/* Number of tuples whose keys are smaller than the first entry's. */
	uint64_t tuples_before;
	/*
	 * With config.allows_split_keys, the number of tuples with the first entry's key in earlier
	 * morsels.
	 */
	uint64_t split_key_count;
	/* True if the key continues from the previous morsel, or into the next morsel. */
	bool continues_from_previous, continues_in_next;
	struct buffer *packed; /* Scratch buffer that the entries point into. */
};

typedef int sorted_consumer_fn(void *state, struct worker *worker,
			       const struct sorted_tuples *sorted);

/*
 * Calls `consume` on worker threads, for morsels whose sequence numbers follow the sort order.
 * Leaves the exchange empty. If `final` is set, also frees its memory, unless the exchange is
 * configured for reuse.
 */
int exchange_drain(struct exchange *exchange, bool final, sorted_consumer_fn *consume, void *state,
		   struct worker_group *workers, struct sherd_error *err);

/*
 * Adds the tuples of a single-bucket exchange to `sample`, of which only `config` is set. Leaves
 * the exchange empty and frees its memory.
 */
int exchange_drain_to_sample(struct exchange *exchange, struct key_sample *sample,
			     struct worker_group *workers, struct sherd_error *err);

/* Returns the number of tuples with smaller keys than entry `index`, whose word must be 0. */
static inline uint64_t sorted_get_key_position(const struct sorted_tuples *sorted, size_t index)
{
	return sorted->tuples_before + (index ? sorted->split_key_count + index : 0);
}

/* Returns the end index of the entries whose sort prefix and key equal those of entry `first`. */
static inline size_t sorted_find_key_end(const struct sorted_tuples *sorted, size_t first)
{
	do
		prefetch_entry(sorted->entries, sorted->count, first);
	while (++first < sorted->count && sorted->entries[first].word);
	return first;
}

#endif
