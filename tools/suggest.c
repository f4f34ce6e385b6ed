/* Suggests the closest command, option or dataset name. The library suggests field names. */
#include <string.h>

#include "cli.h"

constexpr int NAMES_MAX = 64;

int fail_unknown_command(const char *input, struct sherd_error *err)
{
	const char *names[NAMES_MAX], *suggestion;
	size_t count = 0;

	for (; count < NAMES_MAX && get_command(count); count++)
		names[count] = get_command(count)->name;
	suggestion = sherd_nearest(input, names, count);
	if (suggestion)
		return set_error(err, SHERD_USAGE, "there is no command \"%s\" (did you mean %s?)",
				 input, suggestion);
	return set_error(err, SHERD_USAGE, "there is no command \"%s\" (sherd --help lists them)",
			 input);
}

int fail_unknown_long_option(const char *input, const char *command, struct sherd_error *err)
{
	const struct sherd_step_info *entry = command ? find_command(command) : nullptr;
	const char *names[NAMES_MAX], *suggestion;
	char name[SHERD_MESSAGE_MAX];
	size_t count = 0;

	for (; count < NAMES_MAX && get_accepted_option(entry, count); count++)
		names[count] = get_accepted_option(entry, count)->name;
	(void)snprintf(name, sizeof name, "%.*s", (int)strcspn(input + 2, "="), input + 2);
	suggestion = sherd_nearest(name, names, count);
	for (size_t i = 0; i < count && !suggestion && *name; i++)
		if (!strncmp(names[i], name, strlen(name)))
			suggestion = names[i];
	if (suggestion)
		return set_error(err, SHERD_USAGE, "there is no option --%s (did you mean --%s?)",
				 name, suggestion);
	return set_error(err, SHERD_USAGE, "there is no option --%s (sherd %s%s--help lists them)",
			 name, entry ? entry->name : "", entry ? " " : "");
}

struct dataset_search {
	const char *input;
	char nearest[SHERD_MESSAGE_MAX];
};

static int update_nearest_dataset(void *state, const struct sherd_dataset *dataset,
				  struct sherd_error *)
{
	struct dataset_search *search = state;
	const char *candidates[] = { search->nearest, dataset->name };

	if (sherd_nearest(search->input, candidates, COUNT_OF(candidates)) == dataset->name)
		(void)snprintf(search->nearest, sizeof search->nearest, "%s", dataset->name);
	return 0;
}

static bool reports_missing_dataset(const struct sherd_error *err, const char *dataset)
{
	char fragment[SHERD_MESSAGE_MAX];

	(void)snprintf(fragment, sizeof fragment, "there is no dataset %s in ", dataset);
	return strstr(err->message, fragment);
}

void suggest_dataset(const struct command_line *line, struct sherd_error *err)
{
	struct dataset_search search = {};
	struct sherd_error ignored;

	for (const struct job_argument *argument = line->arguments;
	     argument < line->arguments + line->count; argument++)
		if (!argument->option && argument->value[0] == '@' &&
		    reports_missing_dataset(err, argument->value))
			search.input = argument->value + 1;
	if (search.input)
		(void)sherd_store_describe(get_last_option_value(line, "store"), nullptr,
					   update_nearest_dataset, &search, &ignored);
	if (*search.nearest)
		(void)set_error(err, 0, "%s (did you mean @%s?)", err->message, search.nearest);
}
