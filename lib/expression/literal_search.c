/* Searches for each literal with the SIMD scanner, across runs of adjacent values. */
#include "expression/literal_search.h"

#include "base/scratch.h"
#include "data/scan.h"

#define METACHARACTERS "\\|^$.*+?()[]{}"

struct literal_search literal_search_parse(char *pattern)
{
	struct literal_search literals = {};
	char *start = pattern, *end = pattern;

	for (const char *cursor = pattern;; cursor++) {
		if (*cursor == '\\' && cursor[1] && strchr(METACHARACTERS "/- ", cursor[1])) {
			*end++ = *++cursor;
		} else if (!strchr(METACHARACTERS, *cursor)) {
			*end++ = *cursor;
		} else if ((*cursor && *cursor != '|') || end == start ||
			   literals.count == LITERALS_MAX) {
			return (struct literal_search){};
		} else {
			literals.items[literals.count++] =
				(struct slice){ start, (size_t)(end - start) };
			start = end;
			if (!*cursor)
				return literals;
		}
	}
}

static const char *get_value_end(struct value value)
{
	return value.data + value.size;
}

/* Counts the leading values whose gaps are smaller than BUFFER_PADDING, and so are safe to read. */
static size_t count_adjacent(const struct value *values, size_t count)
{
	size_t run_length = 1;

	while (run_length < count &&
	       (uintptr_t)values[run_length].data -
			       (uintptr_t)get_value_end(values[run_length - 1]) <
		       BUFFER_PADDING)
		run_length++;
	return run_length;
}

/* Clears unmatched[i] if values[i] contains `literal`. One search skips many adjacent values. */
static void search_literal(struct slice literal, const struct value *values, size_t count,
			   uint8_t *unmatched, const struct scanner *scan)
{
	const char *end = get_value_end(values[count - 1]);

	for (size_t i = 0; i < count; i++) {
		struct slice rest = { values[i].data, (size_t)(end - values[i].data) };
		const char *found;

		if (!unmatched[i])
			continue;
		found = scan->find_text(rest, literal);
		if (!found)
			return;
		while (i + 1 < count && values[i + 1].data <= found)
			i++;
		unmatched[i] &= found + literal.size > get_value_end(values[i]);
	}
}

int literal_search_match_values(const struct literal_search *literals, struct worker *worker,
				const struct value *values, size_t count, uint8_t *matches)
{
	const struct scanner *scan = get_scanner();
	uint8_t *unmatched;

	TRY(SCRATCH_ARRAY(worker, unmatched, count));
	memcpy(unmatched, matches, count);
	for (size_t first = 0, run_length; first < count; first += run_length) {
		run_length = count_adjacent(values + first, count - first);
		for (size_t p = 0; p < literals->count; p++)
			search_literal(literals->items[p], values + first, run_length,
				       unmatched + first, scan);
	}
	for (size_t i = 0; i < count; i++)
		matches[i] &= !unmatched[i];
	return 0;
}
