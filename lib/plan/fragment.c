/* Keeps a fragment's properties in step with its pipeline. */
#include "plan/fragment.h"

void fragment_start(struct plan_fragment *fragment, struct source *source)
{
	*fragment = (struct plan_fragment){
		.pipeline = { .source = source },
		.schema = &source->dialect,
		.properties = { .placement = fragment->properties.placement,
				.partition_count = MAX(source->partitions, 1),
				.estimated_bytes = source->bytes,
				.has_file_segments = fragment->properties.has_file_segments },
	};
}

void fragment_start_indexed(struct plan_fragment *fragment, struct indexed_source *source)
{
	fragment_start(fragment, &source->source);
	fragment->indexed = source;
	fragment->properties.is_indexed = fragment->properties.has_whole_partitions = true;
}

void fragment_append(struct plan_fragment *fragment, struct physical_operator *op)
{
	pipeline_append(&fragment->pipeline, op);
	fragment->properties.is_indexed = false;
	if (op->partitions)
		fragment->properties.partition_count = op->partitions;
	if (op->partitions || op->spans_tasks)
		fragment->properties.has_whole_partitions = false;
}
