/* UTF-8 coding, case-insensitive comparison and escaping. */
#include "base/text.h"

#include <locale.h>
#include <stdckdint.h>
#include <stdio.h>
#include <wctype.h>

size_t utf8_decode(struct slice text, uint32_t *code)
{
	static const uint32_t min_code_for_length[] = { 0, 0, 0x80, 0x800, 0x10000 };
	const unsigned char *bytes = (const unsigned char *)text.data;
	size_t length = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;

	*code = bytes[0];
	if (bytes[0] < 0x80)
		return 1;
	if (bytes[0] < 0xc0 || bytes[0] > 0xf4 || length > text.size)
		return 0;
	*code &= 0x7fU >> length;
	for (size_t i = 1; i < length; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
		*code = *code << 6 | (bytes[i] & 0x3fU);
	}
	return *code >= min_code_for_length[length] && *code <= 0x10ffff ? length : 0;
}

char *utf8_encode(char *to, uint32_t code)
{
	unsigned continuation_count = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;

	*to++ = (char)(continuation_count ? (0xff80U >> continuation_count) |
						    (code >> (6 * continuation_count))
					  : code);
	while (continuation_count--)
		*to++ = (char)(0x80 | ((code >> (6 * continuation_count)) & 0x3f));
	return to;
}

struct slice trim_blanks(struct slice text)
{
	while (text.size && is_blank(text.data[0]))
		text = slice_skip(text, 1);
	while (text.size && is_blank(text.data[text.size - 1]))
		text.size--;
	return text;
}

static uint32_t consume_lower_case(struct slice *text, locale_t locale)
{
	uint32_t code;
	size_t length = utf8_decode(*text, &code);

	if (!length)
		code = 0x110000U + (unsigned char)text->data[0];
	*text = slice_skip(*text, MAX(length, 1));
	return locale ? towlower_l(code, locale) : towlower(code);
}

bool equals_ignoring_case_and_blanks(struct slice a, struct slice b)
{
	locale_t locale;
	bool equal = true;

	a = trim_blanks(a);
	b = trim_blanks(b);
	if (slice_equal(a, b))
		return true;
	locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
	while (equal && a.size && b.size)
		equal = consume_lower_case(&a, locale) == consume_lower_case(&b, locale);
	if (locale)
		freelocale(locale);
	return equal && !a.size && !b.size;
}

bool parse_uint64(struct slice text, uint64_t *count)
{
	*count = 0;
	for (size_t i = 0; i < text.size; i++)
		if (!is_digit(text.data[i]) || ckd_mul(count, *count, 10) ||
		    ckd_add(count, *count, (unsigned)(text.data[i] - '0')))
			return false;
	return text.size > 0;
}

void escape_controls(char *to, size_t capacity, struct slice text)
{
	const size_t escape_size = sizeof "\\xNN";
	const char *end = to + capacity;

	while (text.size && (size_t)(end - to) >= escape_size) {
		uint32_t code;
		size_t length = utf8_decode(text, &code);

		if (!length || !is_printable_code_point(code)) {
			to += snprintf(to, escape_size, "\\x%02x", (unsigned char)text.data[0]);
			length = 1;
		} else {
			to = mempcpy(to, text.data, length);
		}
		text = slice_skip(text, length);
	}
	*to = '\0';
}
