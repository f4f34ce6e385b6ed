/* The functions of sherd.h that read a dataset's records through a callback. */
#include <inttypes.h>
#include <stdlib.h>

#include "data/udf_adapter.h"
#include "store/dataset.h"

struct sherd_reader {
	struct exec_context context;
	struct worker_group *workers;
	struct store store;
	struct lease lease;
	struct dataset *dataset;
	const char *label;
};

struct visitor_operator {
	struct physical_operator op;
	const struct dialect *dialect;
	sherd_batch_fn *visit;
	void *state;
};

static int open_dataset(struct sherd_reader *self, const char *store, const char *name,
			unsigned threads, struct sherd_error *err)
{
	struct arena *arena = &self->context.arena;
	const char *path = store ? arena_copy_string(arena, slice_from_string(store)) : nullptr;
	struct manifest manifest;

	self->label = arena_printf(arena, "@%s", name);
	if (!self->label || (store && !path))
		return fail_no_memory(err);
	exec_context_init_memory(&self->context, 0, threads);
	TRY(worker_group_new(&self->workers, &self->context, self->context.budget.thread_count,
			     err));
	TRY(store_open(&self->store, path, err));
	TRY(dataset_load(&manifest, &self->store, name, &self->lease, arena, err));
	return dataset_new(&self->dataset, &self->store, &manifest, arena, err);
}

int sherd_reader_open(struct sherd_reader **reader, const char *store, const char *name,
		      unsigned threads, struct sherd_error *err)
{
	int rc;

	*reader = nullptr;
	if (!name)
		return fail_usage(err, "a reader needs a dataset's name");
	*reader = calloc(1, sizeof **reader);
	if (!*reader)
		return fail_no_memory(err);
	rc = open_dataset(*reader, store, name, threads, err);
	if (rc < 0) {
		sherd_reader_close(*reader);
		*reader = nullptr;
	}
	return rc;
}

void sherd_reader_close(struct sherd_reader *reader)
{
	if (!reader)
		return;
	lease_release(&reader->lease);
	worker_group_free(reader->workers);
	arena_release(&reader->context.arena);
	free(reader);
}

uint32_t sherd_reader_partitions(const struct sherd_reader *reader)
{
	return reader->dataset->indexed.source.partitions;
}

struct sherd_bytes sherd_reader_header(const struct sherd_reader *reader)
{
	return make_udf_bytes(reader->dataset->manifest.dialect.header);
}

static int visitor_push(struct physical_operator *op, struct worker *worker, struct batch *batch)
{
	const struct visitor_operator *self = (struct visitor_operator *)op;
	struct sherd_error callback_error = { "" };
	struct sherd_batch udf_batch;

	TRY(make_udf_batch(&udf_batch, batch, self->dialect, worker));
	TRY(operator_enter_ordered(op, worker));
	udf_batch.first = op->record_count;
	op->record_count += batch->count;
	if (batch->count)
		TRY(convert_udf_status(self->visit(self->state, &udf_batch, &callback_error),
				       &callback_error, worker));
	operator_leave_ordered(op, worker, batch);
	return 0;
}

int sherd_reader_read(struct sherd_reader *reader, uint32_t partition, sherd_batch_fn *visit,
		      void *state, struct sherd_error *err)
{
	static const struct operator_type type = { .push = visitor_push };
	const struct indexed_source *source = &reader->dataset->indexed;
	uint32_t count = sherd_reader_partitions(reader);
	bool reads_all = partition == SHERD_ALL_PARTITIONS;
	struct visitor_operator visitor = { .op = { .type = &type },
					    .dialect = &source->source.dialect,
					    .visit = visit,
					    .state = state };

	if (!reads_all && partition >= count)
		return fail_usage(err, "%s has no partition %" PRIu32 ": expected 0 to %" PRIu32,
				  reader->label, partition, count - 1);
	visitor.op.record_count = source->partition_starts[reads_all ? 0 : partition];
	return indexed_source_read(source, visitor.op.record_count,
				   source->partition_starts[reads_all ? count : partition + 1],
				   &visitor.op, reader->workers, err);
}
