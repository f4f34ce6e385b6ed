/*
 * A set of long keys that stores a hash and the file offset of each key's first record instead of
 * the key. On a hash match, the record is read again and the keys are compared.
 */
#ifndef SHERD_EXCHANGE_KEY_REFERENCE_TABLE_H
#define SHERD_EXCHANGE_KEY_REFERENCE_TABLE_H

#include "data/hash_table.h"
#include "exchange/key_partitioner.h"
#include "io/file_handle_cache.h"

/* A shorter key is cheaper to copy than to read again. */
constexpr int KEY_REFERENCE_MIN_BYTES = 256;
constexpr int KEY_REFERENCE_ENTRY_BYTES = 96;

/* Set `partitioner`, which must partition by hash, and `inputs`, and zero the rest. */
struct key_reference_table {
	struct key_partitioner *partitioner;
	struct file_handle_cache *inputs;
	struct hash_table locations;
};

enum key_lookup_result {
	KEY_INSERTED,  /* The key is new, and a reference to it was stored. */
	KEY_DUPLICATE, /* The key is a duplicate. */
	/* A frequent duplicate: the caller must copy the key and track it from now on. */
	KEY_PROMOTED,
	KEY_UNTRACKED, /* The table does not track the key; the caller must. */
};

/*
 * Looks up or inserts the key of record `index`, and returns a key_lookup_result or an error. Call
 * it for every long key, in input order. If `is_full`, no key is inserted or promoted.
 */
int key_reference_table_lookup(struct key_reference_table *table, uint64_t hash, struct value key,
			       const struct batch *batch, size_t index, bool is_full,
			       struct worker *worker);

/* Frees the references. The table can be used again. */
void key_reference_table_release(struct key_reference_table *table);

#endif
