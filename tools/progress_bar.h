/*
 * The progress bar. While it is active, the terminal output of the process and its children is
 * redirected through a pipe, so that the bar can be erased before that output is shown.
 */
#ifndef SHERD_TOOLS_PROGRESS_BAR_H
#define SHERD_TOOLS_PROGRESS_BAR_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

#include "sherd.h"

/* A zeroed progress bar is inactive. */
struct progress_bar {
	const char *title;
	const struct sherd_job *job;
	double start_time;
	FILE *terminal;
	int terminal_fd;
	int pipe_fd; /* The read end of the pipe. */
	/* A copy of standard output if that is redirected too; otherwise -1. */
	int saved_stdout_fd;
	pthread_t thread;
	atomic_bool is_stopping;

	/* The remaining members are accessed only by `thread`. */
	int drawn_columns; /* Width of the bar currently on the terminal. */
	bool is_mid_line;
	double last_output_time;
};

/* Does nothing unless standard error is a terminal. */
void progress_bar_start(struct progress_bar *bar, const char *title, const struct sherd_job *job);

/* Erases the bar. Returns the elapsed seconds, or 0 if the job was too short to show a bar. */
double progress_bar_stop(struct progress_bar *bar);

#endif
