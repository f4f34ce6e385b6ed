/* Runs the unit tests. CK_RUN_CASE=csv selects a test case, and SHERD_TEST_SEED sets the seed. */
#include <stdlib.h>

#include "base/hash.h"
#include "tests/unit/unit.h"

constexpr int TIMEOUT_SECONDS = 120;

struct fixture fixture;
static uint64_t seed, random_index;

uint64_t random_uint64(void)
{
	return random_at_index(seed, random_index++);
}

size_t random_below(size_t limit)
{
	return fast_range64(random_uint64(), limit);
}

struct slice random_text(struct slice alphabet, size_t max_size)
{
	size_t size = random_below(max_size + 1);
	char *text = fixture_alloc(&fixture, size);

	for (size_t i = 0; i < size + BUFFER_PADDING; i++)
		text[i] = alphabet.data[random_below(alphabet.size)];
	return (struct slice){ text, size };
}

static void set_up(void)
{
	const char *seed_text = getenv("SHERD_TEST_SEED");

	seed = seed_text ? strtoull(seed_text, nullptr, 10) : 1;
	random_index = 0;
	fixture_open(&fixture);
}

static void tear_down(void)
{
	fixture_close(&fixture);
}

int main(void)
{
	static const struct {
		const char *name;
		void (*add)(TCase *tests);
	} topics[] = {
		{ .name = "buckets", .add = add_buckets_tests },
		{ .name = "io_hints", .add = add_io_hints_tests },
		{ .name = "cgroup", .add = add_cgroup_tests },
		{ .name = "csv", .add = add_csv_tests },
		{ .name = "exchange", .add = add_exchange_tests },
		{ .name = "format", .add = add_format_tests },
		{ .name = "json", .add = add_json_tests },
		{ .name = "key", .add = add_key_tests },
		{ .name = "memory_account", .add = add_memory_account_tests },
		{ .name = "decimal", .add = add_decimal_tests },
		{ .name = "scan", .add = add_scan_tests },
		{ .name = "radix_sort", .add = add_radix_sort_tests },
		{ .name = "worker_group", .add = add_worker_group_tests },
		{ .name = "planner", .add = add_planner_tests },
	};
	Suite *suite = suite_create("unit");
	SRunner *runner = srunner_create(suite);
	bool passed;

	for (size_t i = 0; i < COUNT_OF(topics); i++) {
		TCase *tests = tcase_create(topics[i].name);

		tcase_add_checked_fixture(tests, set_up, tear_down);
		tcase_set_timeout(tests, TIMEOUT_SECONDS);
		topics[i].add(tests);
		suite_add_tcase(suite, tests);
	}
	srunner_run_all(runner, CK_ENV);
	passed = srunner_ntests_run(runner) && !srunner_ntests_failed(runner);
	srunner_free(runner);
	return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
