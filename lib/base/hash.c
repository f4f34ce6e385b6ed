/* XXH3 checksums, and CRC-64 concatenation. */
#include "base/hash.h"

#include <isa-l/crc64.h>
#include <xxhash.h>
#ifdef HAVE_XXH3_DISPATCH
/* Redirects XXH3 calls to versions that select the widest vectors at run time. */
#include <xxh_x86dispatch.h>
#endif

uint64_t checksum(const void *data, size_t size, uint64_t seed)
{
	return XXH3_64bits_withSeed(data, size, seed);
}

uint64_t checksum_number(uint64_t number, uint64_t seed)
{
	char bytes[8];

	store_le64(bytes, number);
	return checksum(bytes, sizeof bytes, seed);
}

/* Polynomials over GF(2) are bit-reflected: the top bit is the coefficient of x⁰. */
constexpr uint64_t POLYNOMIAL_ONE = (uint64_t)1 << 63;
constexpr uint64_t CRC64_POLYNOMIAL = 0xc96c5795d7870f42;

static uint64_t multiply_polynomials(uint64_t a, uint64_t b)
{
	uint64_t product = 0;

	for (; a; a <<= 1, b = b >> 1 ^ (CRC64_POLYNOMIAL & -(b & 1)))
		product ^= b & -(a >> 63);
	return product;
}

/* Appending one byte multiplies a CRC by x⁸, so the multiplier is x⁸ raised to `size`. */
struct crc64 crc64_from_value(uint64_t crc, uint64_t size)
{
	struct crc64 digest = { .crc = crc, .shift = POLYNOMIAL_ONE };

	for (uint64_t remaining = size, power = POLYNOMIAL_ONE >> 8; remaining;
	     remaining >>= 1, power = multiply_polynomials(power, power))
		if (remaining & 1)
			digest.shift = multiply_polynomials(digest.shift, power);
	return digest;
}

struct crc64 crc64_compute(struct slice bytes)
{
	return crc64_from_value(crc64_ecma_refl(0, (const unsigned char *)bytes.data, bytes.size),
				bytes.size);
}

uint64_t crc64_append(uint64_t crc, struct crc64 suffix)
{
	return multiply_polynomials(crc, suffix.shift) ^ suffix.crc;
}
