/* Orders, compresses and writes the batches of the file sink and the directory sink. */
#include "connector/sink_writer.h"

constexpr size_t FRAME_BYTES = 256 * KIB;

/* Uncompressed bytes at the start of a frame, and the file that they belong to. */
struct partial_frame {
	struct buffer bytes, label;
	uint32_t partition;
};

struct sink_writer {
	const struct sink_writer_type *type;
	struct physical_operator *op;
	struct compressor *compressor; /* nullptr if the output is not compressed. */

	/* `pending` and `next_sequence` are guarded by the ordered section of `op`. */
	struct partial_frame pending;
	uint64_t next_sequence;

	/*
	 * Orders the batches that complete a frame. A second ordered section would make the other
	 * batches wait too, and then only one frame would be compressed at a time after a selective
	 * filter.
	 */
	pthread_mutex_t lock;
	pthread_cond_t sequence_changed;
	uint64_t current_sequence;
	bool has_failed;

	unsigned worker_count;
	struct partial_frame taken[]; /* One for each worker, swapped with `pending`. */
};

static void release_partial_frame(struct partial_frame *frame)
{
	buffer_release(&frame->bytes);
	buffer_release(&frame->label);
}

static void release_writer(void *object)
{
	struct sink_writer *self = object;

	release_partial_frame(&self->pending);
	for (unsigned i = 0; i < self->worker_count; i++)
		release_partial_frame(&self->taken[i]);
	pthread_mutex_destroy(&self->lock);
	pthread_cond_destroy(&self->sequence_changed);
}

int sink_writer_new(struct sink_writer **out, const struct sink_writer_type *type,
		    struct physical_operator *op, enum codec codec, struct exec_context *context,
		    struct sherd_error *err)
{
	unsigned worker_count = context->budget.thread_count;
	struct sink_writer *self = arena_alloc_object(
		&context->arena, sizeof *self + worker_count * sizeof self->taken[0],
		release_writer);

	if (!self)
		return fail_no_memory(err);
	pthread_mutex_init(&self->lock, nullptr);
	pthread_cond_init(&self->sequence_changed, nullptr);
	self->type = type;
	self->op = op;
	self->worker_count = worker_count;
	*out = self;
	return codec ? compressor_new(&self->compressor, codec, context, err) : 0;
}

/* Replaces `*bytes` with frames of FRAME_BYTES and a shorter last one; at least one frame. */
static int compress_frames(struct sink_writer *self, struct worker *worker, struct slice *bytes)
{
	struct slice rest = *bytes;
	struct buffer *frames;

	TRY(scratch_alloc_buffer(worker,
				 rest.size / FRAME_BYTES * get_frame_bound(FRAME_BYTES) +
					 get_frame_bound(rest.size % FRAME_BYTES),
				 &frames));
	do {
		struct slice content = { rest.data, MIN(rest.size, FRAME_BYTES) };

		TRY(compress_frame(self->compressor, worker, content, frames));
		rest = slice_skip(rest, content.size);
	} while (rest.size);
	*bytes = buffer_slice(frames);
	return 0;
}

int sink_writer_encode_header(struct sink_writer *self, struct worker *worker, struct slice *header)
{
	*header = header->size ? *header : slice_from_string("");
	if (self->compressor)
		TRY(compress_frames(self, worker, header));
	header->data = arena_copy_string(&worker->context->arena, *header);
	return header->data ? 0 : fail_no_memory(&worker->error);
}

static struct sink_chunk get_partial_chunk(const struct partial_frame *frame)
{
	return (struct sink_chunk){ .label = buffer_slice(&frame->label),
				    .partition = frame->partition,
				    .bytes = buffer_slice(&frame->bytes) };
}

static int append_to_frame(struct partial_frame *frame, struct slice bytes, struct sherd_error *err)
{
	TRY(buffer_grow_to(&frame->bytes, FRAME_BYTES, err));
	return buffer_append(&frame->bytes, bytes.data, bytes.size, err);
}

/*
 * Call inside the ordered section. Moves the pending frame to `taken` if `chunk` completes it or
 * starts another file. Removes from `chunk` its last bytes, which complete no frame and become
 * pending, and its first bytes, `*completion`, which the caller appends to `taken`.
 */
static int split_into_frames(struct sink_writer *self, struct sink_chunk *chunk,
			     struct partial_frame *taken, struct slice *completion,
			     struct sherd_error *err)
{
	struct partial_frame *pending = &self->pending;
	bool is_same_file = pending->partition == chunk->partition &&
			    slice_equal(buffer_slice(&pending->label), chunk->label);
	size_t missing =
		is_same_file && pending->bytes.size ? FRAME_BYTES - pending->bytes.size : 0;
	struct slice tail = chunk->bytes;

	chunk->bytes.size = 0;
	if (tail.size >= missing) {
		struct partial_frame empty = *taken;

		*taken = *pending;
		*pending = empty;
		pending->partition = chunk->partition;
		pending->label.size = 0;
		TRY(buffer_append(&pending->label, chunk->label.data, chunk->label.size, err));
		*completion = (struct slice){ tail.data, missing };
		chunk->bytes = slice_skip(tail, missing);
		chunk->bytes.size -= chunk->bytes.size % FRAME_BYTES;
		tail = slice_skip(tail, missing + chunk->bytes.size);
	}
	return append_to_frame(pending, tail, err);
}

/* Reserves the chunks after those of every lower `sequence`. Must run even if `status` < 0. */
static int reserve_in_sequence(struct sink_writer *self, struct worker *worker, uint64_t sequence,
			       struct sink_chunk *chunks, size_t count, int status)
{
	pthread_mutex_lock(&self->lock);
	while (self->current_sequence != sequence)
		pthread_cond_wait(&self->sequence_changed, &self->lock);
	pthread_mutex_unlock(&self->lock);
	if (self->has_failed)
		status = STATUS_ABORTED;
	for (size_t i = 0; i < count && status == 0; i++)
		status = self->type->reserve(self->op, worker, &chunks[i]);
	pthread_mutex_lock(&self->lock);
	self->has_failed = status < 0;
	self->current_sequence++;
	pthread_cond_broadcast(&self->sequence_changed);
	pthread_mutex_unlock(&self->lock);
	return status;
}

static int push_compressed(struct sink_writer *self, struct worker *worker,
			   const struct batch *batch, struct sink_chunk chunk)
{
	struct partial_frame *taken = &self->taken[worker->index];
	struct slice completion = {};
	struct sink_chunk chunks[2];
	size_t count = 0;
	uint64_t sequence;
	int rc = 0;

	taken->bytes.size = 0;
	TRY(operator_enter_ordered(self->op, worker));
	if (chunk.bytes.size)
		TRY(split_into_frames(self, &chunk, taken, &completion, &worker->error));
	sequence = self->next_sequence;
	self->next_sequence += taken->bytes.size || chunk.bytes.size;
	operator_leave_ordered(self->op, worker, batch);

	if (taken->bytes.size) {
		rc = append_to_frame(taken, completion, &worker->error);
		chunks[count++] = get_partial_chunk(taken);
	}
	if (chunk.bytes.size)
		chunks[count++] = chunk;
	if (!count)
		return 0;
	for (size_t i = 0; i < count && rc == 0; i++)
		rc = compress_frames(self, worker, &chunks[i].bytes);
	TRY(reserve_in_sequence(self, worker, sequence, chunks, count, rc));
	for (size_t i = 0; i < count; i++)
		TRY(self->type->write(self->op, worker, &chunks[i]));
	return 0;
}

int sink_writer_push(struct sink_writer *self, struct worker *worker, const struct batch *batch)
{
	struct sink_chunk chunk = {};

	if (self->type->is_partitioned)
		chunk = (struct sink_chunk){ .label = batch->partition_directory,
					     .partition = batch->partition };
	TRY(batch_pack(batch, worker, &chunk.bytes));
	if (self->compressor)
		return push_compressed(self, worker, batch, chunk);
	TRY(operator_enter_ordered(self->op, worker));
	if (chunk.bytes.size)
		TRY(self->type->reserve(self->op, worker, &chunk));
	operator_leave_ordered(self->op, worker, batch);
	return chunk.bytes.size ? self->type->write(self->op, worker, &chunk) : 0;
}

int sink_writer_flush(struct sink_writer *self, struct worker *worker)
{
	struct sink_chunk chunk = get_partial_chunk(&self->pending);

	if (!chunk.bytes.size)
		return 0;
	TRY(compress_frames(self, worker, &chunk.bytes));
	TRY(self->type->reserve(self->op, worker, &chunk));
	return self->type->write(self->op, worker, &chunk);
}
