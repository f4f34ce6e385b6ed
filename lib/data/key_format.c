/* Replaces column numbers in a canonical key by names, where a name binds to the same column. */
#include "data/key_format.h"

#include "base/text.h"
#include "data/key.h"

/* Limits quadratic cost: each name lookup scans all columns, and a key can include every column. */
constexpr int NAMED_PARTS_MAX = 100;

static bool binds_to_part(const char *text, struct slice part, const struct dialect *dialect,
			  struct arena *arena)
{
	struct sherd_error unused;
	struct key key;

	return text &&
	       key_bind(&key, text, KEY_FOR_ORDERING,
			&(struct column_reader){ .dialect = dialect, .arena = arena },
			&unused) == 0 &&
	       slice_equal(slice_from_string(key.canonical), part);
}

/* Invalid UTF-8 is displayed escaped, and -k would not accept the escaped name. */
static bool is_utf8(struct slice text)
{
	uint32_t code;

	for (size_t length; text.size; text = slice_skip(text, length))
		if (!(length = utf8_decode(text, &code)) || is_surrogate(code))
			return false;
	return true;
}

static struct slice format_part(struct slice part, const struct dialect *dialect,
				struct arena *arena)
{
	struct slice field_text = key_part_get_field(part),
		     flags = slice_skip(part, field_text.size), names[2];
	struct sherd_error unused;
	struct field field;

	if (field_bind(&field, field_text, dialect, arena, &unused) < 0 || !field.name.size ||
	    !is_utf8(field.name) || quote_name(&names[1], field.name, arena, &unused) < 0)
		return part;
	names[0] = field.name;
	for (size_t i = 0; i < COUNT_OF(names); i++) {
		const char *text = arena_printf(arena, "%.*s%.*s", (int)names[i].size,
						names[i].data, (int)flags.size, flags.data);

		if (binds_to_part(text, part, dialect, arena))
			return slice_from_string(text);
	}
	return part;
}

int key_format_with_names(const char **out, const char *canonical, const struct dialect *dialect,
			  struct arena *arena, struct sherd_error *err)
{
	struct buffer *text = arena_alloc_buffer(arena);
	struct slice list = slice_from_string(canonical), part;

	if (!text)
		return fail_no_memory(err);
	for (size_t count = 0; consume_list_item(&list, &part); count++) {
		part = count < NAMED_PARTS_MAX ? format_part(part, dialect, arena) : part;
		TRY(buffer_append(text, part.data, part.size, err));
		TRY(buffer_append(text, list.data ? "," : "", 1, err));
	}
	*out = text->data;
	return 0;
}
