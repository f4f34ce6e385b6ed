/*
 * Reads buckets from a shuffle buffer and its spill runs. Ranges are claimed by one thread at a
 * time, and then loaded concurrently.
 */
#ifndef SHERD_EXCHANGE_BUCKET_READER_H
#define SHERD_EXCHANGE_BUCKET_READER_H

#include "exchange/shuffle_buffer.h"

/*
 * All or some tuples of buckets [first, end). In push order: those already in `loaded`, those of
 * the spilled `extents`, then those of the in-memory batches [first_batch, end_batch).
 */
struct bucket_range {
	uint32_t first, end;
	struct buffer *loaded, *extents;
	size_t first_batch, end_batch;
	uint64_t bytes, tuple_count; /* tuple_count is 0 if unknown. */
	bool will_reread;
};

/* Completes a `range` that covers its buckets entirely. The buckets cannot be read again. */
int bucket_range_claim_all(struct shuffle_buffer *buffer, struct bucket_range *range,
			   struct worker *worker);

/* A read position within a bucket. Set `bucket` and zero the rest to start at its beginning. */
struct bucket_cursor {
	uint32_t bucket;
	bool will_reread;
	size_t spill_run, batch_index;
	uint64_t extent_offset, bucket_offset;
};

/* Advances a cursor at its bucket's start past the spill runs that end by byte `offset`. */
int bucket_cursor_skip_runs(struct shuffle_buffer *buffer, struct bucket_cursor *cursor,
			    uint64_t offset, struct sherd_error *err);

/* Claims about `target_bytes` of the cursor's bucket, which must have unread tuples. */
int bucket_range_claim(struct shuffle_buffer *buffer, struct bucket_cursor *cursor,
		       size_t target_bytes, struct bucket_range *range, struct worker *worker);

/* Loads the rest of `range`, and lists its tuples in push order with sort prefixes as words. */
int bucket_range_load(struct shuffle_buffer *buffer, const struct bucket_range *range,
		      struct worker *worker, struct sort_entry **entries, size_t *count);

#endif
