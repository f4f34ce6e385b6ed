/* Run generation, merge passes and the final merge. merge_sort.h describes the algorithm. */
#include "exchange/merge_sort.h"

#include "exchange/output_batcher.h"
#include "exchange/sorted_run.h"

struct merge_sort {
	struct record_order ordering;
	struct spillable_buffer runs, merged; /* A pass reads `runs` and writes `merged`. */
	struct ordered_section ordered_section;
	uint64_t record_count;
	uint64_t offset; /* Offset in `runs` of the first run that no merge has claimed. */

	/* The final merge, which advances serially as output batches are claimed. */
	struct run_merge final_merge;
	struct buffer read_buffer;
	struct physical_operator *next;
	uint32_t partitions, partition;
	uint64_t emitted_count;
};

static void merge_sort_release(void *object)
{
	struct merge_sort *self = object;

	spillable_buffer_release(&self->runs);
	spillable_buffer_release(&self->merged);
	buffer_release(&self->read_buffer);
}

int merge_sort_new(struct merge_sort **out, struct comparator comparator,
		   const struct dialect *dialect, struct exec_context *context,
		   struct sherd_error *err)
{
	struct merge_sort *self =
		arena_alloc_object(&context->arena, sizeof *self, merge_sort_release);

	if (!self)
		return fail_no_memory(err);
	self->ordering = (struct record_order){ .comparator = comparator,
						.ending = dialect_get_terminator(dialect) };
	self->runs = self->merged =
		(struct spillable_buffer){ .context = context,
					   .limit = memory_budget_get_quota(&context->budget,
									    QUOTA_MERGE_RUNS) };
	*out = self;
	return 0;
}

/* Merges from[0, middle) with from[middle, count). */
static void merge_halves(const struct record_order *ordering, const struct slice *from,
			 size_t middle, size_t count, struct slice *to)
{
	size_t left = 0, right = middle;

	while (left < middle && right < count)
		*to++ = from[ordering_compare(ordering, from[left], from[right]) > 0 ? right++
										     : left++];
	to = mempcpy(to, from + left, (middle - left) * sizeof *to);
	memcpy(to, from + right, (count - right) * sizeof *to);
}

/* Sorts bottom-up. Returns `records` or `spare`, whichever holds the result. */
static const struct slice *sort_records(const struct record_order *ordering, struct slice *records,
					struct slice *spare, size_t count)
{
	for (size_t width = 1; width < count; width *= 2) {
		struct slice *merged = spare;

		for (size_t start = 0; start < count; start += 2 * width)
			merge_halves(ordering, records + start, MIN(width, count - start),
				     MIN(2 * width, count - start), merged + start);
		spare = records;
		records = merged;
	}
	return records;
}

int merge_sort_push(struct merge_sort *self, struct worker *worker, const struct batch *batch)
{
	struct run_header header = {};
	struct run_writer writer;
	const struct slice *sorted;
	struct slice *records;
	uint64_t offset = 0;

	TRY(SCRATCH_ARRAY(worker, records, 2 * batch->count));
	for (size_t i = 0; i < batch->count; i++) {
		records[i] = batch_get_record(batch, i);
		header.bytes += RUN_SIZE_BYTES + records[i].size;
		header.max_record_bytes =
			MAX(header.max_record_bytes, RUN_SIZE_BYTES + records[i].size);
	}
	sorted = sort_records(&self->ordering, records, records + batch->count, batch->count);
	TRY(ordered_section_enter(&self->ordered_section, worker));
	if (batch->count)
		TRY(spillable_buffer_reserve(&self->runs, sizeof header + header.bytes, &offset,
					     &worker->error));
	self->record_count += batch->count;
	if (batch->is_last)
		ordered_section_leave(&self->ordered_section, worker);
	if (!batch->count)
		return 0;
	TRY(run_writer_start(&writer, &self->runs, offset, header, worker));
	for (size_t i = 0; i < batch->count; i++)
		TRY(run_writer_add(&writer, sorted[i]));
	return run_writer_flush(&writer);
}

static int plan_merge(struct merge_sort *self, struct run_merge *merge, struct sherd_error *err)
{
	return run_merge_plan(merge, &self->ordering, &self->runs, &self->offset,
			      self->runs.context->budget.bucket_sort_memory, err);
}

struct merge_group {
	struct run_merge merge;
	uint64_t offset; /* Offset of the output run in `merged`. */
};

static int claim_group(void *state, struct worker *worker)
{
	struct merge_sort *self = state;
	struct merge_group *group;

	if (self->offset == self->runs.size)
		return 0;
	TRY(SCRATCH_ARRAY(worker, group, 1));
	worker->morsel = group;
	TRY(plan_merge(self, &group->merge, &worker->error));
	TRY(spillable_buffer_reserve(&self->merged,
				     sizeof(struct run_header) + group->merge.header.bytes,
				     &group->offset, &worker->error));
	return 1;
}

static int merge_group(void *state, struct worker *worker)
{
	const struct merge_sort *self = state;
	struct merge_group *group = worker->morsel;
	struct run_merge *merge = &group->merge;
	struct run_writer writer;
	char *buffer;

	TRY(scratch_alloc(worker, merge->buffer_size, &buffer));
	TRY(run_writer_start(&writer, &self->merged, group->offset, merge->header, worker));
	TRY(run_merge_start(merge, buffer, &worker->error));
	while (run_merge_peek(merge).data) {
		TRY(run_writer_add(&writer, run_merge_peek(merge)));
		TRY(run_merge_advance(merge, &worker->error));
	}
	return run_writer_flush(&writer);
}

static int run_merge_passes(struct merge_sort *self, struct worker_group *workers,
			    struct sherd_error *err)
{
	for (;;) {
		struct spillable_buffer emptied;

		self->offset = 0;
		TRY(plan_merge(self, &self->final_merge, err));
		if (self->offset == self->runs.size)
			return 0;
		self->offset = 0;
		TRY(worker_group_run(workers,
				     &(struct parallel_region){ .claim = claim_group,
								.work = merge_group,
								.state = self },
				     err));
		spillable_buffer_release(&self->runs);
		emptied = self->runs;
		self->runs = self->merged;
		self->merged = emptied;
	}
}

/*
 * Advances the partition and returns true if `next_start` records have been emitted and the next
 * record differs from `last`.
 */
static bool advance_partition(struct merge_sort *self, struct slice last, uint64_t next_start)
{
	struct slice next = run_merge_peek(&self->final_merge);

	if (self->emitted_count < next_start || !ordering_compare(&self->ordering, last, next))
		return false;
	self->partition =
		get_even_partition(self->emitted_count, self->record_count, self->partitions);
	return true;
}

static int claim_batch(void *state, struct worker *worker)
{
	struct merge_sort *self = state;
	uint32_t partition = self->partition;
	uint64_t next_start =
		get_even_partition_start(partition + 1, self->record_count, self->partitions);
	struct batch_builder builder;
	struct batch *batch;
	struct slice record;

	if (self->emitted_count == self->record_count)
		return 0;
	TRY(SCRATCH_ARRAY(worker, batch, 1));
	worker->morsel = batch;
	TRY(batch_builder_init(&builder, worker));
	do {
		record = run_merge_peek(&self->final_merge);
		TRY(batch_builder_add_record(&builder, record));
		record.data = batch_builder_get_cursor(&builder) - record.size;
		TRY(run_merge_advance(&self->final_merge, &worker->error));
	} while (++self->emitted_count < self->record_count &&
		 !advance_partition(self, record, next_start) &&
		 builder.bytes->size + builder.spans->size < BATCH_BYTES);
	*batch = batch_builder_take_batch(&builder, partition, true);
	return 1;
}

static int push_batch(void *state, struct worker *worker)
{
	progress_add(&worker->context->progress, batch_get_extent(worker->morsel).size);
	return operator_push(((struct merge_sort *)state)->next, worker, worker->morsel);
}

int merge_sort_flush(struct merge_sort *self, uint32_t partitions, struct physical_operator *next,
		     struct worker_group *workers, struct sherd_error *err)
{
	int rc;

	if (!self->record_count)
		return 0;
	TRY(run_merge_passes(self, workers, err));
	TRY(buffer_grow_to(&self->read_buffer, self->final_merge.buffer_size, err));
	TRY(run_merge_start(&self->final_merge, self->read_buffer.data, err));
	self->next = next;
	self->partitions = partitions;
	self->partition = get_even_partition(0, self->record_count, partitions);
	rc = worker_group_run(workers,
			      &(struct parallel_region){
				      .claim = claim_batch, .work = push_batch, .state = self },
			      err);
	merge_sort_release(self);
	return rc;
}
