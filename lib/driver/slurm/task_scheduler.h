/*
 * Runs the tasks of a stage on Slurm nodes, with one worker process on each node. Results are
 * accepted in task order, so the accepted results always form a valid checkpoint, and the failure
 * reported is that of the earliest task.
 */
#ifndef SHERD_DRIVER_SLURM_TASK_SCHEDULER_H
#define SHERD_DRIVER_SLURM_TASK_SCHEDULER_H

#include "driver/slurm/slurm.h"

struct task_scheduler;

struct scheduler_config {
	const struct option_list *options;
	const char *plan_path; /* Absolute path of the plan file. */
	size_t max_useful_nodes;
	struct exec_context *context;
};

/*
 * Acquires the nodes and starts their workers. The caller must call task_scheduler_stop(), even if
 * this function fails.
 */
int task_scheduler_start(struct task_scheduler **out, const struct scheduler_config *config,
			 struct sherd_error *err);
/* Stops every reachable worker and releases the nodes. Accepts nullptr. */
void task_scheduler_stop(struct task_scheduler *scheduler);

bool task_scheduler_has_workers(const struct task_scheduler *scheduler);
size_t task_scheduler_get_node_count(const struct task_scheduler *scheduler);
const char *task_scheduler_get_node_name(const struct task_scheduler *scheduler, size_t node);
/* Returns the minimum thread count over all workers. */
uint32_t task_scheduler_get_thread_count(const struct task_scheduler *scheduler);

/* Results of task_set.accept_result: run the task again, or offer its result again later. */
enum { RESULT_RETRY = 1, RESULT_PENDING };

struct task_set {
	/* The fields common to all tasks. plan_bytes increases if the plan file grows. */
	struct task_request request;
	const struct input_split *splits;
	size_t count;
	const struct record_boundary
		*end_boundary; /* The boundary at which the accepted results end. */
	/*
	 * Consumes the next result. Returns 0, RESULT_RETRY, RESULT_PENDING or a negative status.
	 */
	int (*accept_result)(void *state, const struct task_request *request, size_t node,
			     struct sherd_error *err);
	void *state;
};

int task_scheduler_run(struct task_scheduler *scheduler, const struct task_set *task_set,
		       struct sherd_error *err);

/*
 * For use in accept_result: inspects the task `distance` positions after the next result. Returns
 * RESULT_PENDING if it has not finished. Otherwise returns 0 and sets `*request` to its request, or
 * to nullptr if the task failed or does not exist.
 */
int task_scheduler_peek_task(const struct task_scheduler *scheduler, size_t distance,
			     const struct task_request **request);

#endif
