/* Wrappers for POSIX file system calls. Every error message names the path and the cause. */
#ifndef SHERD_BASE_POSIX_FILE_H
#define SHERD_BASE_POSIX_FILE_H

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>

#include "base/buffer.h"

/* A file descriptor; a zeroed struct is closed. `name` is for messages and is not owned. */
struct file {
	int fd;
	bool is_open;
	const char *name;
};

/* An offset that means the descriptor's current position, for pipes and terminals. */
constexpr uint64_t OFFSET_CURRENT = UINT64_MAX;

PRINTF_LIKE(3, 4)
int fs_format_path(char path[PATH_MAX], struct sherd_error *err, const char *format, ...);

/* Writes the parent directory of `path` to `parent`. The two may be the same array. */
void fs_get_parent(char parent[PATH_MAX], const char *path);

/* These classify errno after a failed call: out of space, or file not found. */
static inline bool fs_is_no_space_error(void)
{
	return errno == ENOSPC || errno == EDQUOT || errno == EFBIG;
}

static inline bool fs_is_not_found_error(void)
{
	return errno == ENOENT || errno == ESTALE;
}

int fs_open(struct file *file, const char *path, int flags, struct sherd_error *err);

/* Like fs_open(), but creates a file with `mode` instead of 0666, subject to the umask. */
int fs_open_with_mode(struct file *file, const char *path, int flags, mode_t mode,
		      struct sherd_error *err);

/* Duplicates the inherited descriptor `fd`, with close-on-exec set. */
int fs_duplicate(struct file *file, int fd, const char *name, struct sherd_error *err);

/* Creates an unlinked temporary file in `directory`, which cannot outlive the process. */
int fs_open_spill(struct file *file, const char *directory, struct sherd_error *err);

/* Creates a memfd, and sets `path` to a name by which this process can reopen it. */
int fs_open_in_memory(struct file *file, char path[PATH_MAX], struct sherd_error *err);

/* Closes `file` and ignores errors. Does nothing if it is already closed. */
void fs_close(struct file *file);

/* Like fs_close(), but preserves errno and returns `status`. */
int fs_close_preserving_errno(struct file *file, int status);

/* Closes a written file and reports errors, because close() may be first to report a full disk. */
int fs_close_written(struct file *file, struct sherd_error *err);

/* Reads `size` bytes, or fewer at the end of the file, and sets `bytes_read`. */
int fs_read(const struct file *file, void *to, size_t size, uint64_t offset, size_t *bytes_read,
	    struct sherd_error *err);
int fs_read_exactly(const struct file *file, void *to, size_t size, uint64_t offset,
		    struct sherd_error *err);

/* Reads the whole file, after revalidating a network file system's cached attributes. */
int fs_read_file(const char *path, struct buffer *to, struct sherd_error *err);

/* Blocks even if the descriptor is non-blocking. Returns SHERD_CLOSED on EPIPE. */
int fs_write(const struct file *file, const void *from, size_t size, uint64_t offset,
	     struct sherd_error *err);

/* Overwrites the existing file at `path` with the content of `source_path`, and syncs it. */
int fs_overwrite_in_place(const char *path, const char *source_path, struct sherd_error *err);

/* If `file` is a pipe, raises its capacity to 1 MiB, so that both ends block less often. */
void fs_enlarge_pipe(const struct file *file);

/* Starts asynchronous write-back of a range, which shortens a later fs_sync(). */
void fs_start_sync(const struct file *file, uint64_t offset, size_t size);
int fs_sync(const struct file *file, struct sherd_error *err);
/* Syncs the whole file system that contains `file`. */
int fs_sync_file_system(const struct file *file, struct sherd_error *err);
int fs_sync_path(const char *path, struct sherd_error *err);

int fs_stat(const struct file *file, struct stat *status, struct sherd_error *err);

int fs_stat_path(const char *path, struct stat *status, struct sherd_error *err);
int fs_check_writable(const char *path, struct sherd_error *err);
bool fs_is_read_denied(const char *path);

/* Resolves symbolic links in the last component. Unlike realpath(), it accepts a dangling link. */
int fs_follow_links(char target[PATH_MAX], const char *path, struct sherd_error *err);

/* Returns 1 and sets `status` if `path` exists, and 0 if not. Follows symbolic links. */
int fs_exists(const char *path, struct stat *status, struct sherd_error *err);

/* Like fs_exists(), for the relative path `name` in `directory`. */
int fs_exists_in(const char *directory, const char *name, struct sherd_error *err);

/* Like fs_exists() for a readable file, but bypasses the client's attribute cache. */
int fs_exists_uncached(const char *path, struct stat *status, struct sherd_error *err);

/* Revalidates a cached directory, so that changes made by other hosts become visible. */
void fs_revalidate_directory(const char *path);

/* Returns true if both paths name the same regular file, or would once it is created. */
bool fs_is_same_file(const char *a, const char *b);
bool fs_is_same_directory(const char *a, const char *b);

/* Creates a directory and its missing parents. If `durable`, syncs the parent of each. */
int fs_create_directories(const char *path, bool durable, struct sherd_error *err);

/*
 * Like fs_create_directories(), but does not create the directory that the first `base_length`
 * bytes of `path` name: it may have been removed deliberately.
 */
int fs_create_subdirectories(const char *path, size_t base_length, struct sherd_error *err);

/* Creates one directory with `mode`, less the umask. Returns 1, or 0 if it already exists. */
int fs_create_directory(const char *path, mode_t mode, struct sherd_error *err);

/* Creates a directory that only this user can access, or verifies that the existing one is such. */
int fs_create_private_directory(const char *path, struct sherd_error *err);

/* On NFS, the rename may have taken effect even if an error is returned. */
int fs_rename(const char *from, const char *to, struct sherd_error *err);

/* Links a file that was opened with O_TMPFILE to `path`. */
int fs_link(const struct file *file, const char *path, struct sherd_error *err);
int fs_truncate(const struct file *file, struct sherd_error *err);
void fs_touch(const char *path);

/* These succeed if `path` does not exist. */
int fs_remove(const char *path, struct sherd_error *err);
int fs_remove_directory(const char *path, struct sherd_error *err);

/* Calls `visit` with each entry name of the directory, in byte order, until it fails. */
int fs_list_directory(const char *path, int (*visit)(void *state, const char *name), void *state,
		      struct sherd_error *err);

enum lock_mode { LOCK_SHARED, LOCK_EXCLUSIVE, LOCK_SHARED_NONBLOCKING, LOCK_EXCLUSIVE_NONBLOCKING };

/* Locks the whole file until it is closed. Returns 1, or 0 if a non-blocking attempt conflicts. */
int fs_lock(const struct file *file, enum lock_mode mode, struct sherd_error *err);

int fs_get_random_bytes(void *to, size_t size, struct sherd_error *err);

#endif
