/*
 * Divides --memory into limits at planning time; memory_account.h enforces them at run time.
 *
 * The process's own memory, each worker's scratch, and headroom for three copies of a record of the
 * maximum size are subtracted first. The blocking operators get equal parts of the remainder, and
 * each spills when it reaches its limit.
 */
#ifndef SHERD_BASE_MEMORY_BUDGET_H
#define SHERD_BASE_MEMORY_BUDGET_H

#include "base/bytes.h"

constexpr size_t MEMORY_MIN = 32 * MIB;
constexpr size_t RECORD_MAX = 256 * MIB;
constexpr int SPILL_FILES_MAX = 8;
/* The ratio of --memory to the maximum record size. */
constexpr int MEMORY_TO_RECORD_RATIO = 8;

/* All sizes are in bytes. */
struct memory_budget {
	uint64_t machine_memory; /* Physical memory, including the page cache. */
	size_t memory;		 /* The value of --memory. */
	unsigned thread_count;
	unsigned max_spill_files; /* Maximum number of open spill files for each blocking operator.
				   */
	size_t max_record_bytes;
	size_t max_scratch_bytes;     /* For each worker; one at a time may exceed it. */
	size_t large_record_headroom; /* For scratch and decoders that exceed their limits. */
	size_t revocable_bytes;	      /* The part of the headroom that an exchange may use. */
	size_t bucket_sort_memory;    /* The part of a worker's scratch for sorting one bucket. */
	uint64_t max_task_bytes;      /* UINT64_MAX, except in tests. */
	size_t operator_memory_limit; /* For each blocking operator. */
	size_t operator_pool_bytes;   /* For all blocking operators together. */
};

/* The components among which a blocking operator divides its operator_memory_limit. */
enum memory_quota {
	/* Each of two exchanges: one by key, and one that restores the input order. */
	QUOTA_PAIRED_EXCHANGE,
	/* The thread-local tables of an aggregation; its exchange gets the remainder. */
	QUOTA_PARTIAL_AGGREGATE,
	/* The filter of a sort with a row limit; its exchange gets the remainder. */
	QUOTA_TOP_N_FILTER,
	/* Each of the input and the output of a merge pass. */
	QUOTA_MERGE_RUNS,
	/* Each of a join's key exchange, and its build table or order-restoring exchange. */
	QUOTA_JOIN_PRIMARY,
	/* Each of a join's spillable buffer, and its exchange of unmatched rows. */
	QUOTA_JOIN_AUXILIARY,
	/* The largest right input that a checkpointed join reads again for each split. */
	QUOTA_BROADCAST_JOIN,
};

/* If `memory` or `threads` is 0, it is derived from the machine's and the process's limits. */
void memory_budget_init(struct memory_budget *budget, size_t memory, unsigned threads);

/*
 * Recomputes the limits from the memory that remains after `fixed_bytes` of plans and tables. Each
 * join adds one record to the headroom, because its output row combines two. Returns false if less
 * than 2 MiB remain.
 */
bool memory_budget_divide(struct memory_budget *budget, size_t fixed_bytes, unsigned join_count,
			  unsigned blocking_operator_count);

size_t memory_budget_get_quota(const struct memory_budget *budget, enum memory_quota quota);

/*
 * Returns a larger --memory value whose headroom is at least twice `bytes`. The margin is for
 * allocations that the failed job did not reach.
 */
size_t memory_budget_suggest_memory(const struct memory_budget *budget, size_t bytes);

#endif
