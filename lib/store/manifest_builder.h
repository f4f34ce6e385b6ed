/* The tables of a manifest under construction. A zeroed struct is an empty builder. */
#ifndef SHERD_STORE_MANIFEST_BUILDER_H
#define SHERD_STORE_MANIFEST_BUILDER_H

#include "base/exec_context.h"
#include "format/manifest.h"

struct manifest_builder {
	struct buffer files, segments, blocks, partitions;
};

void manifest_builder_release(struct manifest_builder *builder);
int manifest_builder_extend_segments(struct manifest_builder *builder, size_t count,
				     struct sherd_error *err);
/*
 * Merges in the output of later tasks, offsetting its segment numbers by `first_segment` and its
 * partition numbers by `first_partition`.
 */
int manifest_builder_add(struct manifest_builder *builder, const struct manifest *addition,
			 uint32_t first_segment, uint32_t first_partition, struct arena *arena,
			 struct sherd_error *err);
/*
 * Points `manifest` at the builder's tables, first padding them to min_partition_count partitions.
 */
int manifest_builder_export(struct manifest_builder *builder, uint32_t min_partition_count,
			    struct manifest *manifest, struct sherd_error *err);

#endif
