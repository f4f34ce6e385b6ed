/* The commands that inspect and maintain a store: ls, info, mv, rm, gc, verify and repair. */
#include <stdlib.h>
#include <string.h>

#include "cli.h"
#include "describe.h"
#include "progress_bar.h"

struct store_request {
	const struct command_line *line;
	struct sherd_job *job; /* Holds the options; has no steps. */
	const char *store;
	const char **names;
	size_t count;
	bool overwrite;
};

static int run_ls(const struct store_request *request, struct sherd_error *err)
{
	return (request->line->json ? print_listing_json : print_listing)(request->store, err);
}

static int run_info(const struct store_request *request, struct sherd_error *err)
{
	return sherd_store_describe(request->store, request->names[0],
				    request->line->json ? print_info_json : print_info, nullptr,
				    err);
}

static int run_mv(const struct store_request *request, struct sherd_error *err)
{
	return sherd_store_rename(request->store, request->names[0], request->names[1],
				  request->overwrite, err);
}

static int run_rm(const struct store_request *request, struct sherd_error *err)
{
	return sherd_store_remove(request->store, request->names, request->count, err);
}

static int run_gc(const struct store_request *request, struct sherd_error *err)
{
	uint64_t freed_bytes;
	int rc = sherd_store_collect(request->store, &freed_bytes, err);

	if (rc == 0 && !request->line->quiet)
		(void)fprintf(stderr, "freed %s\n", format_size(freed_bytes).text);
	return rc;
}

static int run_verify(const struct store_request *request, struct sherd_error *err)
{
	int rc = sherd_job_verify(request->job, request->names[0], err);

	if (rc == 0 && !request->line->quiet)
		(void)fputs("no damage found\n", stderr);
	return rc;
}

static int run_repair(const struct store_request *request, struct sherd_error *err)
{
	int rc =
		sherd_job_repair(request->job, request->names[0], request->line->run_commands, err);

	if (rc == 0 && !request->line->quiet)
		(void)fputs("no damage is left\n", stderr);
	return rc;
}

static const struct store_command {
	const char *name;
	size_t min_operands, max_operands;
	const char *operand_usage;
	int (*run)(const struct store_request *request, struct sherd_error *err);
	bool shows_progress;
} commands[] = {
	{ .name = "ls",
	  .min_operands = 0,
	  .max_operands = 0,
	  .operand_usage = "no dataset",
	  .run = run_ls },
	{ .name = "info",
	  .min_operands = 1,
	  .max_operands = 1,
	  .operand_usage = "one @name",
	  .run = run_info },
	{ .name = "mv",
	  .min_operands = 2,
	  .max_operands = 2,
	  .operand_usage = "@old and @new",
	  .run = run_mv },
	{ .name = "rm",
	  .min_operands = 1,
	  .max_operands = SIZE_MAX,
	  .operand_usage = "one @name or more",
	  .run = run_rm },
	{ .name = "gc",
	  .min_operands = 0,
	  .max_operands = 0,
	  .operand_usage = "no dataset",
	  .run = run_gc,
	  .shows_progress = true },
	{ .name = "verify",
	  .min_operands = 0,
	  .max_operands = 1,
	  .operand_usage = "one @name or none",
	  .run = run_verify,
	  .shows_progress = true },
	{ .name = "repair",
	  .min_operands = 0,
	  .max_operands = 1,
	  .operand_usage = "one @name or none",
	  .run = run_repair,
	  .shows_progress = true },
};

static const struct store_command *find_store_command(const char *name)
{
	for (size_t i = 0; i < COUNT_OF(commands); i++)
		if (!strcmp(commands[i].name, name))
			return &commands[i];
	return nullptr;
}

/* Scripts pass these options to every command, so they are accepted even if they have no effect. */
static bool is_common_option(const char *option)
{
	static const char *const options[] = { "threads", "memory",	  "tmp",    "executor",
					       "nodes",	  "slurm-option", "worker", "block-size" };

	for (size_t i = 0; i < COUNT_OF(options); i++)
		if (!strcmp(option, options[i]))
			return true;
	return false;
}

static int parse_request(struct store_request *request, const struct store_command *command,
			 struct sherd_error *err)
{
	const struct command_line *line = request->line;
	bool has_invalid_operand = false;
	int rc = 0;

	if (line->explain)
		return set_error(err, SHERD_USAGE, "%s takes no --explain", command->name);
	for (const struct job_argument *argument = line->arguments;
	     argument < line->arguments + line->count && rc == 0; argument++) {
		if (!argument->option) {
			has_invalid_operand |= argument->value[0] != '@';
			request->names[request->count++] = argument->value + 1;
		} else if (!strcmp(argument->option, "store")) {
			request->store = argument->value;
		} else if (!strcmp(argument->option, "overwrite")) {
			request->overwrite = true;
		} else if (!is_common_option(argument->option)) {
			return set_error(err, SHERD_USAGE, "%s takes no --%s", command->name,
					 argument->option);
		}
		if (argument->option)
			rc = sherd_job_set(request->job, argument->option, argument->value, err);
	}
	if (rc < 0)
		return rc;
	if (has_invalid_operand || request->count < command->min_operands ||
	    request->count > command->max_operands)
		return set_error(err, SHERD_USAGE, "%s takes %s", command->name,
				 command->operand_usage);
	return 0;
}

int run_store_command(const struct command_line *line, struct sherd_error *err)
{
	const struct store_command *command = find_store_command(line->command);
	struct store_request request = { .line = line,
					 .job = sherd_job_new(),
					 .names = calloc(line->count + 1, sizeof(char *)) };
	struct progress_bar progress_bar = {};
	int rc;

	if (request.job && request.names) {
		sherd_job_on_note(request.job, print_notice, nullptr);
		rc = parse_request(&request, command, err);
	} else {
		rc = set_error(err, SHERD_FAILED, "out of memory");
	}
	if (rc == 0 && command->shows_progress && !line->quiet)
		progress_bar_start(&progress_bar, command->name, request.job);
	if (rc == 0)
		rc = command->run(&request, err);
	(void)progress_bar_stop(&progress_bar);
	sherd_job_free(request.job);
	free((void *)request.names);
	return rc;
}
