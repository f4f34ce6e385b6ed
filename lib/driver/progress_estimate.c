/* Estimates the bytes that a job will read, which its progress is measured against. */
#include "driver/job.h"

/* Returns how often the node's records are read again, from a spool, the store or an exchange. */
static unsigned count_passes(const struct logical_node *node, bool is_staged)
{
	const struct step_costs *costs = &node->step->type->costs;
	bool writes_partitions = costs->stores_output && node->sink && node->sink->kind != TO_FILE;
	unsigned count = node->materializes_input;

	if (node->derived.shuffle != SHUFFLE_REQUIRED)
		return count;
	return count +
	       (is_staged && !writes_partitions ? costs->stored_passes : !costs->is_streaming);
}

uint64_t job_estimate_progress_bytes(const struct sherd_job *job)
{
	struct execution_mode mode = job_choose_execution_mode(job);
	uint64_t bytes = job->plan.inputs->fragment.properties.estimated_bytes, total = 0;

	if (job->input_summary.has_pipe)
		return 0;
	for (const struct plan_input *input = job->plan.inputs; input; input = input->next) {
		bool is_indexed_first =
			mode.is_distributed && !input->dataset && !job->first->type->stores_input;

		total += input->fragment.properties.estimated_bytes * (is_indexed_first ? 2 : 1);
	}
	for (const struct logical_node *node = job->plan.first; node; node = node->next) {
		bytes /= MAX(node->step->type->costs.reduction_factor, 1);
		total += bytes * count_passes(node, mode.is_staged);
	}
	return total + (mode.is_distributed && job->output.kind == TO_FILE ? bytes : 0);
}
