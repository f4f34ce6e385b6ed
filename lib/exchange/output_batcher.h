/* Converts the sorted tuples of an exchange back into batches. */
#ifndef SHERD_EXCHANGE_OUTPUT_BATCHER_H
#define SHERD_EXCHANGE_OUTPUT_BATCHER_H

#include "connector/partition_bounds.h"
#include "exchange/exchange.h"
#include "pipeline/pipeline.h"

/* Collects one morsel's records and pushes them to `next`, in batches of a single partition. */
struct output_batcher {
	struct batch_builder builder;
	struct physical_operator *next;
	uint32_t partition;
};

int output_batcher_init(struct output_batcher *batcher, struct physical_operator *next,
			struct worker *worker);
int output_batcher_flush(struct output_batcher *batcher, bool last);

/* True if the batcher should be flushed. For operators whose output can exceed their input. */
static inline bool output_batcher_is_full(const struct output_batcher *batcher)
{
	const struct batch_builder *builder = &batcher->builder;

	return builder->bytes->size + 64 * batch_builder_count_records(builder) >
	       (builder->worker->context->budget.bucket_sort_memory +
		builder->worker->extra_scratch_bytes) /
		       4;
}

/* Sets the partition of subsequent records, and flushes those of the previous partition. */
static inline int output_batcher_set_partition(struct output_batcher *batcher, uint32_t partition)
{
	if (partition != batcher->partition && batch_builder_count_records(&batcher->builder))
		TRY(output_batcher_flush(batcher, false));
	batcher->partition = partition;
	return 0;
}

/*
 * Drains `exchange` and pushes each payload to `next` as a record of partition
 * fast_range64(sort_prefix, partitions).
 */
int emit_by_prefix(struct exchange *exchange, bool final, uint32_t partitions,
		   struct physical_operator *next, struct worker_group *workers,
		   struct sherd_error *err);

/*
 * Like emit_by_prefix(), but partition i starts at record ⌊i·count/partitions⌋, or at the first new
 * key after that record.
 */
int emit_by_position(struct exchange *exchange, uint32_t partitions, struct physical_operator *next,
		     struct worker_group *workers, struct sherd_error *err);

static inline uint64_t get_even_partition_start(uint32_t partition, uint64_t count,
						uint32_t partitions)
{
	return (uint64_t)((uint128)partition * count / partitions);
}

/*
 * To restore input order after an exchange, an operator sends its records through a second exchange
 * with their ordinals as sort prefixes, and drains that into ORDINAL_PARTITIONS. An ordinal is the
 * partition, above a record number of ORDINAL_NUMBER_BITS.
 */
constexpr int ORDINAL_NUMBER_BITS = 43;
constexpr unsigned ORDINAL_PARTITIONS = 1U << (64 - ORDINAL_NUMBER_BITS);

static inline uint64_t make_record_ordinal(uint32_t partition, uint64_t number)
{
	return (uint64_t)partition << ORDINAL_NUMBER_BITS | number;
}

/* Configures that exchange for record numbers [first, end), which must ascend with partitions. */
static inline struct exchange_config make_order_restore_config(size_t memory, uint64_t bytes,
							       uint64_t first, uint64_t end)
{
	return (struct exchange_config){ .memory = memory,
					 .bytes = bytes,
					 .distribution = PREFIXES_UNIFORM,
					 .min_prefix = first,
					 .max_prefix = end,
					 .ignored_bits =
						 make_record_ordinal(ORDINAL_PARTITIONS - 1, 0) };
}

#endif
