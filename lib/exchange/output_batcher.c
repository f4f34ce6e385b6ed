/* Assigns drained tuples to partitions, and pushes their payloads downstream as batches. */
#include "exchange/output_batcher.h"

struct partition_emitter {
	struct physical_operator *next;
	uint32_t partitions;
	/* Total tuple count if partitioning by position; 0 if by sort prefix. */
	uint64_t count;
};

int output_batcher_init(struct output_batcher *batcher, struct physical_operator *next,
			struct worker *worker)
{
	*batcher = (struct output_batcher){ .next = next };
	return batch_builder_init(&batcher->builder, worker);
}

int output_batcher_flush(struct output_batcher *batcher, bool last)
{
	struct batch batch = batch_builder_take_batch(&batcher->builder, batcher->partition, last);
	size_t max_bytes = batcher->builder.worker->context->budget.max_record_bytes / 4, first = 0;

	/*
	 * Split a large batch: later steps may copy it many times, and a bucket can be as large as
	 * the maximum record.
	 */
	for (size_t i = 1; i < batch.count && batch_get_extent(&batch).size > max_bytes; i++) {
		if (batch.records[i].end - batch.records[first].start > max_bytes) {
			struct batch part = batch_slice(&batch, first, i);

			TRY(operator_push(batcher->next, batcher->builder.worker, &part));
			first = i;
		}
	}
	batch = batch_slice(&batch, first, batch.count);
	return operator_push(batcher->next, batcher->builder.worker, &batch);
}

constexpr int PREFETCH_DISTANCE = 32;

static int emit_morsel(void *state, struct worker *worker, const struct sorted_tuples *sorted)
{
	const struct partition_emitter *emitter = state;
	uint64_t next_start = 0;
	struct output_batcher batcher;

	TRY(output_batcher_init(&batcher, emitter->next, worker));
	for (size_t i = 0; i < sorted->count; i++) {
		const char *ahead =
			sorted->entries[MIN(i + PREFETCH_DISTANCE, sorted->count - 1)].packed;
		struct shuffle_tuple tuple = tuple_unpack(sorted->entries[i].packed);
		uint64_t position = sorted_get_key_position(sorted, i);

		prefetch_for_copying(ahead);
		prefetch_for_writing(batch_builder_get_cursor(&batcher.builder));
		if (!emitter->count) {
			TRY(output_batcher_set_partition(
				&batcher,
				(uint32_t)fast_range64(tuple.sort_prefix, emitter->partitions)));
		} else if (position >= next_start && !sorted->entries[i].word) {
			TRY(output_batcher_set_partition(
				&batcher,
				get_even_partition(position, emitter->count, emitter->partitions)));
			next_start = get_even_partition_start(batcher.partition + 1, emitter->count,
							      emitter->partitions);
		}
		TRY(batch_builder_add_record(&batcher.builder, tuple_get_payload(tuple)));
	}
	scratch_discard(worker, sorted->packed);
	return output_batcher_flush(&batcher, true);
}

int emit_by_prefix(struct exchange *exchange, bool final, uint32_t partitions,
		   struct physical_operator *next, struct worker_group *workers,
		   struct sherd_error *err)
{
	return exchange_drain(
		exchange, final, emit_morsel,
		&(struct partition_emitter){ .next = next, .partitions = partitions, .count = 0 },
		workers, err);
}

int emit_by_position(struct exchange *exchange, uint32_t partitions, struct physical_operator *next,
		     struct worker_group *workers, struct sherd_error *err)
{
	struct partition_emitter emitter = { .next = next,
					     .partitions = partitions,
					     .count = exchange_count_all_tuples(exchange) };

	return exchange_drain(exchange, true, emit_morsel, &emitter, workers, err);
}
