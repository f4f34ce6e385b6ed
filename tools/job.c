/* Builds a job from the command line, runs or explains it, and prints a summary. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli.h"
#include "progress_bar.h"

/* Slurm workers run this executable, unless a later --worker option overrides it. */
static int set_default_worker(struct sherd_job *job, struct sherd_error *err)
{
	char path[PATH_MAX];

	return realpath("/proc/self/exe", path) ? sherd_job_set(job, "worker", path, err) : 0;
}

static int add_step(struct sherd_job *job, const char *name, struct sherd_error *err)
{
	const struct sherd_step_info *command = find_command(name);

	if (command && is_store_command(command))
		return set_error(err, SHERD_USAGE, "%s is not a step, so it cannot follow then",
				 name);
	return command ? sherd_job_add_step(job, name, err) : fail_unknown_command(name, err);
}

static int build_job(struct sherd_job *job, const struct command_line *line,
		     struct sherd_error *err)
{
	const struct job_argument *end = line->arguments + line->count;
	int rc = set_default_worker(job, err);

	if (rc == 0)
		rc = add_step(job, line->command, err);
	for (const struct job_argument *argument = line->arguments; argument < end && rc == 0;
	     argument++) {
		if (argument->option)
			rc = sherd_job_set(job, argument->option, argument->value, err);
		else if (!is_then_keyword(argument))
			rc = sherd_job_add_operand(job, argument->value, err);
		else if (++argument == end || argument->option)
			rc = set_error(err, SHERD_USAGE, "missing command after then");
		else
			rc = add_step(job, argument->value, err);
	}
	return rc;
}

/* The pipe's reader, such as a pager, may be using the terminal. */
static bool writes_to_pipe(const char *output)
{
	struct stat status;

	return (!output || !strcmp(output, "-")) && fstat(STDOUT_FILENO, &status) == 0 &&
	       (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode));
}

static bool reads_from_terminal(const struct command_line *line)
{
	const struct job_argument *end = line->arguments + line->count;
	int missing_operands = !strcmp(line->command, "join") ? 2 : 1;

	for (const struct job_argument *argument = line->arguments;
	     argument < end && !is_then_keyword(argument); argument++) {
		if (!argument->option && !strcmp(argument->value, "-"))
			return isatty(STDIN_FILENO);
		missing_operands -= !argument->option;
	}
	return missing_operands > 0 && isatty(STDIN_FILENO);
}

static int print_dataset_summary(void *state, const struct sherd_dataset *dataset,
				 struct sherd_error *)
{
	double seconds = *(double *)state;

	(void)fprintf(stderr, "@%s: %s, %s, %s%s%s\n", dataset->name,
		      format_count(dataset->records, "record").text,
		      format_size(dataset->bytes).text,
		      format_count(dataset->partition_count, "partition").text,
		      seconds > 0 ? ", in " : "", seconds > 0 ? format_duration(seconds).text : "");
	return 0;
}

static void print_summary(const struct sherd_job *job, const struct command_line *line,
			  double seconds)
{
	const char *output = get_last_option_value(line, "output");
	struct sherd_progress progress;
	struct sherd_error ignored;

	sherd_job_progress(job, &progress);
	if (output && output[0] == '@')
		(void)sherd_store_describe(get_last_option_value(line, "store"), output + 1,
					   print_dataset_summary, &seconds, &ignored);
	else if (seconds > 0)
		(void)fprintf(stderr, "done in %s: %s read and moved, %s/s\n",
			      format_duration(seconds).text, format_size(progress.bytes).text,
			      format_size((uint64_t)((double)progress.bytes / seconds)).text);
}

static int run_with_progress(struct sherd_job *job, const struct command_line *line,
			     struct sherd_error *err)
{
	const char *output = get_last_option_value(line, "output");
	struct progress_bar progress_bar = {};
	double seconds;
	int rc;

	catch_signals(job, !output);
	if (!line->quiet && !writes_to_pipe(output) && !reads_from_terminal(line))
		progress_bar_start(&progress_bar, line->command, job);
	rc = sherd_job_run(job, err);
	seconds = progress_bar_stop(&progress_bar);
	unregister_job();
	if (rc == 0 && !line->quiet && isatty(STDERR_FILENO))
		print_summary(job, line, seconds);
	return rc;
}

static int build_and_run(struct sherd_job *job, const struct command_line *line,
			 struct sherd_error *err)
{
	int rc = build_job(job, line, err);
	const char *plan;

	if (rc < 0)
		return rc;
	if (line->json)
		return set_error(err, SHERD_USAGE,
				 "--json applies only to ls and info (--to jsonl builds JSON)");
	if (line->run_commands)
		return set_error(err, SHERD_USAGE, "--run-commands applies only to repair");
	sherd_job_on_note(job, print_notice, nullptr);
	if (!line->explain)
		return run_with_progress(job, line, err);
	rc = (line->verbose ? sherd_job_explain_verbose : sherd_job_explain)(job, &plan, err);
	(void)fputs(rc < 0 ? "" : plan, stdout);
	return rc;
}

int run_job(const struct command_line *line, struct sherd_error *err)
{
	struct sherd_job *job = sherd_job_new();
	int rc =
		job ? build_and_run(job, line, err) : set_error(err, SHERD_FAILED, "out of memory");

	sherd_job_free(job);
	return rc;
}
