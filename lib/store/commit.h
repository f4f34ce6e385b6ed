/* Changes to a store's dataset names. Each renames or removes a manifest under the store lock. */
#ifndef SHERD_STORE_COMMIT_H
#define SHERD_STORE_COMMIT_H

#include "base/exec_context.h"
#include "store/lease.h"

/* Fails if the dataset `name` exists and `overwrite` is false. */
int store_check_name_available(const struct store *store, const char *name, bool overwrite,
			       struct sherd_error *err);

/* Which dataset a commit may replace. REPLACE_SAME requires an equal manifest_hash_identity(). */
enum commit_rule { REPLACE_NONE, REPLACE_ANY, REPLACE_SAME };

/*
 * Publishes `manifest`, whose data files must be synced, as the dataset `name`, and releases
 * `lease`. If `*may_be_committed` is set, the data files must be kept even if the call fails.
 */
int store_commit(struct store *store, const char *name, const struct manifest *manifest,
		 enum commit_rule rule, struct lease *lease, bool *may_be_committed,
		 struct sherd_error *err);

/* Deletes the data files of a manifest that was never committed. Failures are left for gc. */
void store_discard(const struct store *store, const struct manifest *manifest, unsigned threads);

/* Restores lost and damaged manifests from the catalogue, and then invalidates the catalogue. */
int store_restore_manifests(struct store *store, const struct exec_context *context,
			    struct sherd_error *err);

#endif
