/* Finds the record boundaries in a buffer of text, and detects syntax errors in the records. */
#ifndef SHERD_CONNECTOR_TEXT_RECORD_SCANNER_H
#define SHERD_CONNECTOR_TEXT_RECORD_SCANNER_H

#include "data/batch.h"

constexpr char DOS_END_OF_FILE = 0x1a;

/* How to treat unusual lines in a user's file. Text that sherd has stored needs no rules. */
struct line_rules {
	bool skips_markers;  /* Exclude byte-order marks at line starts, and a final 0x1A. */
	char comment;	     /* Exclude the lines that start with this byte, unless it is 0. */
	struct slice header; /* Exclude the lines with this content, unless it is empty. */
	struct slice requoted_header; /* The same header with the opposite quoting, or empty. */
	bool rejects_header;   /* Such lines are bad records instead, since they could be data. */
	bool rejects_comments; /* A row of the wrong width that starts with '#' is a bad record. */
	bool rejects_quoted_rows; /* In tsv, a row with csv-style quoting is a bad record. */
};

struct record_scanner {
	const struct dialect *dialect;
	unsigned skips;
	struct line_rules rules;
	/* True for each first byte of a line that may have to be skipped or rejected. */
	bool needs_screening[256];
	struct buffer *exclusions; /* A struct span for each excluded range, in scratch memory. */
	struct buffer *spans;	   /* A struct span for each record, in scratch memory. */
	struct buffer *errors; /* A struct syntax_error for each bad record, in scratch memory. */

	size_t end;	     /* Offset after the last complete line. */
	uint32_t line_count; /* Number of complete lines, including those that are not records. */
	uint32_t empty_row_count; /* Number of skipped rows that consist only of separators. */
	uint32_t max_record_size; /* Size of the longest record. */
	uint32_t comment_count;
	uint32_t header_repeat_end; /* The offset after the first excluded header, or 0. */
	bool in_quotes;		    /* True if the data ended inside a quoted field. */
};

enum syntax_error_kind {
	TEXT_AFTER_QUOTE,
	UNTERMINATED_QUOTE,
	TRUNCATED_RECORD,
	INVALID_JSON,
	/* The remaining kinds depend on line_rules, so a scan of stored text cannot detect them. */
	REPEATED_HEADER,
	UNDECLARED_COMMENT,
	QUOTED_TSV_ROW,
};

struct syntax_error {
	uint32_t record;
	enum syntax_error_kind kind;
	const char *detail; /* Static text that completes the message of `kind`, or nullptr. */
};

int record_scanner_init(struct record_scanner *self, struct worker *worker,
			const struct dialect *dialect, unsigned skips);
void record_scanner_set_rules(struct record_scanner *self, const struct line_rules *rules);
/* Discards the records, errors and counts of the previous scan. */
void record_scanner_clear(struct record_scanner *self);

/*
 * Finds the complete records in `data`, which starts at a record boundary, until one ends at or
 * past offset `stop`. `is_final` is true if no bytes follow `data` in the input.
 */
int record_scanner_scan(struct record_scanner *self, struct worker *worker, struct slice data,
			size_t stop, bool is_final);

/*
 * Terminates the input's last record by appending `ending` in the padding after `data`. Returns the
 * number of bytes added, or a negative status.
 */
int record_scanner_terminate_last_record(struct record_scanner *self, struct worker *worker,
					 char *data, size_t size, struct slice ending);

/*
 * Returns the offset after the first record terminator in `data`, or SIZE_MAX. `*in_quotes` is true
 * if the scan is inside a quoted csv field, both on entry and on return.
 */
size_t find_record_end(const struct dialect *dialect, struct slice data, bool *in_quotes);

/*
 * Guesses the offset of the first record that starts after `data[0]`; SIZE_MAX if there is none.
 * The guess can be wrong if it depends on earlier bytes. `position` is the input offset of `data`.
 */
size_t guess_record_start(const struct dialect *dialect, struct slice data, uint64_t position);

/*
 * Builds a batch of the records found, whose bytes are in `batch_source`. A record with a syntax
 * error fails the job or goes to the --bad-records file.
 */
int record_scanner_build_batch(struct record_scanner *self, struct worker *worker,
			       struct batch_source *batch_source, struct batch *batch);

#endif
