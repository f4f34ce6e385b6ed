/* Helpers for the tests of the public API. Each test runs in its own temporary directory. */
#ifndef SHERD_TESTS_UNIT_API_H
#define SHERD_TESTS_UNIT_API_H

#include <check.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "sherd.h"

extern thread_local struct sherd_error err;

#define ASSERT_OK(call) ck_assert_msg((call) == 0, "%s: %s", #call, err.message)
#define ASSERT_FAILS(call, status, fragment) \
	do { \
		ck_assert_int_eq(call, status); \
		ck_assert_msg(strstr(err.message, fragment), "unexpected message: %s", \
			      err.message); \
	} while (0)

void add_comparator_tests(TCase *tests);
void add_job_tests(TCase *tests);
void add_key_tests(TCase *tests);
void add_map_tests(TCase *tests);
void add_reader_tests(TCase *tests);
void add_thread_tests(TCase *tests);

/* Adds space-separated `arguments` to `job`: "step", "<operand", "option=value" or "flag=". */
void add_arguments(struct sherd_job *job, const char *arguments);

/* Creates a job from `arguments`. A non-null `input` is the last step's in-memory input. */
struct sherd_job *new_job(const char *arguments, const char *input);

/* Verifies dataset `name` in `store` (nullptr for the default). Any note fails the test. */
void expect_valid_dataset(const char *store, const char *name);

/* Both functions free `job`. expect_result() writes @out and checks it with expect_dataset(). */
int run_job(struct sherd_job *job);
void expect_result(struct sherd_job *job, const char *expected);

/* `expected` is the header, and then the partitions' records with a | between partitions. */
void expect_dataset(const char *name, const char *expected);

/* Checks the partitioner and sort key of @out. Either may be nullptr. */
void expect_partitioning(const char *partitioner, const char *sorted_by);

/* Collects the text that is printed to `file`. It is freed when the test ends. */
struct text_buffer {
	FILE *file;
	char *data;
	size_t size;
};

struct text_buffer *text_buffer_new(void);
[[gnu::format(printf, 2, 3)]] void text_buffer_printf(struct text_buffer *text, const char *format,
						      ...);
const char *text_buffer_finish(struct text_buffer *text);

/* A sherd_batch_fn that appends the records, with their line ends, to a struct text_buffer. */
int append_batch_text(void *text, const struct sherd_batch *batch, struct sherd_error *unused);

/* Returns the integers from 0 to `count` - 1, one on each line. */
const char *make_number_lines(unsigned count);

/* Parses the decimal digits at the start of `record`. */
unsigned parse_leading_number(struct sherd_bytes record);

/* Lowers the operator memory limit, so that a small job spills and merges in several passes. */
void force_spills(void);

/* Overwrites some early records in the first data file of the store. */
void corrupt_data_file(void);

#endif
