/*
 * A pipeline is a source of batches and the operators that the batches are pushed through. The last
 * operator is a sink.
 *
 * A pipeline runs as a sequence of tasks. Each task is a range of the source whose bounds depend
 * only on the input and the plan. A worker group processes the batches of a task in parallel. An
 * operator that buffers records, such as an exchange, emits them when it is flushed: after each
 * task if possible, otherwise after the last task.
 *
 * On Slurm the source is divided into input splits, and a node runs the pipeline on one split at a
 * time.
 */
#ifndef SHERD_PIPELINE_PIPELINE_H
#define SHERD_PIPELINE_PIPELINE_H

#include "data/column_reader.h"
#include "format/checkpoint.h"

/* The partition count of a source that must be read to determine it. */
constexpr uint32_t PARTITIONS_UNKNOWN = UINT32_MAX;
constexpr size_t TASK_BYTES = 128 * MIB;

struct task {
	/* Approximate number of source bytes that the task covers. */
	uint64_t bytes;
	/* True if an operator requested `bytes`; otherwise the source may cover fewer. */
	bool sized;
	/*
	 * For an indexed source, the range of whole partitions that the task covers. For a
	 * subprocess source, the partition that the task starts.
	 */
	uint32_t first_partition, end_partition;
};

struct physical_operator;

struct operator_type {
	/* Called before each task. Optional. */
	int (*start_task)(struct physical_operator *op, const struct task *task,
			  struct worker_group *workers, struct sherd_error *err);
	/*
	 * Processes `batch` and may modify it. Unless the operator buffers all records, it must
	 * push one batch with is_last set for each such batch that it receives.
	 */
	int (*push)(struct physical_operator *op, struct worker *worker, struct batch *batch);
	/* Called after each task, and once more at the end with `final` set. Optional. */
	int (*flush)(struct physical_operator *op, bool final, struct worker_group *workers,
		     struct sherd_error *err);

	/* True if scratch memory does not grow with the record count of a batch. */
	bool accepts_any_batch_size;
	/*
	 * True if the operator buffers all records in any order, so that small batches cause no
	 * waiting in an ordered section.
	 */
	bool is_unordered;
};

struct physical_operator {
	const struct operator_type *type;
	struct physical_operator *previous, *next;
	/* Step name for progress reports, or nullptr. */
	const char *step_name;
	/* Set if the operator reads fields. Every input record must pass through it. */
	struct column_reader *column_reader;
	/* Scratch bytes that the operator needs per record, if significant. */
	size_t bytes_per_record;
	/* Requested task size, or 0 for TASK_BYTES. */
	uint64_t task_bytes;
	/* Output partition count, or 0 if equal to input_partitions. */
	uint32_t partitions;
	uint32_t input_partitions;
	/* True if the state kept between tasks does not fit in a struct operator_state. */
	bool spans_tasks;
	/* True if the operator can process each split independently despite spans_tasks. */
	bool is_split_independent;
	/* True if the output depends on the number of preceding records. */
	bool needs_record_numbers;
	/* True if only push() is called, because a later operator flushes the exchange. */
	bool is_write_only;
	/* True once the operator has returned STATUS_LIMIT_REACHED. */
	bool has_reached_limit;
	/* Number of records before each source partition, or nullptr if unknown. */
	const uint64_t *partition_starts;

	struct ordered_section ordered_section;
	uint64_t record_count;
	/* Maximum field count of the records so far, or nullptr if not tracked. */
	atomic_uint *max_field_count;
};

struct source;

/* Target size of a split: about `bytes`, with min_count to max_count partitions or files. */
struct split_policy {
	uint64_t bytes;
	uint32_t min_count, max_count;
};

static inline bool split_policy_needs_more(const struct split_policy *policy, uint32_t count,
					   uint64_t bytes)
{
	return count < policy->min_count ||
	       (count < policy->max_count && bytes < policy->bytes / 4 * 3);
}

struct source_type {
	/* Fills in the next task. Returns 0 if there is none. */
	int (*next_task)(struct source *source, struct task *task);
	/* Pushes the records of `task` to `op`, or skips the task if `op` is nullptr. */
	int (*run)(struct source *source, const struct task *task, struct physical_operator *op,
		   struct worker_group *workers, struct sherd_error *err);
	/*
	 * Advances `split`, initially zeroed, to the next split. Returns false at the end.
	 * Optional.
	 */
	bool (*next_split)(const struct source *source, const struct split_policy *policy,
			   struct input_split *split);
	/*
	 * Replaces `*source` with a source that reads only `split`, or the whole input if `split`
	 * is nullptr. Optional.
	 */
	int (*restrict_to_split)(struct source **source, const struct input_split *split,
				 struct worker_group *workers, struct sherd_error *err);
};

struct source {
	const struct source_type *type;
	struct dialect dialect;
	uint32_t partitions;
	/* Estimated input size. */
	uint64_t bytes;
	/* True for text without an index, read from files or pipes. */
	bool is_files;
	/* True if only this process can read the source. */
	bool is_local;
	/* True if first_record is known for every split. */
	bool is_counted;
	/* True if the record counts include records that may be rejected. */
	bool has_bad_records;
	uint64_t first_record;
};

struct pipeline {
	struct source *source;
	struct physical_operator *first, *last;
	/* Number of tasks finished or skipped. */
	uint64_t finished_task_count;
	/* Number of leading tasks to skip because an earlier run finished them. */
	uint64_t skipped_task_count;
	/* True if the pipeline must not be split, regardless of its source and operators. */
	bool is_indivisible;
	/* True if only part of the input is read; skips the "field not found" check. */
	bool is_partial;
};

#define fail_too_many_partitions(err) \
	fail(err, "the result would have more than 100,000 partitions")

void pipeline_append(struct pipeline *pipeline, struct physical_operator *op);
int pipeline_run(struct pipeline *pipeline, struct worker_group *workers, struct sherd_error *err);

/* Returns true if each split gives the same output alone as after the preceding splits. */
bool pipeline_is_divisible(const struct pipeline *pipeline);
/* Returns true if the pipeline is cheap to run twice and preserves its source's partitions. */
bool pipeline_is_repeatable(const struct pipeline *pipeline);
/* Returns true if, given whole partitions, no operator depends on records of other partitions. */
bool pipeline_is_partition_local(const struct pipeline *pipeline);
/* Restricts the pipeline to `split`, or to the whole source if `split` is nullptr. */
int pipeline_restrict_to_split(struct pipeline *pipeline, const struct input_split *split,
			       struct worker_group *workers, struct sherd_error *err);
/* Returns the approximate number of source bytes per task. */
uint64_t pipeline_get_task_bytes(const struct pipeline *pipeline,
				 const struct memory_budget *budget);
/* Replaces `states` with the operator_state of each operator before `end`. Call between tasks. */
int pipeline_save_state(const struct pipeline *pipeline, const struct physical_operator *end,
			struct buffer *states, struct sherd_error *err);
/* Restores the first `count` operators from states that pipeline_save_state() produced. */
void pipeline_restore_state(struct pipeline *pipeline, const struct operator_state *states,
			    size_t count);

/* Returns true if `op` (may be nullptr) rejects invalid JSON, so the source can skip validation. */
static inline bool operator_validates_json(const struct physical_operator *op)
{
	return op && op->column_reader && column_reader_parses_json(op->column_reader);
}

static inline uint32_t operator_get_partition_count(const struct physical_operator *op)
{
	return op->partitions ? op->partitions : op->input_partitions;
}

int operator_push(struct physical_operator *op, struct worker *worker, struct batch *batch);

static inline int operator_enter_ordered(struct physical_operator *op, struct worker *worker)
{
	return ordered_section_enter(&op->ordered_section, worker);
}

/* Leaves the ordered section only if `batch` is the last batch of its morsel. */
static inline void operator_leave_ordered(struct physical_operator *op, struct worker *worker,
					  const struct batch *batch)
{
	if (batch->is_last)
		ordered_section_leave(&op->ordered_section, worker);
}

/* Sets `*first` to the index of the batch's first record in the operator's input. */
int operator_number_records(struct physical_operator *op, struct worker *worker,
			    const struct batch *batch, uint64_t *first);

#endif
