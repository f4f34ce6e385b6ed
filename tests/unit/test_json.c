/* Tests JSON path queries, validation and string escaping against jansson. */
#include <jansson.h>
#include <stdlib.h>

#include "connector/text/json_validation.h"
#include "data/field.h"
#include "tests/unit/unit.h"

constexpr int ITERATION_COUNT = 4000;
constexpr int DEPTH = 3;
constexpr int QUERY_COUNT = 5;
#define DECODE_FLAGS (JSON_DECODE_ANY | JSON_ALLOW_NUL)

static const char *const names[] = { "a", "ab", "0", "1", "é", "b\\", "a rather longer name" };

static json_t *make_random_string(void)
{
	const struct slice fragments[] = {
		BYTES("a"),  BYTES("plain text"), BYTES("\""),	     BYTES("\\"), BYTES("/"),
		BYTES("\n"), BYTES("\x01"),	  BYTES("\0"),	     BYTES("é"),  BYTES("€"),
		BYTES("😀"), BYTES("}],:"),	  BYTES("\b\f\r\t"),
	};
	char text[400], *end = text;

	for (size_t count = random_below(30); count--;) {
		struct slice fragment = RANDOM_ELEMENT(fragments);

		end = mempcpy(end, fragment.data, fragment.size);
	}
	return json_stringn(text, (size_t)(end - text));
}

static json_t *make_random_scalar(void)
{
	switch (random_below(6)) {
	case 0:
		return json_null();
	case 1:
		return json_boolean(random_below(2));
	case 2:
		return json_integer((json_int_t)random_uint64());
	case 3:
		return json_real(1e-9 * (double)(int32_t)random_uint64());
	default:
		return make_random_string();
	}
}

static json_t *make_random_tree(int depth)
{
	json_t *tree;

	if (!depth || !random_below(4))
		return make_random_scalar();
	tree = random_below(3) ? json_object() : json_array();
	for (size_t count = random_below(7); count--;) {
		json_t *child = make_random_tree(depth - 1);

		SUCCEED(json_is_array(tree)
				? json_array_append_new(tree, child)
				: json_object_set_new(tree, RANDOM_ELEMENT(names), child));
	}
	return tree;
}

static struct slice dump_json(const json_t *tree)
{
	static const size_t styles[] = { 0, JSON_COMPACT, JSON_ENSURE_ASCII | JSON_ESCAPE_SLASH,
					 JSON_INDENT(1) };
	char *text = json_dumps(tree, JSON_ENCODE_ANY | RANDOM_ELEMENT(styles));
	struct slice copy = fixture_copy(&fixture, slice_from_string(text));

	free(text);
	return copy;
}

/* Serialises a random tree with each member name "ab" replaced by an escaped "a". */
static struct slice dump_with_duplicate_members(void)
{
	json_t *tree = make_random_tree(DEPTH);
	struct slice text = dump_json(tree);
	char *copy = fixture_alloc(&fixture, 2 * text.size), *end = copy;

	while (text.size) {
		bool is_renamed = slice_starts_with(text, BYTES("\"ab\":"));

		end = is_renamed ? stpcpy(end, "\"\\u0061\":") : mempcpy(end, text.data, 1);
		text = slice_skip(text, is_renamed ? strlen("\"ab\":") : 1);
	}
	json_decref(tree);
	return (struct slice){ copy, (size_t)(end - copy) };
}

static struct json start_parser(struct slice text)
{
	struct json json;

	buffer_stack_reset(&fixture.worker->scratch, worker_get_scratch_limit(fixture.worker));
	SUCCEED(json_init(&json, fixture.worker, text));
	json_start(&json, text);
	return json;
}

static struct slice get_string_slice(const json_t *string)
{
	return (struct slice){ json_string_value(string), json_string_length(string) };
}

static bool parses_to(struct slice text, const json_t *expected)
{
	json_t *parsed = json_loadb(text.data, text.size, DECODE_FLAGS, nullptr);
	bool equal = json_equal(parsed, expected);

	json_decref(parsed);
	return equal;
}

static bool value_matches_json(struct value value, const json_t *expected)
{
	if (json_is_null(expected))
		return value.kind == VALUE_NULL;
	if (json_is_string(expected))
		return value.kind == VALUE_TEXT &&
		       slice_equal(value_to_slice(value), get_string_slice(expected));
	return value.kind == VALUE_LITERAL && parses_to(value_to_slice(value), expected);
}

/* Returns a random path. Sets `*node` to the path's target, or to nullptr if it has none. */
static const char *make_random_path(json_t **node)
{
	const char *path = "";

	for (size_t depth = random_below(DEPTH + 1); depth--;) {
		const char *name = RANDOM_ELEMENT(names);

		if (json_is_array(*node) && (*name == '0' || *name == '1'))
			*node = json_array_get(*node, (size_t)(*name - '0'));
		else
			*node = json_object_get(*node, name);
		path = arena_printf(fixture.arena, "%s.%s", path, name);
	}
	return *path ? path : ".";
}

START_TEST(path_queries_match_jansson)
{
	struct dialect dialect = make_dialect(FORMAT_JSONL);
	size_t nested_match_count = 0;

	for (int iteration = 0; iteration < ITERATION_COUNT; iteration++) {
		struct slice text = dump_with_duplicate_members();
		json_t *tree = json_loadb(text.data, text.size, DECODE_FLAGS, nullptr),
		       *expected[QUERY_COUNT];
		struct json_query queries[QUERY_COUNT], *pointers[QUERY_COUNT];
		struct json json = start_parser(text);

		ck_assert_ptr_nonnull(tree);
		for (int i = 0; i < QUERY_COUNT; i++) {
			struct field field;

			expected[i] = tree;
			SUCCEED(field_bind(&field,
					   slice_from_string(make_random_path(&expected[i])),
					   &dialect, fixture.arena, fixture.err));
			queries[i] = field_make_query(&field, 0);
			pointers[i] = &queries[i];
		}
		json_run_queries(&json, pointers, QUERY_COUNT);
		EXPECT(!json.error_message, "%s in iteration %d", json.error_message, iteration);
		for (int i = 0; i < QUERY_COUNT; i++) {
			EXPECT(queries[i].is_found
				       ? expected[i] &&
						 value_matches_json(queries[i].value, expected[i])
				       : !expected[i],
			       "query %d in iteration %d", i, iteration);
			nested_match_count += expected[i] && queries[i].depth > 1;
		}
		json_decref(tree);
	}
	ck_assert_uint_gt(nested_match_count, 20);
}
END_TEST

START_TEST(mutated_json_is_rejected_as_by_jansson)
{
	static const char replacements[] = "\"\\{}[],: 0-.ex";

	for (int iteration = 0; iteration < ITERATION_COUNT; iteration++) {
		json_t *tree = make_random_tree(2), *reparsed;
		char *text = json_dumps(tree, JSON_ENCODE_ANY | JSON_ENSURE_ASCII);
		json_error_t error;
		struct json json;

		text[random_below(strlen(text))] = replacements[random_below(strlen(replacements))];
		reparsed = json_loads(text, DECODE_FLAGS, &error);
		json = start_parser(fixture_copy(&fixture, slice_from_string(text)));
		json_run_queries(&json, nullptr, 0);
		/* Huge numbers and lone surrogates are valid JSON, but jansson rejects them. */
		if (reparsed || (json_error_code(&error) != json_error_numeric_overflow &&
				 !strstr(error.text, "invalid Unicode")))
			EXPECT(!json.error_message == (reparsed != nullptr), "%.1000s", text);
		free(text);
		json_decref(reparsed);
		json_decref(tree);
	}
}
END_TEST

/* Truncating or concatenating records breaks only quotes, brackets and trailing bytes. */
static char *append_damaged_line(char *end)
{
	for (size_t count = random_below(6) ? 1 : 2; count--;) {
		json_t *tree = make_random_tree(2);
		char *text = json_dumps(tree, JSON_ENCODE_ANY | JSON_ENSURE_ASCII);
		size_t size = strlen(text);
		bool is_truncated = !count && !random_below(3);

		end = mempcpy(end, text, is_truncated ? 1 + random_below(size) : size);
		free(text);
		json_decref(tree);
	}
	return end;
}

START_TEST(validation_rejects_the_records_that_jansson_rejects)
{
	static const char *const endings[] = { "\n", "\n", "\r\n", " \n", "\n\n", "\n " };
	struct dialect dialect = make_dialect(FORMAT_JSONL);
	char *data = fixture_alloc(&fixture, MIB);

	for (int iteration = 0; iteration < ITERATION_COUNT / 10; iteration++) {
		size_t error_count = 0;
		struct record_scanner scanner;
		char *end = data;

		for (int line = 0; line < 10; line++)
			end = stpcpy(append_damaged_line(end), RANDOM_ELEMENT(endings));
		buffer_stack_reset(&fixture.worker->scratch,
				   worker_get_scratch_limit(fixture.worker));
		SUCCEED(record_scanner_init(&scanner, fixture.worker, &dialect, SKIP_BLANK_LINES));
		SUCCEED(record_scanner_scan(&scanner, fixture.worker,
					    (struct slice){ data, (size_t)(end - data) },
					    (size_t)(end - data), true));
		SUCCEED(json_validate_records(&scanner, fixture.worker, data));
		for (uint32_t i = 0; i < BUFFER_COUNT(scanner.spans, struct span); i++) {
			struct span span = BUFFER_ITEMS(scanner.spans, struct span)[i];
			bool is_rejected =
				error_count < BUFFER_COUNT(scanner.errors, struct syntax_error) &&
				BUFFER_ITEMS(scanner.errors, struct syntax_error)[error_count]
						.record == i;
			json_error_t error;
			json_t *tree = json_loadb(data + span.start, span.end - span.start,
						  DECODE_FLAGS | JSON_DECODE_INT_AS_REAL, &error);

			if (tree || json_error_code(&error) != json_error_numeric_overflow)
				EXPECT(is_rejected == !tree, "record %u in iteration %d", i,
				       iteration);
			error_count += is_rejected;
			json_decref(tree);
		}
	}
}
END_TEST

START_TEST(written_strings_round_trip_through_jansson)
{
	for (int iteration = 0; iteration < ITERATION_COUNT; iteration++) {
		json_t *string = make_random_string();
		struct slice text = fixture_copy(&fixture, get_string_slice(string));
		char *quoted = fixture_alloc(&fixture, json_get_string_bound(text.size));
		const char *end = json_write_string(quoted, text);

		EXPECT(end && parses_to((struct slice){ quoted, (size_t)(end - quoted) }, string),
		       "iteration %d", iteration);
		json_decref(string);
	}
}
END_TEST

START_TEST(invalid_utf8_is_not_written)
{
	for (int iteration = 0; iteration < ITERATION_COUNT; iteration++) {
		struct slice text = random_text(BYTES("a\x80\x90\xbf\xc0\xc2\xe0\xf0\xf4\xf5"), 4);
		json_t *string = json_stringn(text.data, text.size);
		char *quoted = fixture_alloc(&fixture, json_get_string_bound(text.size));

		EXPECT(!json_write_string(quoted, text) == !string, "iteration %d", iteration);
		json_decref(string);
	}
}
END_TEST

void add_json_tests(TCase *tests)
{
	tcase_add_test(tests, path_queries_match_jansson);
	tcase_add_test(tests, mutated_json_is_rejected_as_by_jansson);
	tcase_add_test(tests, validation_rejects_the_records_that_jansson_rejects);
	tcase_add_test(tests, written_strings_round_trip_through_jansson);
	tcase_add_test(tests, invalid_utf8_is_not_written);
}
