/*
 * The parallel scan of text inputs. The reference input, normally the first that is not empty,
 * determines the dialect, and every other input must match it.
 */
#include "connector/text/text_scan.h"

#include <inttypes.h>

#include "connector/text/csv_escape.h"
#include "connector/text/directory_fields.h"
#include "connector/text/input_reader.h"
#include "connector/text/json_validation.h"
#include "connector/text/normalize.h"
#include "io/decoder_memory.h"

constexpr size_t REFERENCE_SAMPLE_BYTES = 64 * KIB;
constexpr size_t SAMPLE_BYTES = 2 * KIB;
/* Maximum number of non-empty inputs sampled to find one with enough rows to detect a header. */
constexpr int REFERENCE_CANDIDATES_MAX = 8;
constexpr size_t STREAM_SIZE_ESTIMATE = 1024 * MIB;

struct text_scan {
	struct source source;
	struct text_scan_config config;
	struct stream_prefetcher *decoder_prefetcher;
	struct exec_context *context;
	struct decoder_plan decoders;
	const char *reference_name;  /* Name of the input that determined the dialect. */
	struct dialect file_dialect; /* Lacks the directory fields that the source's dialect has. */
	struct directory_fields directory_fields;
	unsigned skips;
	bool reference_has_spaces;	/* True if the reference input has SKIP_INITIAL_SPACES. */
	bool reference_may_have_header; /* See struct detected_format. */
	/* Readers opened to detect the dialect and not yet scanned. */
	struct input_reader *sampled_readers[REFERENCE_CANDIDATES_MAX];
	size_t sampled_reader_count, next_sampled_reader;
	/* Inputs below this index are either in `sampled_readers` or empty. */
	size_t sampled_input_count;

	struct input_split split; /* Used only if the split is a byte range of one file. */

	/* The following members are accessed only while claiming a morsel. */
	struct task task;
	size_t next_input;
	struct input_reader *reader;
	uint64_t position, stream_line, task_bytes_left;
	uint32_t first_partition; /* First partition of the open input. */

	/* The following members are guarded by the ordered section. */
	struct ordered_section ordered_section;
	uint64_t next_record_offset; /* Verified offset at which the next record starts. */
	uint64_t line;
	uint64_t first_record_offset;
	bool has_reported_header_repeat;
	struct physical_operator *op;
};

struct text_morsel {
	struct read_range range;
	uint32_t partition;
	/* True for a preamble or verbatim bytes, which are not split into records. */
	bool is_raw_bytes;
	uint64_t lines;
};

static int open_text_stream(const struct text_scan *self, const struct input_file *input,
			    const struct decoder_memory *memory, struct worker *worker,
			    struct stream **stream)
{
	TRY(input_open_stream(input, self->config.encoding, memory, worker, stream));
	return self->config.escape
		       ? unescape_csv_stream(stream, self->config.escape, &worker->error)
		       : 0;
}

static int open_decoded_stream(void *state, size_t input_index, struct worker *worker,
			       struct stream **stream)
{
	const struct text_scan *self = state;
	const struct input_file *input = &self->config.inputs[input_index];
	struct decoder_memory memory = { .context = self->context,
					 .prefetcher = worker,
					 .quota = self->decoders.quota };

	if (input->access != ACCESS_DECODED_STREAM)
		return 0;
	return open_text_stream(self, input, &memory, worker, stream);
}

static int open_reader(struct text_scan *self, size_t input_index, struct worker *worker,
		       struct input_reader **reader)
{
	const struct input_file *input = &self->config.inputs[input_index];
	struct stream_prefetcher *prefetcher = input->access == ACCESS_DECODED_STREAM
						       ? self->decoder_prefetcher
						       : self->config.prefetcher;
	struct decoder_memory memory = { .context = self->context,
					 .prefetcher = nullptr,
					 .quota = input->access == ACCESS_DECODED_STREAM
							  ? self->decoders.quota
							  : 0 };
	struct stream *stream = nullptr;
	int rc = 0;

	if (prefetcher)
		rc = stream_prefetcher_open_stream(prefetcher, input_index, input->name, &stream,
						   &worker->error);
	else if (input->access != ACCESS_RANDOM)
		rc = open_text_stream(self, input, &memory, worker, &stream);
	if (rc < 0) {
		stream_close(stream);
		return rc;
	}
	return input_reader_new(reader, input, stream, &worker->error);
}

/* Sets the dialect with which every input is read. `name` identifies its origin in messages. */
static int set_dialect(struct text_scan *self, const struct dialect *dialect, const char *name,
		       struct worker *worker)
{
	struct sniff_hints *hints = &self->config.hints;
	struct arena *arena = &worker->context->arena;

	self->reference_name = name;
	TRY(dialect_copy(&self->file_dialect, dialect, arena, &worker->error));
	if (hints->format_source == FORMAT_IS_UNKNOWN)
		hints->format_source = FORMAT_FROM_CONTENT;
	hints->dialect.format = dialect->format;
	hints->dialect.separator = dialect->separator;
	hints->table.is_separator_known = true;
	hints->table.names.reference = &self->file_dialect;
	if (hints->table.header == HEADER_UNSPECIFIED)
		hints->table.header = dialect->header.size ? HEADER_PRESENT : HEADER_UNLIKELY;
	self->skips = get_line_skips(hints, dialect->column_count);
	self->source.dialect = self->file_dialect;
	if (hints->table.is_exact)
		return 0;
	TRY(directory_fields_find(&self->directory_fields, self->config.inputs,
				  self->config.input_count, self->config.base_length,
				  &hints->table.names, arena, &worker->error));
	return directory_fields_bind(&self->directory_fields, &self->source.dialect, worker);
}

static int set_reference_input(struct text_scan *self, const struct input_reader *reference,
			       struct worker *worker)
{
	const struct sniff_result *sniffed = &reference->sniffed;

	self->reference_has_spaces = sniffed->skips & SKIP_INITIAL_SPACES;
	self->reference_may_have_header = sniffed->may_have_header;
	self->config.hints.is_header_assumed = sniffed->is_header_assumed;
	return set_dialect(self, &sniffed->dialect, reference->input->name, worker);
}

/* An empty pipe, such as a filter's empty result, must accept any field names in the command. */
static void assume_format_of_empty_input(struct text_scan *self)
{
	const struct sniff_hints *hints = &self->config.hints;

	if (hints->format_source == FORMAT_IS_UNKNOWN && expects_names(&hints->table))
		self->source.dialect = self->file_dialect = make_dialect(
			hints->table.header == HEADER_PRESENT ? FORMAT_CSV : FORMAT_JSONL);
}

/*
 * Selects the reference input. An input with at most one row is used only if no later one has more.
 */
static int select_reference_input(struct text_scan *self, struct worker *worker)
{
	struct input_reader *reference = nullptr;

	if (self->config.reference_dialect)
		return set_dialect(self, self->config.reference_dialect, "the other partitions",
				   worker);

	while (self->sampled_input_count < self->config.input_count &&
	       self->sampled_reader_count < REFERENCE_CANDIDATES_MAX) {
		struct input_reader **reader = &self->sampled_readers[self->sampled_reader_count++];
		int rc;

		TRY(open_reader(self, self->sampled_input_count++, worker, reader));
		rc = input_reader_sniff(*reader, &self->config.hints, REFERENCE_SAMPLE_BYTES,
					worker);
		if (rc < 0 && (rc != SHERD_FAILED || !(*reader)->sniffed.has_one_row))
			return rc;
		if (!input_reader_get_sample(*reader).size) {
			input_reader_release(*reader);
			self->sampled_reader_count--;
		} else if (!(*reader)->sniffed.has_one_row) {
			return set_reference_input(self, *reader, worker);
		} else if (!reference || (!reference->sniffed.dialect.column_count &&
					  (*reader)->sniffed.dialect.column_count)) {
			reference = *reader;
		}
	}
	if (!reference) {
		assume_format_of_empty_input(self);
		return 0;
	}
	TRY(input_reader_sniff(reference, &self->config.hints, REFERENCE_SAMPLE_BYTES, worker));
	return set_reference_input(self, reference, worker);
}

static bool has_unlikely_header(const struct text_scan *self)
{
	return self->config.hints.table.header == HEADER_UNLIKELY &&
	       self->reader->sniffed.dialect.header.size;
}

/* Replacing an input would delete the lines that the job skips in it. */
static int check_lines_are_kept(const struct text_scan *self, const struct input_file *input,
				const char *skipped, const char *remedy, struct sherd_error *err)
{
	if (!self->config.replaced_path ||
	    !fs_is_same_file(self->config.replaced_path,
			     input->is_open ? "/dev/stdin" : input->name))
		return 0;
	return fail(err, "%s: replacing it would delete its %s (write to another file%s)",
		    self->config.replaced_path, skipped, remedy);
}

static int check_skipped_lines(const struct text_scan *self, const struct read_range *range,
			       struct sherd_error *err)
{
	const struct sniff_result *sniffed = &range->reader->sniffed;
	const struct input_file *input = range->reader->input;

	if (sniffed->skipped_line_count)
		TRY(check_lines_are_kept(self, input, "lines before the table",
					 ", or specify --skip-lines N to delete them", err));
	if (sniffed->has_leading_comments || range->scanner.comment_count)
		TRY(check_lines_are_kept(self, input, "comment lines", "", err));
	if (range->scanner.empty_row_count)
		TRY(check_lines_are_kept(self, input, "rows of only separators",
					 ", or specify --keep-empty", err));
	return 0;
}

static void report_input(const struct text_scan *self, const struct exec_context *context)
{
	struct sniff_result sniffed = self->reader->sniffed;
	const char *name = self->reader->input->name;

	/* The reference input was sniffed a second time, with its own results as hints. */
	sniffed.is_header_assumed =
		name == self->reference_name && self->config.hints.is_header_assumed;
	sniffed.may_have_header = name == self->reference_name && self->reference_may_have_header;
	report_sniff_result(&sniffed, name, context);
}

static int check_matches_reference(const struct text_scan *self, struct worker *worker)
{
	const struct sniff_result *sniffed = &self->reader->sniffed;
	const char *name = self->reader->input->name;
	const char *difference = dialect_find_difference(&self->file_dialect, &sniffed->dialect);

	if (has_unlikely_header(self))
		return fail(&worker->error,
			    "%s seems to have a header, and %s has none (--no-header reads every "
			    "row as data)",
			    name, self->reference_name);
	if (!difference || !input_reader_get_sample(self->reader).size ||
	    (is_table(&sniffed->dialect) && !sniffed->dialect.column_count) ||
	    !self->reference_name)
		return 0;
	return fail(&worker->error, "%s: its %s differs from that of %s%s", name, difference,
		    self->reference_name,
		    self->config.hints.is_header_assumed ? " (--no-header reads every row as data)"
							 : "");
}

/* Sniffs the open input. A short sample suffices unless it seems to differ from the reference. */
static int sniff_current_input(struct text_scan *self, struct worker *worker)
{
	struct input_reader *reader = self->reader;
	struct sniff_result *sniffed = &reader->sniffed;
	bool is_reference = reader->input->name == self->reference_name;

	TRY(input_reader_sniff(reader, &self->config.hints,
			       is_reference ? REFERENCE_SAMPLE_BYTES : SAMPLE_BYTES, worker));
	if (has_unlikely_header(self))
		TRY(input_reader_sniff(reader, &self->config.hints, REFERENCE_SAMPLE_BYTES,
				       worker));
	/* Without a header, a few rows are too little evidence to differ from the reference. */
	if (!sniffed->dialect.header.size)
		sniffed->skips = self->reference_has_spaces ? SKIP_INITIAL_SPACES : 0;
	return 0;
}

/* Returns 1 if the next input was opened, or 0 if sampling already found it empty. */
static int open_next_input(struct text_scan *self, struct worker *worker)
{
	size_t input_index = self->next_input++;

	self->position = self->stream_line = 0;
	if (self->next_sampled_reader < self->sampled_reader_count &&
	    self->sampled_readers[self->next_sampled_reader]->input ==
		    &self->config.inputs[input_index])
		self->reader = self->sampled_readers[self->next_sampled_reader++];
	else if (input_index < self->sampled_input_count)
		return 0;
	else
		TRY(open_reader(self, input_index, worker, &self->reader));
	TRY(sniff_current_input(self, worker));
	TRY(check_matches_reference(self, worker));
	if (self->split.from)
		self->position = MAX(self->split.from, self->reader->sniffed.preamble_bytes);
	else
		report_input(self, worker->context);
	return 1;
}

static uint64_t count_input_partitions(const struct text_scan_config *config, uint64_t bytes)
{
	return config->block_size ? divide_round_up(bytes, config->block_size) : 1;
}

static void close_input(struct text_scan *self)
{
	self->first_partition += (uint32_t)count_input_partitions(&self->config, self->position);
	input_reader_release(self->reader);
	self->reader = nullptr;
}

static int fail_too_many_blocks(struct sherd_error *err)
{
	return fail(err, "the input has more than %u blocks (increase --block-size)", BLOCKS_MAX);
}

/* Sets the morsel's byte range. Returns 1, or 0 at the end of the input. */
static int plan_next_morsel(struct text_scan *self, struct text_morsel *morsel,
			    struct worker *worker)
{
	struct input_reader *reader = self->reader;
	struct read_range *range = &morsel->range;
	uint64_t block_size = self->config.block_size ? self->config.block_size : UINT64_MAX;
	uint64_t from = self->position, block = from / block_size;
	bool is_in_preamble = from < reader->sniffed.preamble_bytes;

	*morsel = (struct text_morsel){
		.range = { .reader = reader, .from = from },
		.partition = self->first_partition + (uint32_t)block,
		.is_raw_bytes = is_in_preamble || self->config.is_raw_bytes,
	};
	range->to = is_in_preamble ? reader->sniffed.preamble_bytes
				   : from + MIN(BATCH_BYTES, block_size - from % block_size);
	/*
	 * A stream's morsel boundaries depend on timing, but task boundaries must be deterministic.
	 */
	if (self->config.block_size && !is_in_preamble)
		range->to = MIN(range->to, from + self->task_bytes_left);
	if (self->split.to && !is_in_preamble)
		range->to = CLAMP(self->split.to, from, range->to);
	TRY(read_range_init(range, &self->file_dialect, self->skips, worker));
	if (!reader->stream) {
		range->to = MIN(range->to, reader->input->size);
	} else {
		TRY(morsel->is_raw_bytes ? read_range_load_bytes(range, worker)
					 : read_range_scan(range, from, self->stream_line, worker));
		range->to = read_range_get_end(range);
		morsel->lines = read_range_count_lines(range);
		self->stream_line += morsel->lines;
	}
	if (self->first_partition + count_input_partitions(&self->config, range->to) > BLOCKS_MAX)
		return fail_too_many_blocks(&worker->error);
	self->position = range->to;
	self->task_bytes_left -= MIN(self->task_bytes_left, range->to - from);
	return range->to > from;
}

/* If each input is one partition (block_size is 0), a task ends only at the end of an input. */
static bool has_more_task_input(const struct text_scan *self)
{
	if (self->reader)
		return self->task_bytes_left || !self->config.block_size;
	return self->next_input < self->config.input_count && self->task_bytes_left &&
	       (self->config.block_size || self->task.sized ||
		self->first_partition == self->task.first_partition);
}

static int claim_morsel(void *state, struct worker *worker)
{
	struct text_scan *self = state;
	struct buffer_stack_node **mark;
	struct text_morsel *morsel;

	TRY(SCRATCH_ARRAY(worker, morsel, 1));
	worker->morsel = morsel;
	mark = scratch_mark(worker);
	while (has_more_task_input(self)) {
		int rc = self->reader ? 1 : open_next_input(self, worker);

		if (rc > 0)
			rc = plan_next_morsel(self, morsel, worker);
		if (rc > 0)
			self->reader->reference_count++;
		if (rc)
			return rc;
		close_input(self);
		scratch_rewind(worker, mark);
	}
	return 0;
}

static void report_header_repeat(struct text_scan *self, const struct read_range *range,
				 const struct exec_context *context)
{
	struct slice lines = { range->data->data + range->start, range->scanner.header_repeat_end };

	self->has_reported_header_repeat = true;
	exec_context_notify(
		context, "%s:%" PRIu64 ": skipped a repeat of the header, and any later repeats",
		range->reader->input->name, self->line + count_lines(&self->file_dialect, lines));
}

/*
 * Verifies the guessed offset of the morsel's first record against the end of the previous morsel,
 * and rescans if it was wrong. Sets the offset and line of `chunk`.
 */
static int verify_morsel_start(struct text_scan *self, struct text_morsel *morsel,
			       struct chunk *chunk, struct worker *worker)
{
	struct read_range *range = &morsel->range;
	uint64_t guessed_offset = range->is_complete ? range->base + range->start : UINT64_MAX;

	TRY(ordered_section_enter(&self->ordered_section, worker));
	if (!range->from)
		self->next_record_offset = self->line = 0;
	/* The first guess of a split is verified later, against the end of the previous split. */
	if (self->next_record_offset == OFFSET_UNKNOWN && range->start < range->to - range->base)
		self->first_record_offset = self->next_record_offset = range->base + range->start;
	chunk->offset = self->next_record_offset;
	chunk->line = self->line;
	if (chunk->offset >= range->to) {
		read_range_clear(range);
	} else {
		if (!range->reader->stream && !morsel->is_raw_bytes) {
			TRY(read_range_scan(range, chunk->offset, self->line, worker));
			if (guessed_offset != chunk->offset)
				morsel->lines = read_range_count_lines(range);
		}
		if (range->scanner.header_repeat_end && !self->has_reported_header_repeat)
			report_header_repeat(self, range, worker->context);
		self->next_record_offset = read_range_get_end(range);
		self->line += morsel->lines;
	}
	ordered_section_leave(&self->ordered_section, worker);
	return 0;
}

/* The extended records differ from the input's bytes, so a dataset cannot reference the input. */
static int add_directory_fields(const struct text_scan *self, const struct text_morsel *morsel,
				struct batch_source *batch_source, struct batch *batch,
				struct worker *worker)
{
	batch_source->is_rereadable = false;
	batch_source->is_self_contained = morsel->is_raw_bytes;
	if (!morsel->is_raw_bytes)
		return directory_fields_append(&self->directory_fields, batch_source->name, batch,
					       worker);
	batch->data = batch_source->data = self->source.dialect.header.data;
	batch_source->chunk.size =
		morsel->range.from ? 0 : (uint32_t)self->source.dialect.header.size;
	return 0;
}

static int read_morsel(struct text_scan *self, struct text_morsel *morsel, struct worker *worker)
{
	struct read_range *range = &morsel->range;
	const struct input_file *input = range->reader->input;
	bool is_random_access = !range->reader->stream;
	struct batch_source batch_source = {
		.name = input->name,
		.dialect = &self->file_dialect,
		.chunk = { .segment = (uint32_t)(input - self->config.inputs) },
		.is_file = self->config.block_size != 0,
		.is_rereadable = is_random_access && !input->is_open,
	};
	struct span whole_range;
	struct batch batch;

	if (is_random_access) {
		TRY(morsel->is_raw_bytes ? read_range_load_bytes(range, worker)
					 : read_range_scan_speculatively(range, worker));
		morsel->lines = range->is_complete ? read_range_count_lines(range) : 0;
	}
	TRY(verify_morsel_start(self, morsel, &batch_source.chunk, worker));
	if (is_random_access)
		TRY(input_check_unchanged(input, &range->reader->file, &worker->error));
	batch_source.data = range->data->data + range->start;
	batch_source.chunk.size = (uint32_t)range->scanner.end;
	batch_source.chunk.appended_bytes = range->appended_bytes;
	batch_source.chunk.skip_flags = (uint16_t)range->scanner.skips;
	TRY(check_skipped_lines(self, range, &worker->error));
	worker->context->empty_row_count += range->scanner.empty_row_count;
	progress_add(&worker->context->progress, range->scanner.end);
	if (!operator_validates_json(self->op))
		TRY(json_validate_records(&range->scanner, worker, batch_source.data));
	TRY(record_scanner_build_batch(&range->scanner, worker, &batch_source, &batch));
	batch_source.chunk.record_count = (uint32_t)batch.count;
	batch.partition = morsel->partition;
	if (self->directory_fields.count)
		TRY(add_directory_fields(self, morsel, &batch_source, &batch, worker));
	if (morsel->is_raw_bytes && range->from >= range->reader->sniffed.preamble_bytes) {
		whole_range = (struct span){ 0, batch_source.chunk.size };
		batch.records = &whole_range;
		batch.count = 1;
	}
	return self->op ? operator_push(self->op, worker, &batch) : 0;
}

static int process_morsel(void *state, struct worker *worker)
{
	struct text_morsel *morsel = worker->morsel;
	int rc = read_morsel(state, morsel, worker);

	input_reader_release(morsel->range.reader);
	return rc;
}

static int text_scan_next_task(struct source *source, struct task *task)
{
	struct text_scan *self = (struct text_scan *)source;

	task->first_partition = self->first_partition;
	self->task = *task;
	self->task_bytes_left = task->bytes;
	return self->reader || self->next_input < self->config.input_count;
}

static int text_scan_run_task(struct source *source, const struct task *,
			      struct physical_operator *op, struct worker_group *workers,
			      struct sherd_error *err)
{
	struct text_scan *self = (struct text_scan *)source;
	bool is_finished;
	int rc;

	self->op = op;
	rc = worker_group_run(workers,
			      &(struct parallel_region){ .claim = claim_morsel,
							 .work = process_morsel,
							 .state = self },
			      err);
	is_finished = !self->reader && self->next_input == self->config.input_count;
	if (is_finished)
		source->partitions = self->first_partition;
	if ((is_finished || rc < 0) && (self->decoder_prefetcher || self->config.prefetcher))
		stream_prefetcher_stop(self->decoder_prefetcher ? self->decoder_prefetcher
								: self->config.prefetcher);
	return rc;
}

static void text_scan_release(void *object)
{
	struct text_scan *self = object;

	input_reader_release(self->reader);
	while (self->next_sampled_reader < self->sampled_reader_count)
		input_reader_release(self->sampled_readers[self->next_sampled_reader++]);
}

int text_scan_measure(const struct text_scan_config *config, struct source *source,
		      struct sherd_error *err)
{
	uint64_t partitions = config->first_partition;
	bool is_count_known = true;

	for (size_t i = 0; i < config->input_count; i++) {
		const struct input_file *input = &config->inputs[i];

		is_count_known &= input->access == ACCESS_RANDOM || !config->block_size;
		source->is_local |= input->access == ACCESS_STREAM || input->is_open;
		partitions += count_input_partitions(config, input->size);
		source->bytes += input_estimate_text_bytes(input);
	}
	for (size_t i = 0; i < config->input_count && !config->prefetcher; i++)
		if (config->inputs[i].access == ACCESS_STREAM)
			source->bytes = MAX(source->bytes, STREAM_SIZE_ESTIMATE);
	source->is_files = config->block_size != 0;
	source->partitions = is_count_known ? (uint32_t)partitions : PARTITIONS_UNKNOWN;
	return is_count_known && partitions > BLOCKS_MAX ? fail_too_many_blocks(err) : 0;
}

/* Decoders run on dedicated threads, so that they never wait for a worker to be scheduled. */
static int start_decoders(struct text_scan *self, struct exec_context *context,
			  struct sherd_error *err)
{
	struct prefetcher_config prefetcher_config = { .open = open_decoded_stream,
						       .state = self,
						       .stream_count = self->config.input_count };

	TRY(decoder_plan_init(&self->decoders, self->config.inputs, self->config.input_count,
			      context, err));
	prefetcher_config.thread_count = self->decoders.prefetch_threads;
	prefetcher_config.memory_limit = self->decoders.read_ahead_bytes;
	return prefetcher_config.thread_count
		       ? stream_prefetcher_start(&self->decoder_prefetcher, &prefetcher_config,
						 context, err)
		       : 0;
}

static int create_scan(struct text_scan **out, const struct text_scan_config *config,
		       struct exec_context *context, struct sherd_error *err)
{
	static const struct source_type type = { .next_task = text_scan_next_task,
						 .run = text_scan_run_task };
	struct text_scan *self =
		arena_alloc_object(&context->arena, sizeof *self, text_scan_release);

	if (!self)
		return fail_no_memory(err);
	self->source = (struct source){ .type = &type, .dialect = config->hints.dialect };
	self->file_dialect = config->hints.dialect;
	self->config = *config;
	self->first_partition = config->first_partition;
	self->context = context;
	*out = self;
	return text_scan_measure(config, &self->source, err);
}

int text_scan_new(struct source **out, const struct text_scan_config *config,
		  struct worker_group *workers, struct sherd_error *err)
{
	struct worker *worker = get_main_worker(workers);
	struct text_scan *self;

	TRY(create_scan(&self, config, worker->context, err));
	*out = &self->source;
	TRY(start_decoders(self, worker->context, err));
	return worker_propagate_error(worker, select_reference_input(self, worker), err);
}

static int create_and_sniff(struct text_scan **out, const struct text_scan_config *config,
			    struct worker *worker, struct sherd_error *err)
{
	TRY(create_scan(out, config, worker->context, err));
	TRY(worker_propagate_error(worker, select_reference_input(*out, worker), err));
	text_scan_release(*out);
	(*out)->sampled_input_count = 0;
	return 0;
}

int text_scan_sniff(struct dialect *dialect, const struct text_scan_config *config,
		    struct worker_group *workers, struct sherd_error *err)
{
	struct text_scan *self;

	TRY(create_and_sniff(&self, config, get_main_worker(workers), err));
	*dialect = self->source.dialect;
	return 0;
}

int text_scan_new_for_split(struct source **out, const struct text_scan_config *config,
			    const struct input_split *split, struct worker_group *workers,
			    struct sherd_error *err)
{
	struct text_scan *self;

	TRY(create_and_sniff(&self, config, get_main_worker(workers), err));
	self->config.inputs += split->first;
	self->config.input_count = split->end - split->first;
	self->split = *split;
	self->first_record_offset = self->next_record_offset = split->start_boundary.offset;
	self->line = split->start_boundary.line;
	*out = &self->source;
	return start_decoders(self, get_main_worker(workers)->context, err);
}

bool text_scan_is_undecided(const struct source *source)
{
	return ((const struct text_scan *)source)->reference_name && is_table(&source->dialect) &&
	       !source->dialect.column_count;
}

void text_scan_get_boundaries(const struct source *source, uint64_t *first_record_offset,
			      struct record_boundary *end_boundary)
{
	const struct text_scan *self = (const struct text_scan *)source;

	*first_record_offset = self->first_record_offset;
	*end_boundary =
		(struct record_boundary){ .offset = self->next_record_offset, .line = self->line };
}
