/*
 * Computes the statistics of new partitions of an indexed source, into an array of struct
 * partition_stats. Only the chunks that contain a partition boundary are read.
 */
#ifndef SHERD_CONNECTOR_PARTITION_BOUNDS_H
#define SHERD_CONNECTOR_PARTITION_BOUNDS_H

#include "connector/indexed_source.h"

/* Fills partitions in order, each up to max_records and max_bytes but with at least one record. */
struct partition_packer {
	uint64_t max_records, max_bytes;
	uint32_t partition;
	uint64_t record_count, bytes;
};

/* Adds consecutive records from index `first` that fit one partition. Returns the end index. */
size_t partition_packer_take(struct partition_packer *packer, const struct batch *batch,
			     size_t first);

/* Divides the records evenly, as Spark's parallelize() does. */
int compute_even_bounds(const struct indexed_source *source, uint32_t partitions,
			struct buffer *stats_array, struct worker *worker);
int compute_packed_bounds(const struct indexed_source *source, struct partition_packer packer,
			  struct buffer *stats_array, struct worker *worker);
/*
 * Divides by byte offset, as Spark's textFile() does. If `uses_file_offsets` is false, offsets are
 * those of the concatenated records instead of the ingested files.
 */
int compute_text_file_bounds(const struct indexed_source *source, uint32_t min_partitions,
			     uint64_t block_size, bool uses_file_offsets,
			     struct buffer *stats_array, struct worker *worker);

/* Returns the partition of record `number` when `count` records are divided evenly. */
static inline uint32_t get_even_partition(uint64_t number, uint64_t count, uint32_t partitions)
{
	return (uint32_t)(((uint128)(number + 1) * partitions - 1) / count);
}

#endif
