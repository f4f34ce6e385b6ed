/*
 * Keeps an unfinished job's checkpoint in the store. Neither the checkpoint nor its data files are
 * synced: a resuming job verifies them all, and restarts if a power failure has damaged any.
 */
#ifndef SHERD_STORE_CHECKPOINT_FILE_H
#define SHERD_STORE_CHECKPOINT_FILE_H

#include <time.h>

#include "pipeline/pipeline.h"
#include "store/lease.h"

struct checkpoint_file {
	const struct store *store; /* nullptr disables saving. */
	char path[PATH_MAX];
	struct checkpoint checkpoint;
	time_t start_time;
	uint64_t save_count;
};

int checkpoint_file_init(struct checkpoint_file *checkpoint_file, const struct store *store,
			 struct fingerprint fingerprint, struct sherd_error *err);

/*
 * Returns 1 if an earlier run of the job left a valid checkpoint, and pins its files with `lease`.
 */
int checkpoint_file_load(struct checkpoint_file *checkpoint_file, struct store *store,
			 struct lease *lease, struct arena *arena, struct sherd_error *err);

/* Each checkpoint ends a data file, so after the first few, saves are limited to one per second. */
bool checkpoint_file_is_due(const struct checkpoint_file *checkpoint_file);

int checkpoint_file_save(struct checkpoint_file *checkpoint_file, struct sherd_error *err);

/* Call when the job has finished. */
void checkpoint_file_remove(const struct checkpoint_file *checkpoint_file);

/*
 * Removes the checkpoints of all unfinished jobs, unless a lease shows that a job may be running.
 */
int remove_all_checkpoints(const struct store *store, struct sherd_error *err);

#endif
