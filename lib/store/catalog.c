/* Validates, rebuilds, queries and updates the LMDB catalogue. */
#include "store/catalog.h"

#include <lmdb.h>
#include <stdio.h>

#include "base/hash.h"
#include "store/catalog_cache.h"

constexpr size_t CHECKSUM_BUFFER_BYTES = 64 * KIB;

static int check_mdb_status(const struct catalog *catalog, int code, struct sherd_error *err)
{
	return code ? fail(err, "%s: %s", catalog->path, mdb_strerror(code)) : 0;
}

static void end_transaction(struct catalog *catalog)
{
	if (catalog->txn)
		mdb_txn_abort(catalog->txn);
	if (catalog->env)
		mdb_env_close(catalog->env);
	catalog->txn = nullptr;
	catalog->env = nullptr;
}

/*
 * LMDB neither locks nor syncs: the store lock serialises processes, and the catalogue checksum
 * detects lost writes. The transaction is read-only if write_map_size is 0.
 */
static int begin_transaction(struct catalog *catalog, size_t write_map_size,
			     struct sherd_error *err)
{
	unsigned mode = write_map_size ? 0 : MDB_RDONLY;

	end_transaction(catalog);
	TRY(check_mdb_status(catalog, mdb_env_create(&catalog->env), err));
	/* LMDB raises a map size that is too small to the size of the existing data. */
	TRY(check_mdb_status(catalog, mdb_env_set_mapsize(catalog->env, MAX(write_map_size, 1)),
			     err));
	TRY(check_mdb_status(catalog,
			     mdb_env_open(catalog->env, catalog->path,
					  mode | MDB_NOSUBDIR | MDB_NOLOCK | MDB_NOSYNC, 0666),
			     err));
	TRY(check_mdb_status(catalog, mdb_txn_begin(catalog->env, nullptr, mode, &catalog->txn),
			     err));
	return check_mdb_status(catalog, mdb_dbi_open(catalog->txn, nullptr, 0, &catalog->table),
				err);
}

static int checksum_catalog_file(const char *path, struct catalog_checksum *catalog_checksum,
				 struct sherd_error *err)
{
	char buffer[CHECKSUM_BUFFER_BYTES];
	size_t read_size = sizeof buffer;
	struct file file;
	int rc = fs_open(&file, path, O_RDONLY, err);

	for (catalog_checksum->size = catalog_checksum->checksum = 0;
	     rc == 0 && read_size == sizeof buffer; catalog_checksum->size += read_size) {
		rc = fs_read(&file, buffer, sizeof buffer, catalog_checksum->size, &read_size, err);
		catalog_checksum->checksum =
			checksum(buffer, read_size, catalog_checksum->checksum);
	}
	fs_close(&file);
	return rc;
}

static bool read_catalog_checksum(const struct store *store, const char *directory,
				  struct catalog_checksum *catalog_checksum)
{
	struct buffer bytes = {};
	struct sherd_error unused;
	char path[PATH_MAX];
	bool is_readable =
		fs_format_path(path, &unused, "%s/" CATALOG_CHECKSUM_FILE, directory) == 0 &&
		fs_read_file(path, &bytes, &unused) == 0 &&
		catalog_checksum_decode(buffer_slice(&bytes), &store->id, catalog_checksum, path,
					&unused) == 0;

	buffer_release(&bytes);
	return is_readable;
}

static int write_catalog_checksum(const struct store *store, const char *directory,
				  const struct catalog_checksum *catalog_checksum,
				  struct sherd_error *err)
{
	struct buffer bytes = {};
	char path[PATH_MAX];
	int rc;

	TRY(fs_format_path(path, err, "%s/" CATALOG_CHECKSUM_FILE, directory));
	rc = catalog_checksum_encode(&bytes, &store->id, catalog_checksum, err);
	if (rc == 0)
		rc = write_small_file(path, buffer_slice(&bytes), false, err);
	buffer_release(&bytes);
	return rc;
}

static bool open_if_checksum_matches(struct catalog *catalog)
{
	const struct store *store = catalog->store;
	struct catalog_checksum expected, current, actual;
	struct sherd_error unused;

	if (!read_catalog_checksum(store, catalog->directory, &expected))
		return false;
	if (!store->mount.is_local && !(read_catalog_checksum(store, store->path, &current) &&
					current.generation == expected.generation))
		return false;
	/* LMDB cannot open a file from another architecture, even if its checksum is valid. */
	return checksum_catalog_file(catalog->path, &actual, &unused) == 0 &&
	       actual.size == expected.size && actual.checksum == expected.checksum &&
	       begin_transaction(catalog, 0, &unused) == 0;
}

static int add_to_generation(void *state, const struct manifest_entry *manifest_entry,
			     struct sherd_error *)
{
	uint64_t *generation = state;

	*generation = checksum(manifest_entry->name, strlen(manifest_entry->name), *generation);
	*generation = checksum(manifest_entry->bytes.data, manifest_entry->bytes.size, *generation);
	return 0;
}

/* Leaves the catalogue open for reading. */
static int commit_and_write_checksum(struct catalog *catalog, struct sherd_error *err)
{
	const struct store *store = catalog->store;
	struct catalog_checksum catalog_checksum = {}, existing;
	int code;

	TRY(catalog_visit(catalog, nullptr, add_to_generation, &catalog_checksum.generation, err));
	code = mdb_txn_commit(catalog->txn);
	catalog->txn = nullptr;
	TRY(check_mdb_status(catalog, code, err));
	TRY(checksum_catalog_file(catalog->path, &catalog_checksum, err));
	TRY(write_catalog_checksum(store, catalog->directory, &catalog_checksum, err));
	/*
	 * Keep an existing checksum file: it may validate another host's copy of a lost manifest.
	 */
	if (!store->mount.is_local && store->is_writable &&
	    !read_catalog_checksum(store, store->path, &existing))
		TRY(write_catalog_checksum(
			store, store->path,
			&(struct catalog_checksum){ .generation = catalog_checksum.generation },
			err));
	return begin_transaction(catalog, 0, err);
}

static MDB_val make_mdb_value(struct slice bytes)
{
	return (MDB_val){ .mv_size = bytes.size, .mv_data = (void *)bytes.data };
}

static int put_manifest(void *state, const struct manifest_entry *manifest_entry,
			struct sherd_error *err)
{
	struct catalog *catalog = state;
	MDB_val key = make_mdb_value(slice_from_string(manifest_entry->name)),
		value = make_mdb_value(manifest_entry->bytes);
	struct read_access access = {};

	/* The catalogue must be no more readable than any manifest that it has a copy of. */
	TRY(read_access_intersect(&access, manifest_entry->path, err));
	TRY(read_access_restrict_file(access, catalog->path, err));
	return check_mdb_status(catalog, mdb_put(catalog->txn, catalog->table, &key, &value, 0),
				err);
}

/* Allows for half-empty pages, and for the parent pages that an update copies. */
static size_t estimate_map_size(size_t bytes)
{
	return 2 * bytes + 64 * KIB;
}

static int add_entry_size(void *state, const struct manifest_entry *manifest_entry,
			  struct sherd_error *)
{
	*(size_t *)state += 3 * (manifest_entry->bytes.size + DATASET_NAME_MAX);
	return 0;
}

/*
 * Every change first removes the store's checksum file, so one that exists must match the
 * manifests.
 */
static int compare_generation(struct catalog *catalog, struct sherd_error *err)
{
	uint64_t generation = 0;
	struct catalog_checksum catalog_checksum;

	/* In the earliest stores of format version 1, the generation is a counter, not a checksum.
	 */
	if (!read_catalog_checksum(catalog->store, catalog->store->path, &catalog_checksum) ||
	    catalog_checksum.generation <= UINT32_MAX)
		return 0;
	TRY(catalog_visit(catalog, nullptr, add_to_generation, &generation, err));
	catalog->has_generation_mismatch = generation != catalog_checksum.generation;
	return catalog_check_generation(catalog, err);
}

static int rebuild_catalog(struct catalog *catalog, struct sherd_error *err)
{
	size_t bytes = MIB;

	/* A user who cannot read every manifest fails here, before the catalogue is modified. */
	TRY(store_read_manifests(catalog->store, add_entry_size, &bytes, err));
	TRY(fs_remove(catalog->path, err));
	TRY(begin_transaction(catalog, estimate_map_size(bytes), err));
	TRY(store_read_manifests(catalog->store, put_manifest, catalog, err));
	TRY(compare_generation(catalog, err));
	return commit_and_write_checksum(catalog, err);
}

static int resolve_catalog_path(struct catalog *catalog, struct sherd_error *err)
{
	const struct store *store = catalog->store;

	if (store->mount.is_local)
		TRY(fs_format_path(catalog->directory, err, "%s", store->path));
	else
		TRY(catalog_cache_open(store, catalog->directory, &catalog->cache_lock, err));
	return fs_format_path(catalog->path, err, "%s/" CATALOG_FILE, catalog->directory);
}

static void release_database(struct catalog *catalog)
{
	end_transaction(catalog);
	fs_close(&catalog->cache_lock);
}

static int open_or_rebuild(struct catalog *catalog, enum lock_mode mode, struct sherd_error *err)
{
	struct store *store = catalog->store;

	TRY(resolve_catalog_path(catalog, err));
	if (open_if_checksum_matches(catalog))
		return 0;
	end_transaction(catalog);
	if (!store->is_writable)
		return store->mount.is_local ? 0 : rebuild_catalog(catalog, err);
	if (mode == LOCK_EXCLUSIVE)
		return rebuild_catalog(catalog, err);
	release_database(catalog);
	TRY(store_lock(store, LOCK_EXCLUSIVE, err));
	return open_or_rebuild(catalog, LOCK_EXCLUSIVE, err);
}

int catalog_open(struct catalog *catalog, struct store *store, enum lock_mode mode,
		 struct sherd_error *err)
{
	int rc;

	*catalog = (struct catalog){ .store = store };
	if (!store->exists)
		return 0;
	TRY(store_lock(store, mode, err));
	rc = open_or_rebuild(catalog, mode, err);
	if (rc == 0 || (rc == SHERD_DAMAGED && !catalog->has_generation_mismatch))
		return rc;
	/* Fall back to the manifest files, so that a full disk still permits reads and removals. */
	release_database(catalog);
	return store->lock.is_open ? 0 : store_lock(store, mode, err);
}

void catalog_close(struct catalog *catalog)
{
	release_database(catalog);
	store_unlock(catalog->store);
}

static int visit_entry(const struct catalog *catalog, MDB_val key, MDB_val value,
		       manifest_visitor_fn *visit, void *state, struct sherd_error *err)
{
	char name[DATASET_NAME_MAX + 1] = "", path[PATH_MAX];

	memcpy(name, key.mv_data, MIN(key.mv_size, DATASET_NAME_MAX));
	TRY(store_format_manifest_path(catalog->store, name, path, err));
	return visit(state,
		     &(struct manifest_entry){ .name = name,
					       .path = path,
					       .bytes = { value.mv_data, value.mv_size } },
		     err);
}

static int visit_all_datasets(struct catalog *catalog, manifest_visitor_fn *visit, void *state,
			      struct sherd_error *err)
{
	MDB_cursor *cursor;
	MDB_val key, value;
	int rc = 0, code = 0;

	TRY(check_mdb_status(catalog, mdb_cursor_open(catalog->txn, catalog->table, &cursor), err));
	while (rc >= 0 && (code = mdb_cursor_get(cursor, &key, &value, MDB_NEXT)) == 0)
		rc = visit_entry(catalog, key, value, visit, state, err);
	mdb_cursor_close(cursor);
	return code == MDB_NOTFOUND || rc < 0 ? MIN(rc, 0) : check_mdb_status(catalog, code, err);
}

/* Returns 1, or 0 if the dataset `name` does not exist. */
static int visit_dataset(struct catalog *catalog, const char *name, manifest_visitor_fn *visit,
			 void *state, struct sherd_error *err)
{
	MDB_val key = make_mdb_value(slice_from_string(name)), value;
	int code = mdb_get(catalog->txn, catalog->table, &key, &value);

	if (code == MDB_NOTFOUND)
		return 0;
	TRY(check_mdb_status(catalog, code, err));
	TRY(visit_entry(catalog, key, value, visit, state, err));
	return 1;
}

int catalog_visit(struct catalog *catalog, const char *name, manifest_visitor_fn *visit,
		  void *state, struct sherd_error *err)
{
	const struct store *store = catalog->store;
	int found = 0;

	if (!name && catalog->txn)
		return visit_all_datasets(catalog, visit, state, err);
	if (!name)
		return store->exists ? store_read_permitted_manifests(store, visit, state, err) : 0;
	TRY(store_check_name(name, err));
	if (catalog->txn)
		found = visit_dataset(catalog, name, visit, state, err);
	else if (store->exists)
		found = store_read_manifest(store, name, visit, state, err);
	return found ? MIN(found, 0) : fail_no_dataset(err, store, name);
}

bool catalog_has_dataset(const struct catalog *catalog, const char *name)
{
	MDB_val key = make_mdb_value(slice_from_string(name)), value;

	return catalog->txn && mdb_get(catalog->txn, catalog->table, &key, &value) == 0;
}

int catalog_check_generation(const struct catalog *catalog, struct sherd_error *err)
{
	if (!catalog->has_generation_mismatch)
		return 0;
	return fail_damaged(err,
			    "a manifest in %s was lost or changed (run sherd repair on the host "
			    "that last changed the store)",
			    catalog->store->path);
}

int catalog_invalidate(struct catalog *catalog, struct sherd_error *err)
{
	char path[PATH_MAX];

	TRY(catalog_check_generation(catalog, err));
	TRY(fs_format_path(path, err, "%s/" CATALOG_CHECKSUM_FILE, catalog->store->path));
	TRY(fs_remove(path, err));
	return fs_sync_path(catalog->store->path, err);
}

static int refresh_dataset(struct catalog *catalog, const char *name, struct sherd_error *err)
{
	MDB_val key = make_mdb_value(slice_from_string(name));
	int found = store_read_manifest(catalog->store, name, put_manifest, catalog, err), code;

	if (found)
		return MIN(found, 0);
	code = mdb_del(catalog->txn, catalog->table, &key, nullptr);
	return check_mdb_status(catalog, code == MDB_NOTFOUND ? 0 : code, err);
}

void catalog_refresh(struct catalog *catalog, const char *const *names, size_t count)
{
	struct sherd_error unused;
	struct stat status;
	int rc = catalog->txn && fs_exists(catalog->path, &status, &unused) > 0 ? 0 : SHERD_FAILED;

	if (rc == 0)
		rc = begin_transaction(catalog, estimate_map_size((size_t)status.st_size + 4 * MIB),
				       &unused);
	for (size_t i = 0; i < count && rc == 0; i++)
		rc = refresh_dataset(catalog, names[i], &unused);
	if (rc < 0 || commit_and_write_checksum(catalog, &unused) < 0)
		release_database(catalog);
}
