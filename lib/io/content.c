/* Classifies an input by its magic number, extension and frequency of control bytes. */
#include "io/content.h"

#include "base/text.h"
#include "io/codec.h"
#include "io/file_extension.h"

#define SUPPORTED_INPUTS "sherd reads text, uncompressed or in gzip, zstd or the LZ4 frame format"
#define SIGNATURE(description, offset, magic) { description, offset, { magic, sizeof(magic) - 1 } }

/* Bit N is set unless byte N is common in text: BEL, BS, TAB, LF, VT, FF, CR and ESC are. */
constexpr uint32_t UNUSUAL_CONTROL_BYTES = ~(0x7fU << '\a' | 1U << 0x1b);
/* Text with control bytes as separators or padding uses only a few distinct values. */
constexpr int TEXT_CONTROL_VALUES_MAX = 7;
/* In compressed data about 1 byte in 11 is an unusual control byte. */
constexpr int BINARY_BYTES_PER_CONTROL = 32;
/* A sample in which 1 byte in this many is NUL is binary, if it has NUL_COUNT_MIN of them. */
constexpr int BINARY_BYTES_PER_NUL = 4;
constexpr size_t NUL_COUNT_MIN = 32;

static const struct {
	const char *description;
	size_t offset;
	struct slice magic;
} signatures[] = {
	SIGNATURE("a tar archive", 257, "ustar\0"),
	SIGNATURE("a tar archive", 257, "ustar  \0"),
	SIGNATURE("a zip archive", 0, "PK\x03\x04"),
	SIGNATURE("a zip archive", 0, "PK\x05\x06"),
	SIGNATURE("a zip archive", 0, "PK\x07\x08"),
	SIGNATURE("a 7z archive", 0, "7z\xbc\xaf\x27\x1c"),
	SIGNATURE("a RAR archive", 0, "Rar!\x1a\x07"),
	SIGNATURE("an ar archive", 0, "!<arch>\n"),
	SIGNATURE("an xz file", 0, "\xfd\x37zXZ"),
	SIGNATURE("a bzip2 file", 4, "1AY&SY"),
	SIGNATURE("a bzip2 file", 4, "\x17rE8P\x90"),
	SIGNATURE("an lzip file", 0, "LZIP\x01"),
	SIGNATURE("a legacy LZ4 file", 0, "\x02\x21\x4c\x18"),
	SIGNATURE("a Snappy file", 0, "\xff\x06\0\0sNaPpY"),
	SIGNATURE("a Parquet file", 0, "PAR1\x15"),
	SIGNATURE("an Arrow file", 0, "ARROW1\0\0"),
	SIGNATURE("an Avro file", 0, "Obj\x01\x04"),
	SIGNATURE("a Hadoop SequenceFile", 0, "SEQ\x06"),
	SIGNATURE("an SQLite database", 0, "SQLite format 3\0"),
	SIGNATURE("a NumPy file", 0, "\x93NUMPY"),
	SIGNATURE("an HDF5 file", 0, "\x89HDF\r\n"),
	SIGNATURE("a Microsoft Office file", 0, "\xd0\xcf\x11\xe0\xa1\xb1"),
	SIGNATURE("a PDF file", 0, "%PDF-1."),
	SIGNATURE("a PDF file", 0, "%PDF-2."),
};

/* A cpio archive has an ASCII header, so its magic number alone could start a line of text. */
static bool is_cpio_archive(struct slice sample)
{
	constexpr size_t HEADER_BYTES_MIN = 76;

	return sample.size > HEADER_BYTES_MIN &&
	       slice_starts_with(sample, slice_from_string("07070")) &&
	       !memchr(sample.data, '\n', HEADER_BYTES_MIN) &&
	       !memchr(sample.data, '\0', HEADER_BYTES_MIN) &&
	       memchr(sample.data, '\0', sample.size);
}

int content_check_signature(const char *name, struct slice sample, struct sherd_error *err)
{
	for (size_t i = 0; i < COUNT_OF(signatures); i++)
		if (sample.size > signatures[i].offset &&
		    slice_starts_with(slice_skip(sample, signatures[i].offset),
				      signatures[i].magic))
			return fail(err, "%s is %s: " SUPPORTED_INPUTS, name,
				    signatures[i].description);
	return 0;
}

bool has_binary_extension(struct slice path)
{
	static const char *const extensions[] = {
		".xz",	 ".bz2",  ".zip", ".7z",  ".snappy", ".deflate", ".parquet", ".orc",
		".avro", ".xlsx", ".tar", ".tgz", ".lzma",   ".feather", ".arrow",   ".rar",
	};

	for (size_t i = 0; i < COUNT_OF(extensions); i++)
		if (has_extension(path, extensions[i]))
			return true;
	return false;
}

struct control_bytes {
	size_t count, nul_count;
	uint32_t values; /* Bit N is set if byte N occurs. */
};

static struct control_bytes count_control_bytes(struct slice sample)
{
	struct control_bytes found = {};

	for (size_t i = 0; i < sample.size; i++) {
		unsigned char byte = (unsigned char)sample.data[i];

		if (byte < ' ' && UNUSUAL_CONTROL_BYTES >> byte & 1) {
			found.count++;
			found.nul_count += !byte;
			found.values |= 1U << byte;
		}
	}
	return found;
}

bool content_has_control_bytes(struct slice sample)
{
	return count_control_bytes(sample).count > 0;
}

/* C1 controls count as invalid, because binary data that is read as Latin-1 converts to them. */
static bool has_invalid_characters(struct slice sample)
{
	constexpr size_t SEQUENCE_BYTES_MAX = 4;
	uint32_t code;

	while (sample.size) {
		size_t length = utf8_decode(sample, &code);

		/* The sample may end inside its last character. */
		if (!length)
			return sample.size >= SEQUENCE_BYTES_MAX;
		if (code >= 0x80 && code < 0xa0)
			return true;
		sample = slice_skip(sample, length);
	}
	return false;
}

int content_check_extension(const char *name, struct slice sample, struct sherd_error *err)
{
	struct slice path = slice_from_string(name);
	enum codec codec = codec_from_path(&path);

	if (codec && sample.size < CODEC_MAGIC_BYTES && !memchr(sample.data, '\n', sample.size))
		return fail(err, "%s: truncated %s stream: unexpected end of file", name,
			    codec_names[codec]);
	if (codec && content_has_control_bytes(sample))
		return fail(err, "%s: invalid %s magic number: " SUPPORTED_INPUTS, name,
			    codec_names[codec]);
	if (sample.size && has_binary_extension(path))
		return fail(err, "%s: unsupported file extension: " SUPPORTED_INPUTS, name);
	return 0;
}

int content_check_text(const char *name, struct slice sample, struct sherd_error *err)
{
	struct control_bytes controls = count_control_bytes(sample);
	bool is_invalid = controls.count && has_invalid_characters(sample);
	enum codec codec = is_invalid ? codec_from_damaged_magic(sample) : CODEC_NONE;
	bool is_noise = is_invalid &&
			__builtin_popcount(controls.values) > TEXT_CONTROL_VALUES_MAX &&
			controls.count * BINARY_BYTES_PER_CONTROL >= sample.size;
	bool is_padded = controls.nul_count >= NUL_COUNT_MIN &&
			 controls.nul_count * BINARY_BYTES_PER_NUL >= sample.size;

	if (codec)
		return fail(err, "%s: damaged %s magic number", name, codec_names[codec]);
	if (is_cpio_archive(sample))
		return fail(err, "%s is a cpio archive: " SUPPORTED_INPUTS, name);
	if (is_noise || is_padded)
		return fail(err,
			    "%s is binary data or UTF-16, not UTF-8 text (use --encoding UTF-16, "
			    "or --record-size or --record-end for binary records)",
			    name);
	return 0;
}
