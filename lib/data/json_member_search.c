/* Searches for a member name as a substring, and parses only the records that contain it. */
#include "data/json_member_search.h"

#include "base/text.h"
#include "data/scan.h"

/* JSON writers escape many characters, but not these. */
static bool is_never_escaped(char byte)
{
	return is_digit(byte) || ((byte | 0x20) >= 'a' && (byte | 0x20) <= 'z') || byte == '_';
}

/* Builds bytes that end every spelling of the field's last member, including its closing quote. */
static int build_needle(struct slice *needle, const struct field *field, struct worker *worker)
{
	struct slice name = field->path[field->depth - 1].name;
	size_t start = name.size;
	char *bytes, *end;

	while (start && is_never_escaped(name.data[start - 1]))
		start--;
	TRY(scratch_alloc(worker, name.size + 2, &bytes));
	bytes[0] = '"';
	end = mempcpy(bytes + (!start && field->depth == 1), name.data + start, name.size - start);
	*end++ = '"';
	*needle = (struct slice){ bytes, (size_t)(end - bytes) };
	return 0;
}

/* Returns 1 if `record` has all the fields, and otherwise 0. */
static int has_members(struct slice record, const struct field *fields, size_t field_count,
		       struct worker *worker)
{
	for (size_t i = 0; i < field_count; i++) {
		size_t query_index;

		TRY(field_find_query_index(&fields[i], worker, record, &query_index));
		if (query_index == field_count_queries(&fields[i]))
			return 0;
	}
	return 1;
}

/* Returns the first occurrence of `needle` in `text` that a colon may follow, or nullptr. */
static const char *find_member_name(struct slice text, struct slice needle)
{
	for (const char *found; (found = get_scanner()->find_text(text, needle));) {
		size_t end = (size_t)(found - text.data) + needle.size;

		while (end < text.size && (is_blank(text.data[end]) || text.data[end] == '\r'))
			end++;
		if (end < text.size && text.data[end] == ':')
			return found;
		text = slice_skip(text, (size_t)(found - text.data) + 1);
	}
	return nullptr;
}

int find_record_with_members(const struct batch *batch, const struct field *fields,
			     size_t field_count, struct worker *worker)
{
	struct slice extent = batch_get_extent(batch), needle;
	struct buffer_stack_node **mark = scratch_mark(worker);
	int rc = 0;

	TRY(build_needle(&needle, fields, worker));
	for (size_t i = 0; i < batch->count && rc == 0; i++) {
		size_t offset = batch->records[i].start - batch->records[0].start;
		const char *found = find_member_name(slice_skip(extent, offset), needle);

		if (!found)
			break;
		while (found >= batch->data + batch->records[i].end)
			i++;
		rc = has_members(batch_get_record(batch, i), fields, field_count, worker);
	}
	scratch_rewind(worker, mark);
	return rc;
}
