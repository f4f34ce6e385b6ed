/* Checks every stored byte against the manifest files. Damage is reported through notices. */
#ifndef SHERD_STORE_VERIFY_H
#define SHERD_STORE_VERIFY_H

#include "base/worker_group.h"
#include "store/lease.h"

struct dataset_check {
	const char *name;
	struct manifest manifest;
	bool is_structure_only; /* Check only the headers and sizes of the files; read no records.
				 */
	struct progress *progress; /* Counts the stored bytes that are read; may be nullptr. */
	size_t damaged_file_count;
	bool *lost_segments; /* lost_segments[i] is true if a damaged file spans segment i. */
};

int verify_files(const struct store *store, struct dataset_check *dataset,
		 struct worker_group *workers, struct sherd_error *err);

/*
 * To initialise: open `store`, set `dataset_name` and `context` (with its budget), and zero the
 * rest.
 */
struct verifier {
	struct store store;
	const char *dataset_name; /* The dataset to check, or nullptr for all. */
	struct exec_context *context;
	struct lease lease;
	struct worker_group *workers;
	struct buffer datasets; /* Array of struct dataset_check. */
	size_t damaged_manifest_count;
};

int verifier_run(struct verifier *verifier, struct sherd_error *err);

/*
 * Releases the verifier. Returns `status` if it is negative; otherwise fails with `advice` in the
 * message if any dataset is damaged.
 */
int verifier_end(struct verifier *verifier, int status, const char *advice,
		 struct sherd_error *err);

#endif
