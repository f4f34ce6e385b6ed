/* Tests a user-defined key function in each step that accepts one. */
#include <ctype.h>
#include <unistd.h>

#include "api.h"

#define NAMES "bob\nAl\nBOB\nal\ncy\n"

static size_t make_lower_case_key(void *, struct sherd_bytes record, char *key, size_t capacity)
{
	for (size_t i = 0; i < record.size && record.size < capacity; i++)
		key[i] = (char)tolower((unsigned char)record.data[i]);
	return record.size;
}

static struct sherd_job *new_keyed_job(const char *arguments, const char *input,
				       const char *later_arguments)
{
	struct sherd_job *job = new_job(arguments, input);

	ASSERT_OK(sherd_job_set_key(job, make_lower_case_key, nullptr, &err));
	add_arguments(job, later_arguments);
	return job;
}

START_TEST(steps_use_the_key_function)
{
	static const char *const cases[][4] = {
		{ "sort number=2", NAMES, "", "Al\nal\n|bob\nBOB\ncy\n" },
		{ "sort", "\n\n", "", "\n\n" },
		{ "sort format=csv header=", "n\nb\nA\n", "", "n\nA\nb\n" },
		{ "distinct", NAMES "\n\n", "", "bob\nAl\ncy\n\n" },
		{ "reduce count=", NAMES, "sort", "al\t2\nbob\t2\ncy\t1\n" },
		{ "reduce count= format=csv header=", "a,b\nx,Y\nX,y\n", "",
		  "key,count\n\"x,y\",2\n" },
		{ "reduce format=tsv header=", "a\nX\nx\n", "", "key\nx\n" },
		{ "reduce format=jsonl", "1E1\n1e1\n", "", "{\"key\":\"1e1\"}\n" },
		{ "repartition number=2 by=range", NAMES, "", "Al\nal\n|bob\nBOB\ncy\n" },
		{ "repartition number=2 by=field", "1\n0\n1\n", "", "0\n|1\n1\n" },
		{ "group number=2 by=range sort-by=1", "b\na\nB\nA\n", "", "A\na\n|B\nb\n" },
	};

	for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
		expect_result(new_keyed_job(cases[i][0], cases[i][1], cases[i][2]), cases[i][3]);
		if (!*cases[i][2])
			expect_partitioning(nullptr, nullptr);
	}
}
END_TEST

/* The expected partitions come from the same job on lower-case records, keyed by field 1. */
START_TEST(key_function_partitions_like_a_field_key)
{
	static const char *const steps[] = { "repartition number=7", "group number=7",
					     "repartition number=7 by=spark-sql" };
	struct text_buffer *upper = text_buffer_new(), *lower = text_buffer_new(),
			   *expected = text_buffer_new();
	struct sherd_job *job;
	struct sherd_reader *reader;

	for (unsigned i = 0; i < 100000; i++) {
		text_buffer_printf(upper, "K%X\n", i * 7919 % 5000);
		text_buffer_printf(lower, "k%x\n", i * 7919 % 5000);
	}
	job = new_job(steps[_i], text_buffer_finish(lower));
	add_arguments(job, "key=1 output=@lower");
	ASSERT_OK(run_job(job));
	ASSERT_OK(sherd_reader_open(&reader, nullptr, "lower", 0, &err));
	for (uint32_t i = 0; i < 7; i++) {
		text_buffer_printf(expected, "%s", i ? "|" : "");
		ASSERT_OK(sherd_reader_read(reader, i, append_batch_text, expected, &err));
	}
	sherd_reader_close(reader);
	text_buffer_finish(expected);
	for (size_t i = 0; i < expected->size; i++)
		expected->data[i] = (char)toupper(expected->data[i]);
	force_spills();
	expect_result(new_keyed_job(steps[_i], text_buffer_finish(upper), ""), expected->data);
	expect_partitioning(nullptr, nullptr);
}
END_TEST

static void expect_joined(const char *arguments, const char *right, const char *expected)
{
	struct sherd_job *job = new_keyed_job(arguments, "Al\nbob\n", "");

	ASSERT_OK(sherd_job_add_memory(job, right, strlen(right), &err));
	expect_result(job, expected);
}

START_TEST(join_uses_the_key_function)
{
	expect_joined("join", "BOB\nCy\n", "bob\tBOB\n");
	expect_joined("join type=right", "BOB\nCy\n", "bob\tBOB\ncy\tCy\n");
	expect_joined("join type=anti", "BOB\nCy\n", "Al\n");
	expect_joined("join right-key=2", "7 al\n8 BOB\n", "Al\t7\n");
}
END_TEST

START_TEST(split_names_directories_by_the_key_function)
{
	ASSERT_OK(run_job(new_keyed_job("split output=out/", NAMES, "")));
	ck_assert_int_eq(access("out/key=Al", F_OK), -1);
	expect_result(new_job("cat <out/key=bob", nullptr), "bob\nBOB\n");
}
END_TEST

START_TEST(key_function_never_reuses_an_existing_order)
{
	struct sherd_job *job = new_keyed_job("sort", "a\nB\n", "sort");

	expect_result(job, "B\na\n");
	expect_partitioning("range", "*");
	expect_result(new_keyed_job("sort <@out", nullptr, ""), "a\nB\n");
}
END_TEST

static size_t make_padded_key(void *size, struct sherd_bytes record, char *key, size_t capacity)
{
	return (size_t)snprintf(key, capacity, "%*u", *(int *)size, parse_leading_number(record));
}

START_TEST(key_buffer_grows_up_to_the_record_limit)
{
	struct sherd_job *job = new_job("sort", "10\n9\n100\n");
	int size = 100000;

	ASSERT_OK(sherd_job_set_key(job, make_padded_key, &size, &err));
	ASSERT_FAILS(sherd_job_set(job, "key", "1", &err), SHERD_USAGE,
		     "sort: option -k specified more than once");
	expect_result(job, "9\n10\n100\n");
	job = new_job("sort memory=32M", make_number_lines(50));
	ASSERT_OK(sherd_job_set_key(job, make_padded_key, &size, &err));
	ASSERT_FAILS(run_job(job), SHERD_FAILED, "take more than an eighth of --memory");
}
END_TEST

void add_key_tests(TCase *tests)
{
	tcase_add_test(tests, steps_use_the_key_function);
	tcase_add_loop_test(tests, key_function_partitions_like_a_field_key, 0, 3);
	tcase_add_test(tests, join_uses_the_key_function);
	tcase_add_test(tests, split_names_directories_by_the_key_function);
	tcase_add_test(tests, key_function_never_reuses_an_existing_order);
	tcase_add_test(tests, key_buffer_grows_up_to_the_record_limit);
}
