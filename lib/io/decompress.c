/*
 * Filter streams for gzip, zstd, LZ4 and iconv. The libraries do not report truncated input, so
 * each filter tracks whether it has stopped at the end of a frame.
 */
#include "io/decompress.h"

/* Lets the zstd decoder use our buffer, which unlike malloc() memory is unmapped on release. */
#define ZSTD_STATIC_LINKING_ONLY

#include <iconv.h>
#include <inttypes.h>
#include <isa-l/igzip_lib.h>
#include <lz4frame.h>
#include <malloc.h>
#include <zstd.h>
#include <zstd_errors.h>

constexpr size_t GZIP_HEADER_MAX = 1 * MIB;
constexpr size_t SKIPPABLE_HEADER_BYTES = 8;
/* The magic number, the flags and the block descriptor. */
constexpr size_t LZ4_PREFIX_BYTES = 6;
constexpr size_t LZ4_HISTORY_BYTES = 128 * KIB;
/* zstd's estimate is too low for a frame whose window is below the format's minimum. */
constexpr size_t ZSTD_WINDOW_MIN = KIB;

static int fail_corrupt(const struct filter_stream *filter, struct sherd_error *err)
{
	return fail(err, "%s: the %s data is damaged", filter->stream.name, filter->data_name);
}

/*
 * Called between frames. Skips padding: NULs from tapes and some servers, or a trailing newline.
 * Returns 1 if a frame follows, and 0 if more input is required. Other bytes fail, because they may
 * be a damaged frame or appended records.
 */
static int find_next_frame(struct filter_stream *filter, bool is_gzip, struct sherd_error *err)
{
	enum codec codec;

	while (filter->unconverted.size &&
	       (!filter->unconverted.data[0] || strchr("\n\r", filter->unconverted.data[0])))
		filter->unconverted = slice_skip(filter->unconverted, 1);
	codec = codec_from_magic(filter->unconverted);
	if (codec && (codec == CODEC_GZIP) == is_gzip)
		return 1;
	if (!filter->unconverted.size ||
	    (filter->unconverted.size < CODEC_MAGIC_BYTES && !filter->inner->has_ended))
		return 0;
	return fail(err,
		    "%s: trailing bytes after the end of the %s stream, at offset %" PRIu64
		    " (head -c %" PRIu64 " removes them)",
		    filter->stream.name, filter->data_name, filter_get_offset(filter),
		    filter_get_offset(filter));
}

struct gzip_decoder {
	struct filter_stream filter;
	bool is_in_member;
	struct inflate_state state;
};

/* ISA-L can reject a header that arrives in two pieces, so each attempt reinitialises it. */
static int start_member(struct gzip_decoder *self, struct sherd_error *err)
{
	struct filter_stream *filter = &self->filter;
	struct isal_gzip_header header;
	int result = find_next_frame(filter, true, err);

	if (result <= 0)
		return result;
	isal_inflate_init(&self->state);
	isal_gzip_header_init(&header);
	self->state.next_in = (uint8_t *)filter->unconverted.data;
	self->state.avail_in = (uint32_t)filter->unconverted.size;
	result = isal_read_gzip_header(&self->state, &header);
	if (result == ISAL_END_INPUT && filter->unconverted.size < GZIP_HEADER_MAX)
		return 0;
	if (result != ISAL_DECOMP_OK)
		return fail_corrupt(filter, err);
	filter->unconverted =
		slice_skip(filter->unconverted, filter->unconverted.size - self->state.avail_in);
	self->state.crc_flag = ISAL_GZIP_NO_HDR_VER;
	self->is_in_member = true;
	return 0;
}

static int convert_gzip(struct filter_stream *filter, struct buffer *out, struct sherd_error *err)
{
	struct gzip_decoder *self = (struct gzip_decoder *)filter;
	struct inflate_state *state = &self->state;

	if (!self->is_in_member)
		TRY(start_member(self, err));
	if (!self->is_in_member)
		return 0;
	state->next_in = (uint8_t *)filter->unconverted.data;
	state->avail_in = (uint32_t)filter->unconverted.size;
	state->next_out = (uint8_t *)out->data;
	state->avail_out = (uint32_t)out->capacity;
	if (isal_inflate(state) != ISAL_DECOMP_OK)
		return fail_corrupt(filter, err);
	filter->unconverted =
		slice_skip(filter->unconverted, filter->unconverted.size - state->avail_in);
	out->size = out->capacity - state->avail_out;
	filter->is_complete = state->block_state == ISAL_BLOCK_FINISH;
	self->is_in_member = !filter->is_complete;
	return 0;
}

struct frame_decoder {
	struct filter_stream filter;
	struct decoder_memory memory;
	enum codec codec;    /* The codec of the current frame; CODEC_NONE between frames. */
	uint64_t skip_bytes; /* Bytes remaining in the current skippable frame. */
	struct buffer zstd_workspace;
	ZSTD_DCtx *zstd; /* Allocated in zstd_workspace. */
	LZ4F_dctx *lz4;
	bool is_output_full;
};

static uint64_t get_skippable_size(struct slice header)
{
	return SKIPPABLE_HEADER_BYTES + load_le32(header.data + CODEC_MAGIC_BYTES);
}

/* Sets the memory for the frame that `start` begins. Returns 0 if its header is incomplete. */
static int get_frame_memory(struct slice start, size_t *bytes)
{
	if (codec_from_magic(start) == CODEC_LZ4) {
		if (start.size < LZ4_PREFIX_BYTES)
			return 0;
		/* The library buffers one compressed and one decompressed block. */
		*bytes = ((size_t)2 << (8 + 2 * (start.data[LZ4_PREFIX_BYTES - 1] >> 4 & 7))) +
			 LZ4_HISTORY_BYTES;
		return 1;
	}
	*bytes = ZSTD_estimateDStreamSize_fromFrame(start.data, start.size);
	if (ZSTD_isError(*bytes))
		return ZSTD_getErrorCode(*bytes) == ZSTD_error_srcSize_wrong ? 0 : SHERD_FAILED;
	*bytes = MAX(*bytes, ZSTD_estimateDStreamSize(ZSTD_WINDOW_MIN));
	return 1;
}

size_t estimate_decoder_memory(struct slice sample)
{
	size_t bytes;

	while (sample.size >= SKIPPABLE_HEADER_BYTES && is_skippable_frame(sample))
		sample = slice_skip(sample, MIN(sample.size, get_skippable_size(sample)));
	return get_frame_memory(sample, &bytes) > 0 ? bytes : 0;
}

/* `hint` is the result of zstd or LZ4, which is 0 exactly when a frame has ended. */
static void consume_input(struct filter_stream *filter, size_t consumed_size,
			  const struct buffer *out, size_t hint)
{
	filter->unconverted = slice_skip(filter->unconverted, consumed_size);
	if (consumed_size || out->size)
		filter->is_complete = !hint;
}

static int convert_zstd(struct filter_stream *filter, struct buffer *out, struct sherd_error *err)
{
	struct frame_decoder *self = (struct frame_decoder *)filter;
	ZSTD_inBuffer in = { filter->unconverted.data, filter->unconverted.size, 0 };
	ZSTD_outBuffer to = { out->data, out->capacity, 0 };
	size_t hint;

	/* zstd fails after repeated calls that make no progress, as with an idle pipe. */
	if (!in.size && !self->is_output_full)
		return 0;
	hint = ZSTD_decompressStream(self->zstd, &to, &in);
	self->is_output_full = to.pos == to.size;
	if (ZSTD_isError(hint))
		return fail(err, "%s: cannot decode the zstd data: %s", filter->stream.name,
			    ZSTD_getErrorName(hint));
	out->size = to.pos;
	consume_input(filter, in.pos, out, hint);
	return 0;
}

static int convert_lz4(struct filter_stream *filter, struct buffer *out, struct sherd_error *err)
{
	size_t consumed_size = filter->unconverted.size, hint;

	out->size = out->capacity;
	hint = LZ4F_decompress(((struct frame_decoder *)filter)->lz4, out->data, &out->size,
			       filter->unconverted.data, &consumed_size, nullptr);
	if (LZ4F_isError(hint))
		return fail_corrupt(filter, err);
	consume_input(filter, consumed_size, out, hint);
	return 0;
}

static void free_decoders(struct frame_decoder *self)
{
	buffer_release(&self->zstd_workspace);
	self->zstd = nullptr;
	LZ4F_freeDecompressionContext(self->lz4);
	/* liblz4 allocates its blocks with malloc(), and glibc would keep them resident. */
	if (self->lz4 && self->memory.headroom.bytes)
		(void)malloc_trim(0);
	self->lz4 = nullptr;
}

static int prepare_decoder(struct frame_decoder *self, size_t bytes, struct sherd_error *err)
{
	if (self->codec == CODEC_LZ4 ? self->zstd != nullptr
				     : bytes > self->zstd_workspace.capacity)
		free_decoders(self);
	TRY(decoder_memory_reserve(&self->memory, bytes, self->filter.stream.name, err));
	if (self->codec == CODEC_LZ4)
		return self->lz4 || !LZ4F_createDecompressionContext(&self->lz4, LZ4F_VERSION)
			       ? 0
			       : fail_no_memory(err);
	if (self->zstd)
		return 0;
	TRY(buffer_grow_to(&self->zstd_workspace, bytes, err));
	self->zstd = ZSTD_initStaticDStream(self->zstd_workspace.data, bytes);
	if (!self->zstd)
		return fail_no_memory(err);
	(void)ZSTD_DCtx_setParameter(self->zstd, ZSTD_d_windowLogMax, ZSTD_WINDOWLOG_MAX);
	return 0;
}

/* Sets self->codec or self->skip_bytes, unless the next frame's header is incomplete. */
static int start_frame(struct frame_decoder *self, struct sherd_error *err)
{
	struct filter_stream *filter = &self->filter;
	int rc = find_next_frame(filter, false, err);
	size_t bytes;

	if (rc <= 0)
		return rc;
	if (is_skippable_frame(filter->unconverted)) {
		if (filter->unconverted.size >= SKIPPABLE_HEADER_BYTES)
			self->skip_bytes = get_skippable_size(filter->unconverted);
		return 0;
	}
	filter->data_name = codec_from_magic(filter->unconverted) == CODEC_LZ4 ? "LZ4" : "zstd";
	rc = get_frame_memory(filter->unconverted, &bytes);
	if (rc <= 0)
		return rc ? fail_corrupt(filter, err) : 0;
	self->codec = codec_from_magic(filter->unconverted);
	filter->is_complete = false;
	return prepare_decoder(self, bytes, err);
}

static void release_frames(struct filter_stream *filter)
{
	struct frame_decoder *self = (struct frame_decoder *)filter;

	free_decoders(self);
	decoder_memory_release(&self->memory);
}

static int convert_frames(struct filter_stream *filter, struct buffer *out, struct sherd_error *err)
{
	struct frame_decoder *self = (struct frame_decoder *)filter;

	if (!self->codec && !self->skip_bytes)
		TRY(start_frame(self, err));
	if (self->skip_bytes) {
		size_t skipped = MIN(self->skip_bytes, filter->unconverted.size);

		filter->unconverted = slice_skip(filter->unconverted, skipped);
		self->skip_bytes -= skipped;
		filter->is_complete = !self->skip_bytes;
	} else if (self->codec) {
		TRY((self->codec == CODEC_ZSTD ? convert_zstd : convert_lz4)(filter, out, err));
		self->codec = filter->is_complete ? CODEC_NONE : self->codec;
	} else if (filter->inner->has_ended) {
		/* The next input's decoder may start before this stream is closed. */
		release_frames(filter);
	}
	return 0;
}

int decompress_stream(struct stream **stream, enum codec codec, struct decoder_memory memory,
		      struct sherd_error *err)
{
	struct frame_decoder *self;

	if (codec == CODEC_GZIP) {
		struct gzip_decoder *gzip = filter_stream_wrap(stream, sizeof *gzip, "gzip");

		if (!gzip)
			return fail_no_memory(err);
		gzip->filter.convert = convert_gzip;
		return 0;
	}
	self = filter_stream_wrap(stream, sizeof *self, codec == CODEC_ZSTD ? "zstd" : "LZ4");
	if (!self)
		return fail_no_memory(err);
	self->memory = memory;
	self->filter.convert = convert_frames;
	self->filter.release = release_frames;
	return 0;
}

struct recoder {
	struct filter_stream filter;
	iconv_t converter;
	/* A read may request less than one character, so the text is converted into this buffer. */
	char text[64 * KIB];
	struct slice pending;
};

static int convert_text(struct filter_stream *filter, struct buffer *out, struct sherd_error *err)
{
	struct recoder *self = (struct recoder *)filter;

	if (!self->pending.size && (filter->unconverted.size || filter->inner->has_ended)) {
		char *from = (char *)filter->unconverted.data, *to = self->text;
		size_t capacity = sizeof self->text;

		/* A null input flushes a character that is held back for a combining mark. */
		if (iconv(self->converter, filter->unconverted.size ? &from : nullptr,
			  &filter->unconverted.size, &to, &capacity) == (size_t)-1 &&
		    errno == EILSEQ)
			return fail(err, "%s is not valid %s", filter->stream.name,
				    filter->data_name);
		filter->unconverted.data = from;
		self->pending = (struct slice){ self->text, sizeof self->text - capacity };
	}
	out->size = MIN(out->capacity, self->pending.size);
	memcpy(out->data, self->pending.data, out->size);
	self->pending = slice_skip(self->pending, out->size);
	return 0;
}

static void release_recoder(struct filter_stream *filter)
{
	(void)iconv_close(((struct recoder *)filter)->converter);
}

int recode_stream(struct stream **stream, const char *encoding, struct sherd_error *err)
{
	struct recoder *self = filter_stream_wrap(stream, sizeof *self, encoding);

	if (!self)
		return fail_no_memory(err);
	self->converter = iconv_open("UTF-8", encoding);
	if ((intptr_t)self->converter == -1)
		return fail_usage(err, "unknown --encoding %s (iconv -l lists the encodings)",
				  encoding);
	self->pending = slice_from_string("");
	self->filter.convert = convert_text;
	self->filter.release = release_recoder;
	self->filter.is_complete = true;
	return 0;
}
