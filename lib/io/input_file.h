/* The input files of a job, and how each is opened. */
#ifndef SHERD_IO_INPUT_FILE_H
#define SHERD_IO_INPUT_FILE_H

#include "io/file_extension.h"
#include "io/stream.h"

#define STANDARD_INPUT "(standard input)"

enum access : uint8_t {
	ACCESS_RANDOM,	       /* A plain regular file: any thread can read any range. */
	ACCESS_STREAM,	       /* A pipe or a device. */
	ACCESS_DECODED_STREAM, /* A regular file that is compressed or in another encoding. */
};

struct input_file {
	const char *name; /* The path, or a description if is_open is set. */
	uint64_t size, inode;
	int64_t mtime_ns;
	int64_t ctime_ns;
	uint32_t sample_checksum; /* See snapshot.h. */
	/* Memory for the first zstd or LZ4 frame; 0 for other files. */
	uint32_t decoder_kib;
	int fd;
	enum access access;
	bool is_open; /* True if the input is the descriptor `fd`, and has no path. */
	bool allows_binary;
};

struct input_options {
	bool is_converted;  /* The text passes through a filter: --encoding or --escape. */
	bool allows_binary; /* The user has specified the record size or terminator. */
};

struct decoder_memory;

/* Estimates the size of the decoded text, assuming a compression ratio of 4. */
static inline uint64_t input_estimate_text_bytes(const struct input_file *input)
{
	return input->size * (input->access == ACCESS_DECODED_STREAM ? 4 : 1);
}

/*
 * Appends a struct input_file for the file `path`, for each file below the directory `path`, or for
 * "-". Once the arena exceeds its limit, inputs are only added to its size, from which the job
 * derives a --memory value.
 */
int inputs_add(struct buffer *inputs, const char *path, struct input_options options,
	       struct exec_context *context, struct sherd_error *err);

/* Fails if a regular file has changed since it was listed. */
int input_open_file(const struct input_file *input, struct file *file, struct sherd_error *err);

/*
 * Opens the input as a stream of text: decompressed, and converted from `encoding` unless that is
 * nullptr. Fails if the content is not text.
 */
int input_open_stream(const struct input_file *input, const char *encoding,
		      const struct decoder_memory *memory, struct worker *worker,
		      struct stream **stream);

/*
 * Fails if the regular file was replaced, truncated or rewritten; it may have been appended to.
 * Call after each read. Costs one fstat() if the file is unchanged.
 */
int input_check_unchanged(const struct input_file *input, const struct file *file,
			  struct sherd_error *err);

#endif
