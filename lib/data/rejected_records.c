/* Reports the first bad record of a batch, or moves all bad records to the worker's buffer. */
#include "data/rejected_records.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#define BAD_RECORDS_HINT "(use --bad-records FILE to skip such records)"

int rejected_records_init(struct rejected_records *rejects, struct worker *worker, size_t count)
{
	rejects->first_index = SIZE_MAX;
	rejects->flags = nullptr;
	if (!worker->context->write_rejects)
		return 0;
	TRY(SCRATCH_ARRAY(worker, rejects->flags, count));
	memset(rejects->flags, 0, count);
	return 0;
}

void reject_record(struct rejected_records *rejects, size_t index, const char *format, ...)
{
	va_list args;

	if (rejects->flags)
		rejects->flags[index] = 1;
	if (index >= rejects->first_index)
		return;
	rejects->first_index = index;
	va_start(args, format);
	(void)vsnprintf(rejects->reason, sizeof rejects->reason, format, args);
	va_end(args);
}

void reject_invalid_utf8(struct slice text, struct rejected_records *rejects, size_t index)
{
	reject_record(rejects, index,
		      "JSON cannot hold \"%.*s\", which is not UTF-8 (--encoding NAME converts the "
		      "input)",
		      EXCERPT(text));
}

static uint64_t get_position_in_morsel(const struct batch *batch, size_t index)
{
	if (!batch->source)
		return UINT64_MAX;
	return batch_get_source_offset(batch, index);
}

static int report_first_rejected(const struct rejected_records *rejects, const struct batch *batch,
				 struct sherd_error *err)
{
	struct slice record = batch_get_record(batch, rejects->first_index);

	if (batch->source && batch->source->name)
		return fail(err, "%s:%" PRIu64 ": %s " BAD_RECORDS_HINT, batch->source->name,
			    batch_count_lines_before(batch, rejects->first_index) + 1,
			    rejects->reason);
	record.size -= record.size && record.data[record.size - 1] == '\n';
	return fail(err, "%s, in the record %.*s " BAD_RECORDS_HINT, rejects->reason,
		    EXCERPT(record));
}

int rejected_records_resolve(struct rejected_records *rejects, struct worker *worker,
			     struct batch *batch)
{
	if (rejects->first_index == SIZE_MAX)
		return 0;
	if (!rejects->flags)
		return report_first_rejected(rejects, batch, &worker->error);
	for (size_t i = rejects->first_index; i < batch->count; i++) {
		struct slice record = batch_get_record(batch, i);
		struct rejected_record_header header = { .position =
								 get_position_in_morsel(batch, i),
							 .size = record.size };

		if (!rejects->flags[i])
			continue;
		TRY(scratch_ensure_available(worker, worker->rejected_records.size + record.size));
		TRY(buffer_append(&worker->rejected_records, &header, sizeof header,
				  &worker->error));
		TRY(buffer_append(&worker->rejected_records, record.data, record.size,
				  &worker->error));
	}
	batch_drop_records(batch, rejects->flags);
	return 1;
}

int ignore_bad_records(void *, struct worker *)
{
	return 0;
}

int read_valid_records(read_batch_fn *read_batch, void *state, struct worker *worker,
		       struct batch *batch)
{
	struct buffer_stack_node **mark = scratch_mark(worker);
	struct rejected_records rejects;
	int rc;

	do {
		scratch_rewind(worker, mark);
		TRY(rejected_records_init(&rejects, worker, batch->count));
		TRY(read_batch(state, worker, batch, &rejects));
		rc = rejected_records_resolve(&rejects, worker, batch);
	} while (rc > 0);
	return rc;
}
