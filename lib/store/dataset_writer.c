/*
 * Appends batches to data files as chunks, and saves checkpoints between tasks. Workers compress
 * and write in parallel; file offsets are assigned in an ordered section.
 */
#include "store/dataset_writer.h"

#include "base/hash.h"
#include "connector/chunk_builder.h"
#include "connector/indexed_source.h"
#include "io/io_hints.h"
#include "store/manifest_builder.h"

constexpr size_t MAX_CHUNKS_PER_FILE = 16 * KIB;
constexpr size_t TARGET_FILE_BYTES = 1024 * MIB;
constexpr size_t WRITE_BACK_BYTES = 8 * MIB;

struct dataset_writer {
	struct physical_operator op;
	struct exec_context *context;
	struct writer_config config;
	struct manifest_builder builder;
	struct file_handle_cache handles;
	struct buffer operator_states;
	/* Number of leading data files that are not deleted on release. */
	size_t kept_file_count;
	const struct pipeline *pipeline;

	/* The index and size of the data file that is being written. */
	struct buffer index;
	uint64_t size;

	struct ingest_position ingesting;
};

static struct data_file *get_last_file(const struct dataset_writer *self)
{
	return (struct data_file *)(void *)buffer_end(&self->builder.files) - 1;
}

enum file_part { PART_HEADER, PART_CHUNK, PART_INDEX };

static int write_file_part(struct dataset_writer *self, struct file_id id, enum file_part part,
			   struct slice bytes, uint64_t offset, struct sherd_error *err)
{
	uint64_t window_index = (offset + bytes.size) / WRITE_BACK_BYTES;
	char path[PATH_MAX];
	struct file file;
	int rc;

	TRY(store_format_data_path(self->config.store, id, path, err));
	if (part == PART_HEADER)
		TRY(fs_open_with_mode(
			&file, path, O_WRONLY | O_CREAT | O_EXCL,
			read_access_get_creation_mode(self->config.lease->read_access, path), err));
	else
		TRY(file_handle_cache_acquire(&self->handles, path, O_WRONLY, &file, err));
	rc = write_with_preallocation(self->context, &file, bytes, offset, err);
	if (rc == 0 && self->config.should_sync && window_index > offset / WRITE_BACK_BYTES)
		fs_start_sync(&file, (window_index - 1) * WRITE_BACK_BYTES, WRITE_BACK_BYTES);
	if (rc == 0 && part == PART_INDEX)
		trim_preallocation(&file, offset + bytes.size);
	return file_handle_cache_return(&self->handles, &file, rc, err);
}

static int begin_file(struct dataset_writer *self, uint32_t segment, struct sherd_error *err)
{
	struct data_file file = {
		.id = { .writer_id = self->config.lease->writer_id,
			.number = self->config.lease->file_count++,
			.is_compressed = self->config.is_compressed },
		.first_segment = segment,
	};
	char header[DATA_HEADER_BYTES];

	TRY(buffer_append(&self->builder.files, &file, sizeof file, err));
	TRY(buffer_extend_zeroed(&self->index, INDEX_HEADER_BYTES, err));
	self->size = sizeof header;
	data_header_encode(header, &self->config.store->id, file.id);
	return write_file_part(self, file.id, PART_HEADER, (struct slice){ header, sizeof header },
			       0, err);
}

static int end_file(struct dataset_writer *self, struct sherd_error *err)
{
	struct slice index = buffer_slice(&self->index);
	struct data_file *file;

	if (!index.size)
		return 0;
	file = get_last_file(self);
	file->index_offset = self->size;
	index_header_encode(self->index.data, file->chunk_count);
	self->index.size = 0;
	return write_file_part(self, file->id, PART_INDEX, index, file->index_offset, err);
}

/*
 * Assigns `chunk` its file and offset, and appends its index entry. A file's segment numbers must
 * not decrease, so each pass of a shuffle over its partitions starts a new file.
 */
static int allocate_chunk(struct dataset_writer *self, struct chunk *chunk, struct file_id *id,
			  struct sherd_error *err)
{
	struct data_file *file = self->index.size ? get_last_file(self) : nullptr;

	if (!file || chunk->segment < file->last_segment ||
	    file->chunk_count == MAX_CHUNKS_PER_FILE || self->size >= TARGET_FILE_BYTES) {
		TRY(end_file(self, err));
		TRY(begin_file(self, chunk->segment, err));
		file = get_last_file(self);
	}
	chunk->offset = chunk->stored_size ? self->size : chunk->offset;
	chunk->first_record = file->record_count;
	TRY(buffer_reserve(&self->index, INDEX_ENTRY_BYTES, err));
	index_entry_encode(buffer_end(&self->index), file->id, file->chunk_count++, chunk);
	self->index.size += INDEX_ENTRY_BYTES;
	self->size += chunk->stored_size;
	file->record_count += chunk->record_count;
	file->last_segment = chunk->segment;
	*id = file->id;
	return 0;
}

static int extend_blocks(struct dataset_writer *self, size_t count, struct sherd_error *err)
{
	while (BUFFER_COUNT(&self->builder.blocks, struct block) < count)
		TRY(buffer_append(&self->builder.blocks,
				  &(struct block){ .bytes = self->config.block_size,
						   .record_count = 0,
						   .first_record = NO_RECORD },
				  sizeof(struct block), err));
	return 0;
}

static int end_input(struct dataset_writer *self, struct sherd_error *err)
{
	uint64_t size = self->config.block_size;

	if (!self->ingesting.bytes)
		return 0;
	self->ingesting.first_block += divide_round_up(self->ingesting.bytes, size);
	TRY(extend_blocks(self, self->ingesting.first_block, err));
	BUFFER_ITEMS(&self->builder.blocks, struct block)
	[self->ingesting.first_block - 1].bytes = (self->ingesting.bytes - 1) % size + 1;
	self->ingesting.bytes = 0;
	return 0;
}

/* Each ingested input is a segment, and batch->partition is the number of the batch's block. */
static int update_block(struct dataset_writer *self, const struct batch *batch,
			struct sherd_error *err)
{
	const struct chunk *input_chunk = &batch->source->chunk;
	struct block *block;

	if (!input_chunk->size)
		return 0;
	if (!self->builder.segments.size || input_chunk->segment != self->ingesting.input) {
		TRY(end_input(self, err));
		TRY(buffer_append(&self->builder.segments,
				  &(struct segment){ .name = batch->source->name },
				  sizeof(struct segment), err));
	}
	self->ingesting.input = input_chunk->segment;
	self->ingesting.bytes =
		input_chunk->offset + input_chunk->size - input_chunk->appended_bytes;
	TRY(extend_blocks(self, (size_t)batch->partition + 1, err));
	block = &BUFFER_ITEMS(&self->builder.blocks, struct block)[batch->partition];
	if (batch->count && !block->record_count)
		block->first_record = (input_chunk->offset + batch_get_source_offset(batch, 0)) %
				      self->config.block_size;
	block->record_count += batch->count;
	return 0;
}

static int update_chunk_stats(struct dataset_writer *self, const struct batch *batch,
			      struct chunk *chunk, struct crc64 digest, struct sherd_error *err)
{
	uint32_t partition = batch->partition;
	struct partition_stats *stats;
	struct segment *segment;

	if (partition >= PARTITIONS_MAX && !self->config.references_input)
		return fail_too_many_partitions(err);
	chunk->segment = self->config.stores_input_blocks
				 ? (uint32_t)BUFFER_COUNT(&self->builder.segments, *segment) - 1
				 : partition;
	TRY(manifest_builder_extend_segments(&self->builder, (size_t)chunk->segment + 1, err));
	segment = &BUFFER_ITEMS(&self->builder.segments, struct segment)[chunk->segment];
	if (self->config.keeps_line_numbers)
		segment->name = batch->source->name;
	segment->record_count += chunk->record_count;
	segment->bytes += chunk->size - chunk->appended_bytes;
	segment->crc = crc64_append(segment->crc, digest);
	TRY(get_partition_stats(&self->builder.partitions, partition, &stats, err));
	stats->record_count += chunk->record_count;
	stats->bytes += chunk->record_bytes;
	stats->stored_bytes += chunk->stored_size;
	return 0;
}

static bool is_segment_selected(const struct dataset_writer *self, uint32_t segment)
{
	return !self->config.selected_segments ||
	       (segment < BLOCKS_MAX && self->config.selected_segments[segment]);
}

static int encode_chunks(const struct dataset_writer *self, const struct batch *batch,
			 struct chunk_list *chunks, struct crc64 *crcs, struct worker *worker)
{
	size_t bound = 0;
	char *to = nullptr;

	for (size_t i = 0; i < chunks->count && self->config.is_compressed; i++)
		bound += lz4_frame_bound(chunks->items[i].bytes.size);
	TRY(scratch_alloc(worker, bound, &to));
	for (size_t i = 0; i < chunks->count; i++) {
		struct chunk_bytes *item = &chunks->items[i];

		crcs[i] = self->config.is_intermediate
				  ? (struct crc64){}
				  : crc64_compute((struct slice){
					    item->bytes.data,
					    item->bytes.size - item->chunk.appended_bytes });
		if (self->config.is_compressed) {
			item->bytes = (struct slice){ to, lz4_frame_encode(to, item->bytes) };
			to += item->bytes.size;
		}
		item->chunk.checksum = checksum(item->bytes.data, item->bytes.size, 0);
		item->chunk.stored_size =
			self->config.references_input && batch_is_rereadable(batch)
				? 0
				: (uint32_t)item->bytes.size;
	}
	return 0;
}

/* Adjacent chunks are written in one call, so that the page cache uses fewer and larger pages. */
static int write_chunks(struct dataset_writer *self, const struct chunk_list *chunks,
			const struct file_id *ids, struct sherd_error *err)
{
	const struct chunk_bytes *items = chunks->items;

	for (size_t first = 0, end; first < chunks->count; first = end) {
		struct slice bytes = { items[first].bytes.data, items[first].chunk.stored_size };

		for (end = first + 1;
		     end < chunks->count && bytes.size && items[end].chunk.stored_size &&
		     ids[end].number == ids[first].number;
		     end++)
			bytes.size += items[end].bytes.size;
		if (bytes.size)
			TRY(write_file_part(self, ids[first], PART_CHUNK, bytes,
					    items[first].chunk.offset, err));
	}
	return 0;
}

static int dataset_writer_push(struct physical_operator *op, struct worker *worker,
			       struct batch *batch)
{
	struct dataset_writer *self = (struct dataset_writer *)op;
	struct sherd_error *err = &worker->error;
	struct chunk_list chunks;
	struct crc64 *crcs;
	struct file_id *ids;

	if (!self->config.stores_input_blocks && !is_segment_selected(self, batch->partition))
		batch->count = 0;
	TRY(split_into_chunks(&chunks, batch,
			      self->config.stores_input_blocks ||
				      (self->config.keeps_line_numbers && batch->count),
			      worker));
	TRY(SCRATCH_ARRAY(worker, crcs, chunks.count));
	TRY(encode_chunks(self, batch, &chunks, crcs, worker));
	TRY(SCRATCH_ARRAY(worker, ids, chunks.count));
	TRY(operator_enter_ordered(op, worker));
	if (self->config.stores_input_blocks)
		TRY(update_block(self, batch, err));
	for (size_t i = 0; i < chunks.count; i++) {
		struct chunk *chunk = &chunks.items[i].chunk;

		TRY(update_chunk_stats(self, batch, chunk, crcs[i], err));
		if (is_segment_selected(self, chunk->segment))
			TRY(allocate_chunk(self, chunk, &ids[i], err));
		else
			chunk->stored_size = 0;
	}
	operator_leave_ordered(op, worker, batch);
	return write_chunks(self, &chunks, ids, err);
}

static int sync_file(void *state, struct worker *worker, size_t number)
{
	const struct dataset_writer *self = state;
	char path[PATH_MAX];

	TRY(store_format_data_path(self->config.store,
				   BUFFER_ITEMS(&self->builder.files, struct data_file)[number].id,
				   path, &worker->error));
	return fs_sync_path(path, &worker->error);
}

/* Finishes the current data file, and sets the in-memory checkpoint to the output so far. */
static int update_checkpoint(struct dataset_writer *self, uint32_t partitions,
			     struct sherd_error *err)
{
	struct checkpoint *checkpoint = &self->config.checkpoint_file->checkpoint;

	TRY(end_file(self, err));
	TRY(file_handle_cache_close_all(&self->handles, err));
	TRY(pipeline_save_state(self->pipeline, &self->op, &self->operator_states, err));
	checkpoint->finished_task_count = MAX(self->pipeline->finished_task_count, 1);
	checkpoint->covered_partition_count = partitions;
	checkpoint->operator_states = BUFFER_ITEMS(&self->operator_states, struct operator_state);
	checkpoint->operator_count =
		(uint32_t)BUFFER_COUNT(&self->operator_states, struct operator_state);
	checkpoint->ingest_position = self->ingesting;
	return manifest_builder_export(&self->builder, 1, &checkpoint->manifest, err);
}

/*
 * Between two tasks, the files have the complete output of the earlier tasks, unless an operator
 * buffers records across tasks.
 */
static bool is_at_checkpoint(const struct dataset_writer *self)
{
	for (const struct physical_operator *op = self->pipeline->first; op != &self->op;
	     op = op->next)
		if (op->spans_tasks)
			return false;
	return self->pipeline->finished_task_count > self->pipeline->skipped_task_count;
}

static int save_checkpoint(struct physical_operator *op, const struct task *task,
			   struct worker_group *, struct sherd_error *err)
{
	struct dataset_writer *self = (struct dataset_writer *)op;

	if (!is_at_checkpoint(self) || !checkpoint_file_is_due(self->config.checkpoint_file))
		return 0;
	TRY(update_checkpoint(self, task->first_partition, err));
	TRY(checkpoint_file_save(self->config.checkpoint_file, err));
	dataset_writer_keep_files(self);
	return 0;
}

static int resume_from_checkpoint(struct dataset_writer *self, struct pipeline *pipeline,
				  const struct manifest *base_manifest, struct arena *arena,
				  struct sherd_error *err)
{
	struct checkpoint *checkpoint = &self->config.checkpoint_file->checkpoint;
	struct manifest *manifest = &checkpoint->manifest;

	manifest->dialect = base_manifest->dialect;
	self->ingesting = checkpoint->ingest_position;
	pipeline_restore_state(pipeline, checkpoint->operator_states, checkpoint->operator_count);
	self->kept_file_count = manifest->file_count;
	return manifest_builder_add(&self->builder, manifest, 0, 0, arena, err);
}

int dataset_writer_run(struct dataset_writer *self, struct pipeline *pipeline,
		       const struct manifest *base_manifest, struct worker_group *workers,
		       struct sherd_error *err)
{
	struct checkpoint *checkpoint = &self->config.checkpoint_file->checkpoint;
	const struct physical_operator *previous_operator = pipeline->last;
	char path[PATH_MAX];

	self->pipeline = pipeline;
	if (checkpoint->finished_task_count)
		TRY(resume_from_checkpoint(self, pipeline, base_manifest,
					   &get_main_worker(workers)->context->arena, err));
	else
		checkpoint->manifest = *base_manifest;
	pipeline_append(pipeline, &self->op);
	TRY(pipeline_run(pipeline, workers, err));
	if (self->op.input_partitions > PARTITIONS_MAX && !self->config.references_input)
		return fail_too_many_partitions(err);
	TRY(end_input(self, err));
	TRY(update_checkpoint(self, self->op.input_partitions, err));
	TRY(manifest_builder_export(&self->builder, checkpoint->covered_partition_count,
				    &checkpoint->manifest, err));
	checkpoint->input_partitions = previous_operator ? previous_operator->input_partitions
							 : checkpoint->covered_partition_count;
	if (!self->config.should_sync)
		return 0;
	TRY(worker_group_for_each(workers, checkpoint->manifest.file_count, sync_file, self, err));
	TRY(fs_format_path(path, err, "%s/" DATA_DIRECTORY, self->config.store->path));
	return fs_sync_path(path, err);
}

void dataset_writer_keep_files(struct dataset_writer *writer)
{
	writer->kept_file_count = BUFFER_COUNT(&writer->builder.files, struct data_file);
}

static void dataset_writer_release(void *object)
{
	struct dataset_writer *self = object;
	struct sherd_error unused;
	char path[PATH_MAX];

	file_handle_cache_release(&self->handles);
	for (size_t i = self->kept_file_count;
	     i < BUFFER_COUNT(&self->builder.files, struct data_file); i++)
		if (store_format_data_path(
			    self->config.store,
			    BUFFER_ITEMS(&self->builder.files, struct data_file)[i].id, path,
			    &unused) == 0)
			(void)fs_remove(path, &unused);
	manifest_builder_release(&self->builder);
	buffer_release(&self->operator_states);
	buffer_release(&self->index);
}

int dataset_writer_new(struct dataset_writer **out, const struct writer_config *config,
		       struct exec_context *context, struct sherd_error *err)
{
	static const struct operator_type type = { .start_task = save_checkpoint,
						   .push = dataset_writer_push,
						   .accepts_any_batch_size = true };
	struct dataset_writer *self =
		arena_alloc_object(&context->arena, sizeof *self, dataset_writer_release);

	if (!self)
		return fail_no_memory(err);
	file_handle_cache_init(&self->handles, true);
	self->op.type = &type;
	self->context = context;
	self->config = *config;
	*out = self;
	return 0;
}

int store_create_data_directory(const struct store *store, struct sherd_error *err)
{
	char path[PATH_MAX];
	struct stat status;
	int exists;

	TRY(fs_format_path(path, err, "%s/" DATA_DIRECTORY, store->path));
	exists = fs_exists(path, &status, err);
	return exists ? 0 : fs_create_directories(path, true, err);
}
