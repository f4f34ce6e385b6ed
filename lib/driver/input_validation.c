/* Rejects operands and input options that are contradictory or would have no effect. */
#include "driver/job.h"

static int check_operands(const struct sherd_job *job, struct sherd_error *err)
{
	size_t stdin_count = !job->first->operand_count ||
			     (job->first->type->has_right_input && job->first->operand_count == 1);

	for (const struct step *step = job->first; step; step = step->next) {
		size_t count = step->operand_count;
		bool is_first = step == job->first;

		if (step->type->has_value_operands) {
			if (!is_first || count < 2 || !is_dataset(step->operands[0]))
				return fail_usage(err, "lookup must be the first step, and needs "
						       "@name and a VALUE");
			continue;
		}
		if (step->type->has_right_input && (!count || count > 1U + is_first))
			return fail_usage(err, "join needs %s",
					  is_first ? "LEFT and RIGHT" : "just RIGHT after then");
		if (!step->type->has_right_input && !is_first && count)
			return fail_usage(err,
					  "%s: unexpected input \"%s\": only the first step "
					  "accepts input operands",
					  step->type->info.name, step->operands[0]);
		for (size_t i = 0; i < count; i++)
			stdin_count += !strcmp(step->operands[i], "-");
	}
	return stdin_count > 1 ? fail_usage(err, "standard input can be read only once") : 0;
}

/* Whether the option changes how `input` is read, or agrees with how its dataset was ingested. */
static bool is_option_applicable(const struct option_value *value, const struct plan_input *input)
{
	const struct dialect *dialect = input->fragment.schema;
	bool has_files = !input->dataset;

	switch (value->spec - job_options) {
	case OPT_FORMAT:
		return has_files || value->number == dialect->format;
	case OPT_SEPARATOR:
		return has_files || (unsigned char)value->text[0] == dialect->separator;
	case OPT_HEADER:
		return has_files ? is_table(dialect) : dialect->header.size > 0;
	case OPT_NO_HEADER:
		return has_files || !dialect->header.size;
	case OPT_RECORD_END:
	case OPT_RECORD_SIZE:
		return has_files && dialect->format == FORMAT_LINES;
	case OPT_ESCAPE:
		return has_files && dialect->format == FORMAT_CSV;
	case OPT_SKIP_LINES:
	case OPT_ENCODING:
	case OPT_COMMENT:
		return has_files;
	default:
		return true;
	}
}

static int check_option_applicable(const struct sherd_job *job, const struct option_value *value,
				   struct sherd_error *err)
{
	bool has_files = false;

	for (const struct plan_input *input = job->plan.inputs; input; input = input->next) {
		if (is_option_applicable(value, input))
			return 0;
		has_files |= !input->dataset;
	}
	if (!has_files)
		return fail_usage(err, "a dataset is read as it was ingested (to read it another "
				       "way, pipe sherd cat into sherd)");
	if (value->spec == &job_options[OPT_HEADER])
		return fail_usage(err, "--header is for --format csv and tsv");
	if (value->spec == &job_options[OPT_ESCAPE])
		return fail_usage(err, "--escape is for --format csv");
	return fail_usage(err, "--record-end and --record-size are for --format lines");
}

/* An option that applies to no input would give a result that the user did not ask for. */
int job_validate_input_options(const struct sherd_job *job, struct sherd_error *err)
{
	for (size_t i = 0; i < JOB_OPTION_COUNT; i++) {
		const struct option_value *value = find_option(&job->options, &job_options[i]);

		if (value)
			TRY(check_option_applicable(job, value, err));
	}
	return 0;
}

static int check_input_option_values(const struct sherd_job *job, struct sherd_error *err)
{
	const char *separator = get_option_string(&job->options, &job_options[OPT_SEPARATOR]);
	const char *comment = get_option_string(&job->options, &job_options[OPT_COMMENT]);
	const char *escape = get_option_string(&job->options, &job_options[OPT_ESCAPE]);

	if (job_has_option(job, OPT_HEADER) && job_has_option(job, OPT_NO_HEADER))
		return fail_usage(err, "--header and --no-header are mutually exclusive");
	if (job_has_option(job, OPT_RECORD_END) && job_has_option(job, OPT_RECORD_SIZE))
		return fail_usage(err, "--record-end and --record-size are mutually exclusive");
	if (separator && !is_valid_separator(*separator))
		return fail_usage(err, "-t cannot be a line end or a double quote");
	if (comment && (!*comment || !is_valid_separator(*comment)))
		return fail_usage(err, "--comment cannot be NUL, a line end or a double quote");
	if (escape && (!*escape || (!is_valid_separator(*escape) && *escape != '"')))
		return fail_usage(err, "--escape cannot be NUL or a line end");
	return 0;
}

int job_validate_operands(const struct sherd_job *job, struct sherd_error *err)
{
	TRY(check_operands(job, err));
	return check_input_option_values(job, err);
}
