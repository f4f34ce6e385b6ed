/*
 * Child processes. Each leads a new session, so that all its descendants can be signalled as a
 * process group. It has no controlling terminal: opening /dev/tty fails, where a background process
 * group would be stopped by SIGTTIN.
 */
#ifndef SHERD_IO_PROCESS_H
#define SHERD_IO_PROCESS_H

#include <sys/types.h>

struct process_config {
	/* Null-terminated; arguments[0] is searched for in PATH. */
	const char *const *arguments;
	/* Changes to the caller's environment: NAME=value, or NAME to unset. */
	const char *const *environment_changes;
	const char *directory; /* The working directory, or nullptr for the caller's. */
	int input_fd, output_fd;
};

/* Returns 0 or an errno value. */
int process_start(pid_t *pid, const struct process_config *config);
/* False if this process ignores SIGCHLD, so that the kernel discards exit statuses. */
bool process_can_get_exit_status(void);
/* Whether the process exits within timeout_ms. It is not reaped, so its group id is not reused. */
bool process_wait_for_exit(pid_t pid, long timeout_ms);
/*
 * Sends `signal` (0 for none) to the process group, waits up to timeout_ms for its leader, kills
 * the group, reaps the leader and sets `*pid` to 0. Does nothing if `*pid` is 0.
 */
void process_terminate(pid_t *pid, int signal, long timeout_ms);

#endif
