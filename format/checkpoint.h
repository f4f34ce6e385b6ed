/* The stored progress of an unfinished job, also used for the result of a Slurm task. */
#ifndef SHERD_FORMAT_CHECKPOINT_H
#define SHERD_FORMAT_CHECKPOINT_H

#include "format/manifest.h"

/* Increment the last number when a job's stages, shuffle tuples or plan entries change. */
#define STAGE_FORMAT_VERSION PACKAGE_VERSION "/stages-6"

/* The state that an operator carries from one task to the next. */
struct operator_state {
	uint64_t record_count, fields_seen;
	uint32_t max_field_count;
	/* For each field that no record had, a NUL-terminated name to suggest instead. */
	struct slice suggestions;
};

/* The byte offset and line number of a position between two records of a file. */
struct record_boundary {
	uint64_t offset, line;
};

constexpr uint64_t OFFSET_UNKNOWN = UINT64_MAX;

/* A part of a source that can be read without the parts before it. */
struct input_split {
	uint32_t first, end; /* Half-open range of partitions or of input files. */
	/* Unless `to` is 0, only the records that start in [from, to) of one file. */
	uint64_t from, to;
	/* The boundary before the first record of [from, to), if it is known. */
	struct record_boundary start_boundary;
};

/* What a Slurm task reports about its split, so that the coordinator can merge its checkpoint. */
struct task_result {
	/* The offset at which the task assumed that the first record of its split starts. */
	uint64_t first_record_offset;
	/* The boundary after the last record of the split. */
	struct record_boundary end_boundary;
	uint32_t first_partition; /* The partition at which the tables of `manifest` start. */
	/* True if the commands of a map printed only blank lines, so its columns are unknown. */
	bool is_dialect_undecided;
	uint64_t empty_row_count;
};

/* The output of a stage's finished tasks: all of them, or on a Slurm node those of one split. */
struct checkpoint {
	struct fingerprint fingerprint;
	uint64_t *seeds; /* The random seeds that the job generated, in step order. */
	uint32_t seed_count;
	/* Number of finished tasks. If it is 0, the members below are not stored. */
	uint64_t finished_task_count;
	uint32_t
		covered_partition_count; /* Number of partitions that the finished tasks covered. */
	struct operator_state *operator_states;
	uint32_t operator_count;
	struct ingest_position {
		uint32_t input;
		uint64_t bytes, first_block;
	} ingest_position;
	struct manifest manifest;
	bool is_finished;
	/* Number of input partitions of the last operator before the writer. */
	uint32_t input_partitions;

	/* The remaining members are used on Slurm. */

	/* The last split that is included. Only its `end` and `to` are stored. */
	struct input_split split;
	struct task_result task;
	/*
	 * Number of records that the task rejected. For an index of input files, nonzero if any
	 * chunk has bad records.
	 */
	uint64_t bad_record_count;
};

/* Returns the minimal valid checkpoint: no records, in the one partition `empty_partition`. */
static inline struct checkpoint make_dialect_checkpoint(const struct dialect *dialect,
							struct partition_stats *empty_partition)
{
	return (struct checkpoint){
		.finished_task_count = 1,
		.manifest = { .dialect = *dialect,
			      .block_size = 1,
			      .partitions = empty_partition,
			      .partition_count = 1 },
	};
}

/* Permits the checkpoint's data files to have chunks whose bytes are in the job's input files. */
static inline void checkpoint_allow_input_references(const struct checkpoint *checkpoint)
{
	for (uint32_t i = 0; i < checkpoint->manifest.file_count; i++)
		checkpoint->manifest.files[i].references_input = true;
}

int checkpoint_encode(struct buffer *to, const struct store_id *store,
		      const struct checkpoint *checkpoint, struct sherd_error *err);
int checkpoint_decode(struct slice bytes, const struct store_id *store, struct arena *arena,
		      struct checkpoint *checkpoint, const char *path, struct sherd_error *err);

#endif
