/*
 * A lease protects the data files that a running job reads and writes from gc. It is a file that is
 * locked while the job runs, is named after the job's writer id, and lists the files that the job
 * reads. Its name ends with the scope of that lock: only within that scope does an unlocked lease
 * imply that the job has ended.
 */
#ifndef SHERD_STORE_LEASE_H
#define SHERD_STORE_LEASE_H

#include "store/store.h"

struct lease {
	uint64_t writer_id;
	uint32_t file_count; /* Number of data files created with this writer id. */
	/* Pinning failed: the job may read the files, but must not commit a manifest. */
	bool is_incomplete;
	struct read_access
		read_access; /* Upper bound for the data files and manifest of the job. */
	struct file file;
	char path[PATH_MAX];
};

/* Acquires the lease, unless it is already held. */
int lease_start(struct lease *lease, struct store *store, struct sherd_error *err);

/*
 * Pins the data files of `manifest`. The caller must hold the store lock. Succeeds without pinning
 * on a full or read-only disk, which must remain readable; a deleted file is detected when read.
 */
int lease_pin(struct lease *lease, const struct store *store, const struct manifest *manifest,
	      struct sherd_error *err);

/* Fails unless the lease has protected all its files. The caller must hold the store lock. */
int lease_check(const struct lease *lease, const struct store *store, struct sherd_error *err);

void lease_release(struct lease *lease);

/*
 * Appends the writer id of each live lease to `writers`, and each struct file_id that it pins to
 * `pinned`. Removes the leases that are provably stale. The caller must hold the exclusive store
 * lock.
 */
int scan_leases(const struct store *store, struct buffer *writers, struct buffer *pinned,
		struct sherd_error *err);

#endif
