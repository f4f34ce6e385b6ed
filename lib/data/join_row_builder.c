/* Serializes each side of a join as a row fragment, and concatenates fragments into rows. */
#include "data/join_row_builder.h"

#include "data/field_tokenizer.h"
#include "data/json_object_merge.h"
#include "data/row_writer.h"

#define DUPLICATE_NAME_SUFFIX "_right"

/*
 * A fragment is a sequence of serialized cells, or for JSON a member list. In a right fragment,
 * each cell starts with a separator. If `has_trailer` is set, a right fragment ends with this
 * trailer. If unmatched right records are emitted, a placeholder for the missing left fragment
 * comes before the trailer.
 */
struct fragment_trailer {
	uint32_t right_size, cell_count;
};

struct join_row_builder {
	struct join_row_config config;
	struct row_writer writer;
	bool has_trailer;
	uint32_t placeholder_cell_count;
	struct slice *placeholder_names;
	uint32_t *key_cells;	 /* The placeholder's cell index for each key part. */
	atomic_uint widths[2];	 /* Maximum cell count of any fragment, for each side. */
	struct slice null_right; /* JSON members for a missing right record. */
};

/* State for serializing the fragments of one batch. */
struct fragment_writer {
	struct join_row_builder *row_builder;
	enum side side;
	struct worker *worker;
	struct buffer *out;
	struct field_tokenizer tokenizer;
	struct json json;
	struct value *placeholder;
	struct rejected_records *rejects;
	size_t index;
	uint32_t cell_count;
};

static bool is_json(const struct join_row_builder *self)
{
	return self->config.format == FORMAT_JSONL;
}

static bool is_right_key(const struct join_row_builder *self, size_t column, struct slice name)
{
	const struct key *key = self->config.keys[RIGHT_SIDE];

	for (size_t p = 0; p < key->count; p++) {
		const struct field *field = &key->parts[p].column_ref->field;

		if (field->kind == FIELD_COLUMN
			    ? field->column == column
			    : field->depth == 1 && slice_equal(field->name, name))
			return true;
	}
	return false;
}

static struct slice get_column_name(const struct dialect *dialect, size_t column)
{
	return dialect->names && column < dialect->column_count ? dialect->names[column]
								: slice_from_string("");
}

static int add_cell(struct fragment_writer *writer, struct slice name, struct value value,
		    size_t column, bool is_first)
{
	int rc = is_json(writer->row_builder)
			 ? json_members_append(writer->out, writer->worker, name, column, value,
					       writer->rejects, writer->index)
			 : row_writer_append_cells(&writer->row_builder->writer, writer->worker,
						   writer->out, &value, 1, !is_first,
						   writer->rejects, writer->index);

	return MIN(rc, 0);
}

static int add_fields(struct fragment_writer *writer, struct slice record)
{
	const struct dialect *dialect = writer->tokenizer.dialect;

	TRY(field_tokenizer_split(&writer->tokenizer, record));
	for (size_t column = 0; column < writer->tokenizer.count; column++) {
		if (writer->side == RIGHT_SIDE &&
		    is_right_key(writer->row_builder, column, slice_from_string("")))
			continue;
		TRY(add_cell(writer, get_column_name(dialect, column),
			     writer->tokenizer.values[column], column,
			     writer->side == LEFT_SIDE && !column));
		writer->cell_count++;
	}
	return 0;
}

/*
 * Returns 1 if `record` has the right key in a top-level member with the dotted name `name`, as
 * sherd writes a nested field. If the record has the nested path too, that path is the key.
 */
static int is_dotted_right_key(struct fragment_writer *writer, struct slice record,
			       struct slice name)
{
	const struct key *key = writer->row_builder->config.keys[RIGHT_SIDE];

	for (size_t part = 0; part < key->count; part++) {
		const struct field *field = &key->parts[part].column_ref->field;
		size_t query_index = 0;

		if (field->depth < 2 || !slice_equal(field->name, name))
			continue;
		TRY(field_find_query_index(field, writer->worker, record, &query_index));
		if (query_index == field->depth - 1)
			return 1;
	}
	return 0;
}

static int add_members(struct fragment_writer *writer, struct slice record)
{
	struct slice name, raw_name;

	json_start(&writer->json, record);
	for (bool is_first = true; json_next_member(&writer->json, is_first, &name, &raw_name);
	     is_first = false) {
		struct slice raw = json_read_raw_value(&writer->json);
		int is_key = 0;

		if (writer->side == RIGHT_SIDE)
			is_key = is_right_key(writer->row_builder, SIZE_MAX, name)
					 ? 1
					 : is_dotted_right_key(writer, record, name);
		TRY(is_key);
		if (!writer->json.error_message && !is_key)
			TRY(add_cell(writer, name,
				     make_literal_value(raw.data, raw.data + raw.size), SIZE_MAX,
				     false));
	}
	json_expect_end(&writer->json);
	if (writer->json.error_message)
		reject_record(writer->rejects, writer->index, "broken JSON: %s",
			      writer->json.error_message);
	return 0;
}

static int add_left_placeholder(struct fragment_writer *writer, const struct column *columns)
{
	const struct join_row_builder *self = writer->row_builder;
	const struct key *key = self->config.keys[RIGHT_SIDE];

	for (size_t part = 0; part < key->count; part++)
		writer->placeholder[self->key_cells[part]] =
			columns[key->parts[part].column_ref->column_index].values[writer->index];
	for (uint32_t cell = 0; cell < self->placeholder_cell_count; cell++)
		TRY(add_cell(writer, self->placeholder_names[cell], writer->placeholder[cell], cell,
			     !cell));
	return 0;
}

static int add_fragment(struct fragment_writer *writer, struct slice record,
			const struct column *columns)
{
	size_t start = writer->out->size;
	struct fragment_trailer trailer;

	writer->cell_count = 0;
	TRY(writer->tokenizer.dialect->format == FORMAT_JSONL ? add_members(writer, record)
							      : add_fields(writer, record));
	for (unsigned max_width = writer->row_builder->widths[writer->side];
	     writer->cell_count > max_width;)
		if (atomic_compare_exchange_weak(&writer->row_builder->widths[writer->side],
						 &max_width, writer->cell_count))
			break;
	if (writer->side == LEFT_SIDE || !writer->row_builder->has_trailer)
		return 0;
	trailer = (struct fragment_trailer){ .right_size = (uint32_t)(writer->out->size - start),
					     .cell_count = writer->cell_count };
	if (writer->row_builder->config.emits_unmatched_right)
		TRY(add_left_placeholder(writer, columns));
	return scratch_append(writer->worker, writer->out, &trailer, sizeof trailer);
}

/*
 * Returns whether a left record needs no conversion: it has the output format and no csv quoting.
 */
static bool is_verbatim_fragment(const struct join_row_builder *self, struct slice record)
{
	const struct dialect *from = self->config.dialects[LEFT_SIDE];

	return from->format == self->config.format && is_table(from) &&
	       (from->format == FORMAT_TSV || !memchr(record.data, '"', record.size));
}

static int init_fragment_writer(struct fragment_writer *writer, const struct batch *batch)
{
	const struct join_row_builder *self = writer->row_builder;
	const struct dialect *dialect = self->config.dialects[writer->side];

	TRY(scratch_alloc_buffer(writer->worker, 0, &writer->out));
	TRY(field_tokenizer_init(&writer->tokenizer, dialect, writer->worker));
	TRY(SCRATCH_ARRAY(writer->worker, writer->placeholder, self->placeholder_cell_count));
	for (uint32_t cell = 0; cell < self->placeholder_cell_count; cell++)
		writer->placeholder[cell] = make_null_value();
	return dialect->format == FORMAT_JSONL
		       ? json_init(&writer->json, writer->worker, batch_get_extent(batch))
		       : 0;
}

int join_row_builder_prepare(struct join_row_builder *self, enum side side, struct worker *worker,
			     const struct batch *batch, const struct column *columns,
			     struct slice **out, struct rejected_records *rejects)
{
	struct fragment_writer writer = {
		.row_builder = self, .side = side, .worker = worker, .rejects = rejects
	};
	struct record_terminator terminator = dialect_get_terminator(self->config.dialects[side]);
	struct slice *fragments;
	size_t offset = 0;

	TRY(SCRATCH_ARRAY(worker, fragments, batch->count));
	TRY(init_fragment_writer(&writer, batch));
	*out = fragments;
	for (; writer.index < batch->count; writer.index++) {
		struct slice record = batch_get_record(batch, writer.index);
		size_t start = writer.out->size;

		if (side == LEFT_SIDE && is_verbatim_fragment(self, record)) {
			record.size =
				get_content_size(terminator, record.data, (uint32_t)record.size);
			fragments[writer.index] = record;
		} else {
			TRY(add_fragment(&writer, record, columns));
			fragments[writer.index] =
				(struct slice){ nullptr, writer.out->size - start };
		}
	}
	/* The buffer is no longer reallocated, so pointers into it are now stable. */
	for (size_t i = 0; i < batch->count && writer.out->size >= offset; i++) {
		if (fragments[i].data)
			continue;
		fragments[i].data = writer.out->data + offset;
		offset += fragments[i].size;
	}
	return 0;
}

static char *pad_cells(const struct join_row_builder *self, char *to, size_t cell_count,
		       size_t target_count)
{
	for (; cell_count < target_count; cell_count++)
		*to++ = (char)self->writer.dialect.separator;
	return to;
}

int join_row_builder_build(const struct join_row_builder *self, struct batch_builder *builder,
			   const struct slice *left, const struct slice *right)
{
	size_t start = builder->bytes->size, width = self->widths[RIGHT_SIDE];
	size_t left_width = left ? 0 : self->widths[LEFT_SIDE];
	struct slice right_cells = right ? *right : self->null_right,
		     left_cells = left ? *left : right_cells;
	struct fragment_trailer trailer = { .cell_count = right ? (uint32_t)width : 0 };
	char *to;

	if (right && self->has_trailer) {
		memcpy(&trailer, right->data + right->size - sizeof trailer, sizeof trailer);
		right_cells.size = trailer.right_size;
		if (!left)
			left_cells =
				(struct slice){ right_cells.data + right_cells.size,
						right->size - right_cells.size - sizeof trailer };
	}
	if (is_json(self))
		return json_members_merge(builder, left_cells, right_cells, DUPLICATE_NAME_SUFFIX);
	TRY(batch_builder_reserve(builder, 1,
				  left_cells.size + left_width + right_cells.size + width));
	to = pad_cells(
		self,
		copy_padded(batch_builder_get_cursor(builder), left_cells.data, left_cells.size),
		self->placeholder_cell_count, left_width);
	to = copy_padded(to, right_cells.data, right_cells.size);
	if (!right || is_table(&self->writer.dialect))
		to = pad_cells(self, to, trailer.cell_count, width);
	builder->bytes->size = (size_t)(to - builder->bytes->data);
	return row_writer_finish_row(&self->writer, builder, start);
}

/* Assigns the placeholder's cells. A key part that is not a left column gets an additional cell. */
static int lay_out_placeholder(struct join_row_builder *self, struct arena *arena,
			       struct sherd_error *err)
{
	const struct dialect *left = self->config.dialects[LEFT_SIDE];
	const struct key *key = self->config.keys[LEFT_SIDE];
	uint32_t cell_count = left->column_count;

	self->key_cells = arena_alloc(arena, key->count, sizeof *self->key_cells);
	for (size_t p = 0; p < key->count; p++)
		if (key->parts[p].column_ref->field.kind == FIELD_COLUMN)
			cell_count = MAX(cell_count, key->parts[p].column_ref->field.column + 1);
	self->placeholder_names =
		arena_alloc(arena, cell_count + key->count, sizeof *self->placeholder_names);
	if (!self->key_cells || !self->placeholder_names)
		return fail_no_memory(err);
	for (uint32_t cell = 0; cell < cell_count; cell++)
		self->placeholder_names[cell] = get_column_name(left, cell);
	for (size_t p = 0; p < key->count; p++) {
		const struct field *field = &key->parts[p].column_ref->field;
		uint32_t cell = field->kind == FIELD_COLUMN ? field->column : 0;

		while (field->kind != FIELD_COLUMN && cell < cell_count &&
		       !(field->name.size &&
			 slice_equal(self->placeholder_names[cell], field->name)))
			cell++;
		if (cell == cell_count)
			self->placeholder_names[cell_count++] = field->name;
		self->key_cells[p] = cell;
	}
	self->placeholder_cell_count = cell_count;
	return 0;
}

static bool has_variable_columns(const struct dialect *dialect)
{
	return !dialect->column_count && dialect->format != FORMAT_JSONL;
}

/* Gives each column of a table the unique member name that `select --to jsonl` would give it. */
static int assign_member_names(const struct dialect **dialect, struct worker *worker,
			       struct sherd_error *err)
{
	const struct dialect *table = *dialect;
	struct dialect *renamed;
	struct row_writer writer;

	if (table->format == FORMAT_JSONL || !table->column_count)
		return 0;
	renamed = arena_alloc(&worker->context->arena, 1, sizeof *renamed);
	if (!renamed)
		return fail_no_memory(err);
	TRY(row_writer_init(&writer,
			    &(struct row_writer_config){ .input_dialect = table,
							 .format = FORMAT_JSONL,
							 .names = table->names,
							 .column_count = table->column_count },
			    worker, err));
	*renamed = *table;
	renamed->names = writer.dialect.names;
	*dialect = renamed;
	return 0;
}

int join_row_builder_new(struct join_row_builder **out, const struct join_row_config *config,
			 struct worker *worker, struct sherd_error *err)
{
	struct arena *arena = &worker->context->arena;
	struct join_row_builder *self = arena_alloc(arena, 1, sizeof *self);
	const struct dialect *left = config->dialects[LEFT_SIDE],
			     *right = config->dialects[RIGHT_SIDE];

	if (!self)
		return fail_no_memory(err);
	if (config->format != FORMAT_JSONL &&
	    (left->format == FORMAT_JSONL || right->format == FORMAT_JSONL))
		return fail_usage(err,
				  "JSON needs select -f FIELD,... to become a table (or join --to "
				  "jsonl)");
	self->config = *config;
	for (size_t side = 0; side < COUNT_OF(config->dialects) && is_json(self); side++)
		TRY(assign_member_names(&self->config.dialects[side], worker, err));
	self->has_trailer = config->emits_unmatched_right || has_variable_columns(right);
	self->null_right = value_to_slice(make_null_value());
	for (uint32_t column = 0; column < right->column_count; column++)
		self->widths[RIGHT_SIDE] +=
			!is_right_key(self, column, get_column_name(right, column));
	*out = self;
	TRY(lay_out_placeholder(self, arena, err));
	TRY(row_writer_init(
		&self->writer,
		&(struct row_writer_config){ .input_dialect = left, .format = config->format },
		worker, err));
	return 0;
}

atomic_uint *join_row_builder_get_width(struct join_row_builder *self, enum side side)
{
	return &self->widths[side];
}

bool join_row_builder_needs_width(const struct join_row_builder *self, bool emits_unmatched_left)
{
	return has_variable_columns(self->config.dialects[RIGHT_SIDE]) && !is_json(self) &&
	       (emits_unmatched_left || is_table(&self->writer.dialect) ||
		self->config.dialects[LEFT_SIDE]->column_count);
}

static int name_right_column(const struct join_row_builder *self, uint32_t column,
			     struct slice *names, uint32_t count, struct arena *arena,
			     struct sherd_error *err)
{
	struct slice name = get_column_name(self->config.dialects[RIGHT_SIDE], column);

	for (uint32_t i = 0; i < count && name.size; i++) {
		if (!slice_equal(names[i], name))
			continue;
		name.data = arena_printf(arena, "%.*s" DUPLICATE_NAME_SUFFIX, (int)name.size,
					 name.data);
		if (!name.data)
			return fail_no_memory(err);
		name = slice_from_string(name.data);
		i = UINT32_MAX;
	}
	names[count] = name;
	return 0;
}

static int build_null_right(struct join_row_builder *self, struct worker *worker)
{
	const struct dialect *right = self->config.dialects[RIGHT_SIDE];
	struct rejected_records rejects = { .first_index = SIZE_MAX };
	struct buffer *members;

	TRY(scratch_alloc_buffer(worker, 0, &members));
	for (uint32_t column = 0; column < right->column_count; column++)
		if (!is_right_key(self, column, get_column_name(right, column)))
			TRY(json_members_append(members, worker, get_column_name(right, column),
						column, make_null_value(), &rejects, 0));
	self->null_right =
		(struct slice){ arena_copy_string(&worker->context->arena, buffer_slice(members)),
				members->size };
	return self->null_right.data ? 0 : fail_no_memory(&worker->error);
}

int join_row_builder_resolve(struct join_row_builder *self, bool is_width_known,
			     struct worker *worker, const struct dialect **dialect,
			     struct sherd_error *err)
{
	const struct dialect *left = self->config.dialects[LEFT_SIDE],
			     *right = self->config.dialects[RIGHT_SIDE];
	struct row_writer_config writer_config = { .input_dialect = left,
						   .format = self->config.format,
						   .has_header = has_column_names(left) };
	struct arena *arena = &worker->context->arena;
	uint32_t columns = left->column_count + self->widths[RIGHT_SIDE];

	*dialect = &self->writer.dialect;
	if (is_json(self))
		TRY(worker_propagate_error(worker, build_null_right(self, worker), err));
	if (!left->column_count || (!right->column_count && (is_json(self) || !is_width_known)))
		return 0;
	writer_config.names = arena_alloc(arena, columns, sizeof *writer_config.names);
	if (!writer_config.names)
		return fail_no_memory(err);
	for (; writer_config.column_count < left->column_count; writer_config.column_count++)
		writer_config.names[writer_config.column_count] =
			get_column_name(left, writer_config.column_count);
	for (uint32_t column = 0; writer_config.column_count < columns; column++)
		if (!is_right_key(self, column, get_column_name(right, column)))
			TRY(name_right_column(self, column, writer_config.names,
					      writer_config.column_count++, arena, err));
	return row_writer_init(&self->writer, &writer_config, worker, err);
}
