/* Looks up step types by index and by name. */
#include "operator/registry.h"

#define STEP_ADDRESS(name) &name##_step,
static const struct step_type *const step_types[] = { FOR_EACH_STEP(STEP_ADDRESS) };

const struct step_type *get_step_type(size_t index)
{
	return index < COUNT_OF(step_types) ? step_types[index] : nullptr;
}

const struct step_type *find_step_type(const char *name)
{
	for (size_t i = 0; i < COUNT_OF(step_types); i++)
		if (!strcmp(step_types[i]->info.name, name))
			return step_types[i];
	return nullptr;
}
