/* Reads one data file. A missing, truncated or corrupt file gives SHERD_DAMAGED with its path. */
#ifndef SHERD_STORE_DATA_FILE_READER_H
#define SHERD_STORE_DATA_FILE_READER_H

#include "base/scratch.h"
#include "io/file_handle_cache.h"
#include "store/store.h"

struct data_file_reader {
	const struct data_file *file;
	struct file_handle_cache *handles;
	struct file handle;
	char path[PATH_MAX];
};

int data_file_reader_open(struct data_file_reader *reader, const struct store *store,
			  const struct data_file *file, struct file_handle_cache *handles,
			  struct sherd_error *err);
void data_file_reader_close(struct data_file_reader *reader);

constexpr int INDEX_BATCH_ENTRIES = 64;

/* Reads the index entries [first, first + count). `count` is at most INDEX_BATCH_ENTRIES. */
int data_file_read_entries(const struct data_file_reader *reader, uint32_t first, uint32_t count,
			   struct chunk *entries, struct sherd_error *err);

/* Verifies and decompresses `chunk` into `to`, which must have a capacity of chunk->size bytes. */
int data_file_read_chunk(const struct data_file_reader *reader, const struct chunk *chunk,
			 struct worker *worker, char *to);

/* Validates what no chunk or entry checksum covers: the file header, index header and file size. */
int data_file_check_structure(const struct data_file_reader *reader, const struct store *store,
			      struct sherd_error *err);

#endif
