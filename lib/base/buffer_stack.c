/* The buffer stack, as a linked list whose nodes are never unlinked before buffer_stack_free(). */
#include "base/buffer_stack.h"

#include <stdlib.h>

struct buffer *buffer_stack_push(struct buffer_stack *stack)
{
	struct buffer_stack_node *top = *stack->top ? *stack->top : calloc(1, sizeof *top);

	if (!top)
		return nullptr;
	*stack->top = top;
	stack->top = &top->next;
	top->buffer.size = 0;
	return &top->buffer;
}

int buffer_stack_grow(struct buffer_stack *stack, struct buffer *buffer, size_t capacity,
		      struct sherd_error *err)
{
	size_t old_capacity = buffer->capacity;

	TRY(buffer_grow_to(buffer, capacity, err));
	stack->bytes += buffer->capacity - old_capacity;
	return 0;
}

void buffer_stack_release_buffer(struct buffer_stack *stack, struct buffer *buffer)
{
	stack->bytes -= buffer->capacity;
	buffer_release(buffer);
}

void buffer_stack_release_unused(struct buffer_stack *stack)
{
	for (struct buffer_stack_node *unused = *stack->top; unused; unused = unused->next)
		buffer_stack_release_buffer(stack, &unused->buffer);
}

void buffer_stack_reset(struct buffer_stack *stack, size_t max_retained_bytes)
{
	stack->top = &stack->bottom;
	if (stack->bytes > max_retained_bytes)
		buffer_stack_release_unused(stack);
}

void buffer_stack_free(struct buffer_stack *stack)
{
	while (stack->bottom) {
		struct buffer_stack_node *next = stack->bottom->next;

		buffer_release(&stack->bottom->buffer);
		free(stack->bottom);
		stack->bottom = next;
	}
}
