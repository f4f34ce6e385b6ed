/*
 * Open addressing with linear probing. A lookup first predicts every key's row without branches,
 * and then probes only for the keys whose prediction was wrong.
 */
#include "data/hash_table.h"

constexpr int SLOT_COUNT_MIN = 1024;
constexpr int PREFETCH_DISTANCE = 64;
constexpr size_t CACHE_RESIDENT_BYTES = 64 * KIB;

/* A slot holds the high 32 bits of the hash, then `row_offset` + 1. An empty slot is 0. */
static ALWAYS_INLINE uint64_t make_slot(uint64_t hash, uint32_t row_offset)
{
	return (hash & ~(uint64_t)UINT32_MAX) | (row_offset + 1);
}

static int grow_slots(struct hash_table *table, size_t key_count, struct sherd_error *err)
{
	size_t slot_count = MAX(BUFFER_COUNT(&table->slots, uint64_t), SLOT_COUNT_MIN);
	uint64_t *slots;

	while (slot_count < 2 * key_count)
		slot_count *= 2;
	if (slot_count * sizeof *slots == table->slots.size)
		return 0;
	buffer_release(&table->slots);
	TRY(buffer_extend_zeroed(&table->slots, slot_count * sizeof *slots, err));
	slots = BUFFER_ITEMS(&table->slots, uint64_t);
	for (uint32_t row_offset = 0, prefetch_offset = 0;
	     row_offset < hash_table_get_end_offset(table);
	     row_offset = hash_table_get_next_offset(table, row_offset)) {
		uint64_t hash = hash_table_get_row(table, row_offset)->hash;
		size_t slot_index = hash & (slot_count - 1);

		for (; prefetch_offset <
		       MIN(row_offset + PREFETCH_DISTANCE * 4, hash_table_get_end_offset(table));
		     prefetch_offset = hash_table_get_next_offset(table, prefetch_offset))
			__builtin_prefetch(&slots[hash_table_get_row(table, prefetch_offset)->hash &
						  (slot_count - 1)]);
		while (slots[slot_index])
			slot_index = (slot_index + 1) & (slot_count - 1);
		slots[slot_index] = make_slot(hash, row_offset);
	}
	return 0;
}

size_t hash_table_measure_rows(const struct hash_table *table, const struct value *keys,
			       size_t count)
{
	size_t size = 0;

	for (size_t i = 0; i < count; i++)
		size += hash_table_get_row_size(table, keys[i].size);
	return size;
}

static ALWAYS_INLINE int add_row(struct hash_table *table, uint64_t hash, struct value key,
				 struct sherd_error *err)
{
	size_t size = hash_table_get_row_size(table, key.size);
	struct hash_table_row *row;

	TRY(buffer_reserve(&table->rows, size, err));
	row = hash_table_get_row(table, hash_table_get_end_offset(table));
	*row = (struct hash_table_row){ .hash = hash, .key_size = key.size, .flags = 0 };
	for (size_t offset = 0; offset < table->state_size; offset += 32)
		memset(row->state + offset, 0, 32);
	copy_padded(row->state + table->state_size, key.data, key.size);
	table->rows.size += size;
	table->count++;
	return 0;
}

static ALWAYS_INLINE bool row_has_key(const struct hash_table_row *row, size_t state_size,
				      struct value key)
{
	return row->key_size == key.size &&
	       bytes_equal(row->state + state_size, key.data, key.size);
}

/*
 * Returns the key's row offset. If the key is not found, returns NO_ROW when `err` is nullptr, and
 * otherwise inserts the key, which can fail with a negative status.
 */
static int64_t probe_key(struct hash_table *table, uint64_t hash, struct value key,
			 struct sherd_error *err)
{
	uint64_t *slots = BUFFER_ITEMS(&table->slots, uint64_t);
	size_t mask = BUFFER_COUNT(&table->slots, uint64_t) - 1, slot_index = hash & mask;
	uint32_t row_offset = hash_table_get_end_offset(table);

	for (; slots[slot_index]; slot_index = (slot_index + 1) & mask)
		if (!((slots[slot_index] ^ hash) >> 32) &&
		    row_has_key(hash_table_get_row(table, (uint32_t)slots[slot_index] - 1),
				table->state_size, key))
			return (uint32_t)slots[slot_index] - 1;
	if (!err)
		return NO_ROW;
	TRY(add_row(table, hash, key, err));
	slots[slot_index] = make_slot(hash, row_offset);
	return row_offset;
}

/* Returns the row offset from whichever of the first two slots matches `hash`, or 0. Branchless. */
static ALWAYS_INLINE uint32_t predict_row_offset(const uint64_t *slots, size_t mask, uint64_t hash)
{
	uint64_t first = slots[hash & mask], second = slots[(hash + 1) & mask];
	uint64_t slot = first ^ ((first ^ second) & -(uint64_t)((first ^ hash) >> 32 != 0));

	return ((uint32_t)slot - ((uint32_t)slot != 0)) & -(uint32_t)!((slot ^ hash) >> 32);
}

/* Prefetches the slots and the predicted rows. Without branches, the cache misses overlap. */
static void predict_row_offsets(const struct hash_table *table, const uint64_t *hashes,
				size_t count, uint32_t *row_offsets)
{
	const uint64_t *slots = BUFFER_ITEMS(&table->slots, uint64_t);
	size_t mask = BUFFER_COUNT(&table->slots, uint64_t) - 1, i = 0;
	const char *row_headers = table->rows.data + offsetof(struct hash_table_row, key_size);
	const char *key_ends = hash_table_get_row(table, 0)->state + table->state_size + 15;

	for (; table->rows.size > CACHE_RESIDENT_BYTES && i + PREFETCH_DISTANCE < count; i++) {
		__builtin_prefetch(&slots[hashes[i + PREFETCH_DISTANCE] & mask]);
		row_offsets[i] = predict_row_offset(slots, mask, hashes[i]);
		__builtin_prefetch(row_headers + 8 * (size_t)row_offsets[i]);
		__builtin_prefetch(key_ends + 8 * (size_t)row_offsets[i]);
	}
	for (; i < count; i++)
		row_offsets[i] = predict_row_offset(slots, mask, hashes[i]);
}

/* Finds the row offset of each key. Inserts missing keys unless `err` is nullptr. */
static int look_up_keys(struct hash_table *table, const uint64_t *hashes, const struct value *keys,
			size_t count, uint32_t *row_offsets, struct sherd_error *err)
{
	size_t state_size = table->state_size;

	predict_row_offsets(table, hashes, count, row_offsets);
	for (size_t first = 0; first < count; first += 64) {
		size_t end = MIN(first + 64, count);
		uint64_t mispredicted = table->count ? 0 : UINT64_MAX >> (64 - (end - first));

		for (size_t i = end; table->count && i-- > first;)
			mispredicted = 2 * mispredicted +
				       !row_has_key(hash_table_get_row(table, row_offsets[i]),
						    state_size, keys[i]);
		for (; mispredicted; mispredicted &= mispredicted - 1) {
			size_t i = first + (size_t)__builtin_ctzll(mispredicted);
			int64_t row_offset = probe_key(table, hashes[i], keys[i], err);

			if (row_offset < 0)
				return (int)row_offset;
			row_offsets[i] = (uint32_t)row_offset;
		}
	}
	return 0;
}

[[gnu::nonnull(6)]] int hash_table_insert(struct hash_table *table, const uint64_t *hashes,
					  const struct value *keys, size_t count,
					  uint32_t *row_offsets, struct sherd_error *err)
{
	TRY(grow_slots(table, table->count + count, err));
	TRY(buffer_reserve(&table->rows, 0, err));
	return look_up_keys(table, hashes, keys, count, row_offsets, err);
}

int hash_table_append_unindexed(struct hash_table *table, const uint64_t *hashes,
				const struct value *keys, size_t count, uint32_t *row_offsets,
				struct sherd_error *err)
{
	for (size_t i = 0; i < count; i++) {
		row_offsets[i] = hash_table_get_end_offset(table);
		TRY(add_row(table, hashes[i], keys[i], err));
	}
	return 0;
}

void hash_table_find(struct hash_table *table, const uint64_t *hashes, const struct value *keys,
		     size_t count, uint32_t *row_offsets)
{
	if (table->count)
		(void)look_up_keys(table, hashes, keys, count, row_offsets, nullptr);
	else
		memset(row_offsets, 0xff, count * sizeof *row_offsets);
}

void hash_table_prefetch(const struct hash_table *table, uint64_t hash)
{
	if (table->count)
		__builtin_prefetch(BUFFER_ITEMS(&table->slots, uint64_t) +
				   (hash & (BUFFER_COUNT(&table->slots, uint64_t) - 1)));
}

void hash_table_clear(struct hash_table *table)
{
	if (table->count && table->slots.size)
		memset(table->slots.data, 0, table->slots.size);
	table->rows.size = table->count = 0;
}

void hash_table_release(struct hash_table *table)
{
	buffer_release(&table->slots);
	buffer_release(&table->rows);
	table->count = 0;
}
