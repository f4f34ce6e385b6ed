/* Runs a shell command on one partition: a thread writes its input while the caller reads. */
#include "connector/subprocess_stream.h"

#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "io/process.h"

constexpr int TERMINATION_TIMEOUT_MS = 1000;

/*
 * Under pipefail, `sort | head` exits with status 141, because sort dies of SIGPIPE. These traps
 * take the status from the pipeline's other commands instead. Status 141 remains a failure if the
 * last command had it, or if it made `&&` or `set -e` skip commands: the ERR trap does not run for
 * the left operand of `&&`.
 */
static const char sigpipe_traps[] =
	"trap 'sherd_failed=$BASH_COMMAND' ERR; "
	"trap 'set -- \"$?\" \"${PIPESTATUS[@]}\"; "
	"if [[ $1 = 141 && ${!#} = 0 && $- != *e* && ${sherd_failed-} = \"$BASH_COMMAND\" ]]; then "
	"sherd_status=0; "
	"for sherd_each; do case $sherd_each in 0|141) ;; *) sherd_status=$sherd_each ;; esac; "
	"done; "
	"exit \"$sherd_status\"; "
	"fi' EXIT\n";

struct subprocess {
	struct stream stream;
	const struct shell_command *command;
	uint32_t partition;
	pid_t pid; /* 0 after the process has been reaped. */
	int status;
	struct stream *output;

	/* A separate thread writes the input, so that a full pipe cannot cause a deadlock. */
	struct physical_operator input_operator;
	struct file input;
	struct exec_context context;
	struct worker_group *workers;
	pthread_t writer_thread;
	bool is_writer_running;
	int writer_status;
	struct sherd_error writer_error;
};

static int write_input(struct subprocess *self, struct slice bytes, struct worker *worker)
{
	while (bytes.size) {
		ssize_t count = write(self->input.fd, bytes.data, bytes.size);

		if (count >= 0)
			bytes = slice_skip(bytes, (size_t)count);
		else if (errno == EPIPE || self->context.cancelled)
			return STATUS_LIMIT_REACHED;
		else if (errno == EAGAIN)
			(void)poll(&(struct pollfd){ self->input.fd, POLLOUT, 0 }, 1,
				   STREAM_POLL_TIMEOUT_MS);
		else
			return fail_errno(&worker->error, "cannot write to the command");
	}
	return 0;
}

static int push_input(struct physical_operator *op, struct worker *worker, struct batch *batch)
{
	struct slice bytes;

	TRY(batch_pack(batch, worker, &bytes));
	return write_input(CONTAINER_OF(op, struct subprocess, input_operator), bytes, worker);
}

static void *run_input_writer(void *argument)
{
	struct subprocess *self = argument;
	const struct indexed_source *input = self->command->input;
	struct worker *worker = get_main_worker(self->workers);
	int rc = self->command->passes_header
			 ? write_input(self, input->source.dialect.header, worker)
			 : 0;

	self->writer_error = worker->error;
	if (rc == 0)
		rc = indexed_source_read(input, input->partition_starts[self->partition],
					 input->partition_starts[self->partition + 1],
					 &self->input_operator, self->workers, &self->writer_error);
	self->writer_status = rc == STATUS_LIMIT_REACHED || rc == SHERD_CANCELLED ? 0 : rc;
	fs_close(&self->input);
	return nullptr;
}

static void stop_input_writer(struct subprocess *self)
{
	self->context.cancelled = true;
	if (self->is_writer_running)
		pthread_join(self->writer_thread, nullptr);
	self->is_writer_running = false;
}

static int check_exit_status(struct subprocess *self, struct sherd_error *err)
{
	int status, exit_code;
	pid_t reaped_pid = waitpid(self->pid, &status, 0);

	self->pid = 0;
	if (reaped_pid < 0)
		return fail_errno(
			err, "map: partition %" PRIu32 ": cannot get the command's exit status",
			self->partition);
	stop_input_writer(self);
	if (self->writer_status < 0) {
		*err = self->writer_error;
		return self->writer_status;
	}
	exit_code = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
	if (!exit_code || self->command->accepted_exit_codes[exit_code])
		return STREAM_END;
	if (exit_code == 128 + SIGPIPE)
		return fail(err,
			    "map: partition %" PRIu32
			    ": the command ended with status %d (SIGPIPE), "
			    "so its output may be truncated (use --ok-exit %d to accept it)",
			    self->partition, exit_code, exit_code);
	if (WIFSIGNALED(status))
		return fail(err, "map: partition %" PRIu32 ": the command was killed by signal %d",
			    self->partition, WTERMSIG(status));
	return fail(err,
		    "map: partition %" PRIu32
		    ": the command exited with status %d (use --ok-exit %d to accept it)",
		    self->partition, exit_code, exit_code);
}

static int read_output(struct stream *stream, char *destination, size_t size, size_t *bytes_read,
		       struct sherd_error *err)
{
	struct subprocess *self = (struct subprocess *)stream;
	size_t count;

	TRY(stream_read(self->output, destination, size, &count, err));
	*bytes_read += count;
	return self->output->has_ended && process_wait_for_exit(self->pid, STREAM_POLL_TIMEOUT_MS)
		       ? check_exit_status(self, err)
		       : 0;
}

static void release_subprocess(struct stream *stream)
{
	struct subprocess *self = (struct subprocess *)stream;

	process_terminate(&self->pid, SIGTERM, TERMINATION_TIMEOUT_MS);
	stop_input_writer(self);
	fs_close(&self->input);
	stream_close(self->output);
	worker_group_free(self->workers);
}

/* Returns 0 or an errno value. */
static int spawn_shell(struct subprocess *self, int input, int output)
{
	const char *text = self->command->text;
	const struct indexed_source *source = self->command->input;
	char variables[3][48], *script;
	int error_number;

	/* Without traps, bash can exec a simple command and save a fork. */
	if (asprintf(&script, "%s%s", strchr(text, '|') ? sigpipe_traps : "", text) < 0)
		return ENOMEM;
	(void)snprintf(variables[0], sizeof variables[0], "SHERD_PARTITION=%" PRIu32,
		       self->partition);
	(void)snprintf(variables[1], sizeof variables[1], "SHERD_PARTITIONS=%" PRIu32,
		       source->source.partitions);
	(void)snprintf(variables[2], sizeof variables[2], "SHERD_FIRST_RECORD=%" PRIu64,
		       source->partition_starts[self->partition] - source->partition_starts[0]);
	error_number = process_start(
		&self->pid,
		&(struct process_config){
			.arguments = (const char *[]){ "bash", "-o", "pipefail", "-c", "--", script,
						       nullptr },
			.environment_changes = (const char *[]){ variables[0], variables[1],
								 variables[2], nullptr },
			.directory = self->command->directory,
			.input_fd = input,
			.output_fd = output });
	free(script);
	return error_number;
}

static int open_pipe(struct file *read_end, struct file *write_end, struct sherd_error *err)
{
	int fds[2];

	if (pipe2(fds, O_CLOEXEC))
		return fail_errno(err, "map: cannot create a pipe");
	*read_end = (struct file){ .fd = fds[0], .is_open = true, .name = "the command's output" };
	*write_end = (struct file){ .fd = fds[1], .is_open = true, .name = "the command's input" };
	fs_enlarge_pipe(write_end);
	return 0;
}

int subprocess_stream_start(struct stream **out, const struct shell_command *command,
			    uint32_t partition, const struct memory_budget *budget,
			    struct sherd_error *err)
{
	static const struct stream_type type = { .read = read_output,
						 .release = release_subprocess };
	static const struct operator_type input_operator_type = { .push = push_input,
								  .accepts_any_batch_size = true };
	struct subprocess *self = stream_new(&type, sizeof *self, "map");
	struct file child_input = {}, child_output = {}, output = {};
	int rc;

	if (!self)
		return fail_no_memory(err);
	*out = &self->stream;
	if (!process_can_get_exit_status())
		return fail(err, "map: cannot get a command's exit status while the process "
				 "ignores SIGCHLD (set it to SIG_DFL)");
	self->command = command;
	self->partition = partition;
	self->input_operator.type = &input_operator_type;
	self->context.budget = *budget;
	memory_account_set_limits(&self->context.memory_account, budget);
	rc = worker_group_new(&self->workers, &self->context, 1, err);
	if (rc == 0)
		rc = open_pipe(&child_input, &self->input, err);
	if (rc == 0)
		rc = open_pipe(&output, &child_output, err);
	if (rc == 0)
		rc = file_stream_new(&self->output, &output, err);
	if (rc == 0) {
		(void)fcntl(self->input.fd, F_SETFL, O_NONBLOCK);
		errno = spawn_shell(self, child_input.fd, child_output.fd);
		if (!errno)
			errno = thread_start(&self->writer_thread, run_input_writer, self);
		self->is_writer_running = !errno;
		rc = self->is_writer_running ? 0 : fail_errno(err, "map: cannot run bash");
	}
	fs_close(&child_input);
	fs_close(&child_output);
	return rc;
}
