/* Opens a job's file and dataset operands as sources, and adds them to the input fingerprint. */
#include <assert.h>

#include "base/hash.h"
#include "connector/text/directory_fields.h"
#include "connector/text/text_scan.h"
#include "connector/text/text_splits.h"
#include "connector/union_source.h"
#include "driver/input_access.h"

/* State for opening the operands of one plan input. */
struct input_opener {
	struct sherd_job *job;
	struct plan_input *input;
	struct buffer *fields; /* The fields that the job's steps reference. */
	struct source **parts;
	size_t part_count;
	const struct dialect *dialect; /* The dialect that every operand must match. */
	const char *reference_name;
};

static bool has_no_rows(const struct dialect *dialect)
{
	return is_table(dialect) && !dialect->column_count;
}

static int check_dialect(struct input_opener *self, const struct dialect *dialect, const char *name,
			 struct sherd_error *err)
{
	const struct dialect *reference = self->dialect;
	const char *difference = reference ? dialect_find_difference(reference, dialect) : nullptr;

	if (reference && !difference && reference->decimal_mark != dialect->decimal_mark)
		difference = "decimal mark";
	if (difference && (reference->format != dialect->format ||
			   !(has_no_rows(reference) || has_no_rows(dialect))))
		return fail(err, "%s: its %s differs from that of %s", name, difference,
			    self->reference_name);
	if (!reference || has_no_rows(reference)) {
		self->dialect = dialect;
		self->reference_name = name;
	}
	return 0;
}

static enum format get_input_format(const struct input_file *input, bool *is_json)
{
	struct slice path = slice_from_string(input->name);

	codec_from_path(&path);
	*is_json = has_extension(path, JSON_EXTENSION);
	if (*is_json)
		return FORMAT_JSONL;
	return is_plain_text_path(path) ? FORMAT_LINES : format_from_path(path);
}

static bool has_record_framing(const struct sherd_job *job)
{
	return job_has_option(job, OPT_RECORD_END) || job_has_option(job, OPT_RECORD_SIZE);
}

/* An input whose name implies no format is read in the format of the others. */
static int choose_format(const struct sherd_job *job, const struct text_scan_config *config,
			 enum format *format, enum format_source *source, struct sherd_error *err)
{
	const struct input_file *first = nullptr;

	*format = (enum format)get_option_uint64(&job->options, &job_options[OPT_FORMAT],
						 FORMAT_LINES);
	*source = FORMAT_IS_SPECIFIED;
	for (size_t i = 0; i < config->input_count && !job_has_option(job, OPT_FORMAT); i++) {
		const struct input_file *input = &config->inputs[i];
		bool is_json;
		enum format input_format = get_input_format(input, &is_json);

		if (input_format == NO_FORMAT)
			continue;
		if (first && input_format != *format)
			return fail(err, "%s is %s, and %s is %s (--format reads all as one)",
				    input->name, get_format_name(input_format), first->name,
				    get_format_name(*format));
		first = first ? first : input;
		*format = input_format;
		*source =
			MAX(*source, is_json ? FORMAT_FROM_JSON_EXTENSION : FORMAT_FROM_EXTENSION);
	}
	if (!first && job_has_option(job, OPT_ESCAPE) && !job_has_option(job, OPT_FORMAT))
		*format = FORMAT_CSV;
	else if (!first && !job_has_option(job, OPT_FORMAT) && !has_record_framing(job))
		*source = FORMAT_IS_UNKNOWN;
	return 0;
}

static char get_option_byte(const struct option_list *options, enum job_option option)
{
	const char *text = get_option_string(options, &job_options[option]);

	return text ? text[0] : '\0';
}

static struct sniff_hints make_sniff_hints(const struct input_opener *self, enum format format,
					   enum format_source format_source)
{
	const struct sherd_job *job = self->job;
	const struct option_list *options = &job->options;
	struct sniff_hints hints = {
		.dialect = make_dialect(format),
		.format_source = format_source,
		.table = {
			.names = { .fields = BUFFER_ITEMS(self->fields, struct slice),
				   .field_count = BUFFER_COUNT(self->fields, struct slice) },
			.is_separator_known = format != FORMAT_CSV || job_has_option(job, OPT_SEPARATOR),
			.keeps_empty = job_has_option(job, OPT_KEEP_EMPTY),
			.is_start_known = job_has_option(job, OPT_SKIP_LINES),
		},
		.skip_lines = get_option_uint64(options, &job_options[OPT_SKIP_LINES], 0),
		.comment = get_option_byte(options, OPT_COMMENT),
	};

	if (job_has_option(job, OPT_HEADER) || job_has_option(job, OPT_NO_HEADER))
		hints.table.header =
			job_has_option(job, OPT_HEADER) ? HEADER_PRESENT : HEADER_ABSENT;
	if (job_has_option(job, OPT_SEPARATOR) && format != FORMAT_JSONL)
		hints.dialect.separator =
			(unsigned char)get_option_string(options, &job_options[OPT_SEPARATOR])[0];
	if (job_has_option(job, OPT_DECIMAL_COMMA))
		hints.dialect.decimal_mark = MARK_COMMA;
	if (format == FORMAT_LINES && job_has_option(job, OPT_RECORD_END))
		hints.dialect.record_end =
			option_value_get_bytes(find_option(options, &job_options[OPT_RECORD_END]));
	if (format == FORMAT_LINES)
		hints.dialect.record_size =
			(uint32_t)get_option_uint64(options, &job_options[OPT_RECORD_SIZE], 0);
	return hints;
}

static int record_input_file(struct sherd_job *job, const struct input_file *input,
			     struct sherd_error *err)
{
	uint64_t sum = checksum(input->name, strlen(input->name), job->recovery.fingerprint.inputs);

	job->recovery.fingerprint.inputs =
		checksum_number((uint64_t)input->mtime_ns,
				checksum_number(input->size, checksum_number(input->inode, sum)));
	job->output.replaces_input |= find_step_command(job->last) && job->output.kind == TO_FILE &&
				      job->output.path &&
				      fs_is_same_file(job->output.path, input->name);
	job->input_summary.has_pipe |= input->access == ACCESS_STREAM;
	job->input_summary.has_decoder |= input->access == ACCESS_DECODED_STREAM;
	job->input_summary.has_stream |= input->access == ACCESS_STREAM || input->is_open;
	return job_check_reject_path(job, input->is_open ? "/dev/stdin" : input->name, err);
}

static void mark_memory_input(const struct sherd_job *job, const char *path,
			      const struct buffer *inputs)
{
	for (const struct step *step = job->first; step; step = step->next) {
		for (const struct memory_input *memory = step->memory_inputs; memory;
		     memory = memory->next) {
			struct input_file *input;

			if (memory->path != path)
				continue;
			input = (struct input_file *)(void *)buffer_end(inputs) - 1;
			input->name = "(memory)";
			input->is_open = true;
			input->fd = memory->file.fd;
		}
	}
}

/* Whether `path` may resolve to a different file in each process. */
static bool is_descriptor_path(const char *path)
{
	return !strcmp(path, "/dev/stdin") || !strncmp(path, "/dev/fd/", 8) ||
	       !strncmp(path, "/proc/", 6);
}

/* Sends the coordinator's file list to the workers, so that they ignore files added later. */
static int broadcast_input_files(struct sherd_job *job, struct buffer *inputs,
				 struct sherd_error *err)
{
	struct buffer *names = arena_alloc_buffer(&job->context.arena);
	struct input_file *input = BUFFER_ITEMS(inputs, struct input_file);
	const char *name;

	if (!names)
		return fail_no_memory(err);
	for (size_t i = 0; i < BUFFER_COUNT(inputs, struct input_file); i++) {
		input[i].access =
			is_descriptor_path(input[i].name) ? ACCESS_STREAM : input[i].access;
		TRY(buffer_append(names, input[i].name, strlen(input[i].name) + 1, err));
	}
	TRY(job_broadcast(job, inputs, err));
	TRY(job_broadcast(job, names, err));
	input = BUFFER_ITEMS(inputs, struct input_file);
	name = names->data;
	for (size_t i = 0; i < BUFFER_COUNT(inputs, struct input_file);
	     i++, name += strlen(name) + 1)
		input[i].name = name;
	if (job->slurm.task_request && inputs->size && input->access != ACCESS_STREAM &&
	    !input->is_open)
		return check_shared("input", input->name, err);
	return 0;
}

/* The coordinator scans a pipe itself. For regular files it only detects the dialect, and the
 * workers read the splits. */
static int open_distributed_scan(struct sherd_job *job, const struct text_scan_config *config,
				 struct source **source, struct sherd_error *err)
{
	struct dialect dialect = config->hints.dialect;
	struct source measured = {};
	bool reads_locally;

	TRY(text_scan_measure(config, &measured, err));
	reads_locally = measured.is_local && !job->slurm.task_request;
	if (reads_locally) {
		TRY(text_scan_new(source, config, job->workers, err));
		dialect = (*source)->dialect;
	} else if (!job->slurm.task_request) {
		TRY(text_scan_sniff(&dialect, config, job->workers, err));
	}
	TRY(job_broadcast_dialect(job, &dialect, err));
	return reads_locally ? 0
			     : text_splits_new(source, config, &dialect, &job->context.arena, err);
}

static int open_files(struct input_opener *self, const char *const *paths, size_t count,
		      struct sherd_error *err)
{
	struct sherd_job *job = self->job;
	struct buffer *inputs = arena_alloc_buffer(&job->context.arena);
	struct source **source = &self->parts[self->part_count++];
	struct text_scan_config config = {
		.encoding = get_option_string(&job->options, &job_options[OPT_ENCODING]),
		.base_length = measure_common_directory(paths, count),
		.replaced_path = job->output.kind == TO_FILE ? job->output.path : nullptr,
		.block_size = get_option_uint64(&job->options, &job_options[OPT_BLOCK_SIZE],
						BLOCK_BYTES_DEFAULT),
	};
	struct input_options options = { .is_converted = job_has_option(job, OPT_ENCODING) ||
							 job_has_option(job, OPT_ESCAPE),
					 .allows_binary = has_record_framing(job) };
	enum format_source format_source;
	enum format format;

	if (!inputs)
		return fail_no_memory(err);
	for (size_t i = 0; i < count && !job->slurm.task_request; i++) {
		size_t first_index = BUFFER_COUNT(inputs, struct input_file);

		TRY(inputs_add(inputs, paths[i], options, &job->context, err));
		for (size_t j = first_index; j < BUFFER_COUNT(inputs, struct input_file); j++)
			TRY(job_register_input_file(job, paths[i],
						    BUFFER_ITEMS(inputs, struct input_file)[j].name,
						    err));
		mark_memory_input(job, paths[i], inputs);
	}
	if (job->slurm.plan_file)
		TRY(broadcast_input_files(job, inputs, err));
	config.inputs = BUFFER_ITEMS(inputs, struct input_file);
	config.input_count = BUFFER_COUNT(inputs, struct input_file);
	for (size_t i = 0; i < config.input_count; i++) {
		TRY(record_input_file(job, &config.inputs[i], err));
	}
	self->input->file_count += config.input_count;
	if (job->recovery.repair_manifest && job->input_summary.has_stream)
		return fail(err, "%s is no longer a regular file", paths[0]);
	TRY(choose_format(job, &config, &format, &format_source, err));
	config.hints = make_sniff_hints(self, format, format_source);
	if (format == FORMAT_CSV && get_option_byte(&job->options, OPT_ESCAPE) != '"')
		config.escape = get_option_byte(&job->options, OPT_ESCAPE);
	TRY(job->slurm.plan_file ? open_distributed_scan(job, &config, source, err)
				 : text_scan_new(source, &config, job->workers, err));
	return check_dialect(self, &(*source)->dialect, paths[0], err);
}

static int load_dataset(struct input_opener *self, const char *operand, struct manifest *manifest,
			struct sherd_error *err)
{
	struct job_argument argument = { .kind = JOB_ARGUMENT_DATASET,
					 .name = "",
					 .value = operand };
	struct checkpoint checkpoint = { .finished_task_count = 1 };
	struct sherd_job *job = self->job;

	TRY(job_open_store(job, err));
	if (!job->slurm.task_request)
		TRY(dataset_load(&checkpoint.manifest, &job->store, operand + 1, &job->lease,
				 &job->context.arena, err));
	TRY(job_broadcast_checkpoint(job, &checkpoint, err));
	TRY(job_register_input_dataset(job, operand + 1, &checkpoint.manifest, err));
	*manifest = checkpoint.manifest;
	manifest->labels = arena_alloc(&job->context.arena, 1, sizeof *manifest->labels);
	if (!manifest->labels)
		return fail_no_memory(err);
	manifest->labels[manifest->label_count++].name = operand;
	argument.identity = manifest_hash_identity(manifest);
	job->recovery.fingerprint.inputs =
		checksum_number(argument.identity, job->recovery.fingerprint.inputs);
	TRY(buffer_append(job->input_summary.datasets, &argument, sizeof argument, err));
	if (job_has_option(job, OPT_DECIMAL_COMMA) &&
	    manifest->dialect.decimal_mark == MARK_POINT) {
		manifest->dialect.decimal_mark = MARK_COMMA;
		manifest->layout = (struct partition_layout){};
	}
	TRY(buffer_append(self->input->lineage, manifest->lineage,
			  manifest->lineage_count * sizeof *manifest->lineage, err));
	return check_dialect(self, &manifest->dialect, operand, err);
}

/* Opens consecutive dataset operands as one source, by concatenating their manifests. */
static int open_datasets(struct input_opener *self, const char *const *names, size_t count,
			 struct sherd_error *err)
{
	struct arena *arena = &self->job->context.arena;
	struct manifest *manifests = arena_alloc(arena, count, sizeof *manifests), combined;

	if (!manifests)
		return fail_no_memory(err);
	for (size_t i = 0; i < count; i++)
		TRY(load_dataset(self, names[i], &manifests[i], err));
	TRY(manifest_concatenate(&combined, manifests, count, arena, err));
	assert(self->dialect);
	combined.dialect = *self->dialect;
	TRY(dataset_new(&self->input->dataset, &self->job->store, &combined, arena, err));
	self->parts[self->part_count++] = &self->input->dataset->indexed.source;
	return 0;
}

static int open_operands(struct input_opener *self, const char *const *operands, size_t count,
			 struct sherd_error *err)
{
	struct sherd_job *job = self->job;
	struct plan_input *input = self->input;
	struct source *source;

	for (size_t first = 0, end = 0; first < count; first = end) {
		while (end < count && is_dataset(operands[end]) == is_dataset(operands[first]))
			end++;
		TRY((is_dataset(operands[first]) ? open_datasets : open_files)(
			self, operands + first, end - first, err));
	}
	input->is_files = !input->dataset;
	input->parts = self->parts;
	input->part_count = self->part_count;
	source = self->parts[0];
	if (self->part_count > 1) {
		input->dataset = nullptr;
		TRY(union_source_new(&source, self->parts, self->part_count, self->dialect,
				     &job->context.arena, err));
	}
	input->block_size = get_option_uint64(&job->options, &job_options[OPT_BLOCK_SIZE],
					      input->dataset ? input->dataset->manifest.block_size
							     : BLOCK_BYTES_DEFAULT);
	/* In a union with other inputs, a dataset would lose the bounds of its files. */
	input->fragment.properties.has_file_segments = self->part_count == 1;
	if (input->dataset) {
		fragment_start_indexed(&input->fragment, &input->dataset->indexed);
		input->fragment.properties.placement = input->dataset->manifest.layout;
	} else {
		fragment_start(&input->fragment, source);
	}
	return 0;
}

/* Collects the fields of the first input that the steps name, up to a change of schema. */
static int collect_input_fields(const struct step *step, struct buffer *fields,
				struct sherd_error *err)
{
	for (; step; step = step->type->changes_schema ? nullptr : step->next)
		for (const struct option_value *value = step->options.first; value;
		     value = value->next)
			if (!value->spec->applies_to_right_input)
				TRY(option_value_collect_fields(value, fields, err));
	return 0;
}

/* Without an option of its own, the right input has the fields of the step's key. */
static int collect_right_fields(const struct step *step, struct buffer *fields,
				struct sherd_error *err)
{
	const struct option_value *key = find_option(&step->options, &key_option);

	for (const struct option_value *value = step->options.first; value; value = value->next)
		key = value->spec->applies_to_right_input ? value : key;
	return key ? option_value_collect_fields(key, fields, err) : 0;
}

/* Opens the right input of `join`, or the job's main input if `join` is nullptr. */
static int open_input(struct sherd_job *job, struct step *join, const char *const *operands,
		      size_t count, struct plan_input **out, struct sherd_error *err)
{
	struct arena *arena = &job->context.arena;
	struct input_opener self = { .job = job,
				     .input = arena_alloc(arena, 1, sizeof **out),
				     .fields = arena_alloc_buffer(arena),
				     .parts = arena_alloc(arena, count, sizeof(void *)) };

	*out = self.input;
	if (!*out || !self.fields || !self.parts || !((*out)->lineage = arena_alloc_buffer(arena)))
		return fail_no_memory(err);
	TRY(join ? collect_right_fields(join, self.fields, err)
		 : collect_input_fields(job->first, self.fields, err));
	return open_operands(&self, operands, count, err);
}

int job_open_inputs(struct sherd_job *job, struct sherd_error *err)
{
	static const char *const standard_input[] = { "-" };
	const struct step *first = job->first;
	size_t count = first->operand_count - first->type->has_right_input;
	struct plan_input **next;

	job->input_summary.datasets = arena_alloc_buffer(&job->context.arena);
	if (!job->input_summary.datasets)
		return fail_no_memory(err);
	TRY(job_validate_operands(job, err));
	count = first->type->has_value_operands ? 1 : count;
	TRY(open_input(job, nullptr, count ? first->operands : standard_input, MAX(count, 1),
		       &job->plan.inputs, err));
	next = &job->plan.inputs->next;
	for (struct step *step = job->first; step; step = step->next) {
		if (!step->type->has_right_input)
			continue;
		TRY(open_input(job, step, step->operands + step->operand_count - 1, 1, next, err));
		next = &(*next)->next;
	}
	TRY(job_broadcast_read_access(job, err));
	return job_validate_input_options(job, err);
}
