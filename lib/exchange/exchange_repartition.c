/*
 * Recursive partitioning: moves a bucket that is too large to sort into the child exchange.
 *
 * A bucket of typical size is repartitioned in one pass, by sort prefix range or by splitters from
 * its first tuples. Any other bucket is first scanned completely, to sample splitters and to detect
 * that it is presorted or has a single key, in which case it is streamed instead. Splitters from a
 * complete scan separate at least two distinct keys, so the recursion terminates.
 */
#include "exchange/exchange_internal.h"
#include "exchange/radix_sort.h"

/* Sampled splitters leave some buckets a few times as large as the mean. */
constexpr int TYPICAL_SKEW_MAX = 8;
/* Up to this size, a child's spill is read back before the kernel would write it to disk. */
constexpr size_t SHORT_LIVED_SPILL_BYTES = 256 * MIB;

/* Streaming a presorted bucket copies the last key of each morsel, outside the memory budget. */
constexpr size_t PRESORTED_KEY_MAX = 64 * KIB;

/* State of one pass over all tuples of a bucket. */
struct bucket_scan {
	struct exchange *exchange;
	struct bucket_cursor cursor;
	struct key_sample *sample;
	uint64_t pivot_offset;	  /* Byte offset in the bucket of the sample's pivot. */
	atomic_bool is_presorted; /* True until a morsel of the sample disproves it. */
	struct buffer last_key;	  /* Last key of the previous morsel, while is_presorted. */
	struct ordered_section ordered_section;
};

static int claim_part(void *state, struct worker *worker)
{
	struct bucket_scan *scan = state;
	struct shuffle_buffer *buffer = &scan->exchange->buffer;
	struct bucket_range *range;

	if (scan->cursor.bucket_offset == buffer->totals[scan->cursor.bucket].bytes)
		return 0;
	TRY(SCRATCH_ARRAY(worker, range, 1));
	worker->morsel = range;
	TRY(bucket_range_claim(buffer, &scan->cursor, scan->exchange->morsel_bytes, range, worker));
	return 1;
}

/* Claims only the part that contains the pivot, and makes pivot_offset relative to that part. */
static int claim_pivot_part(void *state, struct worker *worker)
{
	struct bucket_scan *scan = state;
	struct buffer_stack_node **mark = scratch_mark(worker);
	uint64_t part_offset;

	if (scan->cursor.bucket_offset > scan->pivot_offset)
		return 0;
	TRY(bucket_cursor_skip_runs(&scan->exchange->buffer, &scan->cursor, scan->pivot_offset,
				    &worker->error));
	do {
		scratch_rewind(worker, mark);
		part_offset = scan->cursor.bucket_offset;
		TRY(claim_part(scan, worker));
	} while (scan->cursor.bucket_offset <= scan->pivot_offset);
	scan->pivot_offset -= part_offset;
	return 1;
}

static int load_pivot(void *state, struct worker *worker)
{
	const struct bucket_scan *scan = state;
	struct shuffle_buffer *buffer = &scan->exchange->buffer;
	struct sort_entry *entries;
	struct shuffle_tuple pivot;
	size_t count;

	TRY(bucket_range_load(buffer, worker->morsel, worker, &entries, &count));
	pivot = find_tuple_at_offset(entries, scan->pivot_offset);
	TRY(scratch_ensure_available(worker,
				     MIN(pivot.key_size, scan->sample->config.max_pivot_size)));
	return key_sample_start(scan->sample, pivot, buffer->totals[scan->cursor.bucket].bytes,
				&worker->error);
}

static int sample_part(void *state, struct worker *worker)
{
	struct bucket_scan *scan = state;
	struct sort_entry *entries;
	size_t count;
	int order = 1;
	bool is_presorted;

	TRY(bucket_range_load(&scan->exchange->buffer, worker->morsel, worker, &entries, &count));
	is_presorted = scan->is_presorted &&
		       tuple_unpack(entries[count - 1].packed).key_size <= PRESORTED_KEY_MAX &&
		       mark_presorted_entries(entries, count);
	TRY(ordered_section_enter(&scan->ordered_section, worker));
	if (is_presorted)
		TRY(compare_across_morsels(&scan->last_key, entries, count, &order,
					   &worker->error));
	if (order > 0)
		scan->is_presorted = false;
	TRY(scratch_ensure_available(worker, scan->sample->pivot.size));
	TRY(key_sample_add(scan->sample, entries, count, &worker->error));
	ordered_section_leave(&scan->ordered_section, worker);
	return 0;
}

int exchange_sample_bucket(struct exchange *self, uint32_t bucket, struct key_sample *sample,
			   struct worker_group *workers, struct sherd_error *err)
{
	const struct bucket_cursor start = { .bucket = bucket, .will_reread = true };
	struct bucket_scan scan = { .exchange = self,
				    .cursor = start,
				    .sample = sample,
				    .pivot_offset = key_sample_choose_pivot_offset(
					    self->buffer.totals[bucket].bytes),
				    .is_presorted = self->config.allows_split_keys };
	int rc;

	TRY(worker_group_run(workers,
			     &(struct parallel_region){ .claim = claim_pivot_part,
							.work = load_pivot,
							.state = &scan },
			     err));
	scan.cursor = start;
	rc = worker_group_run(workers,
			      &(struct parallel_region){
				      .claim = claim_part, .work = sample_part, .state = &scan },
			      err);
	buffer_release(&scan.last_key);
	return rc < 0 ? rc : scan.is_presorted;
}

static int repartition_part(void *state, struct worker *worker)
{
	const struct bucket_scan *scan = state;
	struct exchange *child = scan->exchange->child;
	struct sort_entry *entries;
	struct shuffle_tuple *tuples;
	size_t count;

	TRY(bucket_range_load(&scan->exchange->buffer, worker->morsel, worker, &entries, &count));
	TRY(unpack_tuples(entries, count, worker, &tuples));
	/* The pivot may be as large as a record, so it is charged as a record copy. */
	if (child->is_fully_sampled)
		TRY(scratch_ensure_available(worker, child->buckets.pivot_size));
	return exchange_push(child, worker, tuples, count, true);
}

/* Returns the size plus a per-tuple overhead, because small tuples cost more to sort per byte. */
static uint64_t estimate_sort_bytes(struct bucket_total total)
{
	return total.bytes + total.tuple_count * SORT_BYTES_PER_TUPLE / 2;
}

/*
 * Gives the child this exchange's unused memory, less the size of the exchange state. All nested
 * exchanges together therefore stay within config.memory of the outermost one.
 */
static int make_child(struct exchange *self, struct sherd_error *err)
{
	size_t free_bytes;

	buffer_release(&self->pending);
	if (shuffle_buffer_get_resident_bytes(&self->buffer) > self->config.memory / 2)
		TRY(shuffle_buffer_spill_all(&self->buffer, err));
	free_bytes = self->config.memory - shuffle_buffer_get_resident_bytes(&self->buffer);
	/*
	 * Cap the deduction: with little memory there are few buckets, so most of the state is
	 * never touched.
	 */
	return exchange_make_child(
		self, free_bytes - MIN(sizeof *self + self->splitter_key_data.size, free_bytes / 4),
		err);
}

/*
 * Configures the child for `bucket`. If `sample` is nullptr, assumes that the bucket has the same
 * sort prefix distribution as the whole input.
 */
static int configure_child(struct exchange *self, uint32_t bucket, struct key_sample *sample,
			   struct sherd_error *err)
{
	struct bucket_total total = self->buffer.totals[bucket];
	struct exchange_config config = { .bytes = estimate_sort_bytes(total),
					  .allows_split_keys = self->config.allows_split_keys };

	if (!self->child)
		TRY(make_child(self, err));
	config.memory = self->child->config.memory;
	if (!sample && self->config.distribution == PREFIXES_UNIFORM) {
		config.distribution = PREFIXES_UNIFORM;
		config.ignored_bits = self->config.ignored_bits;
		config.min_prefix = buckets_get_first_prefix(&self->buckets, bucket);
		config.max_prefix = buckets_get_first_prefix(&self->buckets, bucket + 1);
	}
	exchange_configure(self->child, &config);
	self->child->buffer.spill.is_short_lived = total.bytes <= SHORT_LIVED_SPILL_BYTES;
	self->child->is_fully_sampled = sample;
	if (sample) {
		sample->config.fan_out = MIN(sample->config.fan_out,
					     exchange_choose_fan_out(self->child, config.bytes));
		TRY(exchange_set_splitters(self->child, sample, err));
	}
	return BUCKET_MOVED_TO_CHILD;
}

/* Returns a repartition_result, and prepares the child if that is BUCKET_MOVED_TO_CHILD. */
static int classify_bucket(struct exchange *self, uint32_t bucket, struct worker_group *workers,
			   struct sherd_error *err)
{
	struct key_sample sample = {
		.config = { .fan_out = exchange_choose_fan_out(
				    self, estimate_sort_bytes(self->buffer.totals[bucket])),
			    .samples_per_bucket = SAMPLES_PER_BUCKET,
			    .suffix_memory = get_sample_suffix_memory(self->config.memory),
			    .max_pivot_size = SIZE_MAX }
	};
	int rc = exchange_sample_bucket(self, bucket, &sample, workers, err);

	if (rc >= 0 && !sample.has_distinct_keys)
		rc = BUCKET_ALL_EQUAL;
	else if (rc >= 0)
		rc = rc ? BUCKET_PRESORTED : configure_child(self, bucket, &sample, err);
	key_sample_release(&sample);
	return rc;
}

/*
 * True if the current method of choosing buckets gave `bucket` a typical size, and so can partition
 * it too. If it fails to, a bucket of the child is atypical and is sampled.
 */
static bool is_typical_bucket(const struct exchange *self, uint32_t bucket)
{
	uint64_t total_bytes = exchange_get_size(self).bytes;

	return !self->is_fully_sampled && self->config.distribution != PREFIXES_DISCRETE &&
	       self->buffer.totals[bucket].bytes <=
		       MIN(total_bytes / 4,
			   total_bytes / self->buffer.bucket_count * TYPICAL_SKEW_MAX);
}

int exchange_repartition_bucket(struct exchange *self, uint32_t bucket,
				struct worker_group *workers, struct sherd_error *err)
{
	struct bucket_scan scan = { .exchange = self, .cursor.bucket = bucket };
	int result = is_typical_bucket(self, bucket) ? configure_child(self, bucket, nullptr, err)
						     : classify_bucket(self, bucket, workers, err);

	if (result == BUCKET_MOVED_TO_CHILD)
		TRY(worker_group_run(workers,
				     &(struct parallel_region){ .claim = claim_part,
								.work = repartition_part,
								.state = &scan },
				     err));
	return result;
}
