/*
 * `sherd complete ARGUMENT...` prints shell completions for the last argument: one candidate per
 * line, optionally followed by a tab and a description. The lines ":files" and ":folders" ask the
 * shell to add file or directory names.
 */
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "cli.h"

/* Parser state after all arguments but the last. */
struct parse_state {
	const struct sherd_step_info *command;
	/* The option whose value is the next argument, or nullptr. */
	const struct sherd_option_info *pending_option;
	const char *store;
	bool expects_command, is_after_then, is_after_dashes;
};

static bool starts_with(const char *text, const char *prefix)
{
	return !strncmp(text, prefix, strlen(prefix));
}

/* The argument to complete. Candidates follow its first prefix_length bytes, such as "--by=". */
struct completion_target {
	const char *argument;
	int prefix_length;
};

static void print_candidate(const struct completion_target *target, const char *sigil,
			    const char *name, const char *text)
{
	char candidate[SHERD_MESSAGE_MAX];

	(void)snprintf(candidate, sizeof candidate, "%.*s%s%s", target->prefix_length,
		       target->argument, sigil, name);
	if (starts_with(candidate, target->argument))
		(void)printf("%s%s%s\n", candidate, text ? "\t" : "", text ? text : "");
}

static int print_dataset_candidate(void *target, const struct sherd_dataset *dataset,
				   struct sherd_error *)
{
	print_candidate(target, "@", dataset->name, nullptr);
	return 0;
}

static void print_path_candidates(struct completion_target *target, unsigned completions,
				  const char *store)
{
	const char *partial_value = target->argument + target->prefix_length,
		   *home = getenv("HOME");
	struct sherd_error ignored;
	char expanded[PATH_MAX];

	/* The shell passes the arguments without tilde expansion. */
	if (store && home && starts_with(store, "~/")) {
		(void)snprintf(expanded, sizeof expanded, "%s%s", home, store + 1);
		store = expanded;
	}
	if (completions & SHERD_COMPLETE_DATASETS &&
	    (*partial_value == '@' || !(completions & SHERD_COMPLETE_FILES)))
		(void)sherd_store_describe(store, nullptr, print_dataset_candidate, target,
					   &ignored);
	else if (completions & (SHERD_COMPLETE_FILES | SHERD_COMPLETE_DIRECTORIES))
		(void)puts(completions & SHERD_COMPLETE_FILES ? ":files" : ":folders");
}

/* Accepts "--name", "--name=value" or "-x". Returns nullptr for an unknown option. */
static const struct sherd_option_info *find_option(const struct sherd_step_info *command,
						   const char *argument)
{
	size_t length = strcspn(argument, "=");
	const struct sherd_option_info *option;

	for (size_t i = 0; (option = get_accepted_option(command, i)); i++) {
		if (argument[1] == '-' ? length == 2 + strlen(option->name) &&
						 starts_with(argument + 2, option->name)
				       : argument[1] == option->letter && !argument[2])
			break;
	}
	return option;
}

static bool is_option(const struct parse_state *state, const char *argument)
{
	return !state->pending_option && !state->is_after_dashes && argument[0] == '-' &&
	       argument[1];
}

static void consume_argument(struct parse_state *state, const char *argument)
{
	if (state->pending_option) {
		state->store =
			!strcmp(state->pending_option->name, "store") ? argument : state->store;
		state->pending_option = nullptr;
	} else if (is_option(state, argument)) {
		const struct sherd_option_info *option = find_option(state->command, argument);

		state->is_after_dashes = !strcmp(argument, "--");
		state->pending_option = option && option->value_name ? option : nullptr;
		if (state->pending_option && strchr(argument, '='))
			consume_argument(state, strchr(argument, '=') + 1);
	} else if (state->expects_command) {
		state->command = find_command(argument);
		state->expects_command = !strcmp(argument, "help");
	} else if (!state->is_after_dashes && !strcmp(argument, "then")) {
		state->expects_command = state->is_after_then = true;
	}
}

static void print_command_candidates(const struct completion_target *target, bool steps_only)
{
	const struct sherd_step_info *command;

	for (size_t i = 0; (command = get_command(i)); i++)
		if (!steps_only || !is_store_command(command))
			print_candidate(target, "", command->name, command->summary);
}

void print_completions(char *const *arguments, int count)
{
	struct completion_target target = { .argument = count ? arguments[count - 1] : "" };
	struct parse_state state = { .expects_command = true };
	const struct sherd_option_info *option;

	for (int i = 0; i < count - 1; i++)
		consume_argument(&state, arguments[i]);
	if (is_option(&state, target.argument) && strchr(target.argument, '=')) {
		state.pending_option = find_option(state.command, target.argument);
		target.prefix_length = (int)strcspn(target.argument, "=") + 1;
	}
	if (state.pending_option) {
		for (size_t i = 0;
		     state.pending_option->choices && state.pending_option->choices[i]; i++)
			print_candidate(&target, "", state.pending_option->choices[i], nullptr);
		print_path_candidates(&target, state.pending_option->completions, state.store);
	} else if (target.argument[0] == '-' && !state.is_after_dashes) {
		for (size_t i = 0; (option = get_accepted_option(state.command, i)); i++)
			print_candidate(&(struct completion_target){ .argument = target.argument },
					"--", option->name, format_option_help(option).text);
	} else if (state.expects_command) {
		print_command_candidates(&target, state.is_after_then);
	} else if (state.command) {
		/* Require "th", because "t" more likely starts a file name. */
		if (!is_store_command(state.command) && starts_with(target.argument, "th"))
			print_candidate(&target, "", "then", "feed the result to another step");
		print_path_candidates(&target,
				      state.command->completions || is_store_command(state.command)
					      ? state.command->completions
					      : SHERD_COMPLETE_FILES | SHERD_COMPLETE_DATASETS,
				      state.store);
	}
}
