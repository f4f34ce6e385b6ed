/* A job's request and the state of its run, and the functions that the driver's files share. */
#ifndef SHERD_DRIVER_JOB_H
#define SHERD_DRIVER_JOB_H

#include "connector/sink.h"
#include "driver/job_options.h"
#include "driver/slurm/plan_file.h"
#include "driver/slurm/worker_protocol.h"
#include "plan/planner.h"
#include "store/checkpoint_file.h"
#include "store/dataset_writer.h"

constexpr size_t BLOCK_BYTES_DEFAULT = 128 * MIB;

/* Facts about all of a job's inputs together. */
struct input_summary {
	struct buffer *datasets; /* A struct job_argument for each input dataset. */
	bool has_stream;  /* An input cannot be read again, which prevents resume and repair. */
	bool has_pipe;	  /* The size of an input is unknown. */
	bool has_decoder; /* An input is compressed or transcoded. */
};

struct output {
	enum output_kind kind;
	const char *path; /* Or the dataset's name. nullptr for standard output. */
	enum codec codec;
	enum format format; /* Implied by the file's extension, or NO_FORMAT. */
	bool overwrite;
	bool replaces_input; /* The last step runs a command, and the file is one of the inputs. */
	bool has_new_files;  /* The dataset has data files that this job wrote. */
	bool is_committed;
};

/* State for --resume and for repair. */
struct recovery {
	struct fingerprint fingerprint;
	struct checkpoint_file
		*checkpoint_file; /* Has the job's seeds. See job_has_checkpoint(). */
	bool replaces_dataset;
	bool has_found_checkpoint;
	const struct manifest *repair_manifest; /* The damaged dataset that is being recomputed. */
	/* lost_segments[i] is true if segment i of repair_manifest must be recomputed. Length:
	 * max(segment_count, BLOCKS_MAX). */
	const bool *lost_segments;
};

/* A stage that has been written to the store, or is the next to be. */
struct stored_stage {
	struct checkpoint_file *checkpoint_file; /* Points to `own`, or to the job's. */
	struct checkpoint_file own;
	bool is_next;	/* Its checkpoint is open, but it has not run. */
	bool is_result; /* Its files belong to the output dataset. */
	bool has_broadcast_dialect;
	struct stored_stage *previous;
};

struct stage_history {
	struct execution_mode mode;
	struct stored_stage *latest;
	uint64_t count;	      /* Stored stages so far, which is also the id of the next. */
	uint64_t fingerprint; /* Checksum of all that the next stage depends on. Names its
				 checkpoint. */
};

/* Zeroed unless the job runs on Slurm. */
struct slurm_state {
	struct plan_file *plan_file;

	/* In the coordinator. */
	struct task_scheduler *scheduler; /* Set while the job has nodes. */
	const char *scratch_store;	  /* A temporary store, if the job names no dataset. */
	struct channel *cleanup_process;  /* Removes scratch_store if the coordinator dies. */

	/* In a worker. */
	const struct task_request *task_request;
	sherd_note_fn *task_note;
	bool is_task_finished;
};

/* Where a stage on Slurm writes: to the store if `writer` is set, else to a directory. */
struct destination {
	const struct writer_config *writer;
	const struct sink_config *sink;
	struct output_committer *directory;
};

struct sherd_job {
	/* The request. */
	struct arena arena; /* Outlives the run, unlike context.arena. */
	struct option_list options;
	struct step *first, *last;
	struct buffer *operands; /* Those of the last step. */
	bool has_run;
	bool has_functions; /* It has callbacks or memory inputs, so no other process can run it. */

	/* The run. */
	struct exec_context context;
	struct worker_group *workers;
	struct store store;
	struct lease lease;
	struct logical_plan plan;
	size_t plan_bytes; /* Arena memory that binding the plan took. */
	struct input_summary input_summary;
	struct output output;
	struct dataset_writer *writer; /* That of the latest stored stage. */
	struct reject_writer *reject_writer;
	struct recovery recovery;
	struct stage_history stages;
	struct slurm_state slurm;
};

static inline bool is_dataset(const char *operand)
{
	return operand[0] == '@';
}

static inline bool job_has_option(const struct sherd_job *job, enum job_option option)
{
	return has_option(&job->options, &job_options[option]);
}

/* Whether other hosts may access `path`, and so need this host's writes to be synced. */
static inline bool is_on_shared_file_system(const char *path)
{
	struct sherd_error ignored;

	return mount_is_local(path, &ignored) <= 0;
}

static inline bool job_is_repeatable(const struct sherd_job *job)
{
	return !job->input_summary.has_stream && !job->has_functions;
}

static inline bool job_has_checkpoint(const struct sherd_job *job)
{
	return job->output.kind == TO_DATASET && job_is_repeatable(job) &&
	       !job->recovery.repair_manifest;
}

/* job_builder.c: these implement the sherd_job_* functions of the same meaning. */
struct sherd_job *job_new(void);
void job_free(struct sherd_job *job);
int job_add_step(struct sherd_job *job, const char *name, struct sherd_error *err);
int job_add_operand(struct sherd_job *job, const char *operand, struct sherd_error *err);
int job_set_option(struct sherd_job *job, const char *option, const char *value,
		   struct sherd_error *err);

/* run.c */
int job_run(struct sherd_job *job, struct sherd_error *err);
int job_explain(struct sherd_job *job, bool is_verbose, const char **text, struct sherd_error *err);
/* Initializes context.budget from --memory and -j. */
void job_init_budget(struct sherd_job *job);
/* Opens the store on first use, so that a job without datasets never accesses it. */
int job_open_store(struct sherd_job *job, struct sherd_error *err);

/* inputs.c: opens plan.inputs, and reads enough of each to detect its dialect. */
int job_open_inputs(struct sherd_job *job, struct sherd_error *err);

/* input_validation.c */
/* Call before the inputs are opened. */
int job_validate_operands(const struct sherd_job *job, struct sherd_error *err);
/* Call after the inputs are opened. */
int job_validate_input_options(const struct sherd_job *job, struct sherd_error *err);

/* output.c */
/* Fills in job->output from -o and --compress. */
int job_choose_output(struct sherd_job *job, struct sherd_error *err);
/* Fails if the result of the bound plan cannot be written to the output. */
int job_check_output(struct sherd_job *job, struct sherd_error *err);
/* Fails if --bad-records names the file at `path`. */
int job_check_reject_path(const struct sherd_job *job, const char *path, struct sherd_error *err);
/* job_store_fragment(), for the data files of the output dataset. */
int job_store_result(struct sherd_job *job, struct plan_fragment *fragment,
		     struct writer_config config, const struct checkpoint **checkpoint,
		     struct sherd_error *err);
/* Runs the last stage, and commits the output. */
int job_write_output(struct sherd_job *job, struct plan_fragment *fragment,
		     struct sherd_error *err);

/* resume.c */
/* Returns 1 if --resume finds that the output is already up to date. */
int job_compute_fingerprint(struct sherd_job *job, struct sherd_error *err);
/* Opens the job's checkpoint, and gives a seed to each random step that has none. */
int job_start_or_resume(struct sherd_job *job, struct sherd_error *err);
/* Loads the checkpoint with that fingerprint if --resume was given, and otherwise removes it. */
int job_open_checkpoint(struct sherd_job *job, struct checkpoint_file *checkpoint_file,
			uint64_t stage_fingerprint, struct sherd_error *err);
/* Whether the inputs are large enough to justify storing the job's shuffles. */
bool job_is_large(const struct sherd_job *job);

/* stage_runner.c */
struct execution_mode job_choose_execution_mode(const struct sherd_job *job);
/* Call once, before the first stage. */
void job_init_stages(struct sherd_job *job);
/* Fills in stage->result, unless it sets slurm.is_task_finished. */
int job_run_stage(struct sherd_job *job, struct stage *stage, struct sherd_error *err);
/* Has `fragment` run into the store, unless an earlier run has, and returns its checkpoint. */
int job_store_fragment(struct sherd_job *job, struct plan_fragment *fragment,
		       struct writer_config config, const struct checkpoint **out,
		       struct sherd_error *err);

/* slurm/broadcast.c: the coordinator sends the value, and a worker overwrites its own with it. */
int job_broadcast(struct sherd_job *job, struct buffer *bytes, struct sherd_error *err);
int job_broadcast_dialect(struct sherd_job *job, struct dialect *dialect, struct sherd_error *err);
int job_broadcast_checkpoint(struct sherd_job *job, struct checkpoint *checkpoint,
			     struct sherd_error *err);
/* Appends the values broadcast so far to the plan file, and returns the file's path. */
int job_publish_plan(struct sherd_job *job, const struct job_spec *spec, char path[PATH_MAX],
		     struct sherd_error *err);

/* memory_planner.c */
/* Sets a provisional operator_memory_limit. Call before job_open_inputs(). */
void job_plan_input_memory(struct sherd_job *job);
/* Fails if plan_bytes is too large for --memory. Otherwise returns `status`. */
int job_check_plan_size(const struct sherd_job *job, int status, struct sherd_error *err);
/* Sets the final memory limits and thread count. Call after the logical plan is built. */
int job_plan_memory(struct sherd_job *job, struct sherd_error *err);
/* Reports that partition and file tables of `bytes` do not fit in --memory. */
int fail_table_memory(const struct sherd_job *job, size_t bytes, struct sherd_error *err);

/* progress_estimate.c: returns 0 if the total is unknown. */
uint64_t job_estimate_progress_bytes(const struct sherd_job *job);

/* slurm/coordinator.c: runs the latest stage as tasks, and merges their results into `merged`. */
int job_submit_stage(struct sherd_job *job, struct plan_fragment *fragment,
		     const struct destination *to, struct checkpoint *merged,
		     struct sherd_error *err);

/* slurm/task.c */
/* In a worker: sets up --bad-records before the first stage. */
int job_prepare_task(struct sherd_job *job, struct sherd_error *err);
/* In a worker: runs the requested split, writes its result file, and sets slurm.is_task_finished.
 */
int job_run_task(struct sherd_job *job, struct plan_fragment *fragment,
		 const struct destination *to, struct checkpoint *result, struct sherd_error *err);
/* Runs the fragment, or the split that it is restricted to, into the store in this process. */
int job_write_fragment(struct sherd_job *job, struct plan_fragment *fragment,
		       const struct writer_config *config, struct sherd_error *err);

/* cleanup.c */
/* Removes checkpoints and intermediate files. Call after the commit. */
void job_remove_checkpoints(struct sherd_job *job);
/* Ends the Slurm allocation, if there is one. */
void job_release_nodes(struct sherd_job *job);
/* Removes what a job on Slurm has left in the store. Call however the job ends. */
void job_clean_up_cluster(struct sherd_job *job);

/* job_spec.c */
/* Writes to `name` the current "@name" of the dataset that `argument` identifies. */
typedef int find_source_fn(void *state, const struct job_argument *argument, char *name,
			   struct sherd_error *err);
int job_serialize(struct sherd_job *job, struct job_spec *spec, struct sherd_error *err);
int job_serialize_for_workers(struct sherd_job *job, struct job_spec *spec,
			      struct sherd_error *err);
uint64_t job_spec_checksum(const struct job_spec *spec, const char *output);
/* Adds the steps and options of `spec`. Without `find`, it is a coordinator's, and is trusted. */
int job_deserialize(struct sherd_job *job, const struct job_spec *spec, find_source_fn *find,
		    void *state, struct sherd_error *err);

#endif
