/* Spawns, polls and terminates child processes. */
#include "io/process.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static bool is_overridden(const char *variable, const char *const *names)
{
	size_t length = strcspn(variable, "=");

	for (; *names; names++)
		if (strcspn(*names, "=") == length && !strncmp(variable, *names, length))
			return true;
	return false;
}

/* Returns the environment with `overrides` applied. The caller must free() the array. */
static const char **make_environment(const char *const *overrides)
{
	const char **environment;
	size_t count = 1, entry_count = 0;

	for (char **variable = environ; *variable; variable++)
		count++;
	for (const char *const *variable = overrides; *variable; variable++)
		count++;
	environment = calloc(count, sizeof *environment);
	if (!environment)
		return nullptr;
	for (const char *const *variable = overrides; *variable; variable++)
		if (strchr(*variable, '='))
			environment[entry_count++] = *variable;
	for (char **variable = environ; *variable; variable++)
		if (!is_overridden(*variable, overrides))
			environment[entry_count++] = *variable;
	return environment;
}

int process_start(pid_t *pid, const struct process_config *config)
{
	const char **environment = make_environment(config->environment_changes);
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	sigset_t empty_set, default_signals;
	int error_number = ENOMEM;

	posix_spawn_file_actions_init(&actions);
	posix_spawnattr_init(&attributes);
	sigemptyset(&empty_set);
	sigemptyset(&default_signals);
	sigaddset(&default_signals, SIGPIPE);
	sigaddset(&default_signals, SIGXFSZ);
	sigaddset(&default_signals, SIGCHLD);
	posix_spawnattr_setsigmask(&attributes, &empty_set);
	posix_spawnattr_setsigdefault(&attributes, &default_signals);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK |
						      POSIX_SPAWN_SETSIGDEF);
	if (environment &&
	    (!config->directory ||
	     !posix_spawn_file_actions_addchdir_np(&actions, config->directory)) &&
	    !posix_spawn_file_actions_adddup2(&actions, config->input_fd, STDIN_FILENO) &&
	    !posix_spawn_file_actions_adddup2(&actions, config->output_fd, STDOUT_FILENO))
		error_number =
			posix_spawnp(pid, config->arguments[0], &actions, &attributes,
				     (char *const *)config->arguments, (char *const *)environment);
	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attributes);
	free((void *)environment);
	return error_number;
}

bool process_can_get_exit_status(void)
{
	struct sigaction action;

	return sigaction(SIGCHLD, nullptr, &action) == 0 && action.sa_handler != SIG_IGN &&
	       !(action.sa_flags & SA_NOCLDWAIT);
}

bool process_wait_for_exit(pid_t pid, long timeout_ms)
{
	for (long waited_us = 0, pause_us = 20; waited_us < timeout_ms * 1000;
	     waited_us += pause_us, pause_us += pause_us / 4) {
		siginfo_t info = {};

		if (waitid(P_PID, (id_t)pid, &info, WEXITED | WNOHANG | WNOWAIT) || info.si_pid)
			return true;
		(void)usleep((useconds_t)pause_us);
	}
	return false;
}

void process_terminate(pid_t *pid, int signal, long timeout_ms)
{
	if (!*pid)
		return;
	(void)kill(-*pid, signal);
	(void)process_wait_for_exit(*pid, timeout_ms);
	(void)kill(-*pid, SIGKILL);
	(void)waitpid(*pid, nullptr, 0);
	*pid = 0;
}
