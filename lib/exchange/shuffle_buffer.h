/*
 * The double-buffered tuple storage of an exchange.
 *
 * Each push becomes a partitioned batch: a table of bucket offsets, then the packed tuples grouped
 * by bucket. Batches fill one slot (half of the memory), then the other. Once both have been full,
 * each slot is spilled while the other fills, as a spill run with one extent for each bucket.
 *
 * Invariant: a bucket's tuples, in push order, are its extents in each spill run, then in each
 * batch of the inactive slot, then in each batch of the active slot.
 */
#ifndef SHERD_EXCHANGE_SHUFFLE_BUFFER_H
#define SHERD_EXCHANGE_SHUFFLE_BUFFER_H

#include "base/memory_account.h"
#include "exchange/spill.h"

struct buffer_slot {
	/* Workers that are copying a batch into the slot or will spill it. */
	unsigned user_count;
	struct buffer bytes, batches;
	size_t resident_bytes; /* Peak size of `bytes` since it was mapped. */
	struct spill_writer writer;
	struct memory_reservation reservation;
};

struct shuffle_buffer {
	size_t limit;
	size_t grant_bytes; /* Revocable memory to request at the first spill. */
	bool has_grant;
	struct revocable_reservation revocable_reservation;
	uint32_t bucket_count;
	/* Held while reserving space or releasing the revocable memory. */
	pthread_mutex_t reserve_lock;
	pthread_mutex_t users_lock; /* Guards the slots' user counts. */
	pthread_cond_t users_changed;
	struct buffer_slot slots[2];
	unsigned active;
	struct spill spill;
	/* `totals` without the tuples of the active slot. */
	struct bucket_total older_totals[BUCKETS_MAX];
	struct bucket_total totals[BUCKETS_MAX];
};

void shuffle_buffer_init(struct shuffle_buffer *buffer, struct exec_context *context);
void shuffle_buffer_destroy(struct shuffle_buffer *buffer);

/* Discards the tuples, and frees the memory unless `keep_memory` is set. */
void shuffle_buffer_clear(struct shuffle_buffer *buffer, bool keep_memory);

/* The state of one push while it is partitioned and copied into a slot. */
struct partitioned_batch {
	const struct shuffle_tuple *tuples;
	size_t count, size;
	uint32_t *order, *starts, *counts;
	char *destination;
	struct buffer_slot *slot, *slot_to_spill;
};

/*
 * A push calls these three in order. Batches are ordered by their shuffle_buffer_reserve() calls,
 * and each successful reservation must be followed by shuffle_buffer_store().
 */
int partitioned_batch_prepare(struct partitioned_batch *batch, const struct buckets *buckets,
			      const struct shuffle_tuple *tuples, size_t count,
			      struct worker *worker);
int shuffle_buffer_reserve(struct shuffle_buffer *buffer, struct partitioned_batch *batch,
			   struct sherd_error *err);
int shuffle_buffer_store(struct shuffle_buffer *buffer, struct partitioned_batch *batch,
			 struct sherd_error *err);

/* Spills and releases any revocable memory. Must be called before the buffer is read. */
int shuffle_buffer_release_grant(struct shuffle_buffer *buffer, struct sherd_error *err);

/* The following functions require that no push is in progress. */
size_t shuffle_buffer_get_resident_bytes(const struct shuffle_buffer *buffer);
int shuffle_buffer_spill_all(struct shuffle_buffer *buffer, struct sherd_error *err);

#endif
