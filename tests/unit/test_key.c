/* Tests normalised keys against a comparison of their parts. */
#include "data/key.h"
#include "tests/unit/reference_decimal.h"
#include "tests/unit/unit.h"

constexpr int PARTS_MAX = 3;
constexpr int ROW_COUNT = 200;

static const char *const keys[] = {
	"1", "1:r", "1:n", "1:nr", "1,2", "1:r,2", "1,2:r", "1:n,2", "1:nr,2:r,3", "1,2:n,3:nr",
};

struct test_table {
	struct key key;
	struct value values[PARTS_MAX][ROW_COUNT];
	struct decimal numbers[PARTS_MAX][ROW_COUNT];
	struct reference_decimal decimals[PARTS_MAX][ROW_COUNT];
	const struct value *encoded;
};

static void fill_cell(struct test_table *table, size_t part_index, size_t row)
{
	struct slice text;

	table->values[part_index][row] = make_null_value();
	if (!random_below(8))
		return;
	if (table->key.parts[part_index].type == COLUMN_TEXT) {
		/* The alphabet includes the bytes that are special in the key encoding. */
		text = random_text(BYTES("\0\1\2aaaa\xfe\xff"), row % 3 ? 2 : 20);
	} else {
		table->decimals[part_index][row] =
			row % 3 ? reference_make_random(1, 0) : reference_make_random(38, 20);
		text = reference_format_random(table->decimals[part_index][row]);
		decimal_parse(text, MARK_POINT, &table->numbers[part_index][row]);
	}
	table->values[part_index][row] = make_text_value(text.data, text.data + text.size);
}

static const struct test_table *make_random_table(const char *key)
{
	struct test_table *table = arena_alloc(fixture.arena, 1, sizeof *table);
	struct dialect dialect = make_dialect(FORMAT_LINES);
	struct column_reader column_reader = { .dialect = &dialect, .arena = fixture.arena };
	struct column columns[PARTS_MAX];

	SUCCEED(key_bind(&table->key, key, KEY_FOR_ORDERING, &column_reader, fixture.err));
	for (size_t part_index = 0; part_index < table->key.count; part_index++) {
		columns[part_index] = (struct column){ .values = table->values[part_index],
						       .numbers = table->numbers[part_index] };
		for (size_t row = 0; row < ROW_COUNT; row++)
			fill_cell(table, part_index, row);
	}
	SUCCEED(key_encode(&table->key, fixture.worker, columns, ROW_COUNT, &table->encoded));
	return table;
}

/* A null value sorts last in both ascending and descending order. */
static int compare_cells(const struct test_table *table, size_t part_index, size_t a, size_t b)
{
	const struct key_part *part = &table->key.parts[part_index];
	struct value x = table->values[part_index][a], y = table->values[part_index][b];
	int order;

	if (x.kind == VALUE_NULL || y.kind == VALUE_NULL)
		return (x.kind == VALUE_NULL) - (y.kind == VALUE_NULL);
	order = part->type == COLUMN_TEXT
			? get_sign(slice_compare(value_to_slice(x), value_to_slice(y)))
			: reference_compare(table->decimals[part_index][a],
					    table->decimals[part_index][b]);
	return part->is_descending ? -order : order;
}

START_TEST(encoded_keys_sort_like_their_parts)
{
	const struct test_table *table = make_random_table(keys[_i]);

	for (size_t a = 0; a < ROW_COUNT; a++) {
		for (size_t b = 0; b < a; b++) {
			int order = 0;

			for (size_t part_index = 0; !order && part_index < table->key.count;
			     part_index++)
				order = compare_cells(table, part_index, a, b);
			EXPECT(order == get_sign(slice_compare(value_to_slice(table->encoded[a]),
							       value_to_slice(table->encoded[b]))),
			       "key %s, rows %zu and %zu", keys[_i], a, b);
		}
	}
}
END_TEST

static bool matches_cell(const struct test_table *table, size_t part_index, size_t row,
			 struct value decoded)
{
	struct value original = table->values[part_index][row];

	if (original.kind == VALUE_NULL || table->key.parts[part_index].type == COLUMN_TEXT)
		return decoded.kind == original.kind && value_equal(decoded, original);
	return slice_equal(value_to_slice(decoded), slice_from_string(reference_format_plain(
							    table->decimals[part_index][row])));
}

START_TEST(key_parts_round_trip)
{
	const struct test_table *table = make_random_table(keys[_i]);
	struct value decoded[PARTS_MAX];

	for (size_t row = 0; row < ROW_COUNT; row++) {
		struct value encoded = table->encoded[row];

		key_decode(
			&table->key, encoded, decoded,
			fixture_alloc(&fixture, key_get_decoded_bound(&table->key, encoded.size)));
		for (size_t part_index = 0; part_index < table->key.count; part_index++)
			EXPECT(matches_cell(table, part_index, row, decoded[part_index]),
			       "key %s, row %zu", keys[_i], row);
	}
}
END_TEST

START_TEST(equivalent_keys_have_one_canonical_form)
{
	static const char *const cases[][2] = {
		{ "user", "#1" },
		{ " USER ", "#1" },
		{ "a:b", "#2" },
		{ "a:b:rn", "#2:nr" },
		{ "\"user\":r", "#1:r" },
		{ "2:long:r", "#2:longr" },
		{ "#2:int,1", "#2:int,#1" },
		{ "*", "#1,#2" },
	};
	struct slice names[] = { slice_from_string("user"), slice_from_string("a:b") };
	struct dialect dialect = make_dialect(FORMAT_CSV);
	struct column_reader column_reader = { .dialect = &dialect, .arena = fixture.arena };
	struct key key;

	dialect.names = names;
	dialect.column_count = COUNT_OF(names);
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		SUCCEED(key_bind(&key, cases[i][0], KEY_FOR_ORDERING, &column_reader, fixture.err));
		ck_assert_str_eq(key.canonical, cases[i][1]);
	}
}
END_TEST

void add_key_tests(TCase *tests)
{
	tcase_add_loop_test(tests, encoded_keys_sort_like_their_parts, 0, COUNT_OF(keys));
	tcase_add_loop_test(tests, key_parts_round_trip, 0, COUNT_OF(keys));
	tcase_add_test(tests, equivalent_keys_have_one_canonical_form);
}
