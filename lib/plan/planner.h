/*
 * The physical planner. It lowers one logical node at a time, and stops at each stage boundary, so
 * that the next stage is planned from the results of the finished ones. It runs nothing itself:
 *
 *	while (planner_build_next_stage(planner, &stage, err) == 0 && stage)
 *		run `stage`, and fill in stage->result;
 *
 * Given the same results, every process of a job gets the same sequence of stages.
 */
#ifndef SHERD_PLAN_PLANNER_H
#define SHERD_PLAN_PLANNER_H

#include "plan/physical_plan.h"

struct execution_mode {
	bool has_checkpoints; /* Stages can be stored, for --resume or for other nodes. */
	bool is_staged;	      /* Shuffles and materializations go through the store. */
	bool is_distributed;  /* The tasks of a stage run concurrently, in other processes. */
	uint64_t max_broadcast_bytes; /* Largest right input that each task of a join may load. */

	const bool *selected_partitions; /* For a repair: the output partitions to compute. */
};

enum stage_kind {
	STAGE_SPOOL,	  /* Run the fragment into a temporary indexed source. */
	STAGE_STORE,	  /* Run the fragment into the store. */
	STAGE_BROADCAST,  /* Call `compute` once, and give its value to every process. */
	STAGE_BUILD,	  /* Load a join's right input, where the fragment is going to run. */
	STAGE_SUBPROCESS, /* Start the node's commands, where their output is going to be read. */
	STAGE_OUTPUT,	  /* Run the fragment into the job's output. Always the last stage. */
};

/* What a STAGE_STORE writes. */
enum stage_content {
	CONTENT_RECORDS,
	CONTENT_BYTES,	    /* Shuffle tuples or raw command output, which are not records. */
	CONTENT_FILE_INDEX, /* An index of input files, with a copy only of those read once. */
	CONTENT_COUNTS,	    /* Only the number of valid records in each partition. */
	CONTENT_BLOCKS,	    /* The input files as the blocks of the job's output dataset. */
};

struct stage_result {
	struct indexed_source *records; /* STAGE_SPOOL and STAGE_STORE. */
	struct dataset *dataset;	/* STAGE_STORE: the dataset that `records` belongs to. */
	uint32_t input_partition_count; /* STAGE_STORE: at the input of the last operator. */
	struct buffer *value;		/* STAGE_BROADCAST. */
	bool has_run;			/* STAGE_BUILD: false if left to other processes. */
	struct source *source;		/* STAGE_SUBPROCESS: nullptr if left to other processes. */
};

struct stage {
	enum stage_kind kind;
	struct plan_fragment *fragment;
	enum stage_content content;
	const struct physical_node *node; /* STAGE_BUILD and STAGE_SUBPROCESS. */
	index_fn *compute;		  /* STAGE_BROADCAST, with its argument. */
	void *compute_state;
	struct stage_result result;
};

struct planner;

/* `store` is needed only if mode->is_staged. The planner is allocated in the job's arena. */
int planner_new(struct planner **planner, struct logical_plan *plan,
		const struct execution_mode *mode, struct store *store, struct sherd_error *err);

/* Sets `*stage` to nullptr after the last stage. A stage is valid until the next call. */
int planner_build_next_stage(struct planner *planner, struct stage **stage,
			     struct sherd_error *err);

#endif
