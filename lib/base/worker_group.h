/*
 * Fork-join parallelism with deterministic ordering.
 *
 * A worker group runs a parallel region as a sequence of numbered morsels. Morsels are claimed one
 * at a time, in order, and processed concurrently. Order-dependent work runs in an ordered section,
 * which admits morsels by sequence number. A morsel never waits for a later one, so the oldest
 * always makes progress. If several morsels fail, the error of the earliest is reported.
 */
#ifndef SHERD_BASE_WORKER_GROUP_H
#define SHERD_BASE_WORKER_GROUP_H

#include <pthread.h>

#include "base/buffer_stack.h"
#include "base/exec_context.h"

struct worker {
	struct worker_group *workers;
	struct exec_context *context;
	unsigned index;
	void *morsel; /* Set by the region's `claim` callback for its `work` callback. */
	struct sherd_error error;
	struct buffer rejected_records; /* The bad records of the current morsel. */

	/* The remaining members are private to worker_group.c and scratch.c. */
	atomic_uint_fast64_t sequence_number;
	struct buffer_stack scratch;
	size_t extra_scratch_bytes;
	pthread_t thread;
	pthread_cond_t wakeup;
};

struct parallel_region {
	/* Called by one worker at a time. Returns 1 if it claimed a morsel, 0 if none remains. */
	int (*claim)(void *state, struct worker *worker);
	int (*work)(void *state, struct worker *worker);
	void *state;
};

/*
 * A zeroed struct is valid. If a morsel passes through an ordered section, every earlier morsel of
 * the region must too.
 */
struct ordered_section {
	atomic_uint_fast64_t next;
};

/* Creates `size` workers, of which at most context->budget.threads run. */
int worker_group_new(struct worker_group **out, struct exec_context *context, unsigned size,
		     struct sherd_error *err);
void worker_group_free(struct worker_group *workers);

/* Returns the calling thread's worker, for use between regions. A region resets its scratch. */
struct worker *get_main_worker(struct worker_group *workers);

/* Raises each worker's scratch limit by `bytes` until the next call. Call between regions. */
void worker_group_extend_scratch(struct worker_group *workers, size_t bytes);

static inline size_t worker_get_scratch_limit(const struct worker *worker)
{
	return worker->context->budget.max_scratch_bytes + worker->extra_scratch_bytes;
}

/* Runs `region` until no morsel remains or one fails. The calling thread is one of the workers. */
int worker_group_run(struct worker_group *workers, const struct parallel_region *region,
		     struct sherd_error *err);

/* Runs a region of `count` morsels, and passes each morsel's index to `work`. */
int worker_group_for_each(struct worker_group *workers, size_t count,
			  int (*work)(void *state, struct worker *worker, size_t index),
			  void *state, struct sherd_error *err);

/* Returns `status`. If it is negative, copies the worker's error to `err`. */
static inline int worker_propagate_error(const struct worker *worker, int status,
					 struct sherd_error *err)
{
	if (status < 0)
		*err = worker->error;
	return status;
}

/* Fails if the job was cancelled or an earlier morsel failed. Poll it while waiting. */
int worker_check_aborted(struct worker *worker);

/* Waits until every earlier morsel has finished. */
int worker_wait_until_oldest(struct worker *worker);

/* Waits until every earlier morsel has left the section. A morsel may re-enter until it leaves. */
int ordered_section_enter(struct ordered_section *ordered_section, struct worker *worker);
void ordered_section_leave(struct ordered_section *ordered_section, struct worker *worker);

/* Starts a thread with all signals blocked. Returns 0 or an errno value. */
int thread_start(pthread_t *thread, void *(*run)(void *), void *argument);

#endif
