/* Helpers for struct dialect: defaults, predicates, comparison and record terminators. */
#ifndef SHERD_DATA_DIALECT_H
#define SHERD_DATA_DIALECT_H

#include "base/arena.h"
#include "format/metadata.h"

#define CSV_SEPARATORS ",;\t|" /* Separators that are detected without -t. */
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define UNNAMED_COLUMN_PREFIX "c" /* A generated header names its columns c1, c2, ... */

/* Returns a dialect with the format's default separator and terminator, and no header. */
struct dialect make_dialect(enum format format);

const char *get_format_name(enum format format);

static inline bool is_valid_separator(char byte)
{
	return byte != '\n' && byte != '\r' && byte != '"';
}

static inline bool is_table(const struct dialect *dialect)
{
	return dialect->format == FORMAT_TSV || dialect->format == FORMAT_CSV;
}

static inline bool ends_with_lf(const struct dialect *dialect)
{
	return !dialect->record_size && slice_equal(dialect->record_end, slice_from_string("\n"));
}

/* Makes a deep copy, allocating the header, terminator and names in `arena`. */
int dialect_copy(struct dialect *copy, const struct dialect *dialect, struct arena *arena,
		 struct sherd_error *err);

/* Returns the name of a property that makes `a` and `b` incompatible in one dataset, or nullptr. */
const char *dialect_find_difference(const struct dialect *a, const struct dialect *b);

/* Counts the lines in `records`, for line numbers in messages. A fixed-size record is one line. */
uint64_t count_lines(const struct dialect *dialect, struct slice records);

/* Describes the bytes that follow a record's content. */
struct record_terminator {
	uint32_t size;
	bool strips_cr; /* A CR before the terminator is also removed. */
};

static inline struct record_terminator dialect_get_terminator(const struct dialect *dialect)
{
	return (struct record_terminator){
		.size = dialect->record_size ? 0 : (uint32_t)dialect->record_end.size,
		.strips_cr = ends_with_lf(dialect) || dialect->format == FORMAT_CSV
	};
}

static ALWAYS_INLINE uint32_t get_content_size(struct record_terminator terminator,
					       const char *record, uint32_t size)
{
	size -= terminator.size;
	return size - (terminator.strips_cr && size && record[size - 1] == '\r');
}

#endif
