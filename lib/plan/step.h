/* A step as the user wrote it, and the interface that each type of step implements. */
#ifndef SHERD_PLAN_STEP_H
#define SHERD_PLAN_STEP_H

#include "base/posix_file.h"
#include "exchange/key_partitioner.h"
#include "exchange/merge_sort.h"
#include "plan/option.h"

/* Callbacks that the calling program gave to a step. Each `call` may be nullptr. */
struct step_functions {
	struct {
		sherd_map_fn *call;
		void *state;
	} map;
	struct {
		sherd_partitioner_fn *call;
		void *state;
	} partitioner;
	struct key_function key;
	struct comparator comparator;
};

/* An operand that the calling program gave as bytes. */
struct memory_input {
	struct file file;
	const char *path;
	struct memory_input *next;
};

struct step {
	const struct step_type *type;
	struct option_list options;
	const char **operands;
	size_t operand_count;
	struct memory_input *memory_inputs;
	struct step_functions functions;
	struct step *next;
};

constexpr int PARTITION_BOUND_BYTES = 32; /* Size of one partition in a table of bounds. */

/* Inputs to the memory planner and to the progress estimate. Zero suits most steps. */
struct step_costs {
	unsigned bytes_per_partition; /* Size of the step's own per-partition tables. */
	bool stores_output;	      /* Its output may be stored even if more steps follow. */
	unsigned reduction_factor;    /* Estimated input records for each output record. */
	bool is_streaming;	      /* Its exchange is bypassed while its state fits in memory. */
	unsigned stored_passes;	      /* Passes over the records if its exchange is stored. */
};

struct logical_node;
struct physical_plan;

struct step_type {
	struct sherd_step_info info;
	/* Each list is made by OPTION_SPECS(), or is nullptr. */
	const struct option_spec *const *options;
	const struct option_spec *const *required_options;     /* At least one must be given. */
	const struct option_spec *const *exclusive_options[2]; /* At most one of each list. */

	bool changes_schema;	 /* Its output does not have the fields of its input. */
	bool is_blocking;	 /* It reads all of its input before it emits a record. */
	bool is_record_filter;	 /* It only drops records, by their own content. */
	bool has_right_input;	 /* Its last operand is a second input. */
	bool has_value_operands; /* Its operands are one dataset followed by values. */
	bool stores_input;	 /* As the only step, it stores its input files as blocks. */
	struct step_costs costs;

	/* Optional: whether the step needs --seed. The driver generates one if none was given. */
	bool (*is_random)(const struct step *step);
	/* Optional: returns true if the step may need only a prefix of its input, and sets
	 * `*row_limit` if it knows the length of that prefix. */
	bool (*get_row_limit)(const struct step *step, uint64_t *row_limit);

	/* Optional: resolves options against node->input_schema. Sets node->state, and
	 * node->schema if the output's differs from the input's. */
	int (*bind)(struct logical_node *node, struct sherd_error *err);
	/* Optional: fills in node->derived from node->input. It starts zeroed, which means unknown.
	 * Called with estimates and again with run-time values, so it must be repeatable. */
	int (*derive_properties)(struct logical_node *node, struct sherd_error *err);
	/* Adds operators and exchanges to `plan`. Called once, and must not read any record. */
	int (*lower)(struct logical_node *node, struct physical_plan *plan,
		     struct sherd_error *err);
};

/* Headings under which --help lists the steps. */
#define GROUP_PARTITIONS "Blocks and partitions"
#define GROUP_NARROW "Narrow steps"
#define GROUP_SHUFFLE "Shuffle steps"
#define GROUP_READING "Reading"

/* Options that several steps share. */
extern const struct option_spec key_option, partitions_option, seed_option, to_option;

/* Returns the option of that name in `specs`, or nullptr. */
const struct option_spec *find_option_spec(const struct option_spec *const *specs,
					   const char *name);

/* Parses a value and adds it to the step. Fails if the step does not take the option. */
int step_add_option(struct step *step, const struct option_spec *spec, const char *text,
		    struct arena *arena, struct sherd_error *err);

/* Fails if a required option is missing, or if exclusive options are combined. */
int step_validate_options(const struct step *step, struct sherd_error *err);

/* Returns the step's operands and options, quoted for a shell, or nullptr if out of memory. */
const char *step_format_arguments(const struct step *step, struct arena *arena);

/* Returns the step's -k, or the callback that replaces it. */
static inline struct key_source step_get_key(const struct step *step)
{
	return (struct key_source){ .text = get_option_string(&step->options, &key_option),
				    .function = step->functions.key };
}

/* Returns the shell command that the step runs, or nullptr. */
const char *find_step_command(const struct step *step);

/* For step_type.is_random. */
bool is_always_random(const struct step *step);

#endif
