/* Parses the command line into arguments. The library defines and validates step options. */
#include <assert.h>
#include <getopt.h>
#include <stdlib.h>
#include <string.h>

#include "cli.h"

constexpr int OPTIONS_MAX = 256;
constexpr int OPERAND_CODE = 1;
constexpr int FIRST_LONG_OPTION_CODE = 256;

struct option_table {
	struct option options[OPTIONS_MAX];
	size_t count;
	char short_options[2 * OPTIONS_MAX];
};

static void add_option(struct option_table *table, const struct sherd_option_info *option)
{
	size_t length = strlen(table->short_options);

	for (size_t i = 0; i < table->count; i++)
		if (!strcmp(table->options[i].name, option->name))
			return;
	assert(table->count + 1 < OPTIONS_MAX);
	table->options[table->count] = (struct option){
		.name = option->name,
		.has_arg = option->value_name ? required_argument : no_argument,
		.flag = nullptr,
		.val = option->letter ? option->letter : FIRST_LONG_OPTION_CODE + (int)table->count,
	};
	table->count++;
	table->short_options[length] = option->letter;
	if (option->letter && option->value_name)
		table->short_options[length + 1] = ':';
}

static void add_argument(struct command_line *line, struct job_argument argument)
{
	const struct {
		const char *name;
		bool *value;
	} flags[] = { { "help", &line->help },
		      { "version", &line->version },
		      { "explain", &line->explain },
		      { "verbose", &line->verbose },
		      { "quiet", &line->quiet },
		      { "json", &line->json },
		      { "run-commands", &line->run_commands } };

	for (size_t i = 0; argument.option && i < COUNT_OF(flags); i++) {
		if (!strcmp(argument.option, flags[i].name)) {
			*flags[i].value = true;
			return;
		}
	}
	if (!argument.option && !line->command)
		line->command = argument.value;
	else
		line->arguments[line->count++] = argument;
}

static int fail_invalid_option(int code, const char *argument, struct sherd_error *err)
{
	if (code == ':')
		return set_error(err, SHERD_USAGE, "%s needs a value", argument);
	if (strncmp(argument, "--", 2) != 0)
		return set_error(err, SHERD_USAGE, "there is no option -%c", optopt);
	return set_error(err, SHERD_USAGE, "%s: the option takes no value", argument);
}

/* getopt_long() accepts abbreviations, whose meaning would change as options are added. */
static bool is_unknown_long_option(const struct option_table *table, const char *argument)
{
	size_t length = strcspn(argument, "=");

	if (strncmp(argument, "--", 2) != 0)
		return false;
	for (const struct option *option = table->options; option->name; option++)
		if (strlen(option->name) == length - 2 &&
		    !strncmp(option->name, argument + 2, length - 2))
			return false;
	return true;
}

int parse_command_line(struct command_line *line, int argc, char **argv, struct sherd_error *err)
{
	/* "-" returns operands in order, and ":" suppresses getopt's own messages. */
	struct option_table table = { .short_options = "-:" };
	const struct sherd_step_info *command;
	size_t capacity = 1;
	int code;

	for (int i = 0; i < argc; i++)
		capacity += argv[i][0] == '-' ? strlen(argv[i]) : 1;
	*line = (struct command_line){ .arguments = calloc(capacity, sizeof *line->arguments) };
	if (!line->arguments)
		return set_error(err, SHERD_FAILED, "out of memory");
	for (size_t i = 0; get_shared_option(i); i++)
		add_option(&table, get_shared_option(i));
	for (size_t c = 0; (command = get_command(c)); c++)
		for (size_t i = 0; get_command_option(command, i); i++)
			add_option(&table, get_command_option(command, i));
	for (int index = optind;
	     (code = getopt_long(argc, argv, table.short_options, table.options, nullptr)) != -1;
	     index = optind) {
		const struct option *found = table.options;

		if (is_unknown_long_option(&table, argv[index]))
			return fail_unknown_long_option(argv[index], get_last_command(line), err);
		if (code == '?' || code == ':')
			return fail_invalid_option(code, argv[index], err);
		while (found->name && found->val != code)
			found++;
		add_argument(line,
			     (struct job_argument){ .option = found->name,
						    .value = code == OPERAND_CODE || found->has_arg
								     ? optarg
								     : nullptr,
						    .is_literal = false });
	}
	if (line->verbose && !line->explain && !line->help)
		return set_error(err, SHERD_USAGE, "--verbose needs --explain");
	while (optind < argc)
		add_argument(line, (struct job_argument){ .option = nullptr,
							  .value = argv[optind++],
							  .is_literal = true });
	return 0;
}
