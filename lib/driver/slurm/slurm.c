/* Runs salloc, scontrol and srun as child processes connected through sockets. */
#include "driver/slurm/slurm.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "io/process.h"

constexpr int POLL_TIMEOUT_MS = 100;
constexpr int POLLS_BEFORE_NOTICE = 50;
constexpr int RELEASE_TIMEOUT_MS = 10000;

/*
 * Each script below treats end of file on its input as the coordinator's shutdown or death. This
 * one prints the job id, a line for each node and an empty line, and then keeps the allocation.
 */
static const char allocation_script[] =
	"echo \"$SLURM_JOB_ID\" || exit\n"
	/* Slurm's variables omit default memory grants. An array's id lists all of its jobs. */
	"scontrol --details show job \"$SLURM_JOB_ID\" | while read -r a b c _; do\n"
	"  case $a/$b in\n"
	"  JobId=*/HetJobId=\"$SLURM_JOB_ID\") ours=1 group=${c#*=} ;;\n"
	"  JobId=\"$SLURM_JOB_ID\"/*) ours=1 group= ;;\n"
	"  JobId=*) ours= ;;\n"
	"  Nodes=*) for node in ${ours:+$(scontrol show hostnames \"${a#*=}\")}; do\n"
	"      echo \"$node ${c#*=} $group\"\n"
	"    done ;;\n"
	"  esac\n"
	"done\n"
	"echo; read -r _; exit 0";
/* Terminates salloc on end of file, because salloc does not read its input while it is pending. */
static const char salloc_wrapper_script[] =
	"exec 3<&0; { read -r _ <&3; sleep 2; kill -HUP 0; } & exec \"$@\"";
/*
 * Waits for the workers to stop, and retries in case one creates a file during the first removal.
 */
static const char cleanup_script[] =
	"read -r _; sleep 3; rm -rf -- \"$1\" 2>/dev/null || rm -rf -- \"$1\"";

/* srun reads options from its environment. These redirect or alter a worker's standard streams. */
#define SRUN_STREAM_VARIABLES \
	"SLURM_LABELIO", "SLURM_STDINMODE", "SLURM_STDOUTMODE", "SLURM_STDERRMODE", "SRUN_INPUT", \
		"SRUN_OUTPUT", "SRUN_ERROR", "SLURM_UNBUFFEREDIO", "SLURM_DEBUG"

/* These describe the user's tasks or the whole job, and conflict with one task on a whole node. */
#define SRUN_RESOURCE_VARIABLES \
	"SLURM_EXACT", "SLURM_EXCLUSIVE", "SLURM_CPUS_PER_TASK", "SRUN_CPUS_PER_TASK", \
		"SLURM_CPU_BIND", "SLURM_MEM_BIND", "SLURM_DISTRIBUTION", "SLURM_DIST_PLANESIZE", \
		"SLURM_NTASKS_PER_CORE", "SLURM_NTASKS_PER_SOCKET", "SLURM_NTASKS_PER_GPU", \
		"SLURM_NTASKS_PER_TRES", "SLURM_TRES_PER_TASK", "SLURM_TRES_BIND", "SLURM_GPUS", \
		"SLURM_GPUS_PER_TASK", "SLURM_GPUS_PER_SOCKET", "SLURM_GPU_BIND", \
		"SLURM_CPUS_PER_GPU", "SLURM_MEM_PER_GPU"

/* Uses a socket because, unlike a pipe, it can be written without raising SIGPIPE. */
static int channel_start(struct channel *self, const char *const *arguments,
			 const char *const *variables, struct sherd_error *err)
{
	int fds[2], error_number;

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, fds))
		return fail_errno(err, "cannot run %s", arguments[0]);
	*self = (struct channel){ .socket = {
					  .fd = fds[0], .is_open = true, .name = arguments[0] } };
	error_number = process_start(&self->pid,
				     &(struct process_config){ .arguments = arguments,
							       .environment_changes = variables,
							       .directory = nullptr,
							       .input_fd = fds[1],
							       .output_fd = fds[1] });
	(void)close(fds[1]);
	if (!error_number)
		return 0;
	self->pid = 0;
	error_set_message(err, error_number, "--executor slurm cannot run %s", arguments[0]);
	return SHERD_FAILED;
}

bool channel_send(const struct channel *self, const char *line)
{
	return send(self->socket.fd, line, strlen(line), MSG_NOSIGNAL) == (ssize_t)strlen(line);
}

bool channel_receive(struct channel *self)
{
	ssize_t count;

	self->size -= self->consumed;
	memmove(self->buffer, self->buffer + self->consumed, self->size);
	self->consumed = 0;
	/* A full buffer holds no valid protocol line, so discard it. */
	self->size = self->size < sizeof self->buffer ? self->size : 0;
	count = read(self->socket.fd, self->buffer + self->size, sizeof self->buffer - self->size);
	self->size += (size_t)MAX(count, 0);
	return count > 0 || (count < 0 && errno == EINTR);
}

const char *channel_get_line(struct channel *self)
{
	char *line = self->buffer + self->consumed,
	     *end = memchr(line, '\n', self->size - self->consumed);

	if (!end)
		return nullptr;
	*end = '\0';
	self->consumed = (size_t)(end + 1 - self->buffer);
	return line;
}

void channel_shutdown(const struct channel *self)
{
	if (self->socket.is_open)
		(void)shutdown(self->socket.fd, SHUT_WR);
}

void channel_close(struct channel *self, long timeout_ms)
{
	channel_shutdown(self);
	process_terminate(&self->pid, 0, timeout_ms);
	fs_close(&self->socket);
}

int start_cleanup_process(struct channel *channel, const char *directory, struct sherd_error *err)
{
	return channel_start(
		channel,
		(const char *[]){ "sh", "-c", cleanup_script, "sherd", directory, nullptr },
		(const char *[]){ nullptr }, err);
}

static bool has_slurm_option(const struct option_list *options, const char *letter,
			     const char *name)
{
	for (const struct option_value *value = options->first; value; value = value->next)
		if (value->spec == &job_options[OPT_SLURM_OPTION] &&
		    (slice_starts_with(slice_from_string(value->text), slice_from_string(letter)) ||
		     slice_starts_with(slice_from_string(value->text), slice_from_string(name))))
			return true;
	return false;
}

static int append_argument(struct buffer *arguments, const char *argument, struct sherd_error *err)
{
	return argument ? buffer_append(arguments, &argument, sizeof argument, err)
			: fail_no_memory(err);
}

/* The user's options come last, so that they override the defaults. */
static int build_salloc_arguments(struct buffer *arguments, const struct option_list *options,
				  size_t max_useful_nodes, struct arena *arena,
				  struct sherd_error *err)
{
	static const char *const base_arguments[] = {
		"sh",	  "-c",	       salloc_wrapper_script, "sherd",
		"salloc", "--no-bell", "--no-kill",	      "--job-name=sherd"
	};
	const char *nodes = get_option_string(options, &job_options[OPT_NODES]);

	nodes = nodes ? nodes : getenv("SLURM_NNODES");
	TRY(buffer_append(arguments, base_arguments, sizeof base_arguments, err));
	TRY(append_argument(arguments,
			    nodes ? arena_printf(arena, "--nodes=%s", nodes)
				  : arena_printf(arena, "--nodes=1-%zu", max_useful_nodes),
			    err));
	if (!has_slurm_option(options, "-v", "--verbose") && !getenv("SALLOC_DEBUG"))
		TRY(append_argument(arguments, "--quiet", err));
	if (!has_slurm_option(options, "-c", "--cpus-per-task") &&
	    !has_slurm_option(options, "-s", "--oversubscribe"))
		TRY(append_argument(arguments, "--exclusive", err));
	for (const struct option_value *value = options->first; value; value = value->next)
		if (value->spec == &job_options[OPT_SLURM_OPTION])
			TRY(append_argument(arguments, value->text, err));
	return 0;
}

static int wait_for_line(struct channel *channel, struct exec_context *context, const char **line,
			 struct sherd_error *err)
{
	for (unsigned poll_count = 0; !(*line = channel_get_line(channel)); poll_count++) {
		if (context->cancelled)
			return fail_cancelled(err);
		if (poll_count == POLLS_BEFORE_NOTICE)
			exec_context_notify(context, "waiting for Slurm to allocate nodes");
		if (poll(&(struct pollfd){ channel->socket.fd, POLLIN, 0 }, 1, POLL_TIMEOUT_MS) > 0
			    ? !channel_receive(channel)
			    : process_wait_for_exit(channel->pid, 1))
			return fail(err, "Slurm allocated no nodes");
	}
	return 0;
}

static int add_grant(struct buffer *grants, char *line, struct sherd_error *err)
{
	struct node_allocation grant = { .node = strsep(&line, " ") };

	grant.mebibytes = strsep(&line, " ");
	grant.component = line;
	return line ? buffer_append(grants, &grant, sizeof grant, err)
		    : fail(err, "cannot parse the node list that Slurm's scontrol printed");
}

static int read_allocation(struct allocation *self, struct exec_context *context,
			   struct sherd_error *err)
{
	struct buffer *grants = arena_alloc_buffer(&context->arena);

	if (!grants)
		return fail_no_memory(err);
	for (;;) {
		const char *line;
		char *copy;

		TRY(wait_for_line(&self->channel, context, &line, err));
		if (!*line)
			return self->node_count ? 0 : fail(err, "Slurm allocated no nodes");
		copy = arena_copy_string(&context->arena, slice_from_string(line));
		if (!copy)
			return fail_no_memory(err);
		if (self->job_id)
			TRY(add_grant(grants, copy, err));
		else
			self->job_id = copy;
		self->nodes = BUFFER_ITEMS(grants, struct node_allocation);
		self->node_count = BUFFER_COUNT(grants, struct node_allocation);
	}
}

int allocation_acquire(struct allocation *self, const struct option_list *options,
		       size_t max_useful_nodes, struct exec_context *context,
		       struct sherd_error *err)
{
	static const char *const holder_arguments[] = { "sh", "-c", allocation_script, nullptr };
	struct buffer *arguments = arena_alloc_buffer(&context->arena);

	if (!arguments)
		return fail_no_memory(err);
	if (!getenv("SLURM_JOB_ID"))
		TRY(build_salloc_arguments(arguments, options, max_useful_nodes, &context->arena,
					   err));
	TRY(buffer_append(arguments, holder_arguments, sizeof holder_arguments, err));
	TRY(channel_start(&self->channel, BUFFER_ITEMS(arguments, const char *),
			  (const char *[]){ nullptr }, err));
	TRY(read_allocation(self, context, err));
	self->node_count = MIN(self->node_count,
			       get_option_uint64(options, &job_options[OPT_NODES], NODES_MAX));
	return 0;
}

void allocation_release(struct allocation *self)
{
	if (!self->job_id)
		process_terminate(&self->channel.pid, SIGTERM, RELEASE_TIMEOUT_MS);

	channel_close(&self->channel, RELEASE_TIMEOUT_MS);
}

int allocation_start_worker(const struct allocation *self, size_t node, const char *program,
			    const char *plan_path, struct channel *channel, struct sherd_error *err)
{
	static const char *const common_arguments[] = {
		"srun",	   "--quiet",	"--nodes=1",  "--ntasks=1",   "--ntasks-per-node=1",
		"--whole", "--overlap", "--mpi=none", "--export=ALL", "--job-name=sherd"
	};
	const struct node_allocation *grant = &self->nodes[node];
	const char *node_arguments[] = { "--jobid",   self->job_id,  "--nodelist",
					 grant->node, "--het-group", grant->component };
	const char *command_arguments[] = { "--", program, "worker", nullptr };
	const char *arguments[COUNT_OF(common_arguments) + COUNT_OF(node_arguments) +
			      COUNT_OF(command_arguments)];
	char plan_variable[PATH_MAX], memory_variable[PATH_MAX];
	size_t node_argument_count = COUNT_OF(node_arguments) - (*grant->component ? 0 : 2);

	memcpy(arguments, common_arguments, sizeof common_arguments);
	memcpy(arguments + COUNT_OF(common_arguments), node_arguments, sizeof node_arguments);
	memcpy(arguments + COUNT_OF(common_arguments) + node_argument_count, command_arguments,
	       sizeof command_arguments);
	TRY(fs_format_path(plan_variable, err, PLAN_VARIABLE "=%s", plan_path));
	TRY(fs_format_path(memory_variable, err, MEMORY_VARIABLE "=%s", grant->mebibytes));
	return channel_start(channel, arguments,
			     (const char *[]){ SRUN_STREAM_VARIABLES, SRUN_RESOURCE_VARIABLES,
					       plan_variable, memory_variable, nullptr },
			     err);
}
