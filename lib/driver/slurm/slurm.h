/* The interface to Slurm's commands: salloc allocates nodes, and one srun starts each worker. */
#ifndef SHERD_DRIVER_SLURM_SLURM_H
#define SHERD_DRIVER_SLURM_SLURM_H

#include <sys/types.h>

#include "base/exec_context.h"
#include "base/posix_file.h"
#include "driver/job_options.h"
#include "driver/slurm/worker_protocol.h"

/* A child process whose standard input and output are a socket. A zeroed channel is closed. */
struct channel {
	pid_t pid;
	struct file socket;
	char buffer[LINE_BYTES];
	size_t size, consumed;
};

/* Returns false if the child has closed the socket. */
bool channel_send(const struct channel *channel, const char *line);
/* Reads into the receive buffer. Call when the socket is readable. Returns false at end of file. */
bool channel_receive(struct channel *channel);
/* Returns the next complete line received, without its newline, or nullptr. */
const char *channel_get_line(struct channel *channel);
/* Closes the child's input, which asks it to exit. */
void channel_shutdown(const struct channel *channel);

/* Shuts down the channel, waits up to `timeout_ms` for the child to exit, then kills it. */
void channel_close(struct channel *channel, long timeout_ms);

/* Starts a child that removes `directory` if this process dies before it closes `channel`. */
int start_cleanup_process(struct channel *channel, const char *directory, struct sherd_error *err);

/* The resources that Slurm allocated on one node. */
struct node_allocation {
	const char *node;
	const char *mebibytes; /* "0" if Slurm does not allocate memory. */
	const char *component; /* The component of a heterogeneous job; otherwise empty. */
};

/* A set of allocated nodes. Zero-initialize before allocation_acquire(). */
struct allocation {
	/* If sherd ran salloc, the allocation lasts until this child exits. */
	struct channel channel;
	const char *job_id;
	const struct node_allocation *nodes;
	size_t node_count;
};

/*
 * Uses the enclosing Slurm allocation if there is one. Otherwise requests the number of nodes that
 * `options` specify, or by default 1 to `max_useful_nodes`.
 */
int allocation_acquire(struct allocation *allocation, const struct option_list *options,
		       size_t max_useful_nodes, struct exec_context *context,
		       struct sherd_error *err);
void allocation_release(struct allocation *allocation);
int allocation_start_worker(const struct allocation *allocation, size_t node, const char *program,
			    const char *plan_path, struct channel *channel,
			    struct sherd_error *err);

#endif
