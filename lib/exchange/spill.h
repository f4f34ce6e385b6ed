/*
 * The temporary files of a shuffle buffer: a sequence of spill runs, each with one extent for each
 * bucket and a table of their offsets. Each file holds a range of buckets, so that its cached pages
 * and disk blocks are freed while later buckets are still being read.
 */
#ifndef SHERD_EXCHANGE_SPILL_H
#define SHERD_EXCHANGE_SPILL_H

#include "exchange/buckets.h"
#include "io/io_hints.h"

struct spill_file {
	struct file file;
	uint64_t size;
	atomic_uint_fast64_t unread_bytes;
};

/* Set `context` and zero the rest. */
struct spill {
	struct exec_context *context;
	/* True to use a single file, whose cached pages the next fill overwrites. */
	bool is_short_lived;
	uint32_t bucket_count, buckets_per_file;
	/* files[0] also holds the runs' offset tables. */
	struct spill_file files[SPILL_FILES_MAX];
	struct buffer table_offsets; /* Offset of each run's table in files[0]. */
	struct buffer windows;	     /* Cache of recently read parts of the tables. */
};

static inline size_t spill_get_run_count(const struct spill *spill)
{
	return BUFFER_COUNT(&spill->table_offsets, uint64_t);
}

/* Discards all runs. The spill can be used again. */
void spill_clear(struct spill *spill, bool will_refill);

/* Writes one spill run. Zero-initialize it. */
struct spill_writer {
	const struct spill *spill;
	const struct file *file;
	uint64_t offset; /* File offset of write_buffer. */
	struct buffer write_buffer, starts;
	uint64_t table_offset, file_offsets[SPILL_FILES_MAX];
};

struct bucket_total {
	uint64_t bytes, tuple_count;
};

/*
 * Allocates file space for the bytes that `totals` has gained since the previous run. Not
 * thread-safe. After reading has begun it overallocates, and partly read files stay open until
 * spill_clear().
 */
int spill_allocate_run(struct spill *spill, const struct bucket_total *totals,
		       uint32_t bucket_count, struct spill_writer *writer, struct sherd_error *err);

/*
 * After spill_allocate_run(), any one thread starts each bucket in order, adds that bucket's bytes,
 * and finally finishes the run.
 */
int spill_writer_start_bucket(struct spill_writer *writer, uint32_t bucket,
			      struct sherd_error *err);
int spill_writer_add(struct spill_writer *writer, struct slice bytes, struct sherd_error *err);
int spill_writer_finish(struct spill_writer *writer, struct sherd_error *err);
void spill_writer_release(struct spill_writer *writer);

struct bucket_extent {
	struct spill_file *file;
	uint64_t start, size;
	struct readahead_range spill_run; /* The byte range of the whole run in `file`. */
};

/* Returns the end of the bucket range from `first` that spill_find_extent() can locate at once. */
uint32_t spill_get_extent_end(const struct spill *spill, uint32_t first);

/*
 * Locates buckets [first, end) in run `spill_run`. `end` must not exceed
 * spill_get_extent_end(first). Not thread-safe.
 */
int spill_find_extent(struct spill *spill, size_t spill_run, uint32_t first, uint32_t end,
		      struct bucket_extent *extent, struct sherd_error *err);

/* Hints that `extent` is about to be read, followed by the later extents of its run. */
void spill_prefetch_extent(const struct spill *spill, const struct bucket_extent *extent);

/* Declares that the first `size` bytes of `extent` will not be read again. */
void spill_discard_extent(struct spill *spill, const struct bucket_extent *extent, uint64_t size);

#endif
