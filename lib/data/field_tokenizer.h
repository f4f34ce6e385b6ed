/* Splits records of the lines, tsv and csv formats into their fields. */
#ifndef SHERD_DATA_FIELD_TOKENIZER_H
#define SHERD_DATA_FIELD_TOKENIZER_H

#include "data/rejected_records.h"
#include "data/value.h"

struct column_request {
	uint32_t column;
	struct value *values; /* Output array with one value per record. */
};

/* Extracts the requested columns from every record, and rejects rows with a wrong field count. */
int field_tokenizer_extract_columns(const struct dialect *dialect, const struct batch *batch,
				    const struct column_request *requests, size_t count,
				    struct worker *worker, struct rejected_records *rejects);

/* Splits one record at a time into all of its fields. */
struct field_tokenizer {
	const struct dialect *dialect;
	struct worker *worker;
	struct buffer *value_buffer, *unquoted;
	struct value *values; /* Valid until the next record is split. */
	size_t count;
	bool skips_spaces; /* True if the spaces that start a csv field are not part of it. */
};

int field_tokenizer_init(struct field_tokenizer *tokenizer, const struct dialect *dialect,
			 struct worker *worker);
int field_tokenizer_split(struct field_tokenizer *tokenizer, struct slice record);
/* As field_tokenizer_split(), but the values keep their quotes and point into `record`. */
int field_tokenizer_split_raw(struct field_tokenizer *tokenizer, struct slice record);
/* Appends null values until there are at least `count` values. */
int field_tokenizer_pad(struct field_tokenizer *tokenizer, size_t count);

/* `skips` has the SKIP_ flags of the record's input. A trailing separator adds a field. */
size_t count_fields(const struct dialect *dialect, unsigned skips, struct slice record);

/*
 * Rejects record `index` and returns false if `field_count` differs from the table's column count.
 */
bool check_field_count(const struct dialect *dialect, size_t field_count,
		       struct rejected_records *rejects, size_t index);

#endif
