/* Materializes a pipeline as an indexed source whose index is in memory. */
#include "connector/spool.h"

#include <stdlib.h>

#include "base/hash.h"
#include "connector/chunk_builder.h"
#include "io/spillable_buffer.h"

/* Values of chunk_location.file: where a chunk's bytes are stored. */
enum { STORED_IN_BUFFER, STORED_IN_INPUT };

struct spool {
	struct indexed_source indexed;
	struct physical_operator op;
	struct spillable_buffer storage;
	struct file_handle_cache inputs;
	struct buffer index, segments, stats_array;
	/* True if the pipeline has no operators, so chunks may reference the input files. */
	bool preserves_input;
	atomic_bool has_gaps;
	const char *last_name;
	uint64_t records;
};

/*
 * Adds `chunk` to the last segment or to a new one. A segment is one input file, or consecutive
 * records that differ from their input, in which case `name` is empty.
 */
static int add_to_segment(struct spool *self, const char *name, struct chunk *chunk,
			  struct sherd_error *err)
{
	struct segment *segment;

	if (!self->segments.size || strcmp(name, self->last_name) != 0 ||
	    (name[0] && !chunk->offset))
		TRY(buffer_append(&self->segments, &(struct segment){ .name = name },
				  sizeof *segment, err));
	self->last_name = name;
	chunk->segment = (uint32_t)BUFFER_COUNT(&self->segments, struct segment) - 1;
	segment = &BUFFER_ITEMS(&self->segments, struct segment)[chunk->segment];
	segment->record_count += chunk->record_count;
	segment->bytes += chunk_get_text_bytes(chunk);
	return 0;
}

static bool is_batch_preserved(const struct spool *self, const struct batch *batch)
{
	return self->preserves_input && batch_is_unmodified(batch);
}

static int add_to_index(struct spool *self, const struct batch *batch,
			struct chunk_location *location, struct sherd_error *err)
{
	bool is_preserved = batch->source && is_batch_preserved(self, batch);
	bool is_from_file = is_preserved && batch->source->is_file;
	struct chunk *chunk = &location->chunk;
	struct partition_stats *stats;

	location->file =
		is_from_file && batch_is_rereadable(batch) ? STORED_IN_INPUT : STORED_IN_BUFFER;
	TRY(add_to_segment(self, is_from_file ? batch->source->name : "", chunk, err));
	if (location->file == STORED_IN_BUFFER)
		TRY(spillable_buffer_reserve(&self->storage, chunk->size, &chunk->offset, err));
	location->name = is_preserved ? batch->source->name : nullptr;
	location->first_record = self->records;
	self->records += chunk->record_count;
	TRY(get_partition_stats(&self->stats_array, batch->partition, &stats, err));
	stats->record_count += chunk->record_count;
	stats->bytes += chunk->record_bytes;
	return buffer_append(&self->index, location, sizeof *location, err);
}

static int store_batch(struct physical_operator *op, struct worker *worker, struct batch *batch)
{
	struct spool *self = CONTAINER_OF(op, struct spool, op);
	struct chunk_list chunks;
	struct chunk_location *location;

	TRY(split_into_chunks(&chunks, batch, self->preserves_input, worker));
	TRY(SCRATCH_ARRAY(worker, location, chunks.count));
	for (size_t i = 0; i < chunks.count && self->preserves_input; i++)
		chunks.items[i].chunk.checksum =
			checksum(chunks.items[i].bytes.data, chunks.items[i].bytes.size, 0);
	TRY(operator_enter_ordered(op, worker));
	for (size_t i = 0; i < chunks.count; i++) {
		location[i].chunk = chunks.items[i].chunk;
		TRY(add_to_index(self, batch, &location[i], &worker->error));
	}
	operator_leave_ordered(op, worker, batch);
	for (size_t i = 0; i < chunks.count; i++)
		if (location[i].file == STORED_IN_BUFFER)
			TRY(spillable_buffer_write(&self->storage, chunks.items[i].bytes,
						   location[i].chunk.offset, &worker->error));
	return 0;
}

static int spool_push(struct physical_operator *op, struct worker *worker, struct batch *batch)
{
	struct spool *self = CONTAINER_OF(op, struct spool, op);

	if (batch->count && batch->source && batch->source->is_file &&
	    !batch->source->is_self_contained)
		self->has_gaps = true;
	return store_batch(op, worker, batch);
}

static int spool_seek(const struct indexed_source *source, uint64_t record_number, void **cursor,
		      struct sherd_error *err)
{
	const struct buffer *index = &((const struct spool *)source)->index;
	size_t *low = calloc(1, sizeof *low), high = BUFFER_COUNT(index, struct chunk_location);

	if (!low)
		return fail_no_memory(err);
	while (high - *low > 1) {
		size_t middle = *low + (high - *low) / 2;

		*(BUFFER_ITEMS(index, struct chunk_location)[middle].first_record < record_number
			  ? low
			  : &high) = middle;
	}
	*cursor = low;
	return 0;
}

static int spool_next_chunk(const struct indexed_source *source, void *cursor,
			    struct chunk_location *location, struct sherd_error *)
{
	const struct buffer *index = &((const struct spool *)source)->index;
	size_t *position = cursor;

	if (*position == BUFFER_COUNT(index, struct chunk_location))
		return 0;
	*location = BUFFER_ITEMS(index, struct chunk_location)[(*position)++];
	location->cursor = cursor;
	return 1;
}

static int spool_load_chunk(const struct indexed_source *source,
			    const struct chunk_location *location, struct worker *worker,
			    char *destination, struct batch_source *batch_source)
{
	struct spool *self = (struct spool *)source;
	const struct chunk *chunk = &location->chunk;
	const char *name = source->segments[chunk->segment].name;

	batch_source->is_file = name[0];
	batch_source->name = location->name;
	if (location->file == STORED_IN_BUFFER)
		return spillable_buffer_read(&self->storage, destination, chunk->size,
					     chunk->offset, &worker->error);
	batch_source->is_rereadable = true;
	return chunk_read_from_input(chunk, name, &self->inputs, destination, &worker->error);
}

static void spool_release(void *object)
{
	struct spool *self = object;

	spillable_buffer_release(&self->storage);
	file_handle_cache_release(&self->inputs);
	buffer_release(&self->index);
	buffer_release(&self->segments);
	buffer_release(&self->stats_array);
}

int spool_pipeline(struct indexed_source **out, struct pipeline *pipeline,
		   const struct dialect *dialect, struct worker_group *workers,
		   struct sherd_error *err)
{
	static const struct operator_type op_type = { .push = spool_push,
						      .accepts_any_batch_size = true };
	static const struct indexed_source_type indexed_type = { .seek = spool_seek,
								 .next = spool_next_chunk,
								 .load = spool_load_chunk,
								 .free_cursor = free };
	struct exec_context *context = get_main_worker(workers)->context;
	struct spool *self = arena_alloc_object(&context->arena, sizeof *self, spool_release);
	struct partition_stats *last_stats;

	if (!self)
		return fail_no_memory(err);
	file_handle_cache_init(&self->inputs, false);
	self->op.type = &op_type;
	self->storage = (struct spillable_buffer){ .context = context,
						   .limit = context->budget.operator_memory_limit };
	self->preserves_input = !pipeline->first;
	pipeline_append(pipeline, &self->op);
	TRY(pipeline_run(pipeline, workers, err));
	TRY(get_partition_stats(&self->stats_array, self->op.input_partitions - 1, &last_stats,
				err));
	indexed_source_init(&self->indexed, &indexed_type, dialect);
	self->indexed.has_rejected_records = self->has_gaps;
	self->indexed.segments = BUFFER_ITEMS(&self->segments, struct segment);
	self->indexed.segment_count = (uint32_t)BUFFER_COUNT(&self->segments, struct segment);
	*out = &self->indexed;
	return indexed_source_set_partitions(
		*out, BUFFER_ITEMS(&self->stats_array, struct partition_stats),
		self->op.input_partitions, 0, &context->arena, err);
}
