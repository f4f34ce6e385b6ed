/* Sizes and flushes the workers' pre-aggregation tables. */
#include "exchange/partial_aggregate.h"

constexpr size_t SMALL_TABLE_KEYS = 8 * KIB;
/*
 * With many distinct keys, recurrence shows only in a large table, so this size is tried
 * periodically.
 */
constexpr size_t TRIAL_TABLE_KEYS = 512 * KIB;
constexpr size_t EVICTION_BYTES = 2 * BATCH_BYTES;
/* A table may exceed its memory limit by this many bytes. */
constexpr size_t OVERRUN_BYTES = 768 * KIB;
constexpr int FLUSHES_PER_TRIAL = 2048;
constexpr int FLUSHES_PER_LOOKUP_TRIAL = 16;

struct worker_table {
	struct hash_table table;
	size_t max_keys;
	uint64_t lookups, flushes;
	bool is_append_only; /* True if few keys recurred when lookups were last enabled. */
	char padding[64];    /* Prevents false sharing with the next worker's table. */
};

struct partial_aggregate {
	struct exchange *exchange;
	size_t memory_per_worker;
	unsigned table_count;
	/* One per worker, plus a shared one for keys that exceed a worker's limit. */
	struct worker_table tables[];
};

static void partial_aggregate_release(void *object)
{
	struct partial_aggregate *self = object;

	for (unsigned i = 0; i < self->table_count; i++)
		hash_table_release(&self->tables[i].table);
}

int partial_aggregate_new(struct partial_aggregate **out, struct exchange *exchange,
			  uint32_t state_size, size_t memory, struct exec_context *context,
			  struct sherd_error *err)
{
	unsigned count = context->budget.thread_count + 1;
	struct partial_aggregate *self =
		arena_alloc_object(&context->arena, sizeof *self + count * sizeof self->tables[0],
				   partial_aggregate_release);

	if (!self)
		return fail_no_memory(err);
	self->exchange = exchange;
	self->memory_per_worker = MIN(memory / context->budget.thread_count, HASH_TABLE_BYTES_MAX);
	self->table_count = count;
	for (unsigned i = 0; i < count; i++)
		self->tables[i] = (struct worker_table){ .table.state_size = state_size,
							 .max_keys = TRIAL_TABLE_KEYS };
	*out = self;
	return 0;
}

static int eviction_buffer_init(struct eviction_buffer *evictions, const struct hash_table *table,
				struct worker *worker)
{
	*evictions = (struct eviction_buffer){};
	TRY(SCRATCH_ARRAY(worker, evictions->tuples, PARTIAL_AGGREGATE_BATCH_KEYS));
	TRY(scratch_alloc(worker, (EVICTION_BYTES + table->state_size) / 8 * 9,
			  &evictions->states));
	evictions->end = evictions->states;
	return 0;
}

static ALWAYS_INLINE bool eviction_buffer_is_full(const struct eviction_buffer *evictions)
{
	return evictions->count == PARTIAL_AGGREGATE_BATCH_KEYS ||
	       evictions->row_bytes >= EVICTION_BYTES;
}

static ALWAYS_INLINE void eviction_buffer_add(struct eviction_buffer *evictions,
					      const struct hash_table *table, uint32_t row_offset)
{
	const struct hash_table_row *row = hash_table_get_row(table, row_offset);
	const char *key = row->state + table->state_size, *state = evictions->end;

	evictions->end = encode_state(evictions->end, row->state, table->state_size);
	evictions->tuples[evictions->count++] =
		make_tuple(row->hash, make_text_value(key, key + row->key_size),
			   (struct slice){ state, (size_t)(evictions->end - state) });
	evictions->row_bytes += hash_table_get_row_size(table, row->key_size);
}

int partial_aggregate_send(const struct partial_aggregate *self, struct worker *worker,
			   struct eviction_buffer *evictions)
{
	size_t count = evictions->count;

	*evictions = (struct eviction_buffer){ .tuples = evictions->tuples,
					       .states = evictions->states,
					       .end = evictions->states };
	return count ? exchange_push(self->exchange, worker, evictions->tuples, count, true) : 0;
}

int partial_aggregate_evict(const struct partial_aggregate *self, struct worker *worker,
			    struct eviction_buffer *evictions, const struct hash_table *table,
			    uint32_t row_offset)
{
	if (!evictions->tuples)
		TRY(eviction_buffer_init(evictions, table, worker));
	eviction_buffer_add(evictions, table, row_offset);
	memset(hash_table_get_row(table, row_offset)->state, 0, table->state_size);
	return eviction_buffer_is_full(evictions) ? partial_aggregate_send(self, worker, evictions)
						  : 0;
}

static int flush_table(const struct partial_aggregate *self, struct worker_table *local,
		       bool keep_memory, struct worker *worker)
{
	struct buffer_stack_node **mark = scratch_mark(worker);
	struct hash_table *table = &local->table;
	struct eviction_buffer empty;

	TRY(eviction_buffer_init(&empty, table, worker));
	for (uint32_t row_offset = 0; row_offset < hash_table_get_end_offset(table);) {
		/* A local copy can stay in registers. */
		struct eviction_buffer evictions = empty;

		for (; !eviction_buffer_is_full(&evictions) &&
		       row_offset < hash_table_get_end_offset(table);
		     row_offset = hash_table_get_next_offset(table, row_offset))
			eviction_buffer_add(&evictions, table, row_offset);
		TRY(exchange_push(self->exchange, worker, evictions.tuples, evictions.count, true));
	}
	scratch_rewind(worker, mark);
	(keep_memory ? hash_table_clear : hash_table_release)(table);
	local->lookups = 0;
	return 0;
}

static int grow_or_flush_table(const struct partial_aggregate *self, struct worker_table *local,
			       struct worker *worker)
{
	const struct hash_table *table = &local->table;
	size_t memory = hash_table_estimate_memory(table->count, table->rows.size),
	       previous_max_keys = local->max_keys;
	bool has_recurring_keys = local->lookups >= 2 * table->count;

	if (memory < self->memory_per_worker && table->count < local->max_keys)
		return 0;
	if (memory < self->memory_per_worker && has_recurring_keys) {
		local->max_keys *= 2;
		return 0;
	}
	local->is_append_only =
		local->flushes % FLUSHES_PER_LOOKUP_TRIAL < FLUSHES_PER_LOOKUP_TRIAL - 1 &&
		local->lookups < table->count + table->count / 6;
	if (!has_recurring_keys)
		local->max_keys =
			++local->flushes % FLUSHES_PER_TRIAL ? SMALL_TABLE_KEYS : TRIAL_TABLE_KEYS;
	return flush_table(self, local,
			   local->max_keys >= previous_max_keys &&
				   memory < self->memory_per_worker + MIB,
			   worker);
}

int partial_aggregate_find(struct partial_aggregate *self, struct worker *worker,
			   const uint64_t *sort_prefixes, const struct value *keys, size_t count,
			   uint32_t *row_offsets, const struct hash_table **table)
{
	struct worker_table *local = &self->tables[worker->index];
	size_t bytes = 0;

	TRY(grow_or_flush_table(self, local, worker));
	/*
	 * The keys are in scratch memory, so its size is an upper bound that usually avoids
	 * measuring them.
	 */
	if (local->table.rows.size + worker->scratch.bytes > self->memory_per_worker)
		bytes = hash_table_measure_rows(&local->table, keys, count);
	if (bytes > OVERRUN_BYTES && local->table.rows.size + bytes > self->memory_per_worker) {
		TRY(worker_wait_until_oldest(worker));
		local = &self->tables[self->table_count - 1];
		TRY(flush_table(self, local, false, worker));
		TRY(scratch_ensure_available(worker, bytes));
	}
	local->lookups += count;
	*table = &local->table;
	return (local->is_append_only ? hash_table_append_unindexed : hash_table_insert)(
		&local->table, sort_prefixes, keys, count, row_offsets, &worker->error);
}

static int flush_table_at_index(void *state, struct worker *worker, size_t index)
{
	struct partial_aggregate *self = state;

	return flush_table(self, &self->tables[index], false, worker);
}

int partial_aggregate_flush(struct partial_aggregate *self, struct worker_group *workers,
			    struct sherd_error *err)
{
	return worker_group_for_each(workers, self->table_count, flush_table_at_index, self, err);
}
