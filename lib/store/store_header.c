/* Opens and creates stores. The store header (`sherd-store`) identifies a directory as a store. */
#include <stdlib.h>

#include "data/dialect.h"
#include "io/file_extension.h"
#include "store/lock_file.h"

#define HEADER_FILE "sherd-store"
#define TEMPORARY_HEADER_FILE "sherd-store.new"

static const char *const subdirectories[] = { MANIFEST_DIRECTORY, DATA_DIRECTORY, LEASE_DIRECTORY,
					      CHECKPOINT_DIRECTORY, LOCK_DIRECTORY };

static int detect_foreign_entry(void *has_foreign_entry, const char *name)
{
	static const char *const files[] = { HEADER_FILE,  TEMPORARY_HEADER_FILE,
					     CATALOG_FILE, CATALOG_CHECKSUM_FILE,
					     DRAFT_FILE,   PROBE_FILE,
					     "lost+found" };
	bool is_store_entry = is_deferred_unlink_name(name);

	for (size_t i = 0; i < COUNT_OF(files); i++)
		is_store_entry |= !strcmp(name, files[i]);
	for (size_t i = 0; i < COUNT_OF(subdirectories); i++)
		is_store_entry |= !strcmp(name, subdirectories[i]);
	*(bool *)has_foreign_entry |= !is_store_entry;
	return 0;
}

static int detect_manifest(void *has_manifest, const char *name)
{
	*(bool *)has_manifest |= has_extension(slice_from_string(name), MANIFEST_SUFFIX);
	return 0;
}

static int has_store_header(const struct store *store, struct sherd_error *err)
{
	struct stat status;

	fs_revalidate_directory(store->path);
	return fs_exists(store->header_path, &status, err);
}

/*
 * Returns 1 if the header exists. Without it, the directory may contain only the entries of a store
 * that is being created.
 */
static int find_store_header(const struct store *store, struct sherd_error *err)
{
	bool has_foreign_entry = false, has_manifest = false;
	struct stat status;
	int exists = fs_exists(store->header_path, &status, err), rc;
	char parent[PATH_MAX];

	if (exists)
		return exists;
	/* This host may have cached a negative lookup of the store directory. */
	fs_get_parent(parent, store->path);
	fs_revalidate_directory(parent);
	exists = fs_exists(store->path, &status, err);
	if (exists <= 0)
		return exists;
	TRY(fs_list_directory(store->path, detect_foreign_entry, &has_foreign_entry, err));
	rc = store_list(store, MANIFEST_DIRECTORY, detect_manifest, &has_manifest, err);
	TRY(rc == SHERD_DAMAGED ? 0 : rc);
	exists = has_store_header(store, err);
	if (!exists && has_manifest)
		return fail_damaged(err, "%s is missing (try sherd repair)", store->header_path);
	if (!exists && has_foreign_entry)
		return fail(err, "%s is not a sherd store, and is not empty", store->path);
	return exists;
}

static int read_store_header(struct store *store, struct sherd_error *err)
{
	struct buffer bytes = {};
	struct slice payload;
	struct sherd_error unused;
	int rc = fs_read_file(store->header_path, &bytes, err);

	if (rc == 0)
		rc = envelope_decode(buffer_slice(&bytes), KIND_STORE, nullptr, &payload,
				     store->header_path, err);
	if (rc == 0) {
		store->id = envelope_get_store_id(buffer_slice(&bytes));
		store->exists = true;
		store->is_writable = fs_check_writable(store->header_path, &unused) == 0;
	}
	buffer_release(&bytes);
	return rc;
}

int store_open(struct store *store, const char *path, struct sherd_error *err)
{
	int exists;

	path = path ? path : getenv("SHERD_STORE");
	*store = (struct store){ .path = path && *path ? path : ".sherd" };
	TRY(fs_format_path(store->header_path, err, "%s/" HEADER_FILE, store->path));
	exists = find_store_header(store, err);
	return exists > 0 ? read_store_header(store, err) : exists;
}

/*
 * The caller holds a lock on `temporary_header` and a lock file, so concurrent creators agree on an
 * id.
 */
static int install_store_header(const struct store *store, const char *temporary_header,
				struct sherd_error *err)
{
	char bytes[ENVELOPE_BYTES];
	struct store_id id;
	int exists = has_store_header(store, err);

	if (exists)
		return exists < 0 ? exists : fs_remove(temporary_header, err);
	TRY(fs_get_random_bytes(&id, sizeof id, err));
	envelope_finalize(bytes, sizeof bytes, KIND_STORE, &id);
	TRY(write_small_file(temporary_header, (struct slice){ bytes, sizeof bytes }, true, err));
	TRY(fs_sync_path(store->path, err));
	TRY(fs_rename(temporary_header, store->header_path, err));
	return fs_sync_path(store->path, err);
}

int store_create(struct store *store, struct sherd_error *err)
{
	char path[PATH_MAX];
	struct file temporary_header;
	int rc;

	if (store->exists)
		return 0;
	TRY(fs_create_directories(store->path, true, err));
	for (size_t i = 0; i < COUNT_OF(subdirectories); i++) {
		TRY(fs_format_path(path, err, "%s/%s", store->path, subdirectories[i]));
		TRY(fs_create_directories(path, false, err));
	}
	TRY(mount_init(&store->mount, store->path, err));
	TRY(fs_format_path(path, err, "%s/" TEMPORARY_HEADER_FILE, store->path));
	/* This host may have cached a temporary header that another process has since renamed. */
	if (fs_open(&temporary_header, path, O_WRONLY | O_CREAT, err) < 0)
		return errno == ENOENT && has_store_header(store, err) > 0
			       ? read_store_header(store, err)
			       : SHERD_FAILED;
	rc = fs_lock(&temporary_header, LOCK_EXCLUSIVE, err);
	if (rc > 0)
		rc = lock_file_acquire(store, LOCK_EXCLUSIVE, err);
	if (rc == 0)
		rc = install_store_header(store, path, err);
	lock_file_release(store);
	fs_close(&temporary_header);
	return rc < 0 ? rc : read_store_header(store, err);
}

static int extract_store_id(void *state, const struct manifest_entry *manifest_entry,
			    struct sherd_error *err)
{
	struct store *store = state;
	struct slice payload;

	if (envelope_decode(manifest_entry->bytes, KIND_MANIFEST, nullptr, &payload,
			    manifest_entry->path, err) == 0) {
		store->id = envelope_get_store_id(manifest_entry->bytes);
		return STATUS_LIMIT_REACHED;
	}
	return 0;
}

int store_restore_header(struct store *store, struct sherd_error *err)
{
	char bytes[ENVELOPE_BYTES];
	int rc;

	TRY(fs_get_random_bytes(&store->id, sizeof store->id, err));
	rc = store_read_manifests(store, extract_store_id, store, err);
	TRY(rc == STATUS_LIMIT_REACHED ? 0 : rc);
	envelope_finalize(bytes, sizeof bytes, KIND_STORE, &store->id);
	TRY(write_small_file(store->header_path, (struct slice){ bytes, sizeof bytes }, true, err));
	TRY(fs_sync_path(store->path, err));
	return read_store_header(store, err);
}
