/* Computes new partition boundaries with one pass over the chunk index. */
#include "connector/partition_bounds.h"

#include "pipeline/pipeline.h"

/* State of a pass over the chunks that assigns each record to a partition. */
struct partition_assigner {
	const struct indexed_source *source;
	struct worker *worker;
	struct buffer *stats_array;
	/* Returns true, and sets `*partition`, if the whole chunk belongs to one partition. */
	bool (*assign_chunk)(struct partition_assigner *assigner,
			     const struct chunk_location *location, uint64_t *partition);
	/* Returns a record's partition. Called in record order if assign_chunk returned false. */
	uint64_t (*assign_record)(struct partition_assigner *assigner,
				  const struct chunk_location *location, const struct batch *batch,
				  size_t index);
};

static int add_partition_stats(const struct partition_assigner *assigner, uint64_t partition,
			       struct partition_stats increment)
{
	struct partition_stats *stats;

	if (partition >= PARTITIONS_MAX)
		return fail_too_many_partitions(&assigner->worker->error);
	TRY(get_partition_stats(assigner->stats_array, (uint32_t)partition, &stats,
				&assigner->worker->error));
	stats->record_count += increment.record_count;
	stats->bytes += increment.bytes;
	stats->stored_bytes += increment.stored_bytes;
	return 0;
}

static int assign_chunk_records(struct partition_assigner *assigner,
				const struct chunk_location *location)
{
	const struct chunk *chunk = &location->chunk;
	struct buffer_stack_node **mark = scratch_mark(assigner->worker);
	uint64_t partition, bytes = 0, stored_bytes = 0;
	struct batch_source batch_source;
	struct batch batch;

	TRY(worker_check_aborted(assigner->worker));
	if (assigner->assign_chunk(assigner, location, &partition))
		return add_partition_stats(
			assigner, partition,
			(struct partition_stats){ .record_count = chunk->record_count,
						  .bytes = chunk->record_bytes,
						  .stored_bytes = chunk->stored_size });
	TRY(indexed_source_load_chunk(assigner->source, location, assigner->worker, &batch_source,
				      &batch));
	for (size_t i = 0; i < batch.count; i++) {
		struct partition_stats record = { .record_count = 1,
						  .bytes = batch_get_record(&batch, i).size,
						  .stored_bytes = 0 };

		bytes += record.bytes;
		record.stored_bytes =
			bytes * chunk->stored_size / chunk->record_bytes - stored_bytes;
		stored_bytes += record.stored_bytes;
		TRY(add_partition_stats(
			assigner, assigner->assign_record(assigner, location, &batch, i), record));
	}
	scratch_rewind(assigner->worker, mark);
	return 0;
}

static int assign_all_chunks(struct partition_assigner *assigner, uint64_t min_partitions)
{
	const struct indexed_source *source = assigner->source;
	struct sherd_error *err = &assigner->worker->error;
	struct chunk_location location;
	void *cursor = nullptr;
	int rc;

	TRY(add_partition_stats(assigner, MAX(min_partitions, 1) - 1, (struct partition_stats){}));
	rc = source->type->seek(source, 0, &cursor, err);
	location.cursor = cursor;
	while (rc == 0 && (rc = source->type->next(source, cursor, &location, err)) > 0)
		rc = assign_chunk_records(assigner, &location);
	source->type->free_cursor(cursor);
	return rc;
}

struct even_assigner {
	struct partition_assigner assigner;
	uint32_t partitions;
};

static uint64_t assign_record_evenly(struct partition_assigner *assigner,
				     const struct chunk_location *location, const struct batch *,
				     size_t index)
{
	uint64_t count = indexed_source_count_records(assigner->source);

	return count ? get_even_partition(MIN(location->first_record + index, count - 1), count,
					  ((struct even_assigner *)assigner)->partitions)
		     : 0;
}

static bool assign_chunk_evenly(struct partition_assigner *assigner,
				const struct chunk_location *location, uint64_t *partition)
{
	*partition = assign_record_evenly(assigner, location, nullptr, 0);
	return *partition == assign_record_evenly(assigner, location, nullptr,
						  MAX(location->chunk.record_count, 1) - 1);
}

int compute_even_bounds(const struct indexed_source *source, uint32_t partitions,
			struct buffer *stats_array, struct worker *worker)
{
	struct even_assigner even = { .assigner = { .source = source,
						    .worker = worker,
						    .stats_array = stats_array,
						    .assign_chunk = assign_chunk_evenly,
						    .assign_record = assign_record_evenly },
				      .partitions = partitions };

	return assign_all_chunks(&even.assigner, partitions);
}

static bool partition_packer_try_add(struct partition_packer *packer, uint64_t records,
				     uint64_t bytes)
{
	if (packer->record_count + records > packer->max_records ||
	    packer->bytes + bytes > packer->max_bytes)
		return false;
	packer->record_count += records;
	packer->bytes += bytes;
	return true;
}

static uint32_t partition_packer_add_record(struct partition_packer *packer, uint64_t bytes)
{
	if (!partition_packer_try_add(packer, 1, bytes)) {
		packer->partition += packer->record_count > 0;
		packer->record_count = 1;
		packer->bytes = bytes;
	}
	return packer->partition;
}

size_t partition_packer_take(struct partition_packer *packer, const struct batch *batch,
			     size_t first)
{
	if (first < batch->count)
		partition_packer_add_record(packer, batch_get_record(batch, first++).size);
	while (first < batch->count &&
	       partition_packer_try_add(packer, 1, batch_get_record(batch, first).size))
		first++;
	return first;
}

struct packing_assigner {
	struct partition_assigner assigner;
	struct partition_packer packer;
};

static bool assign_chunk_by_packing(struct partition_assigner *assigner,
				    const struct chunk_location *location, uint64_t *partition)
{
	struct partition_packer *packer = &((struct packing_assigner *)assigner)->packer;

	*partition = packer->partition;
	return partition_packer_try_add(packer, location->chunk.record_count,
					location->chunk.record_bytes);
}

static uint64_t assign_record_by_packing(struct partition_assigner *assigner,
					 const struct chunk_location *, const struct batch *batch,
					 size_t index)
{
	return partition_packer_add_record(&((struct packing_assigner *)assigner)->packer,
					   batch_get_record(batch, index).size);
}

int compute_packed_bounds(const struct indexed_source *source, struct partition_packer packer,
			  struct buffer *stats_array, struct worker *worker)
{
	struct packing_assigner packing = { .assigner = { .source = source,
							  .worker = worker,
							  .stats_array = stats_array,
							  .assign_chunk = assign_chunk_by_packing,
							  .assign_record =
								  assign_record_by_packing },
					    .packer = packer };

	return assign_all_chunks(&packing.assigner, 1);
}

struct text_file_assigner {
	struct partition_assigner assigner;
	bool uses_file_offsets;
	uint64_t split_bytes;
	uint32_t next_segment; /* The first segment after the current file. */
	/* The current file's first partition and its number of partitions. */
	uint64_t first_partition, split_count;
	uint64_t offset, end; /* The byte range of the current chunk in the current file. */
};

/* Consecutive computed segments, which have no name, count as one file. */
static bool starts_file(const struct text_file_assigner *text, uint32_t segment)
{
	const struct indexed_source *source = text->assigner.source;

	return segment == source->segment_count ||
	       (text->uses_file_offsets &&
		(source->segments[segment - 1].name[0] || source->segments[segment].name[0]));
}

static void advance_to_next_file(struct text_file_assigner *text)
{
	const struct indexed_source *source = text->assigner.source;
	uint64_t bytes = 0, max_last_split_bytes = text->split_bytes + text->split_bytes / 10;

	do
		bytes += source->segments[text->next_segment++].bytes;
	while (!starts_file(text, text->next_segment));
	bytes = text->uses_file_offsets ? bytes : source->source.bytes;
	text->first_partition += text->split_count;
	text->split_count =
		1 + divide_round_up(bytes - MIN(bytes, max_last_split_bytes), text->split_bytes);
	text->end = 0;
}

/* A record that starts exactly on a split boundary belongs to the preceding split. */
static uint64_t find_split_at_offset(const struct text_file_assigner *text, uint64_t offset)
{
	return text->first_partition +
	       MIN((MAX(offset, 1) - 1) / text->split_bytes, text->split_count - 1);
}

static bool assign_chunk_by_offset(struct partition_assigner *assigner,
				   const struct chunk_location *location, uint64_t *partition)
{
	struct text_file_assigner *text = (struct text_file_assigner *)assigner;

	while (location->chunk.segment >= text->next_segment)
		advance_to_next_file(text);
	text->offset = text->end;
	text->end += text->uses_file_offsets ? chunk_get_text_bytes(&location->chunk)
					     : location->chunk.record_bytes;
	*partition = find_split_at_offset(text, text->offset);
	return *partition == find_split_at_offset(text, text->end);
}

static uint64_t assign_record_by_offset(struct partition_assigner *assigner,
					const struct chunk_location *, const struct batch *batch,
					size_t index)
{
	struct text_file_assigner *text = (struct text_file_assigner *)assigner;
	uint64_t start = text->offset +
			 (text->uses_file_offsets ? batch_get_source_offset(batch, index) : 0);

	text->offset += text->uses_file_offsets ? 0 : batch_get_record(batch, index).size;
	return find_split_at_offset(text, start);
}

int compute_text_file_bounds(const struct indexed_source *source, uint32_t min_partitions,
			     uint64_t block_size, bool uses_file_offsets,
			     struct buffer *stats_array, struct worker *worker)
{
	struct text_file_assigner text = { .assigner = { .source = source,
							 .worker = worker,
							 .stats_array = stats_array,
							 .assign_chunk = assign_chunk_by_offset,
							 .assign_record = assign_record_by_offset },
					   .uses_file_offsets = uses_file_offsets },
				  all_files;
	uint64_t bytes = 0;

	for (uint32_t segment = 0; segment < source->segment_count; segment++)
		bytes += source->segments[segment].bytes;
	text.split_bytes = CLAMP(
		(uses_file_offsets ? bytes : source->source.bytes) / min_partitions, 1, block_size);
	for (all_files = text; all_files.next_segment < source->segment_count;)
		advance_to_next_file(&all_files);
	return assign_all_chunks(&text.assigner, all_files.first_partition + all_files.split_count);
}
