/* The layout of a data file: a header, chunks of records, and the index of those chunks. */
#ifndef SHERD_FORMAT_DATAFILE_H
#define SHERD_FORMAT_DATAFILE_H

#include "format/envelope.h"
#include "format/metadata.h"

constexpr int FILE_ID_BYTES = 13;
constexpr int DATA_HEADER_BYTES = 11 + 8 + ENVELOPE_BYTES + FILE_ID_BYTES;
constexpr int INDEX_HEADER_BYTES = 8;
constexpr int INDEX_ENTRY_BYTES = 64;
constexpr int FILE_NAME_MAX = 40;
constexpr size_t CHUNK_MAX = 1024 * MIB;

struct file_id {
	uint64_t writer_id; /* Random id of the job that wrote the file. */
	uint32_t number;
	bool is_compressed;
};

/* A manifest's reference to a data file. */
struct data_file {
	struct file_id id;
	uint64_t index_offset, record_count;
	uint32_t chunk_count;
	uint32_t segment_base; /* Added to the segment numbers in the file's index. */
	/* Inclusive range of the dataset's segments that have chunks in the file. */
	uint32_t first_segment, last_segment;
	uint64_t line_base; /* Added to the line numbers of the chunks of first_segment. */
	/*
	 * If true, a chunk whose stored_size is 0 is read from the input file that its segment
	 * names. Always false in a named dataset.
	 */
	bool references_input;
};

/* Adds `segments` to the file's segment numbers. Unsigned wraparound permits a negative shift. */
static inline void data_file_shift(struct data_file *file, uint32_t segments)
{
	file->segment_base += segments;
	file->first_segment += segments;
	file->last_segment += segments;
}

void file_id_encode(char to[FILE_ID_BYTES], struct file_id id);
struct file_id file_id_decode(const char from[FILE_ID_BYTES]);
void file_id_format_name(char name[FILE_NAME_MAX], struct file_id id);
bool file_id_from_name(const char *name, struct file_id *id);

void data_header_encode(char to[DATA_HEADER_BYTES], const struct store_id *store,
			struct file_id id);
void index_header_encode(char to[INDEX_HEADER_BYTES], uint32_t chunk_count);

/* Returns the offset of index entry `number`, or the file's size if `number` is its chunk count. */
static inline uint64_t get_index_entry_offset(const struct data_file *file, uint32_t number)
{
	return file->index_offset + INDEX_HEADER_BYTES + (uint64_t)number * INDEX_ENTRY_BYTES;
}

void index_entry_encode(char to[INDEX_ENTRY_BYTES], struct file_id id, uint32_t number,
			const struct chunk *chunk);

/* Returns false if the entry is damaged. chunk->segment is set to the dataset's segment number. */
bool index_entry_decode(const char from[INDEX_ENTRY_BYTES], const struct data_file *file,
			uint32_t number, struct chunk *chunk);

/*
 * lz4_frame_encode() writes one standard LZ4 frame to `to`, which must have a capacity of
 * lz4_frame_bound() bytes, and returns the frame's size.
 */
size_t lz4_frame_bound(size_t size);
size_t lz4_frame_encode(char *to, struct slice records);

/* Returns false unless `frame` is from lz4_frame_encode() and decodes to exactly `size` bytes. */
bool lz4_frame_decode(struct slice frame, char *to, size_t size);

#endif
