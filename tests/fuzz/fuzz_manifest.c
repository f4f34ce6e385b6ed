/* Fuzzes a manifest payload with a valid checksum. A decoded manifest must round-trip. */
#include "format/manifest.h"
#include "tests/fuzz/target.h"

void fuzz(struct fixture *fixture, unsigned, struct slice input)
{
	static const struct store_id store = { .bytes = { 1 } };
	struct buffer *encoded = arena_alloc_buffer(fixture->arena),
		      *reencoded = arena_alloc_buffer(fixture->arena);
	struct manifest manifest, summary;
	int rc, summary_status;

	REQUIRE(envelope_encode(encoded, KIND_MANIFEST, &store, input, fixture->err) == 0);
	summary_status = manifest_decode_summary(buffer_slice(encoded), &store, fixture->arena,
						 &summary, "m", fixture->err);
	rc = manifest_decode(buffer_slice(encoded), &store, fixture->arena, &manifest, "m",
			     fixture->err);
	if (rc == SHERD_DAMAGED)
		return;
	REQUIRE(rc == 0 && summary_status == 0 && summary.file_count == manifest.file_count);
	REQUIRE(manifest_encode(encoded, &store, &manifest, fixture->err) == 0);
	rc = manifest_decode(buffer_slice(encoded), &store, fixture->arena, &manifest, "m",
			     fixture->err);
	REQUIRE(rc == 0);
	REQUIRE(manifest_encode(reencoded, &store, &manifest, fixture->err) == 0);
	REQUIRE(slice_equal(buffer_slice(encoded), buffer_slice(reencoded)));
}
