/* Divides --memory among a job's plan, its partition tables and its blocking operators. */
#include <inttypes.h>

#include "driver/job.h"
#include "io/decoder_memory.h"

constexpr int PLAN_MEMORY_DIVISOR = 6; /* A plan may use 1/N of --memory. */
constexpr size_t WRITER_BYTES = MIB;   /* Memory for the index of one data file. */

/* Bytes per partition in a manifest, and the additional bytes on Slurm. */
constexpr int MANIFEST_BYTES = 72;
constexpr int DISTRIBUTED_MANIFEST_BYTES = 48;
/* Bytes per input file in the index of a spool or a dataset, excluding its partition. */
constexpr size_t INDEXED_FILE_BYTES = 128;

/* Decoders need a limit before the blocking operators are counted, so assume that every step
 * blocks. */
void job_plan_input_memory(struct sherd_job *job)
{
	struct decoder_budget *decoders = &job->context.decoders;
	struct memory_budget *budget = &job->context.budget;
	unsigned max_consumer_count = 1;

	decoders->source_count = 1;
	for (const struct step *step = job->first; step; step = step->next) {
		max_consumer_count += 1U + step->type->has_right_input;
		decoders->source_count += step->type->has_right_input;
	}
	(void)memory_budget_divide(budget, 0, 0, max_consumer_count);
	decoders->source_limit = budget->operator_memory_limit;
	memory_account_set_limits(&job->context.memory_account, budget);
}

int job_check_plan_size(const struct sherd_job *job, int status, struct sherd_error *err)
{
	const struct memory_budget *budget = &job->context.budget;
	size_t bytes = job->plan_bytes;

	if (bytes > budget->memory / 2)
		return fail(err, "the job has too many fields for its memory (try --memory %zuM)",
			    memory_budget_suggest_memory(budget, PLAN_MEMORY_DIVISOR * bytes / 2) /
				    MIB);
	if (status == 0 && bytes > budget->memory / PLAN_MEMORY_DIVISOR)
		return fail(err,
			    "the job has too many fields for its memory (use --memory %" PRIu64
			    "M)",
			    divide_round_up(bytes, MIB) * PLAN_MEMORY_DIVISOR);
	return status;
}

/* Scales `bytes` to all dataset operands, since loading them stops at the arena's limit. */
static size_t extrapolate_to_all_datasets(const struct sherd_job *job, size_t bytes)
{
	size_t loaded_count =
		job->input_summary.datasets
			? BUFFER_COUNT(job->input_summary.datasets, struct job_argument)
			: 0;
	size_t total_count = 0;

	for (const struct step *step = job->first; step; step = step->next)
		for (size_t i = 0; i < step->operand_count; i++)
			total_count += is_dataset(step->operands[i]);
	return total_count > loaded_count ? bytes / MAX(loaded_count, 1) * total_count : bytes;
}

int fail_table_memory(const struct sherd_job *job, size_t bytes, struct sherd_error *err)
{
	bytes = extrapolate_to_all_datasets(job, bytes);
	return fail(err,
		    "the job has too many partitions or files for its memory (try --memory %zuM)",
		    memory_budget_suggest_memory(&job->context.budget, bytes) / MIB);
}

/* Compressed files have an unknown number of partitions, but at least one each. */
static size_t estimate_partitions(const struct sherd_job *job, uint32_t partitions)
{
	return partitions == PARTITIONS_UNKNOWN ? job->plan.inputs->file_count : partitions;
}

static size_t get_file_index_bytes(const struct sherd_job *job)
{
	bool stores_each_file =
		job->output.kind == TO_DATASET && job->plan.last->derived.output.partition_count ==
							  job->plan.first->input.partition_count;
	bool is_indexed =
		job->slurm.plan_file || job->first->type->stores_input || stores_each_file;
	size_t file_count = 0;

	for (const struct logical_node *node = job->plan.first; node; node = node->next)
		is_indexed |= node->materializes_input;
	for (const struct plan_input *input = job->plan.inputs; input && is_indexed;
	     input = input->next)
		file_count += input->file_count;
	return file_count * INDEXED_FILE_BYTES;
}

/* Returns the size of the per-partition tables that the node needs. */
static size_t estimate_table_bytes(const struct sherd_job *job, const struct logical_node *node)
{
	const struct step_costs *costs = &node->step->type->costs;
	struct execution_mode mode = job_choose_execution_mode(job);
	size_t manifest_bytes =
		MANIFEST_BYTES + (mode.is_distributed ? DISTRIBUTED_MANIFEST_BYTES : 0U);
	size_t output_count = estimate_partitions(job, node->derived.output.partition_count);
	bool uses_store = mode.is_distributed || job->output.kind == TO_DATASET;
	size_t bytes = output_count * costs->bytes_per_partition;

	/* A stored shuffle may have to materialize its input first. */
	if (node->materializes_input ||
	    (mode.is_staged && node->derived.shuffle == SHUFFLE_REQUIRED &&
	     node != job->plan.first))
		bytes += estimate_partitions(job, node->input.partition_count) *
			 (uses_store ? manifest_bytes : PARTITION_BOUND_BYTES);
	if (uses_store && (!node->next || costs->stores_output))
		bytes += output_count * manifest_bytes;
	return bytes;
}

int job_plan_memory(struct sherd_job *job, struct sherd_error *err)
{
	struct memory_budget *budget = &job->context.budget;
	struct decoder_budget *decoders = &job->context.decoders;
	size_t reserved_bytes = job->context.arena.bytes;
	unsigned join_count = 0, consumer_count = 0;
	bool binds_twice = false;

	/* On Slurm, a task plans its decoders only when it runs. */
	if (job->slurm.plan_file && job->input_summary.has_decoder)
		reserved_bytes += decoders->source_limit;
	reserved_bytes += decoders->planned_bytes + get_file_index_bytes(job);
	reserved_bytes += job->output.kind == TO_DATASET ? WRITER_BYTES : 0;
	for (const struct logical_node *node = job->plan.first; node; node = node->next) {
		reserved_bytes += estimate_table_bytes(job, node);
		join_count += node->right != nullptr;
		consumer_count += node->derived.memory_consumers + node->materializes_input;
		binds_twice |= node->has_runtime_schema && node->next;
	}
	reserved_bytes += binds_twice ? job->plan_bytes : 0;
	/* Reduce the thread count until the tables fit: each removed thread frees its scratch
	 * memory. */
	for (; !memory_budget_divide(budget, reserved_bytes, join_count, consumer_count);
	     budget->thread_count--)
		if (budget->thread_count == 1)
			return fail_table_memory(job, reserved_bytes, err);
	memory_account_set_limits(&job->context.memory_account, budget);
	/* The first decoders started before the headroom was final. */
	return decoder_memory_check_limit(&job->context, err);
}
