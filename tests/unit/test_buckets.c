/* Tests that buckets preserve the order of tuples and separate tuples that differ. */
#include "exchange/buckets.h"
#include "tests/unit/items.h"
#include "tests/unit/unit.h"

constexpr int TUPLE_COUNT = 2000;

/* Sorts `entries`, checks their buckets, and returns the tuple count of the largest bucket. */
static size_t check_order(const struct buckets *buckets, struct sort_entry *entries)
{
	struct shuffle_tuple *tuples = arena_alloc(fixture.arena, TUPLE_COUNT, sizeof *tuples);
	size_t sizes[BUCKETS_MAX] = {}, max_bucket_size = 0;
	uint16_t bucket_indexes[TUPLE_COUNT];

	sort_entries_with_qsort(entries, TUPLE_COUNT);
	for (size_t i = 0; i < TUPLE_COUNT; i++)
		tuples[i] = tuple_unpack(entries[i].packed);
	buckets_choose(buckets, tuples, TUPLE_COUNT, bucket_indexes);
	for (size_t i = 0; i < TUPLE_COUNT; i++) {
		EXPECT(bucket_indexes[i] < buckets->count, "tuple %zu has no bucket", i);
		if (i && bucket_indexes[i - 1] != bucket_indexes[i])
			EXPECT(bucket_indexes[i - 1] < bucket_indexes[i] &&
				       compare_entries(&entries[i - 1], &entries[i]) < 0,
			       "tuple %zu is out of order, or in another bucket than an equal "
			       "tuple",
			       i);
		sizes[bucket_indexes[i]]++;
		max_bucket_size = MAX(max_bucket_size, sizes[bucket_indexes[i]]);
	}
	return max_bucket_size;
}

/* Builds `buckets` from the first `sample_count` entries. Returns true if those entries differ. */
static bool sample_buckets(struct buckets *buckets, struct key_sample_config config,
			   const struct sort_entry *entries, size_t sample_count,
			   size_t pivot_index)
{
	struct key_sample sample = { .config = config };
	uint64_t total_bytes = 0;

	for (size_t i = 0; i < sample_count; i++)
		total_bytes += read_packed_size(entries[i].packed);
	SUCCEED(key_sample_start(&sample, tuple_unpack(entries[pivot_index].packed), total_bytes,
				 fixture.err));
	SUCCEED(key_sample_add(&sample, entries, sample_count, fixture.err));
	SUCCEED(buckets_from_sample(buckets, &sample, arena_alloc_buffer(fixture.arena),
				    fixture.err));
	key_sample_release(&sample);
	return sample.has_distinct_keys;
}

static void check_sampled_buckets(int distribution, uint32_t fan_out, size_t sample_count)
{
	struct key_sample_config config = { .fan_out = fan_out,
					    .samples_per_bucket = 4 + (uint32_t)random_below(20),
					    .suffix_memory = random_below(2) * MIB,
					    .max_pivot_size = sample_count == TUPLE_COUNT
								      ? SIZE_MAX
								      : random_below(120) };
	struct buckets *buckets = arena_alloc(fixture.arena, 1, sizeof *buckets);
	struct sort_entry *entries = make_random_entries(distribution, TUPLE_COUNT);
	bool has_distinct_keys =
		sample_buckets(buckets, config, entries, sample_count, random_below(sample_count));
	size_t max_bucket_size = check_order(buckets, entries);

	if (sample_count == TUPLE_COUNT) {
		ck_assert(has_distinct_keys ==
			  (compare_entries(entries, &entries[TUPLE_COUNT - 1]) != 0));
		ck_assert(has_distinct_keys == (max_bucket_size < TUPLE_COUNT));
	}
}

/* Key i is get_length(i) bytes of 'm', then `last_byte`. */
static struct sort_entry *make_prefix_entries(size_t (*get_length)(size_t), char last_byte)
{
	struct sort_entry *entries = arena_alloc(fixture.arena, TUPLE_COUNT, sizeof *entries);
	char *key = fixture_alloc(&fixture, 2 * (size_t)TUPLE_COUNT);

	for (size_t i = 0; i < TUPLE_COUNT; i++) {
		struct shuffle_tuple tuple = { .sort_prefix = 0,
					       .tag = i + 1,
					       .key = key,
					       .payload = key,
					       .key_size = (uint32_t)get_length(i) + 1 };
		char *packed = fixture_alloc(&fixture, tuple_get_packed_size(&tuple));

		memset(key, 'm', tuple.key_size);
		key[tuple.key_size - 1] = last_byte;
		tuple_pack(packed, &tuple);
		entries[i].packed = packed;
	}
	return entries;
}

static size_t get_distinct_length(size_t index)
{
	return index;
}

static size_t get_length_with_one_outlier(size_t index)
{
	return index ? TUPLE_COUNT : 1;
}

START_TEST(nested_key_prefixes_fill_buckets_evenly)
{
	struct buckets *buckets = arena_alloc(fixture.arena, 1, sizeof *buckets);
	struct sort_entry *entries = make_prefix_entries(get_distinct_length, _i ? 'a' : 'z');

	/*
	 * Buckets have equal bytes, so the shortest keys' bucket has TUPLE_COUNT / sqrt(100)
	 * tuples.
	 */
	sample_buckets(buckets,
		       (struct key_sample_config){ .fan_out = 100,
						   .samples_per_bucket = 24,
						   .suffix_memory = 0,
						   .max_pivot_size = SIZE_MAX },
		       entries, TUPLE_COUNT, TUPLE_COUNT - 1);
	ck_assert_uint_lt(check_order(buckets, entries), TUPLE_COUNT / 7);
}
END_TEST

START_TEST(unsampled_outlier_is_separated_from_hot_key)
{
	struct buckets *buckets = arena_alloc(fixture.arena, 1, sizeof *buckets);
	struct sort_entry *entries =
		make_prefix_entries(get_length_with_one_outlier, _i ? 'a' : 'z');

	ck_assert(sample_buckets(buckets,
				 (struct key_sample_config){ .fan_out = 2,
							     .samples_per_bucket = 4,
							     .suffix_memory = 0,
							     .max_pivot_size = SIZE_MAX },
				 entries, TUPLE_COUNT, 1));
	ck_assert_uint_eq(check_order(buckets, entries), TUPLE_COUNT - 1);
}
END_TEST

START_TEST(splitters_preserve_order)
{
	check_sampled_buckets(_i, 2, TUPLE_COUNT);
	check_sampled_buckets(_i, 37, TUPLE_COUNT);
	check_sampled_buckets(_i, FAN_OUT_MAX, TUPLE_COUNT);
}
END_TEST

START_TEST(splitters_preserve_order_of_unsampled_tuples)
{
	check_sampled_buckets(_i, 16, 1);
	check_sampled_buckets(_i, 16, 3);
	check_sampled_buckets(_i, 16, 200);
}
END_TEST

START_TEST(uniform_prefixes_fill_buckets_evenly)
{
	struct buckets *buckets = arena_alloc(fixture.arena, 1, sizeof *buckets);
	const int uniform_prefixes = 8, three_prefixes = 4;

	buckets_from_prefix_range(buckets, 10, 0, UINT64_MAX);
	ck_assert_uint_lt(check_order(buckets, make_random_entries(uniform_prefixes, TUPLE_COUNT)),
			  TUPLE_COUNT / 7);
	buckets_from_prefix_range(buckets, 10, 0, 2);
	ck_assert_uint_lt(check_order(buckets, make_random_entries(three_prefixes, TUPLE_COUNT)),
			  TUPLE_COUNT);
}
END_TEST

static uint16_t get_prefix_bucket(const struct buckets *buckets, uint64_t sort_prefix)
{
	uint16_t bucket_indexes;

	buckets_choose(buckets, &(struct shuffle_tuple){ .sort_prefix = sort_prefix }, 1,
		       &bucket_indexes);
	return bucket_indexes;
}

/* A lower prefix would wrap around to the end of the range when the bucket is repartitioned. */
START_TEST(first_prefix_is_a_lower_bound_of_its_bucket)
{
	struct buckets *buckets = arena_alloc(fixture.arena, 1, sizeof *buckets);
	uint32_t count = 2 + (uint32_t)random_below(FAN_OUT_MAX - 1);
	uint64_t width = UINT64_MAX >> _i;
	uint64_t min_prefix = _i ? random_below(UINT64_MAX - width) : 0;

	buckets_from_prefix_range(buckets, count, min_prefix, min_prefix + width);
	ck_assert_uint_eq(buckets_get_first_prefix(buckets, 0), min_prefix);
	for (uint32_t b = 1; b < MIN(count, width); b++) {
		uint64_t first = buckets_get_first_prefix(buckets, b);

		ck_assert_uint_lt(get_prefix_bucket(buckets, first - 1), b);
		ck_assert_uint_ge(get_prefix_bucket(buckets, first + 1), b);
	}
}
END_TEST

void add_buckets_tests(TCase *tests)
{
	tcase_add_loop_test(tests, splitters_preserve_order, 0, TUPLE_DISTRIBUTION_COUNT);
	tcase_add_loop_test(tests, splitters_preserve_order_of_unsampled_tuples, 0,
			    TUPLE_DISTRIBUTION_COUNT);
	tcase_add_loop_test(tests, nested_key_prefixes_fill_buckets_evenly, 0, 2);
	tcase_add_loop_test(tests, unsampled_outlier_is_separated_from_hot_key, 0, 2);
	tcase_add_test(tests, uniform_prefixes_fill_buckets_evenly);
	tcase_add_loop_test(tests, first_prefix_is_a_lower_bound_of_its_bucket, 0, 63);
}
