/* Fixed-point addition and long division on base-10⁹ limbs. */
#include "data/big_decimal_accumulator.h"

constexpr int LIMB_BASE = 1000000000;

static void initialize_if_unused(struct big_decimal_accumulator *accumulator)
{
	if (!accumulator->is_used)
		*accumulator = (struct big_decimal_accumulator){ .is_used = true };
}

/* Normalizes each limb to [0, LIMB_BASE), except the last, which holds the sign. */
static void propagate_carries(struct big_decimal_accumulator *accumulator)
{
	for (size_t i = 0; i + 1 < LIMB_COUNT; i++) {
		int64_t carry =
			accumulator->limbs[i] / LIMB_BASE - (accumulator->limbs[i] % LIMB_BASE < 0);

		accumulator->limbs[i] -= carry * LIMB_BASE;
		accumulator->limbs[i + 1] += carry;
	}
}

/* Divides `words`, most significant first, by LIMB_BASE and returns the remainder. */
static uint64_t divide_by_base(uint32_t *words, size_t count)
{
	uint64_t remainder = 0;

	for (size_t i = 0; i < count; i++) {
		remainder = remainder << 32 | words[i];
		words[i] = (uint32_t)(remainder / LIMB_BASE);
		remainder %= LIMB_BASE;
	}
	return remainder;
}

void big_decimal_accumulator_add(struct big_decimal_accumulator *accumulator,
				 const struct decimal_accumulator *sum)
{
	bool is_negative = sum->high >> 31;
	uint128 low = (uint128)sum->middle << 64 | sum->low, magnitude = is_negative ? -low : low;
	uint32_t words[] = { is_negative ? ~sum->high + !low : sum->high,
			     (uint32_t)(magnitude >> 96), (uint32_t)(magnitude >> 64),
			     (uint32_t)(magnitude >> 32), (uint32_t)magnitude };
	int position = sum->exponent + DECIMAL_EXPONENT_MAX, sign = is_negative ? -1 : 1;
	int64_t *limb = &accumulator->limbs[position / LIMB_DIGITS];

	initialize_if_unused(accumulator);
	/* A 32-bit word has fewer than 10 decimal digits, so one extra limb is enough. */
	for (size_t i = 0; i < COUNT_OF(words) + 1; i++) {
		uint64_t shifted = divide_by_base(words, COUNT_OF(words)) *
				   powers_of_ten[position % LIMB_DIGITS];

		limb[i] += sign * (int64_t)(shifted % LIMB_BASE);
		limb[i + 1] += sign * (int64_t)(shifted / LIMB_BASE);
	}
}

void big_decimal_accumulator_merge(struct big_decimal_accumulator *accumulator,
				   const struct big_decimal_accumulator *other)
{
	if (!other->is_used)
		return;
	initialize_if_unused(accumulator);
	for (size_t i = 0; i < LIMB_COUNT; i++)
		accumulator->limbs[i] += other->limbs[i];
	propagate_carries(accumulator);
}

static unsigned get_digit(const struct big_decimal_accumulator *accumulator, int position)
{
	if (position < 0)
		return 0;
	return (uint32_t)accumulator->limbs[position / LIMB_DIGITS] /
	       (uint32_t)powers_of_ten[position % LIMB_DIGITS] % 10;
}

bool big_decimal_accumulator_divide(const struct big_decimal_accumulator *accumulator,
				    uint64_t divisor, int precision, struct decimal *quotient)
{
	struct big_decimal_accumulator magnitude = *accumulator;
	int first = LIMB_COUNT * LIMB_DIGITS - 1, last = 0, position;
	uint128 digits = 0, remainder = 0;
	bool is_negative;

	propagate_carries(&magnitude);
	is_negative = magnitude.limbs[LIMB_COUNT - 1] < 0;
	if (is_negative) {
		for (size_t i = 0; i < LIMB_COUNT; i++)
			magnitude.limbs[i] = -magnitude.limbs[i];
		propagate_carries(&magnitude);
	}
	while (first > 0 && !get_digit(&magnitude, first))
		first -= first >= LIMB_DIGITS && !magnitude.limbs[first / LIMB_DIGITS] ? LIMB_DIGITS
										       : 1;
	while (last < first && !get_digit(&magnitude, last))
		last += magnitude.limbs[last / LIMB_DIGITS] ? 1 : LIMB_DIGITS;
	/* Long division. Leading zeros of the quotient do not count towards `precision`. */
	for (position = first; precision && (position >= last || remainder); position--) {
		remainder = remainder * 10 + get_digit(&magnitude, position);
		digits = digits * 10 + remainder / divisor;
		remainder %= divisor;
		precision -= digits != 0;
	}
	digits += (remainder * 10 + get_digit(&magnitude, position)) / divisor >= 5;
	*quotient = decimal_from_rounded(digits, position + 1 - DECIMAL_EXPONENT_MAX, is_negative);
	return position < last && !remainder;
}
