/* Tests whether any JSON record of a batch has given paths, without parsing most records. */
#ifndef SHERD_DATA_JSON_MEMBER_SEARCH_H
#define SHERD_DATA_JSON_MEMBER_SEARCH_H

#include "data/batch.h"
#include "data/field.h"

/* Returns 1 if one record has all of `fields`, which are paths of at least one step, else 0. */
int find_record_with_members(const struct batch *batch, const struct field *fields,
			     size_t field_count, struct worker *worker);

#endif
