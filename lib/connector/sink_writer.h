/*
 * What the file sink and the directory sink have in common: writing batches in order, in parallel.
 *
 * Compressed output is divided into frames at multiples of FRAME_BYTES in the records of each file,
 * so its bytes do not depend on batch boundaries. That requires the batches of one file to arrive
 * consecutively. The worker whose batch completes a frame compresses it.
 */
#ifndef SHERD_CONNECTOR_SINK_WRITER_H
#define SHERD_CONNECTOR_SINK_WRITER_H

#include "io/codec.h"
#include "pipeline/pipeline.h"

/* Consecutive bytes of one output file. `label` and `partition` identify the file. */
struct sink_chunk {
	struct slice label;
	uint32_t partition;
	struct slice bytes;
	uint64_t offset;
};

struct sink_writer_type {
	/* Sets chunk->offset. Called for one non-empty chunk at a time, in output order. */
	int (*reserve)(struct physical_operator *op, struct worker *worker,
		       struct sink_chunk *chunk);
	/* Called after `reserve`, concurrently for several chunks. */
	int (*write)(struct physical_operator *op, struct worker *worker,
		     const struct sink_chunk *chunk);
	bool is_partitioned; /* False if all partitions go to one file. */
};

struct sink_writer;

/* `op` is the sink operator, whose ordered section the writer uses. */
int sink_writer_new(struct sink_writer **out, const struct sink_writer_type *type,
		    struct physical_operator *op, enum codec codec, struct exec_context *context,
		    struct sherd_error *err);

/* Replaces `*header` with the bytes that start each file, allocated in the job's arena. */
int sink_writer_encode_header(struct sink_writer *writer, struct worker *worker,
			      struct slice *header);

int sink_writer_push(struct sink_writer *writer, struct worker *worker, const struct batch *batch);

/* Writes the last, incomplete frame. Call after the last batch. */
int sink_writer_flush(struct sink_writer *writer, struct worker *worker);

#endif
