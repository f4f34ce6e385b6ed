/* explode: emits a record for each word of the input. */
#include "data/scan.h"
#include "plan/physical_plan.h"

constexpr int MAX_BOUNDARIES = 2048;
/* An unordered consumer gets small batches, so that it reads the words from the CPU cache. */
constexpr size_t UNORDERED_BATCH_WORDS = 4 * KIB;
constexpr size_t ORDERED_BATCH_WORDS = BATCH_BYTES / 2;

struct explode {
	struct physical_operator op;
	struct column_reader column_reader;
	struct dialect dialect;
};

struct word_output {
	struct batch_builder builder;
	struct physical_operator *next;
	uint32_t partition;
};

static int flush_words(struct word_output *output, bool is_last)
{
	struct batch batch = batch_builder_take_batch(&output->builder, output->partition, is_last);

	return operator_push(output->next, output->builder.worker, &batch);
}

/* Appends `count` words. Word i is text[boundaries[2 * i], boundaries[2 * i + 1]). */
static int append_words(struct batch_builder *builder, const char *text, const uint32_t *boundaries,
			size_t count)
{
	struct span *spans;
	char *data, *cursor;

	TRY(batch_builder_reserve(builder, count, boundaries[2 * count - 1] - boundaries[0] + 1));
	spans = BUFFER_ITEMS(builder->spans, struct span) + batch_builder_count_records(builder);
	data = builder->bytes->data;
	cursor = batch_builder_get_cursor(builder);
	for (size_t i = 0; i < count; i++) {
		uint32_t start = (uint32_t)(cursor - data);

		cursor = copy_padded(cursor, text + boundaries[2 * i],
				     boundaries[2 * i + 1] - boundaries[2 * i]);
		*cursor++ = '\n';
		spans[i] = (struct span){ start, (uint32_t)(cursor - data) };
	}
	builder->bytes->size = (size_t)(cursor - data);
	builder->spans->size += count * sizeof *spans;
	return 0;
}

static int split_into_words(struct word_output *output, struct slice text)
{
	size_t max_words =
		output->next->type->is_unordered ? UNORDERED_BATCH_WORDS : ORDERED_BATCH_WORDS;
	struct scan scan = { .data = text.data, .end = text.size };
	uint32_t boundaries[1 + MAX_BOUNDARIES + SCAN_OVERSHOOT];
	size_t count = 0;

	while (scan.offset < scan.end || scan.in_word) {
		count += get_scanner()->find_words(&scan, boundaries + count, MAX_BOUNDARIES);
		if (count < 2)
			continue;
		TRY(append_words(&output->builder, text.data, boundaries, count / 2));
		boundaries[0] = boundaries[count - 1];
		count %= 2;
		if (batch_builder_count_records(&output->builder) + MAX_BOUNDARIES / 2 > max_words)
			TRY(flush_words(output, false));
	}
	return 0;
}

struct field_reader {
	struct column_reader *column_reader;
	struct column *columns;
};

/* Reads the field, and rejects JSON arrays and objects, whose words would include their syntax. */
static int read_text_field(void *state, struct worker *worker, const struct batch *batch,
			   struct rejected_records *rejects)
{
	struct field_reader *reader = state;

	TRY(column_reader_read(reader->column_reader, worker, batch, &reader->columns, rejects));
	for (size_t i = 0; i < batch->count; i++) {
		struct value value = reader->columns->values[i];

		if (value.kind == VALUE_LITERAL && (value.data[0] == '[' || value.data[0] == '{'))
			reject_record(
				rejects, i,
				"field \"%.*s\" is a JSON %s, but explode splits only text into "
				"words",
				EXCERPT(reader->column_reader->refs->field.label),
				value.data[0] == '[' ? "array" : "object");
	}
	return 0;
}

static int explode_push(struct physical_operator *op, struct worker *worker, struct batch *batch)
{
	struct word_output output = { .next = op->next, .partition = batch->partition };
	struct field_reader reader = { .column_reader = op->column_reader };
	struct slice text;

	if (op->column_reader) {
		TRY(read_valid_records(read_text_field, &reader, worker, batch));
		TRY(batch_builder_init(&output.builder, worker));
		for (size_t i = 0; i < batch->count; i++)
			TRY(split_into_words(&output, value_to_slice(reader.columns->values[i])));
	} else {
		TRY(batch_pack(batch, worker, &text));
		TRY(batch_builder_init(&output.builder, worker));
		TRY(split_into_words(&output, text));
	}
	return flush_words(&output, batch->is_last);
}

static const struct option_spec field_option = {
	.info = { .name = "fields",
		  .letter = 'f',
		  .value_name = "FIELD",
		  .help = "the words of this field (default: of the record)" },
	.kind = OPTION_FIELD_LIST,
};

static int explode_bind(struct logical_node *node, struct sherd_error *err)
{
	static const struct operator_type type = { .push = explode_push };
	const struct dialect *input = node->input_schema;
	const char *field = get_option_string(&node->step->options, &field_option);
	struct explode *self = node->state = node_new_operator(node, sizeof *self, &type);
	const struct column_ref *column;

	if (!self)
		return fail_no_memory(err);
	self->column_reader = node_make_column_reader(node);
	self->column_reader.rejects_lone_surrogates = true;
	/* A line end also separates words, so a batch of lines can be scanned as one text. */
	if (field || !ends_with_lf(input) || input->format == FORMAT_CSV) {
		self->op.column_reader = &self->column_reader;
		TRY(column_reader_add_or_record(&self->column_reader, field, &column, err));
	}
	self->dialect = make_dialect(FORMAT_LINES);
	self->dialect.decimal_mark = input->decimal_mark;
	node->schema = &self->dialect;
	return 0;
}

const struct step_type explode_step = {
	.info = { .name = "explode",
		  .group = GROUP_NARROW,
		  .usage = "[INPUT...]",
		  .summary = "Make a record of each word",
		  .description = "Whitespace separates the words. The result has the format lines.",
		  .example = "explode book.txt then reduce --count" },
	.options = OPTION_SPECS(&field_option),
	.changes_schema = true,
	.bind = explode_bind,
	.derive_properties = preserve_partitions,
	.lower = lower_to_operator,
};
