/* Serializes values as lines, tsv, csv or JSON, and generates headers. */
#include "data/row_writer.h"

#include <inttypes.h>

#include "base/hash.h"
#include "base/text.h"
#include "data/cell_type.h"
#include "data/decimal.h"
#include "data/json.h"
#include "data/scan.h"

constexpr int NUMBERED_KEY_MAX = 24;

size_t row_writer_estimate_overhead(const struct dialect *dialect)
{
	size_t overhead = dialect->column_count;

	for (uint32_t i = 0; i < dialect->column_count && dialect->format == FORMAT_JSONL; i++)
		overhead += dialect->names[i].size + sizeof "\"\":null";
	return overhead;
}

bool has_column_names(const struct dialect *dialect)
{
	return dialect->header.size || dialect->format == FORMAT_JSONL;
}

/* Copies `value` to `to`. Returns whether it contains CR, LF, `separator` or `quote`. */
static ALWAYS_INLINE bool copy_and_find_special(char *to, struct value value, unsigned separator,
						char quote)
{
	typedef unsigned char byte_vector [[gnu::vector_size(16)]];
	uint64_t found = 0;
	size_t offset = 0;

	do {
		size_t remaining = MIN(value.size - offset, sizeof(byte_vector));
		byte_vector block, special;

		memcpy(&block, value.data + offset, sizeof block);
		memcpy(to + offset, &block, sizeof block);
		special = (byte_vector)((block == (unsigned char)separator) |
					(block == (unsigned char)quote) | (block == '\n') |
					(block == '\r'));
		found |= (load_le64(&special) & prefix_mask(remaining, 0)) |
			 (load_le64((char *)&special + 8) & prefix_mask(remaining, 1));
	} while ((offset += sizeof(byte_vector)) < value.size);
	return found;
}

/*
 * In a one-column table, dialect detection could mistake any of CSV_SEPARATORS for the separator.
 */
static bool has_any_separator(struct value value)
{
	for (const char *separator = CSV_SEPARATORS; *separator; separator++)
		if (memchr(value.data, *separator, value.size))
			return true;
	return false;
}

/*
 * Returns whether `value`, unquoted, could be read as a byte-order mark, comment or repeated
 * header.
 */
static ALWAYS_INLINE bool could_be_misread(const struct row_writer *writer, struct value value,
					   size_t column)
{
	const struct dialect *dialect = &writer->dialect;

	if (!column && UNLIKELY(value.data[0] == '#' || value.data[0] == BYTE_ORDER_MARK[0]) &&
	    value.size)
		return value.data[0] == '#' ||
		       slice_starts_with(value_to_slice(value), slice_from_string(BYTE_ORDER_MARK));
	return dialect->header.size && value.size == dialect->names[column].size &&
	       bytes_equal(value.data, dialect->names[column].data, value.size) &&
	       !writer->quotes_header;
}

static char *write_csv(char *to, struct value value, const struct row_writer *writer, size_t column)
{
	const struct dialect *dialect = &writer->dialect;

	if (!copy_and_find_special(to, value, dialect->separator, '"') &&
	    (dialect->column_count != 1 || !has_any_separator(value)) &&
	    !could_be_misread(writer, value, column) && value.kind != VALUE_QUOTED)
		return to + value.size;
	*to++ = '"';
	for (size_t i = 0; i < value.size; i++) {
		*to++ = value.data[i];
		*to = '"';
		to += value.data[i] == '"';
	}
	*to++ = '"';
	return to;
}

static ALWAYS_INLINE char *write_unquoted(char *to, struct value value, unsigned separator)
{
	/* A CR is a plain character, unless the LF that ends the record could follow it. */
	if (UNLIKELY(copy_and_find_special(to, value, separator, '\n')) &&
	    (memchr(to, (int)separator, value.size) || memchr(to, '\n', value.size) ||
	     to[value.size - 1] == '\r'))
		return nullptr;
	return to + value.size;
}

static char *write_json(const struct row_writer *writer, char *to, struct value value,
			size_t column)
{
	if (column < writer->dialect.column_count) {
		to = mempcpy(to, writer->json_keys[column].data, writer->json_keys[column].size);
	} else {
		*to = '"';
		to = mempcpy(decimal_format_uint64(to + 1, column + 1), "\":", 2);
	}
	return json_write_value(to, value);
}

/* A local copy of writer settings, which the compiler knows that stores to the row cannot alias. */
struct cell_style {
	enum format format;
	unsigned separator;
	bool wide_first;
};

static ALWAYS_INLINE char *write_cell(const struct row_writer *writer, struct cell_style style,
				      char *to, struct value value, size_t column)
{
	if (style.format == FORMAT_JSONL) {
		*to++ = column ? ',' : '{';
		return write_json(writer, to, value, column);
	}
	*to = (char)style.separator;
	to += column > 0;
	if (style.format == FORMAT_CSV)
		return write_csv(to, value, writer, column);
	return write_unquoted(to, value, !column && style.wide_first ? '\n' : style.separator);
}

static ALWAYS_INLINE size_t get_cell_size_bound(const struct row_writer *writer, enum format format,
						struct value value, size_t column, bool is_tight)
{
	if (format == FORMAT_CSV)
		return value.size +
		       (is_tight ? get_scanner()->count_bytes(value.data, value.size, '"')
				 : value.size) +
		       3;
	if (format != FORMAT_JSONL)
		return (size_t)value.size + 1;
	return json_get_value_bound(value, is_tight) + (column < writer->dialect.column_count
								? writer->json_keys[column].size + 1
								: NUMBERED_KEY_MAX);
}

static ALWAYS_INLINE size_t get_cells_size_bound(const struct row_writer *writer,
						 enum format format, const struct value *values,
						 size_t count, size_t column, bool is_tight)
{
	size_t bound = 0;

	for (size_t i = 0; i < count; i++)
		bound += get_cell_size_bound(writer, format, values[i], column + i, is_tight);
	return bound;
}

static void reject_cell(const struct row_writer *writer, struct value value,
			struct rejected_records *rejects, size_t index)
{
	if (writer->dialect.format == FORMAT_JSONL)
		reject_invalid_utf8(value_to_slice(value), rejects, index);
	else
		reject_record(rejects, index,
			      "%s cannot hold the separator or line end in \"%.*s\" (--to csv "
			      "can)",
			      get_format_name(writer->dialect.format), EXCERPT(value));
}

static ALWAYS_INLINE int append_cells(const struct row_writer *writer, enum format format,
				      struct worker *worker, struct buffer *to,
				      const struct value *values, size_t count, size_t column,
				      struct rejected_records *rejects, size_t index)
{
	struct cell_style style = { .format = format,
				    .separator = writer->dialect.separator,
				    .wide_first = writer->dialect.has_wide_first_field ||
						  writer->is_first_value_serialized };
	size_t bound = get_cells_size_bound(writer, format, values, count, column, false);
	char *end;

	if (UNLIKELY(bound > SIZE_ESTIMATE_MAX))
		bound = get_cells_size_bound(writer, format, values, count, column, true);
	TRY(scratch_reserve(worker, to, bound));
	end = buffer_end(to);
	for (size_t i = 0; i < count; i++) {
		end = write_cell(writer, style, end, values[i], column + i);
		if (UNLIKELY(!end)) {
			reject_cell(writer, values[i], rejects, index);
			return 1;
		}
	}
	to->size = (size_t)(end - to->data);
	return 0;
}

int row_writer_append_cells(const struct row_writer *writer, struct worker *worker,
			    struct buffer *to, const struct value *values, size_t count,
			    size_t column, struct rejected_records *rejects, size_t index)
{
	return append_cells(writer, writer->dialect.format, worker, to, values, count, column,
			    rejects, index);
}

static bool consists_of_byte(const char *cursor, const char *end, char byte)
{
	while (cursor < end && *cursor == byte)
		cursor++;
	return cursor == end;
}

static ALWAYS_INLINE int finish_row(const struct row_writer *writer, enum format format,
				    struct batch_builder *builder, size_t start)
{
	const struct dialect *dialect = &writer->dialect;
	char *row, *end;

	TRY(batch_builder_reserve(builder, 1, sizeof "{}\n"));
	row = builder->bytes->data + start;
	end = batch_builder_get_cursor(builder);
	if (format == FORMAT_JSONL) {
		end = end == row ? mempcpy(end, "{}", 2) : mempcpy(end, "}", 1);
	} else if (format == FORMAT_CSV && consists_of_byte(row, end, (char)dialect->separator)) {
		/* Unquoted, a row of empty values would be read as no row. */
		memmove(row + 2, row, (size_t)(end - row));
		row[0] = row[1] = '"';
		end += 2;
	}
	*end++ = '\n';
	builder->bytes->size = start;
	batch_builder_end_record(builder, end);
	return 0;
}

int row_writer_finish_row(const struct row_writer *writer, struct batch_builder *builder,
			  size_t start)
{
	return finish_row(writer, writer->dialect.format, builder, start);
}

static ALWAYS_INLINE int build_row(const struct row_writer *writer, enum format format,
				   struct batch_builder *builder, const struct value *values,
				   size_t count, struct rejected_records *rejects, size_t index)
{
	size_t start = builder->bytes->size;
	int rc = append_cells(writer, format, builder->worker, builder->bytes, values, count, 0,
			      rejects, index);

	return rc ? MIN(rc, 0) : finish_row(writer, format, builder, start);
}

int row_writer_build_row(const struct row_writer *writer, struct batch_builder *builder,
			 const struct value *values, size_t count, struct rejected_records *rejects,
			 size_t index)
{
	enum format format = writer->dialect.format;

	/*
	 * The lines format is written like tsv. A constant format lets the compiler drop the other
	 * branches.
	 */
	if (format == FORMAT_TSV || format == FORMAT_LINES)
		return build_row(writer, FORMAT_TSV, builder, values, count, rejects, index);
	return build_row(writer, format, builder, values, count, rejects, index);
}

/* Inserts `name` into a hash set of `mask` + 1 slots. Returns true if it was already present. */
static bool test_and_insert_name(const struct slice **name_set, size_t mask,
				 const struct slice *name)
{
	size_t slot_index = checksum(name->data, name->size, 0) & mask;

	for (; name_set[slot_index]; slot_index = (slot_index + 1) & mask)
		if (slice_equal(*name_set[slot_index], *name))
			return true;
	name_set[slot_index] = name;
	return false;
}

/* Gives every column a unique, non-empty name, as JSON requires. */
static int make_names_unique(struct dialect *dialect, struct worker *worker)
{
	size_t mask = UINT32_MAX >> __builtin_clz(2 * dialect->column_count);
	struct buffer_stack_node **mark = scratch_mark(worker);
	const struct slice **name_set;

	TRY(scratch_alloc(worker, (mask + 1) * sizeof(void *), (void *)&name_set));
	memset((void *)name_set, 0, (mask + 1) * sizeof(void *));
	for (uint32_t i = 0; i < dialect->column_count; i++) {
		struct slice *name = &dialect->names[i];

		while (!name->size || test_and_insert_name(name_set, mask, name)) {
			const char *generated =
				arena_printf(&worker->context->arena, "%.*s%s%u", (int)name->size,
					     name->data, name->size ? "_" : "", i + 1);

			if (!generated)
				return fail_no_memory(&worker->error);
			*name = slice_from_string(generated);
		}
	}
	scratch_rewind(worker, mark);
	return 0;
}

static int format_json_keys(struct row_writer *writer, struct arena *arena, struct sherd_error *err)
{
	const struct dialect *dialect = &writer->dialect;

	writer->json_keys = arena_alloc(arena, dialect->column_count, sizeof *writer->json_keys);
	if (!writer->json_keys)
		return fail_no_memory(err);
	for (uint32_t i = 0; i < dialect->column_count; i++) {
		char *key = arena_alloc(arena, 1, json_measure_string(dialect->names[i]) + 8), *end;

		if (!key)
			return fail_no_memory(err);
		end = json_write_string(key, dialect->names[i]);
		if (!end)
			return fail(err,
				    "JSON cannot hold the name \"%.*s\", which is not UTF-8 "
				    "(--encoding NAME converts the input)",
				    EXCERPT(dialect->names[i]));
		*end++ = ':';
		writer->json_keys[i] = (struct slice){ key, (size_t)(end - key) };
	}
	return 0;
}

/* True if header detection could take `name` for data, a title or a comment. */
static bool is_unusual_name(struct slice name, size_t column)
{
	if (!name.size)
		return column > 0;
	return classify_cell(trim_blanks(name)) != CELL_WORD || name.data[0] == ' ' ||
	       (!column && (name.data[0] == '#' || name.data[name.size - 1] == ':'));
}

static int format_header(struct row_writer *writer, struct worker *worker)
{
	struct buffer_stack_node **mark = scratch_mark(worker);
	struct dialect *dialect = &writer->dialect;
	struct rejected_records rejects = { .first_index = SIZE_MAX };
	struct batch_builder builder;
	struct value *values;

	TRY(batch_builder_init(&builder, worker));
	TRY(SCRATCH_ARRAY(worker, values, dialect->column_count));
	for (uint32_t i = 0; i < dialect->column_count; i++)
		writer->quotes_header |= is_unusual_name(dialect->names[i], i);
	for (uint32_t i = 0; i < dialect->column_count; i++) {
		struct slice name = dialect->names[i];

		values[i] = make_text_value(name.data, name.data + name.size);
		if (dialect->format == FORMAT_CSV &&
		    (writer->quotes_header || has_any_separator(values[i])))
			values[i].kind = VALUE_QUOTED;
	}
	TRY(row_writer_build_row(writer, &builder, values, dialect->column_count, &rejects, 0));
	if (rejects.first_index == 0)
		return fail(&worker->error, "in the header: %s", rejects.reason);
	dialect->header.size = builder.bytes->size;
	dialect->header.data =
		arena_copy_string(&worker->context->arena, buffer_slice(builder.bytes));
	scratch_rewind(worker, mark);
	return dialect->header.data ? 0 : fail_no_memory(&worker->error);
}

int row_writer_init(struct row_writer *writer, const struct row_writer_config *config,
		    struct worker *worker, struct sherd_error *err)
{
	struct arena *arena = &worker->context->arena;
	struct dialect *dialect = &writer->dialect;
	const struct dialect *from = config->input_dialect;
	/* csv is read with a header by default, so a row would be lost without one. */
	bool converts_to_csv = config->format == FORMAT_CSV && from->format != FORMAT_CSV;

	*writer = (struct row_writer){ .dialect = make_dialect(config->format) };
	if (config->format == from->format)
		dialect->separator = from->separator;
	if (dialect->separator == SEPARATOR_BLANKS)
		dialect->separator = '\t';
	dialect->decimal_mark = from->decimal_mark;
	dialect->column_count = config->column_count;
	dialect->has_wide_first_field = config->format == FORMAT_LINES && config->column_count == 1;
	if (!config->column_count)
		return 0;
	dialect->names = arena_alloc(arena, config->column_count, sizeof *dialect->names);
	if (!dialect->names)
		return fail_no_memory(err);
	for (uint32_t i = 0; i < config->column_count; i++) {
		const char *generated;

		dialect->names[i] = config->names ? config->names[i] : slice_from_string("");
		if (dialect->names[i].size || !converts_to_csv)
			continue;
		generated = arena_printf(arena, UNNAMED_COLUMN_PREFIX "%" PRIu32, i + 1);
		if (!generated)
			return fail_no_memory(err);
		dialect->names[i] = slice_from_string(generated);
	}
	TRY(dialect_copy(dialect, dialect, arena, err));
	if (config->format == FORMAT_JSONL) {
		TRY(worker_propagate_error(worker, make_names_unique(dialect, worker), err));
		return format_json_keys(writer, arena, err);
	}
	return is_table(dialect) && (config->has_header || converts_to_csv)
		       ? worker_propagate_error(worker, format_header(writer, worker), err)
		       : 0;
}
