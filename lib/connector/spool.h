/* Runs a pipeline and retains its records, for a step that needs their count or a second pass. */
#ifndef SHERD_CONNECTOR_SPOOL_H
#define SHERD_CONNECTOR_SPOOL_H

#include "connector/indexed_source.h"

/*
 * Unmodified records of a regular file are only indexed. Other records are copied to memory, and
 * spill to disk above operator_memory_limit.
 */
int spool_pipeline(struct indexed_source **out, struct pipeline *pipeline,
		   const struct dialect *dialect, struct worker_group *workers,
		   struct sherd_error *err);

#endif
