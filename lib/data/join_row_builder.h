/*
 * Builds a join's output rows: the left record's fields, then the right record's fields without its
 * key. Each record is first serialized as a fragment in the output format, so building a row takes
 * little more than two copies.
 */
#ifndef SHERD_DATA_JOIN_ROW_BUILDER_H
#define SHERD_DATA_JOIN_ROW_BUILDER_H

#include "data/key.h"

enum side { LEFT_SIDE, RIGHT_SIDE };

struct join_row_config {
	const struct dialect *dialects[2];
	const struct key *keys[2];
	enum format format;
	bool emits_unmatched_right; /* True for right and full outer joins. */
};

struct join_row_builder;

int join_row_builder_new(struct join_row_builder **out, const struct join_row_config *config,
			 struct worker *worker, struct sherd_error *err);

/* Returns whether every right record must be prepared before any row can be built. */
bool join_row_builder_needs_width(const struct join_row_builder *row_builder,
				  bool emits_unmatched_left);

/*
 * Returns the maximum cell count of the fragments of `side`. The caller may increase it to account
 * for fragments that were prepared elsewhere.
 */
atomic_uint *join_row_builder_get_width(struct join_row_builder *row_builder, enum side side);

/*
 * Sets `*dialect` to the output dialect. Unless `is_width_known`, it accepts any field name or
 * number.
 */
int join_row_builder_resolve(struct join_row_builder *row_builder, bool is_width_known,
			     struct worker *worker, const struct dialect **dialect,
			     struct sherd_error *err);

/* Makes a fragment of each record, in scratch or in the batch. `columns` holds the key fields. */
int join_row_builder_prepare(struct join_row_builder *row_builder, enum side side,
			     struct worker *worker, const struct batch *batch,
			     const struct column *columns, struct slice **fragments,
			     struct rejected_records *rejects);

/* Builds one row. Either `left` or `right` is nullptr for an unmatched record. */
int join_row_builder_build(const struct join_row_builder *row_builder,
			   struct batch_builder *builder, const struct slice *left,
			   const struct slice *right);

#endif
