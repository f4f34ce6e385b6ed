/* The sherd program: runs a job of one or more steps, or a store maintenance command. */
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "blocking_stream.h"
#include "cli.h"

/* Runs the worker process on a Slurm node. The command is internal, so --help omits it. */
static int run_worker(struct sherd_error *err)
{
	catch_signals_as_worker();
	return sherd_work(err);
}

static int dispatch_command(const struct command_line *line, struct sherd_error *err)
{
	bool is_help = line->help || (line->command && !strcmp(line->command, "help"));
	const char *name = is_help ? get_last_command(line) : line->command;
	const struct sherd_step_info *command = name ? find_command(name) : nullptr;
	int rc;

	if (!is_help && name && !strcmp(name, "worker"))
		return run_worker(err);
	if (name && !command)
		return fail_unknown_command(name, err);
	if (is_help || line->version) {
		is_help ? print_help(stdout, command) : (void)printf("sherd %s\n", sherd_version());
		return 0;
	}
	if (!command) {
		print_help(stderr, nullptr);
		return set_error(err, SHERD_USAGE, "a command is needed");
	}
	rc = is_store_command(command) ? run_store_command(line, err) : run_job(line, err);
	if (rc == SHERD_FAILED)
		suggest_dataset(line, err);
	return rc;
}

int main(int argc, char **argv)
{
	struct command_line line;
	struct sherd_error err;
	int rc, exit_signal;

	(void)signal(SIGXFSZ, SIG_IGN);
	/* An inherited SIG_IGN would discard the exit statuses of map commands. */
	(void)signal(SIGCHLD, SIG_DFL);
	if (!replace_standard_streams()) {
		print_notice(nullptr, "out of memory");
		return EXIT_FAILURE;
	}
	/* The arguments of `complete` are partial, so they must not be parsed as options. */
	if (argc > 1 && !strcmp(argv[1], "complete")) {
		print_completions(argv + 2, argc - 2);
		return 0;
	}
	rc = parse_command_line(&line, argc, argv, &err);
	if (rc == 0)
		rc = dispatch_command(&line, &err);
	free(line.arguments);
	if ((fflush(stdout) || ferror(stdout)) && rc == 0)
		rc = set_error(&err, SHERD_FAILED, "cannot write standard output: %s",
			       strerror(errno));
	/* Terminating by the signal makes a calling shell abort its loop too. */
	exit_signal = get_caught_signal() ? get_caught_signal() : rc == SHERD_CLOSED ? SIGPIPE : 0;
	if (exit_signal) {
		(void)signal(exit_signal, SIG_DFL);
		(void)raise(exit_signal);
	}
	if (rc < 0 && rc != SHERD_CLOSED)
		print_notice(nullptr, err.message);
	return rc == SHERD_USAGE ? 2 : rc == SHERD_DAMAGED ? 3 : rc < 0;
}
