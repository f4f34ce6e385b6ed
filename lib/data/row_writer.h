/* Builds records from values, in any format. */
#ifndef SHERD_DATA_ROW_WRITER_H
#define SHERD_DATA_ROW_WRITER_H

#include "base/arena.h"
#include "data/rejected_records.h"
#include "data/value.h"

struct row_writer {
	struct dialect dialect;		/* Dialect of the output records. */
	struct slice *json_keys;	/* The encoded "name": prefix of each column. */
	bool is_first_value_serialized; /* The first value is several already serialized fields. */
	/* True if all csv names are quoted, which marks their row as a header. */
	bool quotes_header;
};

/* Describes the records to write. `input_dialect` supplies the separator and the decimal mark. */
struct row_writer_config {
	const struct dialect *input_dialect;
	enum format format;
	struct slice *names;   /* One name per column, empty if unnamed; or nullptr. */
	uint32_t column_count; /* 0 if the column count varies. */
	bool has_header;       /* Generate a header if the format supports one. */
};

int row_writer_init(struct row_writer *writer, const struct row_writer_config *config,
		    struct worker *worker, struct sherd_error *err);

/* Estimates the bytes per row in addition to its values. */
size_t row_writer_estimate_overhead(const struct dialect *dialect);

/* Returns whether tables built from records of `dialect` should have a header. */
bool has_column_names(const struct dialect *dialect);

/*
 * Appends `values` as the columns from `column` on, with a separator before each but column 0.
 * Returns 0, or 1 after rejecting record `index` because the format cannot represent a value.
 */
int row_writer_append_cells(const struct row_writer *writer, struct worker *worker,
			    struct buffer *to, const struct value *values, size_t count,
			    size_t column, struct rejected_records *rejects, size_t index);

/* Terminates the record whose cells start at offset `start` of the builder's bytes. */
int row_writer_finish_row(const struct row_writer *writer, struct batch_builder *builder,
			  size_t start);

/* Builds a complete record. Adds nothing to `builder` if it rejects record `index`. */
int row_writer_build_row(const struct row_writer *writer, struct batch_builder *builder,
			 const struct value *values, size_t count, struct rejected_records *rejects,
			 size_t index);

#endif
