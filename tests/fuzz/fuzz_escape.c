/*
 * Fuzzes the --escape transform. Escaped csv must convert to the RFC 4180 encoding of the same
 * fields, and the output for any input must not depend on the sizes of the reads.
 */
#include <ctype.h>

#include "connector/text/csv_escape.h"
#include "tests/fuzz/target.h"

static struct slice unescape_text(struct fixture *fixture, struct slice input, char escape,
				  size_t input_read_size, size_t output_read_size)
{
	struct stream *stream = open_memory_stream(input, input_read_size);
	/* The transform never expands its input. The extra byte lets the last read report EOF. */
	size_t capacity = input.size + 1, size = 0;
	char *output = fixture_alloc(fixture, capacity);

	REQUIRE(unescape_csv_stream(&stream, escape, fixture->err) == 0);
	while (!stream->has_ended) {
		size_t requested_size = MIN(output_read_size, capacity - size), read_size;

		REQUIRE(stream_read(stream, output + size, requested_size, &read_size,
				    fixture->err) == 0);
		size += read_size;
		REQUIRE(read_size <= requested_size && size <= input.size);
	}
	stream_close(stream);
	return (struct slice){ output, size };
}

/* True if a reader could take the byte at `index` and its successor for an escape sequence. */
static bool is_escape_ambiguous(struct slice field, size_t index, char escape)
{
	return index + 1 == field.size || field.data[index + 1] == '"' ||
	       field.data[index + 1] == escape;
}

/* Writes RFC 4180 if `escape` is a quote. If `is_minimal`, doubles only the ambiguous escapes. */
static char *write_quoted_field(char *out, struct slice field, char escape, bool is_minimal)
{
	*out++ = '"';
	for (size_t i = 0; i < field.size; i++) {
		if (field.data[i] == '"' ||
		    (field.data[i] == escape &&
		     (!is_minimal || is_escape_ambiguous(field, i, escape))))
			*out++ = escape;
		*out++ = field.data[i];
	}
	*out++ = '"';
	return out;
}

/* An unquoted field may contain escapes, and a quote directly after a letter or digit. */
static bool can_omit_quotes(struct slice field, char escape)
{
	for (size_t i = 0; i < field.size; i++) {
		char byte = field.data[i];

		if (!isalnum((unsigned char)byte) && byte != escape &&
		    !(byte == '"' && i && isalnum((unsigned char)field.data[i - 1])))
			return false;
	}
	return true;
}

/* Encodes the NUL-separated `fields` as csv with three columns. */
static struct slice encode_fields(struct fixture *fixture, struct slice fields, char escape,
				  bool is_rfc4180, bool is_minimal)
{
	char *start = fixture_alloc(fixture, 3 * fields.size + 3), *out = start;

	for (size_t i = 0; fields.size; i++) {
		struct slice field = consume_prefix(&fields, '\0');

		if (is_minimal && can_omit_quotes(field, escape))
			out = mempcpy(out, field.data, field.size);
		else
			out = write_quoted_field(out, field, is_rfc4180 ? '"' : escape, is_minimal);
		*out++ = i % 3 == 2 ? '\n' : ',';
	}
	return (struct slice){ start, (size_t)(out - start) };
}

void fuzz(struct fixture *fixture, unsigned option_bits, struct slice input)
{
	char escape = option_bits & 1 ? '\\' : '^';
	bool is_minimal = option_bits & 2;
	size_t input_read_size = (option_bits >> 2 & 7) + 1,
	       output_read_size = (option_bits >> 5) + 1;
	struct slice output = unescape_text(fixture, input, escape, SIZE_MAX, SIZE_MAX);
	struct slice escaped = encode_fields(fixture, input, escape, false, is_minimal);
	struct slice expected = encode_fields(fixture, input, escape, true, is_minimal);

	REQUIRE(slice_equal(
		unescape_text(fixture, input, escape, input_read_size, output_read_size), output));
	if (!memchr(input.data, escape, input.size))
		REQUIRE(slice_equal(output, input));
	REQUIRE(slice_equal(
		unescape_text(fixture, escaped, escape, input_read_size, output_read_size),
		expected));
}
