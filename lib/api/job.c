/* The functions of sherd.h that build, run and explain a job. */
#include "driver/job.h"

const char *sherd_version(void)
{
	return PACKAGE_VERSION;
}

struct sherd_job *sherd_job_new(void)
{
	return job_new();
}

void sherd_job_free(struct sherd_job *job)
{
	job_free(job);
}

int sherd_job_add_step(struct sherd_job *job, const char *name, struct sherd_error *err)
{
	return job_add_step(job, name, err);
}

int sherd_job_add_operand(struct sherd_job *job, const char *operand, struct sherd_error *err)
{
	return job_add_operand(job, operand, err);
}

int sherd_job_set(struct sherd_job *job, const char *option, const char *value,
		  struct sherd_error *err)
{
	return job_set_option(job, option, value, err);
}

int sherd_job_run(struct sherd_job *job, struct sherd_error *err)
{
	return job_run(job, err);
}

int sherd_job_explain(struct sherd_job *job, const char **text, struct sherd_error *err)
{
	return job_explain(job, false, text, err);
}

int sherd_job_explain_verbose(struct sherd_job *job, const char **text, struct sherd_error *err)
{
	return job_explain(job, true, text, err);
}

void sherd_job_on_note(struct sherd_job *job, sherd_note_fn *note, void *state)
{
	job->context.note = note;
	job->context.note_state = state;
}

void sherd_job_cancel(struct sherd_job *job)
{
	job->context.cancelled = true;
}

void sherd_job_progress(const struct sherd_job *job, struct sherd_progress *progress)
{
	const struct progress *current = &job->context.progress;
	uint64_t bytes = current->bytes, expected = current->expected_bytes;

	*progress = (struct sherd_progress){
		.step = current->step,
		.bytes = bytes,
		.fraction = expected ? (double)bytes / (double)MAX(bytes, expected) : -1
	};
}
