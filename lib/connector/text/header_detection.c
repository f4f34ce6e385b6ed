/* Compares the type of each cell in a candidate row with the types in the column below it. */
#include "connector/text/header_detection.h"

#include "base/text.h"
#include "data/cell_type.h"
#include "data/field.h"

constexpr int FIRST_YEAR = 1800;
constexpr int LAST_YEAR = 2200;

/* The values below one cell of the candidate row. */
struct column_profile {
	size_t type_counts[CELL_TYPE_COUNT];
	size_t value_count; /* Excludes empty cells and placeholders. */
	size_t year_count;
	bool repeats_cell; /* True if the candidate's cell occurs again in the column. */
};

struct evidence {
	bool type_mismatch, number_above_words; /* Evidence for a header. */
	bool type_match;			/* Evidence for data. */
	bool is_inconclusive; /* Evidence against a header that is too weak to imply data. */
};

struct slice get_cell_text(const struct sample_rows *sample, struct slice cell)
{
	if (sample->dialect.format == FORMAT_CSV && is_quoted(cell))
		cell = (struct slice){ cell.data + 1, cell.size - 2 };
	return trim_blanks(cell);
}

bool needs_quotes(const struct sample_rows *sample, struct slice quoted_cell)
{
	for (size_t i = 1; i + 1 < quoted_cell.size; i++)
		if (!is_valid_separator(quoted_cell.data[i]) ||
		    (unsigned char)quoted_cell.data[i] == sample->dialect.separator)
			return true;
	return false;
}

bool row_has_known_name(const struct sample_rows *sample, size_t row,
			const struct known_names *names)
{
	const struct sample_row *cells = &sample->rows[row];
	const struct dialect *reference = names ? names->reference : nullptr;
	size_t match_count = 0;

	if (reference && slice_equal(cells->text, reference->header))
		return true;
	for (size_t i = 0; names && i < cells->cell_count; i++) {
		struct slice text = get_cell_text(sample, cells->cells[i]);

		for (size_t f = 0; f < names->field_count; f++)
			if (field_matches_name(names->fields[f], text))
				return true;
		match_count += reference && reference->header.size && i < reference->column_count &&
			       equals_ignoring_case_and_blanks(reference->names[i], text);
	}
	return match_count && match_count == reference->column_count;
}

bool is_same_row(const struct sample_rows *sample, const struct sample_row *a,
		 const struct sample_row *b)
{
	for (size_t i = 0; i < a->cell_count && a->cell_count == b->cell_count; i++)
		if (!slice_equal(get_cell_text(sample, a->cells[i]),
				 get_cell_text(sample, b->cells[i])))
			return false;
	return a->cell_count == b->cell_count;
}

static bool parse_year(struct slice text, uint64_t *year)
{
	return parse_uint64(text, year) && *year >= FIRST_YEAR && *year <= LAST_YEAR;
}

static struct column_profile profile_column(const struct sample_rows *sample,
					    struct header_candidate candidate, size_t index,
					    size_t body_width)
{
	const struct sample_row *candidate_row = &sample->rows[candidate.row];
	struct column_profile profile = {};

	for (const struct sample_row *row = candidate_row + 1;
	     row < sample->rows + sample->row_count; row++) {
		struct slice cell, text;
		enum cell_type type;
		uint64_t year;

		/* A repeat of the entire row may be the header of a concatenated file. */
		if (row->cell_count != body_width || is_same_row(sample, row, candidate_row))
			continue;
		cell = row->cells[candidate.first_column + index];
		text = get_cell_text(sample, cell);
		type = classify_cell(text);
		profile.type_counts[type]++;
		if (type <= CELL_PLACEHOLDER)
			continue;
		profile.value_count++;
		profile.year_count += parse_year(text, &year);
		profile.repeats_cell |= slice_equal(cell, candidate_row->cells[index]);
	}
	return profile;
}

static bool has_consecutive_year(const struct sample_rows *sample,
				 struct header_candidate candidate, size_t index, uint64_t year)
{
	const struct slice *cells = sample->rows[candidate.row].cells;
	uint64_t other;

	for (size_t i = index ? index - 1 : 0; i <= index + 1 && i < candidate.name_count; i++)
		if (parse_year(get_cell_text(sample, cells[i]), &other) &&
		    (other + 1 == year || other == year + 1))
			return true;
	return false;
}

/* Updates `evidence` for a cell that is a number or a date. */
static void add_value_evidence(struct evidence *evidence, const struct sample_rows *sample,
			       struct header_candidate candidate, size_t index, enum cell_type type,
			       const struct column_profile *column)
{
	struct slice cell = sample->rows[candidate.row].cells[index];
	size_t same_type_count = column->type_counts[type];
	size_t word_count = column->type_counts[CELL_WORD];
	uint64_t year;

	if (word_count && word_count == column->value_count && type == CELL_NUMBER) {
		evidence->number_above_words = true;
	} else if (2 * word_count > column->value_count ||
		   (!column->value_count && is_quoted(cell))) {
		evidence->is_inconclusive = true;
	} else if (column->value_count && !same_type_count) {
		evidence->type_mismatch = true;
	} else if (parse_year(get_cell_text(sample, cell), &year) &&
		   2 * column->year_count < MAX(column->value_count, 1)) {
		if (column->value_count && has_consecutive_year(sample, candidate, index, year))
			evidence->type_mismatch = true;
		else
			evidence->is_inconclusive = true;
	} else {
		evidence->type_match = true;
	}
}

static void add_cell_evidence(struct evidence *evidence, const struct sample_rows *sample,
			      struct header_candidate candidate, size_t index, size_t body_width)
{
	struct slice cell = sample->rows[candidate.row].cells[index];
	struct column_profile column = profile_column(sample, candidate, index, body_width);
	enum cell_type type = classify_cell(get_cell_text(sample, cell));
	bool is_typed = column.value_count && !column.type_counts[CELL_WORD];

	if (type == CELL_NUMBER || type == CELL_DATE)
		add_value_evidence(evidence, sample, candidate, index, type, &column);
	else if (type == CELL_EMPTY)
		/* The column of row names often has no name. */
		evidence->is_inconclusive |= index && column.value_count && !is_quoted(cell);
	else if (column.repeats_cell || (type == CELL_PLACEHOLDER && !is_quoted(cell)))
		evidence->is_inconclusive = true;
	else
		evidence->type_mismatch |= is_typed;
}

/* True if the cells from `first` on are `prefix` and then consecutive numbers from `start`. */
static bool is_numbered_from(const struct sample_rows *sample, struct header_candidate candidate,
			     size_t first, const char *prefix, uint64_t start)
{
	for (size_t i = first; i < candidate.name_count; i++) {
		struct slice text = get_cell_text(sample, sample->rows[candidate.row].cells[i]);
		uint64_t number;

		if (!slice_starts_with(text, slice_from_string(prefix)) ||
		    !parse_uint64(slice_skip(text, strlen(prefix)), &number) ||
		    number != start + i - first)
			return false;
	}
	return true;
}

/* pandas and spreadsheets label unnamed columns 0, 1, 2 or, beside row names, 1, 2, 3. */
static bool has_column_numbers(const struct sample_rows *sample, struct header_candidate candidate)
{
	size_t first = !get_cell_text(sample, sample->rows[candidate.row].cells[0]).size;

	return candidate.name_count > 1 &&
	       (is_numbered_from(sample, candidate, first, "", 0) ||
		(first && is_numbered_from(sample, candidate, 1, "", 1)));
}

/* A pivot table has a word, and then labels such as 2010, 2015, 2020. */
static bool has_evenly_spaced_labels(const struct sample_rows *sample,
				     struct header_candidate candidate)
{
	const struct slice *cells = sample->rows[candidate.row].cells;
	uint64_t previous = 0, step = 0, label;

	for (size_t i = 1; i < candidate.name_count; i++, previous = label) {
		if (!parse_uint64(get_cell_text(sample, cells[i]), &label) ||
		    (i > 1 && label <= previous + 1) || (i > 2 && label - previous != step))
			return false;
		step = label - previous;
	}
	return candidate.name_count > 3 &&
	       classify_cell(get_cell_text(sample, cells[0])) == CELL_WORD;
}

/* Writers quote data by one policy, so only a header is quoted more than the rows below it. */
static bool is_only_quoted_row(const struct sample_rows *sample, size_t index)
{
	const struct sample_row *candidate_row = &sample->rows[index];
	bool has_needless_quotes = false, has_quoted_values = false;

	for (const struct slice *cell = candidate_row->cells;
	     cell < candidate_row->cells + candidate_row->cell_count; cell++) {
		if (sample->dialect.format != FORMAT_CSV || !is_quoted(*cell))
			return false;
		has_needless_quotes |= !needs_quotes(sample, *cell);
	}
	for (const struct sample_row *row = candidate_row + 1;
	     row < sample->rows + sample->row_count; row++) {
		for (size_t i = 0; i < row->cell_count; i++) {
			struct slice cell = row->cells[i];

			/* Even a writer that quotes all values may leave nulls unquoted. */
			if (!is_quoted(cell) && classify_cell(cell) > CELL_PLACEHOLDER)
				return has_needless_quotes;
			has_quoted_values |=
				is_quoted(cell) && cell.size > 2 && !needs_quotes(sample, cell);
		}
	}
	return has_needless_quotes && !has_quoted_values && index + 1 < sample->row_count;
}

enum header_verdict classify_header_candidate(const struct sample_rows *sample,
					      struct header_candidate candidate, size_t body_width,
					      const struct known_names *names)
{
	struct evidence evidence = {};

	if (sample->rows[candidate.row].is_malformed)
		return VERDICT_DATA;
	if (row_has_known_name(sample, candidate.row, names) ||
	    is_only_quoted_row(sample, candidate.row) ||
	    is_numbered_from(sample, candidate, 0, UNNAMED_COLUMN_PREFIX, 1))
		return VERDICT_NAMED;
	for (size_t i = 0; i < candidate.name_count; i++)
		add_cell_evidence(&evidence, sample, candidate, i, body_width);
	if (evidence.type_match)
		return evidence.type_mismatch || evidence.number_above_words ||
				       has_column_numbers(sample, candidate) ||
				       has_evenly_spaced_labels(sample, candidate)
			       ? VERDICT_AMBIGUOUS
			       : VERDICT_DATA;
	if (evidence.type_mismatch)
		return VERDICT_TYPE_MISMATCH;
	if (evidence.is_inconclusive)
		return VERDICT_AMBIGUOUS;
	return evidence.number_above_words ? VERDICT_NUMBER_ABOVE_WORDS : VERDICT_NO_EVIDENCE;
}

enum header_verdict classify_sample_row(const struct sample_rows *sample, size_t row,
					const struct known_names *names)
{
	size_t width = sample->rows[row].cell_count;

	return classify_header_candidate(
		sample, (struct header_candidate){ .row = row, .name_count = width }, width, names);
}
