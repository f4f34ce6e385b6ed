/* Clock readings for timeouts and durations. */
#ifndef SHERD_BASE_CLOCK_H
#define SHERD_BASE_CLOCK_H

#include <stdint.h>
#include <time.h>

/* Each returns the time of CLOCK_MONOTONIC. */
time_t clock_get_seconds(void);
uint64_t clock_get_nanoseconds(void);
/* Returns the time of `clock` plus `milliseconds`. */
struct timespec clock_get_deadline(clockid_t clock, long milliseconds);

#endif
