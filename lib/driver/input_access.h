/* Detects conflicts between a job's input and output paths, and limits who may read its result. */
#ifndef SHERD_DRIVER_INPUT_ACCESS_H
#define SHERD_DRIVER_INPUT_ACCESS_H

#include "driver/job.h"

/*
 * Call for each file that `operand` names or contains. Fails if the file was found in a directory
 * and belongs to the job's output, because a second run would read the result of the first.
 * Narrows job->lease.read_access to the users who can read the file.
 */
int job_register_input_file(struct sherd_job *job, const char *operand, const char *path,
			    struct sherd_error *err);

/* Narrows job->lease.read_access to the users who can read the dataset `name`. */
int job_register_input_dataset(struct sherd_job *job, const char *name,
			       const struct manifest *manifest, struct sherd_error *err);

/* Call once the inputs are open: sends job->lease.read_access to the workers of a Slurm job. */
int job_broadcast_read_access(struct sherd_job *job, struct sherd_error *err);

#endif
