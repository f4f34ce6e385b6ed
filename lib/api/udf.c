/* The functions of sherd.h that give a job a program's callbacks or in-memory input. */
#include "data/udf_adapter.h"
#include "driver/job.h"
#include "operator/registry.h"

static void release_input(void *input)
{
	fs_close(&((struct memory_input *)input)->file);
}

int sherd_job_add_memory(struct sherd_job *job, const void *data, size_t size,
			 struct sherd_error *err)
{
	struct memory_input *input = arena_alloc_object(&job->arena, sizeof *input, release_input);
	char path[PATH_MAX];

	if (!input)
		return fail_no_memory(err);
	if (job->last && job->last->type->has_value_operands)
		return fail_usage(err, "lookup reads a dataset, not memory");
	TRY(fs_open_in_memory(&input->file, path, err));
	TRY(fs_write(&input->file, data, size, 0, err));
	TRY(sherd_job_add_operand(job, path, err));
	input->path = job->last->operands[job->last->operand_count - 1];
	input->next = job->last->memory_inputs;
	job->last->memory_inputs = input;
	job->has_functions = true;
	return 0;
}

/* Changes the last step's type from `base_type` to `udf_type`, which takes a callback. */
static int change_step_type(struct sherd_job *job, const struct step_type *base_type,
			    const struct step_type *udf_type, const char *callback_name,
			    bool has_callback, struct sherd_error *err)
{
	if (!has_callback)
		return fail_usage(err, "the %s is NULL", callback_name);
	if (job->last && job->last->type == udf_type)
		return fail_usage(err, "%s: %s specified twice", base_type->info.name,
				  callback_name);
	if (!job->last || job->last->type != base_type)
		return fail_usage(err, "a %s must follow the step %s", callback_name,
				  base_type->info.name);
	job->last->type = udf_type;
	job->has_functions = true;
	return 0;
}

int sherd_job_set_map(struct sherd_job *job, sherd_map_fn *map, void *state,
		      struct sherd_error *err)
{
	TRY(change_step_type(job, &map_step, &map_udf_step, "map function", map, err));
	job->last->functions.map.call = map;
	job->last->functions.map.state = state;
	return 0;
}

int sherd_job_set_partitioner(struct sherd_job *job, sherd_partitioner_fn *partitioner, void *state,
			      struct sherd_error *err)
{
	TRY(change_step_type(job, &repartition_step, &repartition_udf_step, "partitioner",
			     partitioner, err));
	job->last->functions.partitioner.call = partitioner;
	job->last->functions.partitioner.state = state;
	return 0;
}

int sherd_job_set_comparator(struct sherd_job *job, sherd_comparator_fn *comparator, void *state,
			     struct sherd_error *err)
{
	TRY(change_step_type(job, &sort_step, &sort_udf_step, "comparator", comparator, err));
	job->last->functions.comparator = (struct comparator){ .call = comparator, .state = state };
	return 0;
}

int sherd_job_set_key(struct sherd_job *job, sherd_key_fn *key, void *state,
		      struct sherd_error *err)
{
	if (!key)
		return fail_usage(err, "the key function is NULL");
	/* Setting the key option applies the step's required and exclusive option checks. */
	TRY(sherd_job_set(job, "key", UDF_OPTION_TEXT, err));
	job->last->functions.key = (struct key_function){ .call = key, .state = state };
	job->has_functions = true;
	return 0;
}
