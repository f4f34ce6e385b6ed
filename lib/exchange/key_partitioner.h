/*
 * Extracts a batch's keys and computes their sort prefixes. A sort prefix is a hash of the key for
 * which fast_range64(sort_prefix, partitions) is the record's partition.
 */
#ifndef SHERD_EXCHANGE_KEY_PARTITIONER_H
#define SHERD_EXCHANGE_KEY_PARTITIONER_H

#include "data/key.h"

struct key_function {
	sherd_key_fn *call;
	void *state;
};

/* The key is `function` if that is set, else the key specification `text`, else the record. */
struct key_source {
	const char *text;
	struct key_function function;
};

struct key_partitioner {
	/* A step may add its own fields to this reader. */
	struct column_reader column_reader;
	struct key key;
	struct key_function function; /* If set, computes the key's only part. */
	/* PARTITIONER_NONE computes no sort prefixes. PARTITIONER_RANGE keeps each record in its
	 * partition. */
	enum partitioner by;
	uint32_t partitions; /* Unused with PARTITIONER_HASH. */
};

struct keyed_batch {
	struct column *columns;
	const struct value *keys;
	uint64_t *sort_prefixes;
};

/* Initializes a hash partitioner. If `key` is nullptr, the key is the whole record. */
int key_partitioner_init(struct key_partitioner *partitioner, const struct dialect *dialect,
			 const char *key, enum key_use use, struct arena *arena,
			 struct sherd_error *err);

/* Like key_partitioner_init(), but also accepts a user-defined key function. */
int key_partitioner_bind(struct key_partitioner *partitioner, const struct dialect *dialect,
			 struct key_source key, enum key_use use, struct arena *arena,
			 struct sherd_error *err);

/* Returns the scheme that `--by requested` selects for this key and input format. */
enum partitioner key_partitioner_resolve_scheme(const struct key_partitioner *partitioner,
						enum partitioner requested);

/* Fails if scheme `by` does not support the key. */
int key_partitioner_set_scheme(struct key_partitioner *partitioner, enum partitioner by,
			       uint32_t partitions, struct sherd_error *err);

/*
 * Fills `keyed` in scratch memory. A bad record is an error or, with --bad-records, is removed from
 * `batch`.
 */
int key_partitioner_read(struct key_partitioner *partitioner, struct worker *worker,
			 struct batch *batch, struct keyed_batch *keyed);

/* Reads the columns as column_reader_read() does, and calls the key function, if any. */
int key_partitioner_read_columns(struct key_partitioner *partitioner, struct worker *worker,
				 const struct batch *batch, struct column **columns,
				 struct rejected_records *rejects);

/* Computes keys and sort prefixes from keyed->columns. An invalid partition number becomes 0. */
int key_partitioner_compute_keys(const struct key_partitioner *partitioner, struct worker *worker,
				 size_t count, uint32_t partition, struct keyed_batch *keyed);

/* Returns a sort prefix within `partition` that is monotonic in `hash`. */
static inline uint64_t make_partition_prefix(uint32_t partition, uint32_t partitions, uint64_t hash)
{
	uint64_t step = UINT64_MAX / partitions;

	return partition * step + partitions + fast_range64(hash, step - partitions);
}

#endif
