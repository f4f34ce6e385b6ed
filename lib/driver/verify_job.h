/* Setup shared by verify and repair, which each run as a job with no steps. */
#ifndef SHERD_DRIVER_VERIFY_JOB_H
#define SHERD_DRIVER_VERIFY_JOB_H

#include "driver/job.h"
#include "store/verify.h"

/* Initializes `verifier` with the job's execution context, for dataset `name` or for all datasets
 * if `name` is nullptr. Does not open the store. */
int job_init_verifier(struct sherd_job *job, const char *name, struct verifier *verifier,
		      struct sherd_error *err);

#endif
