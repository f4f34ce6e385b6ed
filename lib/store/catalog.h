/*
 * The LMDB catalogue, in which commands look up datasets. It is a copy of the manifests, and is
 * opened only if its whole file matches the catalogue checksum (the file `seal`); otherwise it is
 * first rebuilt. If that fails, as on a full or read-only disk, the manifest files are read
 * instead.
 *
 * The checksum file also has a generation: a hash of all dataset names and manifests. For a store
 * on a shared file system, the catalogue and a second checksum file are in a local cache, which is
 * current if the two checksum files have the same generation.
 */
#ifndef SHERD_STORE_CATALOG_H
#define SHERD_STORE_CATALOG_H

#include "store/store.h"

struct catalog {
	struct store *store;
	struct MDB_env *env;
	struct MDB_txn *txn; /* nullptr if the manifest files are read instead. */
	unsigned table;
	char directory[PATH_MAX], path[PATH_MAX];
	struct file cache_lock;
	bool has_generation_mismatch; /* A manifest was lost or changed, and this host has no copy
				       * of it.
				       */
};

/* Acquires the store lock. Call catalog_close() to release it, also after a failure. */
int catalog_open(struct catalog *catalog, struct store *store, enum lock_mode mode,
		 struct sherd_error *err);
void catalog_close(struct catalog *catalog);

/*
 * Visits the dataset `name`, and fails if it does not exist. If `name` is nullptr, visits every
 * readable dataset.
 */
int catalog_visit(struct catalog *catalog, const char *name, manifest_visitor_fn *visit,
		  void *state, struct sherd_error *err);

/* Whether the catalogue has a copy of the manifest of the dataset `name`. */
bool catalog_has_dataset(const struct catalog *catalog, const char *name);

/*
 * Fails if has_generation_mismatch is set. Another host may still be able to restore the manifest,
 * so its data files must not be deleted, nor the checksum file replaced.
 */
int catalog_check_generation(const struct catalog *catalog, struct sherd_error *err);

/* Durably removes the store's checksum file. Call before any change to the manifests. */
int catalog_invalidate(struct catalog *catalog, struct sherd_error *err);

/*
 * Copies the current manifests of `names` into the catalogue. After a failure, later lookups read
 * the manifest files.
 */
void catalog_refresh(struct catalog *catalog, const char *const *names, size_t count);

#endif
