/*
 * The plan file is an append-only log from the coordinator of a Slurm job to its workers. It holds
 * the job specification, then one entry for each value that the coordinator computes during
 * planning. A worker plans in the same order, so it reads the entries sequentially.
 */
#ifndef SHERD_DRIVER_SLURM_PLAN_FILE_H
#define SHERD_DRIVER_SLURM_PLAN_FILE_H

#include "store/store.h"

struct plan_file {
	struct buffer entries;
	/* Number of buffered bytes already published (coordinator) or consumed (worker). */
	size_t entry_offset;
	/* Size of the file in bytes. */
	uint64_t published_bytes;
	/* Id of the coordinator's lease. */
	uint64_t writer_id;
};

/* Appends `bytes` as an entry or, if `is_reading`, replaces `bytes` with the next entry. */
int plan_file_transfer_entry(struct plan_file *plan_file, bool is_reading, struct buffer *bytes,
			     struct sherd_error *err);
/* Appends the unpublished entries to the file at `path`. The first call writes `spec` first. */
int plan_file_publish(struct plan_file *plan_file, const struct job_spec *spec, const char *path,
		      struct sherd_error *err);
/* Reads the file up to offset `size`, decodes `spec`, and rewinds to the first entry after it. */
int plan_file_read(struct plan_file *plan_file, const char *path, uint64_t size,
		   struct arena *arena, struct job_spec *spec, struct sherd_error *err);

/* Formats the path of a Slurm job's temporary file in the store, named after the job's lease. */
int cluster_file_path(char path[PATH_MAX], const struct store *store, uint64_t writer_id,
		      uint64_t attempt, const char *kind, struct sherd_error *err);

/* Fails if a worker cannot read `path`. `description` names the file's role in the message. */
int check_shared(const char *description, const char *path, struct sherd_error *err);

#endif
