/* The gc command: removes the files that killed and failed jobs have left in a store. */
#include "store/checkpoint_file.h"
#include "store/gc_sweep.h"

static int collect_garbage(struct catalog *catalog, uint64_t *freed_bytes, struct sherd_error *err)
{
	const struct store *store = catalog->store;
	char path[PATH_MAX];

	/*
	 * A killed job may have removed a manifest without a sync; a power failure would restore
	 * it.
	 */
	TRY(store_sync_manifests(store, err));
	TRY(gc_sweep(catalog, nullptr, 1, freed_bytes, err));
	TRY(remove_all_checkpoints(store, err));
	TRY(fs_format_path(path, err, "%s/" DRAFT_FILE, store->path));
	return fs_remove(path, err);
}

int sherd_store_collect(const char *path, uint64_t *freed_bytes, struct sherd_error *err)
{
	struct catalog catalog;
	struct store store;
	int rc;

	*freed_bytes = 0;
	TRY(store_open(&store, path, err));
	rc = catalog_open(&catalog, &store, LOCK_EXCLUSIVE, err);
	if (rc == 0 && store.exists)
		rc = collect_garbage(&catalog, freed_bytes, err);
	catalog_close(&catalog);
	return rc;
}
