/* A stored dataset as a source of records. */
#ifndef SHERD_STORE_DATASET_H
#define SHERD_STORE_DATASET_H

#include "connector/indexed_source.h"
#include "store/lease.h"

struct dataset {
	struct indexed_source indexed;
	const struct store *store;
	struct manifest manifest;
};

/*
 * Looks up the dataset `name` and pins its files with `lease`. The result is allocated in `arena`.
 */
int dataset_load(struct manifest *manifest, struct store *store, const char *name,
		 struct lease *lease, struct arena *arena, struct sherd_error *err);

/* Concatenates the records and partitions of `parts`, with the dialect and lineage of parts[0]. */
int manifest_concatenate(struct manifest *result, const struct manifest *parts, size_t count,
			 struct arena *arena, struct sherd_error *err);

/* Replaces the files of `damaged` with those of `recomputed`. Fails if their segments differ. */
int manifest_replace_files(struct manifest *damaged, const struct manifest *recomputed,
			   struct sherd_error *err);

/*
 * Like manifest_replace_files(), but only for each segment i for which is_lost[i] is true. No file
 * may contain both lost and intact segments.
 */
int manifest_replace_segments(struct manifest *damaged, const struct manifest *recomputed,
			      const bool *is_lost, struct arena *arena, struct sherd_error *err);

int dataset_new(struct dataset **out, const struct store *store, const struct manifest *manifest,
		struct arena *arena, struct sherd_error *err);

#endif
