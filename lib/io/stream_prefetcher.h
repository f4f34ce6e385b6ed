/*
 * Reads several streams concurrently on background threads, for one consumer that reads them in
 * order. Prefetching of later streams pauses at the memory limit; the consumer's current stream is
 * exempt from that limit.
 */
#ifndef SHERD_IO_STREAM_PREFETCHER_H
#define SHERD_IO_STREAM_PREFETCHER_H

#include "io/stream.h"

struct stream_prefetcher;

struct prefetcher_config {
	/*
	 * Called on a prefetch thread. Sets `*stream` to nullptr if input `number` has no stream.
	 */
	int (*open)(void *state, size_t number, struct worker *worker, struct stream **stream);
	void *state;
	size_t stream_count;
	unsigned thread_count;
	size_t memory_limit;
};

/* Starts prefetching immediately. Releasing the context's arena stops the prefetcher. */
int stream_prefetcher_start(struct stream_prefetcher **out, const struct prefetcher_config *config,
			    struct exec_context *context, struct sherd_error *err);

/* Joins the threads, closes the open streams and frees the buffers. */
void stream_prefetcher_stop(struct stream_prefetcher *prefetcher);

/* Blocks the prefetch thread that owns `worker` until the consumer has reached its stream. */
int stream_prefetcher_wait_until_current(struct worker *worker, struct sherd_error *err);

/*
 * Opens the consumer's side of stream `number`. All earlier streams must have been read to the end.
 */
int stream_prefetcher_open_stream(struct stream_prefetcher *prefetcher, size_t number,
				  const char *name, struct stream **out, struct sherd_error *err);

#endif
