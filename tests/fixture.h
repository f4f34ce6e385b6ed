/*
 * The execution context and worker that library code needs outside a job, for unit tests and
 * fuzzers.
 */
#ifndef SHERD_TESTS_FIXTURE_H
#define SHERD_TESTS_FIXTURE_H

#include "base/scratch.h"

/* Aborts if `condition` is false, even if NDEBUG is defined. */
#define REQUIRE(condition) ((condition) ? (void)0 : fixture_abort(__FILE__, __LINE__, #condition))

[[noreturn]] void fixture_abort(const char *file, int line, const char *condition);

struct fixture {
	struct exec_context context;
	struct worker_group *workers;
	struct worker *worker;
	struct arena *arena;
	struct sherd_error *err;
};

void fixture_open(struct fixture *fixture);
void fixture_close(struct fixture *fixture);

/* Discards bad records, which would otherwise cause a failure. */
void fixture_ignore_bad_records(struct fixture *fixture);

/*
 * Allocates `size` bytes, which are freed when the fixture closes. Exactly BUFFER_PADDING bytes
 * follow them, so that a sanitizer detects any access beyond the padding.
 */
char *fixture_alloc(struct fixture *fixture, size_t size);

/*
 * Copies `text` to a fixture_alloc() buffer. The padding is filled with delimiters and quotes, so
 * that a scanner that interprets the padding gives a wrong result.
 */
struct slice fixture_copy(struct fixture *fixture, struct slice text);

#endif
