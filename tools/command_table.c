/* Combines the library's steps and options with the commands and options of the program. */
#include "command_table.h"

#include <stdio.h>
#include <string.h>

#define GROUP_STORE "The store"
#define GROUP_PROGRAM "Information"

static const struct sherd_option_info json_option = { .name = "json", .help = "print JSON" };
static const struct sherd_option_info run_commands_option = {
	.name = "run-commands", .help = "allow the commands of map steps to run again"
};

static const struct sherd_option_info program_options[] = {
	{ .name = "explain", .help = "print the plan, and run nothing", .group = GROUP_PROGRAM },
	{ .name = "verbose",
	  .help = "with --explain, also print the physical plan",
	  .group = GROUP_PROGRAM },
	{ .name = "quiet",
	  .letter = 'q',
	  .help = "no progress and no summary",
	  .group = GROUP_PROGRAM },
	{ .name = "help",
	  .letter = 'h',
	  .help = "describe a command, or list them all",
	  .group = GROUP_PROGRAM },
	{ .name = "version", .help = "print the version", .group = GROUP_PROGRAM },
};

static const struct store_command {
	struct sherd_step_info info;
	const struct sherd_option_info *option;
} store_commands[] = {
	{ .info = { .name = "ls",
		    .group = GROUP_STORE,
		    .usage = "",
		    .summary = "List the datasets",
		    .description = "They are listed in byte order of their names.",
		    .example = "ls" },
	  .option = &json_option },
	{ .info = { .name = "info",
		    .group = GROUP_STORE,
		    .usage = "@name",
		    .summary = "Show a dataset's blocks, partitions, skew and lineage",
		    .description = "Many blocks or partitions are summarised; --json has them all.",
		    .example = "info @logs",
		    .completions = SHERD_COMPLETE_DATASETS },
	  .option = &json_option },
	{ .info = { .name = "mv",
		    .group = GROUP_STORE,
		    .usage = "@old @new",
		    .summary = "Rename a dataset",
		    .description = "Replacing @new needs --overwrite.",
		    .example = "mv @logs @logs-2026",
		    .completions = SHERD_COMPLETE_DATASETS } },
	{ .info = { .name = "rm",
		    .group = GROUP_STORE,
		    .usage = "@name...",
		    .summary = "Remove datasets",
		    .description =
			    "Data that another dataset shares, or a running command reads, stays.",
		    .example = "rm @by-user @use",
		    .completions = SHERD_COMPLETE_DATASETS } },
	{ .info = { .name = "gc",
		    .group = GROUP_STORE,
		    .usage = "",
		    .summary = "Delete the data that nothing uses",
		    .description = "Unless a job is running, it also deletes unfinished jobs, "
				   "which then cannot resume.",
		    .example = "gc" } },
	{ .info = { .name = "verify",
		    .group = GROUP_STORE,
		    .usage = "[@name]",
		    .summary = "Check every stored byte",
		    .description = "It names each damaged file and partition, and then exits with "
				   "status 3.",
		    .example = "verify @logs",
		    .completions = SHERD_COMPLETE_DATASETS } },
	{ .info = { .name = "repair",
		    .group = GROUP_STORE,
		    .usage = "[@name]",
		    .summary = "Rebuild the catalog, and recompute damaged datasets",
		    .description = "A dataset's sources must still exist. Only a result that "
				   "matches the recorded checksums is accepted.",
		    .example = "repair @by-user",
		    .completions = SHERD_COMPLETE_DATASETS },
	  .option = &run_commands_option },
};

const struct sherd_step_info *get_command(size_t index)
{
	size_t step_count = 0;

	while (sherd_step_info_at(step_count))
		step_count++;
	if (index < step_count)
		return sherd_step_info_at(index);
	index -= step_count;
	return index < COUNT_OF(store_commands) ? &store_commands[index].info : nullptr;
}

const struct sherd_step_info *find_command(const char *name)
{
	for (size_t i = 0; get_command(i); i++)
		if (!strcmp(get_command(i)->name, name))
			return get_command(i);
	return nullptr;
}

bool is_store_command(const struct sherd_step_info *command)
{
	return !strcmp(command->group, GROUP_STORE);
}

const struct sherd_option_info *get_command_option(const struct sherd_step_info *command,
						   size_t index)
{
	if (is_store_command(command))
		return index ? nullptr : ((const struct store_command *)command)->option;
	return sherd_option_info_at(command->name, index);
}

const struct sherd_option_info *get_shared_option(size_t index)
{
	size_t job_option_count = 0;

	while (sherd_option_info_at(nullptr, job_option_count))
		job_option_count++;
	if (index < job_option_count)
		return sherd_option_info_at(nullptr, index);
	index -= job_option_count;
	return index < COUNT_OF(program_options) ? &program_options[index] : nullptr;
}

const struct sherd_option_info *get_accepted_option(const struct sherd_step_info *command,
						    size_t index)
{
	size_t own_count = 0;

	while (command && get_command_option(command, own_count))
		own_count++;
	return index < own_count ? get_command_option(command, index)
				 : get_shared_option(index - own_count);
}

bool enter_group(const char **current, const char *group)
{
	bool is_new = !*current || strcmp(*current, group) != 0;

	*current = group;
	return is_new;
}

static void append_text(struct option_help *help, const char *separator, const char *text)
{
	size_t length = strlen(help->text);

	(void)snprintf(help->text + length, sizeof help->text - length, "%s%s",
		       length ? separator : "", text);
}

struct option_help format_option_help(const struct sherd_option_info *option)
{
	const char short_form[] = { '-', option->letter, ',', ' ', '\0' };
	struct option_help help = {};

	(void)snprintf(help.title, sizeof help.title, "%s--%s%s%s",
		       option->letter ? short_form : "", option->name,
		       option->value_name ? " " : "", option->value_name ? option->value_name : "");
	for (const char *const *choice = option->choices; choice && *choice; choice++)
		append_text(&help, choice[1] ? ", " : " or ", *choice);
	append_text(&help, " ", option->help);
	return help;
}
