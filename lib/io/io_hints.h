/*
 * Bulk file I/O with kernel hints (preallocation, readahead, eviction) that change no result.
 *
 * A large job evicts its output from the page cache as fast as the disk writes it. The job then
 * reuses the same few pages, and displaces neither its input nor other programs' files.
 */
#ifndef SHERD_IO_IO_HINTS_H
#define SHERD_IO_IO_HINTS_H

#include "base/exec_context.h"
#include "base/posix_file.h"

/* Writes `bytes` at `offset`, and preallocates up to 16 MiB past the end of the file. */
int write_with_preallocation(struct exec_context *context, const struct file *file,
			     struct slice bytes, uint64_t offset, struct sherd_error *err);
/*
 * Frees the preallocated space of a complete file. The caller passes `size`, because a shared file
 * system may report a stale one.
 */
void trim_preallocation(const struct file *file, uint64_t size);

/*
 * Like write_with_preallocation(), but preallocates only for a large job: a small job's spill never
 * leaves the page cache, and allocated blocks are slow to free.
 */
int write_spill_data(struct exec_context *context, const struct file *file, struct slice bytes,
		     uint64_t offset, struct sherd_error *err);

/* Preallocates only the range that it writes, for outputs that consist of many files. */
int write_with_exact_preallocation(struct exec_context *context, const struct file *file,
				   struct slice bytes, uint64_t offset, struct sherd_error *err);

/* Advises the kernel that `file`, of `size` bytes, will be read sequentially. */
void advise_sequential_read(const struct file *file, uint64_t size);

struct readahead_range {
	uint64_t start, end;
};

/*
 * Call before reading `size` bytes at `offset` of `range`, one of `range_count` ranges that are
 * read concurrently.
 */
void advise_range_readahead(const struct file *file, struct readahead_range range,
			    size_t range_count, uint64_t offset, uint64_t size);

/* Call after the last read of `size` bytes at `offset`, in a scan that began at `start_offset`. */
void evict_consumed_range(struct exec_context *context, const struct file *file,
			  uint64_t start_offset, uint64_t offset, uint64_t size);

#endif
