/* Reads the chunks of an indexed source in parallel and assigns their records to partitions. */
#include "connector/indexed_source.h"

#include <fcntl.h>
#include <stdlib.h>

#include "base/hash.h"
#include "connector/text/json_validation.h"
#include "format/manifest.h"

/*
 * Offset of a chunk in its read buffer. Chunks often start near a page boundary, and copying to a
 * similar page offset is slow: see READ_ALIGNMENT in text/input_reader.c.
 */
constexpr size_t READ_BUFFER_OFFSET = 2 * KIB;

struct indexed_scan {
	const struct indexed_source *source;
	uint64_t first, end;
	void *cursor;
	struct physical_operator *op;
};

/* Raises `*size` to the size of the largest chunk in `source`. */
static int find_max_chunk_size(const struct indexed_source *source, uint32_t *size,
			       struct sherd_error *err)
{
	struct chunk_location location;
	void *cursor;
	int rc;

	TRY(source->type->seek(source, 0, &cursor, err));
	while ((rc = source->type->next(source, cursor, &location, err)) > 0)
		*size = MAX(*size, location.chunk.size);
	source->type->free_cursor(cursor);
	return rc;
}

int indexed_source_load_chunk(const struct indexed_source *source,
			      const struct chunk_location *location, struct worker *worker,
			      struct batch_source *batch_source, struct batch *batch)
{
	const struct chunk *chunk = &location->chunk;
	bool is_text = !source->is_exact_copy && !source->is_raw_bytes;
	/* A shuffle tuple may contain a key in addition to its record. */
	size_t limit = worker->context->budget.max_record_bytes * (source->is_raw_bytes ? 3 : 1);
	struct record_scanner record_scanner;
	char *data;

	if (chunk->size > limit + 2 * BATCH_BYTES) {
		uint32_t largest = chunk->size;

		TRY(find_max_chunk_size(source, &largest, &worker->error));
		return fail(&worker->error,
			    "record size exceeds 1/8 of --memory (try --memory "
			    "%uM)",
			    (unsigned)divide_round_up(largest, MIB) * MEMORY_TO_RECORD_RATIO);
	}
	TRY(scratch_alloc(worker, READ_BUFFER_OFFSET + chunk->size, &data));
	data += READ_BUFFER_OFFSET;
	*batch_source = (struct batch_source){ .dialect = &source->source.dialect,
					       .data = data,
					       .chunk = *chunk };
	TRY(source->type->load(source, location, worker, data, batch_source));
	TRY(record_scanner_init(&record_scanner, worker, batch_source->dialect, chunk->skip_flags));
	if (chunk->record_count && is_text)
		TRY(record_scanner_scan(&record_scanner, worker,
					(struct slice){ data, chunk->size }, chunk->size, true));
	/* The index of a text file includes its last record even if that record is incomplete. */
	if (is_text && chunk->record_count && record_scanner.end < chunk->size &&
	    (record_scanner.in_quotes || batch_source->dialect->record_size))
		TRY(record_scanner_terminate_last_record(&record_scanner, worker, data, chunk->size,
							 slice_from_string("")));
	if (source->source.has_bad_records)
		TRY(json_validate_records(&record_scanner, worker, data));
	TRY(record_scanner_build_batch(&record_scanner, worker, batch_source, batch));
	if (BUFFER_COUNT(record_scanner.spans, struct span) != chunk->record_count && is_text)
		return fail(&worker->error, "%s changed while it was read",
			    batch_source->name ? batch_source->name : "the input");
	return 0;
}

static int claim_chunk(void *state, struct worker *worker)
{
	struct indexed_scan *scan = state;
	const struct indexed_source *source = scan->source;
	struct chunk_location *location;
	int rc;

	TRY(SCRATCH_ARRAY(worker, location, 1));
	worker->morsel = location;
	location->cursor = scan->cursor;
	do
		rc = source->type->next(source, scan->cursor, location, &worker->error);
	while (rc > 0 && !source->is_exact_copy &&
	       (!location->chunk.record_count ||
		location->first_record + location->chunk.record_count <= scan->first));
	return rc > 0 ? source->is_exact_copy || location->first_record < scan->end : rc;
}

static uint32_t find_partition(const struct indexed_source *source, uint64_t record_number)
{
	uint32_t low = 0, high = source->source.partitions;

	while (high - low > 1) {
		uint32_t middle = low + (high - low) / 2;

		*(source->partition_starts[middle] <= record_number ? &low : &high) = middle;
	}
	return low;
}

static int read_chunk(void *state, struct worker *worker)
{
	const struct indexed_scan *scan = state;
	const struct indexed_source *source = scan->source;
	const struct chunk_location *location = worker->morsel;
	uint64_t base = location->first_record;
	uint64_t end = MIN(scan->end, base + location->chunk.record_count);
	struct span whole_chunk = { 0, location->chunk.size - location->chunk.appended_bytes };
	struct batch_source batch_source;
	struct batch batch;

	TRY(indexed_source_load_chunk(source, location, worker, &batch_source, &batch));
	progress_add(&worker->context->progress, location->chunk.size);
	if (source->is_exact_copy || source->is_raw_bytes) {
		batch.partition = source->is_raw_bytes ? find_partition(source, base) : 0;
		batch.source = nullptr;
		batch.records = &whole_chunk;
		batch.count = 1;
		return operator_push(scan->op, worker, &batch);
	}
	/*
	 * Records are rejected only from an index of text files, where no partition boundary falls
	 * inside a chunk.
	 */
	if (batch.count < location->chunk.record_count) {
		batch.partition = find_partition(source, base);
		return operator_push(scan->op, worker, &batch);
	}
	batch.count = end - base;
	for (uint64_t position = MAX(base, scan->first); position < end;) {
		uint32_t partition = find_partition(source, position);
		uint64_t part_end = MIN(end, source->partition_starts[partition + 1]);
		struct batch part = batch_slice(&batch, position - base, part_end - base);

		part.partition = partition;
		TRY(operator_push(scan->op, worker, &part));
		position = part_end;
	}
	return 0;
}

int indexed_source_read(const struct indexed_source *source, uint64_t first, uint64_t end,
			struct physical_operator *op, struct worker_group *workers,
			struct sherd_error *err)
{
	struct indexed_scan scan = {
		.source = source, .first = first, .end = end, .cursor = nullptr, .op = op
	};
	int rc;

	if (first >= end && !source->is_exact_copy)
		return 0;
	rc = source->type->seek(source, first, &scan.cursor, err);
	if (rc == 0)
		rc = worker_group_run(workers,
				      &(struct parallel_region){ .claim = claim_chunk,
								 .work = read_chunk,
								 .state = &scan },
				      err);
	source->type->free_cursor(scan.cursor);
	return rc;
}

static int indexed_next_task(struct source *source, struct task *task)
{
	struct indexed_source *self = (struct indexed_source *)source;
	uint64_t bytes = 0;

	while (self->next_partition < self->end_partition &&
	       !indexed_is_selected(self, self->next_partition))
		self->next_partition++;
	task->first_partition = self->next_partition;
	/*
	 * Stop at 3/4 of the task size, because a one-block partition may be slightly smaller than
	 * a task.
	 */
	while (self->next_partition < self->end_partition &&
	       indexed_is_selected(self, self->next_partition) &&
	       (self->next_partition == task->first_partition ||
		!self->has_single_partition_tasks) &&
	       (bytes < task->bytes / 4 * 3 || self->is_exact_copy))
		bytes += self->partitions[self->next_partition++].bytes;
	task->end_partition = self->next_partition;
	return task->end_partition > task->first_partition;
}

static int indexed_run_task(struct source *source, const struct task *task,
			    struct physical_operator *op, struct worker_group *workers,
			    struct sherd_error *err)
{
	const struct indexed_source *self = (const struct indexed_source *)source;

	if (!op)
		return 0;
	return indexed_source_read(self, self->partition_starts[task->first_partition],
				   self->partition_starts[task->end_partition], op, workers, err);
}

static bool indexed_next_split(const struct source *source, const struct split_policy *policy,
			       struct input_split *split)
{
	const struct indexed_source *self = (const struct indexed_source *)source;
	uint64_t bytes = 0;

	*split = (struct input_split){ .first = split->end, .end = split->end };
	for (uint32_t count = 0;
	     split->end < source->partitions && split_policy_needs_more(policy, count, bytes);
	     count++)
		bytes += self->partitions[split->end++].bytes;
	return split->end > split->first;
}

static int indexed_restrict_to_split(struct source **source, const struct input_split *split,
				     struct worker_group *, struct sherd_error *)
{
	struct indexed_source *self = (struct indexed_source *)*source;

	if (split) {
		self->next_partition = split->first;
		self->end_partition = split->end;
		self->source.first_record =
			self->partition_starts[split->first] - self->partition_starts[0];
	}
	return 0;
}

void indexed_source_init(struct indexed_source *source, const struct indexed_source_type *type,
			 const struct dialect *dialect)
{
	static const struct source_type source_type = { .next_task = indexed_next_task,
							.run = indexed_run_task,
							.next_split = indexed_next_split,
							.restrict_to_split =
								indexed_restrict_to_split };

	source->source =
		(struct source){ .type = &source_type, .dialect = *dialect, .is_counted = true };
	source->type = type;
}

int indexed_source_set_partitions(struct indexed_source *source,
				  const struct partition_stats *partitions, uint32_t count,
				  uint64_t first_record, struct arena *arena,
				  struct sherd_error *err)
{
	source->partition_starts =
		arena_alloc(arena, (size_t)count + 1, sizeof *source->partition_starts);
	if (!source->partition_starts)
		return fail_no_memory(err);
	source->partitions = partitions;
	source->source.partitions = source->end_partition = count;
	source->source.bytes = sum_partition_stats(partitions, count).bytes;
	source->partition_starts[0] = first_record;
	for (uint32_t i = 0; i < count; i++)
		source->partition_starts[i + 1] =
			source->partition_starts[i] + partitions[i].record_count;
	return 0;
}

int indexed_source_restrict_to_records(struct indexed_source *source, uint64_t first, uint64_t end,
				       struct arena *arena, struct sherd_error *err)
{
	struct partition_stats *stats = arena_alloc(arena, 1, sizeof *stats);
	uint64_t total = indexed_source_count_records(source);

	if (!stats)
		return fail_no_memory(err);
	first = MIN(first, total);
	stats->record_count = CLAMP(end, first, total) - first;
	stats->bytes = source->source.bytes / MAX(total, 1) * stats->record_count;
	return indexed_source_set_partitions(source, stats, 1, source->partition_starts[0] + first,
					     arena, err);
}

int chunk_read_from_input(const struct chunk *chunk, const char *path,
			  struct file_handle_cache *handles, char *destination,
			  struct sherd_error *err)
{
	TRY(file_handle_cache_read(handles, path, destination, chunk->size, chunk->offset, err));
	if (checksum(destination, chunk->size, 0) != chunk->checksum)
		return fail(err, "%s changed while it was read", path);
	return 0;
}

int get_partition_stats(struct buffer *stats_array, uint32_t partition,
			struct partition_stats **stats, struct sherd_error *err)
{
	TRY(buffer_extend_zeroed(stats_array, ((size_t)partition + 1) * sizeof **stats, err));
	*stats = &BUFFER_ITEMS(stats_array, struct partition_stats)[partition];
	return 0;
}
