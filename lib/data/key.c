/* Parses KEY arguments, and encodes and decodes normalized keys. key.h describes the encoding. */
#include "data/key.h"

#include <stdio.h>

#include "data/scan.h"

enum { TAG_PRESENT = 1, TAG_NULL = 2, ESCAPE_BYTE = 1, MARKER_BYTE = 0xff };

static const char *const flag_names[] = {
	[COLUMN_TEXT] = "",
	[COLUMN_NUMBER] = "n",
	[COLUMN_INT64] = "long",
	[COLUMN_INT32] = "int",
};

/* Parses flags such as "nr", "int" or "long:r". Returns false if `flags` is not a flag list. */
static bool parse_flags(struct slice flags, struct key_part *part)
{
	while (flags.size) {
		size_t length = flags.data[0] == ':' || flags.data[0] == 'r';

		part->is_descending |= flags.data[0] == 'r';
		for (enum column_type type = COLUMN_NUMBER; !length && type <= COLUMN_INT32;
		     type++) {
			if (slice_starts_with(flags, slice_from_string(flag_names[type]))) {
				length = strlen(flag_names[type]);
				part->type = MAX(part->type, type);
			}
		}
		if (!length)
			return false;
		flags = slice_skip(flags, length);
	}
	return part->is_descending || part->type != COLUMN_TEXT;
}

/* Parses FIELD[:FLAGS] and returns FIELD. A colon without valid flags after it is part of FIELD. */
static struct slice parse_key_part(struct slice text, struct key_part *part)
{
	struct slice rest = text;

	for (consume_until(&rest, ":"); rest.size; consume_until(&rest, ":")) {
		*part = (struct key_part){};
		if (parse_flags(rest, part))
			return (struct slice){ text.data, text.size - rest.size };
		rest = slice_skip(rest, 1);
	}
	*part = (struct key_part){};
	return text;
}

struct slice key_part_get_field(struct slice part)
{
	struct key_part unused;

	return parse_key_part(part, &unused);
}

static int format_canonical_key(struct key *key, struct arena *arena, struct sherd_error *err)
{
	size_t capacity = 1, length = 0;
	char *text;

	for (size_t part_index = 0; part_index < key->count; part_index++)
		capacity += strlen(key->parts[part_index].column_ref->field.canonical) +
			    sizeof ",:longr";
	key->canonical = text = arena_alloc(arena, 1, capacity);
	if (!text)
		return fail_no_memory(err);
	for (size_t part_index = 0; part_index < key->count; part_index++) {
		const struct key_part *part = &key->parts[part_index];

		length += (size_t)snprintf(text + length, capacity - length, "%s%s%s%s%s",
					   part_index ? "," : "", part->column_ref->field.canonical,
					   part->is_descending || part->type != COLUMN_TEXT ? ":"
											    : "",
					   flag_names[part->type], part->is_descending ? "r" : "");
	}
	return 0;
}

static int allocate_parts(struct key *key, size_t count, struct arena *arena,
			  struct sherd_error *err)
{
	*key = (struct key){ .parts = arena_alloc(arena, count, sizeof *key->parts),
			     .count = count };
	return key->parts ? 0 : fail_no_memory(err);
}

int key_rebind_as_first_columns(struct key *key, struct column_reader *column_reader,
				struct sherd_error *err)
{
	for (size_t part_index = 0; part_index < key->count; part_index++) {
		const char *number = arena_printf(column_reader->arena, "#%zu", part_index + 1);

		if (!number)
			return fail_no_memory(err);
		TRY(column_reader_add_by_name(column_reader, slice_from_string(number),
					      key->parts[part_index].type,
					      &key->parts[part_index].column_ref, err));
	}
	return format_canonical_key(key, column_reader->arena, err);
}

int key_bind_columns(struct key *key, struct column_reader *column_reader, struct sherd_error *err)
{
	TRY(allocate_parts(key, column_reader->dialect->column_count, column_reader->arena, err));
	return key_rebind_as_first_columns(key, column_reader, err);
}

static int bind_record(struct key *key, struct column_reader *column_reader,
		       struct sherd_error *err)
{
	struct field field = make_record_field();

	if (column_reader->dialect->format == FORMAT_CSV && column_reader->dialect->column_count)
		return key_bind_columns(key, column_reader, err);
	TRY(allocate_parts(key, 1, column_reader->arena, err));
	key->canonical = field.canonical;
	return column_reader_add(column_reader, &field, COLUMN_TEXT, &key->parts[0].column_ref,
				 err);
}

int key_bind(struct key *key, const char *text, enum key_use use,
	     struct column_reader *column_reader, struct sherd_error *err)
{
	struct slice list, item;
	size_t count = 0;

	if (!text || !strcmp(text, make_record_field().canonical))
		return bind_record(key, column_reader, err);
	for (list = slice_from_string(text); consume_list_item(&list, &item);)
		count++;
	TRY(allocate_parts(key, count, column_reader->arena, err));
	list = slice_from_string(text);
	for (struct key_part *part = key->parts; consume_list_item(&list, &item); part++) {
		struct slice field = parse_key_part(item, part);

		part->is_descending &= use == KEY_FOR_ORDERING;
		TRY(column_reader_add_by_name(column_reader, field, part->type, &part->column_ref,
					      err));
	}
	return format_canonical_key(key, column_reader->arena, err);
}

static bool is_untagged_part(const struct key *key, size_t part_index)
{
	return part_index + 1 == key->count && key->parts[part_index].type == COLUMN_TEXT &&
	       !key->parts[part_index].is_descending;
}

static bool needs_marker(struct value value)
{
	return value.kind == VALUE_NULL ||
	       ((unsigned char)value.data[0] == MARKER_BYTE && value.size);
}

static ALWAYS_INLINE char *encode_untagged(char *to, struct value value)
{
	if (!UNLIKELY(needs_marker(value)))
		return copy_padded(to, value.data, value.size);
	*to++ = (char)MARKER_BYTE;
	*to++ = (char)(value.kind == VALUE_NULL);
	return value.size ? copy_padded(to, value.data + 1, value.size - 1) : to;
}

static ALWAYS_INLINE char *encode_text(char *to, struct value value)
{
	const uint64_t ones = 0x0101010101010101;
	uint64_t low_bytes = 0;
	size_t offset = 0;

	/*
	 * Each iteration handles 16 bytes, so most values need one and the branch is predictable.
	 */
	do {
#pragma GCC unroll 2
		for (size_t half = 0; half < 2; half++) {
			uint64_t word = load_le64(value.data + offset + 8 * half);

			store_le64(to + offset + 8 * half, word);
			low_bytes |= (word - 2 * ones) & ~word &
				     prefix_mask(MIN(value.size - offset, 16), half);
		}
	} while ((offset += 16) < value.size);
	if (UNLIKELY(low_bytes & 0x80 * ones)) {
		for (size_t i = 0; i < value.size; i++) {
			bool needs_escape = (unsigned char)value.data[i] <= ESCAPE_BYTE;

			*to = ESCAPE_BYTE;
			to += needs_escape;
			*to++ = (char)(value.data[i] + needs_escape);
		}
	} else {
		to += value.size;
	}
	*to++ = '\0';
	return to;
}

/* The column of one key part. `column.numbers` is nullptr for a text part. */
struct encoded_part {
	struct column column;
	bool reversed;
};

static ALWAYS_INLINE char *encode_part(char *to, const struct encoded_part *part, size_t index)
{
	const struct column *column = &part->column;
	bool is_text = !column->numbers;
	char *end;

	if (is_text ? column->values[index].kind == VALUE_NULL
		    : column->numbers[index].kind != DECIMAL_VALID) {
		*to = TAG_NULL;
		return to + 1;
	}
	*to++ = TAG_PRESENT;
	end = is_text ? encode_text(to, column->values[index])
		      : decimal_to_key(to, &column->numbers[index]);
	for (; part->reversed && to < end; to += 8)
		store_le64(to, ~load_le64(to));
	return end;
}

static size_t get_encoded_size_bound(const struct key *key, const struct column *columns,
				     size_t count, bool is_tight)
{
	size_t bound = 0;

	for (size_t part_index = 0; part_index < key->count; part_index++) {
		const struct value *values =
			columns[key->parts[part_index].column_ref->column_index].values;
		size_t text_bytes = 0;

		for (size_t i = 0; i < count && key->parts[part_index].type == COLUMN_TEXT; i++)
			text_bytes += values[i].size;
		for (size_t i = 0; is_tight && text_bytes && i < count; i++)
			text_bytes +=
				get_scanner()->count_bytes(values[i].data, values[i].size, 0) +
				get_scanner()->count_bytes(values[i].data, values[i].size,
							   ESCAPE_BYTE);
		bound += text_bytes * (is_tight || is_untagged_part(key, part_index) ? 1 : 2) +
			 count * (key->parts[part_index].type == COLUMN_TEXT ? 2
									     : 1 + DECIMAL_KEY_MAX);
	}
	return bound;
}

int key_encode(const struct key *key, struct worker *worker, const struct column *columns,
	       size_t count, const struct value **out)
{
	const struct value *last_values =
		columns[key->parts[key->count - 1].column_ref->column_index].values;
	size_t tagged_count = key->count - is_untagged_part(key, key->count - 1),
	       verbatim_count = 0, bound;
	struct encoded_part *parts;
	struct value *keys;
	bool ends_untagged = tagged_count < key->count;
	char *to;

	while (!tagged_count && verbatim_count < count &&
	       !needs_marker(last_values[verbatim_count]))
		verbatim_count++;
	*out = last_values;
	if (verbatim_count == count)
		return 0;
	TRY(SCRATCH_ARRAY(worker, keys, count));
	TRY(SCRATCH_ARRAY(worker, parts, tagged_count));
	for (size_t part_index = 0; part_index < tagged_count; part_index++) {
		parts[part_index] = (struct encoded_part){
			.column = columns[key->parts[part_index].column_ref->column_index],
			.reversed = key->parts[part_index].is_descending
		};
		if (key->parts[part_index].type == COLUMN_TEXT)
			parts[part_index].column.numbers = nullptr;
	}
	bound = get_encoded_size_bound(key, columns, count, false);
	if (bound > SIZE_ESTIMATE_MAX)
		bound = get_encoded_size_bound(key, columns, count, true);
	TRY(scratch_alloc(worker, bound, &to));
	for (size_t i = 0; i < count; i++) {
		char *start = to;

		/* A tuple's packed size must not depend on the other keys in its batch. */
		if (!tagged_count && !needs_marker(last_values[i])) {
			keys[i] = last_values[i];
			continue;
		}
		for (size_t part_index = 0; part_index < tagged_count; part_index++)
			to = encode_part(to, &parts[part_index], i);
		if (ends_untagged)
			to = encode_untagged(to, last_values[i]);
		keys[i] = make_text_value(start, to);
	}
	*out = keys;
	return 0;
}

size_t key_get_decoded_bound(const struct key *key, size_t size)
{
	for (size_t part_index = 0; part_index < key->count; part_index++)
		size += key->parts[part_index].type == COLUMN_TEXT ? 0 : DECIMAL_TEXT_MAX;
	return size;
}

static struct value decode_untagged(struct value rest, char *buffer)
{
	if (!rest.size || (unsigned char)rest.data[0] != MARKER_BYTE)
		return rest;
	if (rest.data[1])
		return make_null_value();
	*buffer = (char)MARKER_BYTE;
	return make_text_value(buffer, mempcpy(buffer + 1, rest.data + 2, rest.size - 2));
}

void key_decode(const struct key *key, struct value encoded, struct value *values, char *buffer)
{
	const char *cursor = encoded.data;

	for (size_t part_index = 0; part_index < key->count; part_index++) {
		const struct key_part *part = &key->parts[part_index];
		char xor_mask = part->is_descending ? (char)0xff : 0, *start = buffer;
		struct decimal number;

		if (is_untagged_part(key, part_index)) {
			values[part_index] = decode_untagged(
				make_text_value(cursor, encoded.data + encoded.size), buffer);
		} else if (*cursor++ == TAG_NULL) {
			values[part_index] = make_null_value();
		} else if (part->type == COLUMN_TEXT) {
			for (char c; (c = (char)(*cursor++ ^ xor_mask));)
				*buffer++ =
					(char)(c == ESCAPE_BYTE ? (*cursor++ ^ xor_mask) - 1 : c);
			values[part_index] = make_text_value(start, buffer);
		} else {
			cursor += decimal_from_key(cursor, part->is_descending, &number);
			values[part_index] = decimal_to_value(buffer, &number);
			buffer += values[part_index].size;
		}
	}
}
