/* The list of all step types. */
#ifndef SHERD_OPERATOR_REGISTRY_H
#define SHERD_OPERATOR_REGISTRY_H

#include "plan/step.h"

/* One line for each step, in the order of --help. X(name) refers to the variable name_step. */
#define FOR_EACH_STEP(X) \
	X(ingest) \
	X(split) \
	X(coalesce) \
	X(map) \
	X(filter) \
	X(select) \
	X(explode) \
	X(sample) \
	X(repartition) \
	X(group) \
	X(reduce) \
	X(sort) \
	X(shuffle) \
	X(distinct) \
	X(join) \
	X(cat) \
	X(head) \
	X(count) \
	X(lookup)

#define DECLARE_STEP(name) extern const struct step_type name##_step;
FOR_EACH_STEP(DECLARE_STEP)

/* The types that map, repartition and sort get when a program gives them a callback. */
extern const struct step_type map_udf_step, repartition_udf_step, sort_udf_step;

/* Each returns nullptr if there is no such step. */
const struct step_type *get_step_type(size_t index);
const struct step_type *find_step_type(const char *name);

#endif
