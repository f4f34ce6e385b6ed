/*
 * A plan fragment is a pipeline that has not run yet, with the schema and properties of its output.
 * The planner appends operators to a fragment until it needs a stage boundary. The driver then runs
 * the fragment, and the planner restarts it from the stage's result.
 */
#ifndef SHERD_PLAN_FRAGMENT_H
#define SHERD_PLAN_FRAGMENT_H

#include "connector/indexed_source.h"

/* What is known of a stream of records. A zeroed struct claims nothing. */
struct properties {
	struct partition_layout placement; /* Partitioning and ordering. */
	uint32_t partition_count;	   /* May be PARTITIONS_UNKNOWN. */
	uint64_t estimated_bytes;
	bool is_indexed; /* The records are all those of one indexed source, unmodified. */
	bool has_whole_partitions; /* Each task reads complete partitions, which no other reads. */
	bool has_file_segments;	   /* The source's segments are still the original input files. */
};

struct plan_fragment {
	struct pipeline pipeline;
	const struct dialect *schema;
	struct properties properties;
	struct indexed_source *indexed; /* The pipeline's source if it is indexed, else nullptr. */

	bool reads_subprocess;	/* The source is the output of commands, one for each partition. */
	bool is_raw_bytes;	/* That output is passed on without being split into records. */
	bool is_schema_unknown; /* Only a process that runs the pipeline learns `schema`. */
	bool has_build_side;	/* A join in the pipeline has loaded its right input. */
};

/* These discard the fragment's pipeline and start a new one. The placement is unchanged. */
void fragment_start(struct plan_fragment *fragment, struct source *source);
void fragment_start_indexed(struct plan_fragment *fragment, struct indexed_source *source);

void fragment_append(struct plan_fragment *fragment, struct physical_operator *op);

/* Whether the next operator will receive about all of properties.estimated_bytes. */
static inline bool fragment_is_size_reliable(const struct plan_fragment *fragment)
{
	return !fragment->pipeline.first && !fragment->pipeline.source->is_local;
}

#endif
