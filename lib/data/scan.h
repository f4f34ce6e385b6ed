/*
 * SIMD scanners that classify 64 bytes at a time as bit masks. They are written once, in
 * scan_kernels.h, over one primitive per instruction set. All of them read buffer padding.
 */
#ifndef SHERD_DATA_SCAN_H
#define SHERD_DATA_SCAN_H

#include "base/bytes.h"

/* A mark is the offset of a match. A scanner may write this many marks beyond `max_marks`. */
constexpr int SCAN_OVERSHOOT = 96;

/* The bracket stack of skip_balanced_json() is one 64-bit word, less a sentinel bit. */
constexpr int SCAN_JSON_DEPTH_MAX = 63;

/* State of a resumable scan. Set the first three members and zero the rest. */
struct scan {
	const char *data;
	size_t offset, end;
	/* State after the previous block, in bit 0; `in_quotes` is 0 or all ones. */
	uint64_t in_word, in_field, after_close, in_quotes;
	/* In csv, a quote that follows a field's leading spaces opens the field. */
	bool skips_spaces;
};

struct scanner {
	const char *name;

	/*
	 * The next four functions write marks until there are `max_marks` or the input ends, and
	 * return the number written.
	 */
	size_t (*find_bytes)(struct scan *scan, char byte, uint32_t *marks, size_t max_marks);
	/* Marks each word's start and end. Blanks, LF and the CR of CRLF separate words. */
	size_t (*find_words)(struct scan *scan, uint32_t *marks, size_t max_marks);
	/* Marks the separators outside quotes. */
	size_t (*find_csv_fields)(struct scan *scan, char separator, uint32_t *marks,
				  size_t max_marks);
	/* Marks the last byte of each unquoted line terminator, and text after a closing quote. */
	size_t (*find_csv_records)(struct scan *scan, char separator, uint32_t *marks,
				   size_t max_marks);

	size_t (*count_bytes)(const char *data, size_t size, char byte);
	/* Whether all bytes are ASCII, up to `size` rounded up to a multiple of 128. */
	bool (*is_padded_ascii)(const char *data, size_t size);
	/* Returns the first occurrence of the non-empty `needle` in `text`, or nullptr. */
	const char *(*find_text)(struct slice text, struct slice needle);
	/*
	 * Fills two bitmaps of ⌈size / 64⌉ words. `specials` marks each quote and backslash.
	 * `skip_stops` marks each unescaped quote, and the byte after the backslash in each escape
	 * sequence other than the common \", \\, \n and \t.
	 */
	void (*fill_json_bitmaps)(const char *data, size_t size, uint64_t *specials,
				  uint64_t *skip_stops);
	/*
	 * Returns the offset of the first line of `text` that is not exactly one object or array
	 * with closed strings and properly nested brackets, followed by LF or CRLF. Also stops at a
	 * line nested deeper than SCAN_JSON_DEPTH_MAX. Returns `text.size` if there is no such
	 * line.
	 */
	size_t (*skip_balanced_json)(struct slice text);
};

/* Returns the implementations that this CPU supports, fastest first; nullptr after the last. */
const struct scanner *get_supported_scanner(size_t index);

static inline const struct scanner *get_scanner(void)
{
	return get_supported_scanner(0);
}

extern const struct scanner scanner_avx512, scanner_avx2, scanner_sse2, scanner_neon,
	scanner_portable;

#endif
