/* A reference-counted cache of open files, with round-robin eviction. */
#include "io/file_handle_cache.h"

#include <fcntl.h>
#include <stdio.h>

void file_handle_cache_init(struct file_handle_cache *cache, bool is_for_writing)
{
	pthread_mutex_init(&cache->lock, nullptr);
	cache->is_for_writing = is_for_writing;
}

static int close_file(const struct file_handle_cache *cache, struct file *file, int status,
		      struct sherd_error *err)
{
	if (file->is_open && cache->is_for_writing && status >= 0)
		return fs_close_written(file, err);
	fs_close(file);
	return status;
}

int file_handle_cache_close_all(struct file_handle_cache *cache, struct sherd_error *err)
{
	int rc = 0;

	for (size_t i = 0; i < FILE_HANDLE_CACHE_SLOTS; i++)
		rc = close_file(cache, &cache->slots[i].file, rc, err);
	return rc;
}

void file_handle_cache_release(struct file_handle_cache *cache)
{
	for (size_t i = 0; i < FILE_HANDLE_CACHE_SLOTS; i++)
		fs_close(&cache->slots[i].file);
	pthread_mutex_destroy(&cache->lock);
}

int file_handle_cache_acquire(struct file_handle_cache *cache, const char *path, int flags,
			      struct file *file, struct sherd_error *err)
{
	*file = (struct file){};
	pthread_mutex_lock(&cache->lock);
	for (struct cached_handle *slot = cache->slots;
	     slot < cache->slots + FILE_HANDLE_CACHE_SLOTS && !file->is_open; slot++) {
		if (slot->file.is_open && !strcmp(slot->path, path)) {
			slot->user_count++;
			*file = (struct file){ .fd = slot->file.fd, .is_open = true, .name = path };
		}
	}
	pthread_mutex_unlock(&cache->lock);
	return file->is_open ? 0 : fs_open(file, path, flags, err);
}

/*
 * The caller holds the lock. On return, `*file` is the file that the caller must close, if any;
 * `path` is storage for the name of an evicted file.
 */
static void return_to_cache(struct file_handle_cache *cache, struct file *file, char path[PATH_MAX])
{
	for (struct cached_handle *slot = cache->slots;
	     slot < cache->slots + FILE_HANDLE_CACHE_SLOTS; slot++) {
		if (slot->file.is_open && slot->file.fd == file->fd) {
			slot->user_count--;
			file->is_open = false;
			return;
		}
	}
	for (size_t probe_count = 0; probe_count < FILE_HANDLE_CACHE_SLOTS; probe_count++) {
		struct cached_handle *slot =
			&cache->slots[cache->next_victim++ % FILE_HANDLE_CACHE_SLOTS];
		struct file evicted = { .fd = slot->file.fd,
					.is_open = slot->file.is_open,
					.name = path };

		if (slot->user_count)
			continue;
		(void)snprintf(path, PATH_MAX, "%s", slot->path);
		(void)snprintf(slot->path, sizeof slot->path, "%s", file->name);
		slot->file = (struct file){ .fd = file->fd, .is_open = true, .name = slot->path };
		*file = evicted;
		return;
	}
}

int file_handle_cache_return(struct file_handle_cache *cache, struct file *file, int status,
			     struct sherd_error *err)
{
	char path[PATH_MAX];
	struct file returned = *file;

	if (!file->is_open)
		return status;
	file->is_open = false;
	pthread_mutex_lock(&cache->lock);
	return_to_cache(cache, &returned, path);
	pthread_mutex_unlock(&cache->lock);
	return close_file(cache, &returned, status, err);
}

int file_handle_cache_read(struct file_handle_cache *cache, const char *path, void *to, size_t size,
			   uint64_t offset, struct sherd_error *err)
{
	struct file file;

	/* open() must not block if a FIFO has replaced the file. */
	TRY(file_handle_cache_acquire(cache, path, O_RDONLY | O_NONBLOCK, &file, err));
	return file_handle_cache_return(cache, &file, fs_read_exactly(&file, to, size, offset, err),
					err);
}
