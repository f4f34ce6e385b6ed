/* A byte buffer whose first `limit` bytes are in memory, and the rest in a spill file. */
#ifndef SHERD_IO_SPILLABLE_BUFFER_H
#define SHERD_IO_SPILLABLE_BUFFER_H

#include "base/exec_context.h"
#include "base/posix_file.h"

/* To initialise: set `context` and `limit`, and zero the other members. */
struct spillable_buffer {
	struct exec_context *context;
	atomic_size_t limit; /* Lowered to `size` if the memory account refuses more. */
	struct buffer memory;
	struct file file;
	uint64_t size;
	struct memory_reservation reservation;
};

/*
 * Reserves `size` bytes at the end and sets `*offset`. Not thread-safe, but threads may then write
 * and read their own ranges concurrently.
 */
int spillable_buffer_reserve(struct spillable_buffer *buffer, size_t size, uint64_t *offset,
			     struct sherd_error *err);
int spillable_buffer_write(const struct spillable_buffer *buffer, struct slice bytes,
			   uint64_t offset, struct sherd_error *err);
int spillable_buffer_read(const struct spillable_buffer *buffer, void *to, size_t size,
			  uint64_t offset, struct sherd_error *err);

/* Frees the content. The buffer remains usable. */
void spillable_buffer_release(struct spillable_buffer *buffer);

#endif
