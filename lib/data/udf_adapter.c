/* Converts batches and statuses at the boundary with user-defined functions. */
#include "data/udf_adapter.h"

int make_udf_batch(struct sherd_batch *udf_batch, const struct batch *batch,
		   const struct dialect *dialect, struct worker *worker)
{
	struct record_terminator terminator = dialect_get_terminator(dialect);
	struct sherd_bytes *records;
	struct slice text;

	TRY(SCRATCH_ARRAY(worker, records, batch->count));
	TRY(batch_pack(batch, worker, &text));
	*udf_batch = (struct sherd_batch){ .records = records,
					   .count = batch->count,
					   .text = make_udf_bytes(text),
					   .partition = batch->partition };
	for (size_t i = 0; i < batch->count; i++) {
		text.size = batch_get_record(batch, i).size;
		records[i] = make_udf_record(terminator, text);
		text.data += text.size;
	}
	return 0;
}

int convert_udf_status(int result, const struct sherd_error *udf_error, struct worker *worker)
{
	if (result >= 0)
		return 0;
	error_set_message(&worker->error, 0, "%.*s", SHERD_MESSAGE_MAX - 1,
			  udf_error->message[0] ? udf_error->message
						: "user-defined function failed");
	return result < SHERD_CLOSED ? SHERD_FAILED : result;
}
