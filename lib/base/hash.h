/*
 * Checksums, the key hash and counter-based random numbers. The checksums and the key hash are part
 * of the stored format.
 */
#ifndef SHERD_BASE_HASH_H
#define SHERD_BASE_HASH_H

#include "base/bytes.h"

/* Returns the 64-bit XXH3 hash. */
uint64_t checksum(const void *data, size_t size, uint64_t seed);

/* Returns the checksum of the eight little-endian bytes of `number`. */
uint64_t checksum_number(uint64_t number, uint64_t seed);

/* The CRC-64/XZ of a byte range, with the multiplier that appends it to another CRC. */
struct crc64 {
	uint64_t crc, shift;
};

struct crc64 crc64_compute(struct slice bytes);
struct crc64 crc64_from_value(uint64_t crc, uint64_t size);

/* Returns the CRC of the bytes whose CRC is `crc`, followed by `suffix`. The empty CRC is 0. */
uint64_t crc64_append(uint64_t crc, struct crc64 suffix);

static inline uint64_t multiply_and_fold(uint64_t a, uint64_t b)
{
	uint128 product = (uint128)a * b;

	return (uint64_t)product ^ (uint64_t)(product >> 64);
}

/*
 * Hashes keys of up to 16 bytes without branches, because XXH3's three-way branch on the length is
 * often mispredicted for words. Reads into the padding.
 */
static ALWAYS_INLINE uint64_t hash_key(const char *key, size_t size)
{
	uint64_t low, high;

	if (size > 16)
		return checksum(key, size, 0);
	low = (load_le64(key) & prefix_mask(size, 0)) ^ 0x243f6a8885a308d3;
	high = (load_le64(key + 8) & prefix_mask(size, 1)) ^ 0x93198a2e03707345;
	return multiply_and_fold((multiply_and_fold(low, high) + low) ^ (high + size),
				 0x9e3779b97f4a7c15);
}

/* The SplitMix64 finaliser: a bijection in which every input bit affects every output bit. */
static inline uint64_t mix64(uint64_t x)
{
	x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
	x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
	return x ^ (x >> 31);
}

/* Returns element `index` of the random sequence for `seed`. All elements are distinct. */
static inline uint64_t random_at_index(uint64_t seed, uint64_t index)
{
	return mix64(mix64(seed) + (index + 1) * 0x9e3779b97f4a7c15);
}

#endif
