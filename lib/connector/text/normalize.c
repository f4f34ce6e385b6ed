/* Copies records without initial spaces, trailing separators or excluded ranges. */
#include "connector/text/normalize.h"

#include "data/field_tokenizer.h"

static int copy_fields(struct batch_builder *builder, struct field_tokenizer *tokenizer,
		       struct slice record, unsigned skips)
{
	const struct dialect *dialect = tokenizer->dialect;
	const struct value *last;
	size_t count;
	char *output = batch_builder_get_cursor(builder);

	TRY(field_tokenizer_split_raw(tokenizer, record));
	count = tokenizer->count;
	last = &tokenizer->values[count - 1];
	if (skips & SKIP_TRAILING_SEPARATOR && count == (size_t)dialect->column_count + 1 &&
	    !last->size)
		count--;
	for (size_t i = 0; i < count; i++) {
		*output = (char)dialect->separator;
		output = copy_padded(output + (i > 0), tokenizer->values[i].data,
				     tokenizer->values[i].size);
	}
	record = slice_skip(record, (size_t)(last->data + last->size - record.data));
	batch_builder_end_record(builder, copy_padded(output, record.data, record.size));
	return 0;
}

int normalize_batch(struct batch *batch, const struct dialect *dialect, unsigned skips,
		    struct worker *worker)
{
	struct field_tokenizer tokenizer;
	struct batch_builder builder;

	TRY(batch_builder_init(&builder, worker));
	TRY(batch_builder_reserve(&builder, batch->count, batch_count_bytes(batch)));
	TRY(field_tokenizer_init(&tokenizer, dialect, worker));
	tokenizer.skips_spaces = skips & SKIP_INITIAL_SPACES;
	for (size_t i = 0; i < batch->count; i++)
		TRY(skips & SKIPS_WITHIN_RECORDS
			    ? copy_fields(&builder, &tokenizer, batch_get_record(batch, i), skips)
			    : batch_builder_add_record(&builder, batch_get_record(batch, i)));
	batch_replace_records(batch, &builder);
	batch->is_normalized = true;
	return 0;
}
