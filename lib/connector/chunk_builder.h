/* Splits a batch into chunks, the units in which records are stored and indexed. */
#ifndef SHERD_CONNECTOR_CHUNK_BUILDER_H
#define SHERD_CONNECTOR_CHUNK_BUILDER_H

#include "data/batch.h"

struct chunk_bytes {
	struct chunk chunk;
	struct slice bytes;
};

struct chunk_list {
	/* Allocated in scratch memory. The bytes of consecutive items are contiguous. */
	struct chunk_bytes *items;
	size_t count;
};

/*
 * If `preserves_input` is true and the batch is unmodified, the chunks hold the input's exact
 * bytes, including blank lines. Otherwise the records are packed into chunks of about BATCH_BYTES.
 */
int split_into_chunks(struct chunk_list *out, const struct batch *batch, bool preserves_input,
		      struct worker *worker);

#endif
