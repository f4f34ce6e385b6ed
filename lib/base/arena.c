/* Bump allocation from a list of blocks, with a list of destructors. */
#include "base/arena.h"

#include <stdalign.h>
#include <stdarg.h>
#include <stdckdint.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/buffer.h"

constexpr size_t BLOCK_BYTES = 16 * KIB;

struct arena_block {
	struct arena_block *next;
	size_t used, capacity;
	alignas(max_align_t) char data[];
};

struct arena_cleanup {
	struct arena_cleanup *next;
	void (*release)(void *object);
	alignas(max_align_t) char object[];
};

void *arena_alloc(struct arena *arena, size_t count, size_t size)
{
	struct arena_block *block = arena->blocks;

	if (ckd_mul(&size, count, size) || size > SIZE_MAX / 2 ||
	    (arena->limit && arena->bytes > arena->limit))
		return nullptr;
	size = divide_round_up(size, alignof(max_align_t)) * alignof(max_align_t);
	if (!block || size > block->capacity - block->used) {
		size_t capacity = MAX(size, BLOCK_BYTES);

		block = calloc(1, sizeof *block + capacity + BUFFER_PADDING);
		if (!block)
			return nullptr;
		block->next = arena->blocks;
		block->capacity = capacity;
		arena->blocks = block;
		arena->bytes += capacity;
	}
	block->used += size;
	return block->data + block->used - size;
}

void *arena_alloc_object(struct arena *arena, size_t size, void (*release)(void *object))
{
	struct arena_cleanup *cleanup = arena_alloc(arena, 1, sizeof *cleanup + size);

	if (!cleanup)
		return nullptr;
	cleanup->next = arena->cleanups;
	cleanup->release = release;
	arena->cleanups = cleanup;
	return cleanup->object;
}

char *arena_copy_string(struct arena *arena, struct slice text)
{
	char *copy = arena_alloc(arena, 1, text.size + 1);

	if (copy && text.size)
		memcpy(copy, text.data, text.size);
	return copy;
}

char *arena_printf(struct arena *arena, const char *format, ...)
{
	va_list args;
	char *text, *copy;
	int length;

	va_start(args, format);
	length = vasprintf(&text, format, args);
	va_end(args);
	if (length < 0)
		return nullptr;
	copy = arena_copy_string(arena, (struct slice){ text, (size_t)length });
	free(text);
	return copy;
}

static void release_buffer_object(void *buffer)
{
	buffer_release(buffer);
}

struct buffer *arena_alloc_buffer(struct arena *arena)
{
	return arena_alloc_object(arena, sizeof(struct buffer), release_buffer_object);
}

void arena_release(struct arena *arena)
{
	for (struct arena_cleanup *cleanup = arena->cleanups; cleanup; cleanup = cleanup->next)
		if (cleanup->release)
			cleanup->release(cleanup->object);
	while (arena->blocks) {
		struct arena_block *next = arena->blocks->next;

		free(arena->blocks);
		arena->blocks = next;
	}
	*arena = (struct arena){};
}
