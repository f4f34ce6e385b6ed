/* A region allocator for memory and resources that live as long as a job. It is not thread-safe. */
#ifndef SHERD_BASE_ARENA_H
#define SHERD_BASE_ARENA_H

#include "base/error.h"

struct arena {
	struct arena_block *blocks;
	struct arena_cleanup *cleanups;
	size_t bytes;
	size_t limit; /* Allocations fail once `bytes` exceeds this limit; 0 means unlimited. */
};

/* Returns zeroed memory for `count` elements of `size` bytes, or nullptr. */
void *arena_alloc(struct arena *arena, size_t count, size_t size);

/*
 * Returns a zeroed object, or nullptr. arena_release() calls `release` on each such object, in
 * reverse order of allocation.
 */
void *arena_alloc_object(struct arena *arena, size_t size, void (*release)(void *object));

/* Each returns a NUL-terminated string in the arena, or nullptr. */
char *arena_copy_string(struct arena *arena, struct slice text);
PRINTF_LIKE(2, 3) char *arena_printf(struct arena *arena, const char *format, ...);

/* Returns an empty buffer that is released with the arena, or nullptr. */
struct buffer *arena_alloc_buffer(struct arena *arena);

void arena_release(struct arena *arena);

#endif
