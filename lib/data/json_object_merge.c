/* Serializes JSON members into lists, and merges two lists with unique member names. */
#include "data/json_object_merge.h"

#include <stdlib.h>

#include "data/decimal.h"
#include "data/json.h"

constexpr int MEMBER_HEADER_BYTES = 8;
constexpr int NUMBERED_NAME_MAX = 24;
constexpr int LINEAR_SEARCH_MAX = 64;

/*
 * In a list, a member is two 32-bit sizes, the name and the value. The name is JSON-encoded,
 * without its closing quote.
 */
struct member {
	struct slice name, value;
};

int json_members_append(struct buffer *list, struct worker *worker, struct slice name,
			size_t column, struct value value, struct rejected_records *rejects,
			size_t index)
{
	char *header, *text, *value_start, *end;

	TRY(scratch_reserve(worker, list,
			    MEMBER_HEADER_BYTES + NUMBERED_NAME_MAX +
				    json_get_string_bound(name.size) +
				    json_get_value_bound(value, json_get_string_bound(value.size) >
									SIZE_ESTIMATE_MAX)));
	header = buffer_end(list);
	text = header + MEMBER_HEADER_BYTES;
	if (name.size || column == SIZE_MAX)
		value_start = json_write_string(text, name);
	else
		value_start = decimal_format_uint64(stpcpy(text, "\""), column + 1) + 1;
	end = value_start ? json_write_value(--value_start, value) : nullptr;
	if (!end) {
		reject_invalid_utf8(value_start ? value_to_slice(value) : name, rejects, index);
		return 0;
	}
	store_le32(header, (uint32_t)(value_start - text));
	store_le32(header + 4, (uint32_t)(end - value_start));
	list->size = (size_t)(end - list->data);
	return 0;
}

static bool consume_member(struct slice *list, struct member *member)
{
	if (!list->size)
		return false;
	member->name = (struct slice){ list->data + MEMBER_HEADER_BYTES, load_le32(list->data) };
	member->value =
		(struct slice){ member->name.data + member->name.size, load_le32(list->data + 4) };
	*list = slice_skip(*list, MEMBER_HEADER_BYTES + member->name.size + member->value.size);
	return true;
}

/* An array of names, sorted if it has more than LINEAR_SEARCH_MAX elements. */
struct name_set {
	struct slice *items;
	size_t count;
};

static int compare_names(const void *a, const void *b)
{
	return slice_compare(*(const struct slice *)a, *(const struct slice *)b);
}

static int collect_names(struct name_set *names, struct slice list, struct worker *worker)
{
	struct member member;
	struct buffer *name_buffer;

	TRY(scratch_alloc_buffer(worker, 0, &name_buffer));
	for (names->count = 0; consume_member(&list, &member); names->count++) {
		TRY(scratch_reserve(worker, name_buffer, sizeof member.name));
		BUFFER_ITEMS(name_buffer, struct slice)[names->count] = member.name;
		name_buffer->size += sizeof member.name;
	}
	names->items = BUFFER_ITEMS(name_buffer, struct slice);
	if (names->count > LINEAR_SEARCH_MAX)
		qsort(names->items, names->count, sizeof *names->items, compare_names);
	return 0;
}

static bool has_name(const struct name_set *names, struct slice name)
{
	if (names->count > LINEAR_SEARCH_MAX)
		return bsearch(&name, names->items, names->count, sizeof name, compare_names);
	for (size_t i = 0; i < names->count; i++)
		if (slice_equal(names->items[i], name))
			return true;
	return false;
}

/* A member of the second list whose output name ends with the suffix. */
struct output_name {
	struct slice input_name;
	size_t offset, size; /* Range of the output name in the builder's bytes. */
};

struct renamer {
	struct name_set first_names;
	const char *suffix;
	/*
	 * Array of struct output_name for the members written so far. Two members of the second
	 * list can collide only if one of its names ends with the suffix; otherwise this is
	 * nullptr.
	 */
	struct buffer *output_names;
};

static bool ends_with_suffix(struct slice name, const char *suffix)
{
	size_t size = strlen(suffix);

	return name.size >= size && !memcmp(name.data + name.size - size, suffix, size);
}

static int init_renamer(struct renamer *renamer, struct slice first, struct slice second,
			const char *suffix, struct worker *worker)
{
	struct member member;

	*renamer = (struct renamer){ .suffix = suffix };
	TRY(collect_names(&renamer->first_names, first, worker));
	while (consume_member(&second, &member))
		if (ends_with_suffix(member.name, suffix))
			return scratch_alloc_buffer(worker, 0, &renamer->output_names);
	return 0;
}

/* Duplicates of one input member get the same output name, so that the last one still wins. */
static bool is_name_taken(const struct renamer *renamer, const struct buffer *bytes,
			  struct slice input_name, struct slice candidate)
{
	const struct buffer *names = renamer->output_names;

	if (has_name(&renamer->first_names, candidate))
		return true;
	for (size_t i = 0; names && i < BUFFER_COUNT(names, struct output_name); i++) {
		struct output_name used = BUFFER_ITEMS(names, struct output_name)[i];

		if (slice_equal((struct slice){ bytes->data + used.offset, used.size }, candidate))
			return !slice_equal(used.input_name, input_name);
	}
	return false;
}

/* Appends suffixes to the name that ends the builder's bytes until it is unique. */
static int make_name_unique(const struct renamer *renamer, struct batch_builder *builder,
			    struct slice name)
{
	struct buffer *bytes = builder->bytes;
	struct output_name output = { .input_name = name, .offset = bytes->size - name.size };

	while (is_name_taken(renamer, bytes, name, slice_skip(buffer_slice(bytes), output.offset)))
		TRY(scratch_append(builder->worker, bytes, renamer->suffix,
				   strlen(renamer->suffix)));
	output.size = bytes->size - output.offset;
	if (!renamer->output_names ||
	    !ends_with_suffix(slice_skip(buffer_slice(bytes), output.offset), renamer->suffix))
		return 0;
	return scratch_append(builder->worker, renamer->output_names, &output, sizeof output);
}

/* Appends the members, each after a comma. Without a `renamer`, they keep their names. */
static int write_members(struct batch_builder *builder, struct slice list,
			 const struct renamer *renamer)
{
	struct buffer *to = builder->bytes;
	struct member member;

	while (consume_member(&list, &member)) {
		TRY(scratch_append(builder->worker, to, ",", 1));
		TRY(scratch_append(builder->worker, to, member.name.data, member.name.size));
		if (renamer)
			TRY(make_name_unique(renamer, builder, member.name));
		TRY(scratch_append(builder->worker, to, "\":", 2));
		TRY(scratch_append(builder->worker, to, member.value.data, member.value.size));
	}
	return 0;
}

int json_members_merge(struct batch_builder *builder, struct slice first, struct slice second,
		       const char *suffix)
{
	struct buffer_stack_node **mark = scratch_mark(builder->worker);
	size_t start = builder->bytes->size;
	struct renamer renamer;
	char *end;

	TRY(init_renamer(&renamer, first, second, suffix, builder->worker));
	TRY(write_members(builder, first, nullptr));
	TRY(write_members(builder, second, &renamer));
	scratch_rewind(builder->worker, mark);
	TRY(batch_builder_reserve(builder, 1, sizeof "{}\n"));
	end = batch_builder_get_cursor(builder) + (builder->bytes->size == start);
	builder->bytes->data[start] = '{';
	builder->bytes->size = start;
	batch_builder_end_record(builder, stpcpy(end, "}\n"));
	return 0;
}
