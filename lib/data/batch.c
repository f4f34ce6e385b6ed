/* Slicing, packing and filtering of batches, and the batch builder. */
#include "data/batch.h"

struct batch batch_slice(const struct batch *batch, size_t first, size_t end)
{
	struct batch slice = *batch;

	if (first) {
		slice.records += first;
		slice.source_spans = batch->source_spans ? batch->source_spans + first : nullptr;
	}
	slice.count = end - first;
	slice.backing_buffer = end == batch->count ? batch->backing_buffer : nullptr;
	slice.is_last = batch->is_last && end == batch->count;
	return slice;
}

uint64_t batch_count_lines_before(const struct batch *batch, size_t index)
{
	const struct batch_source *source = batch->source;

	return source->chunk.line +
	       count_lines(source->dialect,
			   (struct slice){ source->data, batch_get_source_offset(batch, index) });
}

bool batch_is_unmodified(const struct batch *batch)
{
	const struct batch_source *source = batch->source;

	return source && source->is_self_contained &&
	       (batch->data == source->data || batch->is_normalized) &&
	       batch->count == source->chunk.record_count;
}

bool batch_is_rereadable(const struct batch *batch)
{
	return batch_is_unmodified(batch) && batch->source->is_rereadable &&
	       !batch->source->chunk.appended_bytes;
}

size_t batch_count_bytes(const struct batch *batch)
{
	uint32_t bytes = 0;

	for (size_t i = 0; i < batch->count; i++)
		bytes += batch->records[i].end - batch->records[i].start;
	return bytes;
}

int batch_pack(const struct batch *batch, struct worker *worker, struct slice *packed)
{
	size_t size = batch_count_bytes(batch);
	char *to;

	*packed = batch_get_extent(batch);
	if (packed->size == size)
		return 0;
	TRY(scratch_alloc(worker, size, &to));
	*packed = (struct slice){ to, size };
	for (size_t i = 0; i < batch->count; i++) {
		struct slice record = batch_get_record(batch, i);

		to = copy_padded(to, record.data, record.size);
	}
	return 0;
}

static size_t drop_spans(struct span *spans, size_t count, const uint8_t *drop_flags)
{
	size_t kept_count = 0;

	for (size_t i = 0; i < count; i++) {
		spans[kept_count] = spans[i];
		kept_count += !drop_flags[i];
	}
	return kept_count;
}

void batch_drop_records(struct batch *batch, const uint8_t *drop_flags)
{
	if (batch->source_spans)
		drop_spans(batch->source_spans, batch->count, drop_flags);
	batch->has_gaps = true;
	batch->count = drop_spans(batch->records, batch->count, drop_flags);
}

int batch_builder_init(struct batch_builder *builder, struct worker *worker)
{
	builder->worker = worker;
	TRY(scratch_alloc_buffer(worker, 0, &builder->bytes));
	return scratch_alloc_buffer(worker, 0, &builder->spans);
}

struct batch batch_builder_take_batch(struct batch_builder *builder, uint32_t partition,
				      bool is_last)
{
	struct batch batch = {
		.data = builder->bytes->data,
		.records = BUFFER_ITEMS(builder->spans, struct span),
		.count = batch_builder_count_records(builder),
		.partition = partition,
		.is_last = is_last,
		.backing_buffer = builder->bytes,
	};

	builder->bytes->size = builder->spans->size = 0;
	return batch;
}

void batch_replace_records(struct batch *batch, struct batch_builder *builder)
{
	struct batch built = batch_builder_take_batch(builder, batch->partition, batch->is_last);

	built.source = batch->source;
	built.source_spans = batch->source_spans ? batch->source_spans : batch->records;
	*batch = built;
}
