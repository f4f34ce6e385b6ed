/*
 * The read side of an exchange: sorts the buckets in order and passes them to the consumer.
 *
 * A morsel is a range of consecutive buckets that fits in a worker's scratch memory, or one part of
 * a streamed bucket. A parallel region ends at the first bucket that does not fit. That bucket is
 * sorted with extra scratch memory granted from the exchange's limit, or is repartitioned into the
 * child exchange and drained recursively, or is streamed if it needs no sorting.
 *
 * Invariant: all buckets before the cursor have been claimed, and tuples_before counts their
 * tuples.
 */
#include "exchange/exchange_internal.h"
#include "exchange/radix_sort.h"

constexpr size_t MORSEL_BYTES = 512 * KIB;
/* Maximum scratch grant. A larger bucket is sorted faster by all threads after repartitioning. */
constexpr size_t SCRATCH_GRANT_MAX = 128 * MIB;

struct drain {
	struct exchange *exchange;
	sorted_consumer_fn *consume;
	void *state;
	/* Extra scratch bytes per worker, from the exchange's unused memory. */
	size_t scratch_grant;
	struct bucket_cursor cursor;
	/* True if the cursor's bucket is read in parts, without sorting. */
	bool is_streaming;
	uint64_t tuples_before; /* Number of tuples before the cursor's bucket. */
};

struct drain_morsel {
	struct bucket_range range;
	struct sorted_tuples sorted;
	bool is_streamed;
};

static size_t get_available_grant(const struct exchange *self, size_t resident)
{
	return MIN((self->config.memory - resident) / self->context->budget.thread_count,
		   SCRATCH_GRANT_MAX);
}

/* Returns the scratch memory beyond bucket_sort_memory that sorting `total` needs, plus a third. */
static size_t get_required_grant(const struct exchange *self, struct bucket_total total)
{
	uint64_t bytes = 2 * total.bytes + SORT_BYTES_PER_TUPLE * total.tuple_count;
	uint64_t grant = (bytes - MIN(bytes, self->context->budget.bucket_sort_memory)) * 4 / 3;

	/*
	 * A single tuple cannot be repartitioned, so its grant is capped at the available memory.
	 */
	return total.tuple_count < 2 ? MIN(grant, get_available_grant(self, 0)) : grant;
}

static struct bucket_total add_totals(struct bucket_total a, struct bucket_total b)
{
	return (struct bucket_total){ .bytes = a.bytes + b.bytes,
				      .tuple_count = a.tuple_count + b.tuple_count };
}

static void advance_bucket(struct drain *drain)
{
	drain->tuples_before += drain->exchange->buffer.totals[drain->cursor.bucket].tuple_count;
	drain->cursor = (struct bucket_cursor){ .bucket = drain->cursor.bucket + 1 };
	drain->is_streaming = exchange_has_bucket_per_partition(drain->exchange);
}

/* Returns 0 after the last bucket, and at a bucket that can be neither sorted nor streamed. */
static int claim_morsel(void *state, struct worker *worker)
{
	struct drain *drain = state;
	struct exchange *self = drain->exchange;
	const struct bucket_total *totals = self->buffer.totals;
	struct bucket_cursor *cursor = &drain->cursor;
	struct bucket_total sum = {};
	struct drain_morsel *morsel;

	while (cursor->bucket < self->buffer.bucket_count && !totals[cursor->bucket].tuple_count)
		advance_bucket(drain);
	if (cursor->bucket == self->buffer.bucket_count)
		return 0;
	TRY(SCRATCH_ARRAY(worker, morsel, 1));
	worker->morsel = morsel;
	*morsel = (struct drain_morsel){
		.range.first = cursor->bucket,
		.sorted = { .bucket = cursor->bucket, .tuples_before = drain->tuples_before },
		.is_streamed = drain->is_streaming,
	};
	if (morsel->is_streamed) {
		morsel->sorted.continues_from_previous = cursor->bucket_offset > 0;
		TRY(bucket_range_claim(&self->buffer, cursor, self->morsel_bytes, &morsel->range,
				       worker));
		morsel->sorted.continues_in_next =
			cursor->bucket_offset < totals[cursor->bucket].bytes;
		if (!morsel->sorted.continues_in_next)
			advance_bucket(drain);
		return 1;
	}
	while (cursor->bucket < self->buffer.bucket_count) {
		struct bucket_total extended = add_totals(sum, totals[cursor->bucket]);

		/*
		 * Avoid a small morsel between large ones: its worker would mostly wait for
		 * ordering.
		 */
		if (get_required_grant(self, extended) > drain->scratch_grant ||
		    (extended.bytes > self->morsel_bytes && sum.bytes > extended.bytes / 4))
			break;
		sum = extended;
		advance_bucket(drain);
	}
	morsel->range.end = cursor->bucket;
	morsel->range.bytes = sum.bytes;
	morsel->range.tuple_count = sum.tuple_count;
	TRY(bucket_range_claim_all(&self->buffer, &morsel->range, worker));
	return sum.tuple_count > 0;
}

static int load_morsel(const struct drain *drain, struct drain_morsel *morsel,
		       struct worker *worker)
{
	struct sorted_tuples *sorted = &morsel->sorted;

	TRY(bucket_range_load(&drain->exchange->buffer, &morsel->range, worker, &sorted->entries,
			      &sorted->count));
	sorted->packed = morsel->range.loaded;
	progress_add(&worker->context->progress,
		     morsel->range.bytes - sorted->count * TUPLE_HEADER_BYTES);
	return 0;
}

static int sort_morsel(void *state, struct worker *worker)
{
	const struct drain *drain = state;
	struct drain_morsel *morsel = worker->morsel;
	struct sorted_tuples *sorted = &morsel->sorted;

	TRY(load_morsel(drain, morsel, worker));
	if (morsel->is_streamed) {
		for (size_t i = 0; i < sorted->count; i++)
			sorted->entries[i].word = i > 0;
	} else {
		struct buffer_stack_node **mark = scratch_mark(worker);
		struct sort_entry *spare;

		TRY(SCRATCH_ARRAY(worker, spare, sorted->count));
		sort_entries(sorted->entries, spare, sorted->count);
		scratch_rewind(worker, mark);
	}
	return drain->consume(drain->state, worker, sorted);
}

/* State for streaming one presorted bucket. ordered_section guards the members after it. */
struct presorted_stream {
	struct drain *drain;
	uint32_t bucket;
	struct ordered_section ordered_section;
	/* Sort prefix and key of the previous morsel's last tuple. */
	struct buffer last_key;
	uint64_t last_key_position; /* Number of tuples with smaller keys than last_key. */
	uint64_t position;	    /* Number of tuples before the next morsel. */
};

static int claim_presorted_morsel(void *state, struct worker *worker)
{
	const struct presorted_stream *stream = state;

	return stream->drain->cursor.bucket == stream->bucket ? claim_morsel(stream->drain, worker)
							      : 0;
}

static int stream_presorted_morsel(void *state, struct worker *worker)
{
	struct presorted_stream *stream = state;
	struct drain_morsel *morsel = worker->morsel;
	struct sorted_tuples *sorted = &morsel->sorted;
	size_t last_key_index;
	int order;

	TRY(load_morsel(stream->drain, morsel, worker));
	(void)mark_presorted_entries(sorted->entries, sorted->count);
	for (last_key_index = sorted->count - 1; sorted->entries[last_key_index].word;)
		last_key_index--;
	TRY(ordered_section_enter(&stream->ordered_section, worker));
	TRY(compare_across_morsels(&stream->last_key, sorted->entries, sorted->count, &order,
				   &worker->error));
	sorted->tuples_before = order ? stream->position : stream->last_key_position;
	sorted->split_key_count = stream->position - sorted->tuples_before;
	stream->last_key_position = sorted_get_key_position(sorted, last_key_index);
	stream->position += sorted->count;
	ordered_section_leave(&stream->ordered_section, worker);
	return stream->drain->consume(stream->drain->state, worker, sorted);
}

static int stream_presorted_bucket(struct drain *drain, struct worker_group *workers,
				   struct sherd_error *err)
{
	struct presorted_stream stream = { .drain = drain,
					   .bucket = drain->cursor.bucket,
					   .position = drain->tuples_before };
	int rc = worker_group_run(workers,
				  &(struct parallel_region){ .claim = claim_presorted_morsel,
							     .work = stream_presorted_morsel,
							     .state = &stream },
				  err);

	buffer_release(&stream.last_key);
	return rc;
}

static int drain_buckets(struct drain *drain, struct worker_group *workers,
			 struct sherd_error *err);

static int drain_large_bucket(struct drain *drain, struct worker_group *workers,
			      struct sherd_error *err)
{
	struct exchange *self = drain->exchange;
	struct drain inner = { .consume = drain->consume,
			       .state = drain->state,
			       .tuples_before = drain->tuples_before };
	int result = exchange_repartition_bucket(self, drain->cursor.bucket, workers, err);

	TRY(result);
	drain->is_streaming = result != BUCKET_MOVED_TO_CHILD;
	if (drain->is_streaming)
		return result == BUCKET_PRESORTED ? stream_presorted_bucket(drain, workers, err)
						  : 0;
	inner.exchange = self->child;
	advance_bucket(drain);
	return drain_buckets(&inner, workers, err);
}

/* Frees memory to sort the cursor's bucket directly. Returns 1, or 0 if it is too large. */
static int grant_scratch_memory(struct drain *drain, struct sherd_error *err)
{
	struct exchange *self = drain->exchange;
	struct bucket_total total = self->buffer.totals[drain->cursor.bucket];
	size_t grant = get_required_grant(self, total);

	/* A bucket above half of one thread's fraction of the input would leave the others idle. */
	if (grant > get_available_grant(self, 0) ||
	    (total.tuple_count > 1 &&
	     2 * total.bytes * self->context->budget.thread_count > exchange_get_size(self).bytes))
		return 0;
	exchange_free_child(self);
	buffer_release(&self->pending);
	if (grant > get_available_grant(self, shuffle_buffer_get_resident_bytes(&self->buffer)))
		TRY(shuffle_buffer_spill_all(&self->buffer, err));
	drain->scratch_grant =
		get_available_grant(self, shuffle_buffer_get_resident_bytes(&self->buffer));
	return 1;
}

static int drain_morsels(struct drain *drain, struct worker_group *workers, struct sherd_error *err)
{
	int rc;

	worker_group_extend_scratch(workers, drain->scratch_grant);
	rc = worker_group_run(workers,
			      &(struct parallel_region){
				      .claim = claim_morsel, .work = sort_morsel, .state = drain },
			      err);
	drain->scratch_grant = 0;
	worker_group_extend_scratch(workers, 0);
	return rc;
}

static int finish_filling(struct exchange *self, struct worker_group *workers,
			  struct sherd_error *err)
{
	struct worker *main_worker = get_main_worker(workers);

	TRY(worker_propagate_error(main_worker, exchange_flush_pending(self, true, main_worker),
				   err));
	/* A sampled child gets new splitters before it is refilled, and its pivot may be large. */
	if (self->is_fully_sampled)
		buffer_release(&self->splitter_key_data);
	self->morsel_bytes = MIN(choose_part_size(exchange_get_size(self).bytes, MORSEL_BYTES),
				 self->context->budget.bucket_sort_memory / 8);
	return shuffle_buffer_release_grant(&self->buffer, err);
}

static int drain_buckets(struct drain *drain, struct worker_group *workers, struct sherd_error *err)
{
	struct exchange *self = drain->exchange;

	TRY(finish_filling(self, workers, err));
	drain->is_streaming = exchange_has_bucket_per_partition(self);
	for (;;) {
		int rc;

		TRY(drain_morsels(drain, workers, err));
		if (drain->cursor.bucket == self->buffer.bucket_count)
			break;
		rc = grant_scratch_memory(drain, err);
		TRY(rc ? rc : drain_large_bucket(drain, workers, err));
	}
	/* After using a child, free the buffer: refilling it would add to the child's memory. */
	shuffle_buffer_clear(&self->buffer, !self->child);
	exchange_free_child(self);
	return 0;
}

static void discard_tuples(struct exchange *self)
{
	exchange_free_child(self);
	shuffle_buffer_clear(&self->buffer, false);
	buffer_release(&self->pending);
}

int exchange_drain(struct exchange *self, bool final, sorted_consumer_fn *consume, void *state,
		   struct worker_group *workers, struct sherd_error *err)
{
	struct drain drain = { .exchange = self,
			       .consume = consume,
			       .state = state,
			       .tuples_before = self->config.tuples_before };
	int rc = drain_buckets(&drain, workers, err);

	if ((final && !self->config.is_reused) || rc < 0)
		discard_tuples(self);
	return rc;
}

int exchange_drain_to_sample(struct exchange *self, struct key_sample *sample,
			     struct worker_group *workers, struct sherd_error *err)
{
	int rc = finish_filling(self, workers, err);

	if (rc == 0 && self->buffer.totals[0].tuple_count)
		rc = exchange_sample_bucket(self, 0, sample, workers, err);
	discard_tuples(self);
	return MIN(rc, 0);
}
