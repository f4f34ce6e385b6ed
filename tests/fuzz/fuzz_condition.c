/*
 * Fuzzes the --where parser. The input is a condition, a newline, and a JSON record that is
 * searched for the condition's field references.
 */
#include "data/json_member_search.h"
#include "expression/condition.h"
#include "tests/fuzz/target.h"

void fuzz(struct fixture *fixture, unsigned option_bits, struct slice input)
{
	struct slice names[] = { slice_from_string("a"), slice_from_string("b c"),
				 slice_from_string("f(x)") };
	struct dialect dialect = make_dialect((enum format)(option_bits % FORMAT_COUNT));
	const char *source = arena_copy_string(fixture->arena, consume_prefix(&input, '\n'));
	struct span span = { 0, (uint32_t)input.size };
	struct batch batch = { .data = input.data, .records = &span, .count = 1 };
	struct condition condition;
	int status;

	if (option_bits & 4) {
		dialect.names = names;
		dialect.column_count = COUNT_OF(names);
	}
	status = condition_parse(&condition, source, &dialect, fixture->arena, fixture->err);
	REQUIRE(status == 0 || status == SHERD_USAGE);
	if (status < 0)
		return;
	REQUIRE(slice_equal(condition.field, condition_get_field(source)));
	REQUIRE(condition.accepted_outcomes && strlen(condition.text) <= condition.value.size);
	for (size_t i = 0; i < COUNT_OF(condition.references); i++) {
		const struct field_reference *reference = &condition.references[i];

		if (reference->field_count)
			REQUIRE(find_record_with_members(&batch, reference->fields,
							 reference->field_count,
							 fixture->worker) >= 0);
	}
}
