/* The scanner in portable C: the fallback, and the reference in tests. */
#include "data/scan.h"

#define SCANNER scanner_portable
#define SCANNER_NAME "portable"
#define KERNEL

static ALWAYS_INLINE uint64_t match_byte(const char *block, char byte)
{
	uint64_t bits = 0;

	for (int i = 0; i < 64; i++)
		bits |= (uint64_t)(block[i] == byte) << i;
	return bits;
}

#include "data/scan_kernels.h"
