/* Partitions pushed tuples by counting sort, stores them in the active slot, and spills slots. */
#include "exchange/shuffle_buffer.h"

#include "exchange/shuffle_buffer_layout.h"

/*
 * A larger batch is assumed not to be in the cache. An input batch is smaller; a whole bucket of
 * another exchange is larger.
 */
constexpr size_t CACHED_BATCH_BYTES = 2 * BATCH_BYTES;

static int revoke_grant(struct revocable_reservation *reservation, struct sherd_error *err)
{
	return shuffle_buffer_release_grant(
		CONTAINER_OF(reservation, struct shuffle_buffer, revocable_reservation), err);
}

void shuffle_buffer_init(struct shuffle_buffer *buffer, struct exec_context *context)
{
	buffer->spill.context = context;
	buffer->revocable_reservation.revoke = revoke_grant;
	pthread_mutex_init(&buffer->reserve_lock, nullptr);
	pthread_mutex_init(&buffer->users_lock, nullptr);
	pthread_cond_init(&buffer->users_changed, nullptr);
}

static void add_users(struct shuffle_buffer *buffer, struct buffer_slot *slot, int change)
{
	pthread_mutex_lock(&buffer->users_lock);
	slot->user_count += (unsigned)change;
	pthread_cond_broadcast(&buffer->users_changed);
	pthread_mutex_unlock(&buffer->users_lock);
}

static void wait_for_users(struct shuffle_buffer *buffer, const struct buffer_slot *slot,
			   unsigned max_users)
{
	pthread_mutex_lock(&buffer->users_lock);
	while (slot->user_count > max_users)
		pthread_cond_wait(&buffer->users_changed, &buffer->users_lock);
	pthread_mutex_unlock(&buffer->users_lock);
}

static void clear_slot(struct buffer_slot *slot, bool keep_memory)
{
	slot->bytes.size = slot->batches.size = 0;
	if (keep_memory)
		return;
	slot->resident_bytes = 0;
	buffer_release(&slot->bytes);
	buffer_release(&slot->batches);
	spill_writer_release(&slot->writer);
	memory_reservation_release(&slot->reservation);
}

static void end_grant(struct shuffle_buffer *buffer)
{
	if (buffer->has_grant)
		memory_account_release_revocable(&buffer->spill.context->memory_account);
	buffer->has_grant = false;
}

void shuffle_buffer_clear(struct shuffle_buffer *buffer, bool keep_memory)
{
	for (size_t h = 0; h < 2; h++)
		clear_slot(&buffer->slots[h], keep_memory);
	end_grant(buffer);
	spill_clear(&buffer->spill, keep_memory);
	memset(buffer->totals, 0, buffer->bucket_count * sizeof buffer->totals[0]);
	buffer->active = 0;
}

void shuffle_buffer_destroy(struct shuffle_buffer *buffer)
{
	shuffle_buffer_clear(buffer, false);
	pthread_mutex_destroy(&buffer->reserve_lock);
	pthread_mutex_destroy(&buffer->users_lock);
	pthread_cond_destroy(&buffer->users_changed);
}

int partitioned_batch_prepare(struct partitioned_batch *batch, const struct buckets *buckets,
			      const struct shuffle_tuple *tuples, size_t count,
			      struct worker *worker)
{
	uint32_t *next, tuple_offset = 0;
	uint16_t *bucket_indexes;
	uint64_t size = 0;

	*batch = (struct partitioned_batch){ .tuples = tuples, .count = count };
	TRY(SCRATCH_ARRAY(worker, bucket_indexes, count));
	TRY(SCRATCH_ARRAY(worker, batch->order, count));
	TRY(SCRATCH_ARRAY(worker, batch->starts, 3 * (size_t)buckets->count + 1));
	batch->counts = batch->starts + buckets->count + 1;
	next = batch->counts + buckets->count;
	memset(batch->starts, 0, (2 * (size_t)buckets->count + 1) * sizeof *batch->starts);
	buckets_choose(buckets, tuples, count, bucket_indexes);
	for (size_t i = 0; i < count; i++) {
		size_t bytes = tuple_get_packed_size(&tuples[i]);

		batch->starts[bucket_indexes[i] + 1] += (uint32_t)bytes;
		batch->counts[bucket_indexes[i]]++;
		size += bytes;
	}
	if (size > UINT32_MAX)
		return fail(&worker->error, "shuffle batch exceeds the maximum size of 4 GiB");
	for (uint32_t b = 0; b < buckets->count; b++) {
		batch->starts[b + 1] += batch->starts[b];
		next[b] = tuple_offset;
		tuple_offset += batch->counts[b];
	}
	for (size_t i = 0; i < count; i++)
		batch->order[next[bucket_indexes[i]]++] = (uint32_t)i;
	batch->size = get_offset_table_size(buckets->count) + size + BUFFER_PADDING;
	return 0;
}

/* Slots are spilled oldest first, so a run holds all counted tuples that earlier runs do not. */
static int allocate_spill_run(struct shuffle_buffer *buffer, struct buffer_slot *slot,
			      struct sherd_error *err)
{
	return spill_allocate_run(&buffer->spill,
				  slot == &buffer->slots[buffer->active] ? buffer->totals
									 : buffer->older_totals,
				  buffer->bucket_count, &slot->writer, err);
}

static int write_extents(const struct shuffle_buffer *buffer, struct buffer_slot *slot,
			 struct sherd_error *err)
{
	const char *const *batches = BUFFER_ITEMS(&slot->batches, const char *);
	size_t count = get_batch_count(slot);

	for (uint32_t b = 0; b < buffer->bucket_count; b++) {
		TRY(spill_writer_start_bucket(&slot->writer, b, err));
		for (size_t r = 0; r < count; r++)
			TRY(spill_writer_add(
				&slot->writer,
				get_extent_and_prefetch(buffer, batches, count, r, b, b + 1), err));
	}
	return spill_writer_finish(&slot->writer, err);
}

/* Waits until the slot has no users, then spills its batches. */
static int spill_slot(struct shuffle_buffer *buffer, struct buffer_slot *slot, bool keep_memory,
		      struct sherd_error *err)
{
	int rc = 0;

	wait_for_users(buffer, slot, 0);
	if (get_batch_count(slot) && (rc = allocate_spill_run(buffer, slot, err)) == 0)
		rc = write_extents(buffer, slot, err);
	clear_slot(slot, keep_memory);
	return rc;
}

int shuffle_buffer_spill_all(struct shuffle_buffer *buffer, struct sherd_error *err)
{
	TRY(spill_slot(buffer, &buffer->slots[!buffer->active], false, err));
	return spill_slot(buffer, &buffer->slots[buffer->active], false, err);
}

/* Prefetches a tuple at twice the distance of its payload, whose address the tuple holds. */
static ALWAYS_INLINE void prefetch_tuples(const struct partitioned_batch *batch, size_t index)
{
	const struct shuffle_tuple *upcoming =
		&batch->tuples[batch->order[MIN(index + ENTRIES_AHEAD, batch->count - 1)]];

	__builtin_prefetch(&batch->tuples[batch->order[MIN(index + 2 * (size_t)ENTRIES_AHEAD,
							   batch->count - 1)]]);
	prefetch_for_copying(upcoming->payload);
}

static void copy_batch(const struct shuffle_buffer *buffer, const struct partitioned_batch *batch)
{
	const struct shuffle_tuple *tuples = batch->tuples;
	const uint32_t *order = batch->order;
	size_t count = batch->count;
	bool is_uncached = batch->size > CACHED_BATCH_BYTES;
	char *to = batch->destination;

	to = mempcpy(to, batch->starts, get_offset_table_size(buffer->bucket_count));
	for (size_t i = 0; i < count; i++) {
		struct shuffle_tuple tuple = tuples[order[i]];

		if (is_uncached)
			prefetch_tuples(batch, i);
		prefetch_for_writing(to);
		to = tuple_pack(to, &tuple);
	}
}

static void add_batch_totals(struct shuffle_buffer *buffer, const struct partitioned_batch *batch)
{
	for (uint32_t b = 0; b < buffer->bucket_count; b++) {
		buffer->totals[b].bytes += batch->starts[b + 1] - batch->starts[b];
		buffer->totals[b].tuple_count += batch->counts[b];
	}
}

static int append_batch(struct shuffle_buffer *buffer, struct partitioned_batch *batch,
			size_t capacity, struct sherd_error *err)
{
	struct buffer_slot *slot = &buffer->slots[buffer->active];

	TRY(buffer_grow_to(&slot->bytes, capacity, err));
	batch->destination = buffer_end(&slot->bytes);
	TRY(buffer_append(&slot->batches, &batch->destination, sizeof batch->destination, err));
	slot->bytes.size += batch->size;
	slot->resident_bytes = MAX(slot->resident_bytes, slot->bytes.size);
	add_batch_totals(buffer, batch);
	return 0;
}

static int spill_tuple(struct spill_writer *writer, const struct shuffle_tuple *tuple,
		       struct sherd_error *err)
{
	bool is_key_in_payload = tuple_has_key_in_payload(tuple);
	char header[TUPLE_WIDE_HEADER_BYTES + sizeof tuple->tag];

	TRY(spill_writer_add(writer,
			     (struct slice){ header, (size_t)(tuple_pack_header(header, tuple,
										is_key_in_payload) -
							      header) },
			     err));
	TRY(spill_writer_add(writer, tuple_get_payload(*tuple), err));
	return is_key_in_payload ? 0 : spill_writer_add(writer, tuple_get_key(*tuple), err);
}

/* Writes a batch that exceeds a slot's capacity directly to its own spill run. */
static int spill_oversized_batch(struct shuffle_buffer *buffer,
				 const struct partitioned_batch *batch, struct sherd_error *err)
{
	struct buffer_slot *slot = &buffer->slots[buffer->active];
	const uint32_t *next = batch->order;

	TRY(shuffle_buffer_spill_all(buffer, err));
	add_batch_totals(buffer, batch);
	TRY(allocate_spill_run(buffer, slot, err));
	for (uint32_t b = 0; b < buffer->bucket_count; b++) {
		TRY(spill_writer_start_bucket(&slot->writer, b, err));
		for (uint32_t i = 0; i < batch->counts[b]; i++)
			TRY(spill_tuple(&slot->writer, &batch->tuples[*next++], err));
	}
	return spill_writer_finish(&slot->writer, err);
}

int shuffle_buffer_release_grant(struct shuffle_buffer *buffer, struct sherd_error *err)
{
	int rc;

	pthread_mutex_lock(&buffer->reserve_lock);
	rc = buffer->has_grant ? shuffle_buffer_spill_all(buffer, err) : 0;
	end_grant(buffer);
	pthread_mutex_unlock(&buffer->reserve_lock);
	return rc;
}

static size_t get_slot_capacity(const struct shuffle_buffer *buffer)
{
	return (buffer->limit + (buffer->has_grant ? buffer->grant_bytes : 0)) / 2;
}

enum spill_action { ACTION_APPEND, ACTION_SWITCH_SLOT, ACTION_SPILL_SLOT, ACTION_SPILL_BATCH };

static enum spill_action choose_spill_action(const struct shuffle_buffer *buffer,
					     const struct partitioned_batch *batch)
{
	if (batch->size > get_slot_capacity(buffer))
		return ACTION_SPILL_BATCH;
	if (buffer->slots[buffer->active].bytes.size + batch->size <= get_slot_capacity(buffer))
		return ACTION_APPEND;
	return spill_get_run_count(&buffer->spill) ||
			       get_batch_count(&buffer->slots[!buffer->active])
		       ? ACTION_SPILL_SLOT
		       : ACTION_SWITCH_SLOT;
}

/* Releasing a grant forces a spill, so one is requested only if `batch` would spill anyway. */
static int request_grant(struct shuffle_buffer *buffer, const struct partitioned_batch *batch,
			 struct sherd_error *err)
{
	if (!buffer->grant_bytes || buffer->has_grant ||
	    choose_spill_action(buffer, batch) < ACTION_SPILL_SLOT)
		return 0;
	buffer->has_grant = memory_account_try_reserve_revocable(
		&buffer->spill.context->memory_account, &buffer->revocable_reservation);
	return buffer->has_grant ? shuffle_buffer_spill_all(buffer, err) : 0;
}

/* Reserves the memory that `run` will occupy, except what the revocable reservation covers. */
static bool try_reserve_memory(struct shuffle_buffer *buffer, const struct partitioned_batch *batch,
			       bool fits_active)
{
	struct buffer_slot *slot = &buffer->slots[fits_active ? buffer->active : !buffer->active];
	size_t bytes = (fits_active ? slot->bytes.size : 0) + batch->size;

	return memory_pool_try_reserve(&buffer->spill.context->memory_account.operator_pool,
				       &slot->reservation, MIN(bytes, buffer->limit / 2));
}

static int reserve_batch(struct shuffle_buffer *buffer, struct partitioned_batch *batch,
			 struct sherd_error *err)
{
	struct buffer_slot *full_slot = &buffer->slots[buffer->active];
	enum spill_action action = choose_spill_action(buffer, batch);

	if (action == ACTION_SPILL_BATCH ||
	    !try_reserve_memory(buffer, batch, action == ACTION_APPEND))
		return spill_oversized_batch(buffer, batch, err);
	if (action != ACTION_APPEND) {
		TRY(spill_slot(buffer, &buffer->slots[!buffer->active], true, err));
		buffer->active = !buffer->active;
		memcpy(buffer->older_totals, buffer->totals,
		       buffer->bucket_count * sizeof buffer->totals[0]);
		batch->slot_to_spill = action == ACTION_SPILL_SLOT ? full_slot : nullptr;
	}
	TRY(append_batch(buffer, batch, get_slot_capacity(buffer), err));
	if (batch->slot_to_spill) {
		TRY(allocate_spill_run(buffer, full_slot, err));
		add_users(buffer, full_slot, 1);
	}
	batch->slot = &buffer->slots[buffer->active];
	add_users(buffer, batch->slot, 1);
	return 0;
}

int shuffle_buffer_reserve(struct shuffle_buffer *buffer, struct partitioned_batch *batch,
			   struct sherd_error *err)
{
	int rc;

	pthread_mutex_lock(&buffer->reserve_lock);
	rc = request_grant(buffer, batch, err);
	rc = rc < 0 ? rc : reserve_batch(buffer, batch, err);
	pthread_mutex_unlock(&buffer->reserve_lock);
	return rc;
}

int shuffle_buffer_store(struct shuffle_buffer *buffer, struct partitioned_batch *batch,
			 struct sherd_error *err)
{
	int rc;

	if (!batch->slot)
		return 0;
	copy_batch(buffer, batch);
	add_users(buffer, batch->slot, -1);
	if (!batch->slot_to_spill)
		return 0;
	wait_for_users(buffer, batch->slot_to_spill, 1);
	rc = write_extents(buffer, batch->slot_to_spill, err);
	clear_slot(batch->slot_to_spill, true);
	add_users(buffer, batch->slot_to_spill, -1);
	return rc;
}

size_t shuffle_buffer_get_resident_bytes(const struct shuffle_buffer *buffer)
{
	return buffer->slots[0].resident_bytes + buffer->slots[1].resident_bytes;
}
