/* Rewrites records of an irregular dialect in the plain form that all steps expect. */
#ifndef SHERD_CONNECTOR_TEXT_NORMALIZE_H
#define SHERD_CONNECTOR_TEXT_NORMALIZE_H

#include "data/batch.h"

constexpr unsigned SKIPS_WITHIN_RECORDS = SKIP_INITIAL_SPACES | SKIP_TRAILING_SEPARATOR;

/*
 * Replaces the batch's records with contiguous copies in scratch memory, without the bytes that
 * `skips` excludes. batch->source is unchanged, so messages still name the original lines.
 */
int normalize_batch(struct batch *batch, const struct dialect *dialect, unsigned skips,
		    struct worker *worker);

#endif
