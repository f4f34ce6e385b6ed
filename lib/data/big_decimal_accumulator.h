/*
 * An exact sum that covers every digit position of a decimal. It receives the terms that overflow a
 * struct decimal_accumulator.
 */
#ifndef SHERD_DATA_BIG_DECIMAL_ACCUMULATOR_H
#define SHERD_DATA_BIG_DECIMAL_ACCUMULATOR_H

#include "data/decimal.h"

constexpr int LIMB_DIGITS = 9;
constexpr int LIMB_COUNT = 2 * DECIMAL_EXPONENT_MAX / LIMB_DIGITS + 9;

/* Clear `is_used` to reset the accumulator. */
struct big_decimal_accumulator {
	bool is_used;
	/* Least significant first. Each limb has its own sign until carries are propagated. */
	int64_t limbs[LIMB_COUNT];
};

/* Adds `sum`, which must be finite. At most 2³² calls are allowed between two merges. */
void big_decimal_accumulator_add(struct big_decimal_accumulator *accumulator,
				 const struct decimal_accumulator *sum);
void big_decimal_accumulator_merge(struct big_decimal_accumulator *accumulator,
				   const struct big_decimal_accumulator *other);

/*
 * Divides a non-empty accumulator by `divisor`, and rounds half away from zero to `precision`
 * significant digits, at most DECIMAL_DIGITS_MAX. Returns whether the quotient is exact.
 */
bool big_decimal_accumulator_divide(const struct big_decimal_accumulator *accumulator,
				    uint64_t divisor, int precision, struct decimal *quotient);

#endif
