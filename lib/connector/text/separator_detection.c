/* Scores each candidate separator by the number of sample rows that it splits consistently. */
#include "connector/text/separator_detection.h"

#include "data/field.h"

/* An editor may have removed the space before an empty last cell. */
static size_t count_unspaced_separators(const struct sample_row *row)
{
	const struct slice *last = &row->cells[row->cell_count - 1];

	return row->cell_count - 1 - row->spaced_count - (!last->size && last->data[-1] != ' ');
}

/* The first full row must be spaced throughout. Hand-typed rows below it may lack some spaces. */
static bool has_spaced_separators(const struct sample_rows *sample)
{
	size_t spaced_count = 0, unspaced_count = 0;

	if (!sample->full_row_count ||
	    count_unspaced_separators(&sample->rows[sample->first_full_row]))
		return false;
	for (const struct sample_row *row = sample->rows; row < sample->rows + sample->row_count;
	     row++) {
		if (row->cell_count == sample->width) {
			spaced_count += row->spaced_count;
			unspaced_count += count_unspaced_separators(row);
		}
	}
	return spaced_count > unspaced_count;
}

int sample_rows_read_detecting_spaces(struct sample_rows *out, const struct text_sample *sample,
				      const struct dialect *dialect, struct worker *worker)
{
	const char spaced_separator[] = { (char)dialect->separator, ' ' };
	struct slice text = slice_skip(sample->text, sample->offset);
	struct buffer_stack_node **mark = scratch_mark(worker);

	if (dialect->format == FORMAT_CSV && dialect->separator != ' ' &&
	    memmem(text.data, text.size, spaced_separator, sizeof spaced_separator)) {
		TRY(sample_rows_read(out, sample, dialect, SKIP_INITIAL_SPACES, worker));
		if (has_spaced_separators(out))
			return 0;
		scratch_rewind(worker, mark);
	}
	return sample_rows_read(out, sample, dialect, 0, worker);
}

/* Returns 0 if the sample seems to have only one column. */
static size_t score_separator(const struct sample_rows *sample, const struct known_names *names)
{
	bool has_header;

	if (!sample->full_row_count)
		return 0;
	has_header = is_strong_verdict(classify_sample_row(sample, sample->first_full_row, names));
	if (sample->rows[0].cell_count == 1 && !has_header && row_has_known_name(sample, 0, names))
		return 0;
	/* The row count decides. A header breaks a tie, and then a comma that may be decimal. */
	return 4 * sample->full_row_count + (has_header ? 2 : 0) +
	       (sample->dialect.separator != ',' || sample->dialect.decimal_mark == MARK_POINT);
}

int detect_separator(struct dialect *dialect, const struct text_sample *sample,
		     const struct known_names *names, struct worker *worker)
{
	struct slice text = slice_skip(sample->text, sample->offset);
	struct buffer_stack_node **mark = scratch_mark(worker);
	struct dialect trial = *dialect;
	size_t best_score = 0;
	char tied_separator = '\0';

	for (const char *candidate = CSV_SEPARATORS; *candidate; candidate++) {
		struct sample_rows rows;
		size_t score;

		if (!memchr(text.data, *candidate, text.size))
			continue;
		trial.separator = (unsigned char)*candidate;
		TRY(sample_rows_read_detecting_spaces(&rows, sample, &trial, worker));
		score = score_separator(&rows, names);
		scratch_rewind(worker, mark);
		if (score && score >= best_score)
			tied_separator = score == best_score ? *candidate : '\0';
		if (score > best_score) {
			best_score = score;
			dialect->separator = trial.separator;
		}
	}
	if (tied_separator)
		return fail_ambiguous(
			&worker->error,
			"%s: ambiguous separator: both '%c' and '%c' fit (specify -t CHAR)",
			sample->name, (char)dialect->separator, tied_separator);
	return 0;
}

static bool is_column_quoted(const struct sample_rows *sample, size_t column)
{
	for (size_t i = sample->first_full_row + 1; i < sample->row_count; i++)
		if (!is_quoted(sample->rows[i].cells[column]))
			return false;
	return sample->row_count > sample->first_full_row + 2;
}

/* Writers quote either the fields that need it, or entire columns, or the entire header. */
static bool follows_quoting_policy(const struct sample_rows *sample)
{
	bool has_policy = false;

	for (size_t i = 0; i < sample->row_count; i++) {
		const struct sample_row *row = &sample->rows[i];
		size_t quoted_count = 0;

		if (row->is_malformed ||
		    (i >= sample->first_full_row && row->cell_count != sample->width))
			return false;
		for (const struct slice *cell = row->cells; cell < row->cells + row->cell_count;
		     cell++) {
			if (!is_quoted(*cell) && memchr(cell->data, '"', cell->size))
				return false;
			quoted_count += is_quoted(*cell);
			has_policy |= is_quoted(*cell) && needs_quotes(sample, *cell);
		}
		has_policy |= i <= sample->first_full_row && quoted_count == row->cell_count;
	}
	for (size_t i = 0; i < sample->width; i++)
		has_policy |= is_column_quoted(sample, i);
	return has_policy;
}

int detect_tsv_quoting(const struct text_sample *sample, const struct dialect *dialect,
		       struct worker *worker)
{
	struct slice text = slice_skip(sample->text, sample->offset);
	struct buffer_stack_node **mark = scratch_mark(worker);
	struct dialect as_csv = *dialect;
	struct sample_rows rows;
	bool is_quoted_text;

	if (!memchr(text.data, '"', text.size))
		return 0;
	as_csv.format = FORMAT_CSV;
	TRY(sample_rows_read(&rows, sample, &as_csv, 0, worker));
	is_quoted_text = follows_quoting_policy(&rows);
	scratch_rewind(worker, mark);
	return is_quoted_text;
}
