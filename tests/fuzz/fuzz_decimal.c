/*
 * Fuzzes decimals, one on each line. Their text, key encoding, order and sums must be consistent.
 */
#include "data/big_decimal_accumulator.h"
#include "tests/fuzz/target.h"

static int get_sign(int order)
{
	return (order > 0) - (order < 0);
}

static struct slice encode_key(char buffer[DECIMAL_KEY_MAX], const struct decimal *number)
{
	return (struct slice){ buffer, (size_t)(decimal_to_key(buffer, number) - buffer) };
}

static void check_round_trips(const struct decimal *number)
{
	char text[DECIMAL_TEXT_MAX + BUFFER_PADDING], key[DECIMAL_KEY_MAX];
	struct decimal decoded;
	int64_t integer;

	decimal_parse((struct slice){ text, (size_t)(decimal_format(text, number) - text) },
		      MARK_POINT, &decoded);
	/* Near the exponent limit, the formatted text of a valid number may exceed the limit. */
	REQUIRE(decoded.kind == DECIMAL_VALID
			? !decimal_compare(number, &decoded)
			: decoded.kind == DECIMAL_TOO_LONG && number->exponent > 900);
	encode_key(key, number);
	decimal_from_key(key, false, &decoded);
	REQUIRE(!decimal_compare(number, &decoded));
	if (decimal_to_integer(number, &integer))
		REQUIRE((integer < 0) == number->is_negative);
}

static void check_order(const struct decimal *a, const struct decimal *b)
{
	char a_key[DECIMAL_KEY_MAX], b_key[DECIMAL_KEY_MAX];

	REQUIRE(get_sign(decimal_compare(a, b)) ==
		get_sign(slice_compare(encode_key(a_key, a), encode_key(b_key, b))));
}

struct partial_sum {
	struct decimal_accumulator sum;
	struct big_decimal_accumulator overflow;
};

static void add_term(struct partial_sum *total, const struct decimal_accumulator *term)
{
	if (!decimal_accumulator_merge(&total->sum, term))
		big_decimal_accumulator_add(&total->overflow, term);
}

static void check_sums(struct big_decimal_accumulator *ungrouped,
		       struct partial_sum partial_sums[2], uint64_t count)
{
	struct decimal total, regrouped, fixed_width_total, mean, wide_mean;
	char text[DECIMAL_TEXT_MAX];
	bool is_exact;

	add_term(&partial_sums[1], &partial_sums[0].sum);
	big_decimal_accumulator_merge(&partial_sums[1].overflow, &partial_sums[0].overflow);
	fixed_width_total = partial_sums[1].overflow.is_used
				    ? (struct decimal){}
				    : decimal_accumulator_get_total(&partial_sums[1].sum);
	big_decimal_accumulator_add(&partial_sums[1].overflow, &partial_sums[1].sum);
	is_exact = big_decimal_accumulator_divide(ungrouped, 1, DECIMAL_DIGITS_MAX, &total);
	REQUIRE(is_exact == big_decimal_accumulator_divide(&partial_sums[1].overflow, 1,
							   DECIMAL_DIGITS_MAX, &regrouped));
	REQUIRE(!decimal_compare(&total, &regrouped));
	REQUIRE(fixed_width_total.kind != DECIMAL_VALID ||
		!decimal_compare(&total, &fixed_width_total));
	mean = decimal_compute_mean(total, count);
	decimal_format(text, &total);
	if (!count)
		return;
	big_decimal_accumulator_divide(ungrouped, count, MEAN_DIGITS, &wide_mean);
	REQUIRE(!is_exact || !decimal_compare(&mean, &wide_mean));
	big_decimal_accumulator_divide(ungrouped, count, DECIMAL_DIGITS_MAX, &wide_mean);
	decimal_format(text, &wide_mean);
}

void fuzz(struct fixture *, unsigned option_bits, struct slice input)
{
	enum decimal_mark mark = (enum decimal_mark)(option_bits % MARK_COUNT);
	struct decimal number, slow_path_number, previous = { .kind = DECIMAL_VALID };
	struct partial_sum partial_sums[2] = {};
	struct big_decimal_accumulator ungrouped = { .is_used = true };
	struct decimal_accumulator term;
	uint64_t count = 0;

	while (input.size) {
		struct slice text = consume_prefix(&input, '\n');

		decimal_parse(text, mark, &number);
		decimal_parse_general(text, mark, &slow_path_number);
		REQUIRE(number.kind == slow_path_number.kind);
		if (number.kind != DECIMAL_VALID)
			continue;
		REQUIRE(!decimal_compare(&number, &slow_path_number));
		check_round_trips(&number);
		check_order(&previous, &number);
		previous = number;
		if (!is_finite_exponent(number.exponent))
			continue;
		term = decimal_to_accumulator(&number);
		big_decimal_accumulator_add(&ungrouped, &term);
		add_term(&partial_sums[count++ % 2], &term);
	}
	check_sums(&ungrouped, partial_sums, count);
}
