/* Configures a row writer for records whose leading columns are a key. */
#include "data/key_columns.h"

static bool is_tsv_table(const struct dialect *from)
{
	return from->format == FORMAT_TSV && from->column_count;
}

int key_columns_init_writer(struct row_writer *writer, const struct key *key,
			    const struct row_writer_config *value_config, struct worker *worker,
			    struct sherd_error *err)
{
	const struct dialect *from = value_config->input_dialect;
	enum field_kind first_kind =
		key->count ? key->parts[0].column_ref->field.kind : FIELD_COLUMN;
	bool is_whole_row = first_kind == FIELD_RECORD && is_tsv_table(from);
	size_t key_column_count = is_whole_row ? from->column_count : key->count;
	struct row_writer_config config = *value_config;

	config.column_count += (uint32_t)key_column_count;
	config.names =
		arena_alloc(&worker->context->arena, config.column_count, sizeof *config.names);
	if (!config.names)
		return fail_no_memory(err);
	for (size_t k = 0; k < key_column_count; k++)
		config.names[k] = !is_whole_row ? key->parts[k].column_ref->field.name
				  : from->names ? from->names[k]
						: slice_from_string("");
	for (size_t i = 0; i < value_config->column_count; i++)
		config.names[key_column_count + i] = value_config->names[i];
	TRY(row_writer_init(writer, &config, worker, err));
	writer->is_first_value_serialized = is_whole_row;
	writer->dialect.has_wide_first_field |=
		config.format == FORMAT_LINES && first_kind != FIELD_COLUMN;
	/*
	 * Numeric keys are written with a decimal point, while text keys keep their decimal comma.
	 */
	if (from->decimal_mark == MARK_COMMA)
		writer->dialect.decimal_mark = MARK_EITHER;
	return 0;
}

bool key_columns_require_split(const struct dialect *from, enum format format)
{
	return is_tsv_table(from) && format != FORMAT_TSV;
}

bool key_columns_preserve_null(const struct dialect *from, const struct dialect *to)
{
	return is_table(from) || to->format == FORMAT_JSONL;
}

bool key_columns_have_types(const struct dialect *from)
{
	return from->format == FORMAT_JSONL;
}
