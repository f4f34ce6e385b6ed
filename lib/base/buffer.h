/*
 * A growable byte array. Large buffers use mmap(), because glibc would keep freed memory resident.
 */
#ifndef SHERD_BASE_BUFFER_H
#define SHERD_BASE_BUFFER_H

#include "base/error.h"

struct buffer {
	char *data;
	size_t size;
	size_t capacity; /* Excludes the BUFFER_PADDING bytes that follow. */
};

/* The element count and the elements of a buffer that is used as an array of `type`. */
#define BUFFER_COUNT(buffer, type) ((buffer)->size / sizeof(type))
#define BUFFER_ITEMS(buffer, type) ((type *)(void *)(buffer)->data)

/* Grows to exactly `capacity`, if that is larger. Untouched pages are not resident. */
int buffer_grow_to(struct buffer *buffer, size_t capacity, struct sherd_error *err);

/* Returns a capacity for `extra_bytes` additional bytes that makes appending amortised O(1). */
static inline size_t buffer_get_next_capacity(const struct buffer *buffer, size_t extra_bytes)
{
	return MAX(buffer->size + extra_bytes, buffer->capacity + buffer->capacity / 2);
}

static inline bool buffer_has_capacity(const struct buffer *buffer, size_t extra_bytes)
{
	return buffer->data && extra_bytes <= buffer->capacity - buffer->size;
}

static inline int buffer_reserve(struct buffer *buffer, size_t extra_bytes, struct sherd_error *err)
{
	if (buffer_has_capacity(buffer, extra_bytes))
		return 0;
	return buffer_grow_to(buffer, buffer_get_next_capacity(buffer, extra_bytes), err);
}

int buffer_append(struct buffer *buffer, const void *data, size_t size, struct sherd_error *err);

/* Appends zero bytes until the buffer has at least `size` bytes. */
int buffer_extend_zeroed(struct buffer *buffer, size_t size, struct sherd_error *err);

/* Frees the memory. The buffer remains valid and empty. */
void buffer_release(struct buffer *buffer);

static inline char *buffer_end(const struct buffer *buffer)
{
	return buffer->data + buffer->size;
}

static inline struct slice buffer_slice(const struct buffer *buffer)
{
	return (struct slice){ buffer->data, buffer->size };
}

#endif
