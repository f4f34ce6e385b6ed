/* Case-insensitive optimal string alignment distance. */
#include "base/edit_distance.h"

#include <ctype.h>
#include <strings.h>

#include "sherd.h"

constexpr int QUERY_BYTES_MAX = 256; /* Longer queries match nothing. */
constexpr int EDITS_MAX = 3;
constexpr int ABBREVIATION_MIN = 3;

static bool equal_ignoring_case(char a, char b)
{
	return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/*
 * Returns the minimum number of byte insertions, deletions, substitutions and adjacent
 * transpositions that turn `a` into `b`. `b` has at most QUERY_BYTES_MAX bytes.
 */
static size_t compute_edit_distance(struct slice a, struct slice b)
{
	size_t rows[3][QUERY_BYTES_MAX + 1];

	for (size_t j = 0; j <= b.size; j++)
		rows[0][j] = j;
	for (size_t i = 1; i <= a.size; i++) {
		size_t *row = rows[i % 3], *previous_row = rows[(i + 2) % 3],
		       *second_previous_row = rows[(i + 1) % 3];

		row[0] = i;
		for (size_t j = 1; j <= b.size; j++) {
			size_t substitution_cost =
				previous_row[j - 1] +
				!equal_ignoring_case(a.data[i - 1], b.data[j - 1]);

			row[j] = MIN(substitution_cost, MIN(previous_row[j], row[j - 1]) + 1);
			if (i > 1 && j > 1 && equal_ignoring_case(a.data[i - 1], b.data[j - 2]) &&
			    equal_ignoring_case(a.data[i - 2], b.data[j - 1]))
				row[j] = MIN(row[j], second_previous_row[j - 2] + 1);
		}
	}
	return rows[a.size % 3][b.size];
}

/*
 * Returns twice the edit distance, so that a prefix (3) ranks between one edit and two. Returns
 * SIZE_MAX if the strings are not similar.
 */
static size_t score_candidate(struct slice query, struct slice name)
{
	size_t max_length = MAX(query.size, name.size), min_length = MIN(query.size, name.size);
	size_t max_edits = MIN((max_length + 1) / 3, EDITS_MAX), edits = SIZE_MAX;

	if (!min_length || query.size > QUERY_BYTES_MAX)
		return SIZE_MAX;
	if (max_length - min_length <= max_edits)
		edits = compute_edit_distance(name, query);
	if (edits > 1 && query.size >= ABBREVIATION_MIN && query.size < name.size &&
	    !strncasecmp(name.data, query.data, query.size))
		return 3;
	return edits <= max_edits ? 2 * edits : SIZE_MAX;
}

void name_search_add_candidate(struct name_search *search, struct slice name)
{
	size_t distance = score_candidate(search->query, name);

	if (distance < (search->best_match.size ? search->distance : SIZE_MAX))
		*search = (struct name_search){ .query = search->query,
						.best_match = name,
						.distance = distance };
}

const char *sherd_nearest(const char *query, const char *const *names, size_t count)
{
	struct name_search search = { .query = slice_from_string(query) };

	for (size_t i = 0; i < count; i++)
		name_search_add_candidate(&search, slice_from_string(names[i]));
	return search.best_match.data;
}
