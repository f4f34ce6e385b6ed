/* Vectorized UTF-8 validation, and replacement of invalid bytes. */
#include "data/valid_utf8.h"

#include "base/text.h"

typedef unsigned char byte_vector [[gnu::vector_size(16)]];

bool is_ascii(struct slice text)
{
	size_t offset = 0;

	while (offset + 8 <= text.size && !(load_le64(text.data + offset) & NON_ASCII_BITS))
		offset += 8;
	while (offset < text.size && (unsigned char)text.data[offset] < 0x80)
		offset++;
	return offset == text.size;
}

/* For each byte of `current`, the byte that is `distance` before it. */
#define PRECEDING(previous, current, distance) \
	(SLIDE(previous, (byte_vector){}, 16 - (distance)) | \
	 SLIDE((byte_vector){}, current, 16 - (distance)))
#define SLIDE(low, high, i) \
	__builtin_shufflevector(low, high, i, (i) + 1, (i) + 2, (i) + 3, (i) + 4, (i) + 5, \
				(i) + 6, (i) + 7, (i) + 8, (i) + 9, (i) + 10, (i) + 11, (i) + 12, \
				(i) + 13, (i) + 14, (i) + 15)

/* Each lane is non-zero if its byte cannot follow the three before it. */
static ALWAYS_INLINE byte_vector find_errors(byte_vector previous, byte_vector bytes)
{
	byte_vector before = PRECEDING(previous, bytes, 1);
	auto must_continue = (before >= 0xc0) | (PRECEDING(previous, bytes, 2) >= 0xe0) |
			     (PRECEDING(previous, bytes, 3) >= 0xf0);
	auto is_overlong = ((bytes & 0xfe) == 0xc0) | ((before == 0xe0) & (bytes <= 0x9f)) |
			   ((before == 0xf0) & (bytes <= 0x8f));
	auto is_out_of_range = (bytes >= 0xf5) | ((before == 0xf4) & (bytes >= 0x90)) |
			       ((before == 0xed) & (bytes >= 0xa0));

	return (byte_vector)((must_continue ^ ((bytes & 0xc0) == 0x80)) | is_overlong |
			     is_out_of_range);
}

static bool is_valid_utf8(struct slice text)
{
	const byte_vector indexes = { 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15 };
	byte_vector previous = {}, errors = {}, bytes;

	for (; text.size >= sizeof bytes; text = slice_skip(text, sizeof bytes)) {
		memcpy(&bytes, text.data, sizeof bytes);
		errors |= find_errors(previous, bytes);
		previous = bytes;
	}
	/* The last vector ends with at least one zero, which exposes a truncated character. */
	memcpy(&bytes, text.data, sizeof bytes);
	errors |= find_errors(previous, bytes & (byte_vector)(indexes < (unsigned char)text.size));
	return !(load_le64(&errors) | load_le64((char *)&errors + 8));
}

static size_t count_leading_valid_bytes(struct slice text)
{
	size_t offset = 0, length;
	uint32_t code;

	while (offset < text.size && (length = utf8_decode(slice_skip(text, offset), &code)) &&
	       !is_surrogate(code))
		offset += length;
	return offset;
}

int replace_invalid_utf8(struct slice *text, struct worker *worker)
{
	struct buffer *copy;

	if (is_valid_utf8(*text))
		return 0;
	TRY(scratch_alloc_buffer(worker, text->size, &copy));
	for (struct slice rest = *text;;) {
		size_t valid_size = count_leading_valid_bytes(rest);

		TRY(scratch_append(worker, copy, rest.data, valid_size));
		if (valid_size == rest.size)
			break;
		TRY(scratch_append(worker, copy, UTF8_REPLACEMENT, strlen(UTF8_REPLACEMENT)));
		rest = slice_skip(rest, valid_size + 1);
	}
	*text = buffer_slice(copy);
	return 0;
}
