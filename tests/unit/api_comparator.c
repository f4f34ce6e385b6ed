/* Tests sort with a user-defined comparator. */
#include <stdatomic.h>
#include <sys/resource.h>

#include "api.h"

constexpr int RECORD_COUNT = 100000;
constexpr int KEY_COUNT = 1000;

static int compare_modulo(void *, struct sherd_bytes a, struct sherd_bytes b)
{
	return (int)(parse_leading_number(a) % KEY_COUNT) -
	       (int)(parse_leading_number(b) % KEY_COUNT);
}

static struct sherd_job *new_sort(const char *arguments, const char *input,
				  sherd_comparator_fn *comparator, void *state)
{
	struct sherd_job *job = new_job(arguments, input);

	ASSERT_OK(sherd_job_set_comparator(job, comparator, state, &err));
	return job;
}

/* A small block size gives small batches, and therefore many sorted runs. */
static const char *const sort_arguments[] = { "sort number=3 threads=1",
					      "sort number=3 block-size=5K",
					      "sort number=3 block-size=70K threads=4" };

START_TEST(sort_is_stable_for_any_threads_and_memory)
{
	struct text_buffer *expected = text_buffer_new();

	if (_i >= 3)
		force_spills();
	/* Each partition starts at the first change of key after 33,333 or 66,666 records. */
	for (unsigned key = 0; key < KEY_COUNT; key++) {
		text_buffer_printf(expected, "%s", key == 334 || key == 667 ? "|" : "");
		for (unsigned i = key; i < RECORD_COUNT; i += KEY_COUNT)
			text_buffer_printf(expected, "%u\n", i);
	}
	expect_result(new_sort(sort_arguments[_i % 3], make_number_lines(RECORD_COUNT),
			       compare_modulo, nullptr),
		      text_buffer_finish(expected));
	expect_partitioning(nullptr, nullptr);
}
END_TEST

START_TEST(small_inputs_are_partitioned_as_with_a_key)
{
	expect_result(new_sort("sort number=2", "", compare_modulo, nullptr), "|");
	expect_result(new_sort("sort number=3", "7", compare_modulo, nullptr), "||7\n");
	expect_result(new_sort("sort number=4", "2\n1\n", compare_modulo, nullptr), "|1\n||2\n");
	expect_result(new_sort("sort number=3", "1b\n1a\n1c\n", compare_modulo, nullptr),
		      "1b\n1a\n1c\n||");
	expect_result(new_sort("sort format=csv", "n,x\n2,\"\n\"\n1,a\n", compare_modulo, nullptr),
		      "n,x\n1,a\n2,\"\n\"\n");
}
END_TEST

struct inconsistent_comparator {
	int result; /* The constant result, or 0 for a random one. */
	atomic_uint call_count;
};

static int compare_inconsistently(void *state, struct sherd_bytes, struct sherd_bytes)
{
	struct inconsistent_comparator *comparator = state;
	uint64_t bits = atomic_fetch_add_explicit(&comparator->call_count, 1, memory_order_relaxed);

	bits *= 0x9e3779b97f4a7c15;
	return comparator->result ? comparator->result : (int)((bits ^ bits >> 29) % 3) - 1;
}

static int count_occurrences(void *state, const struct sherd_batch *batch, struct sherd_error *)
{
	for (size_t i = 0; i < batch->count; i++)
		((unsigned *)state)[parse_leading_number(batch->records[i]) % RECORD_COUNT]++;
	return 0;
}

START_TEST(inconsistent_comparator_outputs_each_record_once)
{
	static unsigned occurrences[RECORD_COUNT];
	struct inconsistent_comparator comparator = { .result = _i % 3 - 1 };
	struct sherd_job *job = new_sort(sort_arguments[1], make_number_lines(RECORD_COUNT),
					 compare_inconsistently, &comparator);
	struct sherd_reader *reader;
	size_t unique_count = 0;

	if (_i >= 3)
		force_spills();
	add_arguments(job, "output=@out");
	ASSERT_OK(run_job(job));
	ASSERT_OK(sherd_reader_open(&reader, nullptr, "out", 0, &err));
	ASSERT_OK(sherd_reader_read(reader, SHERD_ALL_PARTITIONS, count_occurrences, occurrences,
				    &err));
	sherd_reader_close(reader);
	for (size_t i = 0; i < RECORD_COUNT; i++)
		unique_count += occurrences[i] == 1;
	ck_assert_uint_eq(unique_count, RECORD_COUNT);
}
END_TEST

/* Counts the records of write_descending() that are intact and at their sorted index. */
static int count_ascending(void *state, const struct sherd_batch *batch, struct sherd_emitter *,
			   struct sherd_error *)
{
	for (size_t i = 0; i < batch->count; i++)
		*(atomic_uint *)state +=
			parse_leading_number(batch->records[i]) == batch->first + i &&
			batch->records[i].data[batch->records[i].size - 1] == '.';
	return 0;
}

static void write_descending(unsigned count, int size)
{
	FILE *file = fopen("in", "w");

	ck_assert_ptr_nonnull(file);
	while (count--)
		(void)fprintf(file, "%-*u.\n", size - 2, count);
	ck_assert(!ferror(file) && fclose(file) == 0);
}

static int compare_numbers(void *, struct sherd_bytes a, struct sherd_bytes b)
{
	return (parse_leading_number(a) > parse_leading_number(b)) -
	       (parse_leading_number(a) < parse_leading_number(b));
}

START_TEST(sort_stays_within_memory_limit)
{
	struct sherd_job *job = new_sort("sort <in memory=32M", nullptr, compare_numbers, nullptr);
	bool is_sanitized = getenv("SHERD_SANITIZED");
	int size = _i ? 4000000 : 400;
	unsigned count = (is_sanitized ? 12000000U : 48000000U) / (unsigned)size;
	atomic_uint correct_count = 0;
	struct rusage usage;

	write_descending(count, size);
	add_arguments(job, "map output=out");
	ASSERT_OK(sherd_job_set_map(job, count_ascending, &correct_count, &err));
	ASSERT_OK(run_job(job));
	ck_assert_uint_eq(correct_count, count);
	ck_assert_int_eq(getrusage(RUSAGE_SELF, &usage), 0);
	if (!is_sanitized)
		ck_assert_int_le(usage.ru_maxrss, 32 << 10);
}
END_TEST

void add_comparator_tests(TCase *tests)
{
	tcase_add_loop_test(tests, sort_is_stable_for_any_threads_and_memory, 0, 6);
	tcase_add_test(tests, small_inputs_are_partitioned_as_with_a_key);
	tcase_add_loop_test(tests, inconsistent_comparator_outputs_each_record_once, 0, 6);
	tcase_add_loop_test(tests, sort_stays_within_memory_limit, 0, 2);
}
