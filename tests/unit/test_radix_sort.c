/* Tests the radix sort against a stable qsort(). */
#include "exchange/radix_sort.h"
#include "tests/unit/items.h"
#include "tests/unit/unit.h"

static void check_sort(int distribution, size_t count)
{
	struct sort_entry *sorted = make_random_entries(distribution, count);
	struct sort_entry *expected = arena_alloc(fixture.arena, count, sizeof *expected);

	memcpy(expected, sorted, count * sizeof *sorted);
	sort_entries_with_qsort(expected, count);
	sort_entries(sorted, arena_alloc(fixture.arena, count, sizeof *sorted), count);
	for (size_t i = 0; i < count; i++) {
		bool is_duplicate = i && !compare_entries(&expected[i - 1], &expected[i]);

		EXPECT(sorted[i].packed == expected[i].packed, "tuple %zu of %zu", i, count);
		EXPECT(sorted[i].word == is_duplicate, "duplicate flag of tuple %zu of %zu", i,
		       count);
	}
}

START_TEST(sort_is_stable_and_flags_duplicates)
{
	for (size_t count = 0; count < 60; count++)
		check_sort(_i, count);
	check_sort(_i, 10000);
}
END_TEST

void add_radix_sort_tests(TCase *tests)
{
	tcase_add_loop_test(tests, sort_is_stable_and_flags_duplicates, 0,
			    TUPLE_DISTRIBUTION_COUNT);
}
