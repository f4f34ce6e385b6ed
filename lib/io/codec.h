/* Identifies and writes gzip, zstd and LZ4. decompress.h reads them. */
#ifndef SHERD_IO_CODEC_H
#define SHERD_IO_CODEC_H

#include "base/scratch.h"

enum codec { CODEC_NONE, CODEC_GZIP, CODEC_ZSTD, CODEC_LZ4, CODEC_COUNT };

/* Indexed by enum codec, and terminated by nullptr. */
extern const char *const codec_names[];

constexpr size_t CODEC_MAGIC_BYTES = 4;

/* Whether `start` begins a skippable frame. zstd and LZ4 share these 16 magic numbers. */
bool is_skippable_frame(struct slice start);

/*
 * The codec_from_* functions return CODEC_NONE if nothing matches. A skippable frame is CODEC_ZSTD.
 */
enum codec codec_from_magic(struct slice start);
/* Matches a magic number in which exactly one byte is wrong. */
enum codec codec_from_damaged_magic(struct slice start);
/* Also removes the codec's suffix from `*path`. */
enum codec codec_from_path(struct slice *path);

const char *get_codec_suffix(enum codec codec);

struct compressor;

int compressor_new(struct compressor **out, enum codec codec, struct exec_context *context,
		   struct sherd_error *err);

/* Upper bound on the size of a gzip member or a zstd or LZ4 frame with `size` bytes of content. */
static inline size_t get_frame_bound(size_t size)
{
	return size + size / 128 + KIB;
}

/* Appends one member or frame to `frames`, which must have get_frame_bound() bytes of capacity. */
int compress_frame(struct compressor *compressor, struct worker *worker, struct slice content,
		   struct buffer *frames);

#endif
