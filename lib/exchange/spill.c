/* Allocates, writes and locates the extents of spill runs. */
#include "exchange/spill.h"

constexpr size_t WRITE_BYTES = 256 * KIB;
constexpr int WINDOW_BUCKETS = 32;
constexpr int WINDOWS_MAX = 512;

/* A cached part of a run's offset table. The cache is direct-mapped by run index. */
struct table_window {
	size_t spill_run;
	uint32_t end; /* End of the cached bucket range; 0 if the entry is empty. */
	struct readahead_range run_range; /* The run's byte range in these buckets' file. */
	uint64_t starts[WINDOW_BUCKETS + 1];
};

void spill_clear(struct spill *spill, bool will_refill)
{
	for (size_t f = 0; f < SPILL_FILES_MAX; f++) {
		if (f || !spill->is_short_lived || !will_refill)
			fs_close(&spill->files[f].file);
		spill->files[f].size = 0;
		spill->files[f].unread_bytes = 0;
	}
	buffer_release(&spill->table_offsets);
	buffer_release(&spill->windows);
}

/* The last buckets are read last, so they share the first file with the tables. */
static size_t get_file_index(const struct spill *spill, uint32_t bucket)
{
	return (spill->bucket_count - 1) / spill->buckets_per_file -
	       bucket / spill->buckets_per_file;
}

/* A table holds each bucket's start offset, plus an end offset after each file's last bucket. */
static size_t get_table_index(const struct spill *spill, uint32_t bucket)
{
	return (size_t)bucket + bucket / spill->buckets_per_file;
}

static size_t get_offset_table_size(const struct spill *spill)
{
	return (get_table_index(spill, spill->bucket_count - 1) + 2) * sizeof(uint64_t);
}

int spill_allocate_run(struct spill *spill, const struct bucket_total *totals,
		       uint32_t bucket_count, struct spill_writer *writer, struct sherd_error *err)
{
	uint64_t bytes[SPILL_FILES_MAX] = {};

	spill->bucket_count = bucket_count;
	spill->buckets_per_file =
		spill->is_short_lived
			? bucket_count
			: (uint32_t)divide_round_up(bucket_count,
						    spill->context->budget.max_spill_files);
	for (uint32_t b = 0; b < bucket_count; b++)
		bytes[get_file_index(spill, b)] += totals[b].bytes;
	for (size_t f = 0; f < SPILL_FILES_MAX; f++) {
		struct spill_file *file = &spill->files[f];

		if ((!f || bytes[f]) && !file->file.is_open)
			TRY(fs_open_spill(&file->file, spill->context->spill_directory, err));
		writer->file_offsets[f] = file->size;
		file->size += bytes[f] - file->unread_bytes;
		file->unread_bytes = bytes[f];
	}
	writer->table_offset = spill->files[0].size;
	spill->files[0].size += get_offset_table_size(spill);
	writer->starts.size = 0;
	writer->spill = spill;
	TRY(buffer_grow_to(&writer->write_buffer, WRITE_BYTES, err));
	return buffer_append(&spill->table_offsets, &writer->table_offset,
			     sizeof writer->table_offset, err);
}

static int flush_write_buffer(struct spill_writer *writer, struct sherd_error *err)
{
	struct buffer *buffer = &writer->write_buffer;

	if (writer->spill->is_short_lived)
		TRY(fs_write(writer->file, buffer->data, buffer->size, writer->offset, err));
	else
		TRY(write_spill_data(writer->spill->context, writer->file, buffer_slice(buffer),
				     writer->offset, err));
	writer->offset += buffer->size;
	buffer->size = 0;
	return 0;
}

static int record_offset(struct spill_writer *writer, struct sherd_error *err)
{
	uint64_t offset = writer->offset + writer->write_buffer.size;

	return buffer_append(&writer->starts, &offset, sizeof offset, err);
}

static int end_file(struct spill_writer *writer, struct sherd_error *err)
{
	TRY(flush_write_buffer(writer, err));
	return record_offset(writer, err);
}

int spill_writer_start_bucket(struct spill_writer *writer, uint32_t bucket, struct sherd_error *err)
{
	const struct spill *spill = writer->spill;

	if (bucket % spill->buckets_per_file == 0) {
		if (bucket)
			TRY(end_file(writer, err));
		writer->file = &spill->files[get_file_index(spill, bucket)].file;
		writer->offset = writer->file_offsets[get_file_index(spill, bucket)];
	}
	return record_offset(writer, err);
}

int spill_writer_add(struct spill_writer *writer, struct slice bytes, struct sherd_error *err)
{
	struct buffer *buffer = &writer->write_buffer;

	/*
	 * Writes end at aligned offsets, so that the page cache can hold each in one large folio.
	 */
	for (size_t capacity;
	     bytes.size >= (capacity = WRITE_BYTES - (writer->offset + buffer->size) % WRITE_BYTES);
	     bytes = slice_skip(bytes, capacity)) {
		memcpy(buffer_end(buffer), bytes.data, capacity);
		buffer->size += capacity;
		TRY(flush_write_buffer(writer, err));
	}
	memcpy(buffer_end(buffer), bytes.data, bytes.size);
	buffer->size += bytes.size;
	return 0;
}

int spill_writer_finish(struct spill_writer *writer, struct sherd_error *err)
{
	TRY(end_file(writer, err));
	return fs_write(&writer->spill->files[0].file, writer->starts.data, writer->starts.size,
			writer->table_offset, err);
}

void spill_writer_release(struct spill_writer *writer)
{
	buffer_release(&writer->write_buffer);
	buffer_release(&writer->starts);
}

uint32_t spill_get_extent_end(const struct spill *spill, uint32_t first)
{
	uint32_t in_file = first % spill->buckets_per_file;
	uint32_t end =
		MIN(in_file - in_file % WINDOW_BUCKETS + WINDOW_BUCKETS, spill->buckets_per_file);

	return MIN(first - in_file + end, spill->bucket_count);
}

static int read_window(const struct spill *spill, size_t spill_run, uint32_t bucket,
		       struct table_window *window, struct sherd_error *err)
{
	uint32_t base = bucket - bucket % spill->buckets_per_file,
		 end = spill_get_extent_end(spill, bucket);
	uint32_t first = bucket - (bucket - base) % WINDOW_BUCKETS;
	uint32_t in_file = MIN(spill->buckets_per_file, spill->bucket_count - base);
	uint64_t starts[BUCKETS_MAX + 1];

	TRY(fs_read_exactly(&spill->files[0].file, starts, (in_file + 1) * sizeof *starts,
			    BUFFER_ITEMS(&spill->table_offsets, uint64_t)[spill_run] +
				    get_table_index(spill, base) * sizeof *starts,
			    err));
	*window = (struct table_window){ .spill_run = spill_run,
					 .end = end,
					 .run_range = { .start = starts[0],
							.end = starts[in_file] } };
	memcpy(window->starts, starts + (first - base), (end - first + 1) * sizeof *starts);
	return 0;
}

int spill_find_extent(struct spill *spill, size_t spill_run, uint32_t first, uint32_t end,
		      struct bucket_extent *extent, struct sherd_error *err)
{
	size_t slot = spill_run % WINDOWS_MAX;
	const uint64_t *starts;
	struct table_window *window;

	TRY(buffer_extend_zeroed(&spill->windows, (slot + 1) * sizeof *window, err));
	window = BUFFER_ITEMS(&spill->windows, struct table_window) + slot;
	if (window->spill_run != spill_run || window->end != spill_get_extent_end(spill, first))
		TRY(read_window(spill, spill_run, first, window, err));
	starts = window->starts + first % spill->buckets_per_file % WINDOW_BUCKETS;
	*extent = (struct bucket_extent){ .file = &spill->files[get_file_index(spill, first)],
					  .start = starts[0],
					  .size = starts[end - first] - starts[0],
					  .spill_run = window->run_range };
	return 0;
}

void spill_prefetch_extent(const struct spill *spill, const struct bucket_extent *extent)
{
	if (!spill->is_short_lived)
		advise_range_readahead(&extent->file->file, extent->spill_run,
				       spill_get_run_count(spill), extent->start, extent->size);
}

void spill_discard_extent(struct spill *spill, const struct bucket_extent *extent, uint64_t size)
{
	if (spill->is_short_lived)
		return;
	evict_consumed_range(spill->context, &extent->file->file, extent->spill_run.start,
			     extent->start, size);
	if (size && extent->file != spill->files &&
	    atomic_fetch_sub(&extent->file->unread_bytes, size) == size)
		fs_close(&extent->file->file);
}
