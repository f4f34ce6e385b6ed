/* filter: keeps the records for which every condition holds. */
#include "base/text.h"
#include "data/json_member_search.h"
#include "expression/condition.h"
#include "expression/regex.h"
#include "plan/physical_plan.h"

struct bound_condition {
	struct condition parsed;
	const struct column_ref *column_ref;
	struct bound_condition *next;
};

struct filter {
	struct physical_operator op;
	struct column_reader column_reader;
	struct bound_condition *conditions;
	struct regex *regex;
	const struct column_ref *regex_column;
	bool is_inverted;
};

static ALWAYS_INLINE unsigned get_comparison_outcome(int comparison)
{
	return (unsigned)OUTCOME_EQUAL << (comparison > 0) >> (comparison < 0);
}

static void evaluate_number_condition(const struct condition *condition,
				      const struct decimal *numbers, size_t count, uint8_t *matches)
{
	struct decimal constant = condition->number;
	unsigned accepted_outcomes = condition->accepted_outcomes;

	for (size_t i = 0; i < count; i++) {
		unsigned result = numbers[i].kind == DECIMAL_MISSING ? 0 : OUTCOME_UNORDERED;

		if (LIKELY(numbers[i].kind == DECIMAL_VALID))
			result = get_comparison_outcome(decimal_compare(&numbers[i], &constant));
		matches[i] &= (result & accepted_outcomes) != 0;
	}
}

static void evaluate_text_condition(const struct condition *condition, const struct value *values,
				    size_t count, uint8_t *matches)
{
	struct slice text = slice_from_string(condition->text);

	for (size_t i = 0; i < count; i++)
		matches[i] &=
			values[i].kind != VALUE_NULL &&
			get_comparison_outcome(slice_compare(value_to_slice(values[i]), text)) &
				condition->accepted_outcomes;
	condition_exclude_missing_dates(condition, values, count, matches);
}

static void evaluate_boolean_condition(const struct condition *condition,
				       const struct value *values, size_t count, uint8_t *matches)
{
	for (size_t i = 0; i < count; i++)
		matches[i] &= values[i].kind != VALUE_NULL &&
			      (equals_ignoring_case(value_to_slice(values[i]), condition->text)
				       ? OUTCOME_EQUAL
				       : OUTCOME_UNORDERED) &
				      condition->accepted_outcomes;
}

/* Fails if a JSON record shows that the condition's VALUE could refer to its fields. */
static int check_ambiguous_constant(const struct condition *condition, const struct batch *batch,
				    struct worker *worker)
{
	for (size_t i = 0; i < COUNT_OF(condition->references); i++) {
		const struct field_reference *reference = &condition->references[i];
		struct buffer_stack_node **mark = scratch_mark(worker);
		int found = reference->field_count
				    ? find_record_with_members(batch, reference->fields,
							       reference->field_count, worker)
				    : 0;

		if (found)
			return found < 0 ? found
					 : fail_usage(&worker->error, "%s",
						      condition->ambiguity_message);
		scratch_rewind(worker, mark);
	}
	return 0;
}

static int filter_push(struct physical_operator *op, struct worker *worker, struct batch *batch)
{
	struct filter *self = (struct filter *)op;
	struct column *columns;
	uint8_t *flags;

	TRY(column_reader_read_valid(&self->column_reader, worker, batch, &columns));
	TRY(SCRATCH_ARRAY(worker, flags, batch->count));
	memset(flags, 1, batch->count);
	for (const struct bound_condition *condition = self->conditions; condition;
	     condition = condition->next) {
		const struct column *column = &columns[condition->column_ref->column_index];

		TRY(check_ambiguous_constant(&condition->parsed, batch, worker));
		if (condition->parsed.type == CONSTANT_NUMBER)
			evaluate_number_condition(&condition->parsed, column->numbers, batch->count,
						  flags);
		else if (condition->parsed.type == CONSTANT_BOOLEAN)
			evaluate_boolean_condition(&condition->parsed, column->values, batch->count,
						   flags);
		else
			evaluate_text_condition(&condition->parsed, column->values, batch->count,
						flags);
	}
	if (self->regex)
		TRY(regex_match_values(self->regex, worker,
				       columns[self->regex_column->column_index].values,
				       batch->count, flags));
	/* Negate the match flags, 8 at a time, to get the flags of the records to drop. */
	for (size_t i = 0; i < batch->count && !self->is_inverted; i += 8)
		store_le64(flags + i, load_le64(flags + i) ^ 0x0101010101010101);
	batch_drop_records(batch, flags);
	return operator_push(op->next, worker, batch);
}

static int add_condition(struct filter *self, const char *text, struct sherd_error *err)
{
	struct bound_condition *condition =
		arena_alloc(self->column_reader.arena, 1, sizeof *condition);
	enum column_type column_type = COLUMN_TEXT;

	if (!condition)
		return fail_no_memory(err);
	TRY(condition_parse(&condition->parsed, text, self->column_reader.dialect,
			    self->column_reader.arena, err));
	if (condition->parsed.type == CONSTANT_NUMBER)
		column_type = condition->parsed.is_range ? COLUMN_NUMBER : COLUMN_NUMBER_OR_TEXT;
	condition->next = self->conditions;
	self->conditions = condition;
	return column_reader_add_by_name(&self->column_reader, condition->parsed.field, column_type,
					 &condition->column_ref, err);
}

static const struct option_spec where_option = {
	.info = { .name = "where",
		  .value_name = "TEST",
		  .help = "FIELD OP VALUE, where OP is = != < <= > or >=; repeatable" },
	.kind = OPTION_CONDITION,
	.is_repeatable = true,
};

static const struct option_spec match_option = {
	.info = { .name = "match",
		  .value_name = "REGEX",
		  .help = "a Perl-style expression, on the record or on -f" },
	.kind = OPTION_TEXT,
};

static const struct option_spec field_option = {
	.info = { .name = "fields",
		  .letter = 'f',
		  .value_name = "FIELD",
		  .help = "the field that --match searches" },
	.kind = OPTION_FIELD_LIST,
};

static const struct option_spec invert_option = {
	.info = { .name = "invert", .letter = 'v', .help = "keep the other records instead" },
	.kind = OPTION_FLAG,
};

static int filter_bind(struct logical_node *node, struct sherd_error *err)
{
	static const struct operator_type type = { .push = filter_push };
	const struct option_list *options = &node->step->options;
	const char *field = get_option_string(options, &field_option);
	const char *match = get_option_string(options, &match_option);
	struct filter *self = node->state = node_new_operator(node, sizeof *self, &type);

	if (!self)
		return fail_no_memory(err);
	if (field && !match)
		return fail_usage(err,
				  "filter: -f requires --match (it selects the field to search)");
	self->column_reader = node_make_column_reader(node);
	self->op.column_reader = &self->column_reader;
	self->is_inverted = has_option(options, &invert_option);
	for (const struct option_value *value = options->first; value; value = value->next)
		if (value->spec == &where_option)
			TRY(add_condition(self, value->text, err));
	if (!match)
		return 0;
	TRY(regex_new(&self->regex, match, node_get_context(node), err));
	return column_reader_add_or_record(&self->column_reader, field, &self->regex_column, err);
}

const struct step_type filter_step = {
	.info = { .name = "filter",
		  .group = GROUP_NARROW,
		  .usage = "[INPUT...]",
		  .summary = "Keep the records that pass every test",
		  .description = "A VALUE that is a number, unquoted and with no leading zero, "
				 "compares as one. Write text with spaces in single quotes. For "
				 "several conditions, repeat --where.",
		  .example = "filter events.csv --where 'status >= 400'" },
	.options = OPTION_SPECS(&where_option, &match_option, &field_option, &invert_option),
	.required_options = OPTION_SPECS(&match_option, &where_option),
	.is_record_filter = true,
	.bind = filter_bind,
	.derive_properties = preserve_placement,
	.lower = lower_to_operator,
};
