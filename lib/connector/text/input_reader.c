/* Samples an open input and reads byte ranges of it as whole records. */
#include "connector/text/input_reader.h"

#include <inttypes.h>
#include <stdlib.h>

#include "connector/text/normalize.h"
#include "io/io_hints.h"

/* Bytes initially read past the end of a range to find the end of its last record. */
constexpr size_t LOOKAHEAD_BYTES = 2 * KIB;
/* Limits a speculative scan: a wrong guess can make the rest of a csv file one quoted field. */
constexpr size_t SPECULATIVE_SCAN_BYTES = 2 * MIB;
/*
 * On AMD Zen 3, Linux copies four times more slowly if the destination's page offset is 1-31 bytes
 * above the source's.
 */
constexpr size_t READ_ALIGNMENT = 64;

int input_reader_new(struct input_reader **out, const struct input_file *input,
		     struct stream *stream, struct sherd_error *err)
{
	struct input_reader *reader = calloc(1, sizeof *reader);

	*out = reader;
	if (!reader) {
		stream_close(stream);
		return fail_no_memory(err);
	}
	reader->input = input;
	reader->stream = stream;
	reader->reference_count = 1;
	if (stream)
		return 0;
	TRY(input_open_file(input, &reader->file, err));
	advise_sequential_read(&reader->file, input->size);
	return 0;
}

void input_reader_release(struct input_reader *reader)
{
	if (!reader || --reader->reference_count)
		return;
	fs_close(&reader->file);
	stream_close(reader->stream);
	buffer_release(&reader->sample);
	arena_release(&reader->arena);
	free(reader);
}

struct slice input_reader_get_sample(const struct input_reader *reader)
{
	return buffer_slice(reader->stream ? &reader->stream->lookahead : &reader->sample);
}

static int read_sample(struct input_reader *reader, size_t size, bool stops_at_line,
		       struct worker *worker)
{
	struct buffer *sample = &reader->sample;

	TRY(memory_account_revoke_if_needed(&worker->context->memory_account, size,
					    &worker->error));
	if (reader->stream)
		return stream_peek(reader->stream, size, stops_at_line, worker);
	size = MIN(size, reader->input->size);
	if (sample->data && size <= sample->size)
		return 0;
	TRY(buffer_grow_to(sample, size, &worker->error));
	sample->size = size;
	return fs_read_exactly(&reader->file, sample->data, size, 0, &worker->error);
}

/* The sample is truncated to `size`, so that a result does not depend on earlier samples. */
static int get_text_sample(struct text_sample *sample, struct input_reader *reader, size_t size,
			   bool stops_at_line, struct worker *worker)
{
	size_t max_size = worker->context->budget.max_record_bytes + 2;

	TRY(read_sample(reader, MIN(size, max_size), stops_at_line, worker));
	*sample = (struct text_sample){ .name = reader->input->name,
					.text = input_reader_get_sample(reader),
					.can_grow = size < max_size };
	sample->is_complete = sample->text.size < size &&
			      (reader->stream ? reader->stream->has_ended
					      : sample->text.size == reader->input->size);
	sample->text.size = MIN(sample->text.size, size);
	return 0;
}

/* The first attempt needs only one line, so that a slow pipe of plain text is not delayed. */
static int detect_reader_format(struct input_reader *reader, struct sniff_hints *hints,
				struct sniff_result *result, struct worker *worker)
{
	struct buffer_stack_node **mark = scratch_mark(worker);
	int rc = SAMPLE_TOO_SHORT;

	for (unsigned attempt = 0; rc == SAMPLE_TOO_SHORT; attempt++) {
		size_t size = FORMAT_SAMPLE_BYTES << (attempt ? attempt - 1 : 0);
		struct text_sample sample;

		TRY(get_text_sample(&sample, reader, size, !attempt, worker));
		rc = sniff_format(hints, sample, worker, result);
		scratch_rewind(worker, mark);
	}
	return rc;
}

int input_reader_sniff(struct input_reader *reader, const struct sniff_hints *hints,
		       size_t min_sample_bytes, struct worker *worker)
{
	struct buffer_stack_node **mark = scratch_mark(worker);
	struct sniff_hints resolved = *hints;
	struct sniff_result detected = {};
	int rc = SAMPLE_TOO_SHORT;
	bool stops_at_line;

	if (hints->format_source == FORMAT_IS_UNKNOWN)
		TRY(detect_reader_format(reader, &resolved, &detected, worker));
	/* Other inputs need only one line, and a slow pipe would delay a longer sample. */
	stops_at_line = !is_table(&resolved.dialect) && !hints->skip_lines &&
			hints->format_source != FORMAT_FROM_JSON_EXTENSION;
	for (size_t size = min_sample_bytes; rc == SAMPLE_TOO_SHORT; size *= 2) {
		struct text_sample sample;

		TRY(get_text_sample(&sample, reader, size, stops_at_line, worker));
		rc = sniff_dialect(&resolved, sample, worker, &reader->arena, &reader->sniffed);
		scratch_rewind(worker, mark);
	}
	reader->sniffed.may_have_header = detected.may_have_header;
	reader->sniffed.has_one_row |= detected.has_one_row;
	return rc;
}

int read_range_init(struct read_range *range, const struct dialect *dialect, unsigned skips,
		    struct worker *worker)
{
	const struct sniff_result *sniffed = &range->reader->sniffed;

	range->base = range->from;
	TRY(scratch_alloc_buffer(worker, 0, &range->data));
	TRY(record_scanner_init(&range->scanner, worker, dialect,
				skips | (sniffed->skips & SKIPS_WITHIN_RECORDS)));
	record_scanner_set_rules(&range->scanner, &sniffed->rules);
	return 0;
}

static bool is_at_end(const struct read_range *range)
{
	const struct stream *stream = range->reader->stream;

	if (stream)
		return stream->has_ended && stream->lookahead_offset == stream->lookahead.size;
	return range->base + range->data->size == range->reader->input->size;
}

/* Reads until the buffer has `size` bytes, the input ends, or a stream has no bytes available. */
static int fill_range_buffer(struct read_range *range, size_t size, struct worker *worker)
{
	struct input_reader *reader = range->reader;
	struct buffer *data = range->data;
	size_t bytes_read = 1;

	if (!reader->stream)
		size = MIN(size, reader->input->size - range->base);
	if (size <= data->size)
		return 0;
	TRY(scratch_reserve(worker, data, size - data->size));
	if (!reader->stream) {
		bytes_read = size - data->size;
		data->size = size;
		return fs_read_exactly(&reader->file, buffer_end(data) - bytes_read, bytes_read,
				       range->base + size - bytes_read, &worker->error);
	}
	for (; bytes_read && data->size < size; data->size += bytes_read)
		TRY(stream_read(reader->stream, buffer_end(data), size - data->size, &bytes_read,
				&worker->error));
	return 0;
}

int read_range_load_bytes(struct read_range *range, struct worker *worker)
{
	do {
		TRY(worker_check_aborted(worker));
		TRY(fill_range_buffer(range, range->to - range->from, worker));
	} while (!range->data->size && !is_at_end(range));
	range->scanner.end = range->data->size;
	range->is_complete = true;
	return 0;
}

/*
 * Finds the records from range->start. Reads further while the last record is incomplete and at
 * most `max_record_bytes` long.
 */
static int scan_range_records(struct read_range *range, size_t max_record_bytes,
			      struct worker *worker)
{
	struct record_scanner *record_scanner = &range->scanner;
	size_t stop = range->to - range->base - range->start;
	size_t size = MAX(range->start + stop + LOOKAHEAD_BYTES, range->data->size);

	range->appended_bytes = 0;
	range->is_complete = true;
	for (;;) {
		struct slice data;
		int added_bytes;

		TRY(fill_range_buffer(range, size, worker));
		data = slice_skip(buffer_slice(range->data), range->start);
		TRY(record_scanner_scan(record_scanner, worker, data, stop, is_at_end(range)));
		if (record_scanner->end >= stop ||
		    (record_scanner->end == data.size && is_at_end(range)))
			return 0;
		if (is_at_end(range)) {
			added_bytes = record_scanner_terminate_last_record(
				record_scanner, worker, range->data->data + range->start, data.size,
				range->reader->sniffed.ending);
			range->appended_bytes = (uint16_t)MAX(added_bytes, 0);
			return MIN(added_bytes, 0);
		}
		if (record_scanner->end && range->data->size < size)
			return 0;
		if (data.size - record_scanner->end > max_record_bytes) {
			range->is_complete = false;
			return 0;
		}
		TRY(worker_check_aborted(worker));
		if (range->data->size == size)
			size += MAX((data.size - record_scanner->end) / 4, 16 * KIB);
	}
}

int read_range_scan_speculatively(struct read_range *range, struct worker *worker)
{
	const struct dialect *dialect = range->scanner.dialect;
	size_t bytes_after_preamble = range->from - range->reader->sniffed.preamble_bytes;
	size_t lookbehind_bytes =
		MIN(bytes_after_preamble, dialect->record_size ? 1 : dialect->record_end.size);
	size_t alignment_bytes = (range->from - lookbehind_bytes) % READ_ALIGNMENT, guess = 0;

	range->base = range->from - lookbehind_bytes - alignment_bytes;
	TRY(fill_range_buffer(range, range->to - range->base + LOOKAHEAD_BYTES, worker));
	if (lookbehind_bytes)
		guess = guess_record_start(dialect,
					   slice_skip(buffer_slice(range->data), alignment_bytes),
					   range->base + alignment_bytes);
	range->start = guess == SIZE_MAX ? guess : alignment_bytes + guess;
	if (range->start >= range->to - range->base)
		return 0;
	return scan_range_records(
		range, MIN(SPECULATIVE_SCAN_BYTES, worker->context->budget.max_record_bytes),
		worker);
}

/* Sets `*size` to the size of the incomplete record by reading and discarding its remainder. */
static int measure_incomplete_record(struct read_range *range, struct worker *worker,
				     uint64_t *size)
{
	size_t end = SIZE_MAX;

	*size = range->data->size - range->start - range->scanner.end;
	while (end == SIZE_MAX && !is_at_end(range) && *size <= RECORD_MAX) {
		range->base += range->data->size;
		range->data->size = 0;
		TRY(worker_check_aborted(worker));
		TRY(fill_range_buffer(range, MIB, worker));
		end = find_record_end(range->scanner.dialect, buffer_slice(range->data),
				      &range->scanner.in_quotes);
		*size += MIN(end, range->data->size);
	}
	return 0;
}

static int fail_record_too_large(struct read_range *range, uint64_t line, struct worker *worker)
{
	const struct record_scanner *record_scanner = &range->scanner;
	const struct span *span = BUFFER_ITEMS(record_scanner->spans, struct span);
	const char *name = range->reader->input->name;
	const char *hint = record_scanner->in_quotes && !range->is_complete
				   ? ", or its quoted field lacks the closing quote"
				   : "";
	struct slice preceding_text = { range->data->data + range->start, record_scanner->end };
	uint64_t size = record_scanner->max_record_size;

	for (size_t i = 0;
	     range->is_complete && i < BUFFER_COUNT(record_scanner->spans, struct span); i++)
		if (span[i].end - span[i].start == size)
			preceding_text.size = span[i].start;
	line += count_lines(record_scanner->dialect, preceding_text) + 1;
	if (!range->is_complete)
		TRY(measure_incomplete_record(range, worker, &size));
	if (size > RECORD_MAX)
		return fail(&worker->error,
			    "%s:%" PRIu64 ": record size exceeds the limit of 256 MiB%s", name,
			    line, hint);
	if (!range->is_complete && record_scanner->in_quotes)
		return fail(&worker->error, "%s:%" PRIu64 ": unterminated quoted field", name,
			    line);
	return fail(&worker->error,
		    "%s:%" PRIu64 ": record size exceeds 1/8 of --memory%s "
		    "(try --memory %" PRIu64 "M)",
		    name, line, hint,
		    divide_round_up(size + RECORD_END_MAX, MIB) * MEMORY_TO_RECORD_RATIO);
}

int read_range_scan(struct read_range *range, uint64_t position, uint64_t line,
		    struct worker *worker)
{
	size_t max_record_bytes = worker->context->budget.max_record_bytes;
	struct stream *stream = range->reader->stream;
	size_t consumed_bytes;

	if (!range->is_complete || range->base + range->start != position) {
		range->start = position - range->base;
		TRY(scan_range_records(range, max_record_bytes, worker));
	}
	if (!range->is_complete || range->scanner.max_record_size > max_record_bytes)
		return fail_record_too_large(range, line, worker);
	consumed_bytes = MIN(range->scanner.end, range->data->size);
	return stream ? stream_unread(stream, slice_skip(buffer_slice(range->data), consumed_bytes),
				      &worker->error)
		      : 0;
}

void read_range_clear(struct read_range *range)
{
	record_scanner_clear(&range->scanner);
	range->start = range->appended_bytes = 0;
}

uint64_t read_range_count_lines(const struct read_range *range)
{
	const struct dialect *dialect = range->scanner.dialect;

	if (range->scanner.line_count && dialect->format != FORMAT_CSV &&
	    dialect->record_end.size == 1)
		return range->scanner.line_count;
	return count_lines(dialect,
			   (struct slice){ range->data->data + range->start, range->scanner.end });
}
