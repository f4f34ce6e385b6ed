/* The sink that writes a pipeline's records to new data files, and builds their manifest. */
#ifndef SHERD_STORE_DATASET_WRITER_H
#define SHERD_STORE_DATASET_WRITER_H

#include "pipeline/pipeline.h"
#include "store/checkpoint_file.h"
#include "store/lease.h"

struct writer_config {
	struct store *store;
	struct lease *lease;
	struct checkpoint_file
		/* The writer resumes from this checkpoint, and leaves its result in it. */
		*checkpoint_file;
	uint64_t block_size;
	/*
	 * Store the bytes of each input unchanged, as one segment, instead of partitions of
	 * records.
	 */
	bool stores_input_blocks;
	/* With stores_input_blocks: do not copy the chunks that can be read again from the input
	 * file. */
	bool references_input;
	/* Each partition is one input, whose name and line numbers are kept for messages. */
	bool keeps_line_numbers;
	bool is_compressed;
	/* Only this job reads the files, so their segments need no CRC. */
	bool is_intermediate;
	/* The same pipeline will run again, and will report its bad records then. */
	bool is_count_only;
	bool should_sync;
	/*
	 * Unless nullptr, BLOCKS_MAX flags; the records of segments whose flag is false are
	 * dropped.
	 */
	const bool *selected_segments;
};

struct dataset_writer;

/*
 * Call before dataset_writer_run(), except on a Slurm worker, which might recreate a deleted store.
 */
int store_create_data_directory(const struct store *store, struct sherd_error *err);

/* Releasing the arena deletes the data files, except those that were kept or checkpointed. */
int dataset_writer_new(struct dataset_writer **out, const struct writer_config *config,
		       struct exec_context *context, struct sherd_error *err);

/*
 * Runs `pipeline` into the data files. The lease must be held. `base_manifest` supplies the
 * dialect, partitioning and ordering of the manifest.
 */
int dataset_writer_run(struct dataset_writer *writer, struct pipeline *pipeline,
		       const struct manifest *base_manifest, struct worker_group *workers,
		       struct sherd_error *err);
void dataset_writer_keep_files(struct dataset_writer *writer);

#endif
