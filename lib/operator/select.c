/* select: builds records from some or all of the input fields, in any format. */
#include "data/field_tokenizer.h"
#include "data/row_writer.h"
#include "plan/physical_plan.h"

struct select {
	struct physical_operator op;
	struct column_reader column_reader;
	const struct column_ref **column_refs; /* nullptr if all fields are selected. */
	uint32_t field_count;
	bool pads_rows; /* True if the input's records vary in width and the output's must not. */
	struct row_writer_config row_config;
	struct row_writer writer;
};

static int build_selected_fields(struct select *self, struct batch_builder *builder,
				 const struct batch *batch, struct rejected_records *rejects)
{
	struct column *columns;
	struct value *values;

	TRY(column_reader_read(&self->column_reader, builder->worker, batch, &columns, rejects));
	TRY(SCRATCH_ARRAY(builder->worker, values, self->field_count));
	for (size_t i = 0; i < batch->count; i++) {
		for (uint32_t f = 0; f < self->field_count; f++)
			values[f] = columns[self->column_refs[f]->column_index].values[i];
		TRY(row_writer_build_row(&self->writer, builder, values, self->field_count, rejects,
					 i));
	}
	return 0;
}

static int build_all_fields(const struct select *self, struct batch_builder *builder,
			    const struct batch *batch, struct rejected_records *rejects)
{
	struct field_tokenizer tokenizer;

	TRY(field_tokenizer_init(&tokenizer, self->column_reader.dialect, builder->worker));
	for (size_t i = 0; i < batch->count; i++) {
		TRY(field_tokenizer_split(&tokenizer, batch_get_record(batch, i)));
		if (self->pads_rows)
			TRY(field_tokenizer_pad(&tokenizer, self->writer.dialect.column_count));
		if (check_field_count(tokenizer.dialect, tokenizer.count, rejects, i))
			TRY(row_writer_build_row(&self->writer, builder, tokenizer.values,
						 tokenizer.count, rejects, i));
	}
	return 0;
}

struct build_state {
	struct select *select;
	struct batch_builder builder;
};

static int build_batch(void *state, struct worker *worker, const struct batch *batch,
		       struct rejected_records *rejects)
{
	struct build_state *build_state = state;

	TRY(batch_builder_init(&build_state->builder, worker));
	return build_state->select->column_refs
		       ? build_selected_fields(build_state->select, &build_state->builder, batch,
					       rejects)
		       : build_all_fields(build_state->select, &build_state->builder, batch,
					  rejects);
}

static int select_push(struct physical_operator *op, struct worker *worker, struct batch *batch)
{
	struct build_state build_state = { .select = (struct select *)op };

	TRY(read_valid_records(build_batch, &build_state, worker, batch));
	if (batch->backing_buffer)
		scratch_discard(worker, batch->backing_buffer);
	batch_replace_records(batch, &build_state.builder);
	return operator_push(op->next, worker, batch);
}

static int bind_selected_fields(struct select *self, const char *fields,
				struct row_writer_config *row_config, struct sherd_error *err)
{
	struct slice list = slice_from_string(fields), item;

	self->column_refs = arena_alloc(self->column_reader.arena, list.size + 1, sizeof(void *));
	row_config->names =
		arena_alloc(self->column_reader.arena, list.size + 1, sizeof *row_config->names);
	if (!self->column_refs || !row_config->names)
		return fail_no_memory(err);
	for (; consume_list_item(&list, &item); self->field_count++) {
		TRY(column_reader_add_by_name(&self->column_reader, item, COLUMN_TEXT,
					      &self->column_refs[self->field_count], err));
		row_config->names[self->field_count] =
			self->column_refs[self->field_count]->field.name;
	}
	row_config->column_count = self->field_count;
	self->op.column_reader = &self->column_reader;
	return 0;
}

struct width_scan {
	struct physical_operator op;
	const struct dialect *dialect;
	uint32_t max_width;
};

static int width_scan_push(struct physical_operator *op, struct worker *worker, struct batch *batch)
{
	struct width_scan *scan = (struct width_scan *)op;
	struct field_tokenizer tokenizer;
	size_t max_width = 1;

	TRY(field_tokenizer_init(&tokenizer, scan->dialect, worker));
	for (size_t i = 0; i < batch->count; i++) {
		TRY(field_tokenizer_split_raw(&tokenizer, batch_get_record(batch, i)));
		max_width = MAX(max_width, tokenizer.count);
	}
	if (max_width > COLUMNS_MAX)
		return fail(&worker->error, "a table may have at most 100,000 columns");
	TRY(operator_enter_ordered(op, worker));
	scan->max_width = MAX(scan->max_width, (uint32_t)max_width);
	operator_leave_ordered(op, worker, batch);
	return 0;
}

/* A csv header needs the column count, which for lines takes a pass over all records. */
static int compute_column_count(void *state, struct indexed_source *input, struct buffer *value,
				struct sherd_error *err)
{
	static const struct operator_type type = { .push = width_scan_push };
	const struct logical_node *node = state;
	struct width_scan scan = { .op.type = &type, .dialect = node->input_schema };

	TRY(indexed_source_read(input, input->partition_starts[0],
				input->partition_starts[input->source.partitions], &scan.op,
				node->workers, err));
	return buffer_append(value, &scan.max_width, sizeof scan.max_width, err);
}

static int apply_column_count(void *state, struct indexed_source *, struct buffer *value,
			      struct sherd_error *err)
{
	struct logical_node *node = state;
	struct select *self = node->state;

	self->row_config.column_count = *BUFFER_ITEMS(value, uint32_t);
	TRY(row_writer_init(&self->writer, &self->row_config, node_get_worker(node), err));
	self->op.bytes_per_record = row_writer_estimate_overhead(node->schema);
	return 0;
}

static const struct option_spec fields_option = {
	.info = { .name = "fields",
		  .letter = 'f',
		  .value_name = "FIELD,...",
		  .help = "in this order (default: all)" },
	.kind = OPTION_FIELD_LIST,
};

static int select_bind(struct logical_node *node, struct sherd_error *err)
{
	static const struct operator_type type = { .push = select_push };
	const char *fields = get_option_string(&node->step->options, &fields_option);
	const struct dialect *input = node->input_schema;
	enum format format = node_get_output_format(node);
	struct select *self;

	node->state = nullptr;
	/* JSON records that keep all of their fields need no operator. */
	if (!fields && input->format == FORMAT_JSONL)
		return format == FORMAT_JSONL
			       ? 0
			       : fail_usage(err,
					    "JSON needs select -f FIELD,... to become a table");
	self = node->state = node_new_operator(node, sizeof *self, &type);
	if (!self)
		return fail_no_memory(err);
	self->row_config = (struct row_writer_config){ .input_dialect = input,
						       .format = format,
						       .names = input->names,
						       .column_count = input->column_count,
						       .has_header = has_column_names(input) };
	node->has_runtime_schema = self->pads_rows = !fields && input->format == FORMAT_LINES &&
						     format == FORMAT_CSV && !input->column_count;
	self->column_reader = node_make_column_reader(node);
	self->column_reader.rejects_lone_surrogates = format != FORMAT_JSONL;
	if (fields)
		TRY(bind_selected_fields(self, fields, &self->row_config, err));
	TRY(row_writer_init(&self->writer, &self->row_config, node_get_worker(node), err));
	if (!fields && format == FORMAT_LINES)
		self->writer.dialect.has_wide_first_field |= input->has_wide_first_field;
	node->schema = &self->writer.dialect;
	self->op.bytes_per_record = row_writer_estimate_overhead(node->schema);
	return 0;
}

static int select_derive_properties(struct logical_node *node, struct sherd_error *err)
{
	const struct select *self = node->state;

	node->derived.requires_index = self && self->pads_rows;
	return preserve_partitions(node, err);
}

static int select_lower(struct logical_node *node, struct physical_plan *plan,
			struct sherd_error *err)
{
	if (node->derived.requires_index)
		physical_plan_add_index_operation(
			plan, "count the columns",
			(struct index_operation){ .compute = compute_column_count,
						  .apply = apply_column_count },
			nullptr);
	return node->state ? lower_to_operator(node, plan, err) : 0;
}

const struct step_type select_step = {
	.info = { .name = "select",
		  .group = GROUP_NARROW,
		  .usage = "[INPUT...]",
		  .summary = "Keep some fields, or change the format",
		  .description = "A FIELD is a number from 1, a name in the header, or a JSON path "
				 "such as meta.lang.",
		  .example = "select docs.jsonl -f id,meta.lang --to csv" },
	.options = OPTION_SPECS(&fields_option, &to_option),
	.changes_schema = true,
	.bind = select_bind,
	.derive_properties = select_derive_properties,
	.lower = select_lower,
};
