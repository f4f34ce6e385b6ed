/*
 * The logical plan has a node for each step, with its options bound to the schema of its input and
 * the properties of its output derived. Building it reads no record and starts nothing, so usage
 * errors, --explain and the memory plan all come before any work.
 */
#ifndef SHERD_PLAN_LOGICAL_PLAN_H
#define SHERD_PLAN_LOGICAL_PLAN_H

#include "plan/fragment.h"
#include "plan/step.h"
#include "store/dataset.h"

/* A leaf of the plan: the job's input, or the right input of a join. */
struct plan_input {
	struct plan_fragment fragment;
	struct dataset *dataset; /* Set if all operands are datasets. */
	bool is_files;		 /* True if no operand is a dataset. */
	struct source **parts;	 /* One for each run of adjacent files or of adjacent datasets. */
	size_t part_count;
	size_t file_count;
	uint64_t block_size;	/* --block-size, or else that of its dataset. */
	struct buffer *lineage; /* The struct ancestor entries of its datasets. */
	struct plan_input *next;
};

enum output_kind { TO_FILE, TO_DIRECTORY, TO_DATASET };

/* The root of the plan: where the last step's records go. */
struct plan_output {
	enum output_kind kind;
	enum format format; /* Implied by the file's extension, or NO_FORMAT. */
	bool is_compressed;
};

enum shuffle_kind { SHUFFLE_NONE, SHUFFLE_REQUIRED, SHUFFLE_SAVED };

#define REASON_PARTITIONED "no shuffle: the input is already partitioned by the key"
#define REASON_NOT_PARTITIONED "shuffle: the input is not known to be partitioned by the key"
#define REASON_OTHER_PARTITIONER "shuffle: the input has another partitioner"
#define REASON_OTHER_COUNT "shuffle: the input has another partition count"

/* The result of step_type.derive_properties. */
struct derived_properties {
	struct properties output;
	enum shuffle_kind shuffle;
	const char *shuffle_reason; /* For --explain --verbose. */
	bool requires_index;	    /* The input must be materialized unless it is indexed. */
	unsigned memory_consumers;  /* Operators that each need an operator_memory_limit. */
};

struct logical_node {
	const struct step *step;
	struct worker_group *workers;
	struct logical_node *next; /* The consumer of this node's output, or nullptr. */
	uint64_t block_size;
	struct plan_input *right; /* Set if step_type.has_right_input. */

	/* Pushed down from the consumers. */
	const struct plan_output *sink; /* Set for the last node only. */
	uint64_t row_limit;  /* Maximum records that are read; UINT64_MAX if unlimited. */
	bool may_stop_early; /* A consumer may stop before the end of the output. */

	/* Set by binding. */
	const struct dialect *input_schema, *schema;
	void *state;		 /* The step's bound options and its operators. */
	bool has_runtime_schema; /* `schema` is provisional until the step's input has been read. */
	bool drops_header;	 /* The input's header does not reach the output. */
	bool labels_batches;	 /* Each batch names the subdirectory that it is written to. */

	struct properties input;
	struct derived_properties derived;
	bool materializes_input;
};

struct logical_plan {
	struct plan_input *inputs; /* The first step's input, then each right input in order. */
	struct plan_output output;
	struct logical_node *first, *last;
	bool reads_prefix; /* The steps may need only a prefix of the first input. */
};

/* Binds `steps` and derives their properties. `plan->inputs` and `plan->output` must be set. */
int logical_plan_build(struct logical_plan *plan, const struct step *steps,
		       struct worker_group *workers, struct sherd_error *err);

/* Binds the node again, for a consumer of a schema that was provisional. */
int node_bind(struct logical_node *node, const struct dialect *input_schema,
	      struct sherd_error *err);

/* Derives the node's properties from those of its input. */
int node_derive_properties(struct logical_node *node, struct properties input,
			   struct sherd_error *err);

/* Whether the fragment's records are still all those of the input datasets, in their order. */
static inline bool logical_plan_is_input_dataset(const struct logical_plan *plan,
						 const struct plan_fragment *fragment)
{
	return plan->inputs->dataset && fragment->properties.is_indexed &&
	       fragment->indexed == &plan->inputs->dataset->indexed;
}

/* The rest is for the implementations of steps. */

static inline struct worker *node_get_worker(const struct logical_node *node)
{
	return get_main_worker(node->workers);
}

static inline struct exec_context *node_get_context(const struct logical_node *node)
{
	return node_get_worker(node)->context;
}

static inline struct arena *node_get_arena(const struct logical_node *node)
{
	return &node_get_context(node)->arena;
}

/* Returns a zeroed struct that starts with a struct physical_operator, or nullptr. */
void *node_new_operator(const struct logical_node *node, size_t size,
			const struct operator_type *type);

/* Returns an empty column reader for the node's input. */
struct column_reader node_make_column_reader(const struct logical_node *node);

/* Returns the format to build: that of --to, else of the output file, else of the input. */
enum format node_get_output_format(const struct logical_node *node);

/* Returns -n, or else the input's partition count, which may be PARTITIONS_UNKNOWN. */
uint32_t node_get_requested_partitions(const struct logical_node *node);

/* Whether all records with the same `key` are in one partition. */
bool is_partitioned_by(const struct properties *properties, const struct dialect *schema,
		       const struct key *key, struct arena *arena);

/* Ready-made values for step_type.derive_properties, from the weakest claim to the strongest. */

/* Each output record is in the partition of the input record that it came from. */
int preserve_partitions(struct logical_node *node, struct sherd_error *err);
/* The output is also a subsequence of the input, so it keeps partitioning and ordering. */
int preserve_placement(struct logical_node *node, struct sherd_error *err);
/* The output is the input. */
int preserve_input(struct logical_node *node, struct sherd_error *err);

#endif
