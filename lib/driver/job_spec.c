/* Serializes a job as a list of arguments, for repair and for workers, and rebuilds it from one. */
#include <unistd.h>

#include "base/hash.h"
#include "driver/job.h"

static int append_option_argument(struct buffer *arguments, const struct option_value *value,
				  struct sherd_error *err)
{
	const struct option_spec *spec = value->spec;
	struct job_argument argument = {
		.kind = spec->kind == OPTION_FLAG ? JOB_ARGUMENT_FLAG : JOB_ARGUMENT_OPTION,
		.name = spec->info.name,
		.value = spec == &job_options[OPT_BAD_RECORDS] ? "" : value->raw_text
	};

	return buffer_append(arguments, &argument, sizeof argument, err);
}

static bool is_worker_option(const struct option_spec *spec)
{
	ptrdiff_t option = spec - job_options;

	return option == OPT_OUTPUT || option == OPT_OVERWRITE || option == OPT_THREADS ||
	       option == OPT_MEMORY || option == OPT_TMP;
}

static bool is_value_operand(const struct step *step, size_t operand_index)
{
	return step->type->has_value_operands && operand_index > 0;
}

static int append_step_arguments(const struct sherd_job *job, struct buffer *arguments,
				 const struct step *step, struct sherd_error *err)
{
	TRY(buffer_append(arguments,
			  &(struct job_argument){ .kind = JOB_ARGUMENT_STEP,
						  .name = step->type->info.name,
						  .value = "" },
			  sizeof(struct job_argument), err));
	for (size_t i = 0; i < step->operand_count; i++) {
		struct job_argument argument = { .kind = is_value_operand(step, i)
								 ? JOB_ARGUMENT_OPERAND
								 : JOB_ARGUMENT_PATH,
						 .name = "",
						 .value = step->operands[i] };

		for (size_t d = 0;
		     d < BUFFER_COUNT(job->input_summary.datasets, struct job_argument); d++)
			if (BUFFER_ITEMS(job->input_summary.datasets, struct job_argument)[d]
				    .value == step->operands[i])
				argument = BUFFER_ITEMS(job->input_summary.datasets,
							struct job_argument)[d];
		TRY(buffer_append(arguments, &argument, sizeof argument, err));
	}
	for (const struct option_value *value = step->options.first; value; value = value->next)
		TRY(append_option_argument(arguments, value, err));
	return 0;
}

static int serialize_job(struct sherd_job *job, bool for_workers, struct job_spec *spec,
			 struct sherd_error *err)
{
	struct buffer *arguments = arena_alloc_buffer(&job->context.arena);
	char *directory = arena_alloc(&job->context.arena, 1, PATH_MAX);

	if (!arguments || !directory)
		return fail_no_memory(err);
	if (!getcwd(directory, PATH_MAX))
		directory[0] = '\0';
	for (const struct step *step = job->first; step; step = step->next)
		TRY(append_step_arguments(job, arguments, step, err));
	for (const struct option_value *value = job->options.first; value; value = value->next)
		if (job_option_affects_result(value->spec) ||
		    (for_workers && is_worker_option(value->spec)))
			TRY(append_option_argument(arguments, value, err));
	if (for_workers)
		TRY(buffer_append(arguments,
				  &(struct job_argument){ .kind = JOB_ARGUMENT_OPTION,
							  .name = "store",
							  .value = job->store.path },
				  sizeof(struct job_argument), err));
	*spec = (struct job_spec){ .directory = directory,
				   .arguments = BUFFER_ITEMS(arguments, struct job_argument),
				   .argument_count =
					   (uint32_t)BUFFER_COUNT(arguments, struct job_argument) };
	return 0;
}

int job_serialize(struct sherd_job *job, struct job_spec *spec, struct sherd_error *err)
{
	return serialize_job(job, false, spec, err);
}

int job_serialize_for_workers(struct sherd_job *job, struct job_spec *spec, struct sherd_error *err)
{
	return serialize_job(job, true, spec, err);
}

static uint64_t checksum_string(const char *text, uint64_t seed)
{
	return checksum(text, strlen(text) + 1, seed);
}

uint64_t job_spec_checksum(const struct job_spec *spec, const char *output)
{
	uint64_t sum = checksum_string(output, 0);

	for (uint32_t i = 0; i < spec->argument_count; i++) {
		const struct job_argument *argument = &spec->arguments[i];

		sum = checksum_string(
			argument->value,
			checksum_string(argument->name, checksum_number(argument->kind, sum)));
	}
	return sum;
}

static int add_path_operand(struct sherd_job *job, const char *directory, const char *path,
			    struct sherd_error *err)
{
	char joined_path[PATH_MAX];

	TRY(fs_format_path(joined_path, err, "%s/%s", directory, path));
	return job_add_operand(job, path[0] == '/' ? path : joined_path, err);
}

/* A job spec from a store is untrusted, so it must not control where the job writes. */
static int add_option(struct sherd_job *job, const struct job_argument *argument, bool is_trusted,
		      struct sherd_error *err)
{
	const char *value = !strcmp(argument->name, "bad-records") ? "/dev/null" : argument->value;
	const struct option_spec *spec = find_job_option(argument->name);

	if (!is_trusted && spec && !job_option_affects_result(spec))
		return fail(err, "its job spec contains the disallowed option --%s",
			    argument->name);
	return job_set_option(job, argument->name,
			      argument->kind == JOB_ARGUMENT_FLAG ? nullptr : value, err);
}

int job_deserialize(struct sherd_job *job, const struct job_spec *spec, find_source_fn *find,
		    void *state, struct sherd_error *err)
{
	for (uint32_t i = 0; i < spec->argument_count; i++) {
		const struct job_argument *argument = &spec->arguments[i];
		char name[1 + DATASET_NAME_MAX + 1];

		if (argument->kind == JOB_ARGUMENT_DATASET && find)
			TRY(find(state, argument, name, err));
		if (argument->kind == JOB_ARGUMENT_STEP)
			TRY(job_add_step(job, argument->name, err));
		else if (argument->kind == JOB_ARGUMENT_PATH && find)
			TRY(add_path_operand(job, spec->directory, argument->value, err));
		else if (argument->kind == JOB_ARGUMENT_OPTION ||
			 argument->kind == JOB_ARGUMENT_FLAG)
			TRY(add_option(job, argument, !find, err));
		else
			TRY(job_add_operand(job,
					    argument->kind == JOB_ARGUMENT_DATASET && find
						    ? name
						    : argument->value,
					    err));
	}
	job->context.command_directory = spec->directory;
	return 0;
}
