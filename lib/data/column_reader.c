/* Extracts columns from a batch, parses numbers, and tracks which fields occur in the input. */
#include "data/column_reader.h"

#include <stdio.h>

#include "data/field_tokenizer.h"

constexpr int SUGGESTION_BYTES_MAX = 128;

int column_reader_add(struct column_reader *column_reader, const struct field *field,
		      enum column_type type, const struct column_ref **ref, struct sherd_error *err)
{
	/*
	 * Columns added in ascending order skip the duplicate search, which keeps wide tables
	 * linear.
	 */
	bool is_new = field->kind == FIELD_COLUMN && field->column >= column_reader->column_bound;
	struct column_ref **link = is_new && column_reader->last_ref
					   ? &column_reader->last_ref->next
					   : &column_reader->refs;

	while (*link && strcmp((*link)->field.canonical, field->canonical) != 0)
		link = &(*link)->next;
	column_reader->column_bound = is_new ? field->column + 1 : column_reader->column_bound;
	if (!*link) {
		*link = arena_alloc(column_reader->arena, 1, sizeof **link);
		if (!*link)
			return fail_no_memory(err);
		if (field->depth && !((*link)->suggestion = arena_alloc(column_reader->arena,
									SUGGESTION_BYTES_MAX, 1)))
			return fail_no_memory(err);
		(*link)->field = *field;
		(*link)->column_index = column_reader->count++;
		column_reader->last_ref = *link;
	}
	(*link)->type = MAX((*link)->type, type);
	*ref = *link;
	return 0;
}

int column_reader_add_by_name(struct column_reader *column_reader, struct slice text,
			      enum column_type type, const struct column_ref **ref,
			      struct sherd_error *err)
{
	struct field field;

	TRY(field_bind(&field, text, column_reader->dialect, column_reader->arena, err));
	return column_reader_add(column_reader, &field, type, ref, err);
}

int column_reader_add_or_record(struct column_reader *column_reader, const char *text,
				const struct column_ref **ref, struct sherd_error *err)
{
	struct field record = make_record_field();

	return text ? column_reader_add_by_name(column_reader, slice_from_string(text), COLUMN_TEXT,
						ref, err)
		    : column_reader_add(column_reader, &record, COLUMN_TEXT, ref, err);
}

static void read_byte_ranges(const struct dialect *dialect, const struct field *field,
			     struct batch batch, struct value *values)
{
	struct record_terminator terminator = dialect_get_terminator(dialect);

	for (size_t i = 0; i < batch.count; i++) {
		struct slice record = batch_get_record(&batch, i);

		values[i] = (struct value){ .data = record.data,
					    .size = get_content_size(terminator, record.data,
								     (uint32_t)record.size),
					    .kind = VALUE_TEXT };
	}
	for (size_t i = 0; i < batch.count && field->kind != FIELD_RECORD; i++)
		values[i] =
			field->kind == FIELD_BYTES && field->start < values[i].size
				? make_text_value(values[i].data + field->start,
						  values[i].data + MIN(values[i].size, field->end))
				: make_null_value();
}

static bool is_seen_by(const atomic_uint_fast64_t *first_seen, uint64_t sequence_number)
{
	uint64_t first = *first_seen;

	return first && first <= sequence_number;
}

static void update_first_seen(atomic_uint_fast64_t *first_seen, uint64_t sequence_number)
{
	for (uint_fast64_t first = *first_seen; !first || first > sequence_number;)
		if (atomic_compare_exchange_weak(first_seen, &first, sequence_number))
			break;
}

/* State of one FIELD_PATH column while a batch is read. */
struct path_column {
	struct column_ref *ref;
	struct value *values;
	const struct json_query *queries, *queries_end;
	bool is_found;
};

/* All FIELD_PATH columns of a column reader. One pass over a record evaluates them together. */
struct path_reader {
	struct json json;
	struct path_column *columns;
	struct json_query **queries;
	size_t column_count, query_count;
};

static int init_path_reader(struct path_reader *reader, const struct column_reader *column_reader,
			    const struct column *columns, struct worker *worker)
{
	struct json_query *queries;
	size_t query_capacity = 0;

	*reader = (struct path_reader){};
	for (const struct column_ref *ref = column_reader->refs; ref; ref = ref->next)
		query_capacity += field_count_queries(&ref->field);
	TRY(SCRATCH_ARRAY(worker, reader->columns, column_reader->count));
	TRY(SCRATCH_ARRAY(worker, queries, query_capacity));
	TRY(scratch_alloc(worker, query_capacity * sizeof(void *), (void *)&reader->queries));
	for (struct column_ref *ref = column_reader->refs; ref; ref = ref->next) {
		size_t count = field_count_queries(&ref->field);

		if (ref->field.kind != FIELD_PATH)
			continue;
		reader->columns[reader->column_count++] =
			(struct path_column){ .ref = ref,
					      .values = columns[ref->column_index].values,
					      .queries = queries,
					      .queries_end = queries + count };
		for (size_t i = 0; i < count; i++) {
			*queries = field_make_query(&ref->field, i);
			reader->queries[reader->query_count++] = queries++;
		}
	}
	return 0;
}

static void store_path_value(const struct column_reader *column_reader, struct path_column *column,
			     size_t index, struct rejected_records *rejects)
{
	const struct json_query *query = column->queries;

	while (!query->is_found) {
		if (++query == column->queries_end) {
			column->values[index] = make_null_value();
			return;
		}
	}
	column->is_found = true;
	column->values[index] = query->value;
	if (UNLIKELY(query->has_lone_surrogate) && column_reader->rejects_lone_surrogates)
		reject_record(
			rejects, index,
			"field \"%.*s\" has a lone surrogate escape, which UTF-8 cannot encode; "
			"only jsonl output can hold it",
			EXCERPT(column->ref->field.label));
}

static int read_json_paths(const struct column_reader *column_reader, struct worker *worker,
			   const struct batch *batch, const struct column *columns,
			   struct rejected_records *rejects)
{
	struct path_reader reader;

	TRY(init_path_reader(&reader, column_reader, columns, worker));
	TRY(json_init(&reader.json, worker, batch_get_extent(batch)));
	for (size_t i = 0; i < batch->count; i++) {
		json_start(&reader.json, batch_get_record(batch, i));
		json_run_queries(&reader.json, reader.queries, reader.query_count);
		if (UNLIKELY(reader.json.error_message))
			reject_record(rejects, i, "broken JSON: %s", reader.json.error_message);
		for (size_t c = 0; c < reader.column_count; c++)
			store_path_value(column_reader, &reader.columns[c], i, rejects);
	}
	for (size_t c = 0; c < reader.column_count; c++) {
		struct column_ref *ref = reader.columns[c].ref;

		if (reader.columns[c].is_found)
			update_first_seen(&ref->first_seen, worker->sequence_number);
		if (!ref->first_seen && ref->suggestion && batch->count &&
		    !atomic_exchange(&ref->is_suggestion_searched, true))
			TRY(field_suggest_path(&ref->field, worker, batch_get_record(batch, 0),
					       ref->suggestion, SUGGESTION_BYTES_MAX));
	}
	return 0;
}

static void reject_number(const struct column_ref *ref, struct value value, const char *problem,
			  struct rejected_records *rejects, size_t index)
{
	reject_record(rejects, index, "field \"%.*s\" %s: \"%.*s\"", EXCERPT(ref->field.label),
		      problem, EXCERPT(value));
}

static bool has_decimal_comma(struct value value)
{
	struct decimal number;

	decimal_parse_general(value_to_slice(value), MARK_COMMA, &number);
	return number.kind == DECIMAL_VALID;
}

static bool fits_integer_type(enum column_type type, const struct decimal *number)
{
	int64_t integer;

	return decimal_to_integer(number, &integer) &&
	       (type == COLUMN_INT64 || integer == (int32_t)integer);
}

int column_parse_numbers(const struct column_ref *ref, enum decimal_mark mark,
			 struct worker *worker, struct column *column, size_t count,
			 struct rejected_records *rejects)
{
	const struct value *values = column->values;
	enum column_type type = ref->type;
	struct decimal *numbers;

	TRY(SCRATCH_ARRAY(worker, numbers, count));
	column->numbers = numbers;
	for (size_t i = 0; i < count; i++) {
		struct decimal *number = &numbers[i];
		struct value value = values[i];

		/* Up to eight digits fit every numeric type, so they need no range check. */
		if (LIKELY(decimal_parse_digits(value_to_slice(value), number)))
			continue;
		decimal_parse_general(value_to_slice(value),
				      value.kind == VALUE_LITERAL ? MARK_POINT : mark, number);
		if (number->kind == DECIMAL_VALID) {
			if (UNLIKELY(type >= COLUMN_INT64) && !fits_integer_type(type, number))
				reject_number(ref, value,
					      type == COLUMN_INT32 ? "is not an int"
								   : "is not a long",
					      rejects, i);
		} else if (number->kind == DECIMAL_TOO_LONG && type >= COLUMN_NUMBER) {
			reject_number(ref, value,
				      "has more than 38 digits, or an exponent outside -999 to 999",
				      rejects, i);
		} else if (number->kind == DECIMAL_NOT_NUMERIC && type >= COLUMN_NUMBER) {
			reject_number(ref, value,
				      mark == MARK_POINT && has_decimal_comma(value)
					      ? "is not a number without --decimal-comma"
					      : "is not a number",
				      rejects, i);
		}
	}
	return 0;
}

static void update_field_seen(struct column_ref *ref, const struct value *values, size_t count,
			      uint64_t sequence_number)
{
	for (size_t i = 0; i < count && !is_seen_by(&ref->first_seen, sequence_number); i++)
		if (values[i].kind != VALUE_NULL)
			update_first_seen(&ref->first_seen, sequence_number);
}

bool column_reader_parses_json(const struct column_reader *column_reader)
{
	for (const struct column_ref *ref = column_reader->refs; ref; ref = ref->next)
		if (ref->field.kind == FIELD_PATH)
			return true;
	return false;
}

int column_reader_read(struct column_reader *column_reader, struct worker *worker,
		       const struct batch *batch, struct column **out,
		       struct rejected_records *rejects)
{
	const struct dialect *dialect = column_reader->dialect;
	struct column_request *requests;
	struct column *columns;
	struct value *all_values;
	size_t request_count = 0;

	TRY(SCRATCH_ARRAY(worker, columns, column_reader->count));
	TRY(SCRATCH_ARRAY(worker, requests, column_reader->count));
	TRY(SCRATCH_ARRAY(worker, all_values, column_reader->count * batch->count));
	*out = columns;
	for (struct column_ref *ref = column_reader->refs; ref; ref = ref->next) {
		struct value *values = all_values + ref->column_index * batch->count;

		columns[ref->column_index] = (struct column){ .values = values };
		if (ref->field.kind == FIELD_COLUMN) {
			requests[request_count++] =
				(struct column_request){ .column = ref->field.column,
							 .values = values };
		} else if (ref->field.kind != FIELD_PATH) {
			read_byte_ranges(dialect, &ref->field, *batch, values);
		}
	}
	if (column_reader_parses_json(column_reader))
		TRY(read_json_paths(column_reader, worker, batch, columns, rejects));
	if (request_count)
		TRY(field_tokenizer_extract_columns(dialect, batch, requests, request_count, worker,
						    rejects));
	for (struct column_ref *ref = column_reader->refs; ref; ref = ref->next) {
		update_field_seen(ref, columns[ref->column_index].values, batch->count,
				  worker->sequence_number);
		if (ref->type != COLUMN_TEXT)
			TRY(column_parse_numbers(ref, dialect->decimal_mark, worker,
						 &columns[ref->column_index], batch->count,
						 rejects));
	}
	if (batch->count && rejects->first_index == SIZE_MAX)
		update_first_seen(&column_reader->first_nonempty, worker->sequence_number);
	return 0;
}

struct read_context {
	struct column_reader *column_reader;
	struct column **columns;
};

static int read_columns_callback(void *state, struct worker *worker, const struct batch *batch,
				 struct rejected_records *rejects)
{
	const struct read_context *context = state;

	return column_reader_read(context->column_reader, worker, batch, context->columns, rejects);
}

int column_reader_read_valid(struct column_reader *column_reader, struct worker *worker,
			     struct batch *batch, struct column **columns)
{
	return read_valid_records(
		read_columns_callback,
		&(struct read_context){ .column_reader = column_reader, .columns = columns },
		worker, batch);
}

static uint64_t get_seen_bit(const struct column_ref *ref)
{
	return (uint64_t)2 << MIN(ref->column_index, 62);
}

uint64_t column_reader_save_seen_mask(const struct column_reader *column_reader)
{
	uint64_t seen_mask = column_reader->first_nonempty != 0;

	for (const struct column_ref *ref = column_reader->refs; ref; ref = ref->next)
		seen_mask |= ref->first_seen ? get_seen_bit(ref) : 0;
	return seen_mask;
}

void column_reader_restore_seen_mask(struct column_reader *column_reader, uint64_t seen_mask)
{
	/* Sequence number 1 precedes every morsel of this run. */
	column_reader->first_nonempty = seen_mask & 1;
	for (struct column_ref *ref = column_reader->refs; ref; ref = ref->next)
		ref->first_seen = (seen_mask & get_seen_bit(ref)) != 0;
}

static const char *get_suggestion(const struct column_ref *ref)
{
	return !ref->first_seen && ref->suggestion ? ref->suggestion : "";
}

int column_reader_save_suggestions(const struct column_reader *column_reader,
				   struct slice *suggestions, struct sherd_error *err)
{
	size_t total_length = 0;
	char *to;

	for (const struct column_ref *ref = column_reader->refs; ref; ref = ref->next)
		total_length += strlen(get_suggestion(ref));
	*suggestions = slice_from_string("");
	if (!total_length)
		return 0;
	to = arena_alloc(column_reader->arena, total_length + column_reader->count, 1);
	if (!to)
		return fail_no_memory(err);
	*suggestions = (struct slice){ to, total_length + column_reader->count };
	for (const struct column_ref *ref = column_reader->refs; ref; ref = ref->next)
		to = stpcpy(to, get_suggestion(ref)) + 1;
	return 0;
}

void column_reader_restore_suggestions(struct column_reader *column_reader,
				       struct slice suggestions)
{
	for (struct column_ref *ref = column_reader->refs; ref && suggestions.size;
	     ref = ref->next) {
		size_t size = strnlen(suggestions.data, suggestions.size);

		if (ref->suggestion)
			(void)snprintf(ref->suggestion, SUGGESTION_BYTES_MAX, "%.*s", (int)size,
				       suggestions.data);
		ref->is_suggestion_searched = true;
		suggestions = slice_skip(suggestions, MIN(size + 1, suggestions.size));
	}
}

bool column_reader_has_unseen_field(const struct column_reader *column_reader,
				    uint64_t sequence_number)
{
	for (const struct column_ref *ref = column_reader->refs; ref; ref = ref->next)
		if (!is_seen_by(&ref->first_seen, sequence_number))
			return is_seen_by(&column_reader->first_nonempty, sequence_number);
	return false;
}

int column_reader_check_fields_seen(const struct column_reader *column_reader,
				    struct sherd_error *err)
{
	for (const struct column_ref *ref = column_reader->refs;
	     ref && column_reader->first_nonempty; ref = ref->next)
		if (*get_suggestion(ref))
			return fail(err, "no record has the field \"%.*s\" (did you mean \"%s\"?)",
				    EXCERPT(ref->field.label), ref->suggestion);
		else if (!ref->first_seen)
			return fail(err, "no record has the field \"%.*s\"",
				    EXCERPT(ref->field.label));
	return 0;
}
