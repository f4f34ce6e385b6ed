/* Queries on a parsed command line. */
#include <string.h>

#include "cli.h"

bool is_then_keyword(const struct job_argument *argument)
{
	return !argument->option && !argument->is_literal && !strcmp(argument->value, "then");
}

const char *get_last_command(const struct command_line *line)
{
	const char *name = line->command;
	bool expects_command = name && !strcmp(name, "help");

	for (size_t i = 0; i < line->count;
	     expects_command = is_then_keyword(&line->arguments[i++]))
		name = expects_command && !line->arguments[i].option ? line->arguments[i].value
								     : name;
	return name && strcmp(name, "help") != 0 ? name : nullptr;
}

const char *get_last_option_value(const struct command_line *line, const char *option)
{
	const char *value = nullptr;

	for (size_t i = 0; i < line->count; i++)
		if (line->arguments[i].option && !strcmp(line->arguments[i].option, option))
			value = line->arguments[i].value;
	return value;
}
