/* The first rows of a table, split into cells, from which its layout is detected. */
#ifndef SHERD_CONNECTOR_TEXT_SAMPLE_ROWS_H
#define SHERD_CONNECTOR_TEXT_SAMPLE_ROWS_H

#include "base/scratch.h"
#include "data/dialect.h"

/* The first bytes of an input. */
struct text_sample {
	const char *name; /* The input's name, for messages. */
	struct slice text;
	size_t offset;	     /* The bytes of `text` before this offset are already consumed. */
	bool is_complete;    /* True if `text` is the entire input. */
	bool can_grow;	     /* True if the caller can retry with a longer `text`. */
	struct slice ending; /* Terminates the last line of a complete sample, if necessary. */
	char comment;	     /* The value of --comment, or 0. */
};

/* Status of a detection function whose sample is too short and can grow. */
constexpr int SAMPLE_TOO_SHORT = 1;

/* Status of a detection function whose evidence conflicts. It becomes SHERD_FAILED. */
constexpr int STATUS_AMBIGUOUS = -110;
#define fail_ambiguous(err, ...) (error_set_message(err, 0, __VA_ARGS__), STATUS_AMBIGUOUS)

struct sample_row {
	struct slice text;    /* Includes the line ending. */
	struct slice content; /* Excludes it. */
	size_t offset;	      /* The offset of `text` in the text sample. */
	struct slice *cells;  /* As written, including any quotes. */
	size_t cell_count;
	size_t filled_count; /* Number of cells that are not blank. */
	size_t spaced_count; /* Number of separators that a space follows. */
	bool is_malformed;   /* True if the row has a quoting error. */
	bool follows_gap;    /* True if a blank line or an empty row precedes the row. */
};

/* Excludes blank lines, comment lines and rows of only separators. Allocated in scratch. */
struct sample_rows {
	struct dialect dialect;
	unsigned skips; /* SKIP_INITIAL_SPACES or 0. */
	struct sample_row *rows;
	size_t row_count;
	/* The most frequent cell count above 1, or 1. A row with that many cells is "full". */
	size_t width;
	size_t first_full_row, full_row_count;
};

int sample_rows_read(struct sample_rows *out, const struct text_sample *sample,
		     const struct dialect *dialect, unsigned skips, struct worker *worker);

/* The line at `offset`, including `line_ending`. Empty if the sample has only part of it. */
struct slice text_sample_get_line(const struct text_sample *sample, size_t offset,
				  struct slice line_ending);

#endif
