/* Prepares values for code that requires valid UTF-8. */
#ifndef SHERD_DATA_VALID_UTF8_H
#define SHERD_DATA_VALID_UTF8_H

#include "base/scratch.h"
#include "data/scan.h"
#include "data/value.h"

#define UTF8_REPLACEMENT "\xef\xbf\xbd" /* U+FFFD */

constexpr uint64_t NON_ASCII_BITS = 0x8080808080808080;

bool is_ascii(struct slice text);

/*
 * Faster than is_ascii(), but reads the padding after `value`, so it can return false for ASCII
 * text.
 */
static ALWAYS_INLINE bool is_certainly_ascii(struct value value, const struct scanner *scan)
{
	typedef uint64_t block [[gnu::vector_size(16)]];
	block bits = {};

	if (value.size > 4 * sizeof bits)
		return scan->is_padded_ascii(value.data, value.size);
#pragma GCC unroll 4
	for (size_t i = 0; i < 4; i++) {
		block next;

		memcpy(&next, value.data + i * sizeof next, sizeof next);
		bits |= next;
	}
	return !((bits[0] | bits[1]) & NON_ASCII_BITS);
}

/*
 * If `*text` has invalid UTF-8, points it to a copy in scratch with U+FFFD for each invalid byte.
 * Surrogates are invalid. Reads the padding after `*text`.
 */
int replace_invalid_utf8(struct slice *text, struct worker *worker);

#endif
