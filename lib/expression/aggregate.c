/* Updates, merges and finalizes the states of count, sum, min, max and mean. */
#include "expression/aggregate.h"

#include <stdatomic.h>

#include "base/text.h"

struct mean_state {
	struct decimal_accumulator sum;
	uint64_t count : 63;
	uint64_t has_long_term : 1; /* A term had more than MEAN_DIGITS digits. */
};

static const struct {
	const char *name;
	uint32_t size;
} functions[] = {
	[AGGREGATE_COUNT] = { .name = "count", .size = sizeof(uint64_t) },
	[AGGREGATE_SUM] = { .name = "sum", .size = sizeof(struct decimal_accumulator) },
	[AGGREGATE_MIN] = { .name = "min", .size = sizeof(struct decimal) },
	[AGGREGATE_MAX] = { .name = "max", .size = sizeof(struct decimal) },
	[AGGREGATE_MEAN] = { .name = "mean", .size = sizeof(struct mean_state) },
};

int aggregate_init(struct aggregate *aggregate, enum aggregate_function function,
		   const char *field_name, struct column_reader *column_reader,
		   struct aggregate_layout *layout, struct sherd_error *err)
{
	const char *name = functions[function].name;

	*aggregate = (struct aggregate){ .function = function,
					 .offset = layout->state_size,
					 .overflow_index = layout->overflow_count };
	layout->state_size += functions[function].size;
	layout->overflow_count += function == AGGREGATE_SUM || function == AGGREGATE_MEAN;
	if (function != AGGREGATE_COUNT) {
		struct slice field;

		TRY(column_reader_add_by_name(column_reader, slice_from_string(field_name),
					      COLUMN_NUMBER, &aggregate->column_ref, err));
		field = trim_blanks(field_get_title(&aggregate->column_ref->field));
		name = arena_printf(column_reader->arena, "%s_%.*s", name, (int)field.size,
				    field.data);
	}
	if (!name)
		return fail_no_memory(err);
	aggregate->name = slice_from_string(name);
	return 0;
}

static ALWAYS_INLINE void update_extreme(enum aggregate_function function, struct decimal *extreme,
					 const struct decimal *number)
{
	if (number->kind == DECIMAL_VALID &&
	    (extreme->kind != DECIMAL_VALID ||
	     decimal_compare(number, extreme) * (function == AGGREGATE_MIN ? -1 : 1) > 0))
		*extreme = *number;
}

static ALWAYS_INLINE void count_terms(struct mean_state *mean, uint64_t count, bool has_long_term)
{
	mean->count = (mean->count + count) & INT64_MAX;
	if (UNLIKELY(has_long_term))
		mean->has_long_term = true;
}

static ALWAYS_INLINE size_t update_states(enum aggregate_function function, char *states,
					  const uint32_t *row_offsets,
					  const struct decimal *numbers, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		void *state = states + 8 * (size_t)row_offsets[i];

		if (function == AGGREGATE_COUNT) {
			++*(uint64_t *)state;
		} else if (function == AGGREGATE_MIN || function == AGGREGATE_MAX) {
			update_extreme(function, state, &numbers[i]);
		} else if (numbers[i].kind == DECIMAL_VALID) {
			struct decimal_accumulator term = decimal_to_accumulator(&numbers[i]);

			if (!decimal_accumulator_merge(state, &term))
				return i;
			if (function == AGGREGATE_MEAN)
				count_terms(state, 1, numbers[i].length > MEAN_DIGITS);
		}
	}
	return count;
}

size_t aggregate_add(const struct aggregate *aggregate, const struct hash_table *table,
		     const uint32_t *row_offsets, const struct column *columns, size_t first,
		     size_t count)
{
	char *states = hash_table_get_row(table, 0)->state + aggregate->offset;
	const struct decimal *numbers;

	if (aggregate->function == AGGREGATE_COUNT)
		return update_states(AGGREGATE_COUNT, states, row_offsets, nullptr, count);
	numbers = columns[aggregate->column_ref->column_index].numbers + first;
	if (aggregate->function == AGGREGATE_SUM)
		return update_states(AGGREGATE_SUM, states, row_offsets, numbers, count);
	return update_states(aggregate->function, states, row_offsets, numbers, count);
}

void aggregate_merge(const struct aggregate *aggregate, char *state, const char *other,
		     struct big_decimal_accumulator *overflow)
{
	const void *source = other + aggregate->offset;
	void *target = state + aggregate->offset;

	if (aggregate->function == AGGREGATE_COUNT)
		*(uint64_t *)target += *(const uint64_t *)source;
	else if (aggregate->function == AGGREGATE_MIN || aggregate->function == AGGREGATE_MAX)
		update_extreme(aggregate->function, target, source);
	else if (!decimal_accumulator_merge(target, source))
		big_decimal_accumulator_add(&overflow[aggregate->overflow_index], source);
	if (aggregate->function == AGGREGATE_MEAN)
		count_terms(target, ((const struct mean_state *)source)->count,
			    ((const struct mean_state *)source)->has_long_term);
}

/* Returns whether `total` is the final result, so that the overflow accumulator is not needed. */
static bool is_complete_total(const struct decimal *total,
			      const struct big_decimal_accumulator *overflow)
{
	return !is_finite_exponent(total->exponent) ||
	       (!overflow->is_used && total->kind != DECIMAL_TOO_LONG);
}

static struct decimal finish_sum(struct aggregate *aggregate, const struct decimal_accumulator *sum,
				 struct big_decimal_accumulator *overflow,
				 const struct exec_context *context)
{
	struct decimal total = decimal_accumulator_get_total(sum);

	if (LIKELY(is_complete_total(&total, overflow)))
		return total;
	big_decimal_accumulator_add(overflow, sum);
	if (!big_decimal_accumulator_divide(overflow, 1, DECIMAL_DIGITS_MAX, &total) &&
	    !atomic_exchange(&aggregate->has_rounded, true))
		exec_context_notify(context, "%.*s is rounded where it has more than %d digits",
				    EXCERPT(aggregate->name), DECIMAL_DIGITS_MAX);
	return total;
}

/* The precision holds every term, so the rounded mean is between their minimum and maximum. */
static struct decimal finish_mean(const struct mean_state *mean,
				  struct big_decimal_accumulator *overflow)
{
	struct decimal total = decimal_accumulator_get_total(&mean->sum), quotient;
	bool is_long = mean->has_long_term && is_finite_exponent(total.exponent);

	if (LIKELY(is_complete_total(&total, overflow) && !is_long))
		return decimal_compute_mean(total, mean->count);
	big_decimal_accumulator_add(overflow, &mean->sum);
	(void)big_decimal_accumulator_divide(overflow, mean->count,
					     is_long ? DECIMAL_DIGITS_MAX : MEAN_DIGITS, &quotient);
	return quotient;
}

struct value aggregate_finalize(struct aggregate *aggregate, const char *state,
				struct big_decimal_accumulator *overflow, char *buffer,
				const struct exec_context *context)
{
	const void *aggregate_state = state + aggregate->offset;
	struct decimal number;

	if (aggregate->function == AGGREGATE_COUNT)
		return make_literal_value(
			buffer, decimal_format_uint64(buffer, *(const uint64_t *)aggregate_state));
	if (aggregate->function == AGGREGATE_MIN || aggregate->function == AGGREGATE_MAX) {
		number = *(const struct decimal *)aggregate_state;
	} else {
		overflow += aggregate->overflow_index;
		number = aggregate->function == AGGREGATE_MEAN
				 ? finish_mean(aggregate_state, overflow)
				 : finish_sum(aggregate, aggregate_state, overflow, context);
		overflow->is_used = false;
	}
	return number.kind == DECIMAL_VALID ? decimal_to_value(buffer, &number) : make_null_value();
}
