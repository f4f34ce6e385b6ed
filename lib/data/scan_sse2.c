/* The scanner for baseline x86-64, with SSE2. */
#include "data/scan.h"

#ifdef __x86_64__
#include <emmintrin.h>

#define SCANNER scanner_sse2
#define SCANNER_NAME "sse2"
#define KERNEL

static ALWAYS_INLINE uint64_t match_byte(const char *block, char byte)
{
	uint64_t bits = 0;

#pragma GCC unroll 4
	for (int offset = 0; offset < 64; offset += 16) {
		__m128i matches = _mm_cmpeq_epi8(_mm_loadu_si128((const void *)(block + offset)),
						 _mm_set1_epi8(byte));

		bits |= (uint64_t)_mm_movemask_epi8(matches) << offset;
	}
	return bits;
}

#include "data/scan_kernels.h"
#endif
