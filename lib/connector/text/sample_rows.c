/* Tokenizes a text sample and finds its most frequent row width. */
#include "connector/text/sample_rows.h"

#include "base/text.h"
#include "connector/text/record_scanner.h"
#include "data/field_tokenizer.h"

constexpr int SAMPLE_ROWS_MAX = 200;
/* Bounds the memory of a wide table's sample, which then has fewer rows. */
constexpr int SAMPLE_CELLS_MAX = 50000;
constexpr int SAMPLE_ROWS_MIN = 3;

struct slice text_sample_get_line(const struct text_sample *sample, size_t offset,
				  struct slice line_ending)
{
	struct slice line = slice_skip(sample->text, offset);
	const char *end = memmem(line.data, line.size, line_ending.data, line_ending.size);

	if (end)
		line.size = (size_t)(end - line.data) + line_ending.size;
	else if (!sample->is_complete)
		line.size = 0;
	return line;
}

/* Terminating the last line writes to the text, so `text` may be replaced by a copy. */
static int find_rows(struct record_scanner *record_scanner, const struct text_sample *sample,
		     struct slice *text, struct worker *worker)
{
	struct buffer *copy;

	TRY(record_scanner_scan(record_scanner, worker, *text, text->size, sample->is_complete));
	if (!sample->is_complete || record_scanner->end == text->size)
		return 0;
	TRY(scratch_alloc_buffer(worker, text->size + RECORD_END_MAX, &copy));
	TRY(scratch_append(worker, copy, text->data, text->size));
	text->data = copy->data;
	return record_scanner_terminate_last_record(record_scanner, worker, copy->data, copy->size,
						    sample->ending);
}

static int split_row(struct sample_row *row, struct field_tokenizer *tokenizer)
{
	row->content = (struct slice){ row->text.data,
				       get_content_size(dialect_get_terminator(tokenizer->dialect),
							row->text.data, (uint32_t)row->text.size) };
	TRY(field_tokenizer_split_raw(tokenizer, row->text));
	TRY(SCRATCH_ARRAY(tokenizer->worker, row->cells, tokenizer->count));
	row->cell_count = tokenizer->count;
	for (size_t i = 0; i < row->cell_count; i++) {
		struct slice cell = value_to_slice(tokenizer->values[i]);

		row->cells[i] = cell;
		row->filled_count += trim_blanks(cell).size > 0;
		row->spaced_count += i && (cell.data[-1] == ' ' || cell.data[0] == ' ');
	}
	return 0;
}

/* A separator that occurs in only a few values, and not in the first, separates no columns. */
static bool has_one_column(const struct sample_rows *sample)
{
	size_t table_row_count = 0;

	/* Below several title lines, a short table may be the smaller part of the sample. */
	while (table_row_count < sample->row_count &&
	       sample->rows[sample->row_count - table_row_count - 1].cell_count > 1)
		table_row_count++;
	return sample->row_count && sample->rows[0].cell_count == 1 && table_row_count < 2 &&
	       2 * sample->full_row_count <= sample->row_count;
}

/* Of equally frequent widths the later wins, because titles and irregular headers come first. */
static void find_width(struct sample_rows *sample)
{
	sample->width = 1;
	for (size_t i = sample->row_count; i-- > 0;) {
		size_t width = sample->rows[i].cell_count, count = 0, first = 0;

		if (width == 1 || width == sample->width)
			continue;
		for (size_t j = sample->row_count; j-- > 0;) {
			if (sample->rows[j].cell_count == width && !sample->rows[j].is_malformed) {
				count++;
				first = j;
			}
		}
		if (count > sample->full_row_count) {
			sample->width = width;
			sample->first_full_row = first;
			sample->full_row_count = count;
		}
	}
	if (has_one_column(sample)) {
		sample->width = 1;
		sample->first_full_row = sample->full_row_count = 0;
	}
}

int sample_rows_read(struct sample_rows *out, const struct text_sample *sample,
		     const struct dialect *dialect, unsigned skips, struct worker *worker)
{
	struct line_rules rules = { .skips_markers = true, .comment = sample->comment };
	struct slice text = slice_skip(sample->text, sample->offset);
	size_t max_row_count, cell_count = 0, previous_end = 0;
	struct field_tokenizer tokenizer;
	struct record_scanner record_scanner;

	*out = (struct sample_rows){ .dialect = *dialect, .skips = skips };
	TRY(record_scanner_init(&record_scanner, worker, dialect,
				skips | SKIP_BLANK_LINES |
					(dialect->format == FORMAT_CSV ? SKIP_EMPTY_ROWS : 0U)));
	record_scanner_set_rules(&record_scanner, &rules);
	TRY(find_rows(&record_scanner, sample, &text, worker));
	TRY(field_tokenizer_init(&tokenizer, dialect, worker));
	tokenizer.skips_spaces = skips & SKIP_INITIAL_SPACES;
	max_row_count = MIN(BUFFER_COUNT(record_scanner.spans, struct span), SAMPLE_ROWS_MAX);
	TRY(SCRATCH_ARRAY(worker, out->rows, max_row_count));
	while (out->row_count < max_row_count &&
	       (cell_count < SAMPLE_CELLS_MAX || out->row_count < SAMPLE_ROWS_MIN)) {
		struct span span = BUFFER_ITEMS(record_scanner.spans, struct span)[out->row_count];
		struct sample_row *row = &out->rows[out->row_count++];

		*row = (struct sample_row){
			.text = { text.data + span.start, span.end - span.start },
			.offset = sample->offset + span.start,
			.follows_gap = span.start > previous_end,
		};
		TRY(split_row(row, &tokenizer));
		cell_count += row->cell_count;
		previous_end = span.end;
	}
	for (size_t i = 0; i < BUFFER_COUNT(record_scanner.errors, struct syntax_error); i++) {
		uint32_t index = BUFFER_ITEMS(record_scanner.errors, struct syntax_error)[i].record;

		if (index < out->row_count)
			out->rows[index].is_malformed = true;
	}
	find_width(out);
	return 0;
}
