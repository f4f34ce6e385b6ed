/* Tests the exchange's order and partitions against qsort: in memory, spilled and repartitioned. */
#include <stdio.h>

/* Included first, so that base/error.h defines fail() after Check does. */
#include "tests/unit/unit.h"

#include "exchange/exchange_internal.h"
#include "exchange/output_batcher.h"
#include "tests/unit/items.h"

constexpr size_t TUPLE_COUNT = 12000;
constexpr size_t TUPLES_PER_MORSEL = 500;
constexpr unsigned THREAD_COUNT = 3;
constexpr uint32_t PARTITION_COUNT = 7;
constexpr size_t LARGE_MEMORY = 64 * MIB;
constexpr size_t SMALL_MEMORY = 64 * KIB;

/* Arguments of make_random_entries(). */
constexpr int ALL_EQUAL_KEYS = 0;
constexpr int ONE_PREFIX_MANY_KEYS = 1;
constexpr int UNIFORM_PREFIXES = 9;

struct exchange_test {
	struct exchange *exchange;
	struct sort_entry *input;
	struct sort_entry *expected; /* `input`, sorted stably with qsort. */
	bool has_spilled;
	size_t push_size;

	struct ordered_section ordered_section; /* Guards the following members. */
	size_t output_count;
	size_t key_position; /* Output index of the first tuple with the current key. */
	bool was_repartitioned, was_streamed, key_continues;
};

static void create_test(struct exchange_test *test, int distribution, size_t memory)
{
	struct memory_budget *budget = &fixture.context.budget;
	struct sherd_error *err = arena_alloc(fixture.arena, 1, sizeof *err);

	worker_group_free(fixture.workers);
	fixture.err = err;
	budget->thread_count = THREAD_COUNT;
	budget->max_spill_files = 3;
	budget->bucket_sort_memory = memory;
	budget->max_record_bytes = MIB;
	budget->operator_pool_bytes = budget->machine_memory;
	memory_account_set_limits(&fixture.context.memory_account, budget);
	fixture.context.spill_directory = P_tmpdir;
	SUCCEED(worker_group_new(&fixture.workers, &fixture.context, THREAD_COUNT, fixture.err));
	fixture.worker = get_main_worker(fixture.workers);

	*test = (struct exchange_test){
		.input = make_random_entries(distribution, TUPLE_COUNT),
		.expected = arena_alloc(fixture.arena, TUPLE_COUNT, sizeof *test->expected),
		.push_size = 1 + random_below(TUPLES_PER_MORSEL),
	};
	memcpy(test->expected, test->input, TUPLE_COUNT * sizeof *test->input);
	sort_entries_with_qsort(test->expected, TUPLE_COUNT);
	SUCCEED(exchange_new(&test->exchange, &fixture.context, fixture.err));
}

/* Pushes one morsel of the input in several calls, the last of which is empty. */
static int push_morsel(void *state, struct worker *worker, size_t index)
{
	const struct exchange_test *test = state;
	struct shuffle_tuple tuples[TUPLES_PER_MORSEL];

	for (size_t i = 0; i < TUPLES_PER_MORSEL; i++)
		tuples[i] = tuple_unpack(test->input[index * TUPLES_PER_MORSEL + i].packed);
	for (size_t i = 0; i < TUPLES_PER_MORSEL; i += test->push_size)
		TRY(exchange_push(test->exchange, worker, tuples + i,
				  MIN(test->push_size, TUPLES_PER_MORSEL - i), false));
	return exchange_push(test->exchange, worker, tuples, 0, true);
}

static void fill_exchange(struct exchange_test *test, struct exchange_config config)
{
	for (size_t i = 0; i < TUPLE_COUNT; i++)
		config.bytes += read_packed_size(test->input[i].packed);
	exchange_start(test->exchange, &config);
	SUCCEED(worker_group_for_each(fixture.workers, TUPLE_COUNT / TUPLES_PER_MORSEL, push_morsel,
				      test, fixture.err));
	ck_assert_uint_eq(exchange_count_all_tuples(test->exchange), TUPLE_COUNT);
	test->has_spilled = spill_get_run_count(&test->exchange->buffer.spill) > 0;
}

static bool is_repeated_key(const struct exchange_test *test, size_t position)
{
	return position &&
	       !compare_entries(&test->expected[position - 1], &test->expected[position]);
}

static bool are_equal_tuples(const char *a, const char *b)
{
	return read_packed_size(a) == read_packed_size(b) && !memcmp(a, b, read_packed_size(a));
}

static int check_sorted_morsel(void *state, struct worker *worker,
			       const struct sorted_tuples *sorted)
{
	struct exchange_test *test = state;

	TRY(ordered_section_enter(&test->ordered_section, worker));
	if (sorted->continues_from_previous != is_repeated_key(test, test->output_count) ||
	    sorted->continues_from_previous != test->key_continues)
		return fail(&worker->error, "wrong continuation flag at %zu", test->output_count);
	for (size_t i = 0; i < sorted->count; i++) {
		size_t position = test->output_count++;
		const struct sort_entry *entry = &sorted->entries[i];

		if (position >= TUPLE_COUNT ||
		    !are_equal_tuples(entry->packed, test->expected[position].packed))
			return fail(&worker->error, "wrong tuple at %zu", position);
		if (!is_repeated_key(test, position))
			test->key_position = position;
		if (entry->word != (i && test->key_position != position))
			return fail(&worker->error, "wrong duplicate flag at %zu", position);
		if (!entry->word && sorted_get_key_position(sorted, i) != test->key_position)
			return fail(&worker->error, "wrong key position at %zu", position);
	}
	test->key_continues = sorted->continues_in_next;
	test->was_streamed |= sorted->continues_in_next;
	test->was_repartitioned |= test->exchange->child != nullptr;
	ordered_section_leave(&test->ordered_section, worker);
	return 0;
}

static void check_sorted_output(struct exchange_test *test, bool final)
{
	test->output_count = 0;
	SUCCEED(exchange_drain(test->exchange, final, check_sorted_morsel, test, fixture.workers,
			       fixture.err));
	ck_assert_uint_eq(test->output_count, TUPLE_COUNT);
	ck_assert(!test->key_continues);
	ck_assert_uint_eq(exchange_count_all_tuples(test->exchange), 0);
}

START_TEST(an_in_memory_exchange_sorts_stably)
{
	struct exchange_test test;

	create_test(&test, _i, LARGE_MEMORY);
	fill_exchange(&test, (struct exchange_config){ .memory = LARGE_MEMORY });
	check_sorted_output(&test, true);
	ck_assert(!test.has_spilled && !test.was_repartitioned);
}
END_TEST

START_TEST(a_spilled_exchange_sorts_stably)
{
	struct exchange_test test;

	create_test(&test, _i, SMALL_MEMORY);
	fill_exchange(&test, (struct exchange_config){ .memory = SMALL_MEMORY });
	check_sorted_output(&test, true);
	ck_assert(test.has_spilled);
}
END_TEST

/* Prefix ranges cannot separate tuples with one sort prefix, so they all fall into one bucket. */
START_TEST(an_oversized_bucket_is_repartitioned)
{
	struct exchange_test test;

	create_test(&test, ONE_PREFIX_MANY_KEYS, SMALL_MEMORY);
	fill_exchange(&test, make_hash_exchange_config(SMALL_MEMORY, 0));
	check_sorted_output(&test, true);
	ck_assert(test.was_repartitioned);
}
END_TEST

START_TEST(an_oversized_bucket_with_one_key_is_streamed)
{
	struct exchange_test test;

	create_test(&test, ALL_EQUAL_KEYS, SMALL_MEMORY);
	fill_exchange(&test, make_hash_exchange_config(SMALL_MEMORY, 0));
	check_sorted_output(&test, true);
	ck_assert(test.was_streamed && !test.was_repartitioned);
}
END_TEST

START_TEST(a_drained_exchange_can_be_refilled)
{
	size_t memory = _i ? SMALL_MEMORY : LARGE_MEMORY;
	struct exchange_test test;

	create_test(&test, UNIFORM_PREFIXES, memory);
	for (int i = 0; i < 2; i++) {
		fill_exchange(&test, make_hash_exchange_config(memory, 0));
		check_sorted_output(&test, i == 1);
	}
}
END_TEST

START_TEST(a_missing_spill_directory_is_an_error)
{
	struct exchange_config config = make_hash_exchange_config(SMALL_MEMORY, MIB);
	struct exchange_test test;

	create_test(&test, UNIFORM_PREFIXES, SMALL_MEMORY);
	fixture.context.spill_directory = "missing-spill-directory";
	exchange_start(test.exchange, &config);
	ck_assert_int_eq(worker_group_for_each(fixture.workers, TUPLE_COUNT / TUPLES_PER_MORSEL,
					       push_morsel, &test, fixture.err),
			 SHERD_FAILED);
	ck_assert_ptr_nonnull(strstr(fixture.err->message, "missing-spill-directory"));
	ck_assert_ptr_nonnull(strstr(fixture.err->message, strerror(ENOENT)));
}
END_TEST

/* A sink that compares each record and its partition with the expected ones. */
struct checking_sink {
	struct physical_operator op;
	struct exchange_test test;
	uint32_t expected_partitions[TUPLE_COUNT];
};

static int check_batch(struct physical_operator *op, struct worker *worker, struct batch *batch)
{
	struct checking_sink *sink = CONTAINER_OF(op, struct checking_sink, op);
	struct exchange_test *test = &sink->test;

	TRY(ordered_section_enter(&test->ordered_section, worker));
	for (size_t i = 0; i < batch->count; i++) {
		size_t position = test->output_count++;

		if (position >= TUPLE_COUNT ||
		    slice_compare(batch_get_record(batch, i),
				  tuple_get_payload(tuple_unpack(test->expected[position].packed))))
			return fail(&worker->error, "wrong record at %zu", position);
		if (batch->partition != sink->expected_partitions[position])
			return fail(&worker->error, "record %zu is in partition %u, expected %u",
				    position, batch->partition,
				    sink->expected_partitions[position]);
	}
	if (batch->is_last)
		ordered_section_leave(&test->ordered_section, worker);
	return 0;
}

static const struct operator_type checking_sink_type = { .push = check_batch };

START_TEST(partitions_by_prefix_are_equal_prefix_ranges)
{
	size_t memory = _i ? SMALL_MEMORY : LARGE_MEMORY;
	struct checking_sink sink = { .op.type = &checking_sink_type };

	create_test(&sink.test, UNIFORM_PREFIXES, memory);
	for (size_t i = 0; i < TUPLE_COUNT; i++) {
		uint128 sort_prefix = tuple_unpack(sink.test.expected[i].packed).sort_prefix;

		sink.expected_partitions[i] = (uint32_t)(sort_prefix * PARTITION_COUNT >> 64);
	}
	fill_exchange(&sink.test, make_hash_exchange_config(memory, 0));
	SUCCEED(emit_by_prefix(sink.test.exchange, true, PARTITION_COUNT, &sink.op, fixture.workers,
			       fixture.err));
	ck_assert_uint_eq(sink.test.output_count, TUPLE_COUNT);
}
END_TEST

/* Each distribution runs in memory and spilled, with unsorted and with presorted input. */
START_TEST(partitions_by_position_are_even_and_do_not_split_keys)
{
	size_t memory = _i % 2 ? SMALL_MEMORY : LARGE_MEMORY;
	struct checking_sink sink = { .op.type = &checking_sink_type };
	uint32_t partition = 0;

	create_test(&sink.test, _i / 4, memory);
	if (_i / 2 % 2)
		sink.test.input = sink.test.expected;
	for (size_t i = 0; i < TUPLE_COUNT; i++) {
		while (!is_repeated_key(&sink.test, i) &&
		       i >= (partition + 1) * TUPLE_COUNT / PARTITION_COUNT)
			partition++;
		sink.expected_partitions[i] = partition;
	}
	fill_exchange(&sink.test,
		      (struct exchange_config){ .memory = memory, .allows_split_keys = true });
	SUCCEED(emit_by_position(sink.test.exchange, PARTITION_COUNT, &sink.op, fixture.workers,
				 fixture.err));
	ck_assert_uint_eq(sink.test.output_count, TUPLE_COUNT);
}
END_TEST

void add_exchange_tests(TCase *tests)
{
	tcase_add_loop_test(tests, an_in_memory_exchange_sorts_stably, 0, TUPLE_DISTRIBUTION_COUNT);
	tcase_add_loop_test(tests, a_spilled_exchange_sorts_stably, 0, TUPLE_DISTRIBUTION_COUNT);
	tcase_add_test(tests, an_oversized_bucket_is_repartitioned);
	tcase_add_test(tests, an_oversized_bucket_with_one_key_is_streamed);
	tcase_add_loop_test(tests, a_drained_exchange_can_be_refilled, 0, 2);
	tcase_add_test(tests, a_missing_spill_directory_is_an_error);
	tcase_add_loop_test(tests, partitions_by_prefix_are_equal_prefix_ranges, 0, 2);
	/* The first five distributions include long groups of equal keys. */
	tcase_add_loop_test(tests, partitions_by_position_are_even_and_do_not_split_keys, 0, 5 * 4);
}
