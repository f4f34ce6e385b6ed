/* Deletes the data files that no manifest, lease or catalogue entry references. */
#ifndef SHERD_STORE_GC_SWEEP_H
#define SHERD_STORE_GC_SWEEP_H

#include "store/catalog.h"

/* Appends the struct file_id of each of the dataset's files to `ids`. */
int append_manifest_file_ids(const struct store *store, const struct manifest_entry *manifest_entry,
			     struct buffer *ids, struct sherd_error *err);

/*
 * Deletes the unreferenced files among `candidates` (struct file_id), or among all data files if it
 * is nullptr. Deletes nothing if a manifest is damaged, lost or unreadable. `catalog` must be open
 * with the exclusive lock.
 */
int gc_sweep(struct catalog *catalog, const struct buffer *candidates, unsigned threads,
	     uint64_t *freed_bytes, struct sherd_error *err);

#endif
