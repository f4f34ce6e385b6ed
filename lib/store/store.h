/*
 * A store directory: its id, its lock and the paths of its files. format/README.md has the layout.
 */
#ifndef SHERD_STORE_STORE_H
#define SHERD_STORE_STORE_H

#include "base/mount.h"
#include "base/permissions.h"
#include "format/manifest.h"

constexpr int DATASET_NAME_MAX = 200;
#define MANIFEST_DIRECTORY "datasets"
#define MANIFEST_SUFFIX ".manifest"
#define DATA_DIRECTORY "data"
#define LEASE_DIRECTORY "leases"
#define CHECKPOINT_DIRECTORY "unfinished"
#define LOCK_DIRECTORY "locks"
#define CATALOG_FILE "data.mdb"
#define CATALOG_CHECKSUM_FILE "seal"
#define DRAFT_FILE "draft"
#define PROBE_FILE "probe.new"

/* For the files in CHECKPOINT_DIRECTORY, which hold headers, keys and records of a job's inputs. */
constexpr mode_t CHECKPOINT_FILE_MODE = 0600;

struct store {
	const char *path;
	char header_path[PATH_MAX];
	struct store_id id;
	bool exists, is_writable;
	struct mount mount; /* Valid once the store has been locked. */
	struct file lock;
	bool has_lock_file;
	char lock_file_path[PATH_MAX];
};

/* A store that does not exist opens as an empty one. A null `path` selects the default store. */
int store_open(struct store *store, const char *path, struct sherd_error *err);

/* Creates the store, unless it exists. */
int store_create(struct store *store, struct sherd_error *err);

/* Rewrites a lost or damaged store header, with the store id that the manifests contain. */
int store_restore_header(struct store *store, struct sherd_error *err);

/*
 * The store lock is held only for lookups, commits and gc, never while records are read or written.
 * Its holder sees all changes that earlier holders made, on any host.
 */
int store_lock(struct store *store, enum lock_mode mode, struct sherd_error *err);
void store_unlock(struct store *store);

/* Whether the lease or lock file `name` has the same lock scope as this process. */
bool store_shares_lock_scope(const struct store *store, const char *name);

int store_sync_manifests(const struct store *store, struct sherd_error *err);

int store_check_name(const char *name, struct sherd_error *err);
int store_format_manifest_path(const struct store *store, const char *name, char path[PATH_MAX],
			       struct sherd_error *err);
int store_format_data_path(const struct store *store, struct file_id id, char path[PATH_MAX],
			   struct sherd_error *err);

/* Narrows `access` to the users who can read the manifest of the dataset `name`. */
int store_intersect_read_access(const struct store *store, const char *name,
				struct read_access *access, struct sherd_error *err);

/* Formats the path of a lease or checkpoint, and creates `directory` if it is missing. */
int store_make_numbered_path(const struct store *store, const char *directory, uint64_t number,
			     char path[PATH_MAX], struct sherd_error *err);

/* Whether `name` is one that NFS or FUSE gives to a file that was unlinked while still open. */
bool is_deferred_unlink_name(const char *name);

/* Calls `visit` with the name of each file in the store's subdirectory `directory`. */
int store_list(const struct store *store, const char *directory,
	       int (*visit)(void *state, const char *name), void *state, struct sherd_error *err);

/* A dataset's manifest, not yet decoded. */
struct manifest_entry {
	const char *name, *path;
	struct slice bytes;
};

typedef int manifest_visitor_fn(void *state, const struct manifest_entry *manifest_entry,
				struct sherd_error *err);

int manifest_entry_get_identity(const struct store *store,
				const struct manifest_entry *manifest_entry, uint64_t *identity,
				struct sherd_error *err);

/* Visits every manifest file, for callers that must not depend on the catalogue. */
int store_read_manifests(const struct store *store, manifest_visitor_fn *visit, void *state,
			 struct sherd_error *err);

/* Like store_read_manifests(), but skips those that this user has no permission to read. */
int store_read_permitted_manifests(const struct store *store, manifest_visitor_fn *visit,
				   void *state, struct sherd_error *err);

/* Visits the manifest file of the dataset `name`. Returns 1, or 0 if it does not exist. */
int store_read_manifest(const struct store *store, const char *name, manifest_visitor_fn *visit,
			void *state, struct sherd_error *err);

/* Replaces the content of a small file, and syncs it if `should_sync` is set. */
int write_small_file(const char *path, struct slice bytes, bool should_sync,
		     struct sherd_error *err);

/* Like write_small_file(), but unlinks any existing file first, so that `mode` takes effect. */
int create_small_file(const char *path, struct slice bytes, mode_t mode, bool should_sync,
		      struct sherd_error *err);

#define fail_no_dataset(err, store, name) \
	fail(err, "there is no dataset @%s in %s", name, (store)->path)

#endif
