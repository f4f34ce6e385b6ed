/* Tests sherd_reader, which reads the partitions of a dataset. */
#include "api.h"

constexpr int RECORD_COUNT = 300000;

static struct sherd_reader *open_number_dataset(void)
{
	struct sherd_reader *reader;

	ASSERT_OK(run_job(new_job("ingest number=3 output=@in", make_number_lines(RECORD_COUNT))));
	ASSERT_OK(sherd_reader_open(&reader, nullptr, "in", 4, &err));
	return reader;
}

/* Checks that each record's value equals its index in the dataset. */
static int check_record_indexes(void *state, const struct sherd_batch *batch, struct sherd_error *)
{
	const char *cursor = batch->text.data;
	uint64_t *next_index = state;
	bool is_correct = batch->count && batch->first == *next_index;

	for (size_t i = 0; i < batch->count; cursor += batch->records[i++].size + 1, ++*next_index)
		is_correct &= batch->records[i].data == cursor &&
			      parse_leading_number(batch->records[i]) == *next_index &&
			      batch->partition == *next_index / (RECORD_COUNT / 3);
	ck_assert(is_correct && cursor == batch->text.data + batch->text.size);
	return 0;
}

static void expect_numbers(struct sherd_reader *reader, uint32_t partition, uint64_t first,
			   uint64_t end)
{
	ASSERT_OK(sherd_reader_read(reader, partition, check_record_indexes, &first, &err));
	ck_assert_uint_eq(first, end);
}

START_TEST(partitions_are_read_in_record_order)
{
	struct sherd_reader *reader = open_number_dataset();

	expect_numbers(reader, 2, 200000, RECORD_COUNT);
	expect_numbers(reader, 0, 0, 100000);
	expect_numbers(reader, 2, 200000, RECORD_COUNT);
	expect_numbers(reader, SHERD_ALL_PARTITIONS, 0, RECORD_COUNT);
	ASSERT_FAILS(sherd_reader_read(reader, 3, append_batch_text, nullptr, &err), SHERD_USAGE,
		     "@in has no partition 3: expected 0 to 2");
	sherd_reader_close(reader);
}
END_TEST

static int append_bracketed_records(void *text, const struct sherd_batch *batch,
				    struct sherd_error *)
{
	for (size_t i = 0; i < batch->count; i++)
		text_buffer_printf(text, "[%.*s]", (int)batch->records[i].size,
				   batch->records[i].data);
	return 0;
}

START_TEST(records_exclude_their_terminators)
{
	static const char *const cases[][3] = {
		{ "ingest format=csv", "a,b\r\n1,\"x\r\ny\"\r\n\r\n2,z", "[1,\"x\r\ny\"][2,z]" },
		{ "ingest", "a\r\n\nb", "[a][][b]" },
		{ "ingest record-end=--", "a\n--b--", "[a\n][b]" },
		{ "ingest record-size=2", "a\nbc", "[a\n][bc]" },
		{ "ingest", "", "" },
	};

	for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
		struct sherd_job *job = new_job(cases[i][0], cases[i][1]);
		struct text_buffer *text = text_buffer_new();
		struct sherd_reader *reader;
		const char *actual;

		add_arguments(job, "output=@in overwrite=");
		ASSERT_OK(run_job(job));
		ASSERT_OK(sherd_reader_open(&reader, ".sherd", "in", 1, &err));
		ASSERT_OK(sherd_reader_read(reader, 0, append_bracketed_records, text, &err));
		sherd_reader_close(reader);
		actual = text_buffer_finish(text);
		ck_assert_str_eq(actual, cases[i][2]);
	}
}
END_TEST

static int cancel_reading(void *call_count, const struct sherd_batch *, struct sherd_error *error)
{
	++*(unsigned *)call_count;
	*error = (struct sherd_error){ "seen\033 enough" };
	return SHERD_CANCELLED;
}

START_TEST(callback_error_stops_the_read)
{
	struct sherd_reader *reader = open_number_dataset();
	unsigned call_count = 0;

	ASSERT_FAILS(
		sherd_reader_read(reader, SHERD_ALL_PARTITIONS, cancel_reading, &call_count, &err),
		SHERD_CANCELLED, "seen\\x1b enough");
	ck_assert_uint_eq(call_count, 1);
	expect_numbers(reader, 1, 100000, 200000);
	sherd_reader_close(reader);
}
END_TEST

START_TEST(open_dataset_is_readable_after_removal)
{
	struct sherd_reader *reader = open_number_dataset();
	uint64_t freed_bytes;

	ASSERT_OK(sherd_store_remove(nullptr, (const char *[]){ "in" }, 1, &err));
	ASSERT_OK(sherd_store_collect(nullptr, &freed_bytes, &err));
	expect_numbers(reader, SHERD_ALL_PARTITIONS, 0, RECORD_COUNT);
	sherd_reader_close(reader);
	ASSERT_OK(sherd_store_collect(nullptr, &freed_bytes, &err));
	ck_assert_uint_ge(freed_bytes, strlen(make_number_lines(RECORD_COUNT)));
}
END_TEST

START_TEST(corrupt_records_never_reach_the_callback)
{
	struct sherd_reader *reader = open_number_dataset();
	unsigned call_count = 0;

	corrupt_data_file();
	ASSERT_FAILS(sherd_reader_read(reader, 0, cancel_reading, &call_count, &err), SHERD_DAMAGED,
		     ".sherd/data/");
	ck_assert_uint_eq(call_count, 0);
	expect_numbers(reader, 2, 200000, RECORD_COUNT);
	sherd_reader_close(reader);
}
END_TEST

void add_reader_tests(TCase *tests)
{
	tcase_add_test(tests, partitions_are_read_in_record_order);
	tcase_add_test(tests, records_exclude_their_terminators);
	tcase_add_test(tests, callback_error_stops_the_read);
	tcase_add_test(tests, open_dataset_is_readable_after_removal);
	tcase_add_test(tests, corrupt_records_never_reach_the_callback);
}
