/* Chooses, validates, writes and commits a job's output: a file, a directory or a dataset. */
#include <inttypes.h>

#include "driver/job.h"
#include "io/file_extension.h"
#include "io/output_committer.h"
#include "operator/registry.h"
#include "store/commit.h"
#include "store/dataset_writer.h"

constexpr int LINEAGE_MAX = 1000;

static int choose_codec(struct sherd_job *job, struct sherd_error *err)
{
	struct output *output = &job->output;
	enum codec requested_codec = (enum codec)get_option_uint64(
		&job->options, &job_options[OPT_COMPRESS], CODEC_NONE);
	struct slice path =
		slice_from_string(output->kind == TO_FILE && output->path ? output->path : "");
	enum codec extension_codec = codec_from_path(&path);

	output->format = format_from_path(path);
	output->codec = requested_codec ? requested_codec : extension_codec;
	if (has_binary_extension(path))
		return fail_usage(err, "%s: sherd writes text, as it is or in .gz, .zst or .lz4",
				  output->path);
	if (has_extension(path, JSON_EXTENSION))
		return fail_usage(err,
				  "%s: sherd writes JSON Lines, not one JSON value (use the "
				  "extension .jsonl)",
				  output->path);
	if (output->kind == TO_FILE && output->path && extension_codec != output->codec &&
	    strncmp(output->path, "/dev/", 5) != 0)
		return fail_usage(err, "--compress conflicts with the extension of %s",
				  output->path);
	if (output->kind == TO_DATASET && requested_codec && requested_codec != CODEC_LZ4)
		return fail_usage(err, "a dataset takes only --compress lz4");
	return 0;
}

int job_check_reject_path(const struct sherd_job *job, const char *path, struct sherd_error *err)
{
	const char *reject_path = get_option_string(&job->options, &job_options[OPT_BAD_RECORDS]);

	if (reject_path && fs_is_same_file(reject_path, path))
		return fail_usage(
			err, "--bad-records needs a separate file, but the job reads or writes %s",
			reject_path);
	return 0;
}

int job_choose_output(struct sherd_job *job, struct sherd_error *err)
{
	const char *path = get_option_string(&job->options, &job_options[OPT_OUTPUT]);
	struct output *output = &job->output;
	struct stat status;

	*output = (struct output){ .kind = TO_FILE,
				   .path = path && strcmp(path, "-") != 0 ? path : nullptr,
				   .overwrite = job_has_option(job, OPT_OVERWRITE) };
	if (path && path[0] == '@') {
		output->kind = TO_DATASET;
		TRY(store_check_name(++output->path, err));
	} else if (output->path &&
		   (path[strlen(path) - 1] == '/' ||
		    (fs_exists(path, &status, err) > 0 && S_ISDIR(status.st_mode)))) {
		output->kind = TO_DIRECTORY;
	}
	if (job->last->type->stores_input && output->kind != TO_DATASET)
		return fail_usage(err, "ingest needs -o @name");
	if (output->kind == TO_FILE)
		TRY(job_check_reject_path(job, output->path ? output->path : "/dev/stdout", err));
	return choose_codec(job, err);
}

int job_check_output(struct sherd_job *job, struct sherd_error *err)
{
	const struct output *output = &job->output;
	const struct logical_node *last = job->plan.last;
	uint32_t partition_count = last->derived.output.partition_count;

	if (output->format != NO_FORMAT && output->format != last->schema->format)
		return fail_usage(err, "%s would hold %s, not %s (select converts records)",
				  output->path, get_format_name(last->schema->format),
				  get_format_name(output->format));
	if (output->replaces_input && last->drops_header &&
	    job->plan.inputs->fragment.schema->header.size)
		return fail_usage(
			err, "%s: replacing it would delete its header (specify --pass-header)",
			output->path);
	if (output->kind == TO_FILE)
		return 0;
	if (partition_count > PARTITIONS_MAX && partition_count != PARTITIONS_UNKNOWN)
		return fail_too_many_partitions(err);
	if (output->kind == TO_DIRECTORY)
		return output_committer_check(output->path, output->overwrite, err);
	TRY(job_open_store(job, err));
	return store_check_name_available(&job->store, output->path, output->overwrite, err);
}

int job_store_result(struct sherd_job *job, struct plan_fragment *fragment,
		     struct writer_config config, const struct checkpoint **checkpoint,
		     struct sherd_error *err)
{
	config.is_compressed = !config.stores_input_blocks || job->output.codec;
	config.selected_segments = job->recovery.lost_segments;
	fragment->pipeline.is_partial |= job->recovery.repair_manifest != nullptr;
	job->output.has_new_files = true;
	return job_store_fragment(job, fragment, config, checkpoint, err);
}

static int build_lineage(struct sherd_job *job, struct manifest *manifest, struct sherd_error *err)
{
	struct buffer *lineage = job->plan.inputs->lineage;
	size_t count;

	for (const struct plan_input *right = job->plan.inputs->next; right; right = right->next)
		TRY(buffer_append(lineage, right->lineage->data, right->lineage->size, err));
	for (const struct logical_node *node = job->plan.first; node; node = node->next) {
		const struct step *step = node->step;
		struct ancestor ancestor = {
			.step = step->type->info.name,
			.arguments = step_format_arguments(step, &job->context.arena),
			.is_shuffled = node->derived.shuffle == SHUFFLE_REQUIRED
		};

		/* In the lineage, an input operand marks the first step of a job, so record "-" for
		 * standard input. */
		if (ancestor.arguments && step == job->first &&
		    step->operand_count == step->type->has_right_input)
			ancestor.arguments =
				arena_printf(&job->context.arena, "-%s%s",
					     *ancestor.arguments ? " " : "", ancestor.arguments);
		if (!ancestor.arguments)
			return fail_no_memory(err);
		TRY(buffer_append(lineage, &ancestor, sizeof ancestor, err));
	}
	/* Each self-join doubles the lineage, so keep only the last LINEAGE_MAX entries. */
	count = BUFFER_COUNT(lineage, struct ancestor);
	manifest->lineage_count = (uint32_t)MIN(count, LINEAGE_MAX);
	manifest->lineage =
		BUFFER_ITEMS(lineage, struct ancestor) + count - manifest->lineage_count;
	return 0;
}

static int commit_rejected_records(struct sherd_job *job, struct sherd_error *err)
{
	uint64_t record_count = 0;

	if (job->reject_writer)
		TRY(reject_writer_commit(job->reject_writer, &record_count, err));
	if (record_count)
		exec_context_notify(
			&job->context, "wrote %" PRIu64 " bad record%s to %s", record_count,
			record_count == 1 ? "" : "s",
			get_option_string(&job->options, &job_options[OPT_BAD_RECORDS]));
	return 0;
}

/* If the output is the input dataset's records, complete and in order, the manifest reuses its data
 * files with new partition bounds. */
static int build_manifest(struct sherd_job *job, struct plan_fragment *fragment,
			  struct manifest *manifest, struct sherd_error *err)
{
	const struct dataset *input = job->plan.inputs->dataset;
	const struct checkpoint *checkpoint;

	if (logical_plan_is_input_dataset(&job->plan, fragment)) {
		*manifest = input->manifest;
		manifest->layout = fragment->properties.placement;
		manifest->partitions = (struct partition_stats *)input->indexed.partitions;
		manifest->partition_count = input->indexed.source.partitions;
	} else {
		TRY(job_store_result(job, fragment, (struct writer_config){}, &checkpoint, err));
		*manifest = checkpoint->manifest;
	}
	/* A job spec recomputes segments, so a dataset that shares all files of one input inherits
	 * the spec of that input. */
	if ((job->output.has_new_files || job->first->operand_count > 1) && job_is_repeatable(job))
		TRY(job_serialize(job, &manifest->job_spec, err));
	manifest->fingerprint =
		job_is_repeatable(job) ? job->recovery.fingerprint : (struct fingerprint){};
	return build_lineage(job, manifest, err);
}

static int write_dataset(struct sherd_job *job, struct plan_fragment *fragment,
			 struct sherd_error *err)
{
	enum commit_rule rule = job->recovery.repair_manifest ? REPLACE_SAME
				: job->output.overwrite	      ? REPLACE_ANY
							      : REPLACE_NONE;
	struct manifest new_manifest, manifest;
	int rc;

	TRY(build_manifest(job, fragment, &new_manifest, err));
	/* Only the coordinator commits. */
	if (job->slurm.is_task_finished)
		return 0;
	manifest = job->recovery.repair_manifest ? *job->recovery.repair_manifest : new_manifest;
	if (job->recovery.repair_manifest)
		TRY(job->output.has_new_files
			    ? manifest_replace_segments(&manifest, &new_manifest,
							job->recovery.lost_segments,
							&job->context.arena, err)
			    : manifest_replace_files(&manifest, &new_manifest, err));
	TRY(commit_rejected_records(job, err));
	TRY(worker_propagate_error(get_main_worker(job->workers),
				   worker_check_aborted(get_main_worker(job->workers)), err));
	rc = store_commit(&job->store, job->output.path, &manifest, rule, &job->lease,
			  &job->output.is_committed, err);
	if (job->output.is_committed && job->output.has_new_files && job->writer)
		dataset_writer_keep_files(job->writer);
	job_release_nodes(job);
	if (rc == 0)
		job_remove_checkpoints(job);
	return rc;
}

/* Whether the job is a cat, without options, of one ingested file, which it reproduces byte for
 * byte. */
static bool is_exact_copy(const struct sherd_job *job)
{
	const struct dataset *input = job->plan.inputs->dataset;

	return job->first == job->last && job->first->type == &cat_step &&
	       !job->first->options.first && job->output.kind == TO_FILE && input &&
	       job->first->operand_count == 1 && input->manifest.segment_count == 1 &&
	       input->manifest.segments[0].name[0];
}

static struct sink_config make_sink_config(const struct sherd_job *job,
					   const struct dialect *dialect)
{
	const struct output *output = &job->output;

	return (struct sink_config){
		.path = output->path,
		.header = dialect->header,
		.codec = output->codec,
		.extension = get_format_extension(dialect->format),
		.overwrite = output->overwrite,
		.is_split_by_label = job->plan.last->labels_batches,
	};
}

/* Each task writes the files of whole partitions, or of whole keys. */
static int write_directory_on_nodes(struct sherd_job *job, struct plan_fragment *fragment,
				    const struct sink_config *config, struct sherd_error *err)
{
	struct checkpoint *merged_result =
		arena_alloc(&job->context.arena, 1, sizeof *merged_result);
	struct destination destination = { .sink = config };

	if (!merged_result)
		return fail_no_memory(err);
	job->stages.count++;
	if (job->slurm.task_request)
		return job_run_task(job, fragment, &destination, merged_result, err);
	TRY(output_committer_open(&destination.directory, config->path, config->overwrite, false,
				  &job->context, err));
	TRY(output_committer_create_task_directory(destination.directory, err));
	TRY(job_submit_stage(job, fragment, &destination, merged_result, err));
	job_release_nodes(job);
	TRY(output_committer_commit(destination.directory, false, err));
	return commit_rejected_records(job, err);
}

int job_write_output(struct sherd_job *job, struct plan_fragment *fragment, struct sherd_error *err)
{
	const struct output *output = &job->output;
	struct sink_config config;
	struct physical_operator *sink;

	if (output->kind == TO_DATASET)
		return write_dataset(job, fragment, err);
	config = make_sink_config(job, fragment->schema);
	if (job->stages.mode.is_distributed && output->kind == TO_DIRECTORY)
		return write_directory_on_nodes(job, fragment, &config, err);
	job_release_nodes(job);
	if (is_exact_copy(job)) {
		fragment->indexed->is_exact_copy = true;
		config.header.size = 0;
	}
	TRY((output->kind == TO_DIRECTORY ? directory_sink_new : file_sink_new)(
		&sink, &config, get_main_worker(job->workers), err));
	pipeline_append(&fragment->pipeline, sink);
	TRY(pipeline_run(&fragment->pipeline, job->workers, err));
	return commit_rejected_records(job, err);
}
