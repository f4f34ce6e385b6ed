/*
 * Fuzzes key binding and encoding. The input is a KEY argument, a newline and records. Binding the
 * key's canonical form must give the same canonical form.
 */
#include "connector/text/record_scanner.h"
#include "data/key.h"
#include "tests/fuzz/target.h"

static void encode_and_decode(struct fixture *fixture, const struct key *key,
			      struct column_reader *column_reader, struct slice records)
{
	struct batch_source source = { .name = "input",
				       .dialect = column_reader->dialect,
				       .data = records.data };
	const struct value *keys;
	struct column *columns;
	struct value *values;
	struct record_scanner scanner;
	struct batch batch;

	REQUIRE(record_scanner_init(&scanner, fixture->worker, column_reader->dialect, 0) == 0);
	REQUIRE(record_scanner_scan(&scanner, fixture->worker, records, records.size, true) == 0);
	REQUIRE(record_scanner_build_batch(&scanner, fixture->worker, &source, &batch) == 0);
	REQUIRE(column_reader_read_valid(column_reader, fixture->worker, &batch, &columns) == 0);
	REQUIRE(key_encode(key, fixture->worker, columns, batch.count, &keys) == 0);
	REQUIRE(SCRATCH_ARRAY(fixture->worker, values, key->count) == 0);
	for (size_t i = 0; i < batch.count; i++) {
		key_decode(key, keys[i], values,
			   fixture_alloc(fixture, key_get_decoded_bound(key, keys[i].size)));
		for (size_t part_index = 0; part_index < key->count; part_index++)
			if (key->parts[part_index].type == COLUMN_TEXT)
				REQUIRE(value_equal(
					values[part_index],
					columns[key->parts[part_index].column_ref->column_index]
						.values[i]));
	}
}

void fuzz(struct fixture *fixture, unsigned option_bits, struct slice input)
{
	struct slice names[] = { slice_from_string("id"), slice_from_string("3"),
				 slice_from_string("a:n"), slice_from_string("ID") };
	struct dialect dialect = make_dialect((enum format)(option_bits % FORMAT_COUNT));
	struct column_reader column_reader = { .dialect = &dialect, .arena = fixture->arena };
	const char *text = arena_copy_string(fixture->arena, consume_prefix(&input, '\n'));
	enum key_use use = option_bits & 4 ? KEY_FOR_ORDERING : KEY_FOR_EQUALITY;
	struct key key, rebound;

	fixture_ignore_bad_records(fixture);
	dialect.column_count = option_bits & 8 ? COUNT_OF(names) : 0;
	dialect.names = option_bits & 8 && option_bits & 16 ? names : nullptr;
	if (key_bind(&key, text, use, &column_reader, fixture->err) < 0)
		return;
	/* A table without columns has no rows, and no field can be bound to a column. */
	if (is_table(&dialect) && !dialect.column_count)
		return;
	REQUIRE(key_bind(&rebound, key.canonical, use, &column_reader, fixture->err) == 0);
	REQUIRE(!strcmp(rebound.canonical, key.canonical));
	encode_and_decode(fixture, &key, &column_reader, input);
}
