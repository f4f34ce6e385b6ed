/* Sorted runs of records, stored consecutively in a spillable buffer, and their k-way merge. */
#ifndef SHERD_EXCHANGE_SORTED_RUN_H
#define SHERD_EXCHANGE_SORTED_RUN_H

#include "data/udf_adapter.h"
#include "exchange/merge_sort.h"
#include "io/spillable_buffer.h"

constexpr int MERGE_FAN_IN_MAX = 32;
constexpr size_t RUN_BUFFER_BYTES = 64 * KIB; /* Size of one read or write. */
constexpr int RUN_SIZE_BYTES = 4;	      /* Size of the length prefix of each record. */

/* Precedes each run, so that no in-memory table grows with the number of runs. */
struct run_header {
	uint64_t bytes; /* Size of the run without this header. */
	/* Size of the largest record, including its length prefix. */
	uint64_t max_record_bytes;
};

struct record_order {
	struct comparator comparator;
	struct record_terminator ending;
};

static inline int ordering_compare(const struct record_order *ordering, struct slice a,
				   struct slice b)
{
	return ordering->comparator.call(ordering->comparator.state,
					 make_udf_record(ordering->ending, a),
					 make_udf_record(ordering->ending, b));
}

struct run_cursor {
	uint64_t offset, end; /* Unread byte range of the run in `storage`. */
	char *buffer;
	size_t buffer_size;
	struct slice remaining; /* Buffered bytes after `record`. */
	struct slice record;	/* Current record; `data` is nullptr at the end of the run. */
};

struct run_merge {
	const struct record_order *ordering;
	const struct spillable_buffer *storage;
	size_t count;
	struct run_header header; /* Header of the merged run. */
	size_t buffer_size;	  /* Total size of the cursors' read buffers. */
	struct run_cursor cursors[MERGE_FAN_IN_MAX];
	/* Tournament tree: node i holds the winner of nodes 2i and 2i + 1; the runs are leaves. */
	uint8_t winners[2 * MERGE_FAN_IN_MAX];
};

/*
 * Selects the runs from `*offset` whose read buffers fit in `memory`, but at least two if two
 * remain. Advances `*offset` past them.
 */
int run_merge_plan(struct run_merge *merge, const struct record_order *ordering,
		   const struct spillable_buffer *storage, uint64_t *offset, size_t memory,
		   struct sherd_error *err);

/* `buffer` must have merge->buffer_size bytes, plus BUFFER_PADDING. */
int run_merge_start(struct run_merge *merge, char *buffer, struct sherd_error *err);

/* Returns the smallest record, preferring the earliest run. Its `data` is nullptr at the end. */
static inline struct slice run_merge_peek(const struct run_merge *merge)
{
	return merge->cursors[merge->winners[1]].record;
}

/* Consumes the record that run_merge_peek() returned, which invalidates its bytes. */
int run_merge_advance(struct run_merge *merge, struct sherd_error *err);

/* Writes a run into space that is already reserved in `storage`. */
struct run_writer {
	const struct spillable_buffer *storage;
	uint64_t offset;
	struct buffer *buffer; /* In scratch memory. */
	struct worker *worker;
};

int run_writer_start(struct run_writer *writer, const struct spillable_buffer *storage,
		     uint64_t offset, struct run_header header, struct worker *worker);
int run_writer_add(struct run_writer *writer, struct slice record);
int run_writer_flush(struct run_writer *writer);

#endif
