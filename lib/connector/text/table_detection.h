/*
 * Finds where a table starts and whether it has a header. Lines are skipped only if they are
 * clearly not part of the table. Where the evidence conflicts, detection fails and names the option
 * that decides.
 */
#ifndef SHERD_CONNECTOR_TEXT_TABLE_DETECTION_H
#define SHERD_CONNECTOR_TEXT_TABLE_DETECTION_H

#include "connector/text/header_detection.h"

enum header_rule {
	HEADER_UNSPECIFIED,
	HEADER_PRESENT,
	HEADER_ABSENT,
	HEADER_UNLIKELY, /* An earlier input had no header, so only strong evidence counts. */
};

struct table_hints {
	enum header_rule header;
	struct known_names names;
	bool is_separator_known;
	bool keeps_empty;    /* The value of --keep-empty. */
	bool is_start_known; /* The table starts at the sample's offset. */
	bool is_exact;	     /* The text is a program's output, so it has no dialect to repair. */
};

/* How a header's cells differ from the cells of the data rows. */
enum header_shape {
	SHAPE_REGULAR,
	SHAPE_EXTRA_SEPARATOR,	 /* The header ends with a separator. */
	SHAPE_MISSING_SEPARATOR, /* Each data row ends with a separator. */
	SHAPE_EMPTY_LAST_COLUMN, /* The header and each data row end with a separator. */
	SHAPE_MISSING_FIRST_NAME,
};

struct table_layout {
	unsigned separator;
	unsigned skips;	     /* SKIP_INITIAL_SPACES and SKIP_TRAILING_SEPARATOR, as detected. */
	size_t column_count; /* 0 if the sample has no rows. */
	size_t row_count;    /* Rows in the sample, including the header. */
	bool is_rectangular; /* True if all data rows in the sample have the same cell count. */

	size_t data_offset;	   /* The offset in the sample after the header or the comments. */
	size_t skipped_line_count; /* Titles and comments above the table. */
	struct slice header; /* As written, in scratch or the sample. Empty if there is none. */
	enum header_shape header_shape;
	enum header_verdict verdict; /* Of the table's first row. */
};

/* Returns 0, SAMPLE_TOO_SHORT or a failure. After STATUS_AMBIGUOUS, `layout` is partly set. */
int detect_table(struct table_layout *layout, const struct text_sample *sample,
		 const struct dialect *dialect, const struct table_hints *hints,
		 struct worker *worker);

#endif
