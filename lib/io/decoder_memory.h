/*
 * Accounts for decoders in --memory.
 *
 * Each source gives its concurrent decoders equal quotas, so a large window reduces their number.
 * What a decoder needs beyond its quota comes from the memory account's headroom_pool.
 * Only the decoder of the input that is being consumed may use that, so none waits for a later one.
 */
#ifndef SHERD_IO_DECODER_MEMORY_H
#define SHERD_IO_DECODER_MEMORY_H

#include "io/input_file.h"

struct decoder_plan {
	unsigned prefetch_threads; /* 0 if the workers decode as they read. */
	size_t read_ahead_bytes;
	size_t quota; /* Bytes for each concurrent decoder. */
};

/* Sizes the decoders for `count` inputs, and adds their memory to context->decoders. */
int decoder_plan_init(struct decoder_plan *plan, const struct input_file *inputs, size_t count,
		      struct exec_context *context, struct sherd_error *err);

/* One decoder's memory. */
struct decoder_memory {
	struct exec_context *context;
	struct worker *prefetcher; /* The prefetch thread that runs the decoder, or nullptr. */
	size_t quota;
	struct memory_reservation headroom; /* The bytes beyond the quota. */
};

/* Raises the reservation to `bytes` in total. `name` is the input's, for the error message. */
int decoder_memory_reserve(struct decoder_memory *memory, size_t bytes, const char *name,
			   struct sherd_error *err);
void decoder_memory_release(struct decoder_memory *memory);

/* Fails if running decoders exceed the headroom. Call after memory_account_set_limits(). */
int decoder_memory_check_limit(const struct exec_context *context, struct sherd_error *err);

#endif
