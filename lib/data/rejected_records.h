/*
 * Collects the bad records of a batch. A reader marks each bad record and continues, then calls
 * rejected_records_resolve(). That fails with the earliest one, or with --bad-records removes them
 * all from the batch, which must then be read again.
 */
#ifndef SHERD_DATA_REJECTED_RECORDS_H
#define SHERD_DATA_REJECTED_RECORDS_H

#include "data/batch.h"

struct rejected_records {
	size_t first_index; /* Index of the first bad record; SIZE_MAX if there is none. */
	char reason[400];
	uint8_t *flags; /* One flag per record with --bad-records; otherwise nullptr. */
};

/* Precedes each record in a worker's `rejected_records` buffer. */
struct rejected_record_header {
	uint64_t position; /* Offset in the morsel's input, used to restore input order. */
	size_t size;
};

int rejected_records_init(struct rejected_records *rejects, struct worker *worker, size_t count);

PRINTF_LIKE(3, 4)
[[gnu::cold]] void reject_record(struct rejected_records *rejects, size_t index, const char *format,
				 ...);

void reject_invalid_utf8(struct slice text, struct rejected_records *rejects, size_t index);

/*
 * Returns 0 if no record was rejected, 1 if some were removed from `batch`, or a negative status.
 */
int rejected_records_resolve(struct rejected_records *rejects, struct worker *worker,
			     struct batch *batch);

/* A `write_rejects` callback that discards the records, for a pass that a later pass repeats. */
int ignore_bad_records(void *state, struct worker *worker);

typedef int read_batch_fn(void *state, struct worker *worker, const struct batch *batch,
			  struct rejected_records *rejects);

/* Calls `read_batch` until it rejects no record. The last call's scratch allocations stay valid. */
int read_valid_records(read_batch_fn *read_batch, void *state, struct worker *worker,
		       struct batch *batch);

#endif
