/* The bucket choice, the writer and the reader of a stored shuffle. */
#include "exchange/stored_shuffle.h"

#include "exchange/output_batcher.h"

/* With more buckets, a large shuffle would need too many small reads. */
constexpr int SHUFFLE_BUCKETS_MAX = 1024;
constexpr size_t SHUFFLE_BUCKET_BYTES = 32 * MIB;
constexpr int SAMPLE_POSITIONS_PER_BUCKET = 4;
constexpr int RECORDS_PER_SAMPLE_POSITION = 16;
/* Independent of --memory, so that every run of a job computes the same splitters. */
constexpr size_t SAMPLE_SUFFIX_BYTES = 2 * MIB;
constexpr size_t TUPLES_PER_PUSH = 8 * KIB;

/* Returns a multiple of `partition_count` if possible, so that no partition spans two tasks. */
static uint32_t choose_bucket_count(const struct exec_context *context, uint64_t bytes,
				    uint32_t partition_count)
{
	uint64_t count = CLAMP(
		divide_round_up(bytes, MIN(SHUFFLE_BUCKET_BYTES, context->budget.max_task_bytes)),
		1, SHUFFLE_BUCKETS_MAX);

	if (partition_count == PARTITIONS_UNKNOWN)
		return (uint32_t)count;
	if (partition_count > SHUFFLE_BUCKETS_MAX)
		return SHUFFLE_BUCKETS_MAX;
	return partition_count * (uint32_t)MIN(divide_round_up(count, partition_count),
					       SHUFFLE_BUCKETS_MAX / partition_count);
}

static int use_prefix_buckets(struct stored_shuffle *self, uint32_t count, uint64_t max_prefix,
			      struct arena *arena, struct sherd_error *err)
{
	struct buckets *buckets = arena_alloc(arena, 1, sizeof *buckets);

	if (!buckets)
		return fail_no_memory(err);
	buckets_from_prefix_range(buckets, count, 0, max_prefix);
	self->buckets = buckets;
	return 0;
}

int stored_shuffle_use_hash_buckets(struct stored_shuffle *self, uint32_t partition_count,
				    struct exec_context *context, struct sherd_error *err)
{
	return use_prefix_buckets(self,
				  choose_bucket_count(context, self->config.bytes, partition_count),
				  UINT64_MAX, &context->arena, err);
}

int stored_shuffle_init_order_restore(struct stored_shuffle *self,
				      const struct exchange_operator *exchange_op, uint64_t bytes,
				      uint32_t partition_count, struct arena *arena,
				      struct sherd_error *err)
{
	*self = (struct stored_shuffle){
		.exchange = exchange_op->order_restore_exchange,
		.config = { .memory = exchange_op->config.memory, .bytes = bytes },
	};
	return use_prefix_buckets(self, MIN(partition_count, SHUFFLE_BUCKETS_MAX),
				  make_record_ordinal(partition_count, 0) - 1, arena, err);
}

/* Configures the exchange to divide tuples into the shuffle's buckets without sorting them. */
static void start_partitioning(const struct stored_shuffle *self)
{
	exchange_start(self->exchange,
		       &(struct exchange_config){ .memory = self->config.memory,
						  .bytes = self->config.bytes,
						  .allows_any_order = self->config.allows_any_order,
						  .partition_only_buckets = self->buckets });
}

static int read_sample(struct stored_shuffle *self, const struct indexed_source *input,
		       uint64_t position_count, struct key_sample *sample,
		       struct worker_group *workers, struct sherd_error *err)
{
	struct physical_operator *op = &self->exchange_op->op;
	uint64_t record_count = indexed_source_count_records(input);

	TRY(use_prefix_buckets(self, 1, UINT64_MAX, &get_main_worker(workers)->context->arena,
			       err));
	start_partitioning(self);
	for (uint64_t i = 0; i < position_count; i++) {
		uint64_t first = input->partition_starts[0] + record_count * i / position_count;
		uint64_t end = input->partition_starts[0] + record_count * (i + 1) / position_count;

		TRY(indexed_source_read(input, first, MIN(end, first + RECORDS_PER_SAMPLE_POSITION),
					op, workers, err));
	}
	op->record_count = 0;
	return exchange_drain_to_sample(self->exchange, sample, workers, err);
}

/* Fills in the struct buckets that `splitters` holds, and appends its key_data. */
static int serialize_splitters(struct key_sample *sample, struct buffer *splitters,
			       struct sherd_error *err)
{
	struct buckets *buckets = BUFFER_ITEMS(splitters, struct buckets);
	struct buffer key_data = {};
	int rc = buckets_from_sample(buckets, sample, &key_data, err);

	buckets->key_data = nullptr;
	if (rc == 0)
		rc = buffer_append(splitters, key_data.data, key_data.size, err);
	buffer_release(&key_data);
	return rc;
}

int stored_shuffle_sample_splitters(struct stored_shuffle *self, const struct indexed_source *input,
				    uint32_t partition_count, struct buffer *splitters,
				    struct worker_group *workers, struct sherd_error *err)
{
	struct exec_context *context = get_main_worker(workers)->context;
	uint32_t bucket_count = choose_bucket_count(context, self->config.bytes, partition_count);
	struct key_sample sample = { .config = { .fan_out = bucket_count,
						 .samples_per_bucket = SAMPLE_POSITIONS_PER_BUCKET *
								       RECORDS_PER_SAMPLE_POSITION,
						 .suffix_memory = SAMPLE_SUFFIX_BYTES,
						 .max_pivot_size = RESIDENT_PIVOT_MAX } };
	write_rejects_fn *write_rejects = context->write_rejects;
	int rc = buffer_extend_zeroed(splitters, sizeof(struct buckets), err);

	/* A bad record is reported by the task that reads it, which knows if it is the first. */
	context->write_rejects = ignore_bad_records;
	if (rc == 0)
		rc = read_sample(self, input, SAMPLE_POSITIONS_PER_BUCKET * (uint64_t)bucket_count,
				 &sample, workers, err);
	context->write_rejects = write_rejects;
	if (rc == 0 && sample.offset && bucket_count > 1)
		rc = serialize_splitters(&sample, splitters, err);
	else if (rc == 0)
		buckets_from_prefix_range(BUFFER_ITEMS(splitters, struct buckets), 1, 0,
					  UINT64_MAX);
	key_sample_release(&sample);
	return rc;
}

void stored_shuffle_use_splitters(struct stored_shuffle *self, struct buffer *splitters)
{
	struct buckets *buckets = BUFFER_ITEMS(splitters, struct buckets);

	buckets->key_data = splitters->data + sizeof *buckets;
	self->buckets = buckets;
}

struct shuffle_writer {
	struct physical_operator op;
	struct stored_shuffle shuffle;
};

static int discard_batch(struct physical_operator *, struct worker *, struct batch *)
{
	return 0;
}

/* Tuples that were partitioned but not sorted are contiguous, so they form a batch in place. */
static int push_bucket(void *state, struct worker *worker, const struct sorted_tuples *sorted)
{
	struct batch batch = { .data = sorted->packed->data,
			       .count = sorted->count,
			       .partition = sorted->bucket,
			       .is_last = true };
	uint32_t end = (uint32_t)sorted->packed->size;

	TRY(SCRATCH_ARRAY(worker, batch.records, batch.count));
	for (size_t i = batch.count; i--; end = batch.records[i].start)
		batch.records[i] =
			(struct span){ (uint32_t)(sorted->entries[i].packed - batch.data), end };
	return operator_push(state, worker, &batch);
}

static int shuffle_writer_flush(struct physical_operator *op, bool final,
				struct worker_group *workers, struct sherd_error *err)
{
	const struct stored_shuffle *shuffle = &((struct shuffle_writer *)op)->shuffle;
	struct exchange_operator *exchange_op = shuffle->exchange_op;

	if (exchange_op && exchange_op->type->flush_writer)
		TRY(exchange_op->type->flush_writer(&exchange_op->op, final, workers, err));
	return exchange_drain(shuffle->exchange, final, push_bucket, op->next, workers, err);
}

int stored_shuffle_new_writer(struct physical_operator **writer,
			      const struct stored_shuffle *shuffle,
			      struct physical_operator *producer, struct arena *arena,
			      struct sherd_error *err)
{
	static const struct operator_type type = { .push = discard_batch,
						   .flush = shuffle_writer_flush,
						   .accepts_any_batch_size = true };
	struct shuffle_writer *self = arena_alloc_object(arena, sizeof *self, nullptr);

	if (!self)
		return fail_no_memory(err);
	self->op.type = &type;
	self->op.partitions = shuffle->buckets->count;
	self->op.task_bytes = get_shuffle_task_bytes(shuffle->buckets->count, TASK_BYTES);
	self->shuffle = *shuffle;
	if (producer) {
		producer->is_write_only = true;
		producer->spans_tasks = false;
	}
	start_partitioning(shuffle);
	*writer = &self->op;
	return 0;
}

void stored_shuffle_add_input(struct stored_shuffle *self, struct indexed_source *tuples,
			      uint32_t input_partition_count)
{
	self->inputs[1] = self->inputs[0];
	self->inputs[0] = tuples;
	self->input_partition_count = input_partition_count;
}

struct shuffle_reader {
	struct source source;
	struct physical_operator loader; /* Pushes stored tuples into the exchange. */
	struct stored_shuffle shuffle;
	struct source *larger_input; /* Defines the tasks and splits. Its partitions are buckets. */
};

static int load_tuples(struct physical_operator *op, struct worker *worker, struct batch *batch)
{
	struct exchange *exchange =
		CONTAINER_OF(op, struct shuffle_reader, loader)->shuffle.exchange;
	struct slice packed = batch_get_extent(batch);
	struct shuffle_tuple *tuples;

	TRY(SCRATCH_ARRAY(worker, tuples, TUPLES_PER_PUSH));
	while (packed.size) {
		size_t count = 0;

		for (; count < TUPLES_PER_PUSH && packed.size; count++) {
			tuples[count] = tuple_unpack(packed.data);
			packed = slice_skip(packed, read_packed_size(packed.data));
		}
		TRY(exchange_push(exchange, worker, tuples, count, !packed.size));
	}
	return 0;
}

static struct exchange_config make_task_config(const struct shuffle_reader *self,
					       const struct task *task)
{
	const struct stored_shuffle *shuffle = &self->shuffle;
	uint32_t first = task->first_partition, end = task->end_partition;
	struct exchange_config config = restrict_exchange_config(shuffle->config, first, end,
								 self->larger_input->partitions);
	const struct indexed_source *input = shuffle->inputs[0];

	config.bytes = sum_partition_stats(input->partitions + first, end - first).bytes;
	if (shuffle->inputs[1])
		config.bytes +=
			sum_partition_stats(shuffle->inputs[1]->partitions + first, end - first)
				.bytes;
	config.tuples_before = input->partition_starts[first];
	config.tuples_after = indexed_source_count_records(input) - input->partition_starts[end];
	config.is_reused = end < self->larger_input->partitions;
	return config;
}

static int read_buckets(struct shuffle_reader *self, const struct task *task,
			struct physical_operator *next, struct worker_group *workers,
			struct sherd_error *err)
{
	const struct stored_shuffle *shuffle = &self->shuffle;
	struct exchange_config config = make_task_config(self, task);

	exchange_start(shuffle->exchange, &config);
	for (size_t i = COUNT_OF(shuffle->inputs); i--;) {
		struct source *input = shuffle->inputs[i] ? &shuffle->inputs[i]->source : nullptr;

		if (input)
			TRY(input->type->run(input, task, &self->loader, workers, err));
	}
	if (!shuffle->exchange_op)
		return emit_by_prefix(shuffle->exchange, true, ORDINAL_PARTITIONS, next, workers,
				      err);
	shuffle->exchange_op->op.next = next;
	return shuffle->exchange_op->type->read(&shuffle->exchange_op->op, true, workers, err);
}

/*
 * An exchange that samples its first tuples would choose splitters for the first bucket only, so it
 * gets one bucket at a time. Much smaller buckets are read with it, to save a search of each file.
 */
static uint32_t find_bucket_group_end(const struct shuffle_reader *self, uint32_t first,
				      uint32_t end)
{
	const struct partition_stats *buckets = self->shuffle.inputs[0]->partitions;
	uint64_t bytes = 0;

	if (self->shuffle.config.distribution != PREFIXES_UNKNOWN || !self->shuffle.exchange_op)
		return end;
	while (first < end &&
	       MIN(bytes, buckets[first].bytes) <= MAX(bytes, buckets[first].bytes) / 8)
		bytes += buckets[first++].bytes;
	return first;
}

static int shuffle_reader_run(struct source *source, const struct task *task,
			      struct physical_operator *op, struct worker_group *workers,
			      struct sherd_error *err)
{
	struct shuffle_reader *self = (struct shuffle_reader *)source;
	struct task group = *task;

	for (; op && group.first_partition < task->end_partition;
	     group.first_partition = group.end_partition) {
		group.end_partition =
			find_bucket_group_end(self, group.first_partition, task->end_partition);
		TRY(read_buckets(self, &group, op, workers, err));
	}
	return 0;
}

static int shuffle_reader_next_task(struct source *source, struct task *task)
{
	struct source *input = ((struct shuffle_reader *)source)->larger_input;

	return input->type->next_task(input, task);
}

static bool shuffle_reader_next_split(const struct source *source,
				      const struct split_policy *policy, struct input_split *split)
{
	const struct source *input = ((const struct shuffle_reader *)source)->larger_input;

	return input->type->next_split(input, policy, split);
}

static int shuffle_reader_restrict(struct source **source, const struct input_split *split,
				   struct worker_group *workers, struct sherd_error *err)
{
	struct source **input = &((struct shuffle_reader *)*source)->larger_input;

	return (*input)->type->restrict_to_split(input, split, workers, err);
}

int stored_shuffle_new_reader(struct source **source, const struct stored_shuffle *shuffle,
			      const struct dialect *schema, struct arena *arena,
			      struct sherd_error *err)
{
	static const struct source_type type = { .next_task = shuffle_reader_next_task,
						 .run = shuffle_reader_run,
						 .next_split = shuffle_reader_next_split,
						 .restrict_to_split = shuffle_reader_restrict };
	static const struct operator_type loader_type = { .push = load_tuples,
							  .accepts_any_batch_size = true };
	struct shuffle_reader *self = arena_alloc(arena, 1, sizeof *self);
	struct source *first = &shuffle->inputs[0]->source;
	struct source *second = shuffle->inputs[1] ? &shuffle->inputs[1]->source : nullptr;

	if (!self)
		return fail_no_memory(err);
	*self = (struct shuffle_reader){
		.source = { .type = &type,
			    .dialect = *schema,
			    .partitions = shuffle->input_partition_count,
			    .bytes = first->bytes + (second ? second->bytes : 0) },
		.loader.type = &loader_type,
		.shuffle = *shuffle,
		.larger_input = second && second->bytes > first->bytes ? second : first,
	};
	if (shuffle->exchange_op) {
		shuffle->exchange_op->op.input_partitions = shuffle->input_partition_count;
		self->source.partitions = operator_get_partition_count(&shuffle->exchange_op->op);
	}
	*source = &self->source;
	return 0;
}
