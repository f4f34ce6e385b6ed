/*
 * The operators that write a pipeline's records to plain files. Each commits its output in its
 * final flush.
 */
#ifndef SHERD_CONNECTOR_SINK_H
#define SHERD_CONNECTOR_SINK_H

#include "io/codec.h"
#include "io/content.h"
#include "pipeline/pipeline.h"

struct sink_config {
	const char *path; /* nullptr for standard output. */
	struct slice header;
	enum codec codec;
	/* The remaining members apply only to the directory sink. */
	const char *extension;
	bool overwrite;
	/* Write a subdirectory for each batch label, with partitions numbered from 0. */
	bool is_split_by_label;
	/* The range of partitions to write; all partitions if both are 0. */
	uint32_t first_partition, end_partition;
	bool should_sync;
	bool is_task_output; /* True if `path` comes from output_committer_get_task_path(). */
};

int file_sink_new(struct physical_operator **out, const struct sink_config *config,
		  struct worker *worker, struct sherd_error *err);
int directory_sink_new(struct physical_operator **out, const struct sink_config *config,
		       struct worker *worker, struct sherd_error *err);

/* After reject_writer_open(), bad records are written to `path` instead of failing the job. */
struct reject_writer;
int reject_writer_open(struct reject_writer **out, const char *path, struct exec_context *context,
		       struct sherd_error *err);
/* Appends the file at `path`, which holds the records that a task on another node rejected. */
int reject_writer_adopt(struct reject_writer *writer, const char *path, uint64_t record_count,
			struct sherd_error *err);
int reject_writer_commit(struct reject_writer *writer, uint64_t *record_count,
			 struct sherd_error *err);

#endif
