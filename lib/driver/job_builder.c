/* Builds a job from steps, operands and options, for the API and for a deserialized job. */
#include <stdlib.h>

#include "driver/job.h"
#include "operator/registry.h"

constexpr int STEPS_MAX = 64;

struct sherd_job *job_new(void)
{
	return calloc(1, sizeof(struct sherd_job));
}

void job_free(struct sherd_job *job)
{
	if (job)
		arena_release(&job->arena);
	free(job);
}

int job_add_step(struct sherd_job *job, const char *name, struct sherd_error *err)
{
	struct step *step = arena_alloc(&job->arena, 1, sizeof *step);
	struct buffer *operands = arena_alloc_buffer(&job->arena);
	size_t count = 0;

	if (!step || !operands)
		return fail_no_memory(err);
	step->type = find_step_type(name);
	if (!step->type)
		return fail_usage(err, "there is no step called \"%s\"", name);
	for (const struct step *previous = job->first; previous; previous = previous->next)
		if (++count == STEPS_MAX)
			return fail_usage(err, "a job may have at most %d steps", STEPS_MAX);
	*(job->last ? &job->last->next : &job->first) = step;
	job->last = step;
	job->operands = operands;
	return 0;
}

int job_add_operand(struct sherd_job *job, const char *operand, struct sherd_error *err)
{
	const char *copy = arena_copy_string(&job->arena, slice_from_string(operand));

	if (!job->last)
		return fail_usage(err, "an input must follow a step");
	if (!copy)
		return fail_no_memory(err);
	TRY(buffer_append(job->operands, &copy, sizeof copy, err));
	job->last->operands = BUFFER_ITEMS(job->operands, const char *);
	job->last->operand_count++;
	return 0;
}

int job_set_option(struct sherd_job *job, const char *option, const char *value,
		   struct sherd_error *err)
{
	const struct option_spec *spec = find_job_option(option);

	if (spec)
		return option_list_add(&job->options, spec, value, &job->arena, err);
	spec = job->last ? find_option_spec(job->last->type->options, option) : nullptr;
	/* The option of another step gives a more specific message. */
	for (size_t i = 0; !spec && get_step_type(i); i++)
		spec = find_option_spec(get_step_type(i)->options, option);
	if (!spec)
		return fail_usage(err, "there is no option --%s", option);
	if (!job->last)
		return fail_usage(err, "%s must follow a command", format_option(spec).text);
	return step_add_option(job->last, spec, value, &job->arena, err);
}
