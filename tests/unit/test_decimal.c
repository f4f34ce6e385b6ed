/* Tests exact decimals against the reference implementation. */
#include "data/decimal.h"
#include "tests/unit/reference_decimal.h"
#include "tests/unit/unit.h"

constexpr int ITERATION_COUNT = 10000;

static struct decimal parse_decimal(struct slice text, enum decimal_mark mark)
{
	struct decimal number;

	decimal_parse(fixture_copy(&fixture, text), mark, &number);
	return number;
}

static struct decimal convert_reference(struct reference_decimal value)
{
	return parse_decimal(reference_format_random(value), MARK_POINT);
}

static const char *describe_decimal(struct decimal number)
{
	static const char *const kinds[] = { [DECIMAL_MISSING] = "missing",
					     [DECIMAL_NOT_NUMERIC] = "word",
					     [DECIMAL_TOO_LONG] = "too long" };
	char text[DECIMAL_TEXT_MAX];

	if (number.kind != DECIMAL_VALID)
		return kinds[number.kind];
	return arena_copy_string(
		fixture.arena,
		(struct slice){ text, (size_t)(decimal_format(text, &number) - text) });
}

static void expect_equal(struct decimal number, struct reference_decimal value)
{
	EXPECT(!strcmp(describe_decimal(number), reference_format_plain(value)),
	       "got %s, expected %s", describe_decimal(number), reference_format_plain(value));
}

static struct reference_decimal make_random_reference(void)
{
	return random_below(2) ? reference_make_random(DECIMAL_DIGITS_MAX, 30)
			       : reference_make_random(9, random_below(2));
}

static struct slice encode_key(struct decimal number)
{
	char *key = fixture_alloc(&fixture, DECIMAL_KEY_MAX);

	return (struct slice){ key, (size_t)(decimal_to_key(key, &number) - key) };
}

START_TEST(every_notation_parses_to_the_same_value)
{
	for (int iteration = 0; iteration < ITERATION_COUNT; iteration++) {
		struct reference_decimal value = make_random_reference();
		struct decimal number = convert_reference(value), from_key;
		struct slice key = encode_key(number);

		expect_equal(number, value);
		EXPECT(decimal_from_key(key.data, false, &from_key) == key.size, "iteration %d",
		       iteration);
		expect_equal(from_key, value);
	}
}
END_TEST

START_TEST(decimals_and_keys_compare_like_the_reference)
{
	for (int iteration = 0; iteration < ITERATION_COUNT; iteration++) {
		/* In even iterations, `a` and `b` differ at most in their last digits. */
		struct reference_decimal a = reference_make_random(30, 3);
		struct reference_decimal b =
			iteration % 2 ? make_random_reference()
				      : reference_add(a, reference_make_random(1, 3));
		struct decimal x = convert_reference(a), y = convert_reference(b);
		int order = reference_compare(a, b);

		EXPECT(get_sign(decimal_compare(&x, &y)) == order, "%s and %s", describe_decimal(x),
		       describe_decimal(y));
		EXPECT(get_sign(slice_compare(encode_key(x), encode_key(y))) == order,
		       "keys of %s and %s", describe_decimal(x), describe_decimal(y));
	}
}
END_TEST

START_TEST(sums_are_exact_for_any_grouping)
{
	for (int iteration = 0; iteration < ITERATION_COUNT / 10; iteration++) {
		struct reference_decimal expected = { .digits = {} };
		struct decimal_accumulator parts[2] = {};

		for (size_t terms = 1 + random_below(30); terms--;) {
			struct reference_decimal value = reference_make_random(22, 5);
			struct decimal number = convert_reference(value);
			struct decimal_accumulator term = decimal_to_accumulator(&number);

			ck_assert(decimal_accumulator_merge(&RANDOM_ELEMENT(parts), &term));
			expected = reference_add(expected, value);
		}
		ck_assert(decimal_accumulator_merge(&parts[0], &parts[1]));
		expect_equal(decimal_accumulator_get_total(&parts[0]), expected);
	}
}
END_TEST

#define NINES "99999999999999999999999999999999999999"

static const struct {
	const char *terms[3], *total, *mean;
} sums[] = {
	{ .terms = { "0.1", "0.2", "0" }, .total = "0.3", .mean = "0.1" },
	{ .terms = { "1", "1", "0" }, .total = "2", .mean = "0.66666666666666667" },
	{ .terms = { "-1", "0", "0" }, .total = "-1", .mean = "-0.33333333333333333" },
	{ .terms = { "0", "-inf", "1e999" }, .total = "-inf", .mean = "-inf" },
	{ .terms = { "inf", "inf", "-1" }, .total = "inf", .mean = "inf" },
	{ .terms = { "inf", "-inf", "inf" }, .total = "NaN", .mean = "NaN" },
	{ .terms = { NINES, "1", "0" }, .total = "too long", .mean = "too long" },
	{ .terms = { NINES, NINES, "-" NINES },
	  .total = NINES,
	  .mean = "33333333333333333000000000000000000000" },
};

START_TEST(sums_and_means_handle_edge_cases)
{
	struct decimal_accumulator sum = {};

	for (size_t i = 0; i < 3; i++) {
		struct decimal number =
			parse_decimal(slice_from_string(sums[_i].terms[i]), MARK_POINT);
		struct decimal_accumulator term = decimal_to_accumulator(&number);

		ck_assert(decimal_accumulator_merge(&sum, &term));
	}
	ck_assert_str_eq(describe_decimal(decimal_accumulator_get_total(&sum)), sums[_i].total);
	ck_assert_str_eq(
		describe_decimal(decimal_compute_mean(decimal_accumulator_get_total(&sum), 3)),
		sums[_i].mean);
}
END_TEST

START_TEST(unusual_texts_are_classified)
{
	static const struct {
		const char *text, *expected;
		enum decimal_mark mark;
	} cases[] = {
		{ .text = "010", .expected = "10" },
		{ .text = "-0.0", .expected = "0" },
		{ .text = ".5", .expected = "0.5" },
		{ .text = "5.", .expected = "5" },
		{ .text = "", .expected = "missing" },
		{ .text = "-", .expected = "missing" },
		{ .text = "NA", .expected = "missing" },
		{ .text = "\\N", .expected = "missing" },
		{ .text = ".", .expected = "word" },
		{ .text = "1e", .expected = "word" },
		{ .text = "0x10", .expected = "word" },
		{ .text = "1.2.3", .expected = "word" },
		{ .text = "12 kB", .expected = "word" },
		{ .text = "1:", .expected = "word" },
		{ .text = "/1", .expected = "word" },
		{ .text = "1,5", .expected = "word" },
		{ .text = " +INF ", .expected = "inf" },
		{ .text = "-Infinity", .expected = "-inf" },
		{ .text = "infinite", .expected = "word" },
		{ .text = "1inf", .expected = "word" },
		{ .text = "1e1000", .expected = "too long" },
		{ .text = NINES "9", .expected = "too long" },
		{ .text = "1,5", .expected = "1.5", .mark = MARK_COMMA },
		{ .text = "1.5", .expected = "word", .mark = MARK_COMMA },
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++)
		ck_assert_str_eq(describe_decimal(parse_decimal(slice_from_string(cases[i].text),
								cases[i].mark)),
				 cases[i].expected);
}
END_TEST

static bool is_integer(const char *text, int64_t *integer)
{
	struct decimal number = parse_decimal(slice_from_string(text), MARK_POINT);

	return decimal_to_integer(&number, integer);
}

START_TEST(integer_conversion_rejects_fractions_and_overflow)
{
	int64_t integer;

	ck_assert(is_integer("-9223372036854775808", &integer) && integer == INT64_MIN);
	ck_assert(is_integer("9223372036854775807", &integer) && integer == INT64_MAX);
	ck_assert(is_integer("1.20e1", &integer) && integer == 12);
	ck_assert(!is_integer("9223372036854775808", &integer));
	ck_assert(!is_integer("1e19", &integer));
	ck_assert(!is_integer("inf", &integer));
	ck_assert(!is_integer("1.5", &integer));
}
END_TEST

/* Keys are hashed to choose a partition, so their bytes are part of the store's format. */
START_TEST(key_encodings_are_stable)
{
	static const char *const encodings[][2] = {
		{ "-inf", "\x00\x00\xff\xff\xff\xff\xff\xff\xff\xff\xff" },
		{ "0", "\x80\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00" },
		{ "1", "\xa0\x01\x0d\xe0\xb6\xb3\xa7\x64\x00\x00\x00" },
		{ "inf", "\xff\xff\x00\x00\x00\x00\x00\x00\x00\x00\x00" },
	};

	for (size_t i = 0; i < COUNT_OF(encodings); i++)
		ck_assert(slice_equal(
			encode_key(parse_decimal(slice_from_string(encodings[i][0]), MARK_POINT)),
			(struct slice){ encodings[i][1], 11 }));
}
END_TEST

void add_decimal_tests(TCase *tests)
{
	tcase_add_test(tests, every_notation_parses_to_the_same_value);
	tcase_add_test(tests, decimals_and_keys_compare_like_the_reference);
	tcase_add_test(tests, sums_are_exact_for_any_grouping);
	tcase_add_loop_test(tests, sums_and_means_handle_edge_cases, 0, COUNT_OF(sums));
	tcase_add_test(tests, unusual_texts_are_classified);
	tcase_add_test(tests, key_encodings_are_stable);
	tcase_add_test(tests, integer_conversion_rejects_fractions_and_overflow);
}
