/* Streams that decompress another stream or convert its encoding. */
#ifndef SHERD_IO_DECOMPRESS_H
#define SHERD_IO_DECOMPRESS_H

#include "io/codec.h"
#include "io/decoder_memory.h"

/* Memory in bytes for the first zstd or LZ4 frame of `sample`, or 0 if it has no valid header. */
size_t estimate_decoder_memory(struct slice sample);

/* Replaces `*stream` with its decompressed content. zstd and LZ4 frames may alternate. */
int decompress_stream(struct stream **stream, enum codec codec, struct decoder_memory memory,
		      struct sherd_error *err);

/* Replaces `*stream` with its content converted from `encoding` to UTF-8. */
int recode_stream(struct stream **stream, const char *encoding, struct sherd_error *err);

#endif
