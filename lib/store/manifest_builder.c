/* Appends and merges the file, segment, block and partition tables of manifests. */
#include "store/manifest_builder.h"

#include "base/hash.h"
#include "connector/indexed_source.h"

void manifest_builder_release(struct manifest_builder *builder)
{
	buffer_release(&builder->files);
	buffer_release(&builder->segments);
	buffer_release(&builder->blocks);
	buffer_release(&builder->partitions);
}

int manifest_builder_extend_segments(struct manifest_builder *builder, size_t count,
				     struct sherd_error *err)
{
	while (BUFFER_COUNT(&builder->segments, struct segment) < count)
		TRY(buffer_append(&builder->segments, &(struct segment){ .name = "" },
				  sizeof(struct segment), err));
	return 0;
}

static int merge_segment(struct segment *segment, const struct segment *addition,
			 struct arena *arena, struct sherd_error *err)
{
	segment->crc = segment->crc ? crc64_append(segment->crc,
						   crc64_from_value(addition->crc, addition->bytes))
				    : addition->crc;
	segment->record_count += addition->record_count;
	segment->bytes += addition->bytes;
	if (addition->name[0] && !segment->name[0])
		segment->name = arena_copy_string(arena, slice_from_string(addition->name));
	return segment->name ? 0 : fail_no_memory(err);
}

int manifest_builder_add(struct manifest_builder *builder, const struct manifest *addition,
			 uint32_t first_segment, uint32_t first_partition, struct arena *arena,
			 struct sherd_error *err)
{
	for (uint32_t i = 0; i < addition->file_count; i++) {
		struct data_file file = addition->files[i];

		data_file_shift(&file, first_segment);
		TRY(buffer_append(&builder->files, &file, sizeof file, err));
	}
	TRY(manifest_builder_extend_segments(builder,
					     (size_t)first_segment + addition->segment_count, err));
	for (uint32_t i = 0; i < addition->segment_count; i++)
		TRY(merge_segment(BUFFER_ITEMS(&builder->segments, struct segment) + first_segment +
					  i,
				  &addition->segments[i], arena, err));
	for (uint32_t i = 0; i < addition->partition_count; i++) {
		struct partition_stats *stats;

		TRY(get_partition_stats(&builder->partitions, first_partition + i, &stats, err));
		*stats = sum_partition_stats(
			(struct partition_stats[]){ *stats, addition->partitions[i] }, 2);
	}
	return buffer_append(&builder->blocks, addition->blocks,
			     addition->block_count * sizeof *addition->blocks, err);
}

int manifest_builder_export(struct manifest_builder *builder, uint32_t min_partition_count,
			    struct manifest *manifest, struct sherd_error *err)
{
	struct partition_stats *last;

	TRY(get_partition_stats(&builder->partitions, min_partition_count - 1, &last, err));
	manifest->segments = BUFFER_ITEMS(&builder->segments, struct segment);
	manifest->segment_count = (uint32_t)BUFFER_COUNT(&builder->segments, struct segment);
	manifest->files = BUFFER_ITEMS(&builder->files, struct data_file);
	manifest->file_count = (uint32_t)BUFFER_COUNT(&builder->files, struct data_file);
	manifest->blocks = BUFFER_ITEMS(&builder->blocks, struct block);
	manifest->block_count = (uint32_t)BUFFER_COUNT(&builder->blocks, struct block);
	manifest->partitions = BUFFER_ITEMS(&builder->partitions, struct partition_stats);
	manifest->partition_count =
		(uint32_t)BUFFER_COUNT(&builder->partitions, struct partition_stats);
	return 0;
}
