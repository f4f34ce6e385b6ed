/* Morsel scheduling, ordered sections and error propagation. */
#include "base/worker_group.h"

#include <signal.h>
#include <stdlib.h>

/*
 * A sequence number has the region's number in its high bits and the morsel's index in its low
 * bits, so ordered sections need no reset between regions.
 */
constexpr int MORSEL_INDEX_BITS = 40;
constexpr uint64_t NO_SEQUENCE_NUMBER = UINT64_MAX;
constexpr size_t STACK_BYTES = MIB;
constexpr size_t REJECTED_RETAINED_BYTES_MAX = 256 * KIB;
/* Most waits for an ordered section are shorter than a sleep and a wake-up. */
constexpr int SPIN_COUNT_MAX = 2000;

struct worker_group {
	struct exec_context *context;
	unsigned size;

	pthread_mutex_t claim_mutex; /* Guards the next four members. */
	const struct parallel_region *region;
	uint64_t next_sequence_number;
	unsigned started_count;
	bool is_exhausted;

	pthread_mutex_t wait_mutex; /* Guards condition waits and the recorded failure. */
	atomic_uint sleeper_count;
	uint64_t first_sequence_number;
	atomic_uint_fast64_t failed_sequence_number;
	int status;
	struct sherd_error error;

	struct worker workers[];
};

int thread_start(pthread_t *thread, void *(*run)(void *), void *argument)
{
	pthread_attr_t attributes;
	sigset_t all_signals, old_mask;
	int error_number = pthread_attr_init(&attributes);

	if (error_number)
		return error_number;
	(void)pthread_attr_setstacksize(&attributes, STACK_BYTES);
	(void)sigfillset(&all_signals);
	(void)pthread_sigmask(SIG_SETMASK, &all_signals, &old_mask);
	error_number = pthread_create(thread, &attributes, run, argument);
	(void)pthread_sigmask(SIG_SETMASK, &old_mask, nullptr);
	(void)pthread_attr_destroy(&attributes);
	return error_number;
}

int worker_group_new(struct worker_group **out, struct exec_context *context, unsigned size,
		     struct sherd_error *err)
{
	struct worker_group *workers =
		calloc(1, sizeof *workers + size * sizeof workers->workers[0]);

	if (!workers)
		return fail_no_memory(err);
	workers->context = context;
	workers->size = size;
	workers->failed_sequence_number = NO_SEQUENCE_NUMBER;
	pthread_mutex_init(&workers->claim_mutex, nullptr);
	pthread_mutex_init(&workers->wait_mutex, nullptr);
	for (unsigned i = 0; i < size; i++) {
		struct worker *worker = &workers->workers[i];

		worker->workers = workers;
		worker->context = context;
		worker->index = i;
		worker->sequence_number = NO_SEQUENCE_NUMBER;
		buffer_stack_reset(&worker->scratch, 0);
		pthread_cond_init(&worker->wakeup, nullptr);
	}
	*out = workers;
	return 0;
}

void worker_group_free(struct worker_group *workers)
{
	if (!workers)
		return;
	for (unsigned i = 0; i < workers->size; i++) {
		buffer_stack_free(&workers->workers[i].scratch);
		buffer_release(&workers->workers[i].rejected_records);
		pthread_cond_destroy(&workers->workers[i].wakeup);
	}
	pthread_mutex_destroy(&workers->claim_mutex);
	pthread_mutex_destroy(&workers->wait_mutex);
	free(workers);
}

struct worker *get_main_worker(struct worker_group *workers)
{
	return &workers->workers[0];
}

static void reset_scratch(struct worker *worker)
{
	buffer_stack_reset(&worker->scratch, worker_get_scratch_limit(worker));
}

void worker_group_extend_scratch(struct worker_group *workers, size_t bytes)
{
	for (unsigned i = 0; i < workers->size; i++) {
		workers->workers[i].extra_scratch_bytes = bytes;
		reset_scratch(&workers->workers[i]);
	}
}

/* Wakes the workers whose sequence numbers are in [first, last]. */
static void wake_workers(struct worker_group *workers, uint64_t first, uint64_t last)
{
	if (!workers->sleeper_count)
		return;
	pthread_mutex_lock(&workers->wait_mutex);
	for (unsigned i = 0; i < workers->size; i++)
		if (workers->workers[i].sequence_number >= first &&
		    workers->workers[i].sequence_number <= last)
			pthread_cond_signal(&workers->workers[i].wakeup);
	pthread_mutex_unlock(&workers->wait_mutex);
}

static uint64_t get_oldest_sequence_number(const struct worker_group *workers)
{
	uint64_t oldest = NO_SEQUENCE_NUMBER;

	for (unsigned i = 0; i < workers->size; i++) {
		uint64_t sequence_number = workers->workers[i].sequence_number;

		oldest = MIN(oldest, sequence_number);
	}
	return oldest;
}

static bool is_aborted(const struct worker *worker)
{
	return worker->workers->failed_sequence_number < worker->sequence_number;
}

/* If `ordered_section` is nullptr, the worker may proceed once its morsel is the oldest. */
static bool can_proceed(const struct worker *worker, const struct ordered_section *ordered_section)
{
	const struct worker_group *workers = worker->workers;
	uint64_t admitted =
		ordered_section ? ordered_section->next : get_oldest_sequence_number(workers);

	return MAX(admitted, workers->first_sequence_number) == worker->sequence_number ||
	       is_aborted(worker);
}

static void pause_cpu(void)
{
#if defined(__x86_64__)
	__builtin_ia32_pause();
#elif defined(__aarch64__)
	__asm__ volatile("isb");
#endif
}

static int wait_until_admitted(struct worker *worker, const struct ordered_section *ordered_section)
{
	struct worker_group *workers = worker->workers;

	for (unsigned spins = 0; !can_proceed(worker, ordered_section); spins++) {
		if (spins < SPIN_COUNT_MAX) {
			pause_cpu();
			continue;
		}
		pthread_mutex_lock(&workers->wait_mutex);
		workers->sleeper_count++;
		while (!can_proceed(worker, ordered_section))
			pthread_cond_wait(&worker->wakeup, &workers->wait_mutex);
		workers->sleeper_count--;
		pthread_mutex_unlock(&workers->wait_mutex);
	}
	return is_aborted(worker) ? STATUS_ABORTED : 0;
}

int ordered_section_enter(struct ordered_section *ordered_section, struct worker *worker)
{
	return wait_until_admitted(worker, ordered_section);
}

void ordered_section_leave(struct ordered_section *ordered_section, struct worker *worker)
{
	uint64_t next = worker->sequence_number + 1;

	ordered_section->next = next;
	wake_workers(worker->workers, next, next);
}

int worker_wait_until_oldest(struct worker *worker)
{
	return wait_until_admitted(worker, nullptr);
}

int worker_check_aborted(struct worker *worker)
{
	if (is_aborted(worker))
		return STATUS_ABORTED;
	return worker->context->cancelled ? fail_cancelled(&worker->error) : 0;
}

static void record_failure(struct worker *worker, int status)
{
	struct worker_group *workers = worker->workers;

	pthread_mutex_lock(&workers->wait_mutex);
	if (worker->sequence_number < workers->failed_sequence_number) {
		workers->failed_sequence_number = worker->sequence_number;
		workers->status = status;
		workers->error = worker->error;
	}
	pthread_mutex_unlock(&workers->wait_mutex);
	wake_workers(workers, 0, NO_SEQUENCE_NUMBER);
}

static void *run_worker_loop(void *argument);

static int claim_morsel(struct worker *worker)
{
	struct worker_group *workers = worker->workers;
	int rc = 0;

	pthread_mutex_lock(&workers->claim_mutex);
	if (!workers->is_exhausted) {
		worker->sequence_number = workers->next_sequence_number++;
		rc = worker_check_aborted(worker);
		if (rc == 0)
			rc = workers->region->claim(workers->region->state, worker);
		workers->is_exhausted = rc <= 0;
	}
	/* Start one thread for each claimed morsel. A failure only reduces parallelism. */
	if (rc > 0 &&
	    workers->started_count < MIN(workers->size, workers->context->budget.thread_count)) {
		struct worker *next = &workers->workers[workers->started_count];

		workers->started_count += thread_start(&next->thread, run_worker_loop, next) == 0;
	}
	pthread_mutex_unlock(&workers->claim_mutex);
	return rc;
}

static int process_morsel(struct worker *worker)
{
	const struct parallel_region *region = worker->workers->region;
	const struct exec_context *context = worker->context;
	int rc = region->work(region->state, worker);

	if (context->write_rejects && (rc == 0 || rc == STATUS_LIMIT_REACHED))
		TRY(context->write_rejects(context->reject_state, worker));
	return rc < 0 ? rc : 1;
}

static void *run_worker_loop(void *argument)
{
	struct worker *worker = argument;
	uint64_t oldest;
	int rc;

	do {
		worker->rejected_records.size = 0;
		rc = claim_morsel(worker);
		if (rc > 0)
			rc = process_morsel(worker);
		if (rc < 0)
			record_failure(worker, rc);
		reset_scratch(worker);
		if (worker->rejected_records.capacity > REJECTED_RETAINED_BYTES_MAX)
			buffer_release(&worker->rejected_records);
		worker->sequence_number = NO_SEQUENCE_NUMBER;
		oldest = get_oldest_sequence_number(worker->workers);
		wake_workers(worker->workers, oldest, oldest);
	} while (rc > 0);
	return nullptr;
}

int worker_group_run(struct worker_group *workers, const struct parallel_region *region,
		     struct sherd_error *err)
{
	unsigned started_count;

	workers->region = region;
	workers->first_sequence_number = workers->next_sequence_number =
		++workers->context->region_count << MORSEL_INDEX_BITS;
	workers->status = 0;
	workers->started_count = 1;
	workers->is_exhausted = false;
	reset_scratch(&workers->workers[0]);
	run_worker_loop(&workers->workers[0]);

	pthread_mutex_lock(&workers->claim_mutex);
	workers->is_exhausted = true;
	started_count = workers->started_count;
	pthread_mutex_unlock(&workers->claim_mutex);
	for (unsigned i = 1; i < started_count; i++)
		pthread_join(workers->workers[i].thread, nullptr);
	if (workers->status < 0)
		*err = workers->error;
	workers->failed_sequence_number = NO_SEQUENCE_NUMBER;
	return workers->status;
}

struct indexed_loop {
	size_t count;
	int (*work)(void *state, struct worker *worker, size_t index);
	void *state;
};

static size_t get_morsel_index(const struct worker *worker)
{
	return worker->sequence_number - worker->workers->first_sequence_number;
}

static int claim_index(void *state, struct worker *worker)
{
	return get_morsel_index(worker) < ((const struct indexed_loop *)state)->count;
}

static int process_index(void *state, struct worker *worker)
{
	const struct indexed_loop *loop = state;

	return loop->work(loop->state, worker, get_morsel_index(worker));
}

int worker_group_for_each(struct worker_group *workers, size_t count,
			  int (*work)(void *state, struct worker *worker, size_t index),
			  void *state, struct sherd_error *err)
{
	struct indexed_loop loop = { .count = count, .work = work, .state = state };

	return worker_group_run(workers,
				&(struct parallel_region){ .claim = claim_index,
							   .work = process_index,
							   .state = &loop },
				err);
}
