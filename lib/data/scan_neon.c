/* The scanner for AArch64 with NEON. */
#include "data/scan.h"

#ifdef __aarch64__
#include <arm_neon.h>

#define SCANNER scanner_neon
#define SCANNER_NAME "neon"
#define KERNEL

/* Replaces each matching byte by its bit's weight, so that pairwise additions pack the mask. */
static ALWAYS_INLINE uint8x16_t match_weighted(const char *bytes, char byte)
{
	uint8x16_t weights = vreinterpretq_u8_u64(vdupq_n_u64(0x8040201008040201));

	return vandq_u8(vceqq_u8(vld1q_u8((const uint8_t *)bytes), vdupq_n_u8((uint8_t)byte)),
			weights);
}

static ALWAYS_INLINE uint64_t match_byte(const char *block, char byte)
{
	uint8x16_t sums = vpaddq_u8(
		vpaddq_u8(match_weighted(block, byte), match_weighted(block + 16, byte)),
		vpaddq_u8(match_weighted(block + 32, byte), match_weighted(block + 48, byte)));

	return vgetq_lane_u64(vreinterpretq_u64_u8(vpaddq_u8(sums, sums)), 0);
}

#include "data/scan_kernels.h"
#endif
