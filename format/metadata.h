/* The metadata that a dataset stores about its records. Enumerator values are stored on disk. */
#ifndef SHERD_FORMAT_METADATA_H
#define SHERD_FORMAT_METADATA_H

#include "base/bytes.h"

constexpr int PARTITIONS_MAX = 100000;
constexpr unsigned BLOCKS_MAX = 1U << 20;
constexpr int RECORD_END_MAX = 64;
constexpr int SEPARATOR_BLANKS = 256; /* Fields are separated by runs of spaces and tabs. */

enum format { FORMAT_LINES, FORMAT_TSV, FORMAT_CSV, FORMAT_JSONL, FORMAT_COUNT };
#define NO_FORMAT FORMAT_COUNT

enum decimal_mark { MARK_POINT, MARK_COMMA, MARK_EITHER, MARK_COUNT };

/* The syntax by which bytes are divided into records and fields. */
struct dialect {
	enum format format;
	unsigned separator; /* A byte value, or SEPARATOR_BLANKS. */
	/* The record terminator. csv accepts any line ending, and uses this one to count lines. */
	struct slice record_end;
	/* If nonzero, every record has this size in bytes and no terminator. */
	uint32_t record_size;
	enum decimal_mark decimal_mark;
	struct slice header;	   /* The header with its terminator; empty if there is none. */
	uint32_t column_count;	   /* 0 if records may have different numbers of fields. */
	struct slice *names;	   /* The name of each column (empty if it has none), or nullptr. */
	bool has_wide_first_field; /* True if the first field may contain separators. */
};

enum partitioner {
	PARTITIONER_NONE,
	PARTITIONER_HASH,
	PARTITIONER_RANGE,
	PARTITIONER_FIELD,
	PARTITIONER_SPARK_RDD,
	PARTITIONER_SPARK_SQL,
	PARTITIONER_SPARK_SQL_EMPTY_AS_NULL, /* What --by spark-sql means for text keys in csv and
						tsv. */
	/* The partitioners below do not depend on a key, so they are never stored. */
	PARTITIONER_ROUND_ROBIN,
	PARTITIONER_RANDOM,
	PARTITIONER_FRACTIONS,
};

/* The names that --by accepts, indexed by enum partitioner and terminated by nullptr. */
extern const char *const partitioner_names[];

enum order { ORDER_NONE, ORDER_GROUPED, ORDER_SORTED, ORDER_COUNT };

/* How records are partitioned, and ordered within a partition. Keys are in canonical form. */
struct partition_layout {
	enum partitioner partitioner;
	const char *key;
	enum order order;
	/*
	 * The sort key: within each group for ORDER_GROUPED, of the whole dataset for ORDER_SORTED.
	 */
	const char *order_key;
};

struct partition_stats {
	uint64_t record_count, bytes, stored_bytes;
};

/* A sequence of chunks: one ingested file, which has a name, or one computed partition. */
struct segment {
	uint64_t record_count, bytes;
	const char *name;
	/* CRC-64/XZ of the segment's bytes, independent of chunk boundaries; 0 in a spool. */
	uint64_t crc;
};

/* Flags for the kinds of bytes in a chunk that are not part of a record. */
enum {
	SKIP_BLANK_LINES = 1,
	SKIP_EMPTY_ROWS = 2,
	SKIP_INITIAL_SPACES = 4,     /* The spaces at the start of each csv field. */
	SKIP_TRAILING_SEPARATOR = 8, /* A separator after a row's last column. */
};

/* A group of whole records that is read, checksummed and compressed as a unit. */
struct chunk {
	uint64_t offset;       /* Byte offset in the data file. */
	uint64_t first_record; /* Number of records before the chunk in the data file. */
	uint64_t line;	       /* Number of lines before the chunk in its input. */
	uint64_t checksum;     /* Checksum of the stored bytes. */
	uint32_t stored_size, size;
	uint32_t record_count, record_bytes;
	uint32_t segment;
	uint16_t skip_flags;
	/* Size of the final record terminator, if the input lacked it and it was appended. */
	uint16_t appended_bytes;
};

#endif
