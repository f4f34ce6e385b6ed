/* The scanner for x86-64 with AVX2. */
#include "data/scan.h"

#ifdef __x86_64__
#include <immintrin.h>

#define SCANNER scanner_avx2
#define SCANNER_NAME "avx2"
#define KERNEL __attribute__((target("avx2,bmi,popcnt")))

static KERNEL ALWAYS_INLINE uint64_t match_32(const char *bytes, char byte)
{
	__m256i loaded = _mm256_loadu_si256((const void *)bytes);

	return (uint32_t)_mm256_movemask_epi8(_mm256_cmpeq_epi8(loaded, _mm256_set1_epi8(byte)));
}

static KERNEL ALWAYS_INLINE uint64_t match_byte(const char *block, char byte)
{
	return match_32(block, byte) | match_32(block + 32, byte) << 32;
}

#include "data/scan_kernels.h"
#endif
