/* Maps the buffer's offsets to memory and to its spill file. */
#include "io/spillable_buffer.h"

#include "io/io_hints.h"

int spillable_buffer_reserve(struct spillable_buffer *buffer, size_t size, uint64_t *offset,
			     struct sherd_error *err)
{
	if (!memory_pool_try_reserve(&buffer->context->memory_account.operator_pool,
				     &buffer->reservation, MIN(buffer->size + size, buffer->limit)))
		buffer->limit = buffer->size;
	*offset = buffer->size;
	buffer->size += size;
	TRY(buffer_grow_to(&buffer->memory, buffer->limit, err));
	if (buffer->size > buffer->limit && !buffer->file.is_open)
		return fs_open_spill(&buffer->file, buffer->context->spill_directory, err);
	return 0;
}

static size_t get_in_memory_size(const struct spillable_buffer *buffer, size_t size,
				 uint64_t offset)
{
	return offset < buffer->limit ? MIN(size, buffer->limit - offset) : 0;
}

int spillable_buffer_write(const struct spillable_buffer *buffer, struct slice bytes,
			   uint64_t offset, struct sherd_error *err)
{
	size_t in_memory_size = get_in_memory_size(buffer, bytes.size, offset);

	if (in_memory_size)
		memcpy(buffer->memory.data + offset, bytes.data, in_memory_size);
	return write_spill_data(buffer->context, &buffer->file, slice_skip(bytes, in_memory_size),
				offset + in_memory_size - buffer->limit, err);
}

int spillable_buffer_read(const struct spillable_buffer *buffer, void *to, size_t size,
			  uint64_t offset, struct sherd_error *err)
{
	size_t in_memory_size = get_in_memory_size(buffer, size, offset);

	if (in_memory_size)
		memcpy(to, buffer->memory.data + offset, in_memory_size);
	return fs_read_exactly(&buffer->file, (char *)to + in_memory_size, size - in_memory_size,
			       offset + in_memory_size - buffer->limit, err);
}

void spillable_buffer_release(struct spillable_buffer *buffer)
{
	buffer_release(&buffer->memory);
	memory_reservation_release(&buffer->reservation);
	fs_close(&buffer->file);
	buffer->size = 0;
}
