/* Combines format, line-ending and table detection into the dialect of one input. */
#include "connector/text/dialect_sniffer.h"

#include <inttypes.h>

#include "base/text.h"
#include "connector/text/normalize.h"
#include "connector/text/separator_detection.h"
#include "data/field.h"
#include "data/field_tokenizer.h"

struct sniffer {
	const struct sniff_hints *hints;
	struct text_sample sample;
	struct worker *worker;
	struct arena *arena;
	struct sniff_result *out;
};

static struct slice get_unread_text(const struct sniffer *self)
{
	return slice_skip(self->sample.text, self->sample.offset);
}

static struct slice get_next_line(const struct sniffer *self)
{
	return text_sample_get_line(&self->sample, self->sample.offset,
				    self->out->dialect.record_end);
}

/* Without a byte-order mark, mostly Latin UTF-16 is detected by a NUL in every other byte. */
static bool is_utf16(struct slice text, bool requires_bom)
{
	size_t size = MIN(text.size, 64) & ~(size_t)1, nul_counts[2] = { 0, 0 };

	if (slice_starts_with(text, slice_from_string("\xff\xfe")) ||
	    slice_starts_with(text, slice_from_string("\xfe\xff")))
		return true;
	for (size_t i = 0; i < size; i++)
		nul_counts[i & 1] += !text.data[i];
	return !requires_bom && size >= 4 && nul_counts[0] + nul_counts[1] > size / 3 &&
	       !(nul_counts[0] && nul_counts[1]);
}

static int skip_byte_order_mark(struct sniffer *self)
{
	const struct dialect *dialect = &self->out->dialect;

	if (self->hints->table.is_exact || dialect->record_size)
		return 0;
	if (is_utf16(self->sample.text, dialect->format == FORMAT_LINES))
		return fail(&self->worker->error, "%s is UTF-16 (--encoding UTF-16 converts it)",
			    self->sample.name);
	if (slice_starts_with(self->sample.text, slice_from_string(BYTE_ORDER_MARK)))
		self->sample.offset = strlen(BYTE_ORDER_MARK);
	return 0;
}

static void detect_line_ending(struct sniffer *self)
{
	struct sniff_result *out = self->out;
	struct dialect *dialect = &out->dialect;
	struct slice text = get_unread_text(self);
	const char *lf = memchr(text.data, '\n', text.size);
	const char *cr = memchr(text.data, '\r', lf ? (size_t)(lf - text.data) : text.size);
	/* In csv a lone CR ends a row, though a quoted field after it holds an LF. */
	bool cr_ends = dialect->format == FORMAT_CSV ? cr && cr + 1 != lf
						     : cr && !lf && cr + 1 < text.data + text.size;

	out->ending = dialect->record_end;
	if (!ends_with_lf(dialect))
		return;
	out->rules.skips_markers = !self->hints->table.is_exact;
	out->has_bare_crs = cr_ends && dialect->format == FORMAT_LINES && out->rules.skips_markers;
	if (cr_ends && dialect->format != FORMAT_LINES)
		out->ending = dialect->record_end = slice_from_string("\r");
	else if (lf && lf > text.data && lf[-1] == '\r')
		out->ending = slice_from_string("\r\n");
}

static int skip_lines(struct sniffer *self)
{
	for (uint64_t i = 0; i < self->hints->skip_lines; i++) {
		size_t size = get_next_line(self).size;

		if (!size && self->sample.is_complete)
			break;
		if (!size && self->sample.can_grow)
			return SAMPLE_TOO_SHORT;
		if (!size)
			return fail(&self->worker->error,
				    "%s: the lines to skip exceed the maximum record size",
				    self->sample.name);
		self->sample.offset += size;
	}
	return 0;
}

/* Consumes all that precedes the input's first line, whatever its format. */
static int start_sniffing(struct sniffer *self)
{
	int rc;

	*self->out = (struct sniff_result){ .dialect = self->hints->dialect,
					    .rules.comment = self->hints->comment,
					    .skips = get_line_skips(self->hints, 0) };
	TRY(skip_byte_order_mark(self));
	detect_line_ending(self);
	self->sample.ending = self->out->ending;
	self->sample.comment = self->hints->comment;
	rc = skip_lines(self);
	self->out->preamble_bytes = self->sample.offset;
	return rc;
}

/* Consumes Excel's "sep=;" line. Returns the separator that it names, or 0. */
static char skip_separator_line(struct sniffer *self)
{
	struct slice line = get_next_line(self);
	size_t size = sizeof "sep=;" - 1;

	if (self->hints->table.is_start_known || line.size < size ||
	    !equals_ignoring_case_and_blanks((struct slice){ line.data, size - 1 },
					     slice_from_string("sep=")) ||
	    !is_valid_separator(line.data[size - 1]))
		return '\0';
	for (size_t i = size; i < line.size; i++)
		if (line.data[i] != '\r' && line.data[i] != '\n')
			return '\0';
	self->sample.offset += line.size;
	self->out->skipped_line_count++;
	return line.data[size - 1];
}

/* A concatenated file may be from a writer that quotes all names, or none. */
static int store_requoted_header(struct sniffer *self)
{
	const struct dialect *dialect = &self->out->dialect;
	struct line_rules *rules = &self->out->rules;
	size_t quote_count = rules->header.data[0] != '"';
	char *start = arena_alloc(self->arena, 1,
				  dialect->header.size + 2 * (size_t)dialect->column_count);
	char *end = start;

	if (!start)
		return fail_no_memory(&self->worker->error);
	for (uint32_t i = 0; i < dialect->column_count; i++) {
		end = mempcpy(end, "\"", quote_count);
		end = mempcpy(end, dialect->names[i].data, dialect->names[i].size);
		end = mempcpy(end, "\"", quote_count);
		*end++ = (char)dialect->separator;
	}
	rules->requoted_header = (struct slice){ start, (size_t)(end - start) - 1 };
	return 0;
}

/* Gives the dialect a header that is regular, whatever the shape of the input's. */
static int store_header(struct sniffer *self, const struct table_layout *layout)
{
	struct dialect *dialect = &self->out->dialect;
	struct slice *content = &self->out->rules.header;
	struct span span = { .end = (uint32_t)layout->header.size };
	struct batch batch = { .data = layout->header.data, .records = &span, .count = 1 };
	struct field_tokenizer tokenizer;
	struct buffer *header;

	content->size = get_content_size(dialect_get_terminator(dialect), batch.data, span.end);
	content->data = arena_copy_string(self->arena, (struct slice){ batch.data, content->size });
	if (!content->data)
		return fail_no_memory(&self->worker->error);
	TRY(normalize_batch(&batch, dialect, layout->skips | SKIP_TRAILING_SEPARATOR,
			    self->worker));
	TRY(scratch_alloc_buffer(self->worker, 1, &header));
	header->data[0] = (char)dialect->separator;
	header->size = layout->header_shape == SHAPE_MISSING_FIRST_NAME;
	TRY(scratch_append(self->worker, header, batch.data, batch.records->end));
	dialect->header = buffer_slice(header);
	TRY(field_tokenizer_init(&tokenizer, dialect, self->worker));
	TRY(field_tokenizer_split(&tokenizer, dialect->header));
	dialect->column_count = (uint32_t)tokenizer.count;
	TRY(SCRATCH_ARRAY(self->worker, dialect->names, dialect->column_count));
	for (size_t i = 0; i < dialect->column_count; i++)
		dialect->names[i] = value_to_slice(tokenizer.values[i]);
	TRY(dialect_copy(dialect, dialect, self->arena, &self->worker->error));
	return dialect->format == FORMAT_CSV && dialect->column_count > 1
		       ? store_requoted_header(self)
		       : 0;
}

static bool has_leading_comments(const struct sniffer *self, size_t data_offset)
{
	struct sniffer cursor = *self;

	for (struct slice line;
	     cursor.sample.offset < data_offset && (line = get_next_line(&cursor)).size;
	     cursor.sample.offset += line.size)
		if (self->hints->comment && line.data[0] == self->hints->comment)
			return true;
	return false;
}

static int apply_layout(struct sniffer *self, const struct table_layout *layout)
{
	const struct sniff_hints *hints = self->hints;
	struct sniff_result *out = self->out;

	if (layout->column_count > COLUMNS_MAX)
		return fail(&self->worker->error, "%s: a table may have at most 100,000 columns",
			    self->sample.name);
	out->dialect.separator = layout->separator;
	out->dialect.column_count = (uint32_t)layout->column_count;
	out->skips = layout->skips;
	out->preamble_bytes = layout->data_offset;
	out->skipped_line_count += layout->skipped_line_count;
	out->has_leading_comments = has_leading_comments(self, layout->data_offset);
	out->is_header_assumed = layout->header.size && !is_strong_verdict(layout->verdict) &&
				 hints->table.header == HEADER_UNSPECIFIED;
	out->has_row_names = layout->header_shape == SHAPE_MISSING_FIRST_NAME;
	if (layout->header.size)
		TRY(store_header(self, layout));
	if (hints->table.is_exact) {
		out->rules = (struct line_rules){};
		return 0;
	}
	/* In a single column, a value often equals the column's name. */
	out->rules.rejects_header =
		out->is_header_assumed || hints->is_header_assumed || layout->column_count == 1;
	out->rules.rejects_comments = layout->column_count > 1;
	out->rules.rejects_quoted_rows = layout->column_count > 1 &&
					 out->dialect.format == FORMAT_TSV &&
					 hints->format_source != FORMAT_IS_SPECIFIED;
	return 0;
}

static int check_tsv_is_unquoted(struct sniffer *self)
{
	int is_quoted_text = detect_tsv_quoting(&self->sample, &self->out->dialect, self->worker);

	if (is_quoted_text <= 0)
		return is_quoted_text;
	return fail(
		&self->worker->error,
		"%s: its fields are in quotes, but tsv has no quoting (--format csv removes the "
		"quotes, and --format tsv keeps them)",
		self->sample.name);
}

static int sniff_table(struct sniffer *self)
{
	struct dialect *dialect = &self->out->dialect;
	struct table_hints table_hints = self->hints->table;
	char named_separator = dialect->format == FORMAT_CSV ? skip_separator_line(self) : '\0';
	struct table_layout layout;
	int rc;

	if (named_separator && !table_hints.is_separator_known) {
		dialect->separator = (unsigned char)named_separator;
		table_hints.is_separator_known = true;
	}
	if (dialect->format == FORMAT_TSV && self->hints->format_source == FORMAT_FROM_EXTENSION)
		TRY(check_tsv_is_unquoted(self));
	rc = detect_table(&layout, &self->sample, dialect, &table_hints, self->worker);
	self->out->has_one_row =
		rc != SHERD_FAILED && layout.row_count < 2 && self->sample.is_complete;
	if (rc)
		return rc == STATUS_AMBIGUOUS ? SHERD_FAILED : rc;
	TRY(apply_layout(self, &layout));
	self->out->skips |= get_line_skips(self->hints, dialect->column_count);
	return 0;
}

/* As jsonl, an array that is written on one line would be one record. */
static int check_not_json_array(const struct sniffer *self)
{
	struct slice text = trim_blanks(get_unread_text(self));
	const char *line_end = memchr(text.data, '\n', text.size);

	if (!text.size || text.data[0] != '[' ||
	    (line_end && memchr(line_end, '[', (size_t)(text.data + text.size - line_end))))
		return 0;
	return fail(&self->worker->error,
		    "%s is one JSON array, but sherd reads a JSON value on each line (jq -c '.[]' "
		    "converts it, and --format jsonl reads the array as one record)",
		    self->sample.name);
}

unsigned get_line_skips(const struct sniff_hints *hints, uint32_t column_count)
{
	enum format format = hints->dialect.format;

	if (format == FORMAT_LINES || column_count == 1)
		return 0;
	return SKIP_BLANK_LINES |
	       (format == FORMAT_CSV && !hints->table.keeps_empty ? SKIP_EMPTY_ROWS : 0U);
}

int sniff_dialect(const struct sniff_hints *hints, struct text_sample sample, struct worker *worker,
		  struct arena *arena, struct sniff_result *out)
{
	struct sniffer self = {
		.hints = hints, .sample = sample, .worker = worker, .arena = arena, .out = out
	};
	int rc = start_sniffing(&self);

	if (rc == 0 && is_table(&out->dialect))
		return sniff_table(&self);
	return rc == 0 && hints->format_source == FORMAT_FROM_JSON_EXTENSION
		       ? check_not_json_array(&self)
		       : rc;
}

int sniff_format(struct sniff_hints *hints, struct text_sample sample, struct worker *worker,
		 struct sniff_result *out)
{
	struct sniffer self = { .hints = hints, .sample = sample, .worker = worker, .out = out };
	struct detected_format detected = { .format = FORMAT_CSV };
	unsigned separator = hints->dialect.separator;
	int rc = start_sniffing(&self);

	if (rc == 0 && !skip_separator_line(&self))
		rc = detect_format(&detected, &self.sample, &hints->dialect, &hints->table, worker);
	if (rc)
		return rc;
	out->may_have_header = detected.may_have_header;
	out->has_one_row =
		sample.is_complete && get_next_line(&self).size == get_unread_text(&self).size;
	hints->format_source = FORMAT_FROM_CONTENT;
	hints->dialect.format = detected.format;
	hints->table.is_separator_known =
		separator != SEPARATOR_BLANKS || detected.format != FORMAT_CSV;
	if (separator == SEPARATOR_BLANKS || detected.format == FORMAT_JSONL)
		hints->dialect.separator = make_dialect(detected.format).separator;
	return 0;
}

void report_sniff_result(const struct sniff_result *sniffed, const char *name,
			 const struct exec_context *context)
{
	if (sniffed->skipped_line_count)
		exec_context_notify(context,
				    "%s: skipped %" PRIu64
				    " line%s before the table (override with "
				    "--skip-lines N)",
				    name, sniffed->skipped_line_count,
				    sniffed->skipped_line_count == 1 ? "" : "s");
	if (sniffed->is_header_assumed)
		exec_context_notify(
			context,
			"%s: assuming that \"%.*s\" is a header (specify --header or --no-header)",
			name, EXCERPT(sniffed->rules.header));
	if (sniffed->has_row_names)
		exec_context_notify(
			context,
			"%s: the header has one name too few, so the first column is read as "
			"unnamed row names",
			name);
	if (sniffed->may_have_header)
		exec_context_notify(
			context,
			"%s: reading it as lines, with no header (specify --format to read a "
			"table, or --format lines)",
			name);
	if (sniffed->has_bare_crs)
		exec_context_notify(context,
				    "%s: its lines seem to end in CR, and are read as one record "
				    "(--record-end '\\r' separates them)",
				    name);
}
