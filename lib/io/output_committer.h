/*
 * The commit protocol of an output directory, which is complete once it has _SUCCESS, the list of
 * its part files.
 *
 * The files are written in a staging subdirectory, so a failure leaves the old content intact, and
 * the directory may also be the job's input. During the commit the list is named _INCOMPLETE, so
 * every file that sherd has put in the directory is always on one of the two lists.
 */
#ifndef SHERD_IO_OUTPUT_COMMITTER_H
#define SHERD_IO_OUTPUT_COMMITTER_H

#include "base/exec_context.h"
#include "base/posix_file.h"

struct output_committer;

/* Entries with this prefix are a running job's temporary files, and do not count as content. */
#define SCRATCH_PREFIX ".sherd-"

/*
 * Fails unless `path` is missing or empty, or `overwrite` is set and sherd wrote all its data
 * files.
 */
int output_committer_check(const char *path, bool overwrite, struct sherd_error *err);

/* Fails if the input directory `path` is uncommitted, or differs from its _SUCCESS list. */
int output_directory_check_complete(const char *path, const struct exec_context *context,
				    struct sherd_error *err);

/* Releasing the arena removes the staged files, unless they were committed. */
int output_committer_open(struct output_committer **out, const char *path, bool overwrite,
			  bool is_task, struct exec_context *context, struct sherd_error *err);

/*
 * Creates the part file `name`, of the form `[KEY=VALUE/...]part-*`, with `header`. Not
 * thread-safe.
 */
int output_committer_add_part(struct output_committer *self, const char *name, struct slice header,
			      struct sherd_error *err);
int output_committer_write_part(struct output_committer *self, const char *name, struct slice bytes,
				uint64_t offset, struct sherd_error *err);
int output_committer_commit(struct output_committer *self, bool should_sync,
			    struct sherd_error *err);

/* On Slurm, each task attempt writes its own directory, whose files the coordinator then adopts. */
int output_committer_create_task_directory(const struct output_committer *self,
					   struct sherd_error *err);
int output_committer_get_task_path(char path[PATH_MAX], const char *directory, uint64_t attempt,
				   struct sherd_error *err);
int output_committer_adopt_task(struct output_committer *self, uint64_t attempt,
				struct sherd_error *err);

#endif
