/* Implements the test fixture: one worker and an arena. */
#include "tests/fixture.h"

#include <stdio.h>
#include <stdlib.h>

void fixture_abort(const char *file, int line, const char *condition)
{
	(void)fprintf(stderr, "%s:%d: requirement failed: %s\n", file, line, condition);
	abort();
}

void fixture_open(struct fixture *fixture)
{
	struct sherd_error err;

	*fixture = (struct fixture){ .context.budget = { .machine_memory = 1024 * MIB,
							 .thread_count = 1,
							 .max_scratch_bytes = 1024 * MIB } };
	fixture->context.memory_account.operator_pool.limit = 1024 * MIB;
	REQUIRE(worker_group_new(&fixture->workers, &fixture->context, 1, &err) == 0);
	fixture->worker = get_main_worker(fixture->workers);
	fixture->arena = &fixture->context.arena;
	fixture->err = &fixture->worker->error;
}

void fixture_close(struct fixture *fixture)
{
	worker_group_free(fixture->workers);
	arena_release(fixture->arena);
}

static int discard_bad_records(void *, struct worker *)
{
	return 0;
}

void fixture_ignore_bad_records(struct fixture *fixture)
{
	fixture->context.write_rejects = discard_bad_records;
}

static void free_allocation(void *allocation)
{
	free(*(char **)allocation);
}

char *fixture_alloc(struct fixture *fixture, size_t size)
{
	char **allocation = arena_alloc_object(fixture->arena, sizeof *allocation, free_allocation);

	REQUIRE(allocation);
	*allocation = malloc(size + BUFFER_PADDING);
	REQUIRE(*allocation);
	return *allocation;
}

struct slice fixture_copy(struct fixture *fixture, struct slice text)
{
	static const char padding_bytes[] = "\n\"7,\\ \r\t";
	char *copy = fixture_alloc(fixture, text.size);

	if (text.size)
		memcpy(copy, text.data, text.size);
	for (size_t i = 0; i < BUFFER_PADDING; i++)
		copy[text.size + i] = padding_bytes[(text.size + i) % (sizeof padding_bytes - 1)];
	return (struct slice){ copy, text.size };
}
