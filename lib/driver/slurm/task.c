/* Runs a pipeline in this process. A Slurm worker runs one split and writes a task result file. */
#include "connector/text/text_splits.h"
#include "driver/job.h"
#include "io/output_committer.h"

int job_write_fragment(struct sherd_job *job, struct plan_fragment *fragment,
		       const struct writer_config *config, struct sherd_error *err)
{
	struct manifest manifest_template = { .dialect = *fragment->schema,
					      .layout = fragment->properties.placement,
					      .block_size = config->block_size };
	struct exec_context *context = &job->context;
	write_rejects_fn *write_rejects = context->write_rejects;
	int rc;

	/* A subprocess source resumes by skipping partitions, not tasks. */
	fragment->pipeline.skipped_task_count =
		fragment->reads_subprocess
			? 0
			: config->checkpoint_file->checkpoint.finished_task_count;
	TRY(dataset_writer_new(&job->writer, config, context, err));
	/*
	 * A preparatory pass defers syntax errors, because an earlier record may also be invalid.
	 */
	context->defers_syntax_errors =
		config->references_input || (config->is_count_only && !write_rejects);
	context->write_rejects = config->is_count_only ? ignore_bad_records : write_rejects;
	rc = dataset_writer_run(job->writer, &fragment->pipeline, &manifest_template, job->workers,
				err);
	context->defers_syntax_errors = false;
	context->write_rejects = write_rejects;
	config->checkpoint_file->checkpoint.bad_record_count =
		atomic_exchange(&context->deferred_error_count, 0);
	return rc;
}

/*
 * Restricts `manifest` to the blocks of `split`. Every record starts in those blocks, but the last
 * record may extend into later ones.
 */
static int trim_to_blocks(struct manifest *manifest, const struct input_split *split,
			  struct arena *arena, struct sherd_error *err)
{
	uint64_t size = manifest->block_size, first = split->from / size;
	uint32_t count = (uint32_t)(divide_round_up(split->to, size) - first);
	struct block *blocks = arena_alloc(arena, count, sizeof *blocks);
	struct partition_stats *partitions = arena_alloc(arena, count, sizeof *partitions);

	if (!blocks || !partitions)
		return fail_no_memory(err);
	for (uint64_t i = 0, index = first; i < count; i++, index++) {
		blocks[i] = index < manifest->block_count
				    ? manifest->blocks[index]
				    : (struct block){ .first_record = NO_RECORD };
		blocks[i].bytes = MIN(size, split->to - index * size);
		partitions[i] = index < manifest->partition_count ? manifest->partitions[index]
								  : (struct partition_stats){};
	}
	manifest->blocks = blocks;
	manifest->partitions = partitions;
	manifest->block_count = manifest->partition_count = count;
	return 0;
}

/*
 * Drops leading and trailing empty partitions, which would dominate the results of thousands of
 * tasks.
 */
static void trim_to_partitions(struct checkpoint *result)
{
	struct manifest *manifest = &result->manifest;
	uint32_t first = 0;

	while (first < manifest->segment_count && !manifest->segments[first].record_count)
		first++;
	for (uint32_t i = 0; i < manifest->file_count; i++)
		data_file_shift(&manifest->files[i], -first);
	manifest->segments = first ? manifest->segments + first : manifest->segments;
	manifest->segment_count -= first;
	manifest->partitions += manifest->segment_count ? first : 0;
	manifest->partition_count = MAX(manifest->segment_count, 1);
	result->task.first_partition = first;
}

static int run_into_store(struct sherd_job *job, struct plan_fragment *fragment,
			  const struct writer_config *config, struct sherd_error *err)
{
	const struct task_request *request = job->slurm.task_request;
	struct checkpoint *result = &config->checkpoint_file->checkpoint;

	TRY(job_write_fragment(job, fragment, config, err));
	if (!config->stores_input_blocks) {
		result->task.is_dialect_undecided =
			fragment->reads_subprocess &&
			text_scan_is_undecided(fragment->pipeline.source);
		trim_to_partitions(result);
		return 0;
	}
	if (!request->split.to)
		return 0;
	text_scan_get_boundaries(fragment->pipeline.source, &result->task.first_record_offset,
				 &result->task.end_boundary);
	return trim_to_blocks(&result->manifest, &request->split, &job->context.arena, err);
}

static int run_into_directory(struct sherd_job *job, struct plan_fragment *fragment,
			      struct sink_config config, struct checkpoint *result,
			      struct sherd_error *err)
{
	struct partition_stats *empty_stats =
		arena_alloc(&job->context.arena, 1, sizeof *empty_stats);
	const struct task_request *request = job->slurm.task_request;
	struct buffer *states = arena_alloc_buffer(&job->context.arena);
	char path[PATH_MAX];
	struct physical_operator *sink;

	if (!states || !empty_stats)
		return fail_no_memory(err);
	TRY(output_committer_get_task_path(path, config.path, request->attempt, err));
	config.path = path;
	config.is_task_output = true;
	config.should_sync = config.overwrite || is_on_shared_file_system(path);
	config.first_partition = config.is_split_by_label ? 0 : request->split.first;
	config.end_partition = config.is_split_by_label ? 0 : request->split.end;
	TRY(directory_sink_new(&sink, &config, get_main_worker(job->workers), err));
	pipeline_append(&fragment->pipeline, sink);
	TRY(pipeline_run(&fragment->pipeline, job->workers, err));
	TRY(pipeline_save_state(&fragment->pipeline, sink, states, err));
	*result = make_dialect_checkpoint(fragment->schema, empty_stats);
	result->operator_states = BUFFER_ITEMS(states, struct operator_state);
	result->operator_count = (uint32_t)BUFFER_COUNT(states, struct operator_state);
	return 0;
}

static int open_reject_file(struct sherd_job *job, struct sherd_error *err)
{
	char *path = arena_alloc(&job->context.arena, 1, PATH_MAX);

	if (!path)
		return fail_no_memory(err);
	TRY(cluster_file_path(path, &job->store, job->lease.writer_id,
			      job->slurm.task_request->attempt, "aside", err));
	/* reject_writer_open() replaces this file, and so keeps its mode. */
	TRY(create_small_file(path, slice_from_string(""), CHECKPOINT_FILE_MODE, false, err));
	return reject_writer_open(&job->reject_writer, path, &job->context, err);
}

int job_prepare_task(struct sherd_job *job, struct sherd_error *err)
{
	const struct input_split *split = &job->slurm.task_request->split;

	if (!job_has_option(job, OPT_BAD_RECORDS))
		return 0;
	/*
	 * Every task reads a join's whole right input during planning. Only the first task writes
	 * the rejected records.
	 */
	job->context.write_rejects = ignore_bad_records;
	return split->first || split->from ? 0 : open_reject_file(job, err);
}

int job_run_task(struct sherd_job *job, struct plan_fragment *fragment,
		 const struct destination *destination, struct checkpoint *result,
		 struct sherd_error *err)
{
	const struct task_request *request = job->slurm.task_request;
	struct buffer *bytes = arena_alloc_buffer(&job->context.arena);
	char path[PATH_MAX];
	uint64_t rejected_count = 0;

	if (!bytes)
		return fail_no_memory(err);
	job->context.note = job->slurm.task_note;
	if (job_has_option(job, OPT_BAD_RECORDS) && !job->reject_writer)
		TRY(open_reject_file(job, err));
	TRY(pipeline_restrict_to_split(&fragment->pipeline,
				       request->is_split ? &request->split : nullptr, job->workers,
				       err));
	TRY(destination->writer
		    ? run_into_store(job, fragment, destination->writer, err)
		    : run_into_directory(job, fragment, *destination->sink, result, err));
	if (job->reject_writer)
		TRY(reject_writer_commit(job->reject_writer, &rejected_count, err));
	result->bad_record_count += rejected_count;
	result->task.empty_row_count = job->context.empty_row_count;
	TRY(checkpoint_encode(bytes, &job->store.id, result, err));
	TRY(cluster_file_path(path, &job->store, job->lease.writer_id, request->attempt, "done",
			      err));
	TRY(create_small_file(path, buffer_slice(bytes), CHECKPOINT_FILE_MODE, false, err));
	if (job->writer)
		dataset_writer_keep_files(job->writer);
	job->slurm.is_task_finished = true;
	return 0;
}
