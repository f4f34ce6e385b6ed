/* Build tool that writes sherd.1 and a page for each command into the current directory. */
#include <stdio.h>
#include <stdlib.h>

#include "command_table.h"

static const char description[] =
	".PP\n"
	"A \\fIblock\\fR is how data is stored, and a \\fIpartition\\fR how it is computed on.\n"
	"A \\fInarrow\\fR step keeps its input's partitions, and a \\fIshuffle\\fR step has those\n"
	"of its partitioner.\n"
	"\\fBthen\\fR feeds one step's result to the next.\n"
	"The same input, options and seed give the same records, order and partitions.\n"
	".PP\n"
	"A FIELD is a number from 1, a name in the header, or a JSON path.\n"
	"A SIZE is bytes, or has K, M, G or T for powers of 1,024.\n";

static const char closing_sections[] =
	".SH ENVIRONMENT\n"
	".TP\n.B SHERD_STORE\nThe store, if there is no \\fB\\-\\-store\\fR.\n"
	".TP\n.B TMPDIR\nWhere a job spills if it writes to no store, file or directory.\n"
	".TP\n.B NO_COLOR\nIf it is set and not empty, nothing is coloured.\n"
	".SH EXIT STATUS\n"
	"0 on success, 1 on failure, 2 for a usage error, and 3 if the store is damaged.\n"
	".SH SEE ALSO\n"
	"Each command has a page, such as\n.BR sherd\\-sort (1).\n"
	"The tutorial, the recipes and the full reference are installed as Markdown in\n";

/* Escapes `text` so that roff prints it literally. */
static void write_escaped_text(FILE *stream, const char *text)
{
	if (*text == '.')
		(void)fputs("\\&", stream);
	for (; *text; text++) {
		const char *escape = *text == '\\'   ? "\\e"
				     : *text == '-'  ? "\\-"
				     : *text == '\'' ? "\\(aq"
						     : nullptr;

		(void)(escape ? fputs(escape, stream) : fputc(*text, stream));
	}
}

/* Writes the `roff` template, replacing each % with the next element of `texts`, escaped. */
static void write_roff(FILE *stream, const char *roff, const char *const *texts)
{
	for (; *roff; roff++) {
		if (*roff == '%')
			write_escaped_text(stream, *texts++);
		else
			(void)fputc(*roff, stream);
	}
}

#define WRITE_ROFF(stream, roff, ...) write_roff(stream, roff, (const char *const[]){ __VA_ARGS__ })

static FILE *start_page(const char *name, const char *summary)
{
	char path[64];
	FILE *stream;

	(void)snprintf(path, sizeof path, "%s.1", name);
	stream = fopen(path, "w");
	if (!stream) {
		perror(path);
		exit(EXIT_FAILURE);
	}
	WRITE_ROFF(stream,
		   ".TH % 1 \"\" \"sherd %\" \"User Commands\"\n.nh\n.ad l\n.SH NAME\n% \\- %\n",
		   name, PACKAGE_VERSION, name, summary);
	return stream;
}

static void end_page(FILE *stream)
{
	if (ferror(stream) || fclose(stream)) {
		perror("cannot write a manual page");
		exit(EXIT_FAILURE);
	}
}

static void write_option(FILE *stream, const struct sherd_option_info *option)
{
	struct option_help help = format_option_help(option);

	WRITE_ROFF(stream, ".TP\n\\fB%\\fR\n%\n", help.title, help.text);
}

static void write_command_page(const struct sherd_step_info *command)
{
	char name[32];
	FILE *stream;

	(void)snprintf(name, sizeof name, "sherd-%s", command->name);
	stream = start_page(name, command->summary);
	WRITE_ROFF(stream, ".SH SYNOPSIS\n.B sherd %\n[OPTION...]%%\n.SH DESCRIPTION\n%.\n%\n",
		   command->name, *command->usage ? " " : "", command->usage, command->summary,
		   command->description);
	if (get_command_option(command, 0))
		(void)fputs(".SH OPTIONS\n", stream);
	for (size_t i = 0; get_command_option(command, i); i++)
		write_option(stream, get_command_option(command, i));
	WRITE_ROFF(stream,
		   ".SH EXAMPLE\n.nf\nsherd %\n.fi\n"
		   ".SH SEE ALSO\n.BR sherd (1),\nfor the options that commands share.\n",
		   command->example);
	end_page(stream);
}

static void write_overview_page(const char *docs_directory)
{
	FILE *stream = start_page("sherd", PROGRAM_SUMMARY);
	const struct sherd_option_info *option;
	const struct sherd_step_info *command;
	const char *group = nullptr;

	WRITE_ROFF(stream, ".SH SYNOPSIS\n.B sherd\n%\n.SH DESCRIPTION\n%.\n%\n", PROGRAM_USAGE,
		   PROGRAM_SUMMARY, ABOUT_INPUTS);
	(void)fprintf(stream, "%s.SH COMMANDS\n", description);
	for (size_t i = 0; (command = get_command(i)); i++) {
		if (enter_group(&group, command->group))
			WRITE_ROFF(stream, ".SS %\n", group);
		WRITE_ROFF(stream, ".TP 13\n.B %\n%\n", command->name, command->summary);
	}
	(void)fputs(".SH OPTIONS\nThese may appear anywhere on the line.\n", stream);
	for (size_t i = 0; (option = get_shared_option(i)); i++) {
		if (enter_group(&group, option->group))
			WRITE_ROFF(stream, ".SS %\n", group);
		write_option(stream, option);
	}
	(void)fputs(closing_sections, stream);
	WRITE_ROFF(stream, "\\fI%\\fR.\n", docs_directory);
	end_page(stream);
}

int main(int argc, char **argv)
{
	if (argc != 2) {
		(void)fputs("usage: write-man DOCS_DIRECTORY\n", stderr);
		return EXIT_FAILURE;
	}
	write_overview_page(argv[1]);
	for (size_t i = 0; get_command(i); i++)
		write_command_page(get_command(i));
	return EXIT_SUCCESS;
}
