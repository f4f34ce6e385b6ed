/* Selects the scanner implementation by CPU features at run time. */
#include "data/scan.h"

const struct scanner *get_supported_scanner(size_t index)
{
#if defined(__x86_64__)
	static const struct scanner *const implementations[] = { &scanner_avx512, &scanner_avx2,
								 &scanner_sse2, &scanner_portable };
	bool has_avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") &&
			__builtin_cpu_supports("popcnt");
	bool has_avx512 = has_avx2 && __builtin_cpu_supports("avx512bw") &&
			  __builtin_cpu_supports("avx512vbmi2") && __builtin_cpu_supports("bmi2") &&
			  __builtin_cpu_supports("pclmul");

	index += has_avx512 ? 0 : has_avx2 ? 1 : 2;
#elif defined(__aarch64__)
	static const struct scanner *const implementations[] = { &scanner_neon, &scanner_portable };
#else
	static const struct scanner *const implementations[] = { &scanner_portable };
#endif
	return index < COUNT_OF(implementations) ? implementations[index] : nullptr;
}
