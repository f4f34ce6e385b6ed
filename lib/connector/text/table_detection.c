/* Detects a table's layout in order: comment block, separator, title lines, header. */
#include "connector/text/table_detection.h"

#include <inttypes.h>

#include "base/text.h"
#include "connector/text/separator_detection.h"
#include "data/cell_type.h"
#include "data/field.h"

constexpr int TITLE_LINES_MAX = 20;
/* A sample with fewer rows is extended, if the input has more. */
constexpr int MIN_EVIDENCE_ROWS = 24;

struct detector {
	struct text_sample text;
	struct dialect dialect;
	const struct table_hints *hints;
	struct sample_rows sample;
	struct table_layout *layout;
	struct worker *worker;
};

static const struct sample_row *get_row(const struct detector *self, size_t index)
{
	return &self->sample.rows[index];
}

static enum header_verdict classify_row(const struct detector *self, size_t row)
{
	return classify_sample_row(&self->sample, row, &self->hints->names);
}

static bool has_known_name(const struct detector *self, size_t row)
{
	return row_has_known_name(&self->sample, row, &self->hints->names);
}

static enum cell_type get_cell_type(const struct detector *self, size_t row, size_t column)
{
	return classify_cell(get_cell_text(&self->sample, get_row(self, row)->cells[column]));
}

static uint64_t count_lines_before(const struct detector *self, size_t row)
{
	return count_lines(&self->dialect,
			   (struct slice){ self->text.text.data, get_row(self, row)->offset });
}

static int read_rows(struct detector *self)
{
	const struct table_hints *hints = self->hints;

	if (hints->is_exact)
		return sample_rows_read(&self->sample, &self->text, &self->dialect, 0,
					self->worker);
	return sample_rows_read_detecting_spaces(&self->sample, &self->text, &self->dialect,
						 self->worker);
}

/* A sentence that contains the separator, in a table whose own separators have no spaces. */
static bool is_prose(const struct sample_rows *sample, const struct sample_row *row)
{
	for (size_t i = 1; i < row->filled_count; i++)
		if (!row->cells[i].size || row->cells[i].data[0] != ' ')
			return false;
	return !sample->skips && row->filled_count > 1;
}

/* Comment blocks */

static bool is_blank_line(struct slice line)
{
	while (line.size && (line.data[line.size - 1] == '\n' || line.data[line.size - 1] == '\r'))
		line.size--;
	return !trim_blanks(line).size;
}

/* Values such as "#fff" and "#tag" also start with '#', but rarely with "# " or "##". */
static bool has_comment_prefix(struct slice line)
{
	return line.size == 1 || line.data[1] == '#' || (unsigned char)line.data[1] <= ' ';
}

/* Consumes the lines before `end` that are blank or start with '#'. Returns the comment count. */
static size_t skip_comment_block(struct detector *self, size_t end, bool needs_prefix)
{
	size_t comment_count = 0;

	for (size_t offset = self->text.offset; offset < end;) {
		struct slice line =
			text_sample_get_line(&self->text, offset, self->dialect.record_end);

		offset += line.size;
		if (line.size && is_blank_line(line))
			continue;
		if (!line.size || line.data[0] != '#' ||
		    (needs_prefix && !has_comment_prefix(line)))
			break;
		comment_count++;
		self->text.offset = offset;
	}
	return comment_count;
}

/*
 * The last lines of a comment block may belong to the table, as a header such as "#id,name" or as
 * data. Sets `*table_offset` to the first of those lines, or to the block's end.
 */
static int find_rows_in_comments(struct detector *self, size_t block_offset, size_t *table_offset)
{
	const struct sample_rows *table = &self->sample;
	enum header_verdict below = table->row_count ? classify_row(self, 0) : VERDICT_NO_EVIDENCE;
	struct buffer_stack_node **mark = scratch_mark(self->worker);
	struct text_sample line_sample = self->text;
	size_t block_end = *table_offset = self->text.offset;

	line_sample.is_complete = true;
	for (size_t offset = block_offset; offset < block_end && below != VERDICT_NAMED;
	     offset = line_sample.text.size) {
		struct slice text =
			text_sample_get_line(&self->text, offset, self->dialect.record_end);
		struct sample_rows line;
		bool fits_table;

		line_sample.offset = offset;
		line_sample.text.size = offset + text.size;
		TRY(sample_rows_read(&line, &line_sample, &self->dialect, table->skips,
				     self->worker));
		if (line.row_count) {
			/* numpy writes a header as the last comment, with the usual prefix. */
			bool could_be_row = has_comment_prefix(text)
						    ? below == VERDICT_DATA && table->width > 1 &&
							      line_sample.text.size == block_end
						    : !is_strong_verdict(below);

			fits_table = line.rows[0].cell_count == table->width &&
				     (row_has_known_name(&line, 0, &self->hints->names) ||
				      (could_be_row && !is_prose(&line, line.rows)));
			*table_offset = fits_table ? MIN(*table_offset, offset) : block_end;
		}
		scratch_rewind(self->worker, mark);
	}
	return 0;
}

/* Skips leading comments, detects the separator and reads the sample's rows. */
static int read_table_start(struct detector *self)
{
	const struct table_hints *hints = self->hints;
	size_t block_offset = self->text.offset, comment_count = 0, table_offset;

	if (!hints->is_start_known && !self->text.comment) {
		comment_count = skip_comment_block(self, self->text.text.size, false);
		/* If every line starts with '#', then most of them are rows. */
		if (is_blank_line(slice_skip(self->text.text, self->text.offset)) ||
		    (!self->text.is_complete &&
		     !text_sample_get_line(&self->text, self->text.offset, self->dialect.record_end)
			      .size)) {
			self->text.offset = block_offset;
			comment_count = skip_comment_block(self, self->text.text.size, true);
		}
	}
	if (!hints->is_separator_known)
		TRY(detect_separator(&self->dialect, &self->text, &hints->names, self->worker));
	TRY(read_rows(self));
	if (!comment_count)
		return 0;
	TRY(find_rows_in_comments(self, block_offset, &table_offset));
	self->text.offset = block_offset;
	self->layout->skipped_line_count = skip_comment_block(self, table_offset, false);
	return self->layout->skipped_line_count < comment_count ? read_rows(self) : 0;
}

/* Irregular headers */

static bool is_last_column_empty(const struct sample_rows *sample)
{
	for (const struct sample_row *row = sample->rows; row < sample->rows + sample->row_count;
	     row++)
		if (row->cell_count == sample->width && row->cells[sample->width - 1].size)
			return false;
	return true;
}

static bool has_unique_first_column(const struct sample_rows *sample, size_t first_row)
{
	for (size_t i = first_row; i < sample->row_count; i++) {
		if (sample->rows[i].cell_count != sample->width || !sample->rows[i].cells[0].size)
			return false;
		for (size_t j = first_row; j < i; j++)
			if (slice_equal(sample->rows[i].cells[0], sample->rows[j].cells[0]))
				return false;
	}
	return true;
}

/* R omits the name of the row-name column. Any other name could be the missing one, too. */
static bool lacks_row_name_column(const struct detector *self, size_t row)
{
	const struct sample_rows *sample = &self->sample;
	const struct dialect *reference = self->hints->names.reference;
	struct header_candidate left = { .row = row, .name_count = sample->width - 1 };
	struct header_candidate right = { .row = row,
					  .name_count = left.name_count,
					  .first_column = 1 };
	enum header_verdict left_verdict =
		classify_header_candidate(sample, left, sample->width, nullptr);
	enum header_verdict right_verdict =
		classify_header_candidate(sample, right, sample->width, nullptr);

	if (reference)
		return reference->header.size && reference->column_count == sample->width &&
		       !reference->names[0].size;
	if (left.name_count < 2 || sample->full_row_count < 2 ||
	    !has_unique_first_column(sample, row + 1))
		return false;
	if (left_verdict == VERDICT_DATA || left_verdict == VERDICT_AMBIGUOUS)
		return false;
	/* An unquoted "Smith, John" also makes a row one cell longer. */
	if (!sample->skips && get_row(self, row + 1)->spaced_count)
		return false;
	if (is_quoted(get_row(self, row)->cells[0]) && is_quoted(get_row(self, row + 1)->cells[0]))
		return true;
	/* If both alignments put names above numbers, the one that names more numbers wins. */
	if (left_verdict != VERDICT_NO_EVIDENCE)
		return left_verdict == VERDICT_TYPE_MISMATCH && right_verdict == left_verdict &&
		       get_cell_type(self, row + 1, 0) == CELL_WORD &&
		       get_cell_type(self, row + 1, sample->width - 1) != CELL_WORD;
	return right_verdict == VERDICT_TYPE_MISMATCH ||
	       (right_verdict == VERDICT_NO_EVIDENCE &&
		(has_known_name(self, row) || self->hints->header == HEADER_PRESENT));
}

/* If several last columns are unnamed, a spreadsheet wrote them and later rows may fill them. */
static bool has_empty_last_column(const struct detector *self, size_t row)
{
	const struct sample_row *header = get_row(self, row);
	const struct dialect *reference = self->hints->names.reference;
	size_t width = header->cell_count;

	if (self->hints->keeps_empty || width != self->sample.width || width < 3 ||
	    header->cells[width - 1].size || !header->cells[width - 2].size)
		return false;
	return reference ? reference->column_count + 1 == width
			 : is_last_column_empty(&self->sample);
}

/* Returns SHAPE_REGULAR unless `row` is an irregular header of the full rows below it. */
static enum header_shape detect_header_shape(const struct detector *self, size_t row)
{
	const struct sample_rows *sample = &self->sample;
	const struct sample_row *header = get_row(self, row);

	if (self->hints->is_exact || self->hints->header == HEADER_ABSENT)
		return SHAPE_REGULAR;
	if (has_empty_last_column(self, row))
		return SHAPE_EMPTY_LAST_COLUMN;
	if (row + 1 == sample->row_count || get_row(self, row + 1)->cell_count != sample->width ||
	    get_row(self, row + 1)->follows_gap || is_prose(sample, header) ||
	    is_strong_verdict(classify_row(self, row + 1)))
		return SHAPE_REGULAR;
	if (header->cell_count == sample->width + 1 && !header->cells[sample->width].size)
		return SHAPE_EXTRA_SEPARATOR;
	if (header->cell_count + 1 != sample->width)
		return SHAPE_REGULAR;
	if (is_last_column_empty(sample))
		return SHAPE_MISSING_SEPARATOR;
	return lacks_row_name_column(self, row) ? SHAPE_MISSING_FIRST_NAME : SHAPE_REGULAR;
}

/* Sets the layout for a table whose first row is `row`. */
static void measure_table(const struct detector *self, size_t row)
{
	struct table_layout *layout = self->layout;
	enum header_shape shape = detect_header_shape(self, row);
	size_t cell_count = get_row(self, row)->cell_count;
	size_t body_width = shape == SHAPE_REGULAR ? cell_count : self->sample.width;
	struct header_candidate candidate = { .row = row,
					      .name_count = MIN(cell_count, body_width) -
							    (shape == SHAPE_EMPTY_LAST_COLUMN),
					      .first_column = shape == SHAPE_MISSING_FIRST_NAME };

	layout->header_shape = shape;
	layout->column_count = candidate.first_column + candidate.name_count;
	layout->verdict = classify_header_candidate(&self->sample, candidate, body_width,
						    &self->hints->names);
	layout->is_rectangular = true;
	for (size_t i = row + 1; i < self->sample.row_count; i++)
		layout->is_rectangular &=
			get_row(self, i)->cell_count == body_width ||
			is_same_row(&self->sample, get_row(self, i), get_row(self, row));
}

/* Titles */

/* A line of text, which a spreadsheet may have padded with separators, or "Label:,value". */
static bool is_title_like(const struct detector *self, size_t index)
{
	const struct sample_rows *sample = &self->sample;
	const struct sample_row *row = get_row(self, index);
	struct slice label = get_cell_text(sample, row->cells[0]);

	if (sample->width == 1 || row->is_malformed)
		return false;
	if (row->cell_count == 1 || is_prose(sample, row) || (index && !row->filled_count))
		return true;
	if (row->filled_count == 1)
		return label.size ? classify_cell(label) == CELL_WORD : row->cell_count > 2;
	return row->filled_count == 2 && label.size && label.data[label.size - 1] == ':';
}

/* In tsv, a row of only separators is a row of the sample. */
static bool follows_gap(const struct detector *self, size_t row)
{
	return get_row(self, row)->follows_gap || !get_row(self, row - 1)->filled_count;
}

/* True if the first row could be a title, though the rows below it do not confirm that. */
static bool may_be_title(const struct detector *self)
{
	const struct table_layout *layout = self->layout;
	bool has_gap = follows_gap(self, 1) || !get_row(self, 1)->filled_count;

	if (layout->verdict == VERDICT_DATA)
		return false;
	if (!is_title_like(self, 0))
		return has_gap && layout->column_count != self->sample.width;
	return has_gap || !is_strong_verdict(layout->verdict) ||
	       (get_row(self, 0)->filled_count == 1 && layout->column_count > 2);
}

/* Returns the index of the header below any titles, or 0 if there is no clear title. */
static size_t skip_titles(const struct detector *self)
{
	const struct table_layout *layout = self->layout;
	bool is_padded = false;
	size_t row = 0;

	if (self->hints->is_start_known || self->hints->header == HEADER_ABSENT)
		return 0;
	for (; row < MIN(self->sample.row_count - 1, TITLE_LINES_MAX) && is_title_like(self, row);
	     row++) {
		if (classify_row(self, row) == VERDICT_NAMED)
			break;
		is_padded |= get_row(self, row)->cell_count == self->sample.width;
	}
	if (!row)
		return 0;
	measure_table(self, row);
	if (layout->header_shape == SHAPE_REGULAR && layout->column_count != self->sample.width)
		return 0;
	if (is_strong_verdict(layout->verdict))
		return row;
	/* A blank line separates a title from a header that has no other evidence. */
	return follows_gap(self, row) && (!is_padded || self->sample.width > 2) &&
			       (layout->verdict == VERDICT_NO_EVIDENCE ||
				is_header_verdict(layout->verdict))
		       ? row
		       : 0;
}

static bool has_only_words(const struct detector *self, size_t index)
{
	const struct sample_row *row = get_row(self, index);

	for (size_t i = 0; i < row->cell_count; i++) {
		enum cell_type type = get_cell_type(self, index, i);

		if (type == CELL_NUMBER || type == CELL_DATE)
			return false;
	}
	return true;
}

/* Returns a later row at which the table could equally start, or 0 if there is none. */
static size_t find_alternative_start(const struct detector *self, size_t row)
{
	const struct sample_rows *sample = &self->sample;
	const struct table_layout *layout = self->layout;
	size_t first_full = MAX(sample->first_full_row, row + 1);

	if (self->hints->is_start_known || self->hints->header == HEADER_ABSENT ||
	    layout->verdict == VERDICT_NAMED || layout->header_shape != SHAPE_REGULAR)
		return 0;
	for (size_t i = first_full; i < MIN(sample->row_count, first_full + TITLE_LINES_MAX); i++)
		if (get_row(self, i)->cell_count == sample->width && has_known_name(self, i))
			return i;
	if (first_full >= sample->row_count || sample->width == 1)
		return 0;
	if (layout->column_count < sample->width &&
	    (layout->column_count == 1 || 2 * sample->full_row_count > sample->row_count - row))
		return first_full;
	/* A second header, or a row of units, below the first row. */
	if (layout->verdict != VERDICT_DATA && self->hints->header != HEADER_PRESENT &&
	    get_row(self, first_full)->cell_count == sample->width &&
	    !is_same_row(&self->sample, get_row(self, first_full), get_row(self, row)) &&
	    has_only_words(self, first_full) && is_strong_verdict(classify_row(self, first_full)))
		return first_full;
	return !row && may_be_title(self) ? first_full : 0;
}

static int fail_ambiguous_start(const struct detector *self, size_t row, size_t alternative)
{
	struct slice content = get_row(self, row)->content;
	uint64_t before = count_lines_before(self, row);
	uint64_t before_alternative = count_lines_before(self, alternative);

	return fail_ambiguous(
		&self->worker->error,
		"%s:%" PRIu64 ": cannot determine whether the table starts at \"%.*s\" "
		"(--skip-lines %" PRIu64 ") or at line %" PRIu64 " (--skip-lines %" PRIu64 ")%s",
		self->text.name, before + 1, EXCERPT(content), before, before_alternative + 1,
		before_alternative,
		get_row(self, row)->cell_count == 1 && self->dialect.format == FORMAT_CSV
			? "; for a single column, specify --format tsv --header"
			: "");
}

/* Returns 1 if `row` is the header, and 0 if it is data. */
static int decide_header(const struct detector *self, size_t row)
{
	const struct table_layout *layout = self->layout;
	enum header_rule rule = self->hints->header;
	struct slice content = get_row(self, row)->content;
	bool is_tsv = self->dialect.format == FORMAT_TSV;

	if (rule == HEADER_PRESENT || rule == HEADER_ABSENT)
		return rule == HEADER_PRESENT;
	if (rule == HEADER_UNLIKELY)
		return is_strong_verdict(layout->verdict);
	if (is_header_verdict(layout->verdict) || layout->verdict == VERDICT_DATA)
		return layout->verdict != VERDICT_DATA;
	if (layout->verdict == VERDICT_NO_EVIDENCE &&
	    (!is_tsv || layout->header_shape != SHAPE_REGULAR))
		return 1;
	if (is_tsv && layout->column_count == 1 &&
	    (memchr(content.data, ',', content.size) || memchr(content.data, ';', content.size)))
		return fail_ambiguous(
			&self->worker->error,
			"%s: \"%.*s\" has no tab (specify --format csv, or --header or "
			"--no-header)",
			self->text.name, EXCERPT(content));
	return fail_ambiguous(&self->worker->error,
			      "%s:%" PRIu64
			      ": cannot determine whether \"%.*s\" is a header or data (specify "
			      "--header or --no-header%s)",
			      self->text.name, count_lines_before(self, row) + 1, EXCERPT(content),
			      is_title_like(self, row) ? ", or --skip-lines for a title" : "");
}

int detect_table(struct table_layout *layout, const struct text_sample *sample,
		 const struct dialect *dialect, const struct table_hints *hints,
		 struct worker *worker)
{
	struct detector self = { .text = *sample,
				 .dialect = *dialect,
				 .hints = hints,
				 .layout = layout,
				 .worker = worker };
	size_t row, alternative;
	int has_header;

	*layout = (struct table_layout){};
	TRY(read_table_start(&self));
	layout->separator = self.dialect.separator;
	layout->skips = self.sample.skips;
	layout->row_count = self.sample.row_count;
	layout->data_offset = self.text.offset;
	if (layout->row_count < MIN_EVIDENCE_ROWS && !sample->is_complete && sample->can_grow)
		return SAMPLE_TOO_SHORT;
	if (!layout->row_count)
		return 0;
	row = skip_titles(&self);
	measure_table(&self, row);
	alternative = find_alternative_start(&self, row);
	if (alternative)
		return fail_ambiguous_start(&self, row, alternative);
	has_header = decide_header(&self, row);
	TRY(has_header);
	if (!has_header) {
		/*
		 * Without a header, the first row's cell count is the column count, and no line is
		 * a title.
		 */
		layout->header_shape = SHAPE_REGULAR;
		layout->column_count = get_row(&self, row)->cell_count;
		return row ? fail_ambiguous_start(&self, 0, row) : 0;
	}
	layout->header = get_row(&self, row)->text;
	layout->data_offset =
		MIN(get_row(&self, row)->offset + layout->header.size, sample->text.size);
	layout->skipped_line_count += row;
	if (layout->header_shape == SHAPE_MISSING_SEPARATOR ||
	    layout->header_shape == SHAPE_EMPTY_LAST_COLUMN)
		layout->skips |= SKIP_TRAILING_SEPARATOR;
	return 0;
}
