/*
 * A stdio stream that blocks even if its descriptor is non-blocking. A plain stream discards its
 * buffer on EAGAIN, and O_NONBLOCK cannot be cleared, because other processes share the flag.
 */
#ifndef SHERD_TOOLS_BLOCKING_STREAM_H
#define SHERD_TOOLS_BLOCKING_STREAM_H

#include <stdio.h>

/*
 * `buffering` is a mode of setvbuf(). `*fd` must outlive the stream, which does not close it and
 * has no fileno(). Returns nullptr if out of memory.
 */
FILE *open_blocking_stream(const int *fd, int buffering);

/* Replaces stdout and stderr with such streams. Returns false if out of memory. */
bool replace_standard_streams(void);

#endif
