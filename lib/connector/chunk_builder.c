/* Splits batches into chunks for the dataset writer and the spool. */
#include "connector/chunk_builder.h"

#include "connector/text/record_scanner.h"

/* Includes headroom for the record that crosses a morsel's end, so a typical batch is one chunk. */
constexpr size_t CHUNK_BYTES = BATCH_BYTES + BATCH_BYTES / 2;

/*
 * Appends a chunk with the batch source's bytes up to offset `end`. `*record_index` is the index of
 * the chunk's first record, and is advanced past its last record.
 */
static void append_source_chunk(struct chunk_list *out, const struct batch *batch, uint32_t end,
				size_t *record_index)
{
	const struct batch_source *source = batch->source;
	struct chunk_bytes item = { .chunk = source->chunk, .bytes = { source->data, end } };
	struct chunk *chunk = &item.chunk;

	if (out->count) {
		const struct chunk_bytes *previous = &out->items[out->count - 1];

		item.bytes = slice_skip(item.bytes, (size_t)(previous->bytes.data - source->data) +
							    previous->bytes.size);
		chunk->offset = previous->chunk.offset + previous->bytes.size;
		chunk->line = previous->chunk.line + count_lines(source->dialect, previous->bytes);
	}
	chunk->size = (uint32_t)item.bytes.size;
	chunk->record_count = chunk->record_bytes = chunk->appended_bytes = 0;
	for (; *record_index < batch->count && batch_get_source_offset(batch, *record_index) < end;
	     ++*record_index) {
		chunk->record_count++;
		chunk->record_bytes += (uint32_t)batch_get_record(batch, *record_index).size;
	}
	if (chunk->size)
		out->items[out->count++] = item;
}

/* Splits the unmodified input bytes. Each excluded range becomes a chunk with no records. */
static int split_at_exclusions(struct chunk_list *out, const struct batch *batch,
			       struct worker *worker)
{
	const struct batch_source *source = batch->source;
	uint32_t size = source->chunk.size;
	size_t record_index = 0;

	TRY(SCRATCH_ARRAY(worker, out->items, 2 * source->exclusion_count + 1));
	for (size_t i = 0; i < source->exclusion_count; i++) {
		append_source_chunk(out, batch, source->exclusions[i].start, &record_index);
		append_source_chunk(out, batch, source->exclusions[i].end, &record_index);
	}
	append_source_chunk(out, batch, size, &record_index);
	/* An appended record terminator precedes the DOS end-of-file marker, if there is one. */
	if (source->chunk.appended_bytes)
		out->items[out->count - 1 -
			   (source->exclusion_count && source->data[size - 1] == DOS_END_OF_FILE)]
			.chunk.appended_bytes = source->chunk.appended_bytes;
	return 0;
}

int split_into_chunks(struct chunk_list *out, const struct batch *batch, bool preserves_input,
		      struct worker *worker)
{
	struct chunk_bytes *item = nullptr;
	struct slice packed;

	out->count = 0;
	if (preserves_input && batch_is_unmodified(batch))
		return split_at_exclusions(out, batch, worker);
	TRY(batch_pack(batch, worker, &packed));
	TRY(SCRATCH_ARRAY(worker, out->items, 2 * (packed.size / CHUNK_BYTES + 1)));
	for (size_t i = 0; i < batch->count; i++) {
		uint32_t size = batch->records[i].end - batch->records[i].start;

		if (!item || item->bytes.size + size > CHUNK_BYTES) {
			const char *start =
				item ? item->bytes.data + item->bytes.size : packed.data;

			item = &out->items[out->count++];
			*item = (struct chunk_bytes){ .bytes = { start, 0 } };
			if (preserves_input && batch->source)
				item->chunk.line = batch_count_lines_before(batch, i);
		}
		item->bytes.size += size;
		item->chunk.record_count++;
		item->chunk.record_bytes += size;
	}
	for (item = out->items; item < out->items + out->count; item++)
		item->chunk.size = (uint32_t)item->bytes.size;
	return 0;
}
