/* A thread forwards the redirected output to the terminal and draws the bar while it is idle. */
#include "progress_bar.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "blocking_stream.h"
#include "cli.h"
#include "terminal.h"

/* Delay before the bar is drawn, at the start and after any other output. */
constexpr double DRAW_DELAY_SECONDS = 1.0;
constexpr int REFRESH_INTERVAL_MS = 100;
constexpr int TITLE_COLUMNS = 12;
/* Reserved for the statistics, so that the bar's width is constant. */
constexpr int STATISTICS_COLUMNS = 39;
constexpr int BAR_COLUMNS_MIN = 5;
constexpr int BAR_COLUMNS_MAX = 50;

static double get_monotonic_seconds(void)
{
	struct timespec time;

	(void)clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

/* Overwrites the bar with spaces, because NO_COLOR may forbid escape sequences. */
static void erase_bar(struct progress_bar *self)
{
	int available_columns =
		self->drawn_columns ? get_terminal_style(self->terminal_fd).columns - 1 : 0;

	if (self->drawn_columns)
		(void)fprintf(self->terminal, "\r%*s\r",
			      self->drawn_columns < available_columns ? self->drawn_columns
								      : available_columns,
			      "");
	self->drawn_columns = 0;
}

static void format_statistics(char *buffer, size_t capacity, const struct sherd_progress *progress,
			      double seconds)
{
	struct short_text rate = format_size((uint64_t)((double)progress->bytes / seconds));
	double fraction = progress->fraction;

	if (fraction > 0 && fraction < 1)
		(void)snprintf(buffer, capacity, "%3d%%  %s/s  %s left", (int)(fraction * 100),
			       rate.text,
			       format_duration(seconds * (1 - fraction) / fraction).text);
	else if (progress->bytes)
		(void)snprintf(buffer, capacity, "%s  %s/s  %s so far",
			       format_size(progress->bytes).text, rate.text,
			       format_duration(seconds).text);
	else
		(void)snprintf(buffer, capacity, "%s so far", format_duration(seconds).text);
}

static void draw_bar(struct progress_bar *self)
{
	struct terminal_style style = get_terminal_style(self->terminal_fd);
	struct sherd_progress progress;
	int available_columns = style.columns - 1,
	    bar_columns = available_columns - TITLE_COLUMNS - STATISTICS_COLUMNS - 3;
	char title[TITLE_COLUMNS + 1], statistics[128];
	FILE *terminal = self->terminal;

	sherd_job_progress(self->job, &progress);
	format_statistics(statistics, sizeof statistics, &progress,
			  get_monotonic_seconds() - self->start_time);
	(void)snprintf(title, sizeof title, "%-*s", TITLE_COLUMNS,
		       progress.step ? progress.step : self->title);
	self->drawn_columns = fprintf(terminal, "\r%.*s", available_columns, title) - 1;
	if (progress.fraction >= 0 && bar_columns >= BAR_COLUMNS_MIN) {
		bar_columns = bar_columns < BAR_COLUMNS_MAX ? bar_columns : BAR_COLUMNS_MAX;
		(void)fputc('[', terminal);
		(void)fprintf(terminal, "%*s] ",
			      bar_columns -
				      print_bar(terminal, &style, progress.fraction, bar_columns),
			      "");
		self->drawn_columns += bar_columns + 3;
	}
	self->drawn_columns += fprintf(terminal, "%-*.*s", available_columns - self->drawn_columns,
				       available_columns - self->drawn_columns, statistics);
	/*
	 * With the cursor at the line's end, an echoed ^C would wrap and leave the bar on screen.
	 */
	(void)fputc('\r', terminal);
}

/* Copies pending output from the pipe to the terminal. Returns false at end of file. */
static bool forward_output(struct progress_bar *self)
{
	char bytes[16384];
	ssize_t count = read(self->pipe_fd, bytes, sizeof bytes);

	if (count <= 0)
		return false;
	erase_bar(self);
	(void)fwrite(bytes, 1, (size_t)count, self->terminal);
	self->is_mid_line = bytes[count - 1] != '\n';
	self->last_output_time = get_monotonic_seconds();
	return true;
}

/* A background job must not draw over the shell's prompt. */
static bool may_draw(const struct progress_bar *self)
{
	pid_t foreground = tcgetpgrp(self->terminal_fd);

	return !self->is_mid_line &&
	       get_monotonic_seconds() - self->last_output_time >= DRAW_DELAY_SECONDS &&
	       (foreground < 0 || foreground == getpgrp());
}

static void *run_display_thread(void *argument)
{
	struct progress_bar *self = argument;

	for (;; (void)fflush(self->terminal)) {
		bool is_last_iteration = self->is_stopping;

		if (poll(&(struct pollfd){ self->pipe_fd, POLLIN, 0 }, 1, REFRESH_INTERVAL_MS) >
		    0) {
			if (!forward_output(self))
				break;
		} else if (is_last_iteration) {
			break;
		} else if (may_draw(self)) {
			draw_bar(self);
		}
	}
	erase_bar(self);
	return nullptr;
}

static bool output_shares_terminal(void)
{
	struct stat output, errors;

	return isatty(STDOUT_FILENO) && fstat(STDOUT_FILENO, &output) == 0 &&
	       fstat(STDERR_FILENO, &errors) == 0 && output.st_rdev == errors.st_rdev;
}

/* The thread blocks all signals, so that they interrupt the system calls of the job's threads. */
static bool start_thread(struct progress_bar *self)
{
	sigset_t all_signals, previous_mask;
	int failed;

	(void)sigfillset(&all_signals);
	(void)pthread_sigmask(SIG_SETMASK, &all_signals, &previous_mask);
	failed = pthread_create(&self->thread, nullptr, run_display_thread, self);
	(void)pthread_sigmask(SIG_SETMASK, &previous_mask, nullptr);
	return !failed;
}

/* Duplicates `fd` to a number above 2, so that it never replaces a closed standard stream. */
static int duplicate_fd(int fd)
{
	return fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
}

static void close_streams(struct progress_bar *self)
{
	if (self->terminal)
		(void)fclose(self->terminal);
	(void)close(self->terminal_fd);
	(void)close(self->pipe_fd);
	self->terminal = nullptr;
}

/* Errors are not reported, because the job does not need a progress bar. */
void progress_bar_start(struct progress_bar *self, const char *title, const struct sherd_job *job)
{
	int fds[2];

	*self = (struct progress_bar){ .title = title,
				       .job = job,
				       .start_time = get_monotonic_seconds(),
				       .saved_stdout_fd = -1,
				       .last_output_time = get_monotonic_seconds() };
	if (!get_terminal_style(STDERR_FILENO).is_terminal || pipe2(fds, O_CLOEXEC))
		return;
	self->pipe_fd = duplicate_fd(fds[0]);
	(void)close(fds[0]);
	self->terminal_fd = duplicate_fd(STDERR_FILENO);
	self->terminal = open_blocking_stream(&self->terminal_fd, _IOLBF);
	if (self->pipe_fd >= 0 && self->terminal_fd >= 0 && self->terminal && start_thread(self)) {
		if (output_shares_terminal())
			self->saved_stdout_fd = duplicate_fd(STDOUT_FILENO);
		if (self->saved_stdout_fd >= 0)
			(void)dup2(fds[1], STDOUT_FILENO);
		(void)dup2(fds[1], STDERR_FILENO);
	} else {
		close_streams(self);
	}
	(void)close(fds[1]);
}

double progress_bar_stop(struct progress_bar *self)
{
	double seconds = get_monotonic_seconds() - self->start_time;

	if (!self->terminal)
		return 0;
	if (self->saved_stdout_fd >= 0) {
		(void)dup2(self->saved_stdout_fd, STDOUT_FILENO);
		(void)close(self->saved_stdout_fd);
	}
	(void)dup2(self->terminal_fd, STDERR_FILENO);
	self->is_stopping = true;
	(void)pthread_join(self->thread, nullptr);
	close_streams(self);
	return seconds >= DRAW_DELAY_SECONDS ? seconds : 0;
}
