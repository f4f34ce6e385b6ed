/* Parses NAME=VALUE directories in input paths and appends their values to records. */
#include "connector/text/directory_fields.h"

#include <ctype.h>
#include <limits.h>
#include <stdlib.h>

#include "base/text.h"
#include "data/json_member_search.h"

/* The NAME and VALUE of one directory, without percent escapes. */
struct path_entry {
	struct slice name, value;
	size_t offset; /* Offset of the directory name in the path. */
	char bytes[NAME_MAX + BUFFER_PADDING];
};

static struct slice decode_percent_escapes(char *output, struct slice text)
{
	size_t size = 0;

	for (size_t i = 0; i < text.size; i++, size++) {
		const char *position = text.data + i;

		output[size] = *position;
		if (*position == '%' && i + 2 < text.size && isxdigit((unsigned char)position[1]) &&
		    isxdigit((unsigned char)position[2])) {
			output[size] = (char)strtol((char[]){ position[1], position[2], '\0' },
						    nullptr, 16);
			i += 2;
		}
	}
	return (struct slice){ output, size };
}

/* Reads the next NAME=VALUE directory of `path`, from `*offset` on. False if there is none. */
static bool read_path_entry(struct path_entry *entry, const char *path, size_t *offset)
{
	for (const char *slash; (slash = strchr(path + *offset, '/'));) {
		struct slice directory = { path + *offset, (size_t)(slash - path) - *offset };
		size_t name_size = strcspn(directory.data, "=/");

		entry->offset = *offset;
		*offset += directory.size + 1;
		if (!name_size || name_size == directory.size || directory.size > NAME_MAX)
			continue;
		entry->name = decode_percent_escapes(entry->bytes,
						     (struct slice){ directory.data, name_size });
		entry->value = decode_percent_escapes(entry->bytes + name_size,
						      slice_skip(directory, name_size + 1));
		return true;
	}
	return false;
}

size_t measure_common_directory(const char *const *operands, size_t count)
{
	size_t length = strlen(operands[0]);

	for (size_t i = 1; i < count; i++) {
		size_t common = 0;

		while (common < length && operands[i][common] == operands[0][common])
			common++;
		while (common && (common < length || operands[i][common]) &&
		       operands[0][common - 1] != '/')
			common--;
		length = common;
	}
	return length;
}

static bool has_name(const struct slice *names, size_t count, struct slice name)
{
	for (size_t i = 0; i < count; i++)
		if (equals_ignoring_case_and_blanks(names[i], name))
			return true;
	return false;
}

static bool is_used(const struct known_names *used_names, struct slice name)
{
	for (size_t i = 0; i < used_names->field_count; i++)
		if (field_matches_name(used_names->fields[i], name))
			return true;
	return false;
}

int directory_fields_find(struct directory_fields *fields, const struct input_file *inputs,
			  size_t input_count, size_t base_length,
			  const struct known_names *used_names, struct arena *arena,
			  struct sherd_error *err)
{
	struct buffer *names = arena_alloc_buffer(arena);
	struct path_entry entry;

	*fields = (struct directory_fields){};
	if (!names)
		return fail_no_memory(err);
	for (size_t i = 0; i < input_count; i++) {
		for (size_t offset = 0; read_path_entry(&entry, inputs[i].name, &offset);) {
			if (has_name(fields->names, fields->count, entry.name) ||
			    (entry.offset < base_length && !is_used(used_names, entry.name)))
				continue;
			if (fields->count == DIRECTORY_FIELDS_MAX)
				return fail(err,
					    "%s: the inputs' NAME=VALUE directories have more than "
					    "%d names",
					    inputs[i].name, DIRECTORY_FIELDS_MAX);
			entry.name.data = arena_copy_string(arena, entry.name);
			if (!entry.name.data)
				return fail_no_memory(err);
			TRY(buffer_append(names, &entry.name, sizeof entry.name, err));
			fields->names = BUFFER_ITEMS(names, struct slice);
			fields->count++;
		}
	}
	return 0;
}

/* `split -k` names a directory by the number of an unnamed column. */
static bool is_column(const struct dialect *dialect, struct slice name)
{
	uint64_t number;

	return (parse_uint64(name, &number) && number - 1 < dialect->column_count) ||
	       (dialect->names && has_name(dialect->names, dialect->column_count, name));
}

/* Appends cells to a row of a table, or members to a JSON object. */
static int append_cells(const struct directory_fields *fields, struct buffer *output,
			const struct value *values, size_t first, size_t count, const char *path,
			struct worker *worker)
{
	size_t column = fields->writer.dialect.column_count - fields->count + first;
	struct rejected_records rejects = { .first_index = SIZE_MAX };
	int rc = row_writer_append_cells(&fields->writer, worker, output, values + first, count,
					 column, &rejects, 0);

	return rc > 0 ? fail(&worker->error, "%s: %s", path, rejects.reason) : rc;
}

static int bind_to_table(struct directory_fields *fields, struct dialect *dialect,
			 struct worker *worker)
{
	struct dialect *extended = &fields->writer.dialect;
	struct slice header = dialect->header;
	struct value values[DIRECTORY_FIELDS_MAX];
	struct buffer *text;
	size_t header_size;

	*extended = *dialect;
	extended->column_count += (uint32_t)fields->count;
	TRY(SCRATCH_ARRAY(worker, extended->names, extended->column_count));
	for (uint32_t i = 0; i < dialect->column_count; i++)
		extended->names[i] = dialect->names ? dialect->names[i] : slice_from_string("");
	for (size_t i = 0; i < fields->count; i++) {
		struct slice name = extended->names[dialect->column_count + i] = fields->names[i];

		values[i] = make_text_value(name.data, name.data + name.size);
	}
	extended->header.size = 0;
	if (header.size) {
		header_size = get_content_size(dialect_get_terminator(dialect), header.data,
					       (uint32_t)header.size);
		TRY(scratch_alloc_buffer(worker, 0, &text));
		TRY(scratch_append(worker, text, header.data, header_size));
		TRY(append_cells(fields, text, values, 0, fields->count, "a directory's name",
				 worker));
		TRY(scratch_append(worker, text, header.data + header_size,
				   header.size - header_size));
		extended->header = buffer_slice(text);
	}
	TRY(dialect_copy(extended, extended, &worker->context->arena, &worker->error));
	*dialect = *extended;
	return 0;
}

static int bind_to_json(struct directory_fields *fields, const struct dialect *dialect,
			struct worker *worker)
{
	struct row_writer_config row = { .input_dialect = dialect,
					 .format = FORMAT_JSONL,
					 .names = fields->names,
					 .column_count = (uint32_t)fields->count };
	struct arena *arena = &worker->context->arena;
	struct sherd_error *err = &worker->error, unused;

	fields->json_fields = arena_alloc(arena, fields->count, sizeof *fields->json_fields);
	if (!fields->json_fields)
		return fail_no_memory(err);
	for (size_t i = 0; i < fields->count; i++) {
		struct slice name = fields->names[i];

		/* `split -k meta.lang` writes the path as the directory's name. */
		if (field_bind(&fields->json_fields[i], name, dialect, arena, &unused) == 0 &&
		    fields->json_fields[i].depth)
			continue;
		TRY(quote_name(&name, name, arena, err));
		TRY(field_bind(&fields->json_fields[i], name, dialect, arena, err));
	}
	return row_writer_init(&fields->writer, &row, worker, err);
}

int directory_fields_bind(struct directory_fields *fields, struct dialect *dialect,
			  struct worker *worker)
{
	size_t count = 0;

	for (size_t i = 0; i < fields->count; i++)
		if (dialect->format == FORMAT_JSONL ||
		    (is_table(dialect) && dialect->column_count &&
		     !is_column(dialect, fields->names[i])))
			fields->names[count++] = fields->names[i];
	fields->count = count;
	if (!count)
		return 0;
	return is_table(dialect) ? bind_to_table(fields, dialect, worker)
				 : bind_to_json(fields, dialect, worker);
}

/*
 * A field that the path lacks is null. If a name occurs twice, the deeper directory's value is
 * used.
 */
static int read_values(const struct directory_fields *fields, const char *path,
		       struct value *values, struct worker *worker)
{
	struct path_entry *entry;

	for (size_t i = 0; i < fields->count; i++)
		values[i] = make_null_value();
	TRY(SCRATCH_ARRAY(worker, entry, 1));
	for (size_t offset = 0; read_path_entry(entry, path, &offset);) {
		struct slice value = entry->value;

		for (size_t i = 0; i < fields->count; i++)
			if (equals_ignoring_case_and_blanks(fields->names[i], entry->name) &&
			    !slice_equal(value, slice_from_string(HIVE_NULL_VALUE)))
				values[i] = make_text_value(value.data, value.data + value.size);
		TRY(SCRATCH_ARRAY(worker, entry, 1));
	}
	return 0;
}

static int append_to_rows(const struct directory_fields *fields, const char *path,
			  const struct value *values, const struct batch *batch,
			  struct batch_builder *builder)
{
	struct record_terminator ending = dialect_get_terminator(&fields->writer.dialect);
	struct buffer *cells;

	TRY(scratch_alloc_buffer(builder->worker, 0, &cells));
	TRY(append_cells(fields, cells, values, 0, fields->count, path, builder->worker));
	TRY(batch_builder_reserve(builder, batch->count,
				  batch_count_bytes(batch) + batch->count * cells->size));
	for (size_t i = 0; i < batch->count; i++) {
		struct slice record = batch_get_record(batch, i);
		size_t size = get_content_size(ending, record.data, (uint32_t)record.size);
		char *output = copy_padded(batch_builder_get_cursor(builder), record.data, size);

		output = copy_padded(output, cells->data, cells->size);
		batch_builder_end_record(
			builder, copy_padded(output, record.data + size, record.size - size));
	}
	return 0;
}

/* A JSON value that is not an object is copied unchanged. */
static int append_to_object(const struct directory_fields *fields, const char *path,
			    const struct value *values, struct batch record_batch,
			    struct batch_builder *builder)
{
	struct slice record = batch_get_record(&record_batch, 0);
	struct worker *worker = builder->worker;
	struct buffer *output = builder->bytes;
	const char *close = memrchr(record.data, '}', record.size);
	size_t start = output->size, size = 0;
	bool is_empty = false;

	if (close && trim_blanks(record).data[0] == '{') {
		size = (size_t)(close - record.data);
		is_empty = !memchr(record.data, '"', size);
	}
	TRY(scratch_append(worker, output, record.data, size));
	for (size_t i = 0; size && i < fields->count; i++) {
		int has_field =
			find_record_with_members(&record_batch, &fields->json_fields[i], 1, worker);
		size_t member = output->size;

		TRY(has_field);
		if (has_field || values[i].kind == VALUE_NULL)
			continue;
		TRY(append_cells(fields, output, values, i, 1, path, worker));
		/* The writer starts a member with '{' or ',', according to its column. */
		output->data[member] = ',';
		if (is_empty)
			memmove(output->data + member, output->data + member + 1,
				--output->size - member);
		is_empty = false;
	}
	TRY(scratch_append(worker, output, record.data + size, record.size - size));
	TRY(batch_builder_reserve(builder, 1, 0));
	size = output->size;
	output->size = start;
	batch_builder_end_record(builder, output->data + size);
	return 0;
}

int directory_fields_append(const struct directory_fields *fields, const char *path,
			    struct batch *batch, struct worker *worker)
{
	struct value values[DIRECTORY_FIELDS_MAX];
	struct batch_builder builder;

	TRY(read_values(fields, path, values, worker));
	TRY(batch_builder_init(&builder, worker));
	if (is_table(&fields->writer.dialect)) {
		TRY(append_to_rows(fields, path, values, batch, &builder));
	} else {
		for (size_t i = 0; i < batch->count; i++)
			TRY(append_to_object(fields, path, values, batch_slice(batch, i, i + 1),
					     &builder));
	}
	batch_replace_records(batch, &builder);
	return 0;
}
