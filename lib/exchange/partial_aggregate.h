/*
 * Adaptive thread-local pre-aggregation before an exchange. Each worker aggregates into its own
 * hash table, which grows while keys recur. Otherwise the table stays cache-sized and is flushed
 * when full. If few keys recur even then, rows are appended without lookups.
 */
#ifndef SHERD_EXCHANGE_PARTIAL_AGGREGATE_H
#define SHERD_EXCHANGE_PARTIAL_AGGREGATE_H

#include "data/hash_table.h"
#include "exchange/exchange.h"

constexpr int PARTIAL_AGGREGATE_BATCH_KEYS = 4096;

struct partial_aggregate;

/* `exchange` must be configured with allows_any_order. Its payloads are states from encode_state().
 */
int partial_aggregate_new(struct partial_aggregate **out, struct exchange *exchange,
			  uint32_t state_size, size_t memory, struct exec_context *context,
			  struct sherd_error *err);

/*
 * Stores the offset of each key's row in the worker's table in `row_offsets`. The offsets are valid
 * until the worker's next call.
 */
int partial_aggregate_find(struct partial_aggregate *aggregate, struct worker *worker,
			   const uint64_t *sort_prefixes, const struct value *keys, size_t count,
			   uint32_t *row_offsets, const struct hash_table **table);

/* Evicted rows, in scratch memory, that are not yet pushed to the exchange. Zero-initialize it. */
struct eviction_buffer {
	struct shuffle_tuple *tuples;
	char *states, *end;
	size_t count, row_bytes;
};

/*
 * Moves a row's state to `evictions` and zeroes it. Call partial_aggregate_send() before the
 * worker's next partial_aggregate_find().
 */
int partial_aggregate_evict(const struct partial_aggregate *aggregate, struct worker *worker,
			    struct eviction_buffer *evictions, const struct hash_table *table,
			    uint32_t row_offset);
int partial_aggregate_send(const struct partial_aggregate *aggregate, struct worker *worker,
			   struct eviction_buffer *evictions);

/* Moves the rows of all tables to the exchange. */
int partial_aggregate_flush(struct partial_aggregate *aggregate, struct worker_group *workers,
			    struct sherd_error *err);

/*
 * Compresses a state, which is mostly zero bytes. Each 64-bit word becomes a header byte (count of
 * low zero bytes << 4 | count of significant bytes), then the significant bytes.
 */
static ALWAYS_INLINE char *encode_state(char *to, const char *state, size_t size)
{
	for (size_t offset = 0; offset < size; offset += 8) {
		uint64_t word = load_le64(state + offset);
		unsigned shift = (unsigned)__builtin_ctzll(word | (uint64_t)1 << 63) / 8;
		unsigned count = 8 - (unsigned)__builtin_clzll(word >> 8 * shift | 1) / 8 - !word;

		*to++ = (char)(shift << 4 | count);
		store_le64(to, word >> 8 * shift);
		to += count;
	}
	return to;
}

static ALWAYS_INLINE void decode_state(char *state, size_t size, const char *encoded)
{
	for (size_t offset = 0; offset < size; offset += 8) {
		unsigned header = (unsigned char)*encoded++;

		store_le64(state + offset, load_prefix(encoded, header & 15) << 8 * (header >> 4));
		encoded += header & 15;
	}
}

#endif
