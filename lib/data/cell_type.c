/* Heuristics that recognize numbers, dates and missing-value placeholders in text. */
#include "data/cell_type.h"

#include <strings.h>

#include "base/text.h"
#include "data/decimal.h"

#define DIGITS "0123456789"

/* Removes the leading bytes of `text` that are in `set`, and returns how many there were. */
static size_t consume_bytes(struct slice *text, const char *set)
{
	size_t count = 0;

	while (count < text->size && text->data[count] && strchr(set, text->data[count]))
		count++;
	*text = slice_skip(*text, count);
	return count;
}

/* Removes the first of the null-terminated `words` that starts `text`, ignoring case. */
static bool consume_word(struct slice *text, const char *const *words)
{
	for (; *words; words++) {
		size_t size = strlen(*words);

		if (size <= text->size && !strncasecmp(text->data, *words, size)) {
			*text = slice_skip(*text, size);
			return true;
		}
	}
	return false;
}

static bool is_formatted_number(struct slice text)
{
	static const char *const units[] = { "$", "€", "£", "¥", "%", nullptr };

	consume_bytes(&text, "+-(<>~");
	consume_word(&text, units);
	if (!consume_bytes(&text, DIGITS))
		return false;
	consume_bytes(&text, DIGITS ",.' ");
	consume_word(&text, units);
	consume_bytes(&text, ")");
	return !text.size;
}

/* Returns whether `text` is two or more digit groups or month names, joined by date punctuation. */
static bool is_date(struct slice text)
{
	static const char *const months[] = {
		"january", "february", "march",	   "april", "june", "july", "august", "september",
		"october", "november", "december", "jan",   "feb",  "mar",  "apr",    "may",
		"jun",	   "jul",      "aug",	   "sep",   "oct",  "nov",  "dec",    nullptr,
	};
	static const char *const suffixes[] = { "Z", "AM", "PM", "UTC", "GMT", nullptr };
	size_t number_count = 0, month_count = 0;

	while (text.size) {
		if (consume_bytes(&text, DIGITS))
			number_count++;
		else if (consume_word(&text, months))
			month_count++;
		else if (!number_count || !consume_word(&text, suffixes))
			return false;
		if (!consume_bytes(&text, "-/.:, +") && number_count > 2)
			consume_bytes(&text, "T");
	}
	return number_count > 1 || (number_count && month_count);
}

static bool has_alphanumeric(struct slice text)
{
	for (size_t i = 0; i < text.size; i++) {
		unsigned char byte = (unsigned char)text.data[i];

		if (byte >= 0x80 || is_digit((char)byte) || (unsigned)((byte | 0x20) - 'a') < 26)
			return true;
	}
	return false;
}

static bool is_placeholder(struct slice text)
{
	static const char *const placeholders[] = { "None", "nil", "#N/A", nullptr };

	/* "#" and "%" are common column names. */
	if (!has_alphanumeric(text))
		return text.data[0] != '#' && text.data[0] != '%';
	return consume_word(&text, placeholders) && !text.size;
}

enum cell_type classify_cell(struct slice text)
{
	struct decimal number;

	if (!text.size)
		return CELL_EMPTY;
	decimal_parse_general(text, MARK_EITHER, &number);
	if (number.kind == DECIMAL_MISSING || is_placeholder(text))
		return CELL_PLACEHOLDER;
	if (number.kind != DECIMAL_NOT_NUMERIC || is_formatted_number(text))
		return CELL_NUMBER;
	return is_date(text) ? CELL_DATE : CELL_WORD;
}
