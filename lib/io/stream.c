/* Buffered lookahead for streams, and the file and filter stream types. */
#include "io/stream.h"

#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

constexpr size_t FILTER_INPUT_BYTES = 128 * KIB;

void *stream_new(const struct stream_type *type, size_t size, const char *name)
{
	struct stream *stream = calloc(1, size);

	if (stream)
		*stream = (struct stream){ .type = type, .name = name };
	return stream;
}

void stream_close(struct stream *stream)
{
	if (!stream)
		return;
	stream->type->release(stream);
	buffer_release(&stream->lookahead);
	free(stream);
}

static int read_underlying(struct stream *stream, char *to, size_t size, size_t *read_size,
			   struct sherd_error *err)
{
	int rc = stream->has_ended ? STREAM_END
				   : stream->type->read(stream, to, size, read_size, err);

	stream->has_ended = rc == STREAM_END;
	return MIN(rc, 0);
}

int stream_read(struct stream *stream, char *to, size_t size, size_t *read_size,
		struct sherd_error *err)
{
	*read_size = MIN(size, stream->lookahead.size - stream->lookahead_offset);
	if (!*read_size)
		return read_underlying(stream, to, size, read_size, err);
	memcpy(to, stream->lookahead.data + stream->lookahead_offset, *read_size);
	stream->lookahead_offset += *read_size;
	return 0;
}

int stream_peek(struct stream *stream, size_t size, bool stop_at_newline, struct worker *worker)
{
	struct buffer *ahead = &stream->lookahead;

	TRY(buffer_grow_to(ahead, size, &worker->error));
	while (ahead->size < size && !stream->has_ended &&
	       !(stop_at_newline && memchr(ahead->data, '\n', ahead->size))) {
		TRY(worker_check_aborted(worker));
		TRY(read_underlying(stream, buffer_end(ahead), size - ahead->size, &ahead->size,
				    &worker->error));
	}
	return 0;
}

int stream_unread(struct stream *stream, struct slice bytes, struct sherd_error *err)
{
	if (stream->lookahead_offset < stream->lookahead.size) {
		stream->lookahead_offset -= bytes.size;
		return 0;
	}
	stream->lookahead_offset = stream->lookahead.size = 0;
	return buffer_append(&stream->lookahead, bytes.data, bytes.size, err);
}

struct file_stream {
	struct stream stream;
	struct file file;
};

static int read_file(struct stream *stream, char *to, size_t size, size_t *read_size,
		     struct sherd_error *err)
{
	struct pollfd request = { ((struct file_stream *)stream)->file.fd, POLLIN, 0 };
	int ready = poll(&request, 1, STREAM_POLL_TIMEOUT_MS);
	ssize_t count = ready > 0 ? read(request.fd, to, size) : -1;

	if (count < 0 && ready && errno != EINTR && errno != EAGAIN)
		return fail_errno(err, "cannot read %s", stream->name);
	*read_size += (size_t)MAX(count, 0);
	return count ? 0 : STREAM_END;
}

static void release_file(struct stream *stream)
{
	fs_close(&((struct file_stream *)stream)->file);
}

int file_stream_new(struct stream **out, struct file *file, struct sherd_error *err)
{
	static const struct stream_type type = { .read = read_file, .release = release_file };
	struct file_stream *self = stream_new(&type, sizeof *self, file->name);

	if (!self) {
		fs_close(file);
		return fail_no_memory(err);
	}
	fs_enlarge_pipe(file);
	self->file = *file;
	file->is_open = false;
	*out = &self->stream;
	return 0;
}

/* Appends to the unconverted input. `*read_size` is 0 if no more is available now. */
static int refill_input(struct filter_stream *filter, size_t *read_size, struct sherd_error *err)
{
	struct buffer *input = &filter->input;

	if (filter->unconverted.size)
		memmove(input->data, filter->unconverted.data, filter->unconverted.size);
	input->size = filter->unconverted.size;
	TRY(buffer_reserve(input, FILTER_INPUT_BYTES, err));
	TRY(stream_read(filter->inner, buffer_end(input), FILTER_INPUT_BYTES, read_size, err));
	filter->unconverted = (struct slice){ input->data, input->size + *read_size };
	filter->read_bytes += *read_size;
	return 0;
}

static int read_filter(struct stream *stream, char *to, size_t size, size_t *read_size,
		       struct sherd_error *err)
{
	struct filter_stream *filter = (struct filter_stream *)stream;
	struct buffer out = { .data = to, .capacity = size };
	size_t refill_size = 1;

	/* `convert` also runs once after the inner stream has ended, to flush its state. */
	for (bool had_ended = false;
	     !out.size && (refill_size || had_ended != filter->inner->has_ended);) {
		size_t previous_size = filter->unconverted.size;

		had_ended = filter->inner->has_ended;
		refill_size = 1;
		TRY(filter->convert(filter, &out, err));
		if (!out.size && filter->unconverted.size == previous_size)
			TRY(refill_input(filter, &refill_size, err));
	}
	*read_size += out.size;
	if (out.size || !filter->inner->has_ended)
		return 0;
	if (filter->unconverted.size || !filter->is_complete)
		return fail(err, "%s: truncated %s stream: unexpected end of file", stream->name,
			    filter->data_name);
	return STREAM_END;
}

static void release_filter(struct stream *stream)
{
	struct filter_stream *filter = (struct filter_stream *)stream;

	if (filter->release)
		filter->release(filter);
	buffer_release(&filter->input);
	stream_close(filter->inner);
}

void *filter_stream_wrap(struct stream **stream, size_t size, const char *data_name)
{
	static const struct stream_type type = { .read = read_filter, .release = release_filter };
	struct filter_stream *filter = stream_new(&type, size, (*stream)->name);

	if (!filter)
		return nullptr;
	filter->inner = *stream;
	filter->unconverted = slice_from_string("");
	filter->data_name = data_name;
	*stream = &filter->stream;
	return filter;
}
