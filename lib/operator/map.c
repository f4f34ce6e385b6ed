/* map: runs a shell command on each partition, and reads the commands' output as a new source. */
#include <inttypes.h>

#include "connector/subprocess_stream.h"
#include "connector/text/text_scan.h"
#include "plan/physical_plan.h"

#define MAP_OUTPUT_NAME "(map's output for partition %" PRIu32 ")"

struct map {
	struct shell_command command;
	struct sniff_hints hints; /* Its dialect is the provisional schema of the output. */
	struct subprocess_request request;
};

static const struct option_spec command_option = {
	.info = { .name = "command",
		  .letter = 'c',
		  .value_name = "COMMAND",
		  .help = "the command to run",
		  .completions = SHERD_COMPLETE_FILES },
	.kind = OPTION_COMMAND,
};

static const struct option_spec pass_header_option = {
	.info = { .name = "pass-header", .help = "the command reads the header, and prints one" },
	.kind = OPTION_FLAG,
};

static const struct option_spec ok_exit_option = {
	.info = { .name = "ok-exit",
		  .value_name = "STATUS",
		  .help = "an exit status that is not a failure; repeatable" },
	.kind = OPTION_INTEGER,
	.max = UINT8_MAX,
	.is_repeatable = true,
};

static int start_command(void *state, size_t index, struct worker *worker, struct stream **stream)
{
	const struct map *self = state;
	uint32_t partition = self->request.split.first + (uint32_t)index;

	if (!indexed_is_selected(self->request.input, partition))
		return 0;
	return subprocess_stream_start(stream, &self->command, partition, &worker->context->budget,
				       &worker->error);
}

static int create_output_descriptors(struct text_scan_config *config, struct arena *arena,
				     struct sherd_error *err)
{
	struct input_file *outputs = arena_alloc(arena, config->input_count, sizeof *outputs);

	if (!outputs)
		return fail_no_memory(err);
	for (uint32_t i = 0; i < config->input_count; i++) {
		outputs[i].access = ACCESS_STREAM;
		outputs[i].name = arena_printf(arena, MAP_OUTPUT_NAME, config->first_partition + i);
		if (!outputs[i].name)
			return fail_no_memory(err);
	}
	config->inputs = outputs;
	return 0;
}

static int map_open_subprocess(struct logical_node *node, const struct subprocess_request *request,
			       struct source **source, struct sherd_error *err)
{
	struct map *self = node->state;
	struct exec_context *context = node_get_context(node);
	struct text_scan_config config = {
		.hints = self->hints,
		.is_raw_bytes = node->sink && node->sink->kind != TO_DATASET,
		.input_count = request->split.end - request->split.first,
		.first_partition = request->split.first,
		.reference_dialect = request->schema.column_count ? &self->request.schema : nullptr
	};

	self->request = *request;
	self->command.input = request->input;
	/* Output that is only copied need not be a valid table, unless it has a header to drop. */
	if (config.is_raw_bytes && config.hints.table.header == HEADER_ABSENT)
		config.hints.dialect = make_dialect(FORMAT_LINES);
	TRY(create_output_descriptors(&config, &context->arena, err));
	/* Revoke memory now: the commands' input threads are not workers, and cannot do so. */
	TRY(memory_account_revoke(&context->memory_account, err));
	TRY(stream_prefetcher_start(&config.prefetcher,
				    &(struct prefetcher_config){
					    .open = start_command,
					    .state = self,
					    .stream_count = config.input_count,
					    .thread_count = context->budget.thread_count,
					    .memory_limit = context->budget.operator_memory_limit },
				    context, err));
	TRY(text_scan_new(source, &config, node->workers, err));
	if (config.hints.dialect.format == self->hints.dialect.format)
		node->schema = &(*source)->dialect;
	return 0;
}

/*
 * If the output format equals the input format, inherit the separator and record terminator. The
 * columns are detected from the commands' output.
 */
static struct sniff_hints make_output_hints(const struct logical_node *node, bool passes_header)
{
	const struct dialect *input = node->input_schema;
	enum format format = node_get_output_format(node);
	bool is_same_format = format == input->format;
	struct sniff_hints hints = {
		.dialect = make_dialect(format),
		.table = { .header = passes_header && (input->header.size || !is_same_format)
					     ? HEADER_PRESENT
					     : HEADER_ABSENT,
			   .is_separator_known = is_same_format || format != FORMAT_CSV,
			   .is_start_known = true,
			   .is_exact = true },
	};

	hints.dialect.decimal_mark = input->decimal_mark;
	if (is_same_format) {
		hints.dialect.separator = input->separator;
		hints.dialect.record_size = input->record_size;
		if (format == FORMAT_LINES)
			hints.dialect.record_end = input->record_end;
	}
	return hints;
}

static int map_bind(struct logical_node *node, struct sherd_error *err)
{
	const struct option_list *options = &node->step->options;
	struct map *self = node->state = arena_alloc(node_get_arena(node), 1, sizeof *self);

	if (!self)
		return fail_no_memory(err);
	self->command.text = get_option_string(options, &command_option);
	self->command.directory = node_get_context(node)->command_directory;
	self->command.passes_header = has_option(options, &pass_header_option);
	for (const struct option_value *value = options->first; value; value = value->next)
		if (value->spec == &ok_exit_option)
			self->command.accepted_exit_codes[value->number] = true;
	self->hints = make_output_hints(node, self->command.passes_header);
	node->schema = &self->hints.dialect;
	node->has_runtime_schema = true;
	node->drops_header = !self->command.passes_header;
	return 0;
}

static int map_derive_properties(struct logical_node *node, struct sherd_error *)
{
	node->derived = (struct derived_properties){
		.output.partition_count = node->input.partition_count,
		.requires_index = true,
		.memory_consumers = 1,
	};
	return 0;
}

static int map_lower(struct logical_node *, struct physical_plan *plan, struct sherd_error *)
{
	physical_plan_add(plan,
			  (struct physical_node){ .kind = PHYSICAL_SUBPROCESS,
						  .description = "a subprocess for each partition",
						  .open_subprocess = map_open_subprocess });
	return 0;
}

const struct step_type map_step = {
	.info = { .name = "map",
		  .group = GROUP_NARROW,
		  .usage = "-c COMMAND [INPUT...]",
		  .summary = "Run a shell command on each partition",
		  .description = "COMMAND runs in bash with pipefail, several at a time. It reads "
				 "a partition's records and prints records, and has "
				 "SHERD_PARTITION, SHERD_PARTITIONS and SHERD_FIRST_RECORD.",
		  .example = "map @logs -c 'grep timeout' --ok-exit 1" },
	.options = OPTION_SPECS(&command_option, &pass_header_option, &ok_exit_option, &to_option),
	.required_options = OPTION_SPECS(&command_option),
	.changes_schema = true,
	.is_blocking = true,
	.costs = { .bytes_per_partition = 112, .stores_output = true },
	.bind = map_bind,
	.derive_properties = map_derive_properties,
	.lower = map_lower,
};
