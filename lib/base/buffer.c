/* Buffer growth: realloc() for small capacities, mmap() and mremap() for large ones. */
#include "base/buffer.h"

#include <stdlib.h>
#include <sys/mman.h>

constexpr size_t MAPPED_BYTES_MIN = 64 * KIB;
/* One written byte can make a 2 MiB huge page resident, so only large buffers use them. */
constexpr size_t HUGE_PAGE_BUFFER_BYTES_MIN = 8 * MIB;

static char *grow_mapping(const struct buffer *buffer, size_t capacity)
{
	bool was_mapped = buffer->capacity >= MAPPED_BYTES_MIN;
	char *data = was_mapped ? mremap(buffer->data, buffer->capacity + BUFFER_PADDING,
					 capacity + BUFFER_PADDING, MREMAP_MAYMOVE)
				: mmap(nullptr, capacity + BUFFER_PADDING, PROT_READ | PROT_WRITE,
				       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (data == MAP_FAILED)
		return nullptr;
	(void)madvise(data, capacity + BUFFER_PADDING,
		      capacity >= HUGE_PAGE_BUFFER_BYTES_MIN ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
	if (!was_mapped && buffer->data) {
		memcpy(data, buffer->data, buffer->capacity);
		free(buffer->data);
	}
	return data;
}

int buffer_grow_to(struct buffer *buffer, size_t capacity, struct sherd_error *err)
{
	char *data;

	if (buffer->data && capacity <= buffer->capacity)
		return 0;
	if (capacity > SIZE_MAX / 2)
		return fail_no_memory(err);
	data = capacity < MAPPED_BYTES_MIN ? realloc(buffer->data, capacity + BUFFER_PADDING)
					   : grow_mapping(buffer, capacity);
	if (!data)
		return fail_no_memory(err);
	buffer->data = data;
	buffer->capacity = capacity;
	return 0;
}

int buffer_append(struct buffer *buffer, const void *data, size_t size, struct sherd_error *err)
{
	TRY(buffer_reserve(buffer, size, err));
	if (size)
		memcpy(buffer_end(buffer), data, size);
	buffer->size += size;
	return 0;
}

int buffer_extend_zeroed(struct buffer *buffer, size_t size, struct sherd_error *err)
{
	size_t extra_bytes = size - MIN(size, buffer->size);

	TRY(buffer_reserve(buffer, extra_bytes, err));
	memset(buffer_end(buffer), 0, extra_bytes);
	buffer->size += extra_bytes;
	return 0;
}

void buffer_release(struct buffer *buffer)
{
	if (buffer->capacity >= MAPPED_BYTES_MIN)
		(void)munmap(buffer->data, buffer->capacity + BUFFER_PADDING);
	else
		free(buffer->data);
	*buffer = (struct buffer){};
}
