/* The libFuzzer entry point, and the helpers that fuzz targets share. */
#include "tests/fuzz/target.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct fixture fixture;

	if (!size)
		return 0;
	fixture_open(&fixture);
	fuzz(&fixture, data[0],
	     fixture_copy(&fixture, (struct slice){ (const char *)data + 1, size - 1 }));
	fixture_close(&fixture);
	return 0;
}

struct slice consume_prefix(struct slice *input, char delimiter)
{
	const char *end = memchr(input->data, delimiter, input->size);
	struct slice prefix = { input->data, end ? (size_t)(end - input->data) : input->size };

	*input = slice_skip(*input, prefix.size + (end != nullptr));
	return prefix;
}

struct memory_stream {
	struct stream stream;
	struct slice remaining;
	size_t chunk_size;
};

static int read_memory(struct stream *stream, char *to, size_t size, size_t *read_size,
		       struct sherd_error *)
{
	struct memory_stream *self = (struct memory_stream *)stream;

	size = MIN(MIN(size, self->chunk_size), self->remaining.size);
	memcpy(to, self->remaining.data, size);
	self->remaining = slice_skip(self->remaining, size);
	*read_size += size;
	return size ? 0 : STREAM_END;
}

static void release_memory(struct stream *)
{
}

struct stream *open_memory_stream(struct slice data, size_t chunk_size)
{
	static const struct stream_type type = { .read = read_memory, .release = release_memory };
	struct memory_stream *self = stream_new(&type, sizeof *self, "input");

	REQUIRE(self);
	self->remaining = data;
	self->chunk_size = chunk_size;
	return &self->stream;
}
