/* Detects from an input's first bytes how to read it: format, line ending, preamble and header. */
#ifndef SHERD_CONNECTOR_TEXT_DIALECT_SNIFFER_H
#define SHERD_CONNECTOR_TEXT_DIALECT_SNIFFER_H

#include "base/arena.h"
#include "connector/text/format_detection.h"
#include "connector/text/record_scanner.h"

enum format_source {
	FORMAT_IS_SPECIFIED,
	FORMAT_FROM_EXTENSION,
	FORMAT_FROM_JSON_EXTENSION, /* The file may be one JSON document instead of jsonl. */
	FORMAT_FROM_CONTENT,
	FORMAT_IS_UNKNOWN, /* The format is lines until sniff_format() has run. */
};

/* What the options, the input's name and any earlier input determine. */
struct sniff_hints {
	struct dialect dialect;
	enum format_source format_source;
	struct table_hints table;
	uint64_t skip_lines;
	char comment;
	bool is_header_assumed; /* True if the first input's header had no evidence. */
};

struct sniff_result {
	struct dialect dialect;
	struct line_rules rules;
	unsigned skips;
	size_t preamble_bytes; /* The number of bytes before the first record. */
	struct slice ending;   /* Terminates the last record, if the input does not. */

	uint64_t skipped_line_count; /* Title and comment lines skipped without an option. */
	bool has_leading_comments;   /* True if the preamble has lines that --comment skips. */
	bool is_header_assumed;	     /* True if the header has no strong evidence. */
	bool has_row_names;	     /* True if the header lacks the name of the first column. */
	bool may_have_header;	     /* See struct detected_format. */
	bool has_bare_crs;	     /* True if lines seem to end in CR, which ends no record. */
	bool has_one_row;	     /* True if the input is too short to detect a header in. */
};

/*
 * sniff_format() and sniff_dialect() return 0, SAMPLE_TOO_SHORT or a negative status. They read
 * only `name`, `text`, `is_complete` and `can_grow` of `sample`.
 */

/* Resolves FORMAT_IS_UNKNOWN in `hints`. Sets only `may_have_header` and `has_one_row` in `out`. */
int sniff_format(struct sniff_hints *hints, struct text_sample sample, struct worker *worker,
		 struct sniff_result *out);

/* Detects the dialect. Allocates the header and its column names in `arena`. */
int sniff_dialect(const struct sniff_hints *hints, struct text_sample sample, struct worker *worker,
		  struct arena *arena, struct sniff_result *out);

/* Returns the SKIP_ flags for non-record lines in an input with `column_count` columns. */
unsigned get_line_skips(const struct sniff_hints *hints, uint32_t column_count);

/* Tells the user what was skipped or assumed. */
void report_sniff_result(const struct sniff_result *sniffed, const char *name,
			 const struct exec_context *context);

#endif
