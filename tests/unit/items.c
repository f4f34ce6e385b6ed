/* Generates random shuffle tuples, and sorts them with qsort(). */
#include "tests/unit/items.h"

#include <stdlib.h>

#include "tests/unit/unit.h"

constexpr int KEY_PREFIX_BYTES = 90;
constexpr int KEY_SUFFIX_BYTES = 24;

static uint64_t make_random_sort_prefix(int kind)
{
	uint64_t word = random_uint64();

	return kind == 0 ? 7 : kind == 1 ? word % 3 : kind == 2 ? word : word >> random_below(64);
}

/* Writes all or part of a common prefix, then a suffix of bytes that resemble padding. */
static struct value make_random_key(int kind, char *key)
{
	size_t prefix_size = kind == 1	 ? 0
			     : kind == 3 ? random_below(KEY_PREFIX_BYTES)
					 : KEY_PREFIX_BYTES;
	size_t size = prefix_size + (kind ? random_below(KEY_SUFFIX_BYTES) : 0);

	for (size_t i = 0; i < size; i++)
		key[i] = (char)(i < prefix_size ? 'a' + i % 26
						: (unsigned char)"\0\0\1\xff"[random_below(4)]);
	return make_text_value(key, key + size);
}

struct sort_entry *make_random_entries(int distribution, size_t count)
{
	struct sort_entry *entries = arena_alloc(fixture.arena, count, sizeof *entries);
	char key_buffer[KEY_PREFIX_BYTES + KEY_SUFFIX_BYTES + BUFFER_PADDING] = "";

	for (size_t i = 0; i < count; i++) {
		struct value key = make_random_key(distribution % 4, key_buffer);
		/* A key that aliases the payload is packed differently, so odd tuples have one. */
		struct slice payload = { key_buffer, i % 2 ? key.size : 0 };
		struct shuffle_tuple tuple =
			make_tuple(make_random_sort_prefix(distribution / 4), key, payload);
		char *packed;

		tuple.tag = i + 1;
		packed = fixture_alloc(&fixture, tuple_get_packed_size(&tuple));
		tuple_pack(packed, &tuple);
		entries[i] = (struct sort_entry){ .word = tuple.sort_prefix, .packed = packed };
	}
	return entries;
}

int compare_entries(const struct sort_entry *a, const struct sort_entry *b)
{
	struct shuffle_tuple x = tuple_unpack(a->packed), y = tuple_unpack(b->packed);

	if (x.sort_prefix != y.sort_prefix)
		return x.sort_prefix < y.sort_prefix ? -1 : 1;
	return slice_compare(tuple_get_key(x), tuple_get_key(y));
}

static int compare_stably(const void *a, const void *b)
{
	const struct sort_entry *x = a, *y = b;
	int order = compare_entries(x, y);

	return order ? order : (int)tuple_unpack(x->packed).tag - (int)tuple_unpack(y->packed).tag;
}

void sort_entries_with_qsort(struct sort_entry *entries, size_t count)
{
	qsort(entries, count, sizeof *entries, compare_stably);
}
