/* Exchange state and functions shared by exchange.c, exchange_read.c and exchange_repartition.c. */
#ifndef SHERD_EXCHANGE_EXCHANGE_INTERNAL_H
#define SHERD_EXCHANGE_EXCHANGE_INTERNAL_H

#include "exchange/bucket_reader.h"
#include "exchange/exchange.h"
#include "exchange/exchange_sizing.h"

constexpr int SAMPLES_PER_BUCKET = 24;
/* Sort memory per tuple in addition to its packed size: two sort entries and a record span. */
constexpr int SORT_BYTES_PER_TUPLE = 48;

struct exchange {
	struct exec_context *context;
	struct exchange_config config;
	struct exchange *child; /* Receives a bucket that is repartitioned. */
	/* True for a child whose splitters were sampled from all its tuples. */
	bool is_fully_sampled;
	atomic_bool has_buckets;
	struct buckets buckets;
	struct buffer
		splitter_key_data; /* Backs buckets.key_data, if this exchange sampled them. */

	/* Serializes ordered pushes, and guards the pending tuples. */
	struct ordered_section ordered_section;
	/* Packed tuples that are not yet partitioned: small pushes, or the splitter sample. */
	struct buffer pending;
	size_t pending_count, pending_limit;
	size_t morsel_bytes; /* Target size of a morsel while draining. */
	struct shuffle_buffer buffer;
};

int exchange_make_child(struct exchange *exchange, size_t memory, struct sherd_error *err);
void exchange_free_child(struct exchange *exchange);

/* Like exchange_start(), but does not change the shuffle buffer's memory limits. */
void exchange_configure(struct exchange *exchange, const struct exchange_config *config);

/*
 * Adds all tuples of a nonempty bucket to `sample`, of which only `config` is set. Returns 1 if
 * config.allows_split_keys is set and the tuples are already sorted, else 0 or an error.
 */
int exchange_sample_bucket(struct exchange *exchange, uint32_t bucket, struct key_sample *sample,
			   struct worker_group *workers, struct sherd_error *err);

enum repartition_result {
	BUCKET_ALL_EQUAL,
	BUCKET_PRESORTED,
	BUCKET_MOVED_TO_CHILD,
};

/*
 * Moves the bucket's tuples to the child exchange if they need sorting. Returns a
 * repartition_result or an error.
 */
int exchange_repartition_bucket(struct exchange *exchange, uint32_t bucket,
				struct worker_group *workers, struct sherd_error *err);

/*
 * Sets `*order` to the comparison of the tuple in `last_key` with entries[0], or to -1 if the
 * buffer is empty. Then stores the sort prefix and key of the last entry in `last_key`.
 */
int compare_across_morsels(struct buffer *last_key, const struct sort_entry *entries, size_t count,
			   int *order, struct sherd_error *err);

/* Returns the number of buckets for an input of `bytes` bytes. */
uint32_t exchange_choose_fan_out(const struct exchange *exchange, uint64_t bytes);
bool exchange_has_bucket_per_partition(const struct exchange *exchange);

/* Builds the buckets from the splitters of `sample`. The shuffle buffer must be empty. */
int exchange_set_splitters(struct exchange *exchange, struct key_sample *sample,
			   struct sherd_error *err);

/* Moves the pending tuples to the shuffle buffer. Set `is_input_complete` after the last push. */
int exchange_flush_pending(struct exchange *exchange, bool is_input_complete,
			   struct worker *worker);

int unpack_tuples(const struct sort_entry *entries, size_t count, struct worker *worker,
		  struct shuffle_tuple **tuples);

#endif
