/* Classifies a row as a header or as data, from the cell types in a sample. */
#ifndef SHERD_CONNECTOR_TEXT_HEADER_DETECTION_H
#define SHERD_CONNECTOR_TEXT_HEADER_DETECTION_H

#include "connector/text/sample_rows.h"

/* Names that identify the header if a row contains one. */
struct known_names {
	const struct slice *fields; /* The FIELD arguments of the command, as typed. */
	size_t field_count;
	const struct dialect *reference; /* The dialect of an earlier input, or nullptr. */
};

enum header_verdict {
	VERDICT_NO_EVIDENCE,
	VERDICT_DATA,
	VERDICT_AMBIGUOUS,
	/* The remaining verdicts mean "header", in order of increasing strength. */
	VERDICT_NUMBER_ABOVE_WORDS,
	VERDICT_TYPE_MISMATCH, /* Words or labels above numbers or dates. */
	VERDICT_NAMED,
};

/* A row, and its alignment with the full rows below it. */
struct header_candidate {
	size_t row;
	size_t name_count;   /* The number of the row's cells to consider. */
	size_t first_column; /* The column that the row's first cell is above. */
};

static inline bool is_header_verdict(enum header_verdict verdict)
{
	return verdict >= VERDICT_NUMBER_ABOVE_WORDS;
}

/* Only a strong verdict justifies skipping the lines above the row. */
static inline bool is_strong_verdict(enum header_verdict verdict)
{
	return verdict >= VERDICT_TYPE_MISMATCH;
}

/* `body_width` is the cell count of the rows to compare with. `names` may be nullptr. */
enum header_verdict classify_header_candidate(const struct sample_rows *sample,
					      struct header_candidate candidate, size_t body_width,
					      const struct known_names *names);

/* Classifies `row` by comparison with the rows below it that have the same cell count. */
enum header_verdict classify_sample_row(const struct sample_rows *sample, size_t row,
					const struct known_names *names);

bool row_has_known_name(const struct sample_rows *sample, size_t row,
			const struct known_names *names);

/* Compares two rows, ignoring quotes, outer blanks and line endings. */
bool is_same_row(const struct sample_rows *sample, const struct sample_row *a,
		 const struct sample_row *b);

/* The text of a cell without its outer blanks and, in csv, its quotes. */
struct slice get_cell_text(const struct sample_rows *sample, struct slice cell);

/* True if a quoted csv cell contains a quote, a line ending or the separator. */
bool needs_quotes(const struct sample_rows *sample, struct slice quoted_cell);

#endif
