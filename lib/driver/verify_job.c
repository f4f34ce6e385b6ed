/* Runs a store verification as a job. */
#include "driver/verify_job.h"

int job_init_verifier(struct sherd_job *job, const char *name, struct verifier *verifier,
		      struct sherd_error *err)
{
	if (job->first || job->has_run)
		return fail_usage(err, "verify and repair require a new job with no steps");
	job->has_run = true;
	job_init_budget(job);
	job->context.progress.step = "verify";
	*verifier = (struct verifier){ .dataset_name = name, .context = &job->context };
	return 0;
}

int sherd_job_verify(struct sherd_job *job, const char *name, struct sherd_error *err)
{
	struct verifier verifier;
	int rc;

	TRY(job_init_verifier(job, name, &verifier, err));
	rc = store_open(&verifier.store, get_option_string(&job->options, &job_options[OPT_STORE]),
			err);
	if (rc == 0)
		rc = verifier_run(&verifier, err);
	return verifier_end(&verifier, rc, "try sherd repair", err);
}
