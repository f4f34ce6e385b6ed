/* The functions of sherd.h that describe the steps and their options. */
#include "driver/job_options.h"
#include "operator/registry.h"

const struct sherd_step_info *sherd_step_info_at(size_t index)
{
	return get_step_type(index) ? &get_step_type(index)->info : nullptr;
}

const struct sherd_option_info *sherd_option_info_at(const char *step, size_t index)
{
	const struct step_type *type = step ? find_step_type(step) : nullptr;

	if (!step)
		return index < JOB_OPTION_COUNT ? &job_options[index].info : nullptr;
	for (size_t i = 0; type && type->options && type->options[i]; i++)
		if (i == index)
			return &type->options[i]->info;
	return nullptr;
}

/* Returns true if a step before index `step_index` has an option called `name`. */
static bool is_listed_earlier(size_t step_index, const char *name)
{
	while (step_index--)
		if (find_option_spec(get_step_type(step_index)->options, name))
			return true;
	return false;
}

static const struct sherd_option_info *get_distinct_option(size_t index)
{
	const struct step_type *type;

	for (size_t s = 0; (type = get_step_type(s)); s++)
		for (size_t i = 0; type->options && type->options[i]; i++)
			if (!is_listed_earlier(s, type->options[i]->info.name) && !index--)
				return &type->options[i]->info;
	return sherd_option_info_at(nullptr, index);
}

bool sherd_option_at(size_t index, struct sherd_option *option)
{
	const struct sherd_option_info *info = get_distinct_option(index);

	if (info)
		*option = (struct sherd_option){ .name = info->name,
						 .letter = info->letter,
						 .takes_value = info->value_name != nullptr };
	return info != nullptr;
}
