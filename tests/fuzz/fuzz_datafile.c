/* Fuzzes the codecs of a data file: its name, an index entry and an LZ4 frame. */
#include <lz4frame.h>

#include "base/hash.h"
#include "format/datafile.h"
#include "tests/fuzz/target.h"

static void check_index_entry(unsigned option_bits, struct slice input)
{
	struct data_file file = { .id.is_compressed = option_bits & 1,
				  .last_segment = option_bits };
	char entry[INDEX_ENTRY_BYTES] = "", reencoded[INDEX_ENTRY_BYTES];
	struct chunk chunk;

	memcpy(entry, input.data, MIN(input.size, sizeof entry));
	store_le64(entry + sizeof entry - 8, checksum(entry, sizeof entry - 8, 0));
	if (!index_entry_decode(entry, &file, 0, &chunk))
		return;
	index_entry_encode(reencoded, file.id, 0, &chunk);
	REQUIRE(!memcmp(reencoded, entry, sizeof entry));
}

static void check_liblz4_decodes(struct fixture *fixture, struct slice frame, struct slice records)
{
	static LZ4F_dctx *context;
	char *decoded = fixture_alloc(fixture, records.size);
	size_t size = records.size;

	if (!context)
		REQUIRE(LZ4F_createDecompressionContext(&context, LZ4F_VERSION) == 0);
	REQUIRE(LZ4F_decompress(context, decoded, &size, frame.data, &frame.size, nullptr) == 0);
	REQUIRE(slice_equal((struct slice){ decoded, size }, records));
}

/*
 * `size` stands for the size in the index entry. The output has no padding, so that ASan detects
 * any overrun.
 */
static void decode_frame(struct fixture *fixture, size_t size, struct slice frame)
{
	(void)lz4_frame_decode(frame, fixture_alloc(fixture, size) + BUFFER_PADDING, size);
}

static void check_frame_round_trip(struct fixture *fixture, struct slice records)
{
	char *encoded = fixture_alloc(fixture, lz4_frame_bound(records.size)) + BUFFER_PADDING;
	char *decoded = fixture_alloc(fixture, records.size) + BUFFER_PADDING;
	struct slice frame = { encoded, lz4_frame_encode(encoded, records) };

	REQUIRE(lz4_frame_decode(frame, decoded, records.size));
	REQUIRE(!memcmp(decoded, records.data, records.size));
	check_liblz4_decodes(fixture, frame, records);
}

void fuzz(struct fixture *fixture, unsigned option_bits, struct slice input)
{
	struct file_id id;

	(void)file_id_from_name(arena_copy_string(fixture->arena, input), &id);
	check_index_entry(option_bits, input);
	decode_frame(fixture, option_bits, input);
	check_frame_round_trip(fixture, input);
}
