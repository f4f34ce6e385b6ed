/* Tests map with a user-defined function. */
#include "api.h"

static struct sherd_job *new_map(const char *arguments, const char *input, sherd_map_fn *map,
				 const void *state)
{
	struct sherd_job *job = new_job("map", input);

	ASSERT_OK(sherd_job_set_map(job, map, (void *)state, &err));
	add_arguments(job, arguments);
	return job;
}

/* Emits each record 0, 1 or 2 times, with its index and partition. */
static int emit_annotated(void *, const struct sherd_batch *batch, struct sherd_emitter *out,
			  struct sherd_error *)
{
	for (size_t i = 0; i < batch->count; i++) {
		unsigned number = parse_leading_number(batch->records[i]);
		char line[64];
		int size = snprintf(line, sizeof line, "%u is %zu of %u", number,
				    (size_t)batch->first + i, batch->partition);

		for (unsigned copy = 0; copy < number % 3; copy++)
			(void)sherd_emit(out, line, (size_t)size);
	}
	return 0;
}

START_TEST(map_preserves_order_and_partitions)
{
	struct sherd_job *job =
		new_job(_i ? "split number=2 threads=1" : "split number=2 threads=4",
			make_number_lines(200000));
	struct text_buffer *expected = text_buffer_new();

	for (unsigned i = 0; i < 200000; i++) {
		text_buffer_printf(expected, "%s", i == 100000 ? "|" : "");
		for (unsigned copy = 0; copy < i % 3; copy++)
			text_buffer_printf(expected, "%u is %u of %u\n", i, i, i / 100000);
	}
	add_arguments(job, "map");
	ASSERT_OK(sherd_job_set_map(job, emit_annotated, nullptr, &err));
	expect_result(job, text_buffer_finish(expected));
}
END_TEST

static int emit_text(void *text, const struct sherd_batch *batch, struct sherd_emitter *out,
		     struct sherd_error *)
{
	for (size_t i = 0; i < batch->count; i++)
		(void)sherd_emit(out, text, strlen(text));
	return 0;
}

START_TEST(later_steps_bind_map_output_fields)
{
	expect_result(
		new_map("format=csv select fields=b", "a;b\r\n1;2\r\n", emit_text, "3;\"4\n5\""),
		"b\n\"4\n5\"\n");
	expect_result(
		new_map("to=csv fields=word,n reduce key=word sum=n", "a\nb\n", emit_text, "x,2"),
		"word,sum_n\nx,4\n");
	expect_result(new_map("to=jsonl select fields=a to=tsv", "x\n", emit_text, "{\"a\":1}"),
		      "a\n1\n");
	expect_result(new_map("record-end=;", "a;b;", emit_text, "c\n"), "c\n;c\n;");
	expect_result(new_map("record-size=2 to=lines", "abcd", emit_text, ""), "\n\n");
	ASSERT_FAILS(run_job(new_map("to=tsv", "a\n", emit_text, "")), SHERD_USAGE,
		     "makes tsv of lines needs \"fields\"");
}
END_TEST

START_TEST(map_clears_the_sort_order)
{
	struct sherd_job *job = new_job("sort", "b\na\n");

	add_arguments(job, "map");
	ASSERT_OK(sherd_job_set_map(job, emit_text, "c", &err));
	expect_result(job, "c\nc\n");
	expect_partitioning(nullptr, nullptr);
}
END_TEST

START_TEST(emitting_a_malformed_record_fails)
{
	static const char *const cases[][2] = {
		{ "", "a\nb" },
		{ "format=csv no-header=", "\"open" },
		{ "format=csv no-header=", "\"closed\"early" },
		{ "format=csv no-header=", "a\rb" },
		{ "record-size=2", "abc" },
		{ "record-size=2", "a" },
		{ "record-size=2", "" },
		{ "record-end=\\n\\n", "a\n" },
	};

	for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
		ASSERT_FAILS(run_job(new_map(cases[i][0], "1\n2\n", emit_text, cases[i][1])),
			     SHERD_FAILED, "which is not one");
}
END_TEST

START_TEST(emitting_an_oversized_record_fails)
{
	struct text_buffer *text = text_buffer_new();

	text_buffer_printf(text, "%*s", (4 << 20) + 1, "");
	ASSERT_FAILS(run_job(new_map("memory=32M", "a\n", emit_text, text_buffer_finish(text))),
		     SHERD_FAILED, "a record of 4194305 bytes");
}
END_TEST

static int emit_until_stopped(void *, const struct sherd_batch *, struct sherd_emitter *out,
			      struct sherd_error *)
{
	while (sherd_emit(out, "y", 1) == 0)
		continue;
	return SHERD_FAILED;
}

START_TEST(emit_fails_once_the_row_limit_is_reached)
{
	expect_result(
		new_map("head number=2", make_number_lines(200000), emit_until_stopped, nullptr),
		"y\ny\n");
}
END_TEST

static int fail_after_100000_records(void *status, const struct sherd_batch *batch,
				     struct sherd_emitter *, struct sherd_error *error)
{
	if (batch->first + batch->count <= 100000)
		return 0;
	if (*(int *)status == SHERD_USAGE)
		(void)snprintf(error->message, sizeof error->message, "cannot map %u",
			       batch->first > 100000 ? (unsigned)batch->first : 100000);
	return *(int *)status;
}

START_TEST(job_reports_the_earliest_map_failure)
{
	const char *input = make_number_lines(300000);

	ASSERT_FAILS(run_job(new_map("threads=4", input, fail_after_100000_records,
				     &(int){ SHERD_USAGE })),
		     SHERD_USAGE, "cannot map 100000");
	/* The library uses status -100 internally, so it must be reported as SHERD_FAILED. */
	ASSERT_FAILS(run_job(new_map("", input, fail_after_100000_records, &(int){ -100 })),
		     SHERD_FAILED, "user-defined function failed");
}
END_TEST

void add_map_tests(TCase *tests)
{
	tcase_add_loop_test(tests, map_preserves_order_and_partitions, 0, 2);
	tcase_add_test(tests, later_steps_bind_map_output_fields);
	tcase_add_test(tests, map_clears_the_sort_order);
	tcase_add_test(tests, emitting_a_malformed_record_fails);
	tcase_add_test(tests, emitting_an_oversized_record_fails);
	tcase_add_test(tests, emit_fails_once_the_row_limit_is_reached);
	tcase_add_test(tests, job_reports_the_earliest_map_failure);
}
