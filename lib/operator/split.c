/* split and ingest: set new partition bounds, and keep the order of the records. */
#include "format/manifest.h"
#include "operator/hive_partition_writer.h"
#include "plan/physical_plan.h"

struct streaming_split {
	struct physical_operator op;
	struct partition_packer packer;
};

static int split_push(struct physical_operator *op, struct worker *worker, struct batch *batch)
{
	struct streaming_split *self = (struct streaming_split *)op;
	struct partition_packer packer;
	size_t first = 0;

	/* Advance the shared packer in order, then repeat on a copy to push in parallel. */
	TRY(operator_enter_ordered(op, worker));
	packer = self->packer;
	while (first < batch->count)
		first = partition_packer_take(&self->packer, batch, first);
	op->partitions = self->packer.partition + 1;
	if (op->partitions > PARTITIONS_MAX)
		return fail_too_many_partitions(&worker->error);
	operator_leave_ordered(op, worker, batch);
	first = 0;
	do {
		struct batch part =
			batch_slice(batch, first, partition_packer_take(&packer, batch, first));

		first += part.count;
		part.partition = packer.partition;
		TRY(operator_push(op->next, worker, &part));
	} while (first < batch->count);
	return 0;
}

static const struct option_spec even_partitions_option = {
	.info = { .name = "number",
		  .letter = 'n',
		  .value_name = "N",
		  .help = "N partitions of equal counts, as Spark's parallelize" },
	.kind = OPTION_INTEGER,
	.min = 1,
	.max = PARTITIONS_MAX,
};

static const struct option_spec min_partitions_option = {
	.info = { .name = "min-partitions",
		  .value_name = "N",
		  .help = "split by bytes, as Spark's textFile" },
	.kind = OPTION_INTEGER,
	.min = 1,
	.max = PARTITIONS_MAX,
};

static const struct option_spec records_option = {
	.info = { .name = "records", .value_name = "N", .help = "N records each" },
	.kind = OPTION_INTEGER,
	.min = 1,
};

static const struct option_spec size_option = {
	.info = { .name = "size",
		  .value_name = "SIZE",
		  .help = "at most SIZE each, header included" },
	.kind = OPTION_SIZE,
	.min = 1,
};

static struct partition_packer make_packer(const struct option_list *options,
					   const struct dialect *dialect)
{
	uint64_t size = get_option_uint64(options, &size_option, UINT64_MAX);

	return (struct partition_packer){
		.max_records = get_option_uint64(options, &records_option, UINT64_MAX),
		.max_bytes = size - MIN(size, dialect->header.size),
	};
}

static int compute_bounds(void *state, struct indexed_source *input, struct buffer *bounds,
			  struct sherd_error *err)
{
	const struct logical_node *node = state;
	const struct option_list *options = &node->step->options;
	uint32_t count = (uint32_t)get_option_uint64(options, &even_partitions_option, 0);
	uint32_t min_count = (uint32_t)get_option_uint64(options, &min_partitions_option, 0);
	struct worker *worker = node_get_worker(node);
	int rc;

	if (count)
		rc = compute_even_bounds(input, count, bounds, worker);
	else if (min_count)
		rc = compute_text_file_bounds(input, min_count, node->block_size,
					      node->input.has_file_segments, bounds, worker);
	else
		rc = compute_packed_bounds(input, make_packer(options, &input->source.dialect),
					   bounds, worker);
	return worker_propagate_error(worker, rc, err);
}

static int apply_bounds(void *state, struct indexed_source *input, struct buffer *bounds,
			struct sherd_error *err)
{
	return indexed_source_set_partitions(input, BUFFER_ITEMS(bounds, struct partition_stats),
					     (uint32_t)BUFFER_COUNT(bounds, struct partition_stats),
					     0, node_get_arena(state), err);
}

/* These bounds depend only on earlier records, so they can be computed while streaming. */
static bool has_size_limits(const struct option_list *options)
{
	return has_option(options, &records_option) || has_option(options, &size_option);
}

static int split_bind(struct logical_node *node, struct sherd_error *err)
{
	const struct option_list *options = &node->step->options;

	return has_option(options, &key_option)
		       ? hive_partition_writer_bind(node, make_packer(options, node->input_schema),
						    err)
		       : 0;
}

static int split_derive_properties(struct logical_node *node, struct sherd_error *err)
{
	const struct option_list *options = &node->step->options;
	struct properties *output = &node->derived.output;

	if (!options->first)
		return preserve_input(node, err);
	if (has_option(options, &key_option))
		return hive_partition_writer_derive_properties(node, err);
	node->derived.requires_index = !has_size_limits(options);
	output->partition_count =
		(uint32_t)get_option_uint64(options, &even_partitions_option, PARTITIONS_UNKNOWN);
	output->is_indexed = output->has_whole_partitions = node->input.is_indexed;
	return 0;
}

static int split_lower(struct logical_node *node, struct physical_plan *plan,
		       struct sherd_error *err)
{
	static const struct operator_type type = { .push = split_push,
						   .accepts_any_batch_size = true };
	const struct option_list *options = &node->step->options;
	struct streaming_split *streaming = nullptr;

	if (!options->first)
		return 0;
	if (has_option(options, &key_option))
		return hive_partition_writer_lower(node, plan, err);
	if (has_size_limits(options)) {
		streaming = node_new_operator(node, sizeof *streaming, &type);
		if (!streaming)
			return fail_no_memory(err);
		streaming->op.partitions = 1;
		streaming->op.spans_tasks = true;
		streaming->packer = make_packer(options, node->input_schema);
	}
	physical_plan_add_index_operation(
		plan, "compute partition bounds",
		(struct index_operation){ .compute = compute_bounds, .apply = apply_bounds },
		streaming ? &streaming->op : nullptr);
	return 0;
}

#define COUNT_OPTIONS &even_partitions_option, &min_partitions_option

const struct step_type split_step = {
	.info = { .name = "split",
		  .group = GROUP_PARTITIONS,
		  .usage = "[INPUT...]",
		  .summary = "Make new partitions, in the same order",
		  .description = "From one dataset to another, it shares the files and copies "
				 "nothing. With -k and -o DIR/, it writes a directory name=value "
				 "for each value of the key.",
		  .example = "split big.csv --size 100M -o parts/" },
	.options = OPTION_SPECS(COUNT_OPTIONS, &records_option, &size_option, &key_option),
	.required_options = OPTION_SPECS(COUNT_OPTIONS, &records_option, &size_option, &key_option),
	.exclusive_options = { OPTION_SPECS(COUNT_OPTIONS, &records_option, &size_option),
			       OPTION_SPECS(COUNT_OPTIONS, &key_option) },
	.costs.bytes_per_partition = PARTITION_BOUND_BYTES,
	.bind = split_bind,
	.derive_properties = split_derive_properties,
	.lower = split_lower,
};

/* The planner stores the blocks before this step sets their partition bounds. */
const struct step_type ingest_step = {
	.info = { .name = "ingest",
		  .group = GROUP_PARTITIONS,
		  .usage = "INPUT... -o @name",
		  .summary = "Store files as indexed blocks, one partition for each",
		  .description = "A block is 128 MiB of one file, after decompression. A record "
				 "belongs to the block that holds its first byte. With --compress "
				 "lz4 the blocks are stored compressed.",
		  .example = "ingest logs/*.tsv.gz -o @logs" },
	.options = OPTION_SPECS(COUNT_OPTIONS),
	.exclusive_options = { OPTION_SPECS(COUNT_OPTIONS) },
	.stores_input = true,
	.costs.bytes_per_partition = PARTITION_BOUND_BYTES,
	.derive_properties = split_derive_properties,
	.lower = split_lower,
};
