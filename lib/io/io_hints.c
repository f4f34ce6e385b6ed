/* The thresholds and policy for fallocate() and posix_fadvise(). */
#include "io/io_hints.h"

#include <unistd.h>

#include "base/clock.h"

/* Below these sizes, the system call costs more than it saves. */
constexpr size_t EXACT_PREALLOCATION_MIN_BYTES = 128 * KIB;
constexpr size_t SEQUENTIAL_HINT_MIN_BYTES = MIB;
constexpr size_t PREALLOCATION_MIN_BYTES = MIB;
constexpr size_t PREALLOCATION_MAX_BYTES = 16 * MIB;

constexpr size_t WRITE_EVICTION_INTERVAL_BYTES = 4 * MIB;
constexpr size_t READ_EVICTION_INTERVAL_BYTES = MIB;
/* Pages that are still dirty this far behind the write offset stay in the cache. */
constexpr size_t EVICTION_WINDOW_BYTES = 128 * MIB;
/* By default, Linux throttles writers once a fifth of the memory is dirty. */
constexpr int LARGE_JOB_MEMORY_DIVISOR = 5;
/*
 * Eviction blocks while the disk's queue is full, so its time is limited to 1 ns per this many
 * bytes.
 */
constexpr int BYTES_PER_NANOSECOND = 4;

/*
 * Linux reads up to 1 MiB ahead in each range; with more ranges, a small cache evicts that unread.
 */
constexpr int KERNEL_READAHEAD_MAX_RANGES = 256;
/*
 * Explicit readahead is one or two steps ahead in each range. This is the sum of all ranges' steps.
 */
constexpr size_t READAHEAD_TOTAL_BYTES = 128 * MIB;
constexpr size_t READAHEAD_MIN_BYTES = 32 * KIB;

static bool is_large_job(const struct exec_context *context)
{
	return MAX(context->io_hints.input, context->io_hints.written) >
	       context->budget.machine_memory / LARGE_JOB_MEMORY_DIVISOR;
}

static bool should_evict(const struct exec_context *context)
{
	return is_large_job(context) &&
	       context->io_hints.eviction_ns < context->progress.bytes / BYTES_PER_NANOSECOND;
}

/* Starts writeback of the dirty pages of [start, end), and evicts the clean ones. */
static void evict_from_page_cache(struct exec_context *context, const struct file *file,
				  uint64_t start, uint64_t end)
{
	uint64_t start_ns;

	if (!should_evict(context))
		return;
	start_ns = clock_get_nanoseconds();
	(void)posix_fadvise(file->fd, (off_t)start, (off_t)(end - start), POSIX_FADV_DONTNEED);
	context->io_hints.eviction_ns += clock_get_nanoseconds() - start_ns;
}

static int write_and_evict(struct exec_context *context, const struct file *file,
			   struct slice bytes, uint64_t offset, struct sherd_error *err)
{
	uint64_t aligned_end = (offset + bytes.size) / WRITE_EVICTION_INTERVAL_BYTES *
			       WRITE_EVICTION_INTERVAL_BYTES;

	TRY(fs_write(file, bytes.data, bytes.size, offset, err));
	context->io_hints.written += bytes.size;
	if (aligned_end > offset)
		evict_from_page_cache(context, file,
				      aligned_end - MIN(aligned_end, EVICTION_WINDOW_BYTES),
				      aligned_end);
	return 0;
}

/* Allocating many blocks at once is faster than page by page, and makes them contiguous. */
static void preallocate_range(const struct file *file, uint64_t start, uint64_t end)
{
	(void)fallocate(file->fd, FALLOC_FL_KEEP_SIZE, (off_t)start, (off_t)(end - start));
}

int write_with_preallocation(struct exec_context *context, const struct file *file,
			     struct slice bytes, uint64_t offset, struct sherd_error *err)
{
	uint64_t end = offset + bytes.size;
	uint64_t step = CLAMP((uint64_t)1 << (bit_length(end | 1) - 1), PREALLOCATION_MIN_BYTES,
			      PREALLOCATION_MAX_BYTES);

	if (end / step > offset / step)
		preallocate_range(file, offset, end / step * step + step);
	return write_and_evict(context, file, bytes, offset, err);
}

int write_spill_data(struct exec_context *context, const struct file *file, struct slice bytes,
		     uint64_t offset, struct sherd_error *err)
{
	return (is_large_job(context) ? write_with_preallocation
				      : write_and_evict)(context, file, bytes, offset, err);
}

void trim_preallocation(const struct file *file, uint64_t size)
{
	if (size >= PREALLOCATION_MIN_BYTES)
		(void)!ftruncate(file->fd, (off_t)size);
}

int write_with_exact_preallocation(struct exec_context *context, const struct file *file,
				   struct slice bytes, uint64_t offset, struct sherd_error *err)
{
	if (bytes.size >= EXACT_PREALLOCATION_MIN_BYTES)
		preallocate_range(file, offset, offset + bytes.size);
	return write_and_evict(context, file, bytes, offset, err);
}

void advise_sequential_read(const struct file *file, uint64_t size)
{
	if (size > SEQUENTIAL_HINT_MIN_BYTES)
		(void)posix_fadvise(file->fd, 0, 0, POSIX_FADV_SEQUENTIAL);
}

void advise_range_readahead(const struct file *file, struct readahead_range range,
			    size_t range_count, uint64_t offset, uint64_t size)
{
	uint64_t step = MAX(READAHEAD_TOTAL_BYTES / range_count, READAHEAD_MIN_BYTES);
	uint64_t advice_start = offset == range.start ? offset : (offset / step + 2) * step;
	uint64_t advice_end = MIN(((offset + size) / step + 2) * step, range.end);

	if (range_count > KERNEL_READAHEAD_MAX_RANGES && advice_end > advice_start)
		(void)posix_fadvise(file->fd, (off_t)advice_start,
				    (off_t)(advice_end - advice_start), POSIX_FADV_WILLNEED);
}

void evict_consumed_range(struct exec_context *context, const struct file *file,
			  uint64_t start_offset, uint64_t offset, uint64_t size)
{
	uint64_t aligned_end =
		(offset + size) / READ_EVICTION_INTERVAL_BYTES * READ_EVICTION_INTERVAL_BYTES;

	if (aligned_end > offset)
		evict_from_page_cache(context, file,
				      MAX(start_offset, offset / READ_EVICTION_INTERVAL_BYTES *
								READ_EVICTION_INTERVAL_BYTES),
				      aligned_end);
}
