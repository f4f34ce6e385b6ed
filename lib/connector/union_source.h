/* The concatenation of several sources. Each child keeps its own partitions. */
#ifndef SHERD_CONNECTOR_UNION_SOURCE_H
#define SHERD_CONNECTOR_UNION_SOURCE_H

#include "pipeline/pipeline.h"

int union_source_new(struct source **out, struct source **children, size_t count,
		     const struct dialect *dialect, struct arena *arena, struct sherd_error *err);

#endif
