/*
 * A source whose records are counted and indexed, so that any thread can start at any record: a
 * dataset or a spool. Its partitions are only an array of record numbers, which can be replaced
 * without moving data.
 */
#ifndef SHERD_CONNECTOR_INDEXED_SOURCE_H
#define SHERD_CONNECTOR_INDEXED_SOURCE_H

#include "io/file_handle_cache.h"
#include "pipeline/pipeline.h"

/* A chunk and its position, as returned by a cursor. */
struct chunk_location {
	struct chunk chunk;
	uint64_t first_record; /* Record number within the whole source. */
	uint32_t file;
	void *cursor;
	const char *name; /* In a spool, the name of the chunk's input; otherwise unused. */
};

struct indexed_source;

struct indexed_source_type {
	/*
	 * Creates a cursor at or before the chunk that contains record number `record`. For record
	 * 0, the cursor is at the first chunk.
	 */
	int (*seek)(const struct indexed_source *source, uint64_t record, void **cursor,
		    struct sherd_error *err);
	/* Returns 1 and sets `*location` to the next chunk, or returns 0 at the end. */
	int (*next)(const struct indexed_source *source, void *cursor,
		    struct chunk_location *location, struct sherd_error *err);
	/*
	 * Reads the chunk's bytes into `destination` and sets the name in `batch_source` that
	 * messages use.
	 */
	int (*load)(const struct indexed_source *source, const struct chunk_location *location,
		    struct worker *worker, char *destination, struct batch_source *batch_source);
	/* Accepts nullptr. */
	void (*free_cursor)(void *cursor);
};

struct indexed_source {
	struct source source;
	const struct indexed_source_type *type;
	const struct segment *segments;
	uint32_t segment_count;
	const struct partition_stats *partitions;
	/* The first record number of each partition, followed by the end of the last partition. */
	uint64_t *partition_starts;
	bool is_exact_copy; /* Emit the ingested bytes unchanged instead of records. */
	bool is_raw_bytes;  /* Emit each chunk as one record, because it is not text. */
	/* True if input records were rejected, so the segments differ from the input files. */
	bool has_rejected_records;
	/* If not nullptr, tasks skip partition i unless element i is true. */
	const bool *selected_partitions;
	uint32_t next_partition, end_partition;
	bool has_single_partition_tasks;
};

static inline bool indexed_is_selected(const struct indexed_source *source, uint32_t partition)
{
	return !source->selected_partitions || source->selected_partitions[partition];
}

void indexed_source_init(struct indexed_source *source, const struct indexed_source_type *type,
			 const struct dialect *dialect);

/* Divides the records from `first_record` onward into `count` partitions of the given sizes. */
int indexed_source_set_partitions(struct indexed_source *source,
				  const struct partition_stats *partitions, uint32_t count,
				  uint64_t first_record, struct arena *arena,
				  struct sherd_error *err);

/* Restricts the source to one partition of records [first, end), clamped to the record count. */
int indexed_source_restrict_to_records(struct indexed_source *source, uint64_t first, uint64_t end,
				       struct arena *arena, struct sherd_error *err);

static inline uint64_t indexed_source_count_records(const struct indexed_source *source)
{
	return source->partition_starts[source->source.partitions] - source->partition_starts[0];
}

/* Returns the number of input bytes in the chunk, excluding an appended record terminator. */
static inline uint32_t chunk_get_text_bytes(const struct chunk *chunk)
{
	return chunk->size - chunk->appended_bytes;
}

/* Pushes records [first, end) to `op`. Several worker groups may read concurrently. */
int indexed_source_read(const struct indexed_source *source, uint64_t first, uint64_t end,
			struct physical_operator *op, struct worker_group *workers,
			struct sherd_error *err);

/* Loads the records of one chunk into the worker's scratch memory. */
int indexed_source_load_chunk(const struct indexed_source *source,
			      const struct chunk_location *location, struct worker *worker,
			      struct batch_source *batch_source, struct batch *batch);

/* Reads a chunk that references the input file at `path`, and verifies its checksum. */
int chunk_read_from_input(const struct chunk *chunk, const char *path,
			  struct file_handle_cache *handles, char *destination,
			  struct sherd_error *err);

/* Sets `*stats` to element `partition` of `stats_array`, extending it with zeros if needed. */
int get_partition_stats(struct buffer *stats_array, uint32_t partition,
			struct partition_stats **stats, struct sherd_error *err);

#endif
