/* Helpers for the unit tests. Each test runs in its own process, with a new fixture and seed. */
#ifndef SHERD_TESTS_UNIT_UNIT_H
#define SHERD_TESTS_UNIT_UNIT_H

#include <check.h>
#undef fail /* base/error.h defines its own fail(). */

#include "tests/fixture.h"

/* Check's own assertions write to a file each time they pass, which is too slow for loops. */
#define EXPECT(condition, ...) \
	do { \
		if (!(condition)) \
			ck_abort_msg(__VA_ARGS__); \
	} while (0)
#define SUCCEED(call) EXPECT((call) == 0, "%s: %s", #call, fixture.err->message)

#define RANDOM_ELEMENT(array) ((array)[random_below(COUNT_OF(array))])

extern struct fixture fixture;

uint64_t random_uint64(void);
size_t random_below(size_t limit);

/* Returns up to `max_size` random bytes of `alphabet`, followed by BUFFER_PADDING more. */
struct slice random_text(struct slice alphabet, size_t max_size);

/* A slice of a string literal, including any embedded NUL bytes. */
#define BYTES(literal) ((struct slice){ literal, sizeof(literal) - 1 })

static inline int get_sign(int order)
{
	return (order > 0) - (order < 0);
}

void add_buckets_tests(TCase *tests);
void add_io_hints_tests(TCase *tests);
void add_cgroup_tests(TCase *tests);
void add_csv_tests(TCase *tests);
void add_exchange_tests(TCase *tests);
void add_format_tests(TCase *tests);
void add_json_tests(TCase *tests);
void add_key_tests(TCase *tests);
void add_memory_account_tests(TCase *tests);
void add_planner_tests(TCase *tests);
void add_decimal_tests(TCase *tests);
void add_scan_tests(TCase *tests);
void add_radix_sort_tests(TCase *tests);
void add_worker_group_tests(TCase *tests);

#endif
