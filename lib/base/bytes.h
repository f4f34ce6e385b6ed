/* Byte slices, common macros, and inline loads, copies and comparisons for hot loops. */
#ifndef SHERD_BASE_BYTES_H
#define SHERD_BASE_BYTES_H

#include <endian.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

constexpr size_t KIB = (size_t)1 << 10;
constexpr size_t MIB = (size_t)1 << 20;

#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define CLAMP(x, low, high) MIN(MAX(x, low), high)
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

#define CONTAINER_OF(pointer, type, member) \
	((type *)(void *)((char *)(pointer) - offsetof(type, member)))

#define LIKELY(x) __builtin_expect(!!(x), 1)
#define UNLIKELY(x) __builtin_expect(!!(x), 0)
#define ALWAYS_INLINE inline __attribute__((always_inline))
#define PRINTF_LIKE(text, first) [[gnu::format(printf, text, first)]]

/*
 * Every buffer and arena allocation is followed by this many readable and writable bytes, so that
 * loops can process whole vectors without a scalar tail.
 */
constexpr int BUFFER_PADDING = 128;

__extension__ typedef unsigned __int128 uint128;
__extension__ typedef __int128 int128;

struct slice {
	const char *data;
	size_t size;
};

static inline struct slice slice_from_string(const char *text)
{
	return (struct slice){ text, strlen(text) };
}

static inline bool slice_equal(struct slice a, struct slice b)
{
	return a.size == b.size && (!a.size || !memcmp(a.data, b.data, a.size));
}

static inline bool slice_starts_with(struct slice text, struct slice prefix)
{
	return text.size >= prefix.size &&
	       slice_equal((struct slice){ text.data, prefix.size }, prefix);
}

static inline struct slice slice_skip(struct slice text, size_t offset)
{
	return (struct slice){ text.data + offset, text.size - offset };
}

static inline int slice_compare(struct slice a, struct slice b)
{
	int order = memcmp(a.data, b.data, MIN(a.size, b.size));

	return order ? order : (a.size > b.size) - (a.size < b.size);
}

static inline uint64_t load_le64(const void *from)
{
	uint64_t word;

	memcpy(&word, from, sizeof word);
	return le64toh(word);
}

static inline uint32_t load_le32(const void *from)
{
	uint32_t word;

	memcpy(&word, from, sizeof word);
	return le32toh(word);
}

static inline uint64_t load_be64(const void *from)
{
	return __builtin_bswap64(load_le64(from));
}

static inline void store_le64(void *to, uint64_t word)
{
	word = htole64(word);
	memcpy(to, &word, sizeof word);
}

static inline void store_le32(void *to, uint32_t word)
{
	word = htole32(word);
	memcpy(to, &word, sizeof word);
}

static inline void store_be64(void *to, uint64_t word)
{
	store_le64(to, __builtin_bswap64(word));
}

/*
 * Returns the mask of little-endian word `word` (0 or 1) of a 16-byte value that selects the
 * value's first `size` bytes.
 */
static ALWAYS_INLINE uint64_t prefix_mask(size_t size, size_t word)
{
	static const unsigned char ones_then_zeros[32] = {
		0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff,
		0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff,
	};

	return load_le64(ones_then_zeros + 16 + 8 * word - size);
}

/* Loads `size` bytes (at most 8) as a little-endian word. Reads into the padding. */
static inline uint64_t load_prefix(const char *from, size_t size)
{
	return load_le64(from) & prefix_mask(size, 0);
}

/* Prefetches ahead of `end`, for a loop that appends to uncached memory. */
static ALWAYS_INLINE void prefetch_for_writing(const char *end)
{
	__builtin_prefetch(end + 2 * KIB, 1);
	__builtin_prefetch(end + 2 * KIB + 64, 1);
}

/* Copies whole vectors, so it reads and writes the padding. Returns `to + size`. */
static ALWAYS_INLINE char *copy_padded(char *to, const char *from, size_t size)
{
	if (size <= 32)
		memcpy(to, from, 32);
	else if (size <= BUFFER_PADDING)
		memcpy(to, from, BUFFER_PADDING);
	else
		memcpy(to, from, size);
	return to + size;
}

/* Compares `size` bytes, inline for short keys. Reads into the padding. */
static ALWAYS_INLINE bool bytes_equal(const char *a, const char *b, size_t size)
{
	if (UNLIKELY(size > 16))
		return !memcmp(a, b, size);
	return !(((load_le64(a) ^ load_le64(b)) & prefix_mask(size, 0)) |
		 ((load_le64(a + 8) ^ load_le64(b + 8)) & prefix_mask(size, 1)));
}

/* Returns ⌊fraction × range / 2⁶⁴⌋, a monotonic map of a hash onto [0, range). */
static inline uint64_t fast_range64(uint64_t fraction, uint64_t range)
{
	return (uint64_t)(((uint128)fraction * range) >> 64);
}

/* Returns the number of significant bits. `number` must not be 0. */
static inline unsigned bit_length(uint64_t number)
{
	return 64 - (unsigned)__builtin_clzll(number);
}

/* A comparator for qsort() and bsearch(). */
static inline int compare_u64(const void *a, const void *b)
{
	uint64_t x = *(const uint64_t *)a, y = *(const uint64_t *)b;

	return (x > y) - (x < y);
}

static inline uint64_t divide_round_up(uint64_t dividend, uint64_t divisor)
{
	return dividend / divisor + (dividend % divisor != 0);
}

#endif
