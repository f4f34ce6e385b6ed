/* sample: keeps each record whose pseudorandom value is at most a threshold. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/hash.h"
#include "plan/physical_plan.h"

constexpr int BIN_BITS = 16;
constexpr size_t ABORT_CHECK_INTERVAL = 16 * MIB;

struct sample {
	struct physical_operator op;
	uint64_t seed, threshold;
	bool drops_all;
};

static int sample_push(struct physical_operator *op, struct worker *worker, struct batch *batch)
{
	const struct sample *self = (struct sample *)op;
	uint8_t *dropped;
	uint64_t first;

	TRY(operator_number_records(op, worker, batch, &first));
	TRY(SCRATCH_ARRAY(worker, dropped, batch->count));
	for (size_t i = 0; i < batch->count; i++)
		dropped[i] =
			self->drops_all || random_at_index(self->seed, first + i) > self->threshold;
	batch_drop_records(batch, dropped);
	return operator_push(op->next, worker, batch);
}

/*
 * Sets the threshold to the `rank`-th smallest random value of `count` records. The values are
 * distinct and depend only on the record numbers, so no record is read.
 */
static int find_threshold(struct sample *self, uint64_t rank, uint64_t count, struct worker *worker)
{
	uint64_t *histogram, *candidates, bin = 0;
	size_t candidate_count = 0;

	TRY(SCRATCH_ARRAY(worker, histogram, (size_t)1 << BIN_BITS));
	memset(histogram, 0, sizeof *histogram << BIN_BITS);
	for (uint64_t i = 0; i < count; i++) {
		TRY(i % ABORT_CHECK_INTERVAL ? 0 : worker_check_aborted(worker));
		histogram[random_at_index(self->seed, i) >> (64 - BIN_BITS)]++;
	}
	while (rank > histogram[bin])
		rank -= histogram[bin++];
	TRY(SCRATCH_ARRAY(worker, candidates, histogram[bin]));
	for (uint64_t i = 0; i < count; i++) {
		TRY(i % ABORT_CHECK_INTERVAL ? 0 : worker_check_aborted(worker));
		candidates[candidate_count] = random_at_index(self->seed, i);
		candidate_count += candidates[candidate_count] >> (64 - BIN_BITS) == bin;
	}
	qsort(candidates, candidate_count, sizeof *candidates, compare_u64);
	self->threshold = candidates[rank - 1];
	return 0;
}

static const struct option_spec fraction_option = {
	.info = { .name = "fraction", .value_name = "F", .help = "each record with probability F" },
	.kind = OPTION_FRACTION,
};

static const struct option_spec records_option = {
	.info = { .name = "records", .value_name = "N", .help = "exactly N" },
	.kind = OPTION_INTEGER,
};

static uint64_t get_sample_size(const struct logical_node *node)
{
	return get_option_uint64(&node->step->options, &records_option, 0);
}

static int compute_threshold(void *state, struct indexed_source *input, struct buffer *value,
			     struct sherd_error *err)
{
	const struct logical_node *node = state;
	struct sample *self = node->state;
	struct worker *worker = node_get_worker(node);
	uint64_t sample_size = get_sample_size(node),
		 input_size = indexed_source_count_records(input);

	if (sample_size < input_size)
		TRY(worker_propagate_error(
			worker, find_threshold(self, sample_size, input_size, worker), err));
	if (sample_size > input_size)
		exec_context_notify(worker->context,
				    "sample --records %" PRIu64 ": the input has only %" PRIu64
				    " record%s",
				    sample_size, input_size, input_size == 1 ? "" : "s");
	return buffer_append(value, &self->threshold, sizeof self->threshold, err);
}

static int apply_threshold(void *state, struct indexed_source *, struct buffer *value,
			   struct sherd_error *)
{
	struct sample *self = ((struct logical_node *)state)->state;

	self->threshold = *BUFFER_ITEMS(value, uint64_t);
	return 0;
}

static int sample_derive_properties(struct logical_node *node, struct sherd_error *err)
{
	node->derived.requires_index = get_sample_size(node) > 0;
	return preserve_placement(node, err);
}

static int sample_lower(struct logical_node *node, struct physical_plan *plan,
			struct sherd_error *err)
{
	static const struct operator_type type = { .push = sample_push,
						   .accepts_any_batch_size = true };
	const struct option_list *options = &node->step->options;
	struct sample *self = node->state = node_new_operator(node, sizeof *self, &type);

	if (!self)
		return fail_no_memory(err);
	self->op.needs_record_numbers = true;
	self->seed = get_option_uint64(options, &seed_option, 0);
	self->threshold = get_option_uint64(options, &fraction_option,
					    get_sample_size(node) ? UINT64_MAX : 0);
	self->drops_all = !self->threshold;
	if (get_sample_size(node))
		physical_plan_add_index_operation(
			plan, "compute the threshold",
			(struct index_operation){ .compute = compute_threshold,
						  .apply = apply_threshold },
			nullptr);
	return lower_to_operator(node, plan, err);
}

const struct step_type sample_step = {
	.info = { .name = "sample",
		  .group = GROUP_NARROW,
		  .usage = "[INPUT...]",
		  .summary = "Keep records at random, in their order",
		  .description = "The choice depends only on the seed and the records' order.",
		  .example = "sample events.csv --records 1000 --seed 7" },
	.options = OPTION_SPECS(&fraction_option, &records_option, &seed_option),
	.required_options = OPTION_SPECS(&fraction_option, &records_option),
	.exclusive_options = { OPTION_SPECS(&fraction_option, &records_option) },
	.is_random = is_always_random,
	.derive_properties = sample_derive_properties,
	.lower = sample_lower,
};
