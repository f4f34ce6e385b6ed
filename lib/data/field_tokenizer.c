/*
 * A SIMD scanner finds marks, which are the offsets of separators or of word boundaries. Field
 * values are the bytes between marks.
 */
#include "data/field_tokenizer.h"

#include <inttypes.h>

#include "data/scan.h"

constexpr int MARK_WINDOW_SIZE = 2048;
constexpr uint32_t NO_MARK = UINT32_MAX;

static size_t find_marks(const struct dialect *dialect, struct scan *scan, uint32_t *marks,
			 size_t max_marks)
{
	if (dialect->separator == SEPARATOR_BLANKS)
		return get_scanner()->find_words(scan, marks, max_marks);
	if (dialect->format == FORMAT_CSV)
		return get_scanner()->find_csv_fields(scan, (char)dialect->separator, marks,
						      max_marks);
	return get_scanner()->find_bytes(scan, (char)dialect->separator, marks, max_marks);
}

/*
 * Removes a csv value's quotes. A value with doubled quotes is copied to `buffer`, which must fit
 * it.
 */
static void unquote_value(struct value *value, struct buffer *buffer)
{
	const char *from = value->data + 1, *end = value->data + MAX(value->size, 2) - 1;
	const char *quote = memchr(from, '"', (size_t)(end - from));
	char *to = buffer_end(buffer);

	*value = make_text_value(from, end);
	if (!quote)
		return;
	while (quote) {
		to = copy_padded(to, from, (size_t)(quote + 1 - from));
		from = MIN(quote + 2, end);
		quote = memchr(from, '"', (size_t)(end - from));
	}
	*value = make_text_value(buffer_end(buffer), copy_padded(to, from, (size_t)(end - from)));
	buffer->size += value->size;
}

static void unquote_values(struct value *values, size_t count, struct buffer *buffer)
{
	for (size_t i = 0; i < count; i++)
		if (values[i].size && values[i].data[0] == '"')
			unquote_value(&values[i], buffer);
}

/* Returns the total size of the values that unquote_value() would copy. */
static size_t count_bytes_to_copy(const struct value *values, size_t count)
{
	size_t bytes = 0;

	for (size_t i = 0; i < count; i++)
		if (values[i].size > 2 && values[i].data[0] == '"' &&
		    memchr(values[i].data + 1, '"', values[i].size - 2))
			bytes += values[i].size;
	return bytes;
}

int field_tokenizer_init(struct field_tokenizer *tokenizer, const struct dialect *dialect,
			 struct worker *worker)
{
	*tokenizer = (struct field_tokenizer){ .dialect = dialect, .worker = worker };
	TRY(scratch_alloc_buffer(worker, 0, &tokenizer->value_buffer));
	return scratch_alloc_buffer(worker, 0, &tokenizer->unquoted);
}

/* Merges the leading fields into one, so that the field count equals the dialect's column count. */
static void merge_leading_fields(struct field_tokenizer *tokenizer)
{
	size_t excess = tokenizer->count - MIN(tokenizer->count, tokenizer->dialect->column_count);
	struct value *first = &tokenizer->values[excess];

	*first = make_text_value(tokenizer->values[0].data, first->data + first->size);
	tokenizer->values = first;
	tokenizer->count -= excess;
}

int field_tokenizer_split_raw(struct field_tokenizer *tokenizer, struct slice record)
{
	const struct dialect *dialect = tokenizer->dialect;
	uint32_t size = get_content_size(dialect_get_terminator(dialect), record.data,
					 (uint32_t)record.size);
	struct scan scan = { .data = record.data,
			     .end = size,
			     .skips_spaces = tokenizer->skips_spaces };
	bool splits_on_blanks = dialect->separator == SEPARATOR_BLANKS,
	     in_field = !splits_on_blanks;
	uint32_t marks[MARK_WINDOW_SIZE + SCAN_OVERSHOOT], start = 0;
	size_t count = 0;

	do {
		size_t mark_count = find_marks(dialect, &scan, marks, MARK_WINDOW_SIZE);

		if (!splits_on_blanks && scan.offset >= scan.end)
			marks[mark_count++] = size;
		tokenizer->value_buffer->size = count * sizeof(struct value);
		TRY(scratch_reserve(tokenizer->worker, tokenizer->value_buffer,
				    mark_count * sizeof(struct value)));
		tokenizer->values = BUFFER_ITEMS(tokenizer->value_buffer, struct value);
		for (size_t i = 0; i < mark_count; i++) {
			if (in_field)
				tokenizer->values[count++] = make_text_value(
					record.data + start, record.data + marks[i]);
			start = marks[i] + !splits_on_blanks;
			in_field ^= splits_on_blanks;
		}
	} while (scan.offset < scan.end || scan.in_word);
	tokenizer->count = count;
	for (size_t i = 0; tokenizer->skips_spaces && i < count; i++)
		for (struct value *value = &tokenizer->values[i];
		     value->size && *value->data == ' '; value->size--)
			value->data++;
	if (dialect->has_wide_first_field)
		merge_leading_fields(tokenizer);
	return 0;
}

int field_tokenizer_split(struct field_tokenizer *tokenizer, struct slice record)
{
	TRY(field_tokenizer_split_raw(tokenizer, record));
	if (tokenizer->dialect->format != FORMAT_CSV)
		return 0;
	tokenizer->unquoted->size = 0;
	TRY(scratch_reserve(tokenizer->worker, tokenizer->unquoted,
			    record.size > SIZE_ESTIMATE_MAX
				    ? count_bytes_to_copy(tokenizer->values, tokenizer->count)
				    : record.size));
	unquote_values(tokenizer->values, tokenizer->count, tokenizer->unquoted);
	return 0;
}

int field_tokenizer_pad(struct field_tokenizer *tokenizer, size_t count)
{
	struct value null_value = make_null_value();

	tokenizer->value_buffer->size = tokenizer->count * sizeof null_value;
	for (; tokenizer->count < count; tokenizer->count++)
		TRY(scratch_append(tokenizer->worker, tokenizer->value_buffer, &null_value,
				   sizeof null_value));
	tokenizer->values = BUFFER_ITEMS(tokenizer->value_buffer, struct value);
	return 0;
}

static uint32_t get_fixed_column_count(const struct dialect *dialect)
{
	return is_table(dialect) ? dialect->column_count : 0;
}

bool check_field_count(const struct dialect *dialect, size_t field_count,
		       struct rejected_records *rejects, size_t index)
{
	if (!get_fixed_column_count(dialect) || field_count == dialect->column_count)
		return true;
	reject_record(rejects, index, "the row has %zu field%s, expected %" PRIu32, field_count,
		      field_count == 1 ? "" : "s", dialect->column_count);
	return false;
}

size_t count_fields(const struct dialect *dialect, unsigned skips, struct slice record)
{
	struct scan scan = { .data = record.data,
			     .end = record.size,
			     .skips_spaces = skips & SKIP_INITIAL_SPACES };
	uint32_t marks[MARK_WINDOW_SIZE + SCAN_OVERSHOOT];
	size_t field_count = 1;

	while (scan.offset < scan.end)
		field_count += find_marks(dialect, &scan, marks, MARK_WINDOW_SIZE);
	return field_count;
}

[[gnu::cold]] static void reject_row(const struct dialect *dialect, struct slice record,
				     struct rejected_records *rejects, size_t index)
{
	check_field_count(dialect, count_fields(dialect, 0, record), rejects, index);
}

/*
 * A buffer of marks that spans many records. A record's marks are the first ones at or after its
 * start.
 */
struct mark_window {
	struct scan scan;
	/* From `refill_threshold` on, fewer than `marks_per_record` marks remain. */
	uint32_t *marks, *refill_threshold;
	bool is_per_record; /* Each refill scans only one record. */
	/* Maximum number of marks read for one record. */
	size_t marks_per_record;
};

static void refill_window(struct mark_window *window, const struct dialect *dialect, uint32_t start,
			  size_t end)
{
	size_t count;

	window->scan = (struct scan){ .data = window->scan.data, .offset = start, .end = end };
	count = find_marks(dialect, &window->scan, window->marks,
			   window->marks_per_record + MARK_WINDOW_SIZE);
	window->refill_threshold =
		window->marks + count + 1 - MIN(count + 1, window->marks_per_record);
	for (size_t i = 0; i < window->marks_per_record; i++)
		window->marks[count + i] = NO_MARK;
}

enum layout { LAYOUT_FIXED_COLUMNS, LAYOUT_VARIABLE_COLUMNS, LAYOUT_WORDS };

static ALWAYS_INLINE struct value find_field(const char *data, const uint32_t *marks, size_t column,
					     struct span content, enum layout layout)
{
	uint32_t start = layout == LAYOUT_WORDS ? marks[2 * column]
			 : column		? marks[column - 1] + 1
						: content.start;
	uint32_t end = marks[layout == LAYOUT_WORDS ? 2 * column + 1 : column];

	if (layout == LAYOUT_WORDS ? start >= content.end
				   : layout == LAYOUT_VARIABLE_COLUMNS && column &&
					     marks[column - 1] >= content.end)
		return make_null_value();
	return make_text_value(data + start, data + MIN(end, content.end));
}

static ALWAYS_INLINE void extract_columns(const struct dialect *dialect, const struct batch *batch,
					  const struct column_request *requests, size_t count,
					  struct mark_window *window,
					  struct rejected_records *rejects, enum layout layout)
{
	const char *data = batch->data;
	const struct span *spans = batch->records;
	struct record_terminator terminator = dialect_get_terminator(dialect);
	size_t marks_per_record = window->marks_per_record, record_count = batch->count;
	const uint32_t *marks = window->marks;

	for (size_t i = 0; i < record_count; i++) {
		struct span span = spans[i];
		struct span content = {
			span.start,
			span.start + get_content_size(terminator, data + span.start,
						      span.end - span.start),
		};

		while (layout == LAYOUT_FIXED_COLUMNS ? UNLIKELY(*marks < span.start)
						      : *marks < span.start)
			marks++;
		if (UNLIKELY(marks >= window->refill_threshold && window->scan.offset < span.end) ||
		    window->is_per_record) {
			refill_window(window, dialect, span.start,
				      window->is_per_record ? content.end
							    : spans[record_count - 1].end);
			marks = window->marks;
		}
		if (layout == LAYOUT_FIXED_COLUMNS &&
		    UNLIKELY(marks[marks_per_record - 1] < span.end ||
			     (marks_per_record > 1 && marks[marks_per_record - 2] >= span.end))) {
			reject_row(dialect, batch_get_record(batch, i), rejects, i);
			for (size_t f = 0; f < count; f++)
				requests[f].values[i] = make_null_value();
			continue;
		}
#pragma GCC unroll 2
		for (size_t f = 0; f < count; f++)
			requests[f].values[i] =
				find_field(data, marks, requests[f].column, content, layout);
		if (layout == LAYOUT_FIXED_COLUMNS)
			marks += marks_per_record - 1;
	}
}

/* Specializes the common cases of one and two columns, whose requests then stay in registers. */
static ALWAYS_INLINE void extract_columns_specialized(const struct dialect *dialect,
						      const struct batch *batch,
						      const struct column_request *requests,
						      size_t count, struct mark_window *window,
						      struct rejected_records *rejects,
						      enum layout layout)
{
	if (count == 1)
		extract_columns(dialect, batch, (struct column_request[]){ requests[0] }, 1, window,
				rejects, layout);
	else if (count == 2)
		extract_columns(dialect, batch,
				(struct column_request[]){ requests[0], requests[1] }, 2, window,
				rejects, layout);
	else
		extract_columns(dialect, batch, requests, count, window, rejects, layout);
}

/* The first column may contain separators, so columns are located from the end of the record. */
static void extract_column_from_end(const struct dialect *dialect, const struct batch *batch,
				    const struct column_request *request)
{
	for (size_t i = 0; i < batch->count; i++) {
		struct slice record = batch_get_record(batch, i);
		size_t size = get_content_size(dialect_get_terminator(dialect), record.data,
					       (uint32_t)record.size);
		const char *end = record.data + size, *start = end;

		for (uint32_t column = dialect->column_count; column-- > request->column;) {
			end = column + 1 == dialect->column_count ? end
								  : MAX(start, record.data + 1) - 1;
			start = column ? memrchr(record.data, (int)dialect->separator,
						 (size_t)(end - record.data))
				       : nullptr;
			start = start ? start + 1 : record.data;
		}
		request->values[i] = make_text_value(start, end);
	}
}

/* Returns whether gaps are most of the batch, so that scanning each record separately is faster. */
static bool is_sparse(const struct batch *batch)
{
	return batch->has_gaps && 2 * batch_count_bytes(batch) < batch_get_extent(batch).size;
}

int field_tokenizer_extract_columns(const struct dialect *dialect, const struct batch *batch,
				    const struct column_request *requests, size_t count,
				    struct worker *worker, struct rejected_records *rejects)
{
	struct mark_window window = { .scan.data = batch->data,
				      .marks_per_record = get_fixed_column_count(dialect) };
	bool splits_on_blanks = dialect->separator == SEPARATOR_BLANKS;
	size_t extent = batch_get_extent(batch).size, copy_size = 0;
	struct buffer *unquoted;

	if (dialect->has_wide_first_field) {
		for (size_t f = 0; f < count; f++)
			extract_column_from_end(dialect, batch, &requests[f]);
		return 0;
	}
	for (size_t f = 0; f < count; f++)
		window.marks_per_record =
			MAX(window.marks_per_record,
			    ((size_t)requests[f].column + 1) * (splits_on_blanks ? 2 : 1));
	TRY(SCRATCH_ARRAY(worker, window.marks,
			  2 * window.marks_per_record + MARK_WINDOW_SIZE + SCAN_OVERSHOOT));
	window.marks[0] = NO_MARK;
	window.refill_threshold = window.marks;
	/*
	 * A terminator that is not whitespace would be scanned as part of the next record's first
	 * word.
	 */
	window.is_per_record = (splits_on_blanks && !ends_with_lf(dialect)) || is_sparse(batch);
	if (splits_on_blanks)
		extract_columns_specialized(dialect, batch, requests, count, &window, rejects,
					    LAYOUT_WORDS);
	else if (get_fixed_column_count(dialect))
		extract_columns_specialized(dialect, batch, requests, count, &window, rejects,
					    LAYOUT_FIXED_COLUMNS);
	else
		extract_columns_specialized(dialect, batch, requests, count, &window, rejects,
					    LAYOUT_VARIABLE_COLUMNS);
	if (dialect->format != FORMAT_CSV)
		return 0;
	for (size_t f = 0; f < count && extent > SIZE_ESTIMATE_MAX; f++)
		copy_size += count_bytes_to_copy(requests[f].values, batch->count);
	TRY(scratch_alloc_buffer(worker, extent > SIZE_ESTIMATE_MAX ? copy_size : extent,
				 &unquoted));
	for (size_t f = 0; f < count; f++)
		unquote_values(requests[f].values, batch->count, unquoted);
	return 0;
}
