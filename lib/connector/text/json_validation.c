/*
 * The SIMD scanner accepts the lines that are one balanced object or array. Each line that it stops
 * at goes to the parser, which accepts scalars, outer white space and deep nesting, and otherwise
 * describes the syntax error.
 */
#include "connector/text/json_validation.h"

#include "data/json.h"
#include "data/scan.h"

int json_validate_records(struct record_scanner *record_scanner, struct worker *worker,
			  const char *data)
{
	const struct span *spans = BUFFER_ITEMS(record_scanner->spans, struct span);
	size_t record_count = BUFFER_COUNT(record_scanner->spans, struct span);
	struct buffer_stack_node **mark = scratch_mark(worker);
	struct slice text = { data, record_scanner->end };
	size_t balanced_end = 0;
	struct json json = {};

	if (record_scanner->dialect->format != FORMAT_JSONL)
		return 0;
	for (uint32_t i = 0; i < record_count; i++) {
		struct span span = spans[i];
		struct syntax_error error = { .record = i, .kind = INVALID_JSON };

		if (balanced_end < span.start || !i)
			balanced_end = span.start + get_scanner()->skip_balanced_json(
							    slice_skip(text, span.start));
		if (span.end <= balanced_end)
			continue;
		if (!json.base)
			TRY(json_init(&json, worker, text));
		json_start(&json, (struct slice){ data + span.start, span.end - span.start });
		json_read_raw_value(&json);
		json_expect_end(&json);
		error.detail = json.error_message;
		if (error.detail)
			TRY(scratch_append(worker, record_scanner->errors, &error, sizeof error));
	}
	scratch_rewind(worker, mark);
	return 0;
}
