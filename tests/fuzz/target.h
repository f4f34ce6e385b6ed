/*
 * The interface of a fuzz target. Each fuzz_*.c defines fuzz(), which target.c calls for libFuzzer.
 */
#ifndef SHERD_TESTS_FUZZ_TARGET_H
#define SHERD_TESTS_FUZZ_TARGET_H

#include "io/stream.h"
#include "tests/fixture.h"

/*
 * `option_bits` is the first byte of the fuzzer's input. `input` is the rest, followed by
 * BUFFER_PADDING bytes.
 */
void fuzz(struct fixture *fixture, unsigned option_bits, struct slice input);

/* Returns the text before the first `delimiter`, or all of it, and advances `input` past both. */
struct slice consume_prefix(struct slice *input, char delimiter);

/* Returns a stream over `data` that delivers at most `chunk_size` bytes in each read. */
struct stream *open_memory_stream(struct slice data, size_t chunk_size);

#endif
