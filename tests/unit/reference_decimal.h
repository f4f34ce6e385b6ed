/* A slow, simple decimal implementation on digit arrays, used as the reference in tests. */
#ifndef SHERD_TESTS_UNIT_REFERENCE_DECIMAL_H
#define SHERD_TESTS_UNIT_REFERENCE_DECIMAL_H

#include "base/bytes.h"

constexpr int REFERENCE_DIGIT_COUNT = 160;
constexpr int REFERENCE_UNITS_INDEX = 80; /* Index of the units digit. */

/* Ten's complement, most significant digit first. All zeros is the value 0. */
struct reference_decimal {
	uint8_t digits[REFERENCE_DIGIT_COUNT];
};

/* Returns up to `max_digits` digits, the last within `max_shift` positions of the units digit. */
struct reference_decimal reference_make_random(size_t max_digits, size_t max_shift);

struct reference_decimal reference_add(struct reference_decimal a, struct reference_decimal b);
int reference_compare(struct reference_decimal a, struct reference_decimal b);

/* Formats `value` without an exponent or padding. */
const char *reference_format_plain(struct reference_decimal value);

/* Formats `value` in a random notation. BUFFER_PADDING bytes follow the result. */
struct slice reference_format_random(struct reference_decimal value);

#endif
