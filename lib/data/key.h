/*
 * Normalized keys: byte strings whose memcmp() order is the order that a KEY argument specifies,
 * for any record format.
 *
 * Each part is a tag byte (present or null) followed by its encoded number, or by its text with the
 * bytes 0 and 1 escaped and a terminating 0. A descending part inverts the bytes after the tag. A
 * final ascending text part is untagged and unescaped, so the most common key needs no copy. That
 * part has a marker only if it is null (FF 01) or starts with FF (FF 00, then the rest).
 */
#ifndef SHERD_DATA_KEY_H
#define SHERD_DATA_KEY_H

#include "data/column_reader.h"

struct key_part {
	const struct column_ref *column_ref;
	enum column_type type; /* COLUMN_TEXT, COLUMN_NUMBER, COLUMN_INT64 or COLUMN_INT32 */
	bool is_descending;
};

struct key {
	struct key_part *parts;
	size_t count;
	/* Normalized KEY text, equal for all equivalent KEY arguments. */
	const char *canonical;
};

/* KEY_FOR_EQUALITY ignores the descending flag `r`, which does not affect equality. */
enum key_use { KEY_FOR_EQUALITY, KEY_FOR_ORDERING };

/*
 * Parses `text` and adds its fields to `column_reader`. If `text` is nullptr, the key is the whole
 * record.
 */
int key_bind(struct key *key, const char *text, enum key_use use,
	     struct column_reader *column_reader, struct sherd_error *err);

/* Makes a key of all columns of a table. */
int key_bind_columns(struct key *key, struct column_reader *column_reader, struct sherd_error *err);

/* Rebinds part i to column i of the records that `column_reader` reads, keeping its flags. */
int key_rebind_as_first_columns(struct key *key, struct column_reader *column_reader,
				struct sherd_error *err);

/* Returns the FIELD of one part of a KEY argument, without its flags. */
struct slice key_part_get_field(struct slice part);

/* Encodes one key per record. The keys may point into the columns' values. */
int key_encode(const struct key *key, struct worker *worker, const struct column *columns,
	       size_t count, const struct value **keys);

/*
 * key_decode() stores each part in `values`. Values point into `encoded` or into `buffer`, whose
 * capacity must be at least key_get_decoded_bound() of the encoded size.
 */
size_t key_get_decoded_bound(const struct key *key, size_t size);
void key_decode(const struct key *key, struct value encoded, struct value *values, char *buffer);

/*
 * Returns whether a key part of record `index` is null or missing, or with `counts_empty`, empty.
 */
static inline bool key_has_null_part(const struct key *key, const struct column *columns,
				     size_t index, bool counts_empty)
{
	bool is_incomplete = false;

	for (size_t part_index = 0; part_index < key->count; part_index++) {
		const struct column *column =
			&columns[key->parts[part_index].column_ref->column_index];

		if (key->parts[part_index].type != COLUMN_TEXT)
			is_incomplete |= column->numbers[index].kind == DECIMAL_MISSING;
		else
			is_incomplete |= counts_empty ? !column->values[index].size
						      : column->values[index].kind == VALUE_NULL;
	}
	return is_incomplete;
}

#endif
