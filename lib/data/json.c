/* A validating JSON parser that scans strings with SIMD bitmaps, and a JSON string writer. */
#include "data/json.h"

#include "base/text.h"
#include "data/scan.h"

#define INCOMPLETE_VALUE \
	"the line ends in the middle of a value; it is truncated, or the input is indented JSON " \
	"or a multi-line array, and jsonl requires one value per line"

int json_init(struct json *json, struct worker *worker, struct slice bytes)
{
	*json = (struct json){ .base = bytes.data, .size = bytes.size };
	TRY(SCRATCH_ARRAY(worker, json->bitmap, bytes.size / 64 + 2));
	TRY(SCRATCH_ARRAY(worker, json->skip_stops, bytes.size / 64 + 1));
	json->bitmap[bytes.size / 64] = json->bitmap[bytes.size / 64 + 1] = 0;
	json->skip_stops[bytes.size / 64] = 0;
	get_scanner()->fill_json_bitmaps(bytes.data, bytes.size, json->bitmap, json->skip_stops);
	if (bytes.size > SIZE_ESTIMATE_MAX && !memchr(bytes.data, '\\', bytes.size))
		bytes.size = 0;
	return scratch_alloc_buffer(worker, bytes.size, &json->unescaped);
}

void json_start(struct json *json, struct slice text)
{
	json->cursor = text.data;
	json->end = text.data + text.size;
	json->error_message = nullptr;
}

static bool set_syntax_error(struct json *json, const char *message)
{
	if (!json->error_message)
		json->error_message = json->cursor >= json->end ? INCOMPLETE_VALUE : message;
	json->cursor = json->end;
	return false;
}

/* Skips whitespace and returns the next byte, or NUL at the end of the text. */
static ALWAYS_INLINE char peek_token(struct json *json)
{
	for (; json->cursor < json->end; json->cursor++)
		if (*json->cursor > ' ' ||
		    !(is_blank(*json->cursor) || *json->cursor == '\r' || *json->cursor == '\n'))
			return *json->cursor;
	return '\0';
}

static ALWAYS_INLINE bool accept_token(struct json *json, char expected)
{
	if (peek_token(json) != expected)
		return false;
	json->cursor++;
	return true;
}

/* Returns the first byte from `from` on that `bitmap` marks, or a pointer >= json->end if none. */
static ALWAYS_INLINE const char *find_next_marked(const struct json *json, const uint64_t *bitmap,
						  const char *from)
{
	size_t offset = (size_t)(from - json->base), end = (size_t)(json->end - json->base);
	uint64_t bits = bitmap[offset / 64] >> (offset % 64);

	while (!bits) {
		offset = (offset | 63) + 1;
		if (offset >= end)
			return json->end;
		bits = bitmap[offset / 64];
	}
	return json->base + offset + __builtin_ctzll(bits);
}

static bool parse_code_unit(const char *cursor, const char *end, uint32_t *code)
{
	*code = 0;
	if (end - cursor < 6 || cursor[0] != '\\' || cursor[1] != 'u')
		return false;
	for (int i = 2; i < 6; i++) {
		int lower = cursor[i] | 0x20;

		if (!is_digit(cursor[i]) && (lower < 'a' || lower > 'f'))
			return false;
		*code = *code << 4 |
			(uint32_t)(is_digit(cursor[i]) ? cursor[i] - '0' : lower - 'a' + 10);
	}
	return true;
}

/* Maps the byte after a backslash to the byte that it denotes, or to 0 if there is none. */
static const char unescaped_bytes[256] = {
	['"'] = '"',  ['\\'] = '\\', ['/'] = '/',  ['b'] = '\b',
	['f'] = '\f', ['n'] = '\n',  ['r'] = '\r', ['t'] = '\t',
};

/*
 * Decodes the \u escape or surrogate pair at `cursor`. Returns its length, or 0 if it is invalid.
 */
static size_t parse_unicode_escape(const char *cursor, const char *end, uint32_t *code)
{
	uint32_t low;

	if (!parse_code_unit(cursor, end, code))
		return 0;
	if (*code >> 10 != 0xd800 >> 10 || !parse_code_unit(cursor + 6, end, &low) ||
	    low >> 10 != 0xdc00 >> 10)
		return 6;
	*code = 0x10000 + ((*code & 0x3ff) << 10 | (low & 0x3ff));
	return 12;
}

/*
 * Parses a string that has escapes. Each iteration copies up to the next escape or 63 bytes,
 * without branching on which came first, because escape positions are unpredictable.
 */
static struct value parse_escaped_string(struct json *json, const char *start)
{
	const char *base = json->base;
	const uint64_t *bitmap = json->bitmap;
	char *copy = buffer_end(json->unescaped), *to = copy;
	size_t offset = (size_t)(start - base), end = (size_t)(json->end - base);

	while (offset < end) {
		uint64_t bits = bitmap[offset / 64] >> offset % 64 |
				bitmap[offset / 64 + 1] << 1 << (63 - offset % 64);
		size_t plain_length = (size_t)__builtin_ctzll(bits | (uint64_t)1 << 63),
		       is_special = plain_length < 63, is_simple, length;
		uint32_t code;

		memcpy(to, base + offset, 64);
		to += plain_length;
		offset += plain_length;
		*to = unescaped_bytes[(unsigned char)base[offset + 1]];
		is_simple = (base[offset] != '"') & (*to != 0);
		if (LIKELY(plain_length + 63 * is_simple >= 63)) {
			to += is_special;
			offset += 2 * is_special;
			continue;
		}
		if (offset >= end)
			break;
		json->cursor = base + offset + 1;
		if (base[offset] == '"')
			return make_text_value(copy, to);
		length = parse_unicode_escape(base + offset, json->end, &code);
		if (!length) {
			set_syntax_error(json, "invalid escape sequence in a string");
			return make_null_value();
		}
		json->has_lone_surrogate |= is_surrogate(code);
		to = utf8_encode(to, code);
		offset += length;
	}
	json->cursor = json->end;
	set_syntax_error(json, nullptr);
	return make_null_value();
}

/* Parses the string at the cursor. An unescaped copy is valid until the next string is parsed. */
static ALWAYS_INLINE struct value parse_string(struct json *json)
{
	const char *start = json->cursor + 1,
		   *special = find_next_marked(json, json->bitmap, start);

	if (special >= json->end) {
		json->cursor = json->end;
		set_syntax_error(json, nullptr);
		return make_null_value();
	}
	if (*special == '\\')
		return parse_escaped_string(json, start);
	json->cursor = special + 1;
	return make_text_value(start, special);
}

static bool skip_digits(struct json *json)
{
	const char *start = json->cursor;

	while (json->cursor < json->end && is_digit(*json->cursor))
		json->cursor++;
	return json->cursor > start;
}

static bool skip_byte(struct json *json, char expected, char alternative)
{
	bool found = json->cursor < json->end &&
		     (*json->cursor == expected || *json->cursor == alternative);

	json->cursor += found;
	return found;
}

static bool skip_number(struct json *json)
{
	skip_byte(json, '-', '-');
	if (!skip_byte(json, '0', '0') && !skip_digits(json))
		return false;
	if (skip_byte(json, '.', '.') && !skip_digits(json))
		return false;
	if (!skip_byte(json, 'e', 'E'))
		return true;
	skip_byte(json, '+', '-');
	return skip_digits(json);
}

static bool skip_literal(struct json *json)
{
	/* NaN and the infinities are not JSON, but Python writes them. */
	static const char *const words[] = {
		"true", "false", "null", "NaN", "Infinity", "-Infinity"
	};
	struct slice rest = { json->cursor, (size_t)(json->end - json->cursor) };
	bool found = skip_number(json);
	char next;

	for (size_t i = 0; !found && i < COUNT_OF(words); i++) {
		found = slice_starts_with(rest, slice_from_string(words[i]));
		json->cursor = rest.data + (found ? strlen(words[i]) : 0);
	}
	if (!found)
		return set_syntax_error(json, "expected a value");
	rest.data = json->cursor;
	next = peek_token(json);
	if (next && next != ',' && next != ']' && next != '}')
		return set_syntax_error(json, "unexpected text after a value");
	json->cursor = rest.data;
	return true;
}

/* Consumes the comma before a container's next item, or its closing bracket and returns false. */
static ALWAYS_INLINE bool advance_to_item(struct json *json, bool is_first, char closing_bracket)
{
	if (accept_token(json, closing_bracket))
		return false;
	return is_first || accept_token(json, ',') || set_syntax_error(json, "expected a comma");
}

static ALWAYS_INLINE bool advance_to_member(struct json *json, bool is_first, struct slice *name,
					    struct slice *raw_name)
{
	if (!advance_to_item(json, is_first, '}'))
		return false;
	if (peek_token(json) != '"')
		return set_syntax_error(json, "expected a member name");
	raw_name->data = json->cursor;
	*name = value_to_slice(parse_string(json));
	raw_name->size = (size_t)(json->cursor - raw_name->data);
	return accept_token(json, ':') || set_syntax_error(json, "expected a colon");
}

bool json_next_member(struct json *json, bool is_first, struct slice *name, struct slice *raw_name)
{
	if (is_first && !accept_token(json, '{'))
		return set_syntax_error(json, "expected an object");
	return advance_to_member(json, is_first, name, raw_name);
}

/* Validates escapes without unescaping them, so the last parsed member name stays valid. */
static ALWAYS_INLINE void skip_string(struct json *json)
{
	const char *special = find_next_marked(json, json->skip_stops, json->cursor + 1);

	while (special < json->end && *special != '"') {
		const char *backslash = special - 1;
		uint32_t code;
		size_t length = unescaped_bytes[(unsigned char)*special]
					? 2
					: parse_unicode_escape(backslash, json->end, &code);

		if (!length) {
			json->cursor = special;
			set_syntax_error(json, "invalid escape sequence in a string");
			return;
		}
		special = find_next_marked(json, json->skip_stops,
					   MIN(backslash + length, json->end));
	}
	json->cursor = MIN(special + 1, json->end);
	if (special >= json->end)
		set_syntax_error(json, nullptr);
}

static void skip_value(struct json *json, size_t depth)
{
	char first_byte = peek_token(json);
	struct slice name, raw_name;

	if (first_byte == '"') {
		skip_string(json);
	} else if (first_byte != '{' && first_byte != '[') {
		skip_literal(json);
	} else if (depth >= JSON_DEPTH_MAX) {
		set_syntax_error(json, "nesting depth exceeds 1,024");
	} else {
		json->cursor++;
		for (bool is_first = true;
		     first_byte == '[' ? advance_to_item(json, is_first, ']')
				       : advance_to_member(json, is_first, &name, &raw_name);
		     is_first = false)
			skip_value(json, depth + 1);
	}
}

struct slice json_read_raw_value(struct json *json)
{
	const char *start;

	peek_token(json);
	start = json->cursor;
	skip_value(json, 0);
	return (struct slice){ start, (size_t)(json->cursor - start) };
}

void json_expect_end(struct json *json)
{
	peek_token(json);
	if (json->cursor < json->end)
		set_syntax_error(json, "unexpected text after the top-level value");
}

static void evaluate_queries(struct json *json, struct json_query **queries, size_t query_count,
			     size_t depth);

/* Moves the queries that select the member `name`, or else the element `index`, to the front. */
static ALWAYS_INLINE size_t partition_queries(struct json_query **queries, size_t query_count,
					      size_t depth, const struct slice *name,
					      uint64_t index)
{
	size_t match_count = 0;

	for (size_t i = 0; i < query_count; i++) {
		struct json_query *query = queries[i];
		const struct json_step *step;

		if (query->depth == depth)
			continue;
		step = depth ? &query->later_steps[depth - 1] : &query->first_step;
		if (name ? name->size != step->name.size ||
				    !bytes_equal(name->data, step->name.data, name->size)
			 : index != step->index)
			continue;
		/* A duplicate member replaces all that the previous one contained. */
		query->is_found = false;
		queries[i] = queries[match_count];
		queries[match_count++] = query;
	}
	return match_count;
}

static ALWAYS_INLINE void evaluate_children(struct json *json, struct json_query **queries,
					    size_t query_count, size_t depth, bool is_object)
{
	struct slice name = {}, raw_name;

	json->cursor++;
	for (uint64_t index = 0; is_object ? advance_to_member(json, !index, &name, &raw_name)
					   : advance_to_item(json, !index, ']');
	     index++) {
		size_t match_count = partition_queries(queries, query_count, depth,
						       is_object ? &name : nullptr, index);

		if (match_count)
			evaluate_queries(json, queries, match_count, depth + 1);
		else
			skip_value(json, depth + 1);
	}
}

/* Consumes the next value, which the first `depth` steps of every query select. */
static void evaluate_queries(struct json *json, struct json_query **queries, size_t query_count,
			     size_t depth)
{
	char first_byte = peek_token(json);
	const char *start = json->cursor;
	bool has_lone_surrogate = false;
	struct value value;

	if (first_byte == '"') {
		json->has_lone_surrogate = false;
		value = parse_string(json);
		has_lone_surrogate = json->has_lone_surrogate;
		if (value.data == buffer_end(json->unescaped))
			json->unescaped->size += value.size;
	} else {
		if (first_byte == '{' && depth < JSON_DEPTH_MAX)
			evaluate_children(json, queries, query_count, depth, true);
		else if (first_byte == '[' && depth < JSON_DEPTH_MAX)
			evaluate_children(json, queries, query_count, depth, false);
		else
			skip_value(json, depth);
		value = first_byte == 'n' ? make_null_value()
					  : make_literal_value(start, json->cursor);
	}
	for (size_t i = 0; i < query_count; i++) {
		if (queries[i]->depth != depth)
			continue;
		queries[i]->is_found = true;
		queries[i]->has_lone_surrogate = has_lone_surrogate;
		queries[i]->value = value;
	}
}

static void clear_results(struct json_query **queries, size_t query_count)
{
	for (size_t i = 0; i < query_count; i++)
		queries[i]->is_found = false;
}

void json_run_queries(struct json *json, struct json_query **queries, size_t query_count)
{
	clear_results(queries, query_count);
	evaluate_queries(json, queries, query_count, 0);
	json_expect_end(json);
	if (UNLIKELY(json->error_message))
		clear_results(queries, query_count);
}

static char *write_escape(char *to, uint32_t code)
{
	static const char letters['\\' + 1] = {
		['"'] = '"',  ['\\'] = '\\', ['\b'] = 'b', ['\f'] = 'f',
		['\n'] = 'n', ['\r'] = 'r',  ['\t'] = 't',
	};

	*to++ = '\\';
	if (code < sizeof letters && letters[code]) {
		*to++ = letters[code];
		return to;
	}
	*to++ = 'u';
	for (int shift = 12; shift >= 0; shift -= 4)
		*to++ = "0123456789abcdef"[(code >> shift) & 15];
	return to;
}

/* Whether all eight bytes are ASCII that needs no escape. */
static bool is_plain_ascii(uint64_t word)
{
	const uint64_t ones = 0x0101010101010101;

	return !((word | (word - ones * ' ') | ((word ^ ones * '"') - ones) |
		  ((word ^ ones * '\\') - ones)) &
		 ones * 0x80);
}

size_t json_measure_string(struct slice text)
{
	size_t size = text.size + 2;
	char escape[8];

	for (size_t i = 0; i < text.size; i++) {
		unsigned char byte = (unsigned char)text.data[i];

		if (byte < ' ' || byte == '"' || byte == '\\')
			size += (size_t)(write_escape(escape, byte) - escape) - 1;
		else if (byte == 0xed) /* May start a surrogate. */
			size += 3;
	}
	return size;
}

char *json_write_string(char *to, struct slice text)
{
	*to++ = '"';
	while (text.size) {
		uint32_t code = 'a';
		size_t length = 8;

		if (text.size < 8 || !is_plain_ascii(load_le64(text.data)))
			length = utf8_decode(text, &code);
		if (!length)
			return nullptr;
		if (code < ' ' || code == '"' || code == '\\' || is_surrogate(code)) {
			to = write_escape(to, code);
		} else {
			memcpy(to, text.data, 8);
			to += length;
		}
		text = slice_skip(text, length);
	}
	*to++ = '"';
	return to;
}
