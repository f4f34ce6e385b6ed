/*
 * A hash table with batched operations, from byte-string keys to fixed-size states. Rows are stored
 * contiguously in insertion order. Insertion is not thread-safe.
 */
#ifndef SHERD_DATA_HASH_TABLE_H
#define SHERD_DATA_HASH_TABLE_H

#include "base/buffer.h"
#include "data/value.h"

constexpr size_t HASH_TABLE_BYTES_MAX = 16384 * MIB;
constexpr uint32_t NO_ROW = UINT32_MAX;

/* To initialize, set `state_size` to a multiple of 8 and zero the other members. */
struct hash_table {
	uint32_t state_size;
	struct buffer slots, rows;
	size_t count;
};

struct hash_table_row {
	uint64_t hash;
	uint32_t key_size;
	uint32_t flags; /* For the caller's use. */
	char state[];	/* Initially zero. The key follows the state. */
};

/* A row is identified by its offset in 8-byte units. Offsets increase in insertion order. */
static inline struct hash_table_row *hash_table_get_row(const struct hash_table *table,
							uint32_t row_offset)
{
	return (struct hash_table_row *)(void *)(table->rows.data + 8 * (size_t)row_offset);
}

static inline uint32_t hash_table_get_end_offset(const struct hash_table *table)
{
	return (uint32_t)(table->rows.size / 8);
}

static inline size_t hash_table_get_row_size(const struct hash_table *table, size_t key_size)
{
	return sizeof(struct hash_table_row) + table->state_size + (key_size + 7) / 8 * 8;
}

static inline uint32_t hash_table_get_next_offset(const struct hash_table *table,
						  uint32_t row_offset)
{
	return row_offset +
	       (uint32_t)(hash_table_get_row_size(table,
						  hash_table_get_row(table, row_offset)->key_size) /
			  8);
}

/*
 * Returns an upper bound on the memory for `count` rows that total `row_bytes`, with their slots.
 */
static inline size_t hash_table_estimate_memory(size_t count, size_t row_bytes)
{
	return row_bytes + row_bytes / 8 + 32 * count;
}

/* Returns the total size of the rows that `keys` would occupy. */
size_t hash_table_measure_rows(const struct hash_table *table, const struct value *keys,
			       size_t count);

/* Inserts the keys that are new, and stores every key's row offset in `row_offsets`. */
int hash_table_insert(struct hash_table *table, const uint64_t *hashes, const struct value *keys,
		      size_t count, uint32_t *row_offsets, struct sherd_error *err);

/* Appends a row for every key without indexing it. Use for keys that are not expected to recur. */
int hash_table_append_unindexed(struct hash_table *table, const uint64_t *hashes,
				const struct value *keys, size_t count, uint32_t *row_offsets,
				struct sherd_error *err);

/* Prefetches the slot for `hash`. */
void hash_table_prefetch(const struct hash_table *table, uint64_t hash);

/* Stores each key's row offset, or NO_ROW, in `row_offsets`. */
void hash_table_find(struct hash_table *table, const uint64_t *hashes, const struct value *keys,
		     size_t count, uint32_t *row_offsets);

void hash_table_clear(struct hash_table *table);
void hash_table_release(struct hash_table *table);

#endif
