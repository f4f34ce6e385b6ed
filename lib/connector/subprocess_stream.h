/* A stream of the standard output of a shell command that reads one partition on standard input. */
#ifndef SHERD_CONNECTOR_SUBPROCESS_STREAM_H
#define SHERD_CONNECTOR_SUBPROCESS_STREAM_H

#include "connector/indexed_source.h"
#include "io/stream.h"

struct shell_command {
	const char *text;
	const struct indexed_source *input;
	const char *directory; /* The working directory, or nullptr to inherit the caller's. */
	bool passes_header;
	bool accepted_exit_codes[256];
};

/*
 * Starts `command` on `partition`. The stream ends when the command exits, and fails unless the
 * exit status is 0 or in ok_exits. Closing the stream earlier terminates the command and its
 * descendants.
 */
int subprocess_stream_start(struct stream **out, const struct shell_command *command,
			    uint32_t partition, const struct memory_budget *budget,
			    struct sherd_error *err);

#endif
