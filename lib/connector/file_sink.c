/* The sink that writes all partitions to one file or to standard output. */
#include "connector/sink.h"
#include "connector/sink_writer.h"
#include "io/atomic_file.h"

struct file_sink {
	struct physical_operator op;
	struct slice header;
	struct sink_writer *writer;
	struct atomic_file *output_file;
	uint64_t size;
	bool has_header, has_started;
};

/* Called with the first record, so that a job that fails earlier prints nothing. */
static int write_header(struct file_sink *self, struct worker *worker)
{
	self->has_started = true;
	self->size = self->header.size;
	return atomic_file_write(self->output_file, self->header, 0, &worker->error);
}

/* Also writes the chunk if the output is not seekable, because calls are in output order. */
static int file_sink_reserve(struct physical_operator *op, struct worker *worker,
			     struct sink_chunk *chunk)
{
	struct file_sink *self = (struct file_sink *)op;

	if (!self->has_started && self->has_header)
		TRY(write_header(self, worker));
	self->has_started = true;
	chunk->offset = self->size;
	self->size += chunk->bytes.size;
	if (self->output_file->is_staged)
		return 0;
	return atomic_file_write(self->output_file, chunk->bytes, chunk->offset, &worker->error);
}

static int file_sink_write(struct physical_operator *op, struct worker *worker,
			   const struct sink_chunk *chunk)
{
	struct atomic_file *output_file = ((struct file_sink *)op)->output_file;

	if (!output_file->is_staged)
		return 0;
	return atomic_file_write(output_file, chunk->bytes, chunk->offset, &worker->error);
}

static int file_sink_push(struct physical_operator *op, struct worker *worker, struct batch *batch)
{
	return sink_writer_push(((struct file_sink *)op)->writer, worker, batch);
}

static int file_sink_flush(struct physical_operator *op, bool is_final,
			   struct worker_group *workers, struct sherd_error *err)
{
	struct file_sink *self = (struct file_sink *)op;
	struct worker *worker = get_main_worker(workers);

	if (!is_final)
		return 0;
	TRY(worker_propagate_error(worker, sink_writer_flush(self->writer, worker), err));
	if (!self->has_started)
		TRY(worker_propagate_error(worker, write_header(self, worker), err));
	return atomic_file_commit(self->output_file, err);
}

int file_sink_new(struct physical_operator **out, const struct sink_config *config,
		  struct worker *worker, struct sherd_error *err)
{
	static const struct operator_type type = { .push = file_sink_push,
						   .flush = file_sink_flush,
						   .accepts_any_batch_size = true };
	static const struct sink_writer_type writer_type = { .reserve = file_sink_reserve,
							     .write = file_sink_write };
	struct exec_context *context = worker->context;
	struct file_sink *self = arena_alloc(&context->arena, 1, sizeof *self);

	if (!self)
		return fail_no_memory(err);
	self->op.type = &type;
	self->header = config->header;
	self->has_header = config->header.size > 0;
	*out = &self->op;
	TRY(sink_writer_new(&self->writer, &writer_type, &self->op, config->codec, context, err));
	TRY(worker_propagate_error(
		worker, sink_writer_encode_header(self->writer, worker, &self->header), err));
	return atomic_file_open(&self->output_file, config->path, context, err);
}
