/* The worker process on a Slurm node. It rebuilds the job for each task request. */
#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "driver/job.h"

constexpr int TICK_MS = 100;
constexpr int TICKS_PER_REPLY = 5;

struct node_worker {
	const char *plan_path;
	struct plan_file plan_file;
	uint32_t file_count;
	struct task_request request;
	struct sherd_job *job;
	int status;
	struct sherd_error error;
};

/*
 * Uses a single write, so that lines from different threads do not interleave. Returns false if the
 * write fails.
 */
static bool send_reply(enum reply_type kind, uint64_t number, const char *text)
{
	const struct file output = { .fd = STDOUT_FILENO,
				     .is_open = true,
				     .name = "standard output" };
	struct sherd_error unused;
	char line[LINE_BYTES];
	int size = snprintf(line, sizeof line, "%c%" PRIu64 " %s\n", kind, number, text);

	return fs_write(&output, line, (size_t)size, OFFSET_CURRENT, &unused) == 0;
}

static void forward_notice(void *, const char *text)
{
	(void)send_reply(REPLY_NOTICE, 0, text);
}

static uint64_t get_env_uint64(const char *variable)
{
	const char *text = getenv(variable);
	uint64_t number;

	return text && parse_uint64(slice_from_string(text), &number) ? number : 0;
}

static int set_uint64_option(struct sherd_job *job, const char *option, uint64_t number,
			     struct sherd_error *err)
{
	char text[24];

	(void)snprintf(text, sizeof text, "%" PRIu64, number);
	return job_set_option(job, option, text, err);
}

/*
 * By default, half of the memory is left for the page cache and map subprocesses, which Slurm also
 * counts.
 */
static int apply_slurm_resource_limits(struct sherd_job *job, struct sherd_error *err)
{
	uint64_t cores = get_env_uint64("SLURM_CPUS_ON_NODE");
	uint64_t memory = get_env_uint64(MEMORY_VARIABLE) * MIB;
	uint64_t threads = get_option_uint64(&job->options, &job_options[OPT_THREADS], cores);

	if (cores)
		TRY(set_uint64_option(job, "threads", MIN(threads, cores), err));
	if (memory)
		TRY(set_uint64_option(job, "memory",
				      CLAMP(get_option_uint64(&job->options,
							      &job_options[OPT_MEMORY], memory / 2),
					    MEMORY_MIN, MAX(memory, MEMORY_MIN)),
				      err));
	return 0;
}

static int run_task_request(struct node_worker *self, struct sherd_error *err)
{
	struct sherd_job *job = self->job;
	struct job_spec spec;
	int rc;

	TRY(plan_file_read(&self->plan_file, self->plan_path, self->request.plan_bytes, &job->arena,
			   &spec, err));
	if (chdir(spec.directory))
		return fail_errno(err, "the nodes cannot access the working directory %s",
				  spec.directory);
	TRY(job_deserialize(job, &spec, nullptr, nullptr, err));
	TRY(apply_slurm_resource_limits(job, err));
	if (self->file_count > FILES_PER_WORKER / 2)
		return fail(err, "a worker has created too many data files");
	job->slurm.plan_file = &self->plan_file;
	job->slurm.task_request = &self->request;
	job->slurm.task_note = forward_notice;
	job->lease.writer_id = self->plan_file.writer_id;
	job->lease.file_count =
		(uint32_t)self->request.serial * FILES_PER_WORKER + self->file_count;
	rc = job_run(job, err);
	self->file_count = job->lease.file_count % FILES_PER_WORKER;
	return rc < 0 || job->slurm.is_task_finished ? rc : fail(err, "the job has no such task");
}

static void *run_on_thread(void *argument)
{
	struct node_worker *self = argument;

	self->status = run_task_request(self, &self->error);
	return nullptr;
}

static bool try_join_thread(pthread_t thread)
{
	struct timespec deadline = clock_get_deadline(CLOCK_REALTIME, TICK_MS);

	return pthread_timedjoin_np(thread, nullptr, &deadline) == 0;
}

/*
 * Runs the task on a thread and sends heartbeats. No request arrives during a task, so readable
 * standard input means that the coordinator has exited.
 */
static int supervise_task(struct node_worker *self, struct sherd_error *err)
{
	const struct progress *progress = &self->job->context.progress;
	pthread_t thread;

	errno = thread_start(&thread, run_on_thread, self);
	if (errno)
		return fail_errno(err, "cannot start a thread");
	for (unsigned ticks = 1; !try_join_thread(thread); ticks++)
		if (poll(&(struct pollfd){ STDIN_FILENO, POLLIN, 0 }, 1, 0) > 0 ||
		    (ticks % TICKS_PER_REPLY == 0 &&
		     !send_reply(REPLY_HEARTBEAT, progress->bytes, "")))
			self->job->context.cancelled = true;
	if (self->status == 0)
		(void)send_reply(REPLY_DONE, progress->bytes, "");
	else
		(void)send_reply(REPLY_FAILED, (uint64_t)-self->status, self->error.message);
	return 0;
}

static int serve_requests(struct node_worker *self, struct sherd_error *err)
{
	uint64_t cores = get_env_uint64("SLURM_CPUS_ON_NODE");
	char line[LINE_BYTES];
	int rc = 0;

	if (check_shared("store", self->plan_path, err) < 0)
		return send_reply(REPLY_FAILED, -SHERD_FAILED, err->message) ? 0 : SHERD_FAILED;
	(void)send_reply(REPLY_READY, MAX(cores, 1), "");
	while (rc == 0 && fgets(line, sizeof line, stdin)) {
		if (!task_request_parse(&self->request, line))
			return fail_usage(err, "invalid task request: a worker accepts requests "
					       "only from --executor slurm");
		self->job = job_new();
		rc = self->job ? supervise_task(self, err) : fail_no_memory(err);
		job_free(self->job);
	}
	return rc;
}

int sherd_work(struct sherd_error *err)
{
	struct node_worker self = { .plan_path = getenv(PLAN_VARIABLE) };
	int rc = self.plan_path ? serve_requests(&self, err)
				: fail_usage(err, "a worker is started only by --executor slurm");

	buffer_release(&self.plan_file.entries);
	return rc;
}
