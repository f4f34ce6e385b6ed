/* Broadcasts the values that the Slurm coordinator computes during planning to the workers. */
#include "driver/job.h"

int job_broadcast(struct sherd_job *job, struct buffer *bytes, struct sherd_error *err)
{
	return job->slurm.plan_file ? plan_file_transfer_entry(job->slurm.plan_file,
							       job->slurm.task_request, bytes, err)
				    : 0;
}

int job_broadcast_checkpoint(struct sherd_job *job, struct checkpoint *checkpoint,
			     struct sherd_error *err)
{
	struct buffer bytes = {};
	int rc;

	if (!job->slurm.plan_file)
		return 0;
	rc = job->slurm.task_request ? 0
				     : checkpoint_encode(&bytes, &null_store_id, checkpoint, err);
	if (rc == 0)
		rc = job_broadcast(job, &bytes, err);
	if (rc == 0 && job->slurm.task_request)
		rc = checkpoint_decode(buffer_slice(&bytes), nullptr, &job->context.arena,
				       checkpoint, "the job's plan", err);
	buffer_release(&bytes);
	return rc;
}

int job_broadcast_dialect(struct sherd_job *job, struct dialect *dialect, struct sherd_error *err)
{
	struct checkpoint checkpoint =
		make_dialect_checkpoint(dialect, &(struct partition_stats){});

	TRY(job_broadcast_checkpoint(job, &checkpoint, err));
	*dialect = checkpoint.manifest.dialect;
	return 0;
}

int job_publish_plan(struct sherd_job *job, const struct job_spec *spec, char path[PATH_MAX],
		     struct sherd_error *err)
{
	TRY(cluster_file_path(path, &job->store, job->lease.writer_id, 0, "plan", err));
	return plan_file_publish(job->slurm.plan_file, spec, path, err);
}
