/* Loads and combines manifests, and iterates over a dataset's chunks in record order. */
#include "store/dataset.h"

#include <stdlib.h>

#include "store/catalog.h"
#include "store/data_file_reader.h"

/* Approximate number of index entries that a cursor caches, divided among the files. */
constexpr int CACHED_ENTRIES = 4096;

struct file_position {
	bool is_known;
	uint32_t next; /* Number of the next index entry. */
	/* The range of index entries that are in this file's part of the cache. */
	uint32_t cache_start, cache_end;
};

struct dataset_cursor {
	struct file_handle_cache handles;
	uint32_t segment, file;
	uint64_t record;
	uint32_t entries_per_file;
	struct file_position *positions; /* One for each data file. */
	struct chunk cache[];
};

struct manifest_load {
	struct manifest *manifest;
	const struct store *store;
	struct arena *arena;
};

static int decode_manifest(void *state, const struct manifest_entry *manifest_entry,
			   struct sherd_error *err)
{
	const struct manifest_load *request = state;

	return manifest_decode(manifest_entry->bytes, &request->store->id, request->arena,
			       request->manifest, manifest_entry->path, err);
}

int dataset_load(struct manifest *manifest, struct store *store, const char *name,
		 struct lease *lease, struct arena *arena, struct sherd_error *err)
{
	struct catalog catalog;
	int rc = catalog_open(&catalog, store, LOCK_SHARED, err);

	if (rc == 0)
		rc = catalog_visit(&catalog, name, decode_manifest,
				   &(struct manifest_load){
					   .manifest = manifest, .store = store, .arena = arena },
				   err);
	if (rc == 0)
		rc = lease_pin(lease, store, manifest, err);
	catalog_close(&catalog);
	return rc;
}

/* Sets result->items to the concatenation of the `items` arrays of all parts. */
#define CONCATENATE(items, length) \
	do { \
		uint64_t total = 0; \
		for (size_t i = 0; i < count; i++) \
			total += parts[i].length; \
		result->items = total < UINT32_MAX \
					? arena_alloc(arena, total, sizeof *result->items) \
					: nullptr; \
		if (!result->items) \
			return fail_no_memory(err); \
		result->length = 0; \
		for (size_t i = 0; i < count; i++) \
			for (uint32_t j = 0; j < parts[i].length; j++) \
				result->items[result->length++] = parts[i].items[j]; \
	} while (0)

/* A part that was not produced on Slurm gets one producer with an empty node name. */
static int concatenate_producers(struct manifest *result, const struct manifest *parts,
				 size_t count, struct arena *arena, struct sherd_error *err)
{
	struct buffer *producers = arena_alloc_buffer(arena);
	bool has_producers = false;

	if (!producers)
		return fail_no_memory(err);
	for (const struct manifest *part = parts; part < parts + count; part++) {
		struct producer_node unnamed_producer = {
			.record_count = sum_partition_stats(part->partitions, part->partition_count)
						.record_count,
			.node = ""
		};

		has_producers |= part->producer_count > 0;
		TRY(buffer_append(producers,
				  part->producer_count ? part->producers : &unnamed_producer,
				  MAX(part->producer_count, 1) * sizeof unnamed_producer, err));
	}
	result->producers = BUFFER_ITEMS(producers, struct producer_node);
	result->producer_count =
		has_producers ? (uint32_t)BUFFER_COUNT(producers, struct producer_node) : 0;
	return 0;
}

int manifest_concatenate(struct manifest *result, const struct manifest *parts, size_t count,
			 struct arena *arena, struct sherd_error *err)
{
	struct data_file *file;
	struct source_label *label;
	uint64_t records = 0;
	uint32_t segments = 0;

	*result = parts[0];
	if (count == 1)
		return 0;
	result->layout = (struct partition_layout){};
	CONCATENATE(segments, segment_count);
	CONCATENATE(files, file_count);
	CONCATENATE(blocks, block_count);
	CONCATENATE(partitions, partition_count);
	CONCATENATE(labels, label_count);
	TRY(concatenate_producers(result, parts, count, arena, err));
	file = result->files;
	label = result->labels;
	for (const struct manifest *part = parts; part < parts + count; part++) {
		for (uint32_t j = 0; j < part->file_count; j++)
			data_file_shift(file++, segments);
		for (uint32_t j = 0; j < part->label_count; j++)
			label++->first_record += records;
		segments += part->segment_count;
		records +=
			sum_partition_stats(part->partitions, part->partition_count).record_count;
	}
	return 0;
}

#define fail_content_mismatch(err) \
	fail(err, "recomputing it from its sources did not give the same records")

int manifest_replace_files(struct manifest *damaged, const struct manifest *recomputed,
			   struct sherd_error *err)
{
	if (manifest_hash_content(damaged) != manifest_hash_content(recomputed))
		return fail_content_mismatch(err);
	damaged->files = recomputed->files;
	damaged->file_count = recomputed->file_count;
	return 0;
}

int manifest_replace_segments(struct manifest *damaged, const struct manifest *recomputed,
			      const bool *is_lost, struct arena *arena, struct sherd_error *err)
{
	struct data_file *files = arena_alloc(
		arena, (size_t)damaged->file_count + recomputed->file_count, sizeof *files);
	uint32_t count = 0;

	if (!files)
		return fail_no_memory(err);
	for (uint32_t i = 0; i < damaged->segment_count; i++) {
		const struct segment *expected = &damaged->segments[i],
				     *actual = i < recomputed->segment_count
						       ? &recomputed->segments[i]
						       : &(struct segment){};

		if (is_lost[i] &&
		    (expected->record_count != actual->record_count ||
		     expected->bytes != actual->bytes || expected->crc != actual->crc))
			return fail_content_mismatch(err);
	}
	for (uint32_t i = 0; i < damaged->file_count; i++)
		if (!is_lost[damaged->files[i].first_segment])
			files[count++] = damaged->files[i];
	for (uint32_t i = 0; i < recomputed->file_count; i++)
		files[count++] = recomputed->files[i];
	damaged->files = files;
	damaged->file_count = count;
	return 0;
}

/*
 * Binary search for the first index entry that is after `segment`, or is in `segment` and does not
 * end before the file's record number `record`.
 */
static int search_index(const struct data_file_reader *reader, uint32_t segment, uint64_t record,
			uint32_t *number, uint64_t *first_record, struct sherd_error *err)
{
	uint32_t low = 0, high = reader->file->chunk_count;

	*first_record = reader->file->record_count;
	while (low < high) {
		uint32_t middle = low + (high - low) / 2;
		struct chunk entry;

		TRY(data_file_read_entries(reader, middle, 1, &entry, err));
		if (entry.segment > segment ||
		    (entry.segment == segment &&
		     entry.first_record + entry.record_count >= record)) {
			high = middle;
			*first_record = entry.first_record;
		} else {
			low = middle + 1;
		}
	}
	*number = low;
	return 0;
}

static bool file_has_segment(const struct data_file *file, uint32_t segment)
{
	return segment >= file->first_segment && segment <= file->last_segment;
}

/* Advances towards `record` in this file's chunks of the segment. Returns 1 if they contain it. */
static int skip_in_file(struct dataset_cursor *cursor, const struct data_file_reader *reader,
			uint64_t record, struct sherd_error *err)
{
	struct file_position *position = &cursor->positions[cursor->file];
	uint64_t start, end, reached_record;
	uint32_t end_entry;

	TRY(search_index(reader, cursor->segment, 0, &position->next, &start, err));
	TRY(search_index(reader, cursor->segment, UINT64_MAX, &end_entry, &end, err));
	TRY(search_index(reader, cursor->segment, start + (record - cursor->record),
			 &position->next, &reached_record, err));
	position->is_known = true;
	cursor->record += reached_record - start;
	return position->next < end_entry;
}

static int dataset_seek(const struct indexed_source *source, uint64_t record, void **out,
			struct sherd_error *err)
{
	const struct dataset *self = (const struct dataset *)source;
	const struct manifest *manifest = &self->manifest;
	size_t files = manifest->file_count;
	uint32_t entries_per_file =
		(uint32_t)CLAMP(CACHED_ENTRIES / MAX(files, 1), 1, INDEX_BATCH_ENTRIES);
	struct dataset_cursor *cursor =
		calloc(1, sizeof *cursor + files * entries_per_file * sizeof(struct chunk) +
				  files * sizeof(struct file_position));
	int rc = 0;

	*out = cursor;
	if (!cursor)
		return fail_no_memory(err);
	file_handle_cache_init(&cursor->handles, false);
	cursor->entries_per_file = entries_per_file;
	cursor->positions = (void *)(cursor->cache + files * entries_per_file);
	while (record && cursor->segment < manifest->segment_count &&
	       cursor->record + manifest->segments[cursor->segment].record_count <= record)
		cursor->record += manifest->segments[cursor->segment++].record_count;
	while (cursor->record < record && cursor->file < files && rc == 0) {
		const struct data_file *file = &manifest->files[cursor->file];
		struct data_file_reader reader;

		if (file->first_segment == cursor->segment &&
		    file->last_segment == cursor->segment &&
		    cursor->record + file->record_count < record) {
			cursor->record += file->record_count;
		} else if (file_has_segment(file, cursor->segment)) {
			TRY(data_file_reader_open(&reader, self->store, file, &cursor->handles,
						  err));
			rc = skip_in_file(cursor, &reader, record, err);
			data_file_reader_close(&reader);
		}
		cursor->file += rc == 0;
	}
	return MIN(rc, 0);
}

static int fill_cache(const struct dataset *self, struct dataset_cursor *cursor,
		      struct sherd_error *err)
{
	const struct data_file *file = &self->manifest.files[cursor->file];
	struct file_position *position = &cursor->positions[cursor->file];
	struct data_file_reader reader;
	uint64_t unused;
	int rc = 0;

	TRY(data_file_reader_open(&reader, self->store, file, &cursor->handles, err));
	if (!position->is_known && cursor->segment > file->first_segment)
		rc = search_index(&reader, cursor->segment, 0, &position->next, &unused, err);
	position->is_known = true;
	position->cache_start = position->next;
	position->cache_end = MIN(position->next + cursor->entries_per_file, file->chunk_count);
	if (rc == 0)
		rc = data_file_read_entries(
			&reader, position->cache_start, position->cache_end - position->cache_start,
			cursor->cache + (size_t)cursor->file * cursor->entries_per_file, err);
	data_file_reader_close(&reader);
	return rc;
}

/* Returns 1 and sets `*chunk` if the current file's next chunk is in the current segment. */
static int next_in_file(const struct dataset *self, struct dataset_cursor *cursor,
			struct chunk *chunk, struct sherd_error *err)
{
	const struct data_file *file = &self->manifest.files[cursor->file];
	struct file_position *position = &cursor->positions[cursor->file];

	if (!file_has_segment(file, cursor->segment))
		return 0;
	if (position->next >= position->cache_end && position->next < file->chunk_count)
		TRY(fill_cache(self, cursor, err));
	if (position->next == file->chunk_count)
		return 0;
	*chunk = cursor->cache[(size_t)cursor->file * cursor->entries_per_file + position->next -
			       position->cache_start];
	position->next += chunk->segment == cursor->segment;
	return chunk->segment == cursor->segment;
}

static int dataset_next_chunk(const struct indexed_source *source, void *state,
			      struct chunk_location *location, struct sherd_error *err)
{
	const struct dataset *self = (const struct dataset *)source;
	struct dataset_cursor *cursor = state;

	for (; cursor->segment < self->manifest.segment_count;
	     cursor->segment++, cursor->file = 0) {
		for (; cursor->file < self->manifest.file_count; cursor->file++) {
			int found = next_in_file(self, cursor, &location->chunk, err);

			if (found > 0) {
				location->file = cursor->file;
				location->first_record = cursor->record;
				cursor->record += location->chunk.record_count;
			}
			if (found)
				return found;
		}
	}
	return 0;
}

static void set_source_from_label(const struct manifest *manifest, uint64_t record,
				  struct batch_source *batch_source)
{
	for (uint32_t i = 0;
	     i < manifest->label_count && manifest->labels[i].first_record <= record; i++) {
		batch_source->name = manifest->labels[i].name;
		batch_source->chunk.line = record - manifest->labels[i].first_record +
					   (manifest->dialect.header.size > 0);
	}
}

static int dataset_load_chunk(const struct indexed_source *source,
			      const struct chunk_location *location, struct worker *worker,
			      char *to, struct batch_source *batch_source)
{
	const struct dataset *self = (const struct dataset *)source;
	const char *name = source->segments[location->chunk.segment].name;
	struct file_handle_cache *handles = &((struct dataset_cursor *)location->cursor)->handles;
	struct data_file_reader reader;
	int rc;

	batch_source->is_file = name[0];
	if (name[0])
		batch_source->name = name;
	else
		set_source_from_label(&self->manifest, location->first_record, batch_source);
	batch_source->is_rereadable = location->chunk.size && !location->chunk.stored_size;
	if (batch_source->is_rereadable)
		return chunk_read_from_input(&location->chunk, name, handles, to, &worker->error);
	TRY(data_file_reader_open(&reader, self->store, &self->manifest.files[location->file],
				  handles, &worker->error));
	rc = data_file_read_chunk(&reader, &location->chunk, worker, to);
	data_file_reader_close(&reader);
	return rc;
}

static void dataset_free_cursor(void *cursor)
{
	if (cursor)
		file_handle_cache_release(&((struct dataset_cursor *)cursor)->handles);
	free(cursor);
}

int dataset_new(struct dataset **out, const struct store *store, const struct manifest *manifest,
		struct arena *arena, struct sherd_error *err)
{
	static const struct indexed_source_type type = { .seek = dataset_seek,
							 .next = dataset_next_chunk,
							 .load = dataset_load_chunk,
							 .free_cursor = dataset_free_cursor };
	struct dataset *self = arena_alloc(arena, 1, sizeof *self);

	if (!self)
		return fail_no_memory(err);
	*self = (struct dataset){ .store = store, .manifest = *manifest };
	indexed_source_init(&self->indexed, &type, &manifest->dialect);
	self->indexed.segments = manifest->segments;
	self->indexed.segment_count = manifest->segment_count;
	*out = self;
	return indexed_source_set_partitions(&self->indexed, manifest->partitions,
					     manifest->partition_count, 0, arena, err);
}
