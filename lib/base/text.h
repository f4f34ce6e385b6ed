/* Text utilities: UTF-8, whitespace, case folding and escaping for terminals. */
#ifndef SHERD_BASE_TEXT_H
#define SHERD_BASE_TEXT_H

#include <strings.h>

#include "base/bytes.h"

/*
 * Decodes the first code point of `text` and returns its length, or 0 if it is invalid UTF-8.
 * Accepts surrogates, because JSON can encode a lone one and keys must distinguish them.
 */
size_t utf8_decode(struct slice text, uint32_t *code);
char *utf8_encode(char *to, uint32_t code);

static inline bool is_surrogate(uint32_t code)
{
	return code >= 0xd800 && code <= 0xdfff;
}

/* Returns true if `code` is neither a control character nor a surrogate. */
static inline bool is_printable_code_point(uint32_t code)
{
	return code >= ' ' && !(code >= 0x7f && code < 0xa0) && !is_surrogate(code);
}

static inline bool is_blank(char c)
{
	return c == ' ' || c == '\t';
}

static inline bool is_digit(char c)
{
	return c >= '0' && c <= '9';
}

static inline bool equals_ignoring_case(struct slice text, const char *ascii_word)
{
	return text.size == strlen(ascii_word) && !strncasecmp(text.data, ascii_word, text.size);
}

struct slice trim_blanks(struct slice text);

/* Compares, ignoring case and leading and trailing spaces and tabs. */
bool equals_ignoring_case_and_blanks(struct slice a, struct slice b);

/* Parses decimal digits. Returns false if `text` is empty, has another character, or overflows. */
bool parse_uint64(struct slice text, uint64_t *count);

/* Copies `text`, truncated to `capacity`, with control characters and invalid UTF-8 as \xNN. */
void escape_controls(char *to, size_t capacity, struct slice text);

#endif
