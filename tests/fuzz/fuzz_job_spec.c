/* Fuzzes a job spec payload with a valid checksum. A decoded job spec must round-trip. */
#include "format/manifest.h"
#include "tests/fuzz/target.h"

void fuzz(struct fixture *fixture, unsigned, struct slice input)
{
	struct buffer *bytes = arena_alloc_buffer(fixture->arena);
	struct job_spec first, second;
	int rc;

	REQUIRE(envelope_encode(bytes, KIND_PLAN, &null_store_id, input, fixture->err) == 0);
	rc = job_spec_decode(buffer_slice(bytes), fixture->arena, &first, "r", fixture->err);
	if (rc == SHERD_DAMAGED)
		return;
	REQUIRE(rc == 0 && job_spec_encode(bytes, &first, fixture->err) == 0);
	REQUIRE(job_spec_decode(buffer_slice(bytes), fixture->arena, &second, "r", fixture->err) ==
		0);
	REQUIRE(first.argument_count == second.argument_count &&
		!strcmp(first.directory, second.directory));
	for (uint32_t i = 0; i < first.argument_count; i++)
		REQUIRE(first.arguments[i].kind == second.arguments[i].kind &&
			!strcmp(first.arguments[i].value, second.arguments[i].value));
}
