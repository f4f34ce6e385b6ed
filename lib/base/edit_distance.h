/* Finds the candidate name closest to a mistyped one, for "did you mean" suggestions. */
#ifndef SHERD_BASE_EDIT_DISTANCE_H
#define SHERD_BASE_EDIT_DISTANCE_H

#include "base/bytes.h"

/* To initialise, set the first member and zero the others. */
struct name_search {
	struct slice query;
	/* The first candidate with the smallest distance; empty if none is similar. */
	struct slice best_match;
	size_t distance;
};

/* Makes `name` the best match if it is similar enough, and closer than the current one. */
void name_search_add_candidate(struct name_search *search, struct slice name);

#endif
