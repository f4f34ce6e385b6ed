/* Heuristics for an exchange's fan-out and memory limits. */
#include "exchange/exchange_sizing.h"

#include "exchange/buckets.h"

/*
 * A bucket sorts fastest in the L2 cache, but up to DIRECT_SORT_BYTES sorting is faster than
 * repartitioning.
 */
constexpr size_t FINE_BYTES = 768 * KIB;
constexpr size_t DIRECT_SORT_BYTES = 12 * MIB;
constexpr size_t COARSE_BYTES_PER_THREAD = 32 * MIB;

/* Reading smaller extents costs more in system calls than another partitioning pass does. */
constexpr size_t MIN_EXTENT_BYTES = 4 * KIB;
/* The same threshold when the extra pass stays in the child's memory. */
constexpr size_t COARSE_EXTENT_BYTES = 8 * KIB;
/* If no extra pass results, larger extents gain more than smaller buckets do. */
constexpr size_t PREFERRED_EXTENT_BYTES = 32 * KIB;

constexpr int FAN_OUT_MIN = 8;
/* Partitioning slows down above this fan-out, so buckets grow to DIRECT_SORT_BYTES first. */
constexpr int FAN_OUT_PREFERRED = 1024;
constexpr size_t SAMPLE_BYTES_PER_BUCKET = KIB;
constexpr int SAMPLING_RATIO = 256;
constexpr size_t SAMPLE_BYTES_MIN = 64 * KIB;
constexpr int MEMORY_PER_SAMPLE_SUFFIX = 8;
constexpr size_t SAMPLE_SUFFIX_BYTES_MAX = 4 * MIB;
constexpr size_t SPILLING_BUFFER_BYTES = 128 * MIB;
constexpr int TARGET_SPILL_RUNS = 64;

/* Returns how many extents of `extent_bytes` fit in a spill run, which is half of `memory`. */
static uint32_t count_extents_per_run(size_t memory, size_t extent_bytes)
{
	return (uint32_t)CLAMP(memory / 2 / extent_bytes, FAN_OUT_MIN, FAN_OUT_MAX);
}

/* Returns the useful buffer size for input that spills anyway; more only adds page faults. */
static size_t choose_spilling_buffer_size(uint64_t bytes)
{
	return MAX(SPILLING_BUFFER_BYTES, 2 * bytes / TARGET_SPILL_RUNS);
}

size_t choose_grant_size(size_t memory, size_t revocable_bytes, uint64_t bytes)
{
	return MIN(revocable_bytes, MAX(choose_spilling_buffer_size(bytes), memory) - memory);
}

/* Bucket sizes vary, so the mean bucket targets only a fraction of the available memory. */
uint32_t choose_fan_out(const struct memory_budget *budget, struct exchange_memory limits,
			uint64_t bytes)
{
	size_t fine_bytes =
		MIN(choose_part_size(bytes, FINE_BYTES), budget->bucket_sort_memory / 8);
	size_t direct_sort_bytes =
		MIN(DIRECT_SORT_BYTES,
		    (budget->bucket_sort_memory + limits.own / budget->thread_count) / 4);
	size_t coarse_bytes =
		MAX(MIN(COARSE_BYTES_PER_THREAD * budget->thread_count, limits.own / 5 * 3),
		    direct_sort_bytes);
	size_t buffer_bytes = limits.own + limits.borrowed;
	uint32_t max_fan_out = count_extents_per_run(buffer_bytes, MIN_EXTENT_BYTES);
	uint32_t preferred_fan_out = count_extents_per_run(buffer_bytes, PREFERRED_EXTENT_BYTES);
	uint64_t target = MIN(bytes / fine_bytes + 2, FAN_OUT_PREFERRED);

	if (bytes > limits.own)
		target = MIN(target, preferred_fan_out);
	if (bytes / direct_sort_bytes <= max_fan_out)
		return (uint32_t)MIN(MAX(target, bytes / direct_sort_bytes * 3 / 2), max_fan_out);
	if (bytes / coarse_bytes < count_extents_per_run(buffer_bytes, COARSE_EXTENT_BYTES))
		return (uint32_t)(bytes / coarse_bytes + 1);
	return preferred_fan_out;
}

uint32_t get_max_unsorted_partitions(size_t memory)
{
	return count_extents_per_run(memory, MIN_EXTENT_BYTES);
}

/* Sampling is serial, so the sample exceeds its minimum only if it is a small part of the input. */
size_t choose_sample_limit(const struct memory_budget *budget, struct exchange_memory limits,
			   uint64_t bytes)
{
	size_t min_bytes = choose_fan_out(budget, limits, bytes) * SAMPLE_BYTES_PER_BUCKET;
	size_t target = CLAMP(bytes / SAMPLING_RATIO, min_bytes, 4 * min_bytes);

	return MIN(MAX(MIN(target, budget->bucket_sort_memory), SAMPLE_BYTES_MIN), limits.own / 3);
}

size_t choose_pending_limit(size_t memory, uint64_t bytes)
{
	return MIN(choose_part_size(bytes, PENDING_BYTES), memory / MEMORY_PER_PENDING);
}

size_t get_sample_suffix_memory(size_t memory)
{
	return MIN(memory / MEMORY_PER_SAMPLE_SUFFIX, SAMPLE_SUFFIX_BYTES_MAX);
}

size_t choose_buffer_limit(size_t memory, uint64_t bytes, bool is_size_reliable)
{
	size_t max_bytes = memory - choose_pending_limit(memory, bytes);

	return is_size_reliable && bytes > max_bytes
		       ? MIN(max_bytes, choose_spilling_buffer_size(bytes))
		       : max_bytes;
}
