/* Buffered reading and writing of sorted runs, and the tournament tree that merges them. */
#include "exchange/sorted_run.h"

int run_merge_plan(struct run_merge *merge, const struct record_order *ordering,
		   const struct spillable_buffer *storage, uint64_t *offset, size_t memory,
		   struct sherd_error *err)
{
	*merge = (struct run_merge){ .ordering = ordering, .storage = storage };
	while (*offset < storage->size && merge->count < MERGE_FAN_IN_MAX) {
		uint64_t start = *offset + sizeof(struct run_header);
		struct run_header header;
		size_t buffer_size;

		TRY(spillable_buffer_read(storage, &header, sizeof header, *offset, err));
		buffer_size = CLAMP(header.max_record_bytes, MIN(RUN_BUFFER_BYTES, header.bytes),
				    header.bytes);
		if (merge->count >= 2 && merge->buffer_size + buffer_size > memory)
			break;
		*offset = start + header.bytes;
		merge->cursors[merge->count++] = (struct run_cursor){ .offset = start,
								      .end = *offset,
								      .buffer = nullptr,
								      .buffer_size = buffer_size };
		merge->buffer_size += buffer_size;
		merge->header.bytes += header.bytes;
		merge->header.max_record_bytes =
			MAX(merge->header.max_record_bytes, header.max_record_bytes);
	}
	return 0;
}

static bool starts_with_record(struct slice bytes)
{
	return bytes.size >= RUN_SIZE_BYTES && bytes.size - RUN_SIZE_BYTES >= load_le32(bytes.data);
}

static int refill_cursor(struct run_cursor *cursor, const struct spillable_buffer *storage,
			 struct sherd_error *err)
{
	size_t kept = cursor->remaining.size;
	size_t read_size = MIN(cursor->buffer_size - kept, cursor->end - cursor->offset);

	memmove(cursor->buffer, cursor->remaining.data, kept);
	TRY(spillable_buffer_read(storage, cursor->buffer + kept, read_size, cursor->offset, err));
	cursor->offset += read_size;
	cursor->remaining = (struct slice){ cursor->buffer, kept + read_size };
	return 0;
}

static int read_next_record(struct run_cursor *cursor, const struct spillable_buffer *storage,
			    struct sherd_error *err)
{
	cursor->record = (struct slice){};
	if (!cursor->remaining.size && cursor->offset == cursor->end)
		return 0;
	if (!starts_with_record(cursor->remaining))
		TRY(refill_cursor(cursor, storage, err));
	cursor->record = (struct slice){ cursor->remaining.data + RUN_SIZE_BYTES,
					 load_le32(cursor->remaining.data) };
	cursor->remaining = slice_skip(cursor->remaining, RUN_SIZE_BYTES + cursor->record.size);
	return 0;
}

static void update_winner(struct run_merge *merge, size_t node)
{
	uint8_t one = merge->winners[2 * node], other = merge->winners[2 * node + 1];
	uint8_t earlier = MIN(one, other), later = MAX(one, other);
	struct slice a = merge->cursors[earlier].record, b = merge->cursors[later].record;

	merge->winners[node] = !a.data || (b.data && ordering_compare(merge->ordering, a, b) > 0)
				       ? later
				       : earlier;
}

int run_merge_start(struct run_merge *merge, char *buffer, struct sherd_error *err)
{
	for (size_t i = 0; i < merge->count; buffer += merge->cursors[i++].buffer_size) {
		struct run_cursor *cursor = &merge->cursors[i];

		cursor->remaining.data = cursor->buffer = buffer;
		TRY(read_next_record(cursor, merge->storage, err));
		merge->winners[merge->count + i] = (uint8_t)i;
	}
	for (size_t node = merge->count; node-- > 1;)
		update_winner(merge, node);
	return 0;
}

int run_merge_advance(struct run_merge *merge, struct sherd_error *err)
{
	size_t run = merge->winners[1];

	TRY(read_next_record(&merge->cursors[run], merge->storage, err));
	for (size_t node = (merge->count + run) / 2; node; node /= 2)
		update_winner(merge, node);
	return 0;
}

static int write_bytes(struct run_writer *writer, struct slice bytes)
{
	TRY(worker_check_aborted(writer->worker));
	TRY(spillable_buffer_write(writer->storage, bytes, writer->offset, &writer->worker->error));
	writer->offset += bytes.size;
	return 0;
}

int run_writer_start(struct run_writer *writer, const struct spillable_buffer *storage,
		     uint64_t offset, struct run_header header, struct worker *worker)
{
	*writer = (struct run_writer){
		.storage = storage, .offset = offset, .buffer = nullptr, .worker = worker
	};
	TRY(scratch_alloc_buffer(worker, RUN_BUFFER_BYTES + RUN_SIZE_BYTES, &writer->buffer));
	return scratch_append(worker, writer->buffer, &header, sizeof header);
}

int run_writer_flush(struct run_writer *writer)
{
	struct slice bytes = buffer_slice(writer->buffer);

	writer->buffer->size = 0;
	return write_bytes(writer, bytes);
}

int run_writer_add(struct run_writer *writer, struct slice record)
{
	struct buffer *buffer = writer->buffer;

	store_le32(buffer_end(buffer), (uint32_t)record.size);
	buffer->size += RUN_SIZE_BYTES;
	if (buffer->size + record.size > RUN_BUFFER_BYTES)
		TRY(run_writer_flush(writer));
	if (record.size > RUN_BUFFER_BYTES)
		return write_bytes(writer, record);
	copy_padded(buffer_end(buffer), record.data, record.size);
	buffer->size += record.size;
	return 0;
}
