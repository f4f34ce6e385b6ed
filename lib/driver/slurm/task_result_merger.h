/* Merges the results of a stage's Slurm tasks, in task order. */
#ifndef SHERD_DRIVER_SLURM_TASK_RESULT_MERGER_H
#define SHERD_DRIVER_SLURM_TASK_RESULT_MERGER_H

#include "driver/job.h"
#include "driver/slurm/task_scheduler.h"

struct task_result_merger;

/*
 * Creates a merger in the job's arena and registers it to accept the results of `task_set`. Results
 * are added to `merged`, which may hold the checkpoint of an earlier run.
 */
int task_result_merger_new(struct task_result_merger **out, struct sherd_job *job,
			   const struct plan_fragment *fragment,
			   const struct destination *destination, struct checkpoint *merged,
			   struct task_set *task_set, struct sherd_error *err);

/*
 * Completes the merged manifest. If `status` is negative, saves the checkpoint for --resume instead
 * and returns `status`.
 */
int task_result_merger_finish(struct task_result_merger *merger, int status,
			      struct sherd_error *err);

#endif
