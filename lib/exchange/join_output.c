/* Emits a join's output rows, and collects its unmatched right tuples. */
#include "exchange/join_output.h"

int join_output_init(struct join_output *output, struct hash_join *self,
		     struct physical_operator *next, struct worker *worker)
{
	output->join = self;
	TRY(scratch_alloc_buffer(worker, 0, &output->ordinals));
	return output_batcher_init(&output->batcher, next, worker);
}

int join_output_flush(struct join_output *output, bool last)
{
	struct worker *worker = output->batcher.builder.worker;
	struct buffer_stack_node **mark = scratch_mark(worker);
	struct batch batch;
	struct shuffle_tuple *tuples;

	if (output->batcher.next)
		return output_batcher_flush(&output->batcher, last);
	batch = batch_builder_take_batch(&output->batcher.builder, 0, last);
	TRY(SCRATCH_ARRAY(worker, tuples, batch.count));
	for (size_t i = 0; i < batch.count; i++)
		tuples[i] = make_tuple(BUFFER_ITEMS(output->ordinals, uint64_t)[i],
				       make_null_value(), batch_get_record(&batch, i));
	output->ordinals->size = 0;
	TRY(exchange_push(output->join->order_restore_exchange, worker, tuples, batch.count, last));
	scratch_rewind(worker, mark);
	return 0;
}

int collect_unmatched(struct buffer *unmatched, const char *packed, struct worker *worker)
{
	struct shuffle_tuple right = tuple_unpack(packed);
	struct shuffle_tuple tuple =
		make_tuple(right.tag, make_null_value(), tuple_get_payload(right));

	return right.tag ? scratch_append(worker, unmatched, &tuple, sizeof tuple) : 0;
}

int push_unmatched(struct hash_join *self, struct buffer *unmatched, bool last,
		   struct worker *worker)
{
	size_t count = BUFFER_COUNT(unmatched, struct shuffle_tuple);

	unmatched->size = 0;
	return exchange_push(self->unmatched, worker, BUFFER_ITEMS(unmatched, struct shuffle_tuple),
			     count, last);
}
