/* Commits, renames and removes datasets. format/README.md lists the steps of a commit. */
#include "store/commit.h"

#include "store/catalog.h"
#include "store/gc_sweep.h"

#define fail_exists(err, name) fail(err, "@%s exists (--overwrite replaces it)", name)

struct store_change {
	struct catalog catalog;
	/* The struct file_id of each data file of the replaced or removed datasets. */
	struct buffer orphans;
	bool is_rename_started; /* A rename that reports failure may still have taken effect. */
};

int store_check_name_available(const struct store *store, const char *name, bool overwrite,
			       struct sherd_error *err)
{
	char path[PATH_MAX];
	struct stat status;
	int exists;

	TRY(store_format_manifest_path(store, name, path, err));
	exists = overwrite ? 0 : fs_exists_uncached(path, &status, err);
	return exists > 0 ? fail_exists(err, name) : exists;
}

/* The files of a dataset whose manifest is damaged are unknown, and are left for gc. */
static int collect_orphans(void *state, const struct manifest_entry *manifest_entry,
			   struct sherd_error *err)
{
	struct store_change *change = state;
	int rc = append_manifest_file_ids(change->catalog.store, manifest_entry, &change->orphans,
					  err);

	return rc == SHERD_DAMAGED ? 0 : rc;
}

/* The catalogue may have the only valid copy, which renaming a damaged manifest would lose. */
static int check_manifest(void *, const struct manifest_entry *manifest_entry,
			  struct sherd_error *err)
{
	struct buffer found = {};
	int rc = fs_read_file(manifest_entry->path, &found, err);

	if (rc < 0 ? errno == ENOENT : !slice_equal(buffer_slice(&found), manifest_entry->bytes))
		rc = fail_damaged(err, "%s is damaged or missing (try sherd repair)",
				  manifest_entry->path);
	buffer_release(&found);
	return rc;
}

static int check_name_available(struct store_change *change, const char *name, bool overwrite,
				struct sherd_error *err)
{
	TRY(store_check_name_available(change->catalog.store, name, overwrite, err));
	return !overwrite && catalog_has_dataset(&change->catalog, name) ? fail_exists(err, name)
									 : 0;
}

/* Renames the file `from` to the manifest of the dataset `name`, replacing any existing one. */
static int replace_manifest(struct store_change *change, const char *from, const char *name,
			    struct sherd_error *err)
{
	struct sherd_error unused;
	char path[PATH_MAX];

	(void)catalog_visit(&change->catalog, name, collect_orphans, change, &unused);
	TRY(store_format_manifest_path(change->catalog.store, name, path, err));
	TRY(catalog_invalidate(&change->catalog, err));
	change->is_rename_started = true;
	return fs_rename(from, path, err);
}

/* Data is deleted only once the change is durable. What cannot be deleted is left for gc. */
static int finish_change(struct store_change *change, const char *const *names, size_t count,
			 struct sherd_error *err)
{
	struct sherd_error unused;
	uint64_t freed_bytes;

	TRY(store_sync_manifests(change->catalog.store, err));
	catalog_refresh(&change->catalog, names, count);
	if (change->orphans.size)
		(void)gc_sweep(&change->catalog, &change->orphans, 1, &freed_bytes, &unused);
	return 0;
}

/* Must be followed by end_change(), also if it fails. */
static int begin_change(struct store_change *change, struct store *store, const char *path,
			struct sherd_error *err)
{
	*change = (struct store_change){ .catalog.store = store };
	TRY(store_open(store, path, err));
	return catalog_open(&change->catalog, store, LOCK_EXCLUSIVE, err);
}

static int end_change(struct store_change *change, int status)
{
	catalog_close(&change->catalog);
	buffer_release(&change->orphans);
	return status;
}

static int write_draft(const struct store *store, const struct manifest *manifest,
		       struct read_access access, char path[PATH_MAX], struct sherd_error *err)
{
	struct buffer bytes = {};
	int rc = fs_format_path(path, err, "%s/" DRAFT_FILE, store->path);

	if (rc == 0)
		rc = manifest_encode(&bytes, &store->id, manifest, err);
	if (rc == 0)
		rc = create_small_file(path, buffer_slice(&bytes),
				       read_access_get_creation_mode(access, path), true, err);
	buffer_release(&bytes);
	return rc;
}

struct identity_check {
	const struct store *store;
	uint64_t identity;
};

static int check_identity(void *state, const struct manifest_entry *manifest_entry,
			  struct sherd_error *err)
{
	const struct identity_check *expected = state;
	uint64_t identity;

	TRY(manifest_entry_get_identity(expected->store, manifest_entry, &identity, err));
	if (identity != expected->identity)
		return fail(err, "@%s was replaced by another command while this one was running",
			    manifest_entry->name);
	return 0;
}

int store_commit(struct store *store, const char *name, const struct manifest *manifest,
		 enum commit_rule rule, struct lease *lease, bool *may_be_committed,
		 struct sherd_error *err)
{
	struct store_change change = {};
	char draft[PATH_MAX];
	int rc = catalog_open(&change.catalog, store, LOCK_EXCLUSIVE, err);

	if (rc == 0)
		rc = lease_check(lease, store, err);
	if (rc == 0 && rule == REPLACE_SAME)
		rc = catalog_visit(
			&change.catalog, name, check_identity,
			&(struct identity_check){ .store = store,
						  .identity = manifest_hash_identity(manifest) },
			err);
	if (rc == 0)
		rc = check_name_available(&change, name, rule != REPLACE_NONE, err);
	if (rc == 0)
		rc = write_draft(store, manifest, lease->read_access, draft, err);
	if (rc == 0)
		rc = replace_manifest(&change, draft, name, err);
	*may_be_committed = change.is_rename_started;
	if (rc == 0) {
		lease_release(lease);
		rc = finish_change(&change, &name, 1, err);
	}
	return end_change(&change, rc);
}

void store_discard(const struct store *open_store, const struct manifest *manifest,
		   unsigned threads)
{
	struct sherd_error unused;
	struct store_change change;
	struct store store;
	uint64_t freed_bytes;
	int rc = begin_change(&change, &store, open_store->path, &unused);

	for (uint32_t i = 0; i < manifest->file_count && rc == 0; i++)
		rc = buffer_append(&change.orphans, &manifest->files[i].id, sizeof(struct file_id),
				   &unused);
	if (rc == 0)
		rc = gc_sweep(&change.catalog, &change.orphans, threads, &freed_bytes, &unused);
	end_change(&change, rc);
}

static int rename_dataset(struct store_change *change, const char *from, const char *to,
			  bool overwrite, struct sherd_error *err)
{
	const struct store *store = change->catalog.store;
	char path[PATH_MAX];

	TRY(catalog_visit(&change->catalog, from, check_manifest, nullptr, err));
	TRY(check_name_available(change, to, overwrite, err));
	TRY(store_format_manifest_path(store, from, path, err));
	TRY(replace_manifest(change, path, to, err));
	return finish_change(change, (const char *const[]){ from, to }, 2, err);
}

int sherd_store_rename(const char *path, const char *from, const char *to, bool overwrite,
		       struct sherd_error *err)
{
	struct store_change change;
	struct store store;
	int rc = begin_change(&change, &store, path, err);

	return end_change(&change, rc < 0 ? rc : rename_dataset(&change, from, to, overwrite, err));
}

static int remove_datasets(struct store_change *change, const char *const *names, size_t count,
			   struct sherd_error *err)
{
	char path[PATH_MAX];

	if (!count)
		return 0;
	for (size_t i = 0; i < count; i++)
		TRY(catalog_visit(&change->catalog, names[i], collect_orphans, change, err));
	TRY(catalog_invalidate(&change->catalog, err));
	for (size_t i = 0; i < count; i++) {
		TRY(store_format_manifest_path(change->catalog.store, names[i], path, err));
		TRY(fs_remove(path, err));
	}
	return finish_change(change, names, count, err);
}

int sherd_store_remove(const char *path, const char *const *names, size_t count,
		       struct sherd_error *err)
{
	struct store_change change;
	struct store store;
	int rc = begin_change(&change, &store, path, err);

	return end_change(&change, rc < 0 ? rc : remove_datasets(&change, names, count, err));
}
