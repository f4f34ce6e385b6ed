/*
 * Divides an exchange's memory, and chooses its bucket count (fan-out).
 *
 * Reading a spilled bucket takes one read for each spill run. With a fixed bucket size, the read
 * count would be quadratic in the input size; with a fixed bucket count, buckets would exceed the
 * cache. So a very large input gets a few coarse buckets, each repartitioned when it is drained.
 */
#ifndef SHERD_EXCHANGE_EXCHANGE_SIZING_H
#define SHERD_EXCHANGE_EXCHANGE_SIZING_H

#include "base/memory_budget.h"

constexpr size_t PENDING_BYTES = MIB;
constexpr int MEMORY_PER_PENDING = 16;

/*
 * Returns a working size for an input of `bytes`, at most `max_bytes`. Page faults dominate small
 * jobs, so those use small parts that reuse the same pages.
 */
static inline size_t choose_part_size(uint64_t bytes, size_t max_bytes)
{
	return CLAMP(bytes / 16, 64 * KIB, max_bytes);
}

/* An exchange's own memory, and the revocable memory that it holds from first spill to drain. */
struct exchange_memory {
	size_t own, borrowed;
};

size_t choose_grant_size(size_t memory, size_t revocable_bytes, uint64_t bytes);

/* Returns the number of buckets for an input of `bytes` bytes. */
uint32_t choose_fan_out(const struct memory_budget *budget, struct exchange_memory limits,
			uint64_t bytes);

/* Returns the maximum partition count for which each partition gets a bucket and needs no sort. */
uint32_t get_max_unsorted_partitions(size_t memory);

/* These return the limit on pending tuples, in bytes: for the splitter sample, and after it. */
size_t choose_sample_limit(const struct memory_budget *budget, struct exchange_memory limits,
			   uint64_t bytes);
size_t choose_pending_limit(size_t memory, uint64_t bytes);

/* Returns the bytes that the key suffixes of a splitter sample may take, out of `memory`. */
size_t get_sample_suffix_memory(size_t memory);

/* Returns the shuffle buffer's limit. `is_size_reliable` means that `bytes` is not far too high. */
size_t choose_buffer_limit(size_t memory, uint64_t bytes, bool is_size_reliable);

#endif
