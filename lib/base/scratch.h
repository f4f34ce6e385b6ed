/*
 * A worker's scratch allocator: a stack of buffers that is reset after each morsel.
 *
 * Morsels request the same buffers in the same order, so the buffers stay in the cache and only the
 * first morsel allocates. A worker that needs more than its scratch limit first waits until its
 * morsel is the oldest, so only one worker at a time exceeds the limit. It reserves the excess from
 * the memory account's headroom, and fails if that is refused. Capacity counts, whether or not it
 * is used.
 */
#ifndef SHERD_BASE_SCRATCH_H
#define SHERD_BASE_SCRATCH_H

#include "base/worker_group.h"

/* Callers replace a cheap upper bound on a size with the exact size if it exceeds this. */
constexpr size_t SIZE_ESTIMATE_MAX = MIB;

/* Sets `out` to an empty buffer with a capacity of at least `size` bytes. */
int scratch_alloc_buffer(struct worker *worker, size_t size, struct buffer **out);

/* Allocates `size` uninitialised bytes. `out` is the address of a pointer of any type. */
int scratch_alloc(struct worker *worker, size_t size, void *out);

/* Allocates `count` uninitialised elements and assigns them to `array`. */
#define SCRATCH_ARRAY(worker, array, count) \
	scratch_alloc(worker, (count) * sizeof *(array), &(array))

/* Applies the scratch limit to `bytes` that the caller allocates elsewhere. May wait or fail. */
int scratch_ensure_available(struct worker *worker, size_t bytes);

int scratch_grow(struct worker *worker, struct buffer *buffer, size_t extra_bytes);

static inline int scratch_reserve(struct worker *worker, struct buffer *buffer, size_t extra_bytes)
{
	return buffer_has_capacity(buffer, extra_bytes) ? 0
							: scratch_grow(worker, buffer, extra_bytes);
}

int scratch_append(struct worker *worker, struct buffer *buffer, const void *data, size_t size);

/* Frees a large buffer's memory if the worker exceeds its limit. The buffer remains valid. */
void scratch_discard(struct worker *worker, struct buffer *buffer);

/* scratch_rewind() pops all buffers that were allocated after scratch_mark() returned `mark`. */
static inline struct buffer_stack_node **scratch_mark(const struct worker *worker)
{
	return worker->scratch.top;
}

static inline void scratch_rewind(struct worker *worker, struct buffer_stack_node **mark)
{
	worker->scratch.top = mark;
}

#endif
