/* Exact decimal numbers of up to 38 digits: parsing, comparison, summation and formatting. */
#ifndef SHERD_DATA_DECIMAL_H
#define SHERD_DATA_DECIMAL_H

#include "data/value.h"
#include "format/metadata.h"

constexpr int DECIMAL_DIGITS_MAX = 38;
constexpr int DECIMAL_EXPONENT_MAX = 999;
constexpr int DECIMAL_TEXT_MAX = DECIMAL_EXPONENT_MAX + 2 * DECIMAL_DIGITS_MAX + 32;
constexpr int DECIMAL_KEY_MAX = 20;
constexpr int MEAN_DIGITS = 17;

/*
 * A non-finite number is DECIMAL_VALID, with an exponent above every finite one, so comparisons and
 * sums need no test for it on their fast paths. The bitwise OR of two of these exponents is that
 * of their sum. Only a sum can be NaN: the text "NaN" is DECIMAL_MISSING.
 */
enum {
	EXPONENT_POSITIVE_INFINITY = 0x1001,
	EXPONENT_NEGATIVE_INFINITY = 0x1002,
	EXPONENT_NAN = EXPONENT_POSITIVE_INFINITY | EXPONENT_NEGATIVE_INFINITY,
};

static inline bool is_finite_exponent(int exponent)
{
	return exponent < EXPONENT_POSITIVE_INFINITY;
}

enum decimal_kind { DECIMAL_MISSING, DECIMAL_VALID, DECIMAL_NOT_NUMERIC, DECIMAL_TOO_LONG };

/* The value ±coefficient × 10^exponent. A zeroed struct is DECIMAL_MISSING. */
struct decimal {
	uint64_t low, high; /* The 128-bit coefficient. */
	int16_t exponent;
	uint8_t length; /* Upper bound on the coefficient's digit count. */
	uint8_t kind;
	bool is_negative;
};

constexpr int WORD_DIGITS = 19; /* Decimal digits that always fit in 64 bits. */
extern const uint64_t powers_of_ten[WORD_DIGITS + 1];

/* `digits` must be at most 10^DECIMAL_DIGITS_MAX, which rounding up can produce. */
struct decimal decimal_from_rounded(uint128 digits, int exponent, bool is_negative);

/* Returns the decimal mark for numbers in command arguments. A point is always accepted. */
static inline enum decimal_mark get_argument_mark(const struct dialect *dialect)
{
	return dialect->decimal_mark == MARK_POINT ? MARK_POINT : MARK_EITHER;
}

void decimal_parse_general(struct slice text, enum decimal_mark mark, struct decimal *number);

/* SWAR fast path for one to eight digits; returns false for other text. Reads buffer padding. */
static ALWAYS_INLINE bool decimal_parse_digits(struct slice text, struct decimal *number)
{
	uint64_t word;

	if (text.size - 1 >= 8)
		return false;
	word = (load_le64(text.data) ^ 0x3030303030303030) << (64 - 8 * text.size);
	if ((word | (word + 0x7676767676767676)) & 0x8080808080808080)
		return false;
	word = (word * (10 << 8 | 1)) >> 8 & 0x00ff00ff00ff00ff;
	word = (word * (100 << 16 | 1)) >> 16 & 0x0000ffff0000ffff;
	word = (word * ((uint64_t)10000 << 32 | 1)) >> 32;
	*number = (struct decimal){ .low = word,
				    .high = 0,
				    .exponent = 0,
				    .length = (uint8_t)text.size,
				    .kind = DECIMAL_VALID,
				    .is_negative = false };
	return true;
}

static ALWAYS_INLINE void decimal_parse(struct slice text, enum decimal_mark mark,
					struct decimal *number)
{
	if (!decimal_parse_digits(text, number))
		decimal_parse_general(text, mark, number);
}

int decimal_compare_general(const struct decimal *a, const struct decimal *b);

static ALWAYS_INLINE int decimal_compare(const struct decimal *a, const struct decimal *b)
{
	if (a->exponent == b->exponent && !(a->high | b->high) &&
	    !(a->is_negative | b->is_negative))
		return (a->low > b->low) - (a->low < b->low);
	return decimal_compare_general(a, b);
}

/* Returns false unless `number` is an integer that fits in int64_t. */
bool decimal_to_integer(const struct decimal *number, int64_t *integer);

/*
 * Both functions write plain notation, without an exponent or trailing fractional zeros, and return
 * the end of the text. They may overwrite seven bytes after it.
 */
char *decimal_format(char *to, const struct decimal *number);
char *decimal_format_uint64(char *to, uint64_t count);

/* Formats `number` at `to`. The value is text if it is inf, -inf or NaN, which JSON must quote. */
static inline struct value decimal_to_value(char *to, const struct decimal *number)
{
	char *end = decimal_format(to, number);

	return is_finite_exponent(number->exponent) ? make_literal_value(to, end)
						    : make_text_value(to, end);
}

/*
 * Encode and decode a key whose memcmp() order is numeric order; equal numbers have equal keys. The
 * encoder returns the end of the key, and the decoder returns its size.
 */
char *decimal_to_key(char *to, const struct decimal *number);
size_t decimal_from_key(const char *key, bool is_inverted, struct decimal *number);

/*
 * A sum of any number of terms whose digits together span at most DECIMAL_DIGITS_MAX positions. A
 * zeroed struct has no terms.
 */
struct decimal_accumulator {
	uint64_t low, middle; /* With `high`, a 160-bit two's complement integer. */
	uint32_t high;
	int16_t exponent;
	/*
	 * 0 if there are no terms; otherwise 1 + the digit count of the widest term at `exponent`.
	 */
	uint16_t width;
};

bool decimal_accumulator_merge_general(struct decimal_accumulator *sum,
				       struct decimal_accumulator term);

static ALWAYS_INLINE void decimal_accumulator_add_aligned(struct decimal_accumulator *sum,
							  const struct decimal_accumulator *other)
{
	uint128 term = (uint128)other->middle << 64 | other->low;
	uint128 total = ((uint128)sum->middle << 64 | sum->low) + term;

	sum->low = (uint64_t)total;
	sum->middle = (uint64_t)(total >> 64);
	sum->high += other->high + (total < term);
	sum->width = MAX(sum->width, other->width);
}

/* Adds `other` to `sum`. Returns false and adds nothing if their digits span too many positions. */
static ALWAYS_INLINE bool decimal_accumulator_merge(struct decimal_accumulator *sum,
						    const struct decimal_accumulator *other)
{
	if (UNLIKELY(sum->exponent != other->exponent))
		return decimal_accumulator_merge_general(sum, *other);
	decimal_accumulator_add_aligned(sum, other);
	return true;
}

static ALWAYS_INLINE struct decimal_accumulator decimal_to_accumulator(const struct decimal *number)
{
	uint128 digits = (uint128)number->high << 64 | number->low;

	if (number->is_negative)
		digits = -digits;
	return (struct decimal_accumulator){ .low = (uint64_t)digits,
					     .middle = (uint64_t)(digits >> 64),
					     .high = -(uint32_t)number->is_negative,
					     .exponent = number->exponent,
					     .width = (uint16_t)(1 + (number->length &
								      -(digits != 0))) };
}

/*
 * The result is DECIMAL_MISSING without terms, and DECIMAL_TOO_LONG above DECIMAL_DIGITS_MAX
 * digits.
 */
struct decimal decimal_accumulator_get_total(const struct decimal_accumulator *sum);

/* Returns `total` / `count`, rounded to MEAN_DIGITS significant digits. */
struct decimal decimal_compute_mean(struct decimal total, uint64_t count);

#endif
