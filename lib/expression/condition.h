/*
 * Parses a --where condition: one FIELD OP VALUE, where VALUE is a constant. Text that could also
 * be read as a larger expression is a usage error, whose message shows what to write instead.
 */
#ifndef SHERD_EXPRESSION_CONDITION_H
#define SHERD_EXPRESSION_CONDITION_H

#include "data/decimal.h"
#include "data/field.h"

/* Outcomes of a comparison. A non-numeric value and a number are OUTCOME_UNORDERED. */
enum { OUTCOME_LESS = 1, OUTCOME_EQUAL = 2, OUTCOME_GREATER = 4, OUTCOME_UNORDERED = 8 };

enum constant_type { CONSTANT_TEXT, CONSTANT_NUMBER, CONSTANT_BOOLEAN };

/* JSON paths that VALUE could refer to. It is ambiguous if one record has all of them. */
struct field_reference {
	struct field *fields;
	size_t field_count;
};

struct condition {
	const char *source;
	struct slice field, comparison, value; /* The three parts of `source`. */
	unsigned accepted_outcomes;
	bool is_range;	    /* The operator is <, <=, > or >=. */
	bool is_date_range; /* `is_range` is true, and VALUE looks like a date or a time. */

	enum constant_type type;
	const char *text;      /* VALUE without its quotes. */
	struct decimal number; /* Set if `type` is CONSTANT_NUMBER. */

	/* VALUE read as one field, and as arithmetic. The caller checks these in each record. */
	struct field_reference references[2];
	const char *ambiguity_message; /* The usage error to report if a reference is found. */
};

/* Returns the FIELD part of `source`, which need not be a valid condition. */
struct slice condition_get_field(const char *source);

/* `source` must outlive `condition`, whose other strings are allocated in `arena`. */
int condition_parse(struct condition *condition, const char *source, const struct dialect *dialect,
		    struct arena *arena, struct sherd_error *err);

/*
 * If `condition` is a range test against a date, clears matches[i] for each value that is null,
 * empty or a placeholder such as NA. Call it with every CONSTANT_TEXT comparison.
 */
void condition_exclude_missing_dates(const struct condition *condition, const struct value *values,
				     size_t count, uint8_t *matches);

#endif
