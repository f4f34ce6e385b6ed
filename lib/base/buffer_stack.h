/* A stack of reusable buffers. A popped buffer keeps its memory for the next push. */
#ifndef SHERD_BASE_BUFFER_STACK_H
#define SHERD_BASE_BUFFER_STACK_H

#include "base/buffer.h"

struct buffer_stack_node {
	struct buffer buffer;
	struct buffer_stack_node *next;
};

/* To initialise, zero the struct and call buffer_stack_reset(). */
struct buffer_stack {
	struct buffer_stack_node *bottom, **top;
	size_t bytes; /* Total capacity of all buffers, including popped ones. */
};

/* Pushes and returns an empty buffer, or returns nullptr if out of memory. */
struct buffer *buffer_stack_push(struct buffer_stack *stack);

int buffer_stack_grow(struct buffer_stack *stack, struct buffer *buffer, size_t capacity,
		      struct sherd_error *err);
void buffer_stack_release_buffer(struct buffer_stack *stack, struct buffer *buffer);

/* Frees the memory of the buffers above the top of the stack. */
void buffer_stack_release_unused(struct buffer_stack *stack);

/* Pops all buffers, and frees their memory if it exceeds `max_retained_bytes`. */
void buffer_stack_reset(struct buffer_stack *stack, size_t max_retained_bytes);
void buffer_stack_free(struct buffer_stack *stack);

#endif
