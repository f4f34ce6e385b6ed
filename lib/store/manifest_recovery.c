/* Restores lost and damaged manifests from their copies in the catalogue. */
#include "store/catalog.h"
#include "store/commit.h"

static bool is_manifest_intact(const struct store *store, struct slice manifest)
{
	struct sherd_error unused;
	struct slice payload;

	return envelope_decode(manifest, KIND_MANIFEST, &store->id, &payload, "", &unused) !=
	       SHERD_DAMAGED;
}

struct recovery_state {
	const struct store *store;
	const struct catalog *catalog;
	struct buffer file_bytes;
	const struct exec_context *context;
};

static int restore_manifest(void *state, const struct manifest_entry *manifest_entry,
			    struct sherd_error *err)
{
	struct recovery_state *recovery = state;
	const struct store *store = recovery->store;
	struct read_access access = {};
	char draft[PATH_MAX];
	int rc = fs_read_file(manifest_entry->path, &recovery->file_bytes, err);

	if (rc < 0 && errno != ENOENT)
		return rc;
	if ((rc == 0 && is_manifest_intact(store, buffer_slice(&recovery->file_bytes))) ||
	    !is_manifest_intact(store, manifest_entry->bytes))
		return 0;
	TRY(fs_format_path(draft, err, "%s/" DRAFT_FILE, store->path));
	/* The catalogue is no more readable than a lost manifest was. */
	TRY(read_access_intersect(&access, rc == 0 ? manifest_entry->path : recovery->catalog->path,
				  err));
	TRY(create_small_file(draft, manifest_entry->bytes,
			      read_access_get_creation_mode(access, draft), true, err));
	TRY(fs_rename(draft, manifest_entry->path, err));
	exec_context_notify(recovery->context, "restored %s from the catalogue",
			    manifest_entry->path);
	return 0;
}

int store_restore_manifests(struct store *store, const struct exec_context *context,
			    struct sherd_error *err)
{
	struct catalog catalog;
	struct recovery_state recovery = { .store = store,
					   .catalog = &catalog,
					   .context = context };
	char directory[PATH_MAX];
	int rc;

	TRY(fs_format_path(directory, err, "%s/" MANIFEST_DIRECTORY, store->path));
	TRY(fs_create_directories(directory, true, err));
	rc = catalog_open(&catalog, store, LOCK_EXCLUSIVE, err);
	if (rc == 0 && catalog.has_generation_mismatch) {
		exec_context_notify(
			context,
			"a manifest in %s was lost or changed, and this host has no copy of "
			"it: accepting the manifests as they are",
			store->path);
		catalog.has_generation_mismatch = false;
	}
	if (rc == 0)
		rc = catalog_visit(&catalog, nullptr, restore_manifest, &recovery, err);
	if (rc == 0)
		rc = store_sync_manifests(store, err);
	if (rc == 0)
		rc = catalog_invalidate(&catalog, err);
	buffer_release(&recovery.file_bytes);
	catalog_close(&catalog);
	return rc;
}
