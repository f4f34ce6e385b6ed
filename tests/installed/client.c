/* Counts a dataset's records through the installed library. */
#include <sherd.h>
#include <stdio.h>

/* The library has an internal function of this name. The two symbols must not conflict. */
void store_open(void);

void store_open(void)
{
}

int main(int argc, char **argv)
{
	struct sherd_job *job = sherd_job_new();
	struct sherd_error err = { "usage: client @name" };
	bool has_failed = !job || argc != 2 || sherd_job_add_step(job, "count", &err) < 0 ||
			  sherd_job_add_operand(job, argv[1], &err) < 0 ||
			  sherd_job_run(job, &err) < 0;

	if (has_failed)
		(void)fprintf(stderr, "%s\n", err.message);
	sherd_job_free(job);
	return has_failed;
}
