/* The state that all operators and threads of a job share. */
#ifndef SHERD_BASE_EXEC_CONTEXT_H
#define SHERD_BASE_EXEC_CONTEXT_H

#include <stdatomic.h>

#include "base/arena.h"
#include "base/memory_account.h"
#include "base/progress.h"

struct worker;

typedef int write_rejects_fn(void *state, struct worker *worker);

/* The planned memory of a job's decoders, in bytes. See io/decoder_memory.h. */
struct decoder_budget {
	size_t source_limit;   /* Maximum that one source may plan for quotas and read-ahead. */
	size_t planned_bytes;  /* Sum of the plans of all sources. */
	unsigned source_count; /* Sources that can be open at the same time. */
	atomic_size_t largest_bytes; /* Largest decoder known from a file's first frame. */
};

struct exec_context {
	struct arena arena; /* Only the planning thread may use it. */
	struct memory_budget budget;
	struct memory_account memory_account;
	struct decoder_budget decoders;
	const char *spill_directory;
	/* The working directory of subprocesses; nullptr to inherit it. */
	const char *command_directory;
	atomic_bool cancelled;
	struct progress progress;
	/* Number of parallel regions started; it makes sequence numbers unique. */
	atomic_uint_fast64_t region_count;
	/* Number of skipped CSV rows that contain only separators. */
	atomic_uint_fast64_t empty_row_count;
	struct {
		uint64_t input; /* Estimated input size in bytes. */
		atomic_uint_fast64_t written, eviction_ns;
	} io_hints; /* See io/io_hints.h. */

	/*
	 * Writes the rejected records of a worker's morsel. If nullptr, a bad record is an error.
	 */
	write_rejects_fn *write_rejects;
	void *reject_state;
	/* If true, quoting errors are only counted, and a later pass reports them. */
	bool defers_syntax_errors;
	atomic_uint_fast64_t deferred_error_count;

	sherd_note_fn *note;
	void *note_state;
};

/* Calls memory_budget_init() and sets the limits of the memory account. */
void exec_context_init_memory(struct exec_context *context, size_t memory, unsigned threads);

/* Passes a formatted notice to the `note` callback, if there is one. */
PRINTF_LIKE(2, 3)
void exec_context_notify(const struct exec_context *context, const char *format, ...);

#endif
