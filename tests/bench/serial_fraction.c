/*
 * Measures the serial fraction of a job when linked into sherd with --wrap. Serial time is spent
 * outside parallel regions, claiming morsels, or in ordered sections. Threads can be in different
 * ordered sections concurrently, so the busiest section of each region is timed separately.
 * pthread_create() always fails, so a job that is planned for many threads runs on one.
 */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "base/worker_group.h"

constexpr int SECTION_TIMERS_MAX = 256;

typedef int for_each_fn(void *state, struct worker *worker, size_t index);
typeof(worker_group_run) __real_worker_group_run, __wrap_worker_group_run;
typeof(worker_group_for_each) __real_worker_group_for_each, __wrap_worker_group_for_each;
typeof(ordered_section_enter) __real_ordered_section_enter, __wrap_ordered_section_enter;
typeof(ordered_section_leave) __real_ordered_section_leave, __wrap_ordered_section_leave;
typeof(pthread_create) __wrap_pthread_create;

enum phase { PHASE_OUTSIDE, PHASE_CLAIMING, PHASE_WORKING, PHASE_COUNT };

/* The ordered sections that the current parallel region has entered. */
static struct section_timer {
	const struct ordered_section *ordered_section;
	double total_seconds;
	double entry_time; /* 0 while no worker is in the section. */
} timers[SECTION_TIMERS_MAX];
static size_t timer_count;

static double phase_seconds[PHASE_COUNT], phase_start, all_sections_seconds,
	busiest_sections_seconds;
static enum phase phase;

static double get_monotonic_seconds(void)
{
	struct timespec time;

	(void)clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void switch_phase(enum phase next)
{
	double seconds = get_monotonic_seconds();

	phase_seconds[phase] += phase_start ? seconds - phase_start : 0;
	phase_start = seconds;
	phase = next;
}

static int finish_region(int status)
{
	double max_seconds = 0;

	for (size_t i = 0; i < timer_count; i++) {
		max_seconds = MAX(max_seconds, timers[i].total_seconds);
		all_sections_seconds += timers[i].total_seconds;
	}
	busiest_sections_seconds += max_seconds;
	timer_count = 0;
	switch_phase(PHASE_OUTSIDE);
	return status;
}

[[gnu::constructor]] static void start_timing(void)
{
	switch_phase(PHASE_OUTSIDE);
}

[[gnu::destructor]] static void print_times(void)
{
	switch_phase(PHASE_OUTSIDE);
	(void)printf("%f %f %f %f %f\n",
		     phase_seconds[PHASE_OUTSIDE] + phase_seconds[PHASE_CLAIMING] +
			     phase_seconds[PHASE_WORKING],
		     phase_seconds[PHASE_OUTSIDE], phase_seconds[PHASE_CLAIMING],
		     busiest_sections_seconds, all_sections_seconds);
}

static int claim_morsel(void *state, struct worker *worker)
{
	const struct parallel_region *region = state;
	int rc;

	switch_phase(PHASE_CLAIMING);
	rc = region->claim(region->state, worker);
	switch_phase(PHASE_WORKING);
	return rc;
}

static int process_morsel(void *state, struct worker *worker)
{
	const struct parallel_region *region = state;

	return region->work(region->state, worker);
}

int __wrap_worker_group_run(struct worker_group *workers, const struct parallel_region *region,
			    struct sherd_error *err)
{
	return finish_region(__real_worker_group_run(
		workers,
		&(struct parallel_region){
			.claim = claim_morsel, .work = process_morsel, .state = (void *)region },
		err));
}

int __wrap_worker_group_for_each(struct worker_group *workers, size_t count, for_each_fn *each,
				 void *state, struct sherd_error *err)
{
	switch_phase(PHASE_WORKING);
	return finish_region(__real_worker_group_for_each(workers, count, each, state, err));
}

static struct section_timer *get_section_timer(const struct ordered_section *ordered_section)
{
	for (size_t i = 0; i < timer_count; i++)
		if (timers[i].ordered_section == ordered_section)
			return &timers[i];
	if (timer_count == SECTION_TIMERS_MAX)
		abort();
	timers[timer_count] = (struct section_timer){ .ordered_section = ordered_section };
	return &timers[timer_count++];
}

int __wrap_ordered_section_enter(struct ordered_section *ordered_section, struct worker *worker)
{
	struct section_timer *timer = get_section_timer(ordered_section);

	if (!timer->entry_time)
		timer->entry_time = get_monotonic_seconds();
	return __real_ordered_section_enter(ordered_section, worker);
}

void __wrap_ordered_section_leave(struct ordered_section *ordered_section, struct worker *worker)
{
	struct section_timer *timer = get_section_timer(ordered_section);

	__real_ordered_section_leave(ordered_section, worker);
	timer->total_seconds += timer->entry_time ? get_monotonic_seconds() - timer->entry_time : 0;
	timer->entry_time = 0;
}

int __wrap_pthread_create(pthread_t *, const pthread_attr_t *, void *(*)(void *), void *)
{
	return EAGAIN;
}
