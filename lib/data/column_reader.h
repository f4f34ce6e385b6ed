/*
 * Extracts the fields that a step needs from a batch of any format, as columns. Fields are added
 * during planning; afterwards several workers may read concurrently.
 */
#ifndef SHERD_DATA_COLUMN_READER_H
#define SHERD_DATA_COLUMN_READER_H

#include "data/decimal.h"
#include "data/field.h"
#include "data/rejected_records.h"

/* Required type of a field, from least to most strict. A mismatch rejects the record. */
enum column_type { COLUMN_TEXT, COLUMN_NUMBER_OR_TEXT, COLUMN_NUMBER, COLUMN_INT64, COLUMN_INT32 };

struct column_ref {
	struct field field;
	enum column_type type;
	size_t column_index; /* Index in the array that column_reader_read() returns. */
	/* Sequence number of the first morsel that had the field; 0 if none has. */
	atomic_uint_fast64_t first_seen;
	/* True once a thread has searched for a similar JSON path to store in `suggestion`. */
	atomic_bool is_suggestion_searched;
	char *suggestion;
	struct column_ref *next;
};

struct column_reader {
	const struct dialect *dialect;
	struct arena *arena;
	struct column_ref *refs, *last_ref;
	uint32_t column_bound; /* One more than the highest column number added. */
	size_t count;
	/* Sequence number of the first morsel that had records; 0 if none has. */
	atomic_uint_fast64_t first_nonempty;
	/* The values are written as plain text, so a lone surrogate in one is a bad record. */
	bool rejects_lone_surrogates;
};

/* Arrays with one element per record. `numbers` is set unless the type is COLUMN_TEXT. */
struct column {
	struct value *values;
	struct decimal *numbers;
};

/* Adds a field to read. A field that is added twice is read once, with the stricter type. */
int column_reader_add(struct column_reader *column_reader, const struct field *field,
		      enum column_type type, const struct column_ref **ref,
		      struct sherd_error *err);
int column_reader_add_by_name(struct column_reader *column_reader, struct slice text,
			      enum column_type type, const struct column_ref **ref,
			      struct sherd_error *err);

/* Adds the field named `text` as COLUMN_TEXT, or the whole record if `text` is nullptr. */
int column_reader_add_or_record(struct column_reader *column_reader, const char *text,
				const struct column_ref **ref, struct sherd_error *err);

/* Reads the columns into scratch. Bad records are added to `rejects` and have null values. */
int column_reader_read(struct column_reader *column_reader, struct worker *worker,
		       const struct batch *batch, struct column **columns,
		       struct rejected_records *rejects);

/* Like column_reader_read(), but a bad record is an error, or with --bad-records is dropped. */
int column_reader_read_valid(struct column_reader *column_reader, struct worker *worker,
			     struct batch *batch, struct column **columns);

/* Returns whether reading parses each record as JSON, and so rejects all syntax errors. */
bool column_reader_parses_json(const struct column_reader *column_reader);

/* Fills `column->numbers`, and rejects the values that do not match `ref->type`. */
int column_parse_numbers(const struct column_ref *ref, enum decimal_mark mark,
			 struct worker *worker, struct column *column, size_t count,
			 struct rejected_records *rejects);

/*
 * Save and restore the state that column_reader_check_fields_seen() uses, as a bit mask. Fields
 * after the 62nd share one bit.
 */
uint64_t column_reader_save_seen_mask(const struct column_reader *column_reader);
void column_reader_restore_seen_mask(struct column_reader *column_reader, uint64_t seen_mask);
/* Save and restore the suggested field names, which are allocated in the reader's arena. */
int column_reader_save_suggestions(const struct column_reader *column_reader,
				   struct slice *suggestions, struct sherd_error *err);
void column_reader_restore_suggestions(struct column_reader *column_reader,
				       struct slice suggestions);

/*
 * Returns whether the morsels up to `sequence_number` had records, but some field was in none of
 * them. Those morsels must have been read. Later morsels do not affect the result.
 */
bool column_reader_has_unseen_field(const struct column_reader *column_reader,
				    uint64_t sequence_number);

/* Fails if there were records and some field was in none of them. Call after the last batch. */
int column_reader_check_fields_seen(const struct column_reader *column_reader,
				    struct sherd_error *err);

#endif
