/* Tests the record scanner and field tokenizer on csv, against libcsv. */
#include <csv.h>

#include "connector/text/record_scanner.h"
#include "data/field_tokenizer.h"
#include "tests/unit/unit.h"

constexpr int ITERATION_COUNT = 400;
constexpr int COLUMNS_MAX = 6;

static void append_slice(struct buffer *to, struct slice text)
{
	SUCCEED(buffer_append(to, text.data, text.size, fixture.err));
}

/* Both parsers produce a listing in which '|' ends each value and '$' ends each row. */
static void list_field(void *data, size_t size, void *listing)
{
	append_slice(listing, (struct slice){ data, size });
	append_slice(listing, BYTES("|"));
}

static void list_row_end(int, void *listing)
{
	append_slice(listing, BYTES("$"));
}

static void list_value(struct value value, struct buffer *listing)
{
	append_slice(listing, value_to_slice(value));
	append_slice(listing, BYTES("|"));
}

static int never_trim(unsigned char)
{
	return 0;
}

static struct slice list_with_libcsv(struct slice text, const struct dialect *dialect)
{
	struct buffer *listing = arena_alloc_buffer(fixture.arena);
	struct csv_parser parser;

	SUCCEED(csv_init(&parser, 0));
	csv_set_delim(&parser, (unsigned char)dialect->separator);
	csv_set_space_func(&parser, never_trim);
	EXPECT(csv_parse(&parser, text.data, text.size, list_field, list_row_end, listing) ==
		       text.size,
	       "libcsv failed");
	SUCCEED(csv_fini(&parser, list_field, list_row_end, listing));
	csv_free(&parser);
	return buffer_slice(listing);
}

static void write_field(struct buffer *to)
{
	struct slice value;

	if (random_below(2)) {
		value = random_text(BYTES("ab \"\xc3\0"), 12);
		append_slice(to, value.size && value.data[0] == '"' ? BYTES("x") : BYTES(""));
		append_slice(to, value);
		return;
	}
	value = random_text(BYTES("ab,;\"\r\n "), random_below(8) ? 10 : 300);
	SUCCEED(buffer_reserve(to, 2 * value.size + 2, fixture.err));
	to->size += csv_write(buffer_end(to), 2 * value.size + 2, value.data, value.size);
}

static struct slice make_random_table(struct dialect *dialect)
{
	static const char *const endings[] = { "\n", "\r\n", "\r", "\n\n" };
	const char *separator = random_below(2) ? "," : ";";
	struct buffer *text = arena_alloc_buffer(fixture.arena);

	*dialect = make_dialect(FORMAT_CSV);
	dialect->separator = (unsigned char)*separator;
	dialect->column_count = 2 + (uint32_t)random_below(COLUMNS_MAX - 1);
	/* Some tables have more rows than a scan kernel finds in one call. */
	for (size_t rows = 1 + random_below(random_below(40) ? 20 : 3000); rows--;) {
		for (uint32_t column = 1; column <= dialect->column_count; column++) {
			write_field(text);
			append_slice(text, slice_from_string(column < dialect->column_count
								     ? separator
								     : RANDOM_ELEMENT(endings)));
		}
	}
	return fixture_copy(&fixture, buffer_slice(text));
}

static int scan_records(struct slice text, const struct dialect *dialect, struct batch *batch)
{
	struct batch_source *source = arena_alloc(fixture.arena, 1, sizeof *source);
	struct record_scanner scanner;

	*source = (struct batch_source){ .name = "t.csv", .dialect = dialect, .data = text.data };
	SUCCEED(record_scanner_init(&scanner, fixture.worker, dialect, SKIP_BLANK_LINES));
	SUCCEED(record_scanner_scan(&scanner, fixture.worker, text, text.size, true));
	EXPECT(scanner.end == text.size, "the last row was not found");
	return record_scanner_build_batch(&scanner, fixture.worker, source, batch);
}

static struct slice list_by_row(const struct batch *batch, const struct dialect *dialect)
{
	struct buffer *listing = arena_alloc_buffer(fixture.arena);
	struct field_tokenizer tokenizer;

	SUCCEED(field_tokenizer_init(&tokenizer, dialect, fixture.worker));
	for (size_t row = 0; row < batch->count; row++) {
		SUCCEED(field_tokenizer_split(&tokenizer, batch_get_record(batch, row)));
		for (size_t i = 0; i < tokenizer.count; i++)
			list_value(tokenizer.values[i], listing);
		list_row_end(0, listing);
	}
	return buffer_slice(listing);
}

static struct slice list_by_column(const struct batch *batch, const struct dialect *dialect)
{
	struct buffer *listing = arena_alloc_buffer(fixture.arena);
	struct column_request requested[COLUMNS_MAX];
	uint32_t columns = dialect->column_count;
	struct rejected_records rejects;

	for (uint32_t i = 0; i < columns; i++) {
		requested[i].column = i;
		SUCCEED(SCRATCH_ARRAY(fixture.worker, requested[i].values, batch->count));
	}
	SUCCEED(rejected_records_init(&rejects, fixture.worker, batch->count));
	SUCCEED(field_tokenizer_extract_columns(dialect, batch, requested, columns, fixture.worker,
						&rejects));
	EXPECT(rejects.first_index == SIZE_MAX, "%s", rejects.reason);
	for (size_t row = 0; row < batch->count; row++) {
		for (uint32_t i = 0; i < columns; i++)
			list_value(requested[i].values[row], listing);
		list_row_end(0, listing);
	}
	return buffer_slice(listing);
}

START_TEST(fields_match_libcsv)
{
	for (int iteration = 0; iteration < ITERATION_COUNT; iteration++) {
		struct dialect dialect;
		struct slice text = make_random_table(&dialect);
		struct slice expected = list_with_libcsv(text, &dialect);
		struct batch batch;

		buffer_stack_reset(&fixture.worker->scratch,
				   worker_get_scratch_limit(fixture.worker));
		SUCCEED(scan_records(text, &dialect, &batch));
		EXPECT(slice_equal(list_by_row(&batch, &dialect), expected), "rows, iteration %d",
		       iteration);
		EXPECT(slice_equal(list_by_column(&batch, &dialect), expected),
		       "columns, iteration %d", iteration);
	}
}
END_TEST

START_TEST(truncated_input_yields_only_complete_records)
{
	struct slice text = fixture_copy(&fixture, BYTES("a,\"b\r\n\"\"\"\r\nc,d\r\"\",\"\n\"\ne"));
	struct dialect dialect = make_dialect(FORMAT_CSV);
	struct record_scanner scanner;

	SUCCEED(record_scanner_init(&scanner, fixture.worker, &dialect, 0));
	for (size_t prefix_size = 0; prefix_size <= text.size; prefix_size++) {
		/*
		 * The second record ends in a CR. Only the next byte shows that it is not a CRLF.
		 */
		size_t expected_end = prefix_size >= 22	  ? 22
				      : prefix_size >= 16 ? 15
				      : prefix_size >= 11 ? 11
							  : 0;

		SUCCEED(record_scanner_scan(&scanner, fixture.worker,
					    (struct slice){ text.data, prefix_size }, prefix_size,
					    false));
		ck_assert_uint_eq(scanner.end, expected_end);
	}
}
END_TEST

START_TEST(text_after_a_closing_quote_is_reported_at_its_line)
{
	struct slice text = fixture_copy(&fixture, BYTES("a,\"b\nc\"\n\"d\"e,f\n"));
	struct dialect dialect = make_dialect(FORMAT_CSV);
	struct batch batch;

	ck_assert_int_eq(scan_records(text, &dialect, &batch), SHERD_FAILED);
	ck_assert_ptr_nonnull(
		strstr(fixture.err->message, "t.csv:3: text follows a closing quote"));
}
END_TEST

void add_csv_tests(TCase *tests)
{
	tcase_add_test(tests, fields_match_libcsv);
	tcase_add_test(tests, truncated_input_yields_only_complete_records);
	tcase_add_test(tests, text_after_a_closing_quote_is_reported_at_its_line);
}
