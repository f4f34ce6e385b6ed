/*
 * An operator that moves its input through an exchange. Its push function is the exchange's writer,
 * and exchange_type.read is the reader. The planner chooses the transport between the two: the
 * functions below within one pipeline, or stored_shuffle.h between two stages.
 */
#ifndef SHERD_EXCHANGE_EXCHANGE_OPERATOR_H
#define SHERD_EXCHANGE_EXCHANGE_OPERATOR_H

#include "exchange/exchange.h"
#include "pipeline/pipeline.h"

struct exchange_operator;

typedef int exchange_flush_fn(struct physical_operator *op, bool final,
			      struct worker_group *workers, struct sherd_error *err);

/* How a stored shuffle divides the tuples between the tasks that read them. */
enum exchange_distribution {
	DISTRIBUTE_BY_HASH,	 /* Sort prefixes are uniform. */
	DISTRIBUTE_BY_RANGE,	 /* Splitters come from a sample of the keys. */
	DISTRIBUTE_BY_PARTITION, /* The reader only emits each partition's records, in order. */
};

struct exchange_type {
	enum exchange_distribution distribution;
	/* Optional. Called before the first push, but after any sample has been pushed. */
	int (*open)(struct exchange_operator *self, struct sherd_error *err);
	/* Optional. Moves the tuples that the writer still buffers into the exchange. */
	exchange_flush_fn *flush_writer;
	/* Drains the exchange into order_restore_exchange if there is one, else into op->next. */
	exchange_flush_fn *read;
	/*
	 * Set for an operator that streams while its state fits in memory, and has its own flush
	 * function. Makes it write every tuple to an exchange, and sets `exchange`,
	 * `order_restore_exchange` and `config`.
	 */
	void (*bypass_streaming)(struct exchange_operator *self);

	/* For a join. finish_build() is called after the last right record, where those are read.
	 */
	int (*finish_build)(struct exchange_operator *self, struct worker_group *workers,
			    struct sherd_error *err);
	/* For a join. Completes the output schema; `has_build` if the right records are known. */
	int (*finish_binding)(struct exchange_operator *self, bool has_build,
			      struct sherd_error *err);
};

struct exchange_operator {
	struct physical_operator op;
	const struct exchange_type *type;
	struct exchange *exchange;
	/* The planner sets `bytes`, and clears `is_size_reliable` unless that estimate is good. */
	struct exchange_config config;
	/* If set, the reader writes records here, by make_record_ordinal() of their input position.
	 */
	struct exchange *order_restore_exchange;
	bool has_single_key;
	bool is_per_task; /* Set by the planner: the exchange is drained after each task. */
};

int exchange_operator_open(struct exchange_operator *self, struct sherd_error *err);

/* For operator_type.start_task, if the sort prefixes are hashes that ascend with the partition. */
int exchange_operator_start_task(struct physical_operator *op, const struct task *task,
				 struct worker_group *workers, struct sherd_error *err);

/* For operator_type.flush: the local transport. */
int exchange_operator_flush(struct physical_operator *op, bool final, struct worker_group *workers,
			    struct sherd_error *err);

/* Returns `config` for only the hashes of partitions [first, end) of `count`. */
struct exchange_config restrict_exchange_config(struct exchange_config config, uint32_t first,
						uint32_t end, uint32_t count);

/* Returns a task size that leaves about a batch in each of `partition_count` extents. */
static inline uint64_t get_shuffle_task_bytes(uint32_t partition_count, uint64_t min_bytes)
{
	return CLAMP(partition_count * BATCH_BYTES, min_bytes, 1024 * MIB);
}

#endif
