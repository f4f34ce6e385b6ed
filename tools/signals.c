/* Signal handling: the first signal cancels the job, and a second terminates the process. */
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

#include "cli.h"

constexpr int CANCEL_TIMEOUT_SECONDS = 3;

static struct sherd_job *_Atomic running_job;
static volatile sig_atomic_t caught_signal_number;
/* Seconds until a cancelled job is killed, or 0. A write to an unread pipe can block forever. */
static atomic_uint cancel_timeout_seconds;

static void cancel_job(int signal_number)
{
	struct sherd_job *job = running_job;

	caught_signal_number = signal_number;
	if (job)
		sherd_job_cancel(job);
	(void)alarm(cancel_timeout_seconds);
}

static void raise_caught_signal(int signal_number)
{
	(void)raise(caught_signal_number ? caught_signal_number : signal_number);
}

void catch_signals(struct sherd_job *job, bool may_block)
{
	static const int signal_numbers[] = { SIGINT, SIGTERM, SIGHUP };
	struct sigaction action = { .sa_handler = cancel_job, .sa_flags = (int)SA_RESETHAND },
			 previous_action;

	running_job = job;
	cancel_timeout_seconds = may_block ? CANCEL_TIMEOUT_SECONDS : 0;
	for (size_t i = 0; i < COUNT_OF(signal_numbers); i++)
		if (sigaction(signal_numbers[i], nullptr, &previous_action) == 0 &&
		    previous_action.sa_handler != SIG_IGN)
			(void)sigaction(signal_numbers[i], &action, nullptr);
	action.sa_handler = raise_caught_signal;
	(void)sigaction(SIGALRM, &action, nullptr);
	(void)signal(SIGPIPE, SIG_IGN);
}

/*
 * Replaces standard input with /dev/null. At end of file, a worker stops its task and subprocesses.
 */
static void close_worker_input(int)
{
	int null_fd = open("/dev/null", O_RDONLY | O_CLOEXEC);

	(void)(null_fd < 0 ? close(STDIN_FILENO) : dup2(null_fd, STDIN_FILENO));
}

void catch_signals_as_worker(void)
{
	(void)sigaction(SIGTERM, &(struct sigaction){ .sa_handler = close_worker_input }, nullptr);
	(void)signal(SIGPIPE, SIG_IGN);
}

void unregister_job(void)
{
	running_job = nullptr;
}

int get_caught_signal(void)
{
	return caught_signal_number;
}
