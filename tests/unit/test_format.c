/* Tests the store's codecs: values round-trip, and corrupt data fails with the expected error. */
#include <lz4frame.h>

#include "base/hash.h"
#include "format/manifest.h"
#include "tests/unit/unit.h"

static const struct store_id this_store = { .bytes = { 1, 2, 3 } },
			     other_store = { .bytes = { 1, 2, 4 } };

static struct slice names[] = { { "user", 4 }, { "a\0b", 3 } };
static struct segment segments[] = {
	{ .record_count = 3, .bytes = 30, .name = "a.csv" },
	{ .record_count = (uint64_t)1 << 40, .bytes = 70, .name = "" }
};
static struct data_file files[] = {
	{ .id = { .writer_id = UINT64_MAX, .number = 9, .is_compressed = true },
	  .index_offset = 99,
	  .record_count = ((uint64_t)1 << 40) + 3,
	  .chunk_count = 2,
	  .segment_base = 1,
	  .first_segment = 0,
	  .last_segment = 1 }
};
static struct block blocks[] = { { .bytes = 128, .record_count = 3, .first_record = 0 },
				 { .bytes = 127, .record_count = 0, .first_record = NO_RECORD } };
static struct partition_stats partitions[] = {
	{ .record_count = 3, .bytes = 30, .stored_bytes = 20 },
	{ .record_count = (uint64_t)1 << 40, .bytes = 70, .stored_bytes = 50 }
};
static struct ancestor lineage[] = {
	{ .step = "ingest", .arguments = "a.csv", .is_shuffled = false },
	{ .step = "sort", .arguments = "-k 2", .is_shuffled = true }
};

static const struct manifest sample_manifest = {
	.dialect = { .format = FORMAT_CSV,
		     .separator = ';',
		     .record_end = { "\r", 1 },
		     .record_size = 0,
		     .decimal_mark = MARK_COMMA,
		     .header = { "h\n", 2 },
		     .column_count = 2,
		     .names = names,
		     .has_wide_first_field = true },
	.layout = { .partitioner = PARTITIONER_RANGE,
		    .key = "#1",
		    .order = ORDER_SORTED,
		    .order_key = "#1,#2:n" },
	.block_size = 128,
	.segments = segments,
	.segment_count = COUNT_OF(segments),
	.files = files,
	.file_count = COUNT_OF(files),
	.blocks = blocks,
	.block_count = COUNT_OF(blocks),
	.partitions = partitions,
	.partition_count = COUNT_OF(partitions),
	.lineage = lineage,
	.lineage_count = COUNT_OF(lineage),
};

static struct buffer *encode_manifest(const struct manifest *manifest)
{
	struct buffer *bytes = arena_alloc_buffer(fixture.arena);

	SUCCEED(manifest_encode(bytes, &this_store, manifest, fixture.err));
	return bytes;
}

static void expect_decode_error(struct slice bytes, int status, const char *message)
{
	struct manifest manifest;

	EXPECT(manifest_decode(bytes, &this_store, fixture.arena, &manifest, "m", fixture.err) ==
			       status &&
		       slice_starts_with(slice_from_string(fixture.err->message),
					 slice_from_string(message)),
	       "expected \"%s\"", message);
}

static void flip_bit(char *bytes, size_t bit)
{
	bytes[bit / 8] = (char)(bytes[bit / 8] ^ 1 << bit % 8);
}

START_TEST(manifest_round_trips)
{
	struct slice bytes = buffer_slice(encode_manifest(&sample_manifest));
	struct manifest decoded;

	SUCCEED(manifest_decode(bytes, &this_store, fixture.arena, &decoded, "m", fixture.err));
	ck_assert(slice_equal(buffer_slice(encode_manifest(&decoded)), bytes));
	ck_assert(decoded.dialect.format == FORMAT_CSV && decoded.dialect.separator == ';');
	ck_assert(decoded.dialect.decimal_mark == MARK_COMMA &&
		  decoded.dialect.has_wide_first_field);
	ck_assert(slice_equal(decoded.dialect.record_end, BYTES("\r")));
	ck_assert(slice_equal(decoded.dialect.header, BYTES("h\n")));
	ck_assert(slice_equal(decoded.dialect.names[1], names[1]));
	ck_assert(decoded.layout.partitioner == PARTITIONER_RANGE &&
		  decoded.layout.order == ORDER_SORTED);
	ck_assert_str_eq(decoded.layout.key, "#1");
	ck_assert_str_eq(decoded.layout.order_key, "#1,#2:n");
	ck_assert(decoded.segments[0].bytes == 30 && !strcmp(decoded.segments[0].name, "a.csv"));
	ck_assert(decoded.files[0].id.writer_id == UINT64_MAX && decoded.files[0].id.number == 9);
	ck_assert(decoded.files[0].id.is_compressed && decoded.files[0].index_offset == 99);
	ck_assert(decoded.files[0].segment_base == 1 && decoded.files[0].last_segment == 1);
	ck_assert_mem_eq(decoded.blocks, blocks, sizeof blocks);
	ck_assert_mem_eq(decoded.partitions, partitions, sizeof partitions);
	ck_assert(decoded.lineage[1].is_shuffled && !strcmp(decoded.lineage[1].arguments, "-k 2"));
}
END_TEST

START_TEST(bit_flip_or_truncation_invalidates_manifest)
{
	struct buffer *bytes = encode_manifest(&sample_manifest);

	for (size_t bit = 0; bit < 8 * bytes->size; bit++) {
		flip_bit(bytes->data, bit);
		expect_decode_error(buffer_slice(bytes), SHERD_DAMAGED, "m is damaged");
		flip_bit(bytes->data, bit);
	}
	while (bytes->size) {
		bytes->size--;
		/* A truncated payload must be rejected even if its checksum is valid. */
		if (bytes->size >= ENVELOPE_BYTES)
			envelope_finalize(bytes->data, bytes->size, KIND_MANIFEST, &this_store);
		expect_decode_error(buffer_slice(bytes), SHERD_DAMAGED, "m is damaged");
	}
}
END_TEST

START_TEST(wrong_kind_store_and_version_have_distinct_errors)
{
	struct buffer *bytes = encode_manifest(&sample_manifest);

	envelope_finalize(bytes->data, bytes->size, KIND_CATALOG_CHECKSUM, &this_store);
	expect_decode_error(buffer_slice(bytes), SHERD_DAMAGED, "m is damaged");
	envelope_finalize(bytes->data, bytes->size, KIND_MANIFEST, &other_store);
	expect_decode_error(buffer_slice(bytes), SHERD_DAMAGED, "m belongs to another store");
	store_le32(bytes->data + 8, FORMAT_VERSION + 1);
	store_le64(buffer_end(bytes) - 8, checksum(bytes->data, bytes->size - 8, 0));
	expect_decode_error(buffer_slice(bytes), SHERD_FAILED, "m was written by a newer sherd");
}
END_TEST

START_TEST(catalog_checksum_round_trips_and_detects_bit_flips)
{
	struct catalog_checksum seal = { .generation = 5, .size = 4096, .checksum = UINT64_MAX },
				decoded;
	struct buffer *bytes = arena_alloc_buffer(fixture.arena);

	SUCCEED(catalog_checksum_encode(bytes, &this_store, &seal, fixture.err));
	SUCCEED(catalog_checksum_decode(buffer_slice(bytes), &this_store, &decoded, "s",
					fixture.err));
	ck_assert(!memcmp(&decoded, &seal, sizeof seal));
	for (size_t bit = 0; bit < 8 * bytes->size; bit++) {
		flip_bit(bytes->data, bit);
		ck_assert_int_eq(catalog_checksum_decode(buffer_slice(bytes), &this_store, &decoded,
							 "s", fixture.err),
				 SHERD_DAMAGED);
		flip_bit(bytes->data, bit);
	}
}
END_TEST

START_TEST(index_entry_detects_bit_flips_and_wrong_position)
{
	static const struct chunk chunk = { .offset = 1,
					    .first_record = 2,
					    .line = 3,
					    .checksum = 4,
					    .stored_size = 50,
					    .size = 60,
					    .record_count = 7,
					    .record_bytes = 8,
					    .segment = 9,
					    .skip_flags = 1,
					    .appended_bytes = 2 };
	struct data_file file = { .id = { .writer_id = 77, .number = 3, .is_compressed = true },
				  .last_segment = 9 };
	char entry[INDEX_ENTRY_BYTES];
	struct chunk decoded;

	index_entry_encode(entry, file.id, 5, &chunk);
	ck_assert(index_entry_decode(entry, &file, 5, &decoded));
	ck_assert_mem_eq(&decoded, &chunk, sizeof chunk);
	for (size_t bit = 0; bit < 8 * sizeof entry; bit++) {
		flip_bit(entry, bit);
		ck_assert(!index_entry_decode(entry, &file, 5, &decoded));
		flip_bit(entry, bit);
	}
	ck_assert(!index_entry_decode(entry, &file, 6, &decoded));
	file.id.number++;
	ck_assert(!index_entry_decode(entry, &file, 5, &decoded));
}
END_TEST

START_TEST(only_canonical_file_names_are_parsed)
{
	char name[FILE_NAME_MAX];
	struct file_id id;

	file_id_format_name(
		name, (struct file_id){ .writer_id = 0xab, .number = 7, .is_compressed = true });
	ck_assert_str_eq(name, "00000000000000ab-00007.lz4");
	ck_assert(file_id_from_name(name, &id) && id.writer_id == 0xab && id.number == 7);
	ck_assert(!file_id_from_name("ab-7.lz4", &id));
	ck_assert(!file_id_from_name("00000000000000ab-00007.lz4~", &id));
}
END_TEST

static bool liblz4_decodes(struct slice frame, struct slice records)
{
	char *decoded = fixture_alloc(&fixture, records.size);
	size_t size = records.size, status;
	LZ4F_dctx *context;

	ck_assert_uint_eq(LZ4F_createDecompressionContext(&context, LZ4F_VERSION), 0);
	status = LZ4F_decompress(context, decoded, &size, frame.data, &frame.size, nullptr);
	LZ4F_freeDecompressionContext(context);
	return status == 0 && slice_equal((struct slice){ decoded, size }, records);
}

static const size_t frame_sizes[] = { 0, 1, 13, 5000, 4 * MIB, 4 * MIB + 1 };

START_TEST(lz4_frames_are_standard_and_require_exact_size)
{
	size_t size = frame_sizes[_i / 2];
	uint64_t mask = _i % 2 ? UINT64_MAX : 1; /* Random data is stored uncompressed. */
	char *records = fixture_alloc(&fixture, size), *decoded = fixture_alloc(&fixture, size + 1);
	char *encoded = fixture_alloc(&fixture, lz4_frame_bound(size));
	struct slice frame = { encoded, 0 };

	for (size_t offset = 0; offset < size; offset += 8)
		store_le64(records + offset, random_uint64() & mask);
	frame.size = lz4_frame_encode(encoded, (struct slice){ records, size });
	ck_assert_uint_le(frame.size, lz4_frame_bound(size));
	ck_assert(liblz4_decodes(frame, (struct slice){ records, size }));
	ck_assert(lz4_frame_decode(frame, decoded, size) && !memcmp(decoded, records, size));
	ck_assert(!lz4_frame_decode(frame, decoded, size + 1));
	ck_assert(!size || !lz4_frame_decode(frame, decoded, size - 1));
	frame.size--;
	ck_assert(!lz4_frame_decode(frame, decoded, size));
}
END_TEST

void add_format_tests(TCase *tests)
{
	tcase_add_test(tests, manifest_round_trips);
	tcase_add_test(tests, bit_flip_or_truncation_invalidates_manifest);
	tcase_add_test(tests, wrong_kind_store_and_version_have_distinct_errors);
	tcase_add_test(tests, catalog_checksum_round_trips_and_detects_bit_flips);
	tcase_add_test(tests, index_entry_detects_bit_flips_and_wrong_position);
	tcase_add_test(tests, only_canonical_file_names_are_parsed);
	tcase_add_loop_test(tests, lz4_frames_are_standard_and_require_exact_size, 0,
			    2 * COUNT_OF(frame_sizes));
}
