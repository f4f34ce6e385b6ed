/* map with a callback: replaces each batch with the records that the callback emits. */
#include "connector/text/json_validation.h"
#include "data/row_writer.h"
#include "data/udf_adapter.h"
#include "plan/physical_plan.h"

struct map_udf {
	struct physical_operator op;
	const struct step_functions *functions;
	const struct dialect *input_dialect;
	struct dialect output_dialect;
};

struct sherd_emitter {
	const struct map_udf *map;
	struct batch_builder builder;
	uint32_t partition;
	int status; /* The first error; later sherd_emit() calls then do nothing. */
};

/* Fails unless each record parses as exactly one record, as a dataset's index requires. */
static int validate_emitted_records(const struct dialect *dialect, const struct batch *batch,
				    struct worker *worker)
{
	struct slice bytes = batch_get_extent(batch);
	const struct syntax_error *syntax_errors;
	struct record_scanner scanner;
	size_t valid_count;

	TRY(record_scanner_init(&scanner, worker, dialect, 0));
	TRY(record_scanner_scan(&scanner, worker, bytes, bytes.size, true));
	TRY(json_validate_records(&scanner, worker, bytes.data));
	syntax_errors = BUFFER_ITEMS(scanner.errors, struct syntax_error);
	valid_count = scanner.errors->size ? syntax_errors[0].record
					   : BUFFER_COUNT(scanner.spans, struct span);
	for (size_t i = 0; i < batch->count; i++)
		if (i == valid_count ||
		    BUFFER_ITEMS(scanner.spans, struct span)[i].end != batch->records[i].end)
			return fail(&worker->error,
				    "the map function emitted \"%.*s\", which is not one %s record",
				    EXCERPT(make_udf_record(dialect_get_terminator(dialect),
							    batch_get_record(batch, i))),
				    get_format_name(dialect->format));
	return 0;
}

static int emitter_flush(struct sherd_emitter *emitter, bool is_last)
{
	struct worker *worker = emitter->builder.worker;
	struct buffer_stack_node **mark = scratch_mark(worker);
	struct batch batch =
		batch_builder_take_batch(&emitter->builder, emitter->partition, is_last);

	TRY(worker_check_aborted(worker));
	TRY(validate_emitted_records(&emitter->map->output_dialect, &batch, worker));
	scratch_rewind(worker, mark);
	return operator_push(emitter->map->op.next, worker, &batch);
}

static int emitter_add_record(struct sherd_emitter *emitter, const char *record, size_t size)
{
	const struct dialect *output_dialect = &emitter->map->output_dialect;
	size_t terminator_size = dialect_get_terminator(output_dialect).size;
	struct batch_builder *builder = &emitter->builder;
	char *end;

	if (size > builder->worker->context->budget.max_record_bytes)
		return fail(&builder->worker->error,
			    "the map function emitted a record of %zu bytes: the maximum is an "
			    "eighth of --memory, up to 256M",
			    size);
	if (builder->bytes->size >= BATCH_BYTES || builder->spans->size >= BATCH_BYTES)
		TRY(emitter_flush(emitter, false));
	TRY(batch_builder_reserve(builder, 1, size + terminator_size));
	/* batch_builder_add_record() needs BUFFER_PADDING after `record`, which has none. */
	end = size ? mempcpy(batch_builder_get_cursor(builder), record, size)
		   : batch_builder_get_cursor(builder);
	for (size_t i = 0; i < terminator_size; i++)
		*end++ = output_dialect->record_end.data[i];
	batch_builder_end_record(builder, end);
	return 0;
}

int sherd_emit(struct sherd_emitter *emitter, const void *record, size_t size)
{
	if (emitter->status == 0)
		emitter->status = emitter_add_record(emitter, record, size);
	return emitter->status < SHERD_CLOSED ? SHERD_CLOSED : emitter->status;
}

static int map_udf_push(struct physical_operator *op, struct worker *worker, struct batch *batch)
{
	const struct map_udf *self = (struct map_udf *)op;
	struct sherd_emitter emitter = { .map = self, .partition = batch->partition };
	struct sherd_error udf_error = { "" };
	struct sherd_batch udf_batch;
	int result = 0;

	TRY(make_udf_batch(&udf_batch, batch, self->input_dialect, worker));
	TRY(operator_number_records(op, worker, batch, &udf_batch.first));
	TRY(batch_builder_init(&emitter.builder, worker));
	if (batch->count)
		result = self->functions->map.call(self->functions->map.state, &udf_batch, &emitter,
						   &udf_error);
	TRY(emitter.status);
	TRY(convert_udf_status(result, &udf_error, worker));
	return emitter_flush(&emitter, batch->is_last);
}

static int bind_field_names(struct map_udf *self, const struct logical_node *node,
			    const char *fields, struct sherd_error *err)
{
	struct slice list = slice_from_string(fields), item;
	struct row_writer_config config = { .input_dialect = self->input_dialect,
					    .format = self->output_dialect.format,
					    .has_header = true };
	struct row_writer writer;

	config.names = arena_alloc(node_get_arena(node), list.size + 1, sizeof *config.names);
	if (!config.names)
		return fail_no_memory(err);
	while (consume_list_item(&list, &item))
		TRY(unquote_name(&config.names[config.column_count++], item, node_get_arena(node),
				 err));
	TRY(row_writer_init(&writer, &config, node_get_worker(node), err));
	self->output_dialect = writer.dialect;
	return 0;
}

static const struct option_spec fields_option = {
	.info = { .name = "fields",
		  .letter = 'f',
		  .value_name = "FIELD,...",
		  .help = "the names of the output fields" },
	.kind = OPTION_FIELD_LIST,
};

static int map_udf_bind(struct logical_node *node, struct sherd_error *err)
{
	static const struct operator_type type = { .push = map_udf_push };
	const char *fields = get_option_string(&node->step->options, &fields_option);
	const struct dialect *input_dialect = node->input_schema;
	struct map_udf *self = node->state = node_new_operator(node, sizeof *self, &type);
	struct dialect *output_dialect;

	if (!self)
		return fail_no_memory(err);
	self->op.needs_record_numbers = true;
	self->functions = &node->step->functions;
	self->input_dialect = input_dialect;
	node->schema = output_dialect = &self->output_dialect;
	*output_dialect = make_dialect(node_get_output_format(node));
	output_dialect->decimal_mark = input_dialect->decimal_mark;
	if (fields)
		return bind_field_names(self, node, fields, err);
	if (is_table(output_dialect) && output_dialect->format != input_dialect->format)
		return fail_usage(err, "a map function that makes %s of %s needs \"fields\"",
				  get_format_name(output_dialect->format),
				  get_format_name(input_dialect->format));
	if (is_table(output_dialect)) {
		*output_dialect = *input_dialect;
		output_dialect->record_end = slice_from_string("\n");
	} else if (output_dialect->format == input_dialect->format &&
		   !has_option(&node->step->options, &to_option)) {
		output_dialect->separator = input_dialect->separator;
		output_dialect->record_end = input_dialect->record_end;
		output_dialect->record_size = input_dialect->record_size;
	}
	return 0;
}

const struct step_type map_udf_step = {
	.info.name = "map",
	.options = OPTION_SPECS(&to_option, &fields_option),
	.changes_schema = true,
	.bind = map_udf_bind,
	.derive_properties = preserve_partitions,
	.lower = lower_to_operator,
};
