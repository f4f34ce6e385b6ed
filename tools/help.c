/* Prints --help. */
#include <string.h>

#include "cli.h"

constexpr int HELP_COLUMNS = 79;
constexpr int TITLE_COLUMNS = 25;

/* Word-wraps `text`, indenting each new line by `indent`. The cursor must be at column `indent`. */
static void print_wrapped(FILE *stream, int indent, const char *text)
{
	for (int column = indent; *text; text += strspn(text, " ")) {
		int length = (int)strcspn(text, " ");

		if (column > indent && column + 1 + length > HELP_COLUMNS) {
			(void)fprintf(stream, "\n%*s", indent, "");
			column = indent;
		}
		column += fprintf(stream, "%s%.*s", column > indent ? " " : "", length, text);
		text += length;
	}
	(void)fputc('\n', stream);
}

static void print_option(FILE *stream, const struct sherd_option_info *option)
{
	struct option_help help = format_option_help(option);

	(void)fprintf(stream, "  %-*s", TITLE_COLUMNS - 2, help.title);
	print_wrapped(stream, TITLE_COLUMNS, help.text);
}

static void print_command_help(FILE *stream, const struct sherd_step_info *command)
{
	(void)fprintf(stream, "Usage: sherd %s [OPTION...]%s%s\n%s.\n\n", command->name,
		      *command->usage ? " " : "", command->usage, command->summary);
	print_wrapped(stream, 0, command->description);
	if (get_command_option(command, 0))
		(void)fputs("\nOptions:\n", stream);
	for (size_t i = 0; get_command_option(command, i); i++)
		print_option(stream, get_command_option(command, i));
	(void)fprintf(stream,
		      "\nExample:\n  sherd %s\n\n"
		      "sherd --help has the options that commands share.\n",
		      command->example);
}

static void print_overview(FILE *stream)
{
	const struct sherd_option_info *option;
	const struct sherd_step_info *command;
	const char *group = nullptr;

	(void)fputs("Usage: sherd " PROGRAM_USAGE "\n" PROGRAM_SUMMARY ".\n", stream);
	for (size_t i = 0; (command = get_command(i)); i++) {
		if (enter_group(&group, command->group))
			(void)fprintf(stream, "\n%s:\n", group);
		(void)fprintf(stream, "  %-13s%s\n", command->name, command->summary);
	}
	(void)fputs("\n" ABOUT_INPUTS "\nThese options may appear anywhere on the line.\n", stream);
	for (size_t i = 0; (option = get_shared_option(i)); i++) {
		if (enter_group(&group, option->group))
			(void)fprintf(stream, "\n%s:\n", group);
		print_option(stream, option);
	}
	(void)fputs("\nsherd COMMAND --help has its options and an example.\n", stream);
}

void print_help(FILE *stream, const struct sherd_step_info *command)
{
	if (command)
		print_command_help(stream, command);
	else
		print_overview(stream);
}
