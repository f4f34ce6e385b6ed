/* Implements the reference decimal arithmetic. */
#include "tests/unit/reference_decimal.h"

#include "tests/unit/unit.h"

static bool is_negative(struct reference_decimal value)
{
	return value.digits[0] == 9;
}

struct reference_decimal reference_add(struct reference_decimal a, struct reference_decimal b)
{
	for (int index = REFERENCE_DIGIT_COUNT - 1, carry = 0; index >= 0; index--, carry /= 10) {
		carry += a.digits[index] + b.digits[index];
		a.digits[index] = (uint8_t)(carry % 10);
	}
	return a;
}

static struct reference_decimal negate_decimal(struct reference_decimal value)
{
	for (int index = 0; index < REFERENCE_DIGIT_COUNT; index++)
		value.digits[index] = (uint8_t)(9 - value.digits[index]);
	return reference_add(value,
			     (struct reference_decimal){ .digits[REFERENCE_DIGIT_COUNT - 1] = 1 });
}

struct reference_decimal reference_make_random(size_t max_digits, size_t max_shift)
{
	size_t last = REFERENCE_UNITS_INDEX - max_shift + random_below(2 * max_shift + 1);
	bool has_extreme_digits = !random_below(3);
	struct reference_decimal value = { .digits = {} };

	for (size_t i = random_below(max_digits + 1); i--;)
		value.digits[last - i] =
			(uint8_t)(has_extreme_digits ? 9 * random_below(2) : random_below(10));
	return random_below(2) ? negate_decimal(value) : value;
}

int reference_compare(struct reference_decimal a, struct reference_decimal b)
{
	if (is_negative(a) != is_negative(b))
		return is_negative(a) ? -1 : 1;
	return get_sign(memcmp(a.digits, b.digits, REFERENCE_DIGIT_COUNT));
}

/* Formats `value` with the decimal point after the digit at `units_index`. */
static const char *write_shifted(struct reference_decimal value, int units_index)
{
	char text[REFERENCE_DIGIT_COUNT + 3], *end = text;
	int first = 0, last = REFERENCE_DIGIT_COUNT - 1;

	if (is_negative(value)) {
		*end++ = '-';
		value = negate_decimal(value);
	}
	while (first < units_index && !value.digits[first])
		first++;
	while (last > units_index && !value.digits[last])
		last--;
	for (int index = first; index <= last; index++) {
		if (index == units_index + 1)
			*end++ = '.';
		*end++ = (char)('0' + value.digits[index]);
	}
	return arena_copy_string(fixture.arena, (struct slice){ text, (size_t)(end - text) });
}

const char *reference_format_plain(struct reference_decimal value)
{
	return write_shifted(value, REFERENCE_UNITS_INDEX);
}

struct slice reference_format_random(struct reference_decimal value)
{
	static const char *const prefixes[] = { "", "", "+", "00", " " };
	int exponent = random_below(2) ? 0 : (int)random_below(7) - 3;
	const char *text = write_shifted(value, REFERENCE_UNITS_INDEX - exponent);

	if (!random_below(4))
		text = arena_printf(fixture.arena, "%s%s", text, strchr(text, '.') ? "00" : ".0");
	if (exponent)
		text = arena_printf(fixture.arena, "%s%c%d", text, "eE"[random_below(2)], exponent);
	text = arena_printf(fixture.arena, "%s%s",
			    is_negative(value) ? "" : RANDOM_ELEMENT(prefixes), text);
	return fixture_copy(&fixture, slice_from_string(text));
}
