/* The memory layout of partitioned batches, shared by the code that spills and reads them. */
#ifndef SHERD_EXCHANGE_SHUFFLE_BUFFER_LAYOUT_H
#define SHERD_EXCHANGE_SHUFFLE_BUFFER_LAYOUT_H

#include "exchange/shuffle_buffer.h"

constexpr int BATCHES_AHEAD = 8;

static inline size_t get_offset_table_size(uint32_t bucket_count)
{
	return ((size_t)bucket_count + 1) * sizeof(uint32_t);
}

static inline size_t get_batch_count(const struct buffer_slot *slot)
{
	return BUFFER_COUNT(&slot->batches, const char *);
}

static ALWAYS_INLINE struct slice get_batch_extent(const struct shuffle_buffer *buffer,
						   const char *batch, uint32_t first, uint32_t end)
{
	uint32_t start, stop;

	memcpy(&start, batch + sizeof start * first, sizeof start);
	memcpy(&stop, batch + sizeof stop * end, sizeof stop);
	return (struct slice){ batch + get_offset_table_size(buffer->bucket_count) + start,
			       stop - start };
}

/*
 * Returns the extent of batch `index`, and prefetches those of later batches, because extents are
 * small and far apart.
 */
static ALWAYS_INLINE struct slice get_extent_and_prefetch(const struct shuffle_buffer *buffer,
							  const char *const *batches, size_t count,
							  size_t index, uint32_t first,
							  uint32_t end)
{
	struct slice ahead = get_batch_extent(
		buffer, batches[MIN(index + BATCHES_AHEAD, count - 1)], first, end);

	__builtin_prefetch(batches[MIN(index + 2 * (size_t)BATCHES_AHEAD, count - 1)] +
			   4 * (size_t)first);
#pragma GCC unroll 8
	for (size_t offset = 0; offset < PREFETCH_BYTES; offset += 64)
		__builtin_prefetch(ahead.data + MIN(offset, ahead.size));
	return get_batch_extent(buffer, batches[index], first, end);
}

#endif
