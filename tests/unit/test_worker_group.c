/* Tests the worker threads: morsel scheduling, ordered sections, errors and cancellation. */
#include <sched.h>

/* Included first, so that base/error.h defines fail() after Check does. */
#include "tests/unit/unit.h"

#include "base/worker_group.h"

constexpr unsigned THREAD_COUNT = 4;
constexpr size_t MORSEL_COUNT = 300;

/* The state that the morsels of a parallel region share. */
struct region_state {
	atomic_uint run_counts[MORSEL_COUNT];
	atomic_uint started_count, aborted_count;
	uint8_t yield_counts[MORSEL_COUNT];
	struct ordered_section ordered_section;
	size_t order[MORSEL_COUNT], order_count; /* Guarded by ordered_section. */
	size_t failing_index;
};

typedef int morsel_fn(void *state, struct worker *worker, size_t index);

/* Replaces the fixture's single worker with THREAD_COUNT, of which `thread_count` may run. */
static void create_workers(unsigned thread_count)
{
	struct sherd_error *err = arena_alloc(fixture.arena, 1, sizeof *err);

	worker_group_free(fixture.workers);
	fixture.err = err;
	fixture.context.budget.thread_count = thread_count;
	SUCCEED(worker_group_new(&fixture.workers, &fixture.context, THREAD_COUNT, fixture.err));
	fixture.worker = get_main_worker(fixture.workers);
}

static int run_morsels(morsel_fn *work, struct region_state *region, size_t count)
{
	for (size_t i = 0; i < MORSEL_COUNT; i++)
		region->yield_counts[i] = (uint8_t)random_below(3);
	return worker_group_for_each(fixture.workers, count, work, region, fixture.err);
}

/* Varies the order in which morsels reach their next statement. */
static void yield_randomly(const struct region_state *region, size_t index)
{
	for (unsigned i = 0; i < region->yield_counts[index]; i++)
		sched_yield();
}

static void wait_until_count(const atomic_uint *counter, unsigned count)
{
	while (*counter < count)
		sched_yield();
}

/* Blocks the first THREAD_COUNT morsels until all of them are running. */
static void wait_until_all_started(struct region_state *region)
{
	region->started_count++;
	wait_until_count(&region->started_count, THREAD_COUNT);
}

static int wait_until_stopped(struct worker *worker)
{
	int rc;

	while ((rc = worker_check_aborted(worker)) == 0)
		sched_yield();
	return rc;
}

static int count_morsel(void *state, struct worker *worker, size_t index)
{
	struct region_state *region = state;

	if (worker->index >= worker->context->budget.thread_count)
		return fail(&worker->error, "worker %u exceeds the thread limit", worker->index);
	yield_randomly(region, index);
	region->run_counts[index]++;
	return 0;
}

static void check_each_morsel_runs_once(size_t count)
{
	struct region_state region = {};

	SUCCEED(run_morsels(count_morsel, &region, count));
	for (size_t i = 0; i < MORSEL_COUNT; i++)
		EXPECT(region.run_counts[i] == (i < count), "morsel %zu of %zu ran %u times", i,
		       count, region.run_counts[i]);
}

START_TEST(every_morsel_runs_once)
{
	create_workers((unsigned)_i);
	for (size_t count = 0; count <= THREAD_COUNT + 1; count++)
		check_each_morsel_runs_once(count);
	check_each_morsel_runs_once(MORSEL_COUNT);
}
END_TEST

static int append_in_section(void *state, struct worker *worker, size_t index)
{
	struct region_state *region = state;

	yield_randomly(region, index);
	TRY(ordered_section_enter(&region->ordered_section, worker));
	region->order[region->order_count] = index;
	/* A morsel may enter again before it leaves. */
	TRY(ordered_section_enter(&region->ordered_section, worker));
	region->order_count++;
	ordered_section_leave(&region->ordered_section, worker);
	return 0;
}

static int append_when_oldest(void *state, struct worker *worker, size_t index)
{
	struct region_state *region = state;

	yield_randomly(region, index);
	TRY(worker_wait_until_oldest(worker));
	region->order[region->order_count++] = index;
	return 0;
}

/* Runs two regions, because an ordered section must be reusable without a reset. */
static void check_sequence_order(morsel_fn *append)
{
	struct region_state region = {};

	for (int i = 0; i < 2; i++) {
		region.order_count = 0;
		SUCCEED(run_morsels(append, &region, MORSEL_COUNT));
		ck_assert_uint_eq(region.order_count, MORSEL_COUNT);
		for (size_t index = 0; index < MORSEL_COUNT; index++)
			EXPECT(region.order[index] == index, "morsel %zu ran at position %zu",
			       region.order[index], index);
	}
}

START_TEST(ordered_sections_run_in_sequence_order)
{
	create_workers((unsigned)_i);
	check_sequence_order(append_in_section);
}
END_TEST

START_TEST(waiting_until_oldest_runs_in_sequence_order)
{
	create_workers((unsigned)_i);
	check_sequence_order(append_when_oldest);
}
END_TEST

/* Morsel `failing_index` fails first. Morsels 1 to 3 all fail once that failure is recorded. */
static int fail_concurrently(void *state, struct worker *worker, size_t index)
{
	struct region_state *region = state;

	wait_until_all_started(region);
	if (index > region->failing_index)
		region->aborted_count += wait_until_stopped(worker) == STATUS_ABORTED;
	else if (index < region->failing_index)
		wait_until_count(&region->aborted_count, 1);
	if (index == 0)
		return worker_check_aborted(worker);
	return index == 1 ? fail_damaged(&worker->error, "morsel 1 failed")
			  : fail(&worker->error, "morsel %zu failed", index);
}

START_TEST(the_error_of_the_earliest_morsel_is_reported)
{
	struct region_state region = { .failing_index = (size_t)_i };

	create_workers(THREAD_COUNT);
	ck_assert_int_eq(run_morsels(fail_concurrently, &region, MORSEL_COUNT), SHERD_DAMAGED);
	ck_assert_str_eq(fixture.err->message, "morsel 1 failed");
	ck_assert_uint_eq(region.started_count, THREAD_COUNT);
	check_each_morsel_runs_once(MORSEL_COUNT);
}
END_TEST

static int fail_before_section(void *state, struct worker *worker, size_t index)
{
	struct region_state *region = state;

	if (index == region->failing_index) {
		wait_until_count(&region->started_count, THREAD_COUNT - 1);
		return fail(&worker->error, "morsel failed");
	}
	region->started_count += index > region->failing_index;
	return append_in_section(region, worker, index);
}

START_TEST(an_error_aborts_later_morsels_that_wait_for_a_section)
{
	struct region_state region = { .failing_index = random_below(MORSEL_COUNT / 2) };

	create_workers(THREAD_COUNT);
	ck_assert_int_eq(run_morsels(fail_before_section, &region, MORSEL_COUNT), SHERD_FAILED);
	ck_assert_str_eq(fixture.err->message, "morsel failed");
	ck_assert_uint_eq(region.order_count, region.failing_index);
}
END_TEST

static int cancel_job(void *state, struct worker *worker, size_t index)
{
	wait_until_all_started(state);
	if (index == THREAD_COUNT - 1)
		worker->context->cancelled = true;
	/* Returning success leaves it to the worker group to detect the cancellation. */
	(void)wait_until_stopped(worker);
	return 0;
}

START_TEST(cancellation_stops_claiming_morsels)
{
	struct region_state region = {};

	create_workers(THREAD_COUNT);
	ck_assert_int_eq(run_morsels(cancel_job, &region, MORSEL_COUNT), SHERD_CANCELLED);
	ck_assert_str_eq(fixture.err->message, "interrupted");
	ck_assert_uint_eq(region.started_count, THREAD_COUNT);
	ck_assert_int_eq(run_morsels(count_morsel, &region, MORSEL_COUNT), SHERD_CANCELLED);
	ck_assert_uint_eq(region.run_counts[0], 0);
}
END_TEST

void add_worker_group_tests(TCase *tests)
{
	tcase_add_loop_test(tests, every_morsel_runs_once, 1, THREAD_COUNT + 1);
	tcase_add_loop_test(tests, ordered_sections_run_in_sequence_order, 1, THREAD_COUNT + 1);
	tcase_add_loop_test(tests, waiting_until_oldest_runs_in_sequence_order, 1,
			    THREAD_COUNT + 1);
	tcase_add_loop_test(tests, the_error_of_the_earliest_morsel_is_reported, 1, 3);
	tcase_add_test(tests, an_error_aborts_later_morsels_that_wait_for_a_section);
	tcase_add_test(tests, cancellation_stops_claiming_morsels);
}
