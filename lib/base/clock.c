/* Wrappers for clock_gettime(). */
#include "base/clock.h"

constexpr int NS_PER_SECOND = 1000000000;

time_t clock_get_seconds(void)
{
	return clock_get_deadline(CLOCK_MONOTONIC, 0).tv_sec;
}

uint64_t clock_get_nanoseconds(void)
{
	struct timespec time = clock_get_deadline(CLOCK_MONOTONIC, 0);

	return (uint64_t)time.tv_sec * NS_PER_SECOND + (uint64_t)time.tv_nsec;
}

struct timespec clock_get_deadline(clockid_t clock, long milliseconds)
{
	struct timespec time;

	(void)clock_gettime(clock, &time);
	time.tv_nsec += milliseconds % 1000 * 1000000;
	time.tv_sec += milliseconds / 1000 + time.tv_nsec / NS_PER_SECOND;
	time.tv_nsec %= NS_PER_SECOND;
	return time;
}
