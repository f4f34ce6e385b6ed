/*
 * A batch is the unit that operators exchange: records of one partition, as byte spans in a buffer
 * that fits in the CPU cache. A batch does not own its memory.
 */
#ifndef SHERD_DATA_BATCH_H
#define SHERD_DATA_BATCH_H

#include "base/scratch.h"
#include "data/dialect.h"

constexpr size_t BATCH_BYTES = 256 * KIB;

/* Byte range of a record, including its terminator, as offsets into the batch's data. */
struct span {
	uint32_t start, end;
};

/* The chunk of input that a batch was read from. */
struct batch_source {
	const char *name; /* Input name for messages; nullptr if the input has none. */
	const struct dialect *dialect;
	const char *data;
	/* `chunk.offset` is relative to the input, and `chunk.segment` is the input's index. */
	struct chunk chunk;
	bool is_self_contained; /* Scanning the chunk's bytes alone reproduces its records. */
	bool is_file;		/* The data was ingested or read in place, not computed. */
	/* `name` is the path of a file from which the chunk can be read again. */
	bool is_rereadable;
	/* Ascending ranges of `data`, such as comments, that `chunk.skips` does not account for. */
	const struct span *exclusions;
	size_t exclusion_count;
};

struct batch {
	const char *data;
	struct span *records; /* In ascending order, possibly with gaps. */
	size_t count;
	uint32_t partition;
	bool has_gaps; /* Hint that records were dropped from the batch. */
	/* True for the final batch of a morsel. Every morsel has one, even if it is empty. */
	bool is_last;
	/* The records are normalize_batch()'s copies of those in `source`. */
	bool is_normalized;

	const struct batch_source *source; /* nullptr if unknown. */
	/* If each record was built from one source record, the spans of those source records. */
	struct span *source_spans;
	/*
	 * The scratch buffer that holds the records, if it holds no later ones; otherwise nullptr.
	 */
	struct buffer *backing_buffer;
	struct slice partition_directory; /* For split -k, the partition's output directory. */
};

static inline struct slice batch_get_record(const struct batch *batch, size_t index)
{
	struct span span = batch->records[index];

	return (struct slice){ batch->data + span.start, span.end - span.start };
}

/* Returns the offset in the source's data of record `index`, or of the record it was built from. */
static inline uint32_t batch_get_source_offset(const struct batch *batch, size_t index)
{
	return (batch->source_spans ? batch->source_spans : batch->records)[index].start;
}

/* Returns the number of input lines before record `index`. `batch->source` must be set. */
uint64_t batch_count_lines_before(const struct batch *batch, size_t index);

/* Returns the bytes from the start of the first record to the end of the last, including gaps. */
static inline struct slice batch_get_extent(const struct batch *batch)
{
	if (!batch->count)
		return slice_from_string("");
	return (struct slice){ batch->data + batch->records[0].start,
			       batch->records[batch->count - 1].end - batch->records[0].start };
}

/* Returns records [first, end). Only a slice that ends the batch inherits `is_last`. */
struct batch batch_slice(const struct batch *batch, size_t first, size_t end);

/* Returns whether the batch still holds exactly the records of its source chunk. */
bool batch_is_unmodified(const struct batch *batch);

/*
 * Returns whether the batch is unmodified and can be read again from its input file. That is false
 * if the reader added a missing final terminator.
 */
bool batch_is_rereadable(const struct batch *batch);

size_t batch_count_bytes(const struct batch *batch);

/* Sets `*packed` to the records as contiguous bytes. Copies them to scratch if there are gaps. */
int batch_pack(const struct batch *batch, struct worker *worker, struct slice *packed);

/* Removes each record i for which drop_flags[i] is nonzero. */
void batch_drop_records(struct batch *batch, const uint8_t *drop_flags);

/* Builds a batch of new records in a worker's scratch memory. */
struct batch_builder {
	struct worker *worker;
	struct buffer *bytes, *spans;
};

int batch_builder_init(struct batch_builder *builder, struct worker *worker);

static inline size_t batch_builder_count_records(const struct batch_builder *builder)
{
	return BUFFER_COUNT(builder->spans, struct span);
}

static inline int batch_builder_reserve(struct batch_builder *builder, size_t record_count,
					size_t byte_count)
{
	TRY(scratch_reserve(builder->worker, builder->spans, record_count * sizeof(struct span)));
	return scratch_reserve(builder->worker, builder->bytes, byte_count);
}

/* Returns the address at which to write the next record. Call batch_builder_reserve() first. */
static inline char *batch_builder_get_cursor(const struct batch_builder *builder)
{
	return buffer_end(builder->bytes);
}

static ALWAYS_INLINE void batch_builder_end_record(struct batch_builder *builder, const char *end)
{
	struct span span = { (uint32_t)builder->bytes->size,
			     (uint32_t)(end - builder->bytes->data) };

	BUFFER_ITEMS(builder->spans, struct span)[batch_builder_count_records(builder)] = span;
	builder->spans->size += sizeof span;
	builder->bytes->size = span.end;
}

static ALWAYS_INLINE int batch_builder_add_record(struct batch_builder *builder,
						  struct slice record)
{
	TRY(batch_builder_reserve(builder, 1, record.size));
	batch_builder_end_record(
		builder, copy_padded(batch_builder_get_cursor(builder), record.data, record.size));
	return 0;
}

/* Returns the records as a batch and empties the builder. They are valid until it is written to. */
struct batch batch_builder_take_batch(struct batch_builder *builder, uint32_t partition,
				      bool is_last);
/* Replaces each record of `batch` by the builder's record with the same index. */
void batch_replace_records(struct batch *batch, struct batch_builder *builder);

#endif
