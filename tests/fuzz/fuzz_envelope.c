/*
 * Fuzzes the decoders of envelopes and of the catalog checksum file, with valid and invalid
 * checksums.
 */
#include "base/hash.h"
#include "format/envelope.h"
#include "tests/fuzz/target.h"

void fuzz(struct fixture *fixture, unsigned option_bits, struct slice input)
{
	static const struct store_id expected_store = { .bytes = {} };
	const struct store_id *store = option_bits & 4 ? &expected_store : nullptr;
	/* These decoders may not read padding, so the input ends where the allocation does. */
	char *data =
		memcpy(fixture_alloc(fixture, input.size) + BUFFER_PADDING, input.data, input.size);
	struct slice bytes = { data, input.size }, payload;
	struct buffer *reencoded = arena_alloc_buffer(fixture->arena);
	struct store_id id;
	struct catalog_checksum seal;

	if (option_bits & 8 && bytes.size >= 8)
		store_le64(data + bytes.size - 8, checksum(data, bytes.size - 8, 0));
	if (!envelope_decode(bytes, (enum envelope_kind)(option_bits & 3), store, &payload, "e",
			     fixture->err))
		REQUIRE(payload.size + ENVELOPE_BYTES == bytes.size);
	if (catalog_checksum_decode(bytes, store, &seal, "s", fixture->err) < 0)
		return;
	id = envelope_get_store_id(bytes);
	REQUIRE(catalog_checksum_encode(reencoded, &id, &seal, fixture->err) == 0);
	REQUIRE(reencoded->size == bytes.size &&
		!memcmp(reencoded->data + ENVELOPE_HEADER_BYTES, data + ENVELOPE_HEADER_BYTES,
			bytes.size - ENVELOPE_BYTES));
}
