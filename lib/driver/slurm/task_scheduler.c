/* Assigns tasks to workers, retries failed tasks and restarts lost workers. */
#include "driver/slurm/task_scheduler.h"

#include <poll.h>
#include <stdlib.h>

#include "base/clock.h"

constexpr int TASK_ATTEMPTS_MAX = 3;
constexpr int WORKER_STARTS_MAX = 3;
constexpr int POLL_TIMEOUT_MS = 100;
constexpr int STARTUP_TIMEOUT_SECONDS = 10;
constexpr int HEARTBEAT_TIMEOUT_SECONDS = 120;
constexpr int SHUTDOWN_TIMEOUT_SECONDS = 5;

struct task_state {
	enum { TASK_PENDING, TASK_RUNNING, TASK_SUCCEEDED, TASK_FAILED } state;
	struct task_request request; /* The request of the latest attempt. */
	unsigned attempt_count;
	size_t nodes[TASK_ATTEMPTS_MAX]; /* The node index of each attempt. */
	int status;
	const char *message;
};

struct node {
	enum { NODE_DOWN, NODE_STARTING, NODE_IDLE, NODE_BUSY } state;
	struct channel channel;
	unsigned start_count;
	uint64_t serial;
	time_t last_reply_time;
	struct task_state *task;
	uint64_t bytes; /* Bytes of `task` already counted in the job's progress. */
};

struct task_scheduler {
	struct scheduler_config config;
	struct allocation allocation;
	struct node *nodes;
	struct pollfd *poll_fds;
	uint32_t threads;
	uint64_t last_serial, last_attempt;

	/*
	 * State of the running stage. Tasks below `next_result` have been accepted, tasks from
	 * `next_unassigned` onward have never been assigned, and tasks from `end` onward are not
	 * needed.
	 */
	const struct task_set *task_set;
	struct task_state *tasks;
	size_t next_result, next_unassigned, end, retry_count;
};

size_t task_scheduler_get_node_count(const struct task_scheduler *self)
{
	return self->allocation.node_count;
}

const char *task_scheduler_get_node_name(const struct task_scheduler *self, size_t node)
{
	return self->allocation.nodes[node].node;
}

uint32_t task_scheduler_get_thread_count(const struct task_scheduler *self)
{
	return MAX(self->threads, 1);
}

static const char *get_node_name(const struct task_scheduler *self, const struct node *node)
{
	return task_scheduler_get_node_name(self, (size_t)(node - self->nodes));
}

static size_t count_nodes(const struct task_scheduler *self, unsigned min_state, unsigned max_state)
{
	size_t count = 0;

	for (size_t i = 0; i < task_scheduler_get_node_count(self); i++)
		count += self->nodes[i].state >= min_state && self->nodes[i].state <= max_state;
	return count;
}

bool task_scheduler_has_workers(const struct task_scheduler *self)
{
	return count_nodes(self, NODE_STARTING, NODE_BUSY);
}

static int start_worker(struct task_scheduler *self, struct node *node, struct sherd_error *err)
{
	const char *program = get_option_string(self->config.options, &job_options[OPT_WORKER]);

	if (node->start_count++ == WORKER_STARTS_MAX)
		return 0;
	node->state = NODE_STARTING;
	node->serial = ++self->last_serial;
	node->last_reply_time = clock_get_seconds();
	return allocation_start_worker(&self->allocation, (size_t)(node - self->nodes),
				       program ? program : "sherd", self->config.plan_path,
				       &node->channel, err);
}

static bool has_guessed_start(const struct task_state *task)
{
	return task->request.split.start_boundary.offset == OFFSET_UNKNOWN;
}

static void requeue_task(struct task_scheduler *self, struct task_state *task)
{
	task->state = TASK_PENDING;
	self->retry_count++;
}

/*
 * Retries or fails the node's task. A task with a guessed start offset may have failed because of
 * the guess, so it is retried only after the results of all earlier tasks are accepted.
 */
static int handle_task_failure(struct task_scheduler *self, struct node *node, int status,
			       const char *message, struct sherd_error *err)
{
	struct task_state *task = node->task;

	node->state = NODE_IDLE;
	self->config.context->progress.bytes -= node->bytes;
	if (task->attempt_count < TASK_ATTEMPTS_MAX && !has_guessed_start(task)) {
		requeue_task(self, task);
		return 0;
	}
	task->state = TASK_FAILED;
	task->status = status;
	task->message = arena_copy_string(&self->config.context->arena, slice_from_string(message));
	if (!has_guessed_start(task))
		self->end = MIN(self->end, (size_t)(task - self->tasks) + 1);
	return task->message ? 0 : fail_no_memory(err);
}

static int handle_lost_worker(struct task_scheduler *self, struct node *node,
			      struct sherd_error *err)
{
	struct sherd_error reason;

	error_set_message(&reason, 0, "lost the worker on %s", get_node_name(self, node));
	if (node->state == NODE_BUSY) {
		exec_context_notify(self->config.context, "%s", reason.message);
		TRY(handle_task_failure(self, node, SHERD_FAILED, reason.message, err));
	}
	node->state = NODE_DOWN;
	channel_close(&node->channel, 0);
	return start_worker(self, node, err);
}

static int handle_reply(struct task_scheduler *self, struct node *node, const char *line,
			struct sherd_error *err)
{
	char *text;
	uint64_t value = strtoull(line + (*line != '\0'), &text, 10);
	int reply = *text == ' ' ? (unsigned char)*line : 0;
	struct exec_context *context = self->config.context;

	node->last_reply_time = clock_get_seconds();
	if (reply == REPLY_FAILED && node->state == NODE_STARTING)
		return fail(err, "%s: %s", get_node_name(self, node), text + 1);
	if (reply == REPLY_READY && node->state == NODE_STARTING) {
		node->state = NODE_IDLE;
		self->threads = (uint32_t)(self->threads ? MIN(self->threads, value) : value);
	}
	if (node->state != NODE_BUSY)
		return 0;
	if (reply == REPLY_FAILED)
		return handle_task_failure(
			self, node,
			-(int)value == SHERD_USAGE || -(int)value == SHERD_DAMAGED ? -(int)value
										   : SHERD_FAILED,
			text + 1, err);
	if (reply == REPLY_NOTICE)
		exec_context_notify(context, "%s", text + 1);
	if (reply == REPLY_HEARTBEAT || reply == REPLY_DONE) {
		progress_add(&context->progress, value - node->bytes);
		node->bytes = value;
	}
	if (reply == REPLY_DONE) {
		node->task->state = TASK_SUCCEEDED;
		node->state = NODE_IDLE;
	}
	return 0;
}

static int receive_replies(struct task_scheduler *self, struct node *node, bool is_readable,
			   struct sherd_error *err)
{
	bool expects_reply = node->state == NODE_STARTING || node->state == NODE_BUSY;
	const char *line;

	if (is_readable ? !channel_receive(&node->channel)
			: expects_reply && clock_get_seconds() - node->last_reply_time >
						   HEARTBEAT_TIMEOUT_SECONDS)
		return handle_lost_worker(self, node, err);
	while (is_readable && (line = channel_get_line(&node->channel)))
		TRY(handle_reply(self, node, line, err));
	return 0;
}

static int poll_workers(struct task_scheduler *self, struct sherd_error *err)
{
	size_t node_count = task_scheduler_get_node_count(self);

	for (size_t i = 0; i < node_count; i++)
		self->poll_fds[i] = (struct pollfd){
			self->nodes[i].state ? self->nodes[i].channel.socket.fd : -1, POLLIN, 0
		};
	(void)poll(self->poll_fds, node_count, POLL_TIMEOUT_MS);
	if (self->config.context->cancelled)
		return fail_cancelled(err);
	for (size_t i = 0; i < node_count; i++)
		TRY(receive_replies(self, &self->nodes[i], self->poll_fds[i].revents, err));
	if (!task_scheduler_has_workers(self))
		return fail(err,
			    "Slurm's job %s has ended, or has no node left on which sherd can run",
			    self->allocation.job_id);
	return 0;
}

int task_scheduler_start(struct task_scheduler **out, const struct scheduler_config *config,
			 struct sherd_error *err)
{
	struct arena *arena = &config->context->arena;
	struct task_scheduler *self = arena_alloc(arena, 1, sizeof *self);
	time_t start_time;

	*out = self;
	if (!self)
		return fail_no_memory(err);
	self->config = *config;
	TRY(allocation_acquire(&self->allocation, config->options, config->max_useful_nodes,
			       config->context, err));
	self->nodes = arena_alloc(arena, task_scheduler_get_node_count(self), sizeof *self->nodes);
	self->poll_fds =
		arena_alloc(arena, task_scheduler_get_node_count(self), sizeof *self->poll_fds);
	if (!self->nodes || !self->poll_fds)
		return fail_no_memory(err);
	for (size_t i = 0; i < task_scheduler_get_node_count(self); i++)
		TRY(start_worker(self, &self->nodes[i], err));
	/* Wait for all workers, or the first to start would run every task of a short stage. */
	for (start_time = clock_get_seconds();
	     count_nodes(self, NODE_STARTING, NODE_STARTING) &&
	     clock_get_seconds() - start_time < STARTUP_TIMEOUT_SECONDS;)
		TRY(poll_workers(self, err));
	return 0;
}

void task_scheduler_stop(struct task_scheduler *self)
{
	time_t deadline = clock_get_seconds() + SHUTDOWN_TIMEOUT_SECONDS;

	if (!self)
		return;
	for (size_t i = 0; self->nodes && i < task_scheduler_get_node_count(self); i++)
		channel_shutdown(&self->nodes[i].channel);
	for (size_t i = 0; self->nodes && i < task_scheduler_get_node_count(self); i++) {
		time_t seconds_left =
			self->nodes[i].state >= NODE_IDLE ? deadline - clock_get_seconds() : 0;

		channel_close(&self->nodes[i].channel, MAX(seconds_left, 0) * 1000);
	}
	allocation_release(&self->allocation);
}

/* A node retries a task only if every other live node has attempted it too. */
static bool may_attempt_task(const struct task_scheduler *self, const struct task_state *task,
			     size_t node)
{
	bool has_tried = false;
	size_t live_node_count = 0;

	for (unsigned i = 0; i < task->attempt_count; i++) {
		has_tried |= task->nodes[i] == node;
		live_node_count += self->nodes[task->nodes[i]].state >= NODE_IDLE;
	}
	return !has_tried || live_node_count >= count_nodes(self, NODE_IDLE, NODE_BUSY);
}

static struct task_state *choose_task(struct task_scheduler *self, size_t node)
{
	for (size_t i = self->next_result;
	     self->retry_count && i < MIN(self->next_unassigned, self->end); i++) {
		if (self->tasks[i].state == TASK_PENDING &&
		    may_attempt_task(self, &self->tasks[i], node)) {
			self->retry_count--;
			return &self->tasks[i];
		}
	}
	return self->next_unassigned < self->end ? &self->tasks[self->next_unassigned++] : nullptr;
}

static int assign_task(struct task_scheduler *self, size_t node_index, struct sherd_error *err)
{
	struct node *node = &self->nodes[node_index];
	struct task_state *task = choose_task(self, node_index);
	struct input_split *split;
	char line[LINE_BYTES];

	if (!task)
		return 0;
	task->request = self->task_set->request;
	task->request.attempt = ++self->last_attempt;
	task->request.serial = node->serial;
	split = &task->request.split;
	*split = self->task_set->splits[task - self->tasks];
	if (split->from)
		split->start_boundary =
			task == &self->tasks[self->next_result]
				? *self->task_set->end_boundary
				: (struct record_boundary){ .offset = OFFSET_UNKNOWN, .line = 0 };
	task->state = TASK_RUNNING;
	task->nodes[task->attempt_count++] = node_index;
	node->state = NODE_BUSY;
	node->task = task;
	node->bytes = 0;
	node->last_reply_time = clock_get_seconds();
	task_request_format(line, &task->request);
	return channel_send(&node->channel, line) ? 0 : handle_lost_worker(self, node, err);
}

int task_scheduler_peek_task(const struct task_scheduler *self, size_t distance,
			     const struct task_request **request)
{
	const struct task_state *task = self->tasks + MIN(self->next_result + distance, self->end);

	*request = nullptr;
	if (task == self->tasks + self->end)
		return 0;
	*request = task->state == TASK_SUCCEEDED ? &task->request : nullptr;
	return task->state < TASK_SUCCEEDED ? RESULT_PENDING : 0;
}

static int accept_results(struct task_scheduler *self, struct sherd_error *err)
{
	const struct task_set *task_set = self->task_set;

	while (self->next_result < self->end &&
	       self->tasks[self->next_result].state >= TASK_SUCCEEDED) {
		struct task_state *task = &self->tasks[self->next_result];
		bool is_definitive = !has_guessed_start(task) &&
				     task->request.plan_bytes == task_set->request.plan_bytes;
		int rc = RESULT_RETRY;

		if (task->state == TASK_FAILED && is_definitive) {
			error_set_message(err, 0, "%s", task->message);
			return task->status;
		}
		if (task->state == TASK_SUCCEEDED)
			rc = task_set->accept_result(task_set->state, &task->request,
						     task->nodes[task->attempt_count - 1], err);
		if (rc < 0 || rc == RESULT_PENDING)
			return MIN(rc, 0);
		self->next_result += rc == 0;
		if (rc == RESULT_RETRY) {
			self->end = task->state == TASK_FAILED ? task_set->count : self->end;
			task->attempt_count = task->attempt_count == TASK_ATTEMPTS_MAX &&
							      task->state == TASK_FAILED
						      ? TASK_ATTEMPTS_MAX - 1
						      : 0;
			requeue_task(self, task);
		}
	}
	return 0;
}

static int run_tasks(struct task_scheduler *self, struct sherd_error *err)
{
	while (self->next_result < self->end) {
		for (size_t i = 0; i < task_scheduler_get_node_count(self); i++)
			if (self->nodes[i].state == NODE_IDLE)
				TRY(assign_task(self, i, err));
		TRY(poll_workers(self, err));
		TRY(accept_results(self, err));
	}
	return 0;
}

int task_scheduler_run(struct task_scheduler *self, const struct task_set *task_set,
		       struct sherd_error *err)
{
	int rc;

	self->task_set = task_set;
	self->tasks = calloc(task_set->count + 1, sizeof *self->tasks);
	self->next_result = self->next_unassigned = self->retry_count = 0;
	self->end = task_set->count;
	rc = self->tasks ? run_tasks(self, err) : fail_no_memory(err);
	free(self->tasks);
	return rc;
}
