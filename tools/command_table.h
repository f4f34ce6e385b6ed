/* All commands and options, for the parser, --help, the manual pages and shell completion. */
#ifndef SHERD_TOOLS_COMMAND_TABLE_H
#define SHERD_TOOLS_COMMAND_TABLE_H

#include "sherd.h"

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

#define PROGRAM_USAGE "COMMAND [OPTION...] [INPUT...] [then COMMAND ...]... [-o OUTPUT]"
#define PROGRAM_SUMMARY "Blocks, partitions and shuffles for big record files"
#define ABOUT_INPUTS "An INPUT is @name, a file, a directory, or - for standard input, the default."

/* Each function that takes an index returns nullptr past the last entry. */

/* The steps, and then the store commands. */
const struct sherd_step_info *get_command(size_t index);
/* Returns nullptr if there is no such command. */
const struct sherd_step_info *find_command(const char *name);
/* A store command is not a step, so it cannot be chained. */
bool is_store_command(const struct sherd_step_info *command);

const struct sherd_option_info *get_command_option(const struct sherd_step_info *command,
						   size_t index);
const struct sherd_option_info *get_shared_option(size_t index);
/* The options of `command`, which may be nullptr, and then the shared ones. */
const struct sherd_option_info *get_accepted_option(const struct sherd_step_info *command,
						    size_t index);

/* Sets `*current` to `group`, and returns true if that changed it and so needs a heading. */
bool enter_group(const char **current, const char *group);

struct option_help {
	char title[48]; /* Such as "-k, --key KEY". */
	char text[400]; /* The choices, if there are any, and the description. */
};

struct option_help format_option_help(const struct sherd_option_info *option);

#endif
