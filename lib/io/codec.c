/* Detects codecs by magic number or suffix, and compresses independent frames. */
#include "io/codec.h"

#include <isa-l/igzip_lib.h>
#include <zstd.h>

#include "format/datafile.h"
#include "io/file_extension.h"

constexpr int ZSTD_LEVEL = 3;

const char *const codec_names[CODEC_COUNT + 1] = {
	[CODEC_NONE] = "",
	[CODEC_GZIP] = "gzip",
	[CODEC_ZSTD] = "zstd",
	[CODEC_LZ4] = "lz4",
};

static const struct {
	const char *suffix, *magic;
} codecs[CODEC_COUNT] = {
	[CODEC_NONE] = { .suffix = "", .magic = "" },
	[CODEC_GZIP] = { .suffix = ".gz", .magic = "\x1f\x8b\x08" },
	[CODEC_ZSTD] = { .suffix = ".zst", .magic = "\x28\xb5\x2f\xfd" },
	[CODEC_LZ4] = { .suffix = ".lz4", .magic = "\x04\x22\x4d\x18" },
};

bool is_skippable_frame(struct slice start)
{
	return start.size >= CODEC_MAGIC_BYTES &&
	       (load_le32(start.data) & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START;
}

enum codec codec_from_damaged_magic(struct slice start)
{
	for (enum codec codec = CODEC_GZIP; codec < CODEC_COUNT && start.size >= CODEC_MAGIC_BYTES;
	     codec++) {
		unsigned mismatch_count = 0;

		for (size_t i = 0; codecs[codec].magic[i]; i++)
			mismatch_count += start.data[i] != codecs[codec].magic[i];
		if (mismatch_count == 1)
			return codec;
	}
	return CODEC_NONE;
}

enum codec codec_from_magic(struct slice start)
{
	enum codec codec = CODEC_COUNT - 1;

	if (is_skippable_frame(start))
		return CODEC_ZSTD;
	while (codec && !slice_starts_with(start, slice_from_string(codecs[codec].magic)))
		codec--;
	return codec;
}

enum codec codec_from_path(struct slice *path)
{
	enum codec codec = CODEC_COUNT - 1;

	while (codec && !has_extension(*path, codecs[codec].suffix))
		codec--;
	path->size -= strlen(codecs[codec].suffix);
	return codec;
}

const char *get_codec_suffix(enum codec codec)
{
	return codecs[codec].suffix;
}

struct compressor {
	enum codec codec;
	unsigned worker_count;
	ZSTD_CCtx *zstd[]; /* One context for each worker, created on first use. */
};

static void release_compressor(void *object)
{
	struct compressor *compressor = object;

	for (unsigned i = 0; i < compressor->worker_count; i++)
		ZSTD_freeCCtx(compressor->zstd[i]);
}

int compressor_new(struct compressor **out, enum codec codec, struct exec_context *context,
		   struct sherd_error *err)
{
	unsigned worker_count = context->budget.thread_count;

	*out = arena_alloc_object(&context->arena,
				  sizeof **out + worker_count * sizeof(ZSTD_CCtx *),
				  release_compressor);
	if (!*out)
		return fail_no_memory(err);
	(*out)->codec = codec;
	(*out)->worker_count = worker_count;
	return 0;
}

/*
 * ISA-L's output depends on two things besides its input: fields of `zip` that its init functions
 * leave unset, and the address of `zip`, which its main loop hashes in place of the third byte of
 * a stream. A flushed prefix that is too short for that loop avoids the second.
 */
static int compress_gzip(struct worker *worker, struct slice bytes, struct buffer *out)
{
	constexpr size_t PREFIX_BYTES = 8;
	size_t prefix_size = bytes.size > PREFIX_BYTES ? PREFIX_BYTES : 0;
	struct isal_zstream *zip;
	int result = COMP_OK;

	TRY(scratch_alloc(worker, sizeof *zip + ISAL_DEF_LVL1_DEFAULT, &zip));
	memset(zip, 0, sizeof *zip);
	isal_deflate_init(zip);
	zip->level = 1;
	zip->level_buf = (uint8_t *)(zip + 1);
	zip->level_buf_size = ISAL_DEF_LVL1_DEFAULT;
	zip->gzip_flag = IGZIP_GZIP;
	zip->next_in = (uint8_t *)bytes.data;
	zip->next_out = (uint8_t *)out->data;
	zip->avail_out = (uint32_t)out->capacity;
	if (prefix_size) {
		zip->avail_in = (uint32_t)prefix_size;
		zip->flush = SYNC_FLUSH;
		result = isal_deflate(zip);
	}
	zip->avail_in += (uint32_t)(bytes.size - prefix_size);
	zip->flush = NO_FLUSH;
	zip->end_of_stream = 1;
	if (result != COMP_OK || isal_deflate(zip) != COMP_OK ||
	    zip->internal_state.state != ZSTATE_END)
		return fail(&worker->error, "gzip compression failed");
	out->size = zip->total_out;
	return 0;
}

static int compress_zstd(ZSTD_CCtx **zstd, struct worker *worker, struct slice bytes,
			 struct buffer *out)
{
	size_t size;

	if (!*zstd) {
		*zstd = ZSTD_createCCtx();
		if (!*zstd)
			return fail_no_memory(&worker->error);
		(void)ZSTD_CCtx_setParameter(*zstd, ZSTD_c_compressionLevel, ZSTD_LEVEL);
		(void)ZSTD_CCtx_setParameter(*zstd, ZSTD_c_checksumFlag, 1);
	}
	size = ZSTD_compress2(*zstd, out->data, out->capacity, bytes.data, bytes.size);
	if (ZSTD_isError(size))
		return fail(&worker->error, "zstd compression failed: %s", ZSTD_getErrorName(size));
	out->size = size;
	return 0;
}

int compress_frame(struct compressor *compressor, struct worker *worker, struct slice content,
		   struct buffer *frames)
{
	struct buffer out = { .data = buffer_end(frames),
			      .capacity = get_frame_bound(content.size) };
	struct buffer_stack_node **mark = scratch_mark(worker);

	if (compressor->codec == CODEC_GZIP)
		TRY(compress_gzip(worker, content, &out));
	else if (compressor->codec == CODEC_ZSTD)
		TRY(compress_zstd(&compressor->zstd[worker->index], worker, content, &out));
	else
		out.size = lz4_frame_encode(out.data, content);
	frames->size += out.size;
	scratch_rewind(worker, mark);
	return 0;
}
