/*
 * Fuzzes format, dialect and header detection, then record scanning and tokenizing. Tokenizing by
 * row and by column must give the same values.
 */
#include "connector/text/dialect_sniffer.h"
#include "connector/text/record_scanner.h"
#include "data/field_tokenizer.h"
#include "tests/fuzz/target.h"

static struct sniff_hints choose_hints(unsigned option_bits)
{
	/* FIELD arguments of the command, which identify the header if a row contains one. */
	static const struct slice fields[] = { { "id", 2 }, { "2", 1 }, { "name:n", 6 } };

	return (struct sniff_hints){
		.dialect = make_dialect(option_bits & 1 ? FORMAT_TSV : FORMAT_CSV),
		.format_source = FORMAT_FROM_EXTENSION,
		.table.names = { .fields = fields,
				 .field_count = (option_bits & 15) >= 11 ? COUNT_OF(fields) : 0 },
		.table.keeps_empty = option_bits & 4,
		.skip_lines = (option_bits & 15) == 8,
		.comment = (option_bits & 15) == 9 || (option_bits & 15) == 10 ? '#' : '\0',
		.table.is_separator_known = option_bits & 3,
		.table.header = (enum header_rule)(option_bits >> 4 & 3),
	};
}

static void compare_tokenizers(struct fixture *fixture, const struct dialect *dialect,
			       const struct batch *batch)
{
	struct column_request columns[] = { { .column = 0 },
					    { .column = dialect->column_count - 1 } };
	struct field_tokenizer tokenizer;
	struct rejected_records rejects;

	for (size_t column_index = 0; column_index < COUNT_OF(columns); column_index++)
		REQUIRE(SCRATCH_ARRAY(fixture->worker, columns[column_index].values,
				      batch->count) == 0);
	REQUIRE(rejected_records_init(&rejects, fixture->worker, batch->count) == 0);
	REQUIRE(field_tokenizer_extract_columns(dialect, batch, columns,
						MIN(dialect->column_count, COUNT_OF(columns)),
						fixture->worker, &rejects) == 0);
	REQUIRE(field_tokenizer_init(&tokenizer, dialect, fixture->worker) == 0);
	for (size_t i = 0; i < batch->count; i++) {
		REQUIRE(field_tokenizer_split(&tokenizer, batch_get_record(batch, i)) == 0);
		REQUIRE(rejects.flags[i] == (tokenizer.count != dialect->column_count));
		for (size_t column_index = 0;
		     !rejects.flags[i] && column_index < MIN(tokenizer.count, 2); column_index++)
			REQUIRE(value_equal(columns[column_index].values[i],
					    tokenizer.values[columns[column_index].column]));
	}
}

void fuzz(struct fixture *fixture, unsigned option_bits, struct slice input)
{
	struct sniff_hints hints = choose_hints(option_bits);
	struct text_sample sample = { .name = "input",
				      .text = input,
				      .is_complete = option_bits < 128,
				      .can_grow = option_bits >= 128 && input.size % 2 };
	struct sniff_result sniffed;
	struct batch_source source = { .name = "input", .dialect = &sniffed.dialect };
	struct record_scanner scanner;
	struct batch batch;
	char *data;

	fixture_ignore_bad_records(fixture);
	if (option_bits & 64) {
		hints.dialect = make_dialect(FORMAT_LINES);
		if (sniff_format(&hints, sample, fixture->worker, &sniffed))
			return;
	}
	if (sniff_dialect(&hints, sample, fixture->worker, fixture->arena, &sniffed))
		return;
	REQUIRE(sniffed.preamble_bytes <= input.size);
	REQUIRE(hints.table.header != HEADER_ABSENT || !sniffed.dialect.names);
	input = slice_skip(input, sniffed.preamble_bytes);
	if (!input.size)
		return;
	/* As in an input reader, the padding follows the appended record terminator. */
	source.data = data = fixture_alloc(fixture, input.size + sniffed.ending.size + 1);
	input.data = memcpy(data, input.data, input.size);
	guess_record_start(&sniffed.dialect, input, 0);
	REQUIRE(record_scanner_init(&scanner, fixture->worker, &sniffed.dialect, sniffed.skips) ==
		0);
	record_scanner_set_rules(&scanner, &sniffed.rules);
	REQUIRE(record_scanner_scan(&scanner, fixture->worker, input, input.size, true) == 0);
	if (scanner.end < input.size)
		REQUIRE(record_scanner_terminate_last_record(&scanner, fixture->worker, data,
							     input.size, sniffed.ending) >= 0);
	REQUIRE(record_scanner_build_batch(&scanner, fixture->worker, &source, &batch) == 0);
	if (sniffed.dialect.column_count)
		compare_tokenizers(fixture, &sniffed.dialect, &batch);
}
