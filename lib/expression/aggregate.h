/* The aggregate functions of `reduce`. Each owns a zero-initialized part of a key's state. */
#ifndef SHERD_EXPRESSION_AGGREGATE_H
#define SHERD_EXPRESSION_AGGREGATE_H

#include "data/big_decimal_accumulator.h"
#include "data/column_reader.h"
#include "data/hash_table.h"

enum aggregate_function {
	AGGREGATE_COUNT,
	AGGREGATE_SUM,
	AGGREGATE_MIN,
	AGGREGATE_MAX,
	AGGREGATE_MEAN
};

struct aggregate {
	enum aggregate_function function;
	const struct column_ref *column_ref;
	struct slice name;
	uint32_t offset; /* Byte offset in a key's state. */
	/* For sum and mean, the index of the overflow accumulator. */
	uint32_t overflow_index;
	_Atomic bool has_rounded; /* The notice about a rounded sum was issued. */
};

/* The state size and number of overflow accumulators that all aggregates need for one key. */
struct aggregate_layout {
	uint32_t state_size, overflow_count;
};

/* Initializes `aggregate`, and extends `layout` by its state. */
int aggregate_init(struct aggregate *aggregate, enum aggregate_function function,
		   const char *field_name, struct column_reader *column_reader,
		   struct aggregate_layout *layout, struct sherd_error *err);

/*
 * Adds records [first, first + count) to the rows at `row_offsets`. Returns the number added, which
 * is less than `count` if a value would overflow its row's accumulator.
 */
size_t aggregate_add(const struct aggregate *aggregate, const struct hash_table *table,
		     const uint32_t *row_offsets, const struct column *columns, size_t first,
		     size_t count);

/*
 * Merges `other` into `state`. A sum that does not fit goes to the aggregate's element of
 * `overflow`.
 */
void aggregate_merge(const struct aggregate *aggregate, char *state, const char *other,
		     struct big_decimal_accumulator *overflow);

/*
 * Returns the final value, formatted in `buffer`, which must hold DECIMAL_TEXT_MAX bytes. Resets
 * the aggregate's element of `overflow`.
 */
struct value aggregate_finalize(struct aggregate *aggregate, const char *state,
				struct big_decimal_accumulator *overflow, char *buffer,
				const struct exec_context *context);

#endif
