/* Parsing, formatting, key encoding and summation of exact decimals. */
#include "data/decimal.h"

#include "base/text.h"

constexpr int WIDTH_OF_ZEROS = 1;
constexpr int WIDTH_MAX = DECIMAL_DIGITS_MAX + 1;
/* A key starts with a 16-bit magnitude, which is below KEY_ZERO for negative numbers. */
constexpr int KEY_ZERO = 0x8000;
constexpr int KEY_BIAS = 0x2000;
constexpr int KEY_INFINITY = 0xffff;

const uint64_t powers_of_ten[WORD_DIGITS + 1] = {
	1,
	10,
	100,
	1000,
	10000,
	100000,
	1000000,
	10000000,
	100000000,
	1000000000,
	10000000000,
	100000000000,
	1000000000000,
	10000000000000,
	100000000000000,
	1000000000000000,
	10000000000000000,
	100000000000000000,
	1000000000000000000,
	10000000000000000000U,
};

static uint128 get_power_of_ten(int power)
{
	return power <= WORD_DIGITS
		       ? powers_of_ten[power]
		       : (uint128)powers_of_ten[WORD_DIGITS] * powers_of_ten[power - WORD_DIGITS];
}

static uint128 get_coefficient(const struct decimal *number)
{
	return (uint128)number->high << 64 | number->low;
}

static int count_digits(uint128 digits)
{
	uint64_t high = (uint64_t)(digits >> 64);
	int bits = high ? 128 - __builtin_clzll(high) : 64 - __builtin_clzll((uint64_t)digits | 1);
	int estimate = bits * 1233 >> 12; /* log10(2) */

	return estimate + (digits >= get_power_of_ten(estimate));
}

static struct decimal make_decimal(uint128 digits, int exponent, bool is_negative)
{
	return (struct decimal){
		.low = (uint64_t)digits,
		.high = (uint64_t)(digits >> 64),
		.exponent = (int16_t)(digits ? exponent : 0),
		.length = (uint8_t)(digits ? count_digits(digits) : 1),
		.kind = DECIMAL_VALID,
		.is_negative = is_negative && digits,
	};
}

struct decimal decimal_from_rounded(uint128 digits, int exponent, bool is_negative)
{
	return digits == get_power_of_ten(DECIMAL_DIGITS_MAX)
		       ? make_decimal(1, exponent + DECIMAL_DIGITS_MAX, is_negative)
		       : make_decimal(digits, exponent, is_negative);
}

static struct decimal make_non_finite(int exponent)
{
	return make_decimal(1, exponent, exponent == EXPONENT_NEGATIVE_INFINITY);
}

static struct decimal make_infinity(bool is_negative)
{
	return make_non_finite(is_negative ? EXPONENT_NEGATIVE_INFINITY
					   : EXPONENT_POSITIVE_INFINITY);
}

static bool is_missing_marker(struct slice text)
{
	static const char *const spellings[] = { "", "-", "NA", "n/a", "NaN", "null", "\\N" };

	for (size_t i = 0; i < COUNT_OF(spellings); i++)
		if (equals_ignoring_case(text, spellings[i]))
			return true;
	return false;
}

static bool is_decimal_mark(char c, enum decimal_mark mark)
{
	return (c == '.' && mark != MARK_COMMA) || (c == ',' && mark != MARK_POINT);
}

static bool consume_sign(struct slice *text)
{
	bool is_negative = text->size && text->data[0] == '-';

	if (is_negative || (text->size && text->data[0] == '+'))
		*text = slice_skip(*text, 1);
	return is_negative;
}

/* Adds the exponent in `text` to `*exponent`. Fails unless `text` is an exponent or empty. */
static bool parse_exponent(struct slice text, int64_t *exponent)
{
	int64_t power = 0;
	bool is_negative;

	if (!text.size)
		return true;
	if ((text.data[0] | 0x20) != 'e')
		return false;
	text = slice_skip(text, 1);
	is_negative = consume_sign(&text);
	for (size_t i = 0; i < text.size; i++) {
		if (!is_digit(text.data[i]))
			return false;
		power = MIN(power * 10 + (text.data[i] - '0'), INT32_MAX);
	}
	*exponent += is_negative ? -power : power;
	return text.size > 0;
}

void decimal_parse_general(struct slice text, enum decimal_mark mark, struct decimal *number)
{
	struct slice trimmed = trim_blanks(text);
	int64_t exponent = 0;
	uint128 digits = 0;
	size_t offset, mark_count = 0;
	bool is_negative, is_too_long = false;

	text = trimmed;
	is_negative = consume_sign(&text);
	for (offset = 0; offset < text.size; offset++) {
		char c = text.data[offset];

		if (!is_digit(c)) {
			if (mark_count || !is_decimal_mark(c, mark))
				break;
			mark_count = 1;
		} else if (digits < get_power_of_ten(DECIMAL_DIGITS_MAX - 1)) {
			digits = digits * 10 + (unsigned)(c - '0');
			exponent -= (int64_t)mark_count;
		} else {
			is_too_long |= c != '0';
			exponent += !mark_count;
		}
	}
	if (offset == mark_count || !parse_exponent(slice_skip(text, offset), &exponent)) {
		if (equals_ignoring_case(text, "inf") || equals_ignoring_case(text, "infinity"))
			*number = make_infinity(is_negative);
		else
			*number = (struct decimal){ .kind = is_missing_marker(trimmed)
								    ? DECIMAL_MISSING
								    : DECIMAL_NOT_NUMERIC };
		return;
	}
	/*
	 * Strip trailing zeros from long coefficients, where they would use up a sum's precision.
	 * Short ones keep them, so that the values of a column tend to share one exponent.
	 */
	while (digits >= powers_of_ten[WORD_DIGITS - 1] && digits % 10 == 0) {
		digits /= 10;
		exponent++;
	}
	if (is_too_long ||
	    (digits && (exponent > DECIMAL_EXPONENT_MAX || exponent < -DECIMAL_EXPONENT_MAX)))
		*number = (struct decimal){ .kind = DECIMAL_TOO_LONG };
	else
		*number = make_decimal(digits, (int)exponent, is_negative);
}

static int compare_magnitudes(const struct decimal *a, const struct decimal *b)
{
	uint128 x = get_coefficient(a), y = get_coefficient(b);

	if (x && y && a->exponent != b->exponent) {
		int x_digits = count_digits(x), y_digits = count_digits(y);
		int difference = (x_digits + a->exponent) - (y_digits + b->exponent);

		if (difference)
			return difference;
		x *= get_power_of_ten(DECIMAL_DIGITS_MAX - x_digits);
		y *= get_power_of_ten(DECIMAL_DIGITS_MAX - y_digits);
	}
	return (x > y) - (x < y);
}

int decimal_compare_general(const struct decimal *a, const struct decimal *b)
{
	if (a->is_negative != b->is_negative)
		return a->is_negative ? -1 : 1;
	return a->is_negative ? compare_magnitudes(b, a) : compare_magnitudes(a, b);
}

bool decimal_to_integer(const struct decimal *number, int64_t *integer)
{
	uint128 digits = get_coefficient(number);

	if (number->exponent > WORD_DIGITS || number->exponent < -DECIMAL_DIGITS_MAX ||
	    (number->exponent > 0 && number->high))
		return false;
	if (number->exponent >= 0) {
		digits *= powers_of_ten[number->exponent];
	} else {
		if (digits % get_power_of_ten(-number->exponent))
			return false;
		digits /= get_power_of_ten(-number->exponent);
	}
	*integer = (int64_t)(number->is_negative ? -digits : digits);
	return digits <= (uint128)INT64_MAX + number->is_negative;
}

/* Returns the eight ASCII digits of `value` < 10⁸, first digit in the lowest byte, using SWAR. */
static uint64_t format_eight_digits(uint64_t value)
{
	uint64_t fours = value / 10000 | value % 10000 << 32;
	uint64_t hundreds = fours * 10486 >> 20 & 0x0000007f0000007f;
	uint64_t twos = hundreds | (fours - 100 * hundreds) << 16;
	uint64_t leading = twos * 103 >> 10 & 0x000f000f000f000f;

	return (leading | (twos - 10 * leading) << 8) + 0x3030303030303030;
}

/* Writes exactly `length` digits. May overwrite seven bytes after them. */
static char *write_digits(char *to, uint64_t value, int length)
{
	if (length > 8) {
		to = write_digits(to, value / powers_of_ten[8], length - 8);
		value %= powers_of_ten[8];
		length = 8;
	}
	store_le64(to, format_eight_digits(value) >> (64 - 8 * length));
	return to + length;
}

char *decimal_format_uint64(char *to, uint64_t count)
{
	return write_digits(to, count, count_digits(count | 1));
}

static char *write_zeros(char *to, int count)
{
	return count > 0 ? (char *)memset(to, '0', (size_t)count) + count : to;
}

char *decimal_format(char *to, const struct decimal *number)
{
	char text[DECIMAL_DIGITS_MAX + 10];
	uint128 digits = get_coefficient(number);
	int exponent = number->exponent, length, integer_length;

	if (number->is_negative)
		*to++ = '-';
	if (!number->high && !exponent)
		return decimal_format_uint64(to, number->low);
	if (!is_finite_exponent(exponent))
		return stpcpy(to, exponent == EXPONENT_NAN ? "NaN" : "inf");
	if (number->high)
		length = (int)(write_digits(decimal_format_uint64(
						    text, (uint64_t)(digits /
								     powers_of_ten[WORD_DIGITS])),
					    (uint64_t)(digits % powers_of_ten[WORD_DIGITS]),
					    WORD_DIGITS) -
			       text);
	else
		length = (int)(decimal_format_uint64(text, number->low) - text);
	for (; exponent < 0 && length > 1 && text[length - 1] == '0'; exponent++)
		length--;
	integer_length = CLAMP(length + exponent, 0, length);
	to = write_zeros(mempcpy(to, text, (size_t)integer_length), integer_length ? exponent : 1);
	if (exponent >= 0)
		return to;
	*to++ = '.';
	return mempcpy(write_zeros(to, -exponent - length), text + integer_length,
		       (size_t)(length - integer_length));
}

/*
 * Key layout: a 2-byte magnitude, 19 digits in 8 bytes, a continuation byte, and if that is set
 * another 19 digits in 8 bytes. All bytes are inverted for a negative number.
 */
char *decimal_to_key(char *to, const struct decimal *number)
{
	uint128 digits = get_coefficient(number);
	int length = count_digits(digits);
	uint64_t xor_mask = -(uint64_t)number->is_negative, first, rest = 0;
	unsigned magnitude =
		KEY_ZERO + (digits ? (unsigned)(KEY_BIAS + length + number->exponent) : 0);

	if (UNLIKELY(!is_finite_exponent(number->exponent))) {
		magnitude = KEY_INFINITY;
		first = 0;
	} else if (length <= WORD_DIGITS) {
		first = number->low * powers_of_ten[WORD_DIGITS - length];
	} else {
		digits *= get_power_of_ten(DECIMAL_DIGITS_MAX - length);
		first = (uint64_t)(digits / powers_of_ten[WORD_DIGITS]);
		rest = (uint64_t)(digits % powers_of_ten[WORD_DIGITS]);
	}
	store_be64(to, ((uint64_t)magnitude << 48) ^ xor_mask);
	store_be64(to + 2, first ^ xor_mask);
	to[10] = (char)((rest != 0) ^ xor_mask);
	store_be64(to + 11, rest ^ xor_mask);
	return to + (rest ? 19 : 11);
}

size_t decimal_from_key(const char *key, bool is_inverted, struct decimal *number)
{
	bool is_negative = (load_be64(key) >> 63) == is_inverted;
	uint64_t xor_mask = -(uint64_t)(is_negative != is_inverted);
	int magnitude = (int)((load_be64(key) ^ xor_mask) >> 48) - KEY_ZERO - KEY_BIAS;
	uint128 digits = load_be64(key + 2) ^ xor_mask;
	bool has_second_word = ((unsigned char)key[10] ^ xor_mask) & 1;

	if (has_second_word)
		digits = digits * powers_of_ten[WORD_DIGITS] + (load_be64(key + 11) ^ xor_mask);
	if (magnitude == KEY_INFINITY - KEY_ZERO - KEY_BIAS)
		*number = make_infinity(is_negative);
	else
		*number = make_decimal(
			digits, magnitude - (has_second_word ? 2 * WORD_DIGITS : WORD_DIGITS),
			is_negative);
	return has_second_word ? 19 : 11;
}

/* Rescales `sum` to the smaller `exponent`. Returns false if the digits would not fit. */
static bool lower_exponent(struct decimal_accumulator *sum, int exponent)
{
	int difference = sum->exponent - exponent;

	if (sum->width + difference > WIDTH_MAX)
		return false;
	sum->exponent = (int16_t)exponent;
	sum->width = (uint16_t)(sum->width + difference);
	for (; difference > 0; difference -= WORD_DIGITS) {
		uint64_t factor = powers_of_ten[MIN(difference, WORD_DIGITS)];
		uint128 low = (uint128)sum->low * factor;
		uint128 middle = (uint128)sum->middle * factor + (low >> 64);

		sum->low = (uint64_t)low;
		sum->middle = (uint64_t)middle;
		sum->high = (uint32_t)(sum->high * factor + (uint64_t)(middle >> 64));
	}
	return true;
}

bool decimal_accumulator_merge_general(struct decimal_accumulator *sum,
				       struct decimal_accumulator term)
{
	if (!is_finite_exponent(sum->exponent)) {
		if (!is_finite_exponent(term.exponent))
			sum->exponent = (int16_t)(sum->exponent | term.exponent);
	} else if (!is_finite_exponent(term.exponent) ||
		   (sum->width <= WIDTH_OF_ZEROS && term.width)) {
		/* An infinity absorbs a finite sum, and zeros have no exponent of their own. */
		*sum = term;
	} else if (term.width > WIDTH_OF_ZEROS) {
		if (term.exponent < sum->exponent ? !lower_exponent(sum, term.exponent)
						  : !lower_exponent(&term, sum->exponent))
			return false;
		decimal_accumulator_add_aligned(sum, &term);
	}
	return true;
}

struct decimal decimal_accumulator_get_total(const struct decimal_accumulator *sum)
{
	uint128 digits = (uint128)sum->middle << 64 | sum->low;
	bool is_negative = sum->high == UINT32_MAX && digits;

	if (!sum->width)
		return (struct decimal){ .kind = DECIMAL_MISSING };
	if (!is_finite_exponent(sum->exponent))
		return make_non_finite(sum->exponent);
	digits = is_negative ? -digits : digits;
	if ((sum->high && !is_negative) || digits >= get_power_of_ten(DECIMAL_DIGITS_MAX))
		return (struct decimal){ .kind = DECIMAL_TOO_LONG };
	return make_decimal(digits, sum->exponent, is_negative);
}

struct decimal decimal_compute_mean(struct decimal total, uint64_t count)
{
	uint128 digits = get_coefficient(&total);
	int padding_digits = DECIMAL_DIGITS_MAX - total.length, excess_digits;

	if (total.kind != DECIMAL_VALID || !digits || !is_finite_exponent(total.exponent))
		return total;
	/* A 38-digit dividend gives a quotient with more than MEAN_DIGITS digits. */
	digits = digits * get_power_of_ten(padding_digits) / count;
	excess_digits = count_digits(digits) - MEAN_DIGITS;
	digits = (digits + get_power_of_ten(excess_digits) / 2) / get_power_of_ten(excess_digits);
	return make_decimal(digits, total.exponent - padding_digits + excess_digits,
			    total.is_negative);
}
