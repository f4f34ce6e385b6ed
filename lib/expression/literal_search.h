/*
 * Fast path for a regular expression that is a literal string or an alternation of a few literals.
 */
#ifndef SHERD_EXPRESSION_LITERAL_SEARCH_H
#define SHERD_EXPRESSION_LITERAL_SEARCH_H

#include "base/worker_group.h"
#include "data/value.h"

constexpr int LITERALS_MAX = 16;

struct literal_search {
	struct slice items[LITERALS_MAX];
	size_t count; /* 0 if the pattern needs the regex engine. */
};

/* Unescapes `pattern` in place. The returned literals point into it. */
struct literal_search literal_search_parse(char *pattern);

/* Clears matches[i] if values[i] contains none of the literals. */
int literal_search_match_values(const struct literal_search *literals, struct worker *worker,
				const struct value *values, size_t count, uint8_t *matches);

#endif
