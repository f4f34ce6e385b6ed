/* Reads and validates the headers, index entries and chunks of a data file. */
#include "store/data_file_reader.h"

#include "base/hash.h"

#define fail_damaged_file(err, reader) fail_damaged(err, "%s is damaged", (reader)->path)

int data_file_reader_open(struct data_file_reader *reader, const struct store *store,
			  const struct data_file *file, struct file_handle_cache *handles,
			  struct sherd_error *err)
{
	int rc;

	reader->file = file;
	reader->handles = handles;
	reader->handle.is_open = false;
	TRY(store_format_data_path(store, file->id, reader->path, err));
	rc = file_handle_cache_acquire(handles, reader->path, O_RDONLY, &reader->handle, err);
	return rc < 0 && errno == ENOENT ? fail_damaged(err, "%s is missing", reader->path) : rc;
}

void data_file_reader_close(struct data_file_reader *reader)
{
	struct sherd_error unused;

	(void)file_handle_cache_return(reader->handles, &reader->handle, 0, &unused);
}

static int read_file_range(const struct data_file_reader *reader, void *to, size_t size,
			   uint64_t offset, struct sherd_error *err)
{
	size_t read_size;

	TRY(fs_read(&reader->handle, to, size, offset, &read_size, err));
	return read_size == size ? 0 : fail_damaged(err, "%s is truncated", reader->path);
}

int data_file_read_entries(const struct data_file_reader *reader, uint32_t first, uint32_t count,
			   struct chunk *entries, struct sherd_error *err)
{
	char bytes[INDEX_BATCH_ENTRIES][INDEX_ENTRY_BYTES];

	TRY(read_file_range(reader, bytes, count * sizeof bytes[0],
			    get_index_entry_offset(reader->file, first), err));
	for (uint32_t i = 0; i < count; i++)
		if (!index_entry_decode(bytes[i], reader->file, first + i, &entries[i]))
			return fail_damaged_file(err, reader);
	return 0;
}

int data_file_read_chunk(const struct data_file_reader *reader, const struct chunk *chunk,
			 struct worker *worker, char *to)
{
	struct buffer_stack_node **mark = scratch_mark(worker);
	bool is_compressed = reader->file->id.is_compressed;
	char *stored = to;

	if (is_compressed)
		TRY(scratch_alloc(worker, chunk->stored_size, &stored));
	TRY(read_file_range(reader, stored, chunk->stored_size, chunk->offset, &worker->error));
	if (checksum(stored, chunk->stored_size, 0) != chunk->checksum ||
	    (is_compressed &&
	     !lz4_frame_decode((struct slice){ stored, chunk->stored_size }, to, chunk->size)))
		return fail_damaged_file(&worker->error, reader);
	scratch_rewind(worker, mark);
	return 0;
}

int data_file_check_structure(const struct data_file_reader *reader, const struct store *store,
			      struct sherd_error *err)
{
	const struct data_file *file = reader->file;
	char expected[DATA_HEADER_BYTES + INDEX_HEADER_BYTES], actual[sizeof expected];
	struct stat status;

	data_header_encode(expected, &store->id, file->id);
	index_header_encode(expected + DATA_HEADER_BYTES, file->chunk_count);
	TRY(read_file_range(reader, actual, DATA_HEADER_BYTES, 0, err));
	TRY(read_file_range(reader, actual + DATA_HEADER_BYTES, INDEX_HEADER_BYTES,
			    file->index_offset, err));
	TRY(fs_stat(&reader->handle, &status, err));
	if (memcmp(expected, actual, sizeof expected) != 0 ||
	    (uint64_t)status.st_size != get_index_entry_offset(file, file->chunk_count))
		return fail_damaged_file(err, reader);
	return 0;
}
