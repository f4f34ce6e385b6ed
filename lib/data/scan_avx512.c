/* The scanner for x86-64 with AVX-512 VBMI2 and carry-less multiplication. */
#include "data/scan.h"

#ifdef __x86_64__
#include <immintrin.h>

#define SCANNER scanner_avx512
#define SCANNER_NAME "avx512"
#define KERNEL __attribute__((target("avx512f,avx512bw,avx512vbmi2,bmi,bmi2,popcnt,pclmul")))

static KERNEL ALWAYS_INLINE uint64_t match_byte(const char *block, char byte)
{
	return _mm512_cmpeq_epi8_mask(_mm512_loadu_si512(block), _mm512_set1_epi8(byte));
}

#define HAS_VECTORIZED_MARKS
static KERNEL ALWAYS_INLINE void write_marks_vectorized(uint32_t *marks, size_t base, uint64_t bits,
							int group_size)
{
	const __m512i byte_indexes = _mm512_set_epi64(
		0x3f3e3d3c3b3a3938, 0x3736353433323130, 0x2f2e2d2c2b2a2928, 0x2726252423222120,
		0x1f1e1d1c1b1a1918, 0x1716151413121110, 0x0f0e0d0c0b0a0908, 0x0706050403020100);
	__m512i found = _mm512_mask_compress_epi8(byte_indexes, bits, byte_indexes),
		start = _mm512_set1_epi32((int)base);
	int count = __builtin_popcountll(bits);

#pragma GCC unroll 4
	for (int offset = 0; offset < 64; offset += 16) {
		if (offset >= group_size && LIKELY(offset >= count))
			break;
		_mm512_storeu_si512(
			marks + offset,
			_mm512_add_epi32(start,
					 _mm512_cvtepu8_epi32(_mm512_castsi512_si128(found))));
		found = _mm512_alignr_epi32(found, found, 4);
	}
}

#define HAS_PREFIX_XOR
static KERNEL ALWAYS_INLINE uint64_t prefix_xor(uint64_t bits)
{
	return (uint64_t)_mm_cvtsi128_si64(
		_mm_clmulepi64_si128(_mm_cvtsi64_si128((long long)bits), _mm_set1_epi32(-1), 0));
}

#include "data/scan_kernels.h"
#endif
