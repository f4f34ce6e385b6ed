/*
 * Keeps the most recent few files open for reuse by any thread. On a shared file system each open
 * is a request to a server, and each close waits for the written data.
 */
#ifndef SHERD_IO_FILE_HANDLE_CACHE_H
#define SHERD_IO_FILE_HANDLE_CACHE_H

#include <pthread.h>

#include "base/posix_file.h"

constexpr int FILE_HANDLE_CACHE_SLOTS = 3;

struct file_handle_cache {
	pthread_mutex_t lock;
	bool is_for_writing;
	unsigned next_victim;
	struct cached_handle {
		struct file file;
		unsigned user_count;
		char path[PATH_MAX];
	} slots[FILE_HANDLE_CACHE_SLOTS];
};

void file_handle_cache_init(struct file_handle_cache *cache, bool is_for_writing);
/* Closes every cached file; the cache remains usable. No file may be in use. */
int file_handle_cache_close_all(struct file_handle_cache *cache, struct sherd_error *err);
void file_handle_cache_release(struct file_handle_cache *cache);

/* Sets `*file` to the cached handle of `path`, or else opens `path` with `flags`. */
int file_handle_cache_acquire(struct file_handle_cache *cache, const char *path, int flags,
			      struct file *file, struct sherd_error *err);
/*
 * Returns an acquired file to the cache, and propagates a negative `status`. Accepts a closed file.
 */
int file_handle_cache_return(struct file_handle_cache *cache, struct file *file, int status,
			     struct sherd_error *err);
/* Reads exactly `size` bytes at `offset` of `path`, through the cache. */
int file_handle_cache_read(struct file_handle_cache *cache, const char *path, void *to, size_t size,
			   uint64_t offset, struct sherd_error *err);

#endif
