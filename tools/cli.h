/* Declarations shared by the source files of the sherd program. */
#ifndef SHERD_TOOLS_CLI_H
#define SHERD_TOOLS_CLI_H

#include <stdio.h>

#include "command_table.h"
#include "sherd.h"

/* arguments.c */

/* An option and its value (nullptr for a flag), or an operand if `option` is nullptr. */
struct job_argument {
	const char *option, *value;
	/* True if the argument follows --, so it is never the `then` keyword. */
	bool is_literal;
};

struct command_line {
	/* The first operand, or nullptr. */
	const char *command;
	/* The other arguments, excluding the flags below. */
	struct job_argument *arguments;
	size_t count;
	bool help, version, explain, verbose, quiet, json, run_commands;
};

/* Parses argv. The caller must free line->arguments, even after a failure. */
int parse_command_line(struct command_line *line, int argc, char **argv, struct sherd_error *err);

/* parsed_arguments.c */

bool is_then_keyword(const struct job_argument *argument);

/* Returns the name of the last command in `line`, or nullptr. */
const char *get_last_command(const struct command_line *line);

/* Returns the last value of `option`, or nullptr if the option was not given. */
const char *get_last_option_value(const struct command_line *line, const char *option);

/* suggest.c: usage errors that suggest the closest valid name. */

int fail_unknown_command(const char *name, struct sherd_error *err);
int fail_unknown_long_option(const char *name, const char *command, struct sherd_error *err);

/* Appends the closest dataset name to `err` if it reports that a dataset in `line` is missing. */
void suggest_dataset(const struct command_line *line, struct sherd_error *err);

/* print.c */

/* Formats an escaped message into `err` and returns `status`. */
[[gnu::format(printf, 3, 4)]] int set_error(struct sherd_error *err, int status, const char *format,
					    ...);
void print_notice(void *state, const char *text);

/* User-supplied text, escaped for display on a terminal. */
struct escaped_text {
	char text[4 * SHERD_MESSAGE_MAX];
};

struct escaped_text escape_text(const char *text);

struct short_text {
	char text[32];
};

struct short_text format_size(uint64_t bytes);
struct short_text format_duration(double seconds);

/* Formats a count with its noun, such as "1 file" or "2 files". */
struct short_text format_count(uint64_t count, const char *noun);

/* signals.c */

/*
 * Makes signals cancel `job` until unregister_job() is called. If `may_block`, the job has a
 * timeout of a few seconds to stop.
 */
void catch_signals(struct sherd_job *job, bool may_block);
void catch_signals_as_worker(void);
void unregister_job(void);

/* Returns the signal that cancelled the job, or 0. */
int get_caught_signal(void);

/* The commands. */

/* Prints the help for `command`, or the overview if `command` is nullptr. */
void print_help(FILE *stream, const struct sherd_step_info *command);
void print_completions(char *const *arguments, int count);

int run_job(const struct command_line *line, struct sherd_error *err);
int run_store_command(const struct command_line *line, struct sherd_error *err);

#endif
