/* Encodes and decodes the names, headers, index entries and LZ4 frames of data files. */
#include "format/datafile.h"

#include <inttypes.h>
#include <lz4.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/hash.h"

constexpr int SKIPPABLE_MAGIC = 0x184d2a53;
constexpr size_t LZ4_BLOCK_BYTES = 4 * MIB;
constexpr unsigned LZ4_RAW_BLOCK = 0x80000000U;
constexpr int LZ4_HEADER_BYTES = 7;

/*
 * Declares independent blocks of up to 4 MiB and no checksums: the index has a stronger checksum.
 */
static const unsigned char lz4_header[LZ4_HEADER_BYTES] = {
	0x04, 0x22, 0x4d, 0x18, 0x60, 0x70, 0x73
};

void file_id_encode(char to[FILE_ID_BYTES], struct file_id id)
{
	store_le64(to, id.writer_id);
	store_le32(to + 8, id.number);
	to[12] = (char)id.is_compressed;
}

struct file_id file_id_decode(const char from[FILE_ID_BYTES])
{
	return (struct file_id){ .writer_id = load_le64(from),
				 .number = load_le32(from + 8),
				 .is_compressed = from[12] };
}

void file_id_format_name(char name[FILE_NAME_MAX], struct file_id id)
{
	(void)snprintf(name, FILE_NAME_MAX, "%016" PRIx64 "-%05" PRIu32 ".%s", id.writer_id,
		       id.number, id.is_compressed ? "lz4" : "raw");
}

bool file_id_from_name(const char *name, struct file_id *id)
{
	char canonical_name[FILE_NAME_MAX];
	char *end;

	id->writer_id = strtoull(name, &end, 16);
	if (*end != '-')
		return false;
	id->number = (uint32_t)strtoul(end + 1, &end, 10);
	id->is_compressed = !strcmp(end, ".lz4");
	file_id_format_name(canonical_name, *id);
	return !strcmp(canonical_name, name);
}

static void skippable_header_encode(char *to, uint32_t size)
{
	store_le32(to, SKIPPABLE_MAGIC);
	store_le32(to + 4, size);
}

void data_header_encode(char to[DATA_HEADER_BYTES], const struct store_id *store, struct file_id id)
{
	/* The lz4 program identifies a file by its first frame, which must not be skippable. */
	to += lz4_frame_encode(to, (struct slice){ "", 0 });
	skippable_header_encode(to, ENVELOPE_BYTES + FILE_ID_BYTES);
	file_id_encode(to + 8 + ENVELOPE_HEADER_BYTES, id);
	envelope_finalize(to + 8, ENVELOPE_BYTES + FILE_ID_BYTES, KIND_DATA, store);
}

void index_header_encode(char to[INDEX_HEADER_BYTES], uint32_t chunk_count)
{
	skippable_header_encode(to, chunk_count * INDEX_ENTRY_BYTES);
}

/* The seed depends on the file id and the entry number, so a misplaced entry fails the check. */
static uint64_t compute_entry_checksum(const char *entry, struct file_id id, uint32_t number)
{
	return checksum(entry, INDEX_ENTRY_BYTES - 8,
			id.writer_id ^ ((uint64_t)id.number << 32 | number));
}

void index_entry_encode(char to[INDEX_ENTRY_BYTES], struct file_id id, uint32_t number,
			const struct chunk *chunk)
{
	store_le64(to, chunk->offset);
	store_le64(to + 8, chunk->first_record);
	store_le64(to + 16, chunk->line);
	store_le64(to + 24, chunk->checksum);
	store_le32(to + 32, chunk->stored_size);
	store_le32(to + 36, chunk->size);
	store_le32(to + 40, chunk->record_count);
	store_le32(to + 44, chunk->record_bytes);
	store_le32(to + 48, chunk->segment);
	store_le32(to + 52, chunk->skip_flags | (uint32_t)chunk->appended_bytes << 16);
	store_le64(to + 56, compute_entry_checksum(to, id, number));
}

bool index_entry_decode(const char from[INDEX_ENTRY_BYTES], const struct data_file *file,
			uint32_t number, struct chunk *chunk)
{
	*chunk = (struct chunk){
		.offset = load_le64(from),
		.first_record = load_le64(from + 8),
		.line = load_le64(from + 16),
		.checksum = load_le64(from + 24),
		.stored_size = load_le32(from + 32),
		.size = load_le32(from + 36),
		.record_count = load_le32(from + 40),
		.record_bytes = load_le32(from + 44),
		.segment = load_le32(from + 48) + file->segment_base,
		.skip_flags = (uint16_t)load_le32(from + 52),
		.appended_bytes = (uint16_t)(load_le32(from + 52) >> 16),
	};
	chunk->line += chunk->segment == file->first_segment ? file->line_base : 0;
	return load_le64(from + 56) == compute_entry_checksum(from, file->id, number) &&
	       chunk->segment >= file->first_segment && chunk->segment <= file->last_segment &&
	       chunk->size <= CHUNK_MAX && chunk->appended_bytes <= chunk->size &&
	       (file->id.is_compressed ? chunk->stored_size <= lz4_frame_bound(chunk->size)
				       : chunk->stored_size == chunk->size ||
						 (file->references_input && !chunk->stored_size));
}

/* The frames are built with LZ4's block API, which needs no context and no intermediate buffer. */
size_t lz4_frame_bound(size_t size)
{
	return LZ4_HEADER_BYTES + size + 4 * (size / LZ4_BLOCK_BYTES + 2);
}

size_t lz4_frame_encode(char *to, struct slice records)
{
	char *cursor = mempcpy(to, lz4_header, LZ4_HEADER_BYTES);

	while (records.size) {
		int size = (int)MIN(records.size, LZ4_BLOCK_BYTES);
		int stored_size = LZ4_compress_default(records.data, cursor + 4, size, size - 1);

		store_le32(cursor,
			   stored_size ? (uint32_t)stored_size : LZ4_RAW_BLOCK | (uint32_t)size);
		cursor = stored_size ? cursor + 4 + stored_size
				     : mempcpy(cursor + 4, records.data, (size_t)size);
		records = slice_skip(records, (size_t)size);
	}
	store_le32(cursor, 0);
	return (size_t)(cursor + 4 - to);
}

bool lz4_frame_decode(struct slice frame, char *to, size_t size)
{
	if (!slice_starts_with(frame, (struct slice){ (const char *)lz4_header, LZ4_HEADER_BYTES }))
		return false;
	frame = slice_skip(frame, LZ4_HEADER_BYTES);
	while (size && frame.size >= 4) {
		uint32_t block_header = load_le32(frame.data);
		size_t stored_size = block_header & ~LZ4_RAW_BLOCK,
		       block_size = MIN(size, LZ4_BLOCK_BYTES);

		frame = slice_skip(frame, 4);
		if (stored_size > frame.size || stored_size > block_size)
			return false;
		if (block_header == (LZ4_RAW_BLOCK | block_size))
			memcpy(to, frame.data, block_size);
		else if (block_header & LZ4_RAW_BLOCK ||
			 LZ4_decompress_safe(frame.data, to, (int)stored_size, (int)block_size) !=
				 (int)block_size)
			return false;
		frame = slice_skip(frame, stored_size);
		to += block_size;
		size -= block_size;
	}
	return !size && frame.size == 4 && !load_le32(frame.data);
}
