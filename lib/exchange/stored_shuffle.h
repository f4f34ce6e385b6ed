/*
 * The stored transport: an exchange whose tuples go through the store, from one stage to the next.
 * Each task of the writing stage divides its tuples into the same buckets, and stores each bucket
 * as a partition. A task of the reading stage loads some buckets from all writers into the
 * exchange, and calls the operator's reader.
 */
#ifndef SHERD_EXCHANGE_STORED_SHUFFLE_H
#define SHERD_EXCHANGE_STORED_SHUFFLE_H

#include "connector/indexed_source.h"
#include "exchange/buckets.h"
#include "exchange/exchange_operator.h"

/* Set the first three members and zero the rest. */
struct stored_shuffle {
	struct exchange_operator
		*exchange_op; /* nullptr if the shuffle only restores input order. */
	struct exchange *exchange;
	struct exchange_config config; /* As if one exchange had all the tuples. */

	const struct buckets *buckets;
	struct indexed_source *inputs[2]; /* The writing stages' results, the latest first. */
	uint32_t input_partition_count;
};

/* Each of the next three sets `buckets`. `partition_count` may be PARTITIONS_UNKNOWN. */
int stored_shuffle_use_hash_buckets(struct stored_shuffle *shuffle, uint32_t partition_count,
				    struct exec_context *context, struct sherd_error *err);
/* `splitters` comes from stored_shuffle_sample_splitters(), and must outlive the shuffle. */
void stored_shuffle_use_splitters(struct stored_shuffle *shuffle, struct buffer *splitters);
/* Makes `shuffle` the one that follows the reader of `exchange_op`, and restores input order. */
int stored_shuffle_init_order_restore(struct stored_shuffle *shuffle,
				      const struct exchange_operator *exchange_op, uint64_t bytes,
				      uint32_t partition_count, struct arena *arena,
				      struct sherd_error *err);

/* Pushes a sample of `input` through the operator, and serializes splitters for its keys. */
int stored_shuffle_sample_splitters(struct stored_shuffle *shuffle,
				    const struct indexed_source *input, uint32_t partition_count,
				    struct buffer *splitters, struct worker_group *workers,
				    struct sherd_error *err);

/*
 * Returns the operator that ends a writing stage. `producer` is the operator before it, which fills
 * the exchange, or nullptr if the pipeline's source does.
 */
int stored_shuffle_new_writer(struct physical_operator **writer,
			      const struct stored_shuffle *shuffle,
			      struct physical_operator *producer, struct arena *arena,
			      struct sherd_error *err);

/* Records the result of a writing stage. Tuples of an earlier one are read first. */
void stored_shuffle_add_input(struct stored_shuffle *shuffle, struct indexed_source *tuples,
			      uint32_t input_partition_count);

/* Returns the source of the reading stage. */
int stored_shuffle_new_reader(struct source **source, const struct stored_shuffle *shuffle,
			      const struct dialect *schema, struct arena *arena,
			      struct sherd_error *err);

#endif
