/* Fuzzes a checkpoint payload with a valid checksum. A decoded checkpoint must round-trip. */
#include "format/checkpoint.h"
#include "tests/fuzz/target.h"

void fuzz(struct fixture *fixture, unsigned, struct slice input)
{
	static const struct store_id store = { .bytes = { 1 } };
	struct buffer *bytes = arena_alloc_buffer(fixture->arena);
	struct checkpoint first, second;
	int rc;

	REQUIRE(envelope_encode(bytes, KIND_CHECKPOINT, &store, input, fixture->err) == 0);
	rc = checkpoint_decode(buffer_slice(bytes), &store, fixture->arena, &first, "c",
			       fixture->err);
	if (rc == SHERD_DAMAGED)
		return;
	REQUIRE(rc == 0 && checkpoint_encode(bytes, &store, &first, fixture->err) == 0);
	REQUIRE(checkpoint_decode(buffer_slice(bytes), &store, fixture->arena, &second, "c",
				  fixture->err) == 0);
	REQUIRE(first.finished_task_count == second.finished_task_count &&
		first.seed_count == second.seed_count);
	REQUIRE(!first.finished_task_count || manifest_hash_identity(&first.manifest) ==
						      manifest_hash_identity(&second.manifest));
}
