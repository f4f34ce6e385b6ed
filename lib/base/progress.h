/* A job's progress, measured in the bytes that its sources and exchanges emit. */
#ifndef SHERD_BASE_PROGRESS_H
#define SHERD_BASE_PROGRESS_H

#include <stdatomic.h>
#include <stdint.h>

/* A zeroed struct is valid. Any thread may read it. */
struct progress {
	const char *_Atomic step;
	atomic_uint_fast64_t bytes;
	atomic_uint_fast64_t expected_bytes; /* Estimated final value of `bytes`; 0 if unknown. */
};

static inline void progress_add(struct progress *progress, uint64_t bytes)
{
	atomic_fetch_add_explicit(&progress->bytes, bytes, memory_order_relaxed);
}

#endif
