/*
 * Fuzzes the JSON parser. The input is a path, a newline and a JSON text. The parser must accept
 * every text that jansson accepts.
 */
#include <jansson.h>

#include "connector/text/json_validation.h"
#include "data/field.h"
#include "data/scan.h"
#include "tests/fuzz/target.h"

static void start_parser(struct fixture *fixture, struct json *json, struct slice text)
{
	REQUIRE(json_init(json, fixture->worker, text) == 0);
	json_start(json, text);
}

static struct value parse_value(struct json *json)
{
	struct json_query query = {};

	json_run_queries(json, &(struct json_query *){ &query }, 1);
	return query.is_found ? query.value : make_null_value();
}

static void compare_with_jansson(struct fixture *fixture, struct slice text)
{
	json_t *tree = json_loadb(text.data, text.size, JSON_DECODE_ANY | JSON_ALLOW_NUL, nullptr);
	struct json json;
	struct value value;

	start_parser(fixture, &json, text);
	value = parse_value(&json);
	/* jansson allows more than JSON_DEPTH_MAX levels, and ignores a NUL after a number. */
	if (tree && text.size < 2 * (size_t)JSON_DEPTH_MAX && !memchr(text.data, 0, text.size))
		REQUIRE(!json.error_message);
	if (json_is_string(tree))
		REQUIRE(slice_equal(
			value_to_slice(value),
			(struct slice){ json_string_value(tree), json_string_length(tree) }));
	json_decref(tree);
}

static void read_members(struct fixture *fixture, struct slice text)
{
	struct slice name, raw_name;
	struct json json;

	start_parser(fixture, &json, text);
	for (bool first = true; json_next_member(&json, first, &name, &raw_name); first = false)
		json_read_raw_value(&json);
}

static void read_path(struct fixture *fixture, struct slice path, struct slice text)
{
	struct dialect dialect = make_dialect(FORMAT_JSONL);
	struct field field;
	struct json json;

	if (field_bind(&field, path, &dialect, fixture->arena, fixture->err) < 0)
		return;
	for (size_t i = 0; i < MIN(field_count_queries(&field), 3); i++) {
		struct json_query query = field_make_query(&field, i);

		start_parser(fixture, &json, text);
		json_run_queries(&json, &(struct json_query *){ &query }, 1);
		REQUIRE(json.cursor == json.end);
	}
}

/* Validation may reject only what the parser rejects, and every scanner version must agree. */
static void validate_lines(struct fixture *fixture, struct slice text)
{
	struct dialect dialect = make_dialect(FORMAT_JSONL);
	const struct scanner *version;
	struct record_scanner scanner;
	struct json json;

	for (size_t v = 0; (version = get_supported_scanner(v)); v++)
		REQUIRE(version->skip_balanced_json(text) ==
			scanner_portable.skip_balanced_json(text));
	REQUIRE(record_scanner_init(&scanner, fixture->worker, &dialect, SKIP_BLANK_LINES) == 0);
	REQUIRE(record_scanner_scan(&scanner, fixture->worker, text, text.size, true) == 0);
	REQUIRE(json_validate_records(&scanner, fixture->worker, text.data) == 0);
	start_parser(fixture, &json, text);
	for (size_t i = 0, error_count = 0; i < BUFFER_COUNT(scanner.spans, struct span); i++) {
		struct span span = BUFFER_ITEMS(scanner.spans, struct span)[i];
		bool is_rejected =
			error_count < BUFFER_COUNT(scanner.errors, struct syntax_error) &&
			BUFFER_ITEMS(scanner.errors, struct syntax_error)[error_count].record == i;
		char first = text.data[span.start];

		json_start(&json, (struct slice){ text.data + span.start, span.end - span.start });
		parse_value(&json);
		if (is_rejected || (first != '{' && first != '['))
			REQUIRE(is_rejected == (json.error_message != nullptr));
		error_count += is_rejected;
	}
}

static void check_string_round_trip(struct fixture *fixture, struct slice text)
{
	char *quoted = fixture_alloc(fixture, json_get_string_bound(text.size));
	const char *end = json_write_string(quoted, text);
	struct json json;

	if (!end)
		return;
	start_parser(fixture, &json, (struct slice){ quoted, (size_t)(end - quoted) });
	/* An encoded surrogate pair is parsed as one character, which has fewer bytes. */
	REQUIRE(slice_equal(value_to_slice(parse_value(&json)), text) ||
		memchr(text.data, 0xed, text.size));
	REQUIRE(!json.error_message && json.cursor == end);
}

void fuzz(struct fixture *fixture, unsigned, struct slice input)
{
	struct slice path = consume_prefix(&input, '\n');

	compare_with_jansson(fixture, input);
	read_members(fixture, input);
	read_path(fixture, path, input);
	validate_lines(fixture, input);
	check_string_round_trip(fixture, input);
}
