/* Fuzzes decompression. The output must not depend on how many bytes each read delivers. */
#include "io/content.h"
#include "io/decompress.h"
#include "tests/fuzz/target.h"

constexpr size_t OUTPUT_BYTES_MAX = MIB;

/* Returns whether all of `input` was decoded into `output`. */
static bool decode_input(struct slice input, enum codec codec, size_t chunk_size,
			 struct buffer *output)
{
	struct exec_context context = { .memory_account.headroom_pool.limit = 16 * MIB };
	struct stream *stream = open_memory_stream(input, chunk_size);
	struct sherd_error err;
	bool is_complete;
	int rc;

	REQUIRE(buffer_grow_to(output, OUTPUT_BYTES_MAX, &err) == 0);
	rc = decompress_stream(&stream, codec, (struct decoder_memory){ .context = &context },
			       &err);
	while (rc == 0 && !stream->has_ended && output->size < OUTPUT_BYTES_MAX) {
		size_t size;

		rc = stream_read(stream, buffer_end(output), OUTPUT_BYTES_MAX - output->size, &size,
				 &err);
		output->size += size;
	}
	is_complete = rc == 0 && stream->has_ended;
	stream_close(stream);
	REQUIRE(!context.memory_account.headroom_pool.reserved_bytes);
	return is_complete;
}

void fuzz(struct fixture *, unsigned option_bits, struct slice input)
{
	enum codec codec = codec_from_magic(input);
	struct buffer unchunked = {}, chunked = {};
	struct sherd_error err;

	(void)content_check_signature("input", input, &err);
	(void)content_check_text("input", input, &err);
	(void)estimate_decoder_memory(input);
	if (codec && decode_input(input, codec, SIZE_MAX, &unchunked) &&
	    decode_input(input, codec, option_bits + 1, &chunked))
		REQUIRE(slice_equal(buffer_slice(&unchunked), buffer_slice(&chunked)));
	buffer_release(&unchunked);
	buffer_release(&chunked);
}
