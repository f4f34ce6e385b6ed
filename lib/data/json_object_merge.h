/* Serialized lists of JSON members. Two lists can be merged into one object without parsing. */
#ifndef SHERD_DATA_JSON_OBJECT_MERGE_H
#define SHERD_DATA_JSON_OBJECT_MERGE_H

#include "data/rejected_records.h"
#include "data/value.h"

/*
 * Appends a member to `list`. An empty `name` is replaced by the number `column` + 1, unless
 * `column` is SIZE_MAX. Rejects record `index` if the name or the value is not UTF-8.
 */
int json_members_append(struct buffer *list, struct worker *worker, struct slice name,
			size_t column, struct value value, struct rejected_records *rejects,
			size_t index);

/*
 * Builds one object from both lists. `suffix` is appended to a name in `second` until it differs
 * from every earlier output name.
 */
int json_members_merge(struct batch_builder *builder, struct slice first, struct slice second,
		       const char *suffix);

#endif
