/*
 * The write side of an exchange: configuration, choice of buckets, and pushing.
 *
 * Each push becomes a partitioned batch in the shuffle buffer. Workers partition and copy their
 * tuples concurrently; only the reservation of buffer space runs in the ordered section, which
 * keeps each bucket in push order. Small pushes accumulate in `pending`, which is flushed before a
 * later batch is reserved. If the sort prefix distribution is unknown, the first tuples also
 * accumulate there, as the sample from which splitters are chosen.
 */
#include "exchange/exchange.h"

#include <stdlib.h>

#include "exchange/exchange_internal.h"

static void exchange_init(struct exchange *self, struct exec_context *context)
{
	self->context = context;
	shuffle_buffer_init(&self->buffer, context);
}

static void exchange_release(void *object);

void exchange_free_child(struct exchange *self)
{
	if (self->child)
		exchange_release(self->child);
	free(self->child);
	self->child = nullptr;
}

static void exchange_release(void *object)
{
	struct exchange *self = object;

	exchange_free_child(self);
	shuffle_buffer_destroy(&self->buffer);
	buffer_release(&self->splitter_key_data);
	buffer_release(&self->pending);
}

int exchange_new(struct exchange **out, struct exec_context *context, struct sherd_error *err)
{
	*out = arena_alloc_object(&context->arena, sizeof **out, exchange_release);
	if (!*out)
		return fail_no_memory(err);
	exchange_init(*out, context);
	return 0;
}

static struct exchange_memory get_exchange_memory(const struct exchange *self)
{
	return (struct exchange_memory){ .own = self->config.memory,
					 .borrowed = self->buffer.grant_bytes };
}

uint32_t exchange_choose_fan_out(const struct exchange *self, uint64_t bytes)
{
	return choose_fan_out(&self->context->budget, get_exchange_memory(self), bytes);
}

bool exchange_has_bucket_per_partition(const struct exchange *self)
{
	return self->config.partition_only_buckets ||
	       (self->config.distribution == PREFIXES_DISCRETE &&
		self->config.partitions <= get_max_unsorted_partitions(self->config.memory));
}

static void exchange_adopt_buckets(struct exchange *self)
{
	self->buffer.bucket_count = self->buckets.count;
	self->has_buckets = true;
}

int exchange_set_splitters(struct exchange *self, struct key_sample *sample,
			   struct sherd_error *err)
{
	TRY(buckets_from_sample(&self->buckets, sample, &self->splitter_key_data, err));
	exchange_adopt_buckets(self);
	return 0;
}

int exchange_make_child(struct exchange *self, size_t memory, struct sherd_error *err)
{
	self->child = calloc(1, sizeof *self->child);
	if (!self->child)
		return fail_no_memory(err);
	exchange_init(self->child, self->context);
	self->child->config.memory = memory;
	self->child->buffer.limit = memory - memory / MEMORY_PER_PENDING;
	return 0;
}

static size_t get_sample_limit(const struct exchange *self)
{
	return choose_sample_limit(&self->context->budget, get_exchange_memory(self),
				   self->config.bytes);
}

void exchange_configure(struct exchange *self, const struct exchange_config *config)
{
	self->config = *config;
	self->has_buckets = false;
	self->pending_limit = choose_pending_limit(config->memory, config->bytes);
	if (!config->partition_only_buckets && config->distribution == PREFIXES_UNKNOWN) {
		/* The sample may need the memory that earlier batches left resident. */
		if (get_sample_limit(self) > self->pending_limit)
			shuffle_buffer_clear(&self->buffer, false);
		return;
	}
	if (config->partition_only_buckets)
		self->buckets = *config->partition_only_buckets;
	else if (config->distribution == PREFIXES_DISCRETE)
		buckets_from_prefix_range(
			&self->buckets,
			MIN(config->partitions, get_max_unsorted_partitions(config->memory)), 0,
			UINT64_MAX);
	else
		buckets_from_prefix_range(&self->buckets,
					  exchange_choose_fan_out(self, config->bytes),
					  config->min_prefix, config->max_prefix);
	self->buckets.ignored_bits = config->ignored_bits;
	exchange_adopt_buckets(self);
}

void exchange_start(struct exchange *self, const struct exchange_config *config)
{
	if (exchange_get_size(self).tuple_count)
		return;
	self->buffer.grant_bytes = choose_grant_size(
		config->memory,
		config->is_secondary
			? 0
			: memory_account_get_revocable_bytes(&self->context->memory_account),
		config->bytes);
	exchange_configure(self, config);
	self->buffer.limit =
		choose_buffer_limit(config->memory, config->bytes, config->is_size_reliable);
}

struct exchange_size exchange_get_size(const struct exchange *self)
{
	struct exchange_size size = { .tuple_count = self->pending_count,
				      .bytes = self->pending.size };

	for (uint32_t b = 0; b < self->buffer.bucket_count; b++) {
		size.tuple_count += self->buffer.totals[b].tuple_count;
		size.bytes += self->buffer.totals[b].bytes;
	}
	return size;
}

uint64_t exchange_count_all_tuples(const struct exchange *self)
{
	return self->config.tuples_before + exchange_get_size(self).tuple_count +
	       self->config.tuples_after;
}

int unpack_tuples(const struct sort_entry *entries, size_t count, struct worker *worker,
		  struct shuffle_tuple **tuples)
{
	TRY(SCRATCH_ARRAY(worker, *tuples, count));
	for (size_t i = 0; i < count; i++)
		(*tuples)[i] = tuple_unpack(entries[i].packed);
	return 0;
}

int compare_across_morsels(struct buffer *last_key, const struct sort_entry *entries, size_t count,
			   int *order, struct sherd_error *err)
{
	struct shuffle_tuple last = tuple_unpack(entries[count - 1].packed);

	*order = last_key->size ? compare_tuples(tuple_unpack(last_key->data),
						 tuple_unpack(entries->packed))
				: -1;
	last.payload_size = 0;
	last_key->size = 0;
	TRY(buffer_reserve(last_key, tuple_get_packed_size(&last), err));
	last_key->size = (size_t)(tuple_pack(last_key->data, &last) - last_key->data);
	return 0;
}

static int add_partitioned_batch(struct exchange *self, const struct shuffle_tuple *tuples,
				 size_t count, struct worker *worker)
{
	struct buffer_stack_node **mark = scratch_mark(worker);
	struct partitioned_batch batch;

	TRY(partitioned_batch_prepare(&batch, &self->buckets, tuples, count, worker));
	TRY(shuffle_buffer_reserve(&self->buffer, &batch, &worker->error));
	TRY(shuffle_buffer_store(&self->buffer, &batch, &worker->error));
	scratch_rewind(worker, mark);
	return 0;
}

/* Chooses splitters from the pending tuples, the only input available so far. */
static int sample_pending_tuples(struct exchange *self, const struct sort_entry *entries,
				 uint64_t bytes, struct sherd_error *err)
{
	struct key_sample sample = { .config = { .fan_out = exchange_choose_fan_out(self, bytes),
						 .samples_per_bucket = SAMPLES_PER_BUCKET,
						 .suffix_memory = get_sample_suffix_memory(
							 self->config.memory),
						 .max_pivot_size = RESIDENT_PIVOT_MAX } };
	struct shuffle_tuple pivot =
		find_tuple_at_offset(entries, key_sample_choose_pivot_offset(self->pending.size));
	int rc = key_sample_start(&sample, pivot, self->pending.size, err);

	if (rc == 0)
		rc = key_sample_add(&sample, entries, self->pending_count, err);
	if (rc == 0)
		rc = exchange_set_splitters(self, &sample, err);
	key_sample_release(&sample);
	return rc;
}

int exchange_flush_pending(struct exchange *self, bool is_input_complete, struct worker *worker)
{
	struct buffer_stack_node **mark = scratch_mark(worker);
	uint64_t expected_bytes =
		MAX(is_input_complete ? 0 : self->config.bytes, self->pending.size);
	struct sort_entry *entries;
	struct shuffle_tuple *tuples;

	if (!self->pending_count)
		return 0;
	TRY(SCRATCH_ARRAY(worker, entries, self->pending_count));
	list_packed_tuples(entries, buffer_slice(&self->pending));
	if (!self->has_buckets)
		TRY(sample_pending_tuples(self, entries, expected_bytes, &worker->error));
	TRY(unpack_tuples(entries, self->pending_count, worker, &tuples));
	TRY(add_partitioned_batch(self, tuples, self->pending_count, worker));
	/* A sample exceeds pending_limit by using memory that the shuffle buffer now needs. */
	if (self->pending.size > self->pending_limit)
		buffer_release(&self->pending);
	self->pending.size = self->pending_count = 0;
	scratch_rewind(worker, mark);
	return 0;
}

/*
 * Adds a tuple without copying it to `pending`. If it is the first tuple, the exchange uses a
 * single bucket, which is sampled and repartitioned while draining.
 */
static int add_large_tuple(struct exchange *self, const struct shuffle_tuple *tuple,
			   struct worker *worker)
{
	TRY(exchange_flush_pending(self, false, worker));
	if (!self->has_buckets) {
		buckets_from_prefix_range(&self->buckets, 1, 0, UINT64_MAX);
		exchange_adopt_buckets(self);
	}
	return add_partitioned_batch(self, tuple, 1, worker);
}

static int add_pending_tuples(struct exchange *self, const struct shuffle_tuple *tuples,
			      size_t count, struct worker *worker)
{
	size_t sample_limit = self->has_buckets ? 0 : get_sample_limit(self);

	for (size_t i = 0; i < count; i++) {
		size_t size = tuple_get_packed_size(&tuples[i]);

		if (size > PENDING_BYTES / 2) {
			TRY(add_large_tuple(self, &tuples[i], worker));
			continue;
		}
		TRY(buffer_reserve(&self->pending, size, &worker->error));
		tuple_pack(buffer_end(&self->pending), &tuples[i]);
		self->pending.size += size;
		if (++self->pending_count * SORT_BYTES_PER_TUPLE + self->pending.size >=
		    (self->has_buckets ? self->pending_limit : sample_limit))
			TRY(exchange_flush_pending(self, false, worker));
	}
	return 0;
}

/* True if the tuples are large enough to amortize a partitioned batch's offset table. */
static bool is_worth_partitioning(const struct exchange *self, const struct shuffle_tuple *tuples,
				  size_t count)
{
	size_t min_size = 16 * (size_t)self->buckets.count, size = 0;

	for (size_t i = 0; i < count && size < min_size; i++)
		size += tuple_get_packed_size(&tuples[i]);
	return size >= min_size;
}

static int push_in_order(struct exchange *self, struct worker *worker,
			 const struct shuffle_tuple *tuples, size_t count, bool last)
{
	struct partitioned_batch batch = {};

	if (self->has_buckets && is_worth_partitioning(self, tuples, count))
		TRY(partitioned_batch_prepare(&batch, &self->buckets, tuples, count, worker));
	TRY(ordered_section_enter(&self->ordered_section, worker));
	if (batch.count) {
		TRY(exchange_flush_pending(self, false, worker));
		TRY(shuffle_buffer_reserve(&self->buffer, &batch, &worker->error));
	} else {
		TRY(add_pending_tuples(self, tuples, count, worker));
	}
	if (last)
		ordered_section_leave(&self->ordered_section, worker);
	return shuffle_buffer_store(&self->buffer, &batch, &worker->error);
}

int exchange_push(struct exchange *self, struct worker *worker, const struct shuffle_tuple *tuples,
		  size_t count, bool last)
{
	struct buffer_stack_node **mark = scratch_mark(worker);
	int rc = self->config.allows_any_order ? add_partitioned_batch(self, tuples, count, worker)
					       : push_in_order(self, worker, tuples, count, last);

	scratch_rewind(worker, mark);
	return rc;
}
