/*
 * Order-preserving DISTINCT: emits the first record of each key, in input order.
 *
 * Keys are stored in sharded hash tables. Each batch visits the shards in sequence order, so
 * workers run concurrently in different shards. Once the tables are full, records with unknown keys
 * are deferred: one exchange sorts them by key, and a second restores the input order of each key's
 * first record. Long keys may be stored as references into the input (key_reference_table.h).
 */
#ifndef SHERD_EXCHANGE_HASH_DISTINCT_H
#define SHERD_EXCHANGE_HASH_DISTINCT_H

#include "exchange/key_partitioner.h"
#include "pipeline/pipeline.h"

struct exchange;
struct hash_distinct;

int hash_distinct_new(struct hash_distinct **out, uint64_t bytes, struct exec_context *context,
		      struct sherd_error *err);

/* Allows long keys to be read again from the input with `partitioner` instead of being copied. */
void hash_distinct_allow_rereading(struct hash_distinct *distinct,
				   struct key_partitioner *partitioner);

/*
 * Numbers the records with op->record_count and pushes first occurrences to op->next. Record i is
 * kept regardless of its key if unique[i] is set.
 */
int hash_distinct_push(struct hash_distinct *distinct, struct worker *worker, struct batch *batch,
		       const struct keyed_batch *keyed, const uint8_t *unique,
		       struct physical_operator *op);

/*
 * For a shuffle between tasks: defers every record to `key_exchange`, from which
 * hash_distinct_select_firsts() moves each key's first record to `order_restore_exchange`.
 */
void hash_distinct_defer_all(struct hash_distinct *distinct, struct exchange **key_exchange,
			     struct exchange **order_restore_exchange);
int hash_distinct_select_firsts(struct hash_distinct *distinct, struct worker_group *workers,
				struct sherd_error *err);
/*
 * Pushes the deferred records to `next`, and clears the keys. `record_count` is that of the
 * operator given to hash_distinct_push().
 */
int hash_distinct_flush(struct hash_distinct *distinct, uint64_t record_count,
			struct physical_operator *next, struct worker_group *workers,
			struct sherd_error *err);

#endif
