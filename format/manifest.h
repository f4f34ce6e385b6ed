/*
 * A manifest defines a dataset: a sequence of records, and its division into partitions.
 *
 * The records are ordered by segment, within a segment by the order of the data files, and within a
 * file by the order of that segment's chunks.
 */
#ifndef SHERD_FORMAT_MANIFEST_H
#define SHERD_FORMAT_MANIFEST_H

#include "base/arena.h"
#include "format/datafile.h"

constexpr uint64_t NO_RECORD = UINT64_MAX;

struct block {
	uint64_t bytes, record_count;
	/* Offset in the block of the first record that starts there, or NO_RECORD. */
	uint64_t first_record;
};

struct ancestor {
	const char *step, *arguments;
	bool is_shuffled;
};

/* One argument of the job that produced a dataset's segments. */
struct job_argument {
	enum argument_kind {
		JOB_ARGUMENT_STEP,
		JOB_ARGUMENT_OPTION,
		JOB_ARGUMENT_FLAG,
		JOB_ARGUMENT_OPERAND,
		JOB_ARGUMENT_PATH,
		JOB_ARGUMENT_DATASET
	} kind;
	const char *name, *value;
	/* For a dataset, its manifest_hash_identity(), which finds it after a rename. */
	uint64_t identity;
};

/* A serialised job. It has no arguments if the job cannot be repeated. */
struct job_spec {
	const char *directory; /* The job's working directory. */
	struct job_argument *arguments;
	uint32_t argument_count;
};

/* Hashes that identify a job and the state of its inputs, for --resume. */
struct fingerprint {
	uint64_t job, inputs;
};

/* A run of consecutive records that one Slurm node produced. The runs are in record order. */
struct producer_node {
	uint64_t record_count;
	const char *node; /* Empty if the records were not produced on Slurm. */
};

/* The name that messages use for computed records, starting at first_record. It is not stored. */
struct source_label {
	const char *name;
	uint64_t first_record;
};

struct manifest {
	struct dialect dialect;
	struct partition_layout layout;
	uint64_t block_size;
	struct segment *segments;
	struct data_file *files;
	struct block *blocks;
	struct partition_stats *partitions;
	struct ancestor *lineage;
	struct producer_node *producers;
	struct job_spec job_spec;
	struct fingerprint fingerprint;
	uint32_t segment_count, file_count, block_count, partition_count, lineage_count,
		producer_count;
	struct source_label *labels;
	uint32_t label_count;
};

/* Replaces the content of `to`. */
int manifest_encode(struct buffer *to, const struct store_id *store,
		    const struct manifest *manifest, struct sherd_error *err);

/* The result is allocated in `arena`. `path` is used in messages. */
int manifest_decode(struct slice bytes, const struct store_id *store, struct arena *arena,
		    struct manifest *manifest, const char *path, struct sherd_error *err);

/*
 * Like manifest_decode(), but saves memory by omitting segments, blocks, partitions and producers.
 */
int manifest_decode_summary(struct slice bytes, const struct store_id *store, struct arena *arena,
			    struct manifest *manifest, const char *path, struct sherd_error *err);

/*
 * manifest_hash_content() hashes the segments of a dataset. manifest_hash_identity() also hashes
 * its dialect, partitioning, ordering and partition sizes.
 */
uint64_t manifest_hash_content(const struct manifest *manifest);
uint64_t manifest_hash_identity(const struct manifest *manifest);

/* Serialisers for payloads that embed a manifest or a fingerprint. */
struct serializer;
void serialize_manifest(struct serializer *serializer, struct manifest *manifest,
			bool has_producers);
void serialize_fingerprint(struct serializer *serializer, struct fingerprint *fingerprint);

/* Encode and decode a job specification on its own, as it is sent to Slurm workers. */
int job_spec_encode(struct buffer *to, const struct job_spec *spec, struct sherd_error *err);
int job_spec_decode(struct slice bytes, struct arena *arena, struct job_spec *spec,
		    const char *path, struct sherd_error *err);

struct partition_stats sum_partition_stats(const struct partition_stats *partitions, size_t count);

#endif
