/* Sharded hash DISTINCT with a sort-based fallback. hash_distinct.h describes the algorithm. */
#include "exchange/hash_distinct.h"

#include "base/hash.h"
#include "exchange/key_reference_table.h"
#include "exchange/output_batcher.h"

/* More shards allow more concurrent workers, but fewer and larger tables are faster. */
constexpr int SHARDS_MIN = 8;
constexpr int SHARDS_MAX = 64;
/* Assumed ratio of page cache to job memory: by default a job gets a quarter of the machine's. */
constexpr int CACHE_PER_MEMORY = 4;
/* Flags that are combined with the record ordinal in a tuple's tag. */
constexpr uint64_t TAG_DEFERRED = (uint64_t)1 << 63;
constexpr uint64_t TAG_UNIQUE = (uint64_t)1 << (ORDINAL_NUMBER_BITS - 1);

struct shard {
	struct ordered_section ordered_section;
	struct hash_table table;
	struct key_reference_table references;
};

struct hash_distinct {
	size_t half_memory; /* Half of the operator's memory limit. */
	struct exchange *key_exchange, *order_restore_exchange;
	/* Bytes in the tables, plus the most that batches in progress may add. */
	atomic_size_t memory;

	/* Guards the next two members and the operator's record_count. */
	struct ordered_section ordered_section;
	bool is_full;
	uint64_t deferred_count; /* Records received since the tables became full. */

	struct file_handle_cache inputs;
	unsigned shard_count;
	struct shard shards[SHARDS_MAX];
};

/* The keys of one batch, grouped by shard. */
struct sharded_keys {
	const struct batch *batch;
	bool has_long_keys;
	size_t starts[SHARDS_MAX + 1];
	uint32_t *records, *row_offsets;
	uint64_t *hashes;
	struct value *keys;
};

static void release_keys(struct hash_distinct *self)
{
	for (size_t s = 0; s < self->shard_count; s++) {
		hash_table_release(&self->shards[s].table);
		key_reference_table_release(&self->shards[s].references);
	}
}

static void hash_distinct_release(void *object)
{
	struct hash_distinct *self = object;

	release_keys(self);
	file_handle_cache_release(&self->inputs);
}

int hash_distinct_new(struct hash_distinct **out, uint64_t bytes, struct exec_context *context,
		      struct sherd_error *err)
{
	struct hash_distinct *self =
		arena_alloc_object(&context->arena, sizeof *self, hash_distinct_release);
	struct exchange_config config = make_hash_exchange_config(
		memory_budget_get_quota(&context->budget, QUOTA_PAIRED_EXCHANGE), bytes);

	if (!self)
		return fail_no_memory(err);
	file_handle_cache_init(&self->inputs, false);
	self->shard_count = CLAMP(context->budget.thread_count, SHARDS_MIN, SHARDS_MAX);
	self->half_memory = config.memory;
	*out = self;
	TRY(exchange_new(&self->key_exchange, context, err));
	exchange_start(self->key_exchange, &config);
	return exchange_new(&self->order_restore_exchange, context, err);
}

void hash_distinct_allow_rereading(struct hash_distinct *self, struct key_partitioner *partitioner)
{
	/* A user-defined key function must be called only once for each record. */
	for (size_t s = 0; s < self->shard_count && !partitioner->function.call; s++)
		self->shards[s].references =
			(struct key_reference_table){ .partitioner = partitioner,
						      .inputs = &self->inputs };
}

/* Uses the middle bits: the top bits encode the partition, and the tables use the lowest. */
static size_t get_shard_index(const struct hash_distinct *self, uint64_t sort_prefix)
{
	return fast_range64(sort_prefix << 28, self->shard_count);
}

static int shard_keys(const struct hash_distinct *self, struct sharded_keys *sharded,
		      const struct keyed_batch *keyed, const uint8_t *unique, size_t count,
		      struct worker *worker)
{
	size_t next[SHARDS_MAX] = {};

	TRY(SCRATCH_ARRAY(worker, sharded->records, count));
	TRY(SCRATCH_ARRAY(worker, sharded->row_offsets, count));
	TRY(SCRATCH_ARRAY(worker, sharded->hashes, count));
	TRY(SCRATCH_ARRAY(worker, sharded->keys, count));
	for (size_t i = 0; i < count; i++)
		next[get_shard_index(self, keyed->sort_prefixes[i])] += !unique[i];
	sharded->starts[0] = 0;
	for (size_t s = 0; s < self->shard_count; s++) {
		sharded->starts[s + 1] = sharded->starts[s] + next[s];
		next[s] = sharded->starts[s];
	}
	for (size_t i = 0; i < count; i++) {
		size_t position;

		if (unique[i])
			continue;
		position = next[get_shard_index(self, keyed->sort_prefixes[i])]++;
		sharded->records[position] = (uint32_t)i;
		sharded->hashes[position] = keyed->sort_prefixes[i];
		sharded->keys[position] = keyed->keys[i];
		sharded->has_long_keys |= keyed->keys[i].size >= KEY_REFERENCE_MIN_BYTES;
	}
	return 0;
}

/*
 * Removes the keys that the shard's reference table resolves, and returns the number remaining.
 * Referenced keys are charged a fraction of their size, because they must stay in the page cache.
 */
static int probe_long_keys(struct hash_distinct *self, size_t shard_index,
			   const struct sharded_keys *sharded, bool is_full, uint8_t *seen,
			   struct worker *worker)
{
	struct shard *shard = &self->shards[shard_index];
	size_t first = sharded->starts[shard_index], kept = first, memory = 0;

	for (size_t i = first; i < sharded->starts[shard_index + 1]; i++)
		hash_table_prefetch(&shard->references.locations, sharded->hashes[i]);
	for (size_t i = first; i < sharded->starts[shard_index + 1]; i++) {
		size_t rows = shard->references.locations.count;
		int result =
			sharded->keys[i].size < KEY_REFERENCE_MIN_BYTES
				? KEY_UNTRACKED
				: key_reference_table_lookup(&shard->references, sharded->hashes[i],
							     sharded->keys[i], sharded->batch,
							     sharded->records[i], is_full, worker);

		TRY(result);
		memory += (shard->references.locations.count - rows) * KEY_REFERENCE_ENTRY_BYTES;
		memory += result == KEY_INSERTED ? sharded->keys[i].size / CACHE_PER_MEMORY : 0;
		seen[sharded->records[i]] = result == KEY_DUPLICATE || result == KEY_PROMOTED;
		sharded->records[kept] = sharded->records[i];
		sharded->hashes[kept] = sharded->hashes[i];
		sharded->keys[kept] = sharded->keys[i];
		kept += result == KEY_UNTRACKED || result == KEY_PROMOTED;
	}
	self->memory += memory;
	return (int)(kept - first);
}

/* Sets seen[] for records whose keys are in the shard. Inserts the other keys unless `is_full`. */
static int probe_distinct_shard(struct hash_distinct *self, size_t shard_index,
				const struct sharded_keys *sharded, bool is_full, uint8_t *seen,
				struct worker *worker)
{
	struct hash_table *table = &self->shards[shard_index].table;
	size_t first = sharded->starts[shard_index],
	       count = sharded->starts[shard_index + 1] - first;
	size_t memory_before = hash_table_estimate_memory(table->count, table->rows.size);
	uint32_t *row_offsets = sharded->row_offsets + first,
		 first_new_offset = hash_table_get_end_offset(table);

	if (sharded->has_long_keys && self->shards[shard_index].references.partitioner) {
		int remaining = probe_long_keys(self, shard_index, sharded, is_full, seen, worker);

		TRY(remaining);
		count = (size_t)remaining;
	}
	if (is_full)
		hash_table_find(table, sharded->hashes + first, sharded->keys + first, count,
				row_offsets);
	else if (count)
		TRY(hash_table_insert(table, sharded->hashes + first, sharded->keys + first, count,
				      row_offsets, &worker->error));
	for (size_t i = 0; i < count; i++) {
		seen[sharded->records[first + i]] |= row_offsets[i] < first_new_offset;
		first_new_offset =
			is_full ? first_new_offset : MAX(first_new_offset, row_offsets[i] + 1);
	}
	self->memory += hash_table_estimate_memory(table->count, table->rows.size) - memory_before;
	return 0;
}

static int defer_records(struct hash_distinct *self, struct worker *worker,
			 const struct batch *batch, const struct keyed_batch *keyed,
			 const uint8_t *unique, const uint8_t *seen, uint64_t first)
{
	struct shuffle_tuple *tuples;
	size_t count = 0;

	TRY(SCRATCH_ARRAY(worker, tuples, batch->count));
	for (size_t i = 0; i < batch->count; i++) {
		tuples[count] = make_tuple(mix64(unique[i] ? first + i : keyed->sort_prefixes[i]),
					   keyed->keys[i], batch_get_record(batch, i));
		tuples[count].tag = TAG_DEFERRED | (unique[i] ? TAG_UNIQUE : 0) |
				    make_record_ordinal(batch->partition, first + i);
		count += !seen[i];
	}
	return exchange_push(self->key_exchange, worker, tuples, count, batch->is_last);
}

int hash_distinct_push(struct hash_distinct *self, struct worker *worker, struct batch *batch,
		       const struct keyed_batch *keyed, const uint8_t *unique,
		       struct physical_operator *op)
{
	size_t reserved_bytes = hash_table_estimate_memory(
		batch->count,
		hash_table_measure_rows(&self->shards[0].table, keyed->keys, batch->count));
	struct sharded_keys sharded = { .batch = batch };
	uint64_t first;
	uint8_t *seen;
	bool is_full;

	TRY(shard_keys(self, &sharded, keyed, unique, batch->count, worker));
	TRY(SCRATCH_ARRAY(worker, seen, batch->count));
	memset(seen, 0, batch->count);
	TRY(ordered_section_enter(&self->ordered_section, worker));
	first = op->record_count;
	op->record_count += batch->count;
	self->is_full |= atomic_fetch_add(&self->memory, reserved_bytes) + reserved_bytes >
			 MIN(self->half_memory, HASH_TABLE_BYTES_MAX);
	is_full = self->is_full;
	self->deferred_count += is_full ? batch->count : 0;
	if (batch->is_last)
		ordered_section_leave(&self->ordered_section, worker);
	for (size_t s = 0; s < self->shard_count; s++) {
		TRY(ordered_section_enter(&self->shards[s].ordered_section, worker));
		TRY(probe_distinct_shard(self, s, &sharded, is_full, seen, worker));
		if (batch->is_last)
			ordered_section_leave(&self->shards[s].ordered_section, worker);
	}
	self->memory -= reserved_bytes;
	if (is_full) {
		TRY(defer_records(self, worker, batch, keyed, unique, seen, first));
		batch->count = 0;
	} else {
		TRY(exchange_push(self->key_exchange, worker, nullptr, 0, batch->is_last));
		batch_drop_records(batch, seen);
	}
	return operator_push(op->next, worker, batch);
}

static int keep_first_records(void *state, struct worker *worker,
			      const struct sorted_tuples *sorted)
{
	const struct hash_distinct *self = state;
	bool seen = sorted->continues_from_previous;
	struct shuffle_tuple *tuples;
	size_t count = 0;

	TRY(SCRATCH_ARRAY(worker, tuples, sorted->count));
	for (size_t i = 0; i < sorted->count; i++) {
		struct shuffle_tuple tuple = tuple_unpack(sorted->entries[i].packed);

		prefetch_entry(sorted->entries, sorted->count, i);
		seen &= !i || sorted->entries[i].word;
		tuples[count] = make_tuple(tuple.tag & ~(TAG_DEFERRED | TAG_UNIQUE),
					   make_null_value(), tuple_get_payload(tuple));
		count += !seen || tuple.tag & TAG_UNIQUE;
		seen = true;
	}
	return exchange_push(self->order_restore_exchange, worker, tuples, count, true);
}

void hash_distinct_defer_all(struct hash_distinct *self, struct exchange **key_exchange,
			     struct exchange **order_restore_exchange)
{
	self->is_full = true;
	*key_exchange = self->key_exchange;
	*order_restore_exchange = self->order_restore_exchange;
}

int hash_distinct_select_firsts(struct hash_distinct *self, struct worker_group *workers,
				struct sherd_error *err)
{
	return exchange_drain(self->key_exchange, true, keep_first_records, self, workers, err);
}

int hash_distinct_flush(struct hash_distinct *self, uint64_t record_count,
			struct physical_operator *next, struct worker_group *workers,
			struct sherd_error *err)
{
	struct exchange_config config = make_order_restore_config(
		self->half_memory, exchange_get_size(self->key_exchange).bytes,
		record_count - self->deferred_count, record_count);

	release_keys(self);
	self->memory = self->deferred_count = 0;
	self->is_full = false;
	exchange_start(self->order_restore_exchange, &config);
	TRY(hash_distinct_select_firsts(self, workers, err));
	return emit_by_prefix(self->order_restore_exchange, true, ORDINAL_PARTITIONS, next, workers,
			      err);
}
