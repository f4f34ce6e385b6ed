/* coalesce: merges adjacent partitions, by changing the bounds in the index. */
#include "format/manifest.h"
#include "operator/limit.h"

/*
 * Divides the bytes into `count` equal ranges, and assigns each partition to the group whose range
 * contains its midpoint, except where that would leave a group empty.
 */
static void merge_adjacent_partitions(const struct indexed_source *source,
				      struct partition_stats *merged, uint32_t count)
{
	uint32_t input_count = source->source.partitions, group = 0;
	uint128 total_bytes = sum_partition_stats(source->partitions, input_count).bytes,
		preceding_bytes = 0;

	for (uint32_t partition = 0; partition < input_count; partition++) {
		struct partition_stats addends[2] = { source->partitions[partition] };
		bool is_past_group_end = (2 * preceding_bytes + addends[0].bytes) * count >
					 2 * total_bytes * (group + 1);

		group += partition && group + 1 < count &&
			 (is_past_group_end || input_count - partition < count - group);
		addends[1] = merged[group];
		merged[group] = sum_partition_stats(addends, 2);
		preceding_bytes += addends[0].bytes;
	}
}

static const struct option_spec max_partitions_option = {
	.info = { .name = "number",
		  .letter = 'n',
		  .value_name = "N",
		  .help = "the maximum number of partitions" },
	.kind = OPTION_INTEGER,
	.min = 1,
	.max = PARTITIONS_MAX,
};

static uint32_t get_max_partitions(const struct logical_node *node)
{
	return (uint32_t)get_option_uint64(&node->step->options, &max_partitions_option, 1);
}

static int merge_partition_bounds(void *state, struct indexed_source *input, struct buffer *,
				  struct sherd_error *err)
{
	const struct logical_node *node = state;
	uint32_t count = MIN(get_max_partitions(node), input->source.partitions);
	struct partition_stats *merged = arena_alloc(node_get_arena(node), count, sizeof *merged);

	if (!merged)
		return fail_no_memory(err);
	merge_adjacent_partitions(input, merged, count);
	return indexed_source_set_partitions(input, merged, count, 0, node_get_arena(node), err);
}

static int coalesce_derive_properties(struct logical_node *node, struct sherd_error *)
{
	struct properties *output = &node->derived.output;
	uint32_t count = get_max_partitions(node);

	*output = node->input;
	output->placement = (struct partition_layout){};
	if (count >= node->input.partition_count)
		return 0;
	/* One partition can be streamed. */
	node->derived.requires_index = count > 1;
	output->partition_count = count;
	output->has_whole_partitions = node->input.is_indexed;
	return 0;
}

static int coalesce_lower(struct logical_node *node, struct physical_plan *plan,
			  struct sherd_error *err)
{
	uint32_t count = get_max_partitions(node);
	struct physical_operator *streaming_op = nullptr;

	if (count >= node->input.partition_count)
		return 0;
	if (count == 1 && !(streaming_op = limit_new(node, ANY_PARTITION, 0, UINT64_MAX)))
		return fail_no_memory(err);
	physical_plan_add_index_operation(
		plan, "merge adjacent partitions",
		(struct index_operation){ .apply = merge_partition_bounds }, streaming_op);
	return 0;
}

const struct step_type coalesce_step = {
	.info = { .name = "coalesce",
		  .group = GROUP_PARTITIONS,
		  .usage = "-n N [INPUT...]",
		  .summary = "Merge adjacent partitions, balanced by size",
		  .description =
			  "From one dataset to another, it shares the files and copies nothing.",
		  .example = "coalesce @logs -n 8 -o @few" },
	.options = OPTION_SPECS(&max_partitions_option),
	.required_options = OPTION_SPECS(&max_partitions_option),
	.costs.bytes_per_partition = PARTITION_BOUND_BYTES,
	.derive_properties = coalesce_derive_properties,
	.lower = coalesce_lower,
};
