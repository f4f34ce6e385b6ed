/* The sink that writes one part-NNNNN file for each partition and commits the directory. */
#include <inttypes.h>

#include "connector/sink.h"
#include "connector/sink_writer.h"
#include "io/output_committer.h"

struct directory_sink {
	struct physical_operator op;
	struct sink_config config;
	struct sink_writer *writer;
	struct output_committer *directory;
	struct slice header; /* The encoded header that starts each file. */
	struct buffer
		/* The uint64_t size of each file created so far for the current label. */
		*file_sizes;
	struct buffer *label;
};

static int format_part_name(const struct directory_sink *self, char name[PATH_MAX],
			    struct slice label, uint32_t partition, struct sherd_error *err)
{
	return fs_format_path(name, err, "%.*s%spart-%05" PRIu32 "%s%s", (int)label.size,
			      label.size ? label.data : "", label.size ? "/" : "", partition,
			      self->config.extension, get_codec_suffix(self->config.codec));
}

/*
 * Creates the missing files for partitions below `count`. Each starts with the encoded header, so a
 * file without records is still a valid compressed file.
 */
static int create_part_files(struct directory_sink *self, uint32_t count, struct sherd_error *err)
{
	char name[PATH_MAX];
	uint64_t size = self->header.size;

	if (count > PARTITIONS_MAX)
		return fail_too_many_partitions(err);
	for (uint32_t partition = self->config.first_partition +
				  (uint32_t)BUFFER_COUNT(self->file_sizes, uint64_t);
	     partition < count; partition++) {
		TRY(format_part_name(self, name, buffer_slice(self->label), partition, err));
		TRY(output_committer_add_part(self->directory, name, self->header, err));
		TRY(buffer_append(self->file_sizes, &size, sizeof size, err));
	}
	return 0;
}

static int directory_sink_reserve(struct physical_operator *op, struct worker *worker,
				  struct sink_chunk *chunk)
{
	struct directory_sink *self = (struct directory_sink *)op;
	struct sherd_error *err = &worker->error;
	uint64_t *file_size;

	if (!slice_equal(chunk->label, buffer_slice(self->label))) {
		self->file_sizes->size = self->label->size = 0;
		TRY(buffer_append(self->label, chunk->label.data, chunk->label.size, err));
	}
	TRY(create_part_files(self, chunk->partition + 1, err));
	file_size = &BUFFER_ITEMS(self->file_sizes,
				  uint64_t)[chunk->partition - self->config.first_partition];
	chunk->offset = *file_size;
	*file_size += chunk->bytes.size;
	return 0;
}

static int directory_sink_write(struct physical_operator *op, struct worker *worker,
				const struct sink_chunk *chunk)
{
	struct directory_sink *self = (struct directory_sink *)op;
	char name[PATH_MAX];

	TRY(format_part_name(self, name, chunk->label, chunk->partition, &worker->error));
	return output_committer_write_part(self->directory, name, chunk->bytes, chunk->offset,
					   &worker->error);
}

static int directory_sink_push(struct physical_operator *op, struct worker *worker,
			       struct batch *batch)
{
	return sink_writer_push(((struct directory_sink *)op)->writer, worker, batch);
}

static int directory_sink_flush(struct physical_operator *op, bool is_final,
				struct worker_group *workers, struct sherd_error *err)
{
	struct directory_sink *self = (struct directory_sink *)op;
	struct worker *worker = get_main_worker(workers);

	if (!is_final)
		return 0;
	TRY(worker_propagate_error(worker, sink_writer_flush(self->writer, worker), err));
	if (!self->config.is_split_by_label)
		TRY(create_part_files(self,
				      self->config.end_partition ? self->config.end_partition
								 : op->input_partitions,
				      err));
	return output_committer_commit(self->directory, self->config.should_sync, err);
}

int directory_sink_new(struct physical_operator **out, const struct sink_config *config,
		       struct worker *worker, struct sherd_error *err)
{
	static const struct operator_type type = {
		.push = directory_sink_push,
		.flush = directory_sink_flush,
		.accepts_any_batch_size = true,
	};
	static const struct sink_writer_type writer_type = { .reserve = directory_sink_reserve,
							     .write = directory_sink_write,
							     .is_partitioned = true };
	struct exec_context *context = worker->context;
	struct directory_sink *self = arena_alloc(&context->arena, 1, sizeof *self);

	if (!self)
		return fail_no_memory(err);
	*self = (struct directory_sink){
		.op.type = &type,
		.config = *config,
		.header = config->header,
		.file_sizes = arena_alloc_buffer(&context->arena),
		.label = arena_alloc_buffer(&context->arena),
	};
	*out = &self->op;
	TRY(sink_writer_new(&self->writer, &writer_type, &self->op, config->codec, context, err));
	TRY(worker_propagate_error(
		worker, sink_writer_encode_header(self->writer, worker, &self->header), err));
	if (!self->file_sizes || !self->label)
		return fail_no_memory(err);
	return output_committer_open(&self->directory, config->path, config->overwrite,
				     config->is_task_output, context, err);
}
