/* An output file that appears atomically on commit. A device or pipe is written directly. */
#ifndef SHERD_IO_ATOMIC_FILE_H
#define SHERD_IO_ATOMIC_FILE_H

#include "base/exec_context.h"
#include "base/posix_file.h"

struct atomic_file {
	struct exec_context *context;
	struct file file;
	/* Bytes written to the staging file. No byte may be written twice. */
	atomic_uint_fast64_t size;
	bool is_staged; /* The output is a staging file, so it can be written at any offset. */
	/*
	 * The target exists. The commit syncs first, so that a power failure cannot lose both
	 * versions.
	 */
	bool replaces_target;
	bool has_staging_name; /* The staging file is linked at staging_path. */
	char target_path[PATH_MAX], staging_path[PATH_MAX];
};

/* A null `path` selects standard output. Releasing the arena discards an uncommitted file. */
int atomic_file_open(struct atomic_file **out, const char *path, struct exec_context *context,
		     struct sherd_error *err);

/* `offset` is used only if is_staged is set; otherwise the calls must be in output order. */
int atomic_file_write(struct atomic_file *self, struct slice bytes, uint64_t offset,
		      struct sherd_error *err);
int atomic_file_commit(struct atomic_file *self, struct sherd_error *err);

#endif
