/* Byte streams that can only be read sequentially: pipes, decompressors, subprocess output. */
#ifndef SHERD_IO_STREAM_H
#define SHERD_IO_STREAM_H

#include "base/posix_file.h"
#include "base/worker_group.h"

constexpr int STREAM_END = 1;
/* The longest that a read blocks, so that callers can detect cancellation and emit partial data. */
constexpr int STREAM_POLL_TIMEOUT_MS = 10;

struct stream;

struct stream_type {
	/*
	 * Adds the number of bytes read, 0 after a timeout, to `*read_size`. Returns STREAM_END at
	 * the end.
	 */
	int (*read)(struct stream *stream, char *to, size_t size, size_t *read_size,
		    struct sherd_error *err);
	void (*release)(struct stream *stream);
};

/* The first member of each stream implementation. */
struct stream {
	const struct stream_type *type;
	const char *name;
	/* Bytes read ahead; those from lookahead_offset on have not been returned yet. */
	struct buffer lookahead;
	size_t lookahead_offset;
	bool has_ended;
};

/* Allocates a zeroed stream implementation of `size` bytes. */
void *stream_new(const struct stream_type *type, size_t size, const char *name);
void stream_close(struct stream *stream);

/* Takes ownership of `file`, also on failure. */
int file_stream_new(struct stream **out, struct file *file, struct sherd_error *err);

/* Sets `*read_size`, which is 0 at the end of the stream or after a timeout. */
int stream_read(struct stream *stream, char *to, size_t size, size_t *read_size,
		struct sherd_error *err);

/*
 * Blocks until `lookahead` has `size` bytes, the stream ends or, with stop_at_newline, `lookahead`
 * has an LF. Call only before the first stream_read().
 */
int stream_peek(struct stream *stream, size_t size, bool stop_at_newline, struct worker *worker);

/* Pushes back `bytes`, which must be the last bytes that were read. */
int stream_unread(struct stream *stream, struct slice bytes, struct sherd_error *err);

/*
 * A stream that transforms another stream. `convert` consumes as much of `unconverted` as it can
 * and appends to `out`. At the end of the input, the data is truncated unless is_complete is set.
 */
struct filter_stream {
	struct stream stream;
	struct stream *inner;
	struct buffer input;
	struct slice unconverted;
	uint64_t read_bytes;   /* Total read from `inner`, including `unconverted`. */
	const char *data_name; /* The name of the codec or encoding, for messages. */
	int (*convert)(struct filter_stream *filter, struct buffer *out, struct sherd_error *err);
	void (*release)(struct filter_stream *filter);
	bool is_complete;
};

/* Offset in the inner stream of the first byte that has not been converted. */
static inline uint64_t filter_get_offset(const struct filter_stream *filter)
{
	return filter->read_bytes - filter->unconverted.size;
}

/* Allocates a filter of `size` bytes that takes ownership of `*stream` and replaces it. */
void *filter_stream_wrap(struct stream **stream, size_t size, const char *data_name);

#endif
