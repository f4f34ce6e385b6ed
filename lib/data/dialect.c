/* Default dialects, and copying and comparison of dialects. */
#include "data/dialect.h"

#include "base/text.h"
#include "data/scan.h"

static const struct {
	const char *name;
	unsigned separator;
} formats[FORMAT_COUNT] = {
	[FORMAT_LINES] = { .name = "lines", .separator = SEPARATOR_BLANKS },
	[FORMAT_TSV] = { .name = "tsv", .separator = '\t' },
	[FORMAT_CSV] = { .name = "csv", .separator = ',' },
	[FORMAT_JSONL] = { .name = "jsonl", .separator = ',' },
};

struct dialect make_dialect(enum format format)
{
	return (struct dialect){
		.format = format,
		.separator = formats[format].separator,
		.record_end = slice_from_string("\n"),
		.header = slice_from_string(""),
	};
}

const char *get_format_name(enum format format)
{
	return formats[format].name;
}

int dialect_copy(struct dialect *copy, const struct dialect *dialect, struct arena *arena,
		 struct sherd_error *err)
{
	const struct slice *names = dialect->names;

	*copy = *dialect;
	copy->header.data = arena_copy_string(arena, copy->header);
	copy->record_end.data = arena_copy_string(arena, copy->record_end);
	copy->names = names ? arena_alloc(arena, copy->column_count, sizeof *names) : nullptr;
	if (!copy->header.data || !copy->record_end.data || (names && !copy->names))
		return fail_no_memory(err);
	for (uint32_t i = 0; names && i < copy->column_count; i++) {
		copy->names[i] =
			(struct slice){ arena_copy_string(arena, names[i]), names[i].size };
		if (!copy->names[i].data)
			return fail_no_memory(err);
	}
	return 0;
}

const char *dialect_find_difference(const struct dialect *a, const struct dialect *b)
{
	if (a->format != b->format)
		return "format";
	if (a->separator != b->separator || a->has_wide_first_field != b->has_wide_first_field)
		return "separator";
	if (a->record_size != b->record_size ||
	    (a->format != FORMAT_CSV && !slice_equal(a->record_end, b->record_end)))
		return "record ending";
	if (!a->header.size != !b->header.size ||
	    (a->header.size && a->column_count != b->column_count))
		return "header";
	for (uint32_t i = 0; a->header.size && i < a->column_count; i++)
		if (!equals_ignoring_case_and_blanks(a->names[i], b->names[i]))
			return "header";
	return nullptr;
}

uint64_t count_lines(const struct dialect *dialect, struct slice records)
{
	if (dialect->record_size)
		return records.size / dialect->record_size;
	return get_scanner()->count_bytes(
		records.data, records.size,
		dialect->record_end.size == 1 ? dialect->record_end.data[0] : '\n');
}
