/*
 * Finds record boundaries with the SIMD scan kernels, and applies the line rules. A mark is the
 * offset of a line's last byte or, in csv, of a quoting error.
 */
#include "connector/text/record_scanner.h"

#include "base/text.h"
#include "connector/text/normalize.h"
#include "data/field.h"
#include "data/field_tokenizer.h"
#include "data/scan.h"

constexpr int MARKS_PER_SCAN = 1024;

int record_scanner_init(struct record_scanner *self, struct worker *worker,
			const struct dialect *dialect, unsigned skips)
{
	*self = (struct record_scanner){ .dialect = dialect, .skips = skips };
	if (skips & (SKIP_BLANK_LINES | SKIP_EMPTY_ROWS)) {
		memset(self->needs_screening, true, ' ' + 1);
		self->needs_screening[(unsigned char)dialect->separator] = true;
	}
	TRY(scratch_alloc_buffer(worker, 0, &self->spans));
	TRY(scratch_alloc_buffer(worker, 0, &self->exclusions));
	return scratch_alloc_buffer(worker, 0, &self->errors);
}

void record_scanner_set_rules(struct record_scanner *self, const struct line_rules *rules)
{
	self->rules = *rules;
	self->needs_screening[(unsigned char)BYTE_ORDER_MARK[0]] |= rules->skips_markers;
	self->needs_screening[(unsigned char)rules->comment] |= rules->comment != 0;
	self->needs_screening['#'] |= rules->rejects_comments;
}

void record_scanner_clear(struct record_scanner *self)
{
	self->spans->size = self->errors->size = self->exclusions->size = 0;
	self->line_count = self->empty_row_count = self->max_record_size = 0;
	self->comment_count = self->header_repeat_end = 0;
	self->end = 0;
}

static size_t get_record_count(const struct record_scanner *self)
{
	return BUFFER_COUNT(self->spans, struct span);
}

static int add_syntax_error(struct record_scanner *self, struct worker *worker, size_t record_index,
			    enum syntax_error_kind kind)
{
	struct syntax_error error = { .record = (uint32_t)record_index, .kind = kind };

	return scratch_append(worker, self->errors, &error, sizeof error);
}

static int add_exclusion(struct record_scanner *self, struct worker *worker, struct span range)
{
	return scratch_append(worker, self->exclusions, &range, sizeof range);
}

static bool should_skip_line(struct record_scanner *self, struct slice content)
{
	const struct dialect *dialect = self->dialect;
	uint32_t separators = 0;

	for (size_t i = 0; i < content.size; i++) {
		if (is_table(dialect) && (unsigned char)content.data[i] == dialect->separator)
			separators++;
		else if (!is_blank(content.data[i]))
			return false;
	}
	if (!separators)
		return self->skips & SKIP_BLANK_LINES;
	if (separators < content.size || !(self->skips & SKIP_EMPTY_ROWS))
		return false;
	self->empty_row_count++;
	return true;
}

static bool has_wrong_width(const struct record_scanner *self, struct slice record)
{
	size_t columns = self->dialect->column_count;
	size_t count = count_fields(self->dialect, self->skips, record);

	return count != columns && !(self->skips & SKIP_TRAILING_SEPARATOR && count == columns + 1);
}

/* Applies the line rules. Returns 1 if `line` is a record, whose index is `record_index`, or 0. */
static int screen_line(struct record_scanner *self, struct worker *worker, const char *data,
		       struct span *line, size_t record_index)
{
	const struct line_rules *rules = &self->rules;
	struct slice content = { data + line->start,
				 get_content_size(dialect_get_terminator(self->dialect),
						  data + line->start, line->end - line->start) };
	bool is_comment, is_header;

	if (rules->skips_markers &&
	    slice_starts_with(content, slice_from_string(BYTE_ORDER_MARK))) {
		struct span mark = { line->start, line->start + strlen(BYTE_ORDER_MARK) };

		TRY(add_exclusion(self, worker, mark));
		content = slice_skip(content, mark.end - mark.start);
		line->start = mark.end;
		/*
		 * The scan kernel treated this quote as data, because it follows the byte-order
		 * mark.
		 */
		if (self->dialect->format == FORMAT_CSV && content.data[0] == '"' &&
		    get_scanner()->count_bytes(content.data, content.size, '"') % 2)
			TRY(add_syntax_error(self, worker, record_index, UNTERMINATED_QUOTE));
	}
	is_comment = rules->comment && content.size && content.data[0] == rules->comment;
	is_header = content.size && (slice_equal(content, rules->header) ||
				     slice_equal(content, rules->requoted_header));
	if (is_comment || (is_header && !rules->rejects_header)) {
		self->comment_count += is_comment;
		if (is_header && !self->header_repeat_end)
			self->header_repeat_end = line->end;
		return add_exclusion(self, worker, *line);
	}
	if (is_header)
		TRY(add_syntax_error(self, worker, record_index, REPEATED_HEADER));
	else if (rules->rejects_comments && content.data[0] == '#' &&
		 has_wrong_width(self, content))
		TRY(add_syntax_error(self, worker, record_index, UNDECLARED_COMMENT));
	return !should_skip_line(self, content);
}

/* Compares the first eight bytes of a line in one operation. */
struct prefix_test {
	uint64_t mask, bits;
};

/* If `text` is empty, the test matches no line. */
static struct prefix_test make_prefix_test(struct slice text)
{
	uint64_t mask = prefix_mask(MIN(text.size, sizeof mask), 0);

	return (struct prefix_test){ .mask = mask,
				     .bits = text.size ? load_le64(text.data) & mask : 1 };
}

/* Appends the lines whose last bytes are at `marks`. Returns the number of marks consumed. */
static int append_lines(struct record_scanner *self, struct worker *worker, const char *data,
			const uint32_t *marks, size_t count, size_t stop)
{
	struct span *first = BUFFER_ITEMS(self->spans, struct span);
	struct span *next = first + get_record_count(self);
	struct prefix_test header = make_prefix_test(self->rules.header);
	struct prefix_test requoted = make_prefix_test(self->rules.requoted_header);
	uint32_t start = (uint32_t)self->end, longest = self->max_record_size;
	size_t marks_used;

	for (marks_used = 0; marks_used < count && start < stop; marks_used++) {
		uint64_t prefix = load_le64(data + start);
		uint32_t end = marks[marks_used] + 1;
		int is_record = 1;

		*next = (struct span){ start, end };
		if (UNLIKELY(self->needs_screening[(uint8_t)prefix] ||
			     (prefix & header.mask) == header.bits ||
			     (prefix & requoted.mask) == requoted.bits)) {
			is_record = screen_line(self, worker, data, next, (size_t)(next - first));
			TRY(is_record);
		}
		next += is_record;
		longest = MAX(longest, end - start);
		start = end;
	}
	self->spans->size = (size_t)(next - first) * sizeof *next;
	self->end = start;
	self->max_record_size = longest;
	self->line_count += (uint32_t)marks_used;
	return (int)marks_used;
}

static int append_line(struct record_scanner *self, struct worker *worker, const char *data,
		       size_t end)
{
	uint32_t mark = (uint32_t)end - 1;

	TRY(scratch_reserve(worker, self->spans, sizeof(struct span)));
	TRY(append_lines(self, worker, data, &mark, 1, end));
	return 0;
}

static bool is_line_end(char c)
{
	return c == '\n' || c == '\r';
}

/* As append_lines(), but a mark that is not at a line end is recorded as a quoting error. */
static int append_csv_lines(struct record_scanner *self, struct worker *worker, const char *data,
			    const uint32_t *marks, size_t count, size_t stop)
{
	for (size_t mark_index = 0; mark_index < count && self->end < stop; mark_index++) {
		size_t line_count = 0;
		int marks_used;

		while (mark_index + line_count < count &&
		       is_line_end(data[marks[mark_index + line_count]]))
			line_count++;
		marks_used = append_lines(self, worker, data, marks + mark_index, line_count, stop);
		TRY(marks_used);
		mark_index += (size_t)marks_used;
		if (mark_index < count && self->end < stop)
			TRY(add_syntax_error(self, worker, get_record_count(self),
					     TEXT_AFTER_QUOTE));
	}
	return 0;
}

static size_t find_line_ends(const struct dialect *dialect, struct scan *scan, uint32_t *marks,
			     size_t max_count)
{
	struct slice ending = dialect->record_end;
	size_t count = 0;

	if (dialect->format == FORMAT_CSV)
		return get_scanner()->find_csv_records(scan, (char)dialect->separator, marks,
						       max_count);
	if (!dialect->record_size && ending.size == 1)
		return get_scanner()->find_bytes(scan, ending.data[0], marks, max_count);
	while (count < max_count) {
		const char *rest = scan->data + scan->offset, *found;
		size_t bytes_left = scan->end - scan->offset, size = dialect->record_size;

		if (!size && (found = memmem(rest, bytes_left, ending.data, ending.size)))
			size = (size_t)(found - rest) + ending.size;
		if (!size || size > bytes_left) {
			scan->offset = scan->end;
			break;
		}
		scan->offset += size;
		marks[count++] = (uint32_t)scan->offset - 1;
	}
	return count;
}

/* Appends records until one ends at or past `stop`, requesting `mark_count` marks at a time. */
static int scan_records(struct record_scanner *self, struct worker *worker, struct slice data,
			size_t stop, size_t mark_count)
{
	struct scan scan = { .data = data.data,
			     .offset = self->end,
			     .end = data.size,
			     .skips_spaces = self->skips & SKIP_INITIAL_SPACES };
	uint32_t marks[MARKS_PER_SCAN + SCAN_OVERSHOOT];

	while (scan.offset < scan.end && self->end < stop) {
		size_t count = find_line_ends(self->dialect, &scan, marks, mark_count);

		TRY(scratch_reserve(worker, self->spans, count * sizeof(struct span)));
		if (self->dialect->format == FORMAT_CSV)
			TRY(append_csv_lines(self, worker, data.data, marks, count, stop));
		else
			TRY(append_lines(self, worker, data.data, marks, count, stop));
	}
	self->in_quotes = scan.in_quotes;
	return 0;
}

/* A quote in a comment opens no field, so csv with comments is scanned one line at a time. */
static int scan_more_records(struct record_scanner *self, struct worker *worker, struct slice data,
			     size_t stop)
{
	if (!self->rules.comment || self->dialect->format != FORMAT_CSV)
		return scan_records(self, worker, data, stop, MARKS_PER_SCAN);
	self->in_quotes = false;
	for (size_t start = SIZE_MAX; self->end < MIN(stop, data.size) && self->end != start;) {
		const char *end;

		start = self->end;
		if (data.data[start] != self->rules.comment)
			TRY(scan_records(self, worker, data, start + 1, 1));
		else if ((end = memchr(data.data + start, self->dialect->record_end.data[0],
				       data.size - start)))
			TRY(append_line(self, worker, data.data, (size_t)(end + 1 - data.data)));
	}
	return 0;
}

int record_scanner_scan(struct record_scanner *self, struct worker *worker, struct slice data,
			size_t stop, bool is_final)
{
	record_scanner_clear(self);
	/* A final CR may be the first byte of a CRLF. */
	if (!is_final && self->dialect->format == FORMAT_CSV && data.size &&
	    data.data[data.size - 1] == '\r')
		data.size--;
	return scan_more_records(self, worker, data, stop);
}

static int terminate_last_line(struct record_scanner *self, struct worker *worker, char *data,
			       size_t size, struct slice ending)
{
	if (self->dialect->record_size)
		ending.size = 0;
	else if (ending.size == 2 && ends_with_lf(self->dialect) && data[size - 1] == '\r')
		ending = slice_skip(ending, 1);
	memcpy(data + size, ending.data, ending.size);
	size += ending.size;
	/*
	 * If the data ends with a prefix of a multi-byte terminator, the record may end before
	 * `size`.
	 */
	if (!self->dialect->record_size && !self->in_quotes)
		return scan_more_records(self, worker, (struct slice){ data, size }, self->end + 1);
	TRY(add_syntax_error(self, worker, get_record_count(self),
			     self->in_quotes ? UNTERMINATED_QUOTE : TRUNCATED_RECORD));
	return append_line(self, worker, data, size);
}

int record_scanner_terminate_last_record(struct record_scanner *self, struct worker *worker,
					 char *data, size_t size, struct slice ending)
{
	const struct syntax_error *errors = BUFFER_ITEMS(self->errors, struct syntax_error);
	bool has_marker = self->rules.skips_markers && data[size - 1] == DOS_END_OF_FILE;

	/* Discard the last line's errors: it is scanned again without the end-of-file marker. */
	while (self->errors->size &&
	       errors[BUFFER_COUNT(self->errors, struct syntax_error) - 1].record ==
		       get_record_count(self))
		self->errors->size -= sizeof *errors;
	if (self->end < size - has_marker)
		TRY(terminate_last_line(self, worker, data, size - has_marker, ending));
	if (has_marker) {
		uint32_t offset = (uint32_t)self->end++;

		data[offset] = DOS_END_OF_FILE;
		TRY(add_exclusion(self, worker, (struct span){ offset, offset + 1 }));
	}
	return (int)(self->end - size);
}

/*
 * Guesses whether `data` starts inside a quoted field. A quote between plain text and a delimiter
 * closes a field, and one between a delimiter and plain text opens one. The parity of the quotes
 * before the first such quote gives the initial state.
 */
static bool seems_to_start_in_quotes(struct slice data, char separator)
{
	const char *end = data.data + MIN(data.size, 64 * KIB) - 1;
	bool is_odd = data.data[0] == '"';

	for (const char *quote = data.data + 1;
	     quote < end && (quote = memchr(quote, '"', (size_t)(end - quote))); quote++) {
		bool may_open =
			quote[-1] == separator || is_line_end(quote[-1]) || quote[-1] == '"';
		bool may_close = quote[1] == separator || is_line_end(quote[1]) || quote[1] == '"';

		if (may_open != may_close)
			return may_close != is_odd;
		is_odd = !is_odd;
	}
	return false;
}

size_t find_record_end(const struct dialect *dialect, struct slice data, bool *in_quotes)
{
	struct scan scan = { .data = data.data,
			     .end = data.size,
			     .in_quotes = -(uint64_t)*in_quotes };
	struct slice ending = dialect->record_end;
	uint32_t marks[1 + SCAN_OVERSHOOT];
	const char *found;

	if (dialect->format != FORMAT_CSV) {
		found = memmem(data.data, data.size, ending.data, ending.size);
		return found ? (size_t)(found - data.data) + ending.size : SIZE_MAX;
	}
	*in_quotes = false;
	while (scan.offset < scan.end) {
		size_t count =
			get_scanner()->find_csv_records(&scan, (char)dialect->separator, marks, 1);

		for (size_t i = 0; i < count; i++)
			if (is_line_end(data.data[marks[i]]))
				return marks[i] + 1;
	}
	*in_quotes = scan.in_quotes;
	return SIZE_MAX;
}

size_t guess_record_start(const struct dialect *dialect, struct slice data, uint64_t position)
{
	bool in_quotes = dialect->format == FORMAT_CSV &&
			 seems_to_start_in_quotes(data, (char)dialect->separator);

	if (dialect->record_size)
		return dialect->record_size - position % dialect->record_size;
	return find_record_end(dialect, data, &in_quotes);
}

/* True if a tsv field is enclosed in quotes and has a doubled quote, as csv writes one. */
static bool has_escaped_quote(struct slice record)
{
	const char *end = record.data + record.size;

	for (const char *start = record.data, *next; start < end; start = next + 1) {
		struct slice field;

		for (next = start; next < end && *next != '\t' && !is_line_end(*next);)
			next++;
		field = (struct slice){ start, (size_t)(next - start) };
		if (is_quoted(field) && memmem(start + 1, field.size - 2, "\"\"", 2))
			return true;
	}
	return false;
}

/* Rejects tsv rows with csv quoting, where a quoted line end would be read as a record end. */
static int flag_quoted_rows(struct record_scanner *self, struct worker *worker,
			    const struct batch *batch)
{
	const char *end = batch->data + self->end;
	const char *quote = memchr(batch->data, '"', self->end);

	for (size_t i = 0; i < batch->count && quote; i++) {
		struct slice record = batch_get_record(batch, i);
		const char *record_end = record.data + record.size;

		if (quote >= record_end)
			continue;
		if (memchr(record.data, '"', record.size) &&
		    (has_wrong_width(self, record) ||
		     (memmem(record.data, record.size, "\"\"", 2) && has_escaped_quote(record))))
			TRY(add_syntax_error(self, worker, i, QUOTED_TSV_ROW));
		quote = memchr(record_end, '"', (size_t)(end - record_end));
	}
	return 0;
}

static void reject_syntax_error(struct rejected_records *rejects, const struct batch *batch,
				struct syntax_error error)
{
	static const char *const reasons[] = {
		[TEXT_AFTER_QUOTE] = "text follows a closing quote",
		[UNTERMINATED_QUOTE] = "unterminated quoted field",
		[TRUNCATED_RECORD] = "the last record is shorter than --record-size",
		[INVALID_JSON] = "broken JSON: ",
		[REPEATED_HEADER] =
			"the row equals the header; --no-header reads both as data, and in "
			"a table of several columns --header skips the repeat",
		[UNDECLARED_COMMENT] =
			"the row has the wrong number of fields; if it is a comment, "
			"specify --comment '#'",
		[QUOTED_TSV_ROW] =
			"the row seems to have quoted fields; --format csv removes the quotes, "
			"and --format tsv keeps them",
	};
	struct slice record = batch_get_record(batch, error.record);
	bool has_escape =
		error.kind <= UNTERMINATED_QUOTE && memmem(record.data, record.size, "\\\"", 2);

	if (has_escape)
		error.detail = "; if backslashes escape the quotes, as in Spark's csv, specify "
			       "--escape '\\'";
	reject_record(rejects, error.record, "%s%s", reasons[error.kind],
		      error.detail ? error.detail : "");
}

static int report_syntax_errors(const struct record_scanner *self, struct worker *worker,
				struct batch_source *batch_source, struct batch *batch)
{
	const struct syntax_error *errors = BUFFER_ITEMS(self->errors, struct syntax_error);
	size_t error_count = BUFFER_COUNT(self->errors, struct syntax_error);
	bool is_deferred = worker->context->defers_syntax_errors;
	struct rejected_records rejects;

	for (size_t i = 0; i < error_count; i++)
		is_deferred &= errors[i].kind < REPEATED_HEADER;
	batch_source->is_self_contained = !error_count || is_deferred;
	if (error_count && is_deferred)
		worker->context->deferred_error_count++;
	if (batch_source->is_self_contained)
		return 0;
	TRY(rejected_records_init(&rejects, worker, batch->count));
	for (size_t i = 0; i < error_count; i++)
		if (errors[i].record < batch->count)
			reject_syntax_error(&rejects, batch, errors[i]);
	TRY(rejected_records_resolve(&rejects, worker, batch));
	return 0;
}

int record_scanner_build_batch(struct record_scanner *self, struct worker *worker,
			       struct batch_source *batch_source, struct batch *batch)
{
	*batch = (struct batch){
		.data = batch_source->data,
		.records = BUFFER_ITEMS(self->spans, struct span),
		.count = get_record_count(self),
		.is_last = true,
		.source = batch_source,
	};
	batch_source->exclusions = BUFFER_ITEMS(self->exclusions, struct span);
	batch_source->exclusion_count = BUFFER_COUNT(self->exclusions, struct span);
	if (self->rules.rejects_quoted_rows)
		TRY(flag_quoted_rows(self, worker, batch));
	TRY(report_syntax_errors(self, worker, batch_source, batch));
	/*
	 * Operators scan the bytes between records too, and an excluded range may contain a quote.
	 */
	if (batch->count && (batch_source->exclusion_count || self->skips & SKIPS_WITHIN_RECORDS))
		return normalize_batch(batch, self->dialect, self->skips, worker);
	return 0;
}
