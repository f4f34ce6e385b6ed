/* The options that steps share, and validation and formatting of a step's arguments. */
#include "plan/step.h"

#include <stdio.h>
#include <stdlib.h>

#include "data/udf_adapter.h"
#include "format/metadata.h"

constexpr int FORMATTED_OPERANDS_MAX = 20;

const struct option_spec key_option = {
	.info = { .name = "key",
		  .letter = 'k',
		  .value_name = "KEY",
		  .help = "FIELD[:FLAGS],... (n: as a number, r: reversed)" },
	.kind = OPTION_KEY,
};

const struct option_spec partitions_option = {
	.info = { .name = "number",
		  .letter = 'n',
		  .value_name = "N",
		  .help = "partitions (default: as many as the input has)" },
	.kind = OPTION_INTEGER,
	.min = 1,
	.max = PARTITIONS_MAX,
};

const struct option_spec seed_option = {
	.info = { .name = "seed",
		  .value_name = "S",
		  .help = "repeats a run (default: random, and printed)" },
	.kind = OPTION_INTEGER,
};

const struct option_spec to_option = {
	.info = { .name = "to",
		  .value_name = "FORMAT",
		  .help = "(default: the input's)",
		  .choices = FORMAT_CHOICES },
	.kind = OPTION_FORMAT,
};

bool is_always_random(const struct step *)
{
	return true;
}

const struct option_spec *find_option_spec(const struct option_spec *const *specs, const char *name)
{
	for (; specs && *specs; specs++)
		if (!strcmp((*specs)->info.name, name))
			return *specs;
	return nullptr;
}

const char *find_step_command(const struct step *step)
{
	for (const struct option_value *value = step->options.first; value; value = value->next)
		if (value->spec->kind == OPTION_COMMAND)
			return value->text;
	return nullptr;
}

/* These callbacks change the step's type, and so the options that it takes. */
static bool has_type_callback(const struct step *step)
{
	const struct step_functions *functions = &step->functions;

	return functions->map.call || functions->partitioner.call || functions->comparator.call;
}

static int check_option_accepted(const struct step *step, const struct option_spec *spec,
				 struct sherd_error *err)
{
	if (find_option_spec(step->type->options, spec->info.name) == spec)
		return 0;
	return fail_usage(err, "%s%s takes no %s", step->type->info.name,
			  has_type_callback(step) ? " with a function" : "",
			  format_option(spec).text);
}

int step_add_option(struct step *step, const struct option_spec *spec, const char *text,
		    struct arena *arena, struct sherd_error *err)
{
	bool is_field_list = spec->kind == OPTION_KEY || spec->kind == OPTION_FIELD_LIST;

	TRY(check_option_accepted(step, spec, err));
	if (!spec->is_repeatable && has_option(&step->options, spec))
		return fail_usage(err, "%s: option %s specified more than once%s",
				  step->type->info.name, format_option(spec).text,
				  is_field_list ? " (separate fields with commas)" : "");
	return option_list_add(&step->options, spec, text, arena, err);
}

static size_t count_given(const struct step *step, const struct option_spec *const *specs)
{
	size_t count = 0;

	for (; specs && *specs; specs++)
		count += has_option(&step->options, *specs);
	return count;
}

struct option_enumeration {
	char text[160];
};

/* Joins the options of `specs` for which has_option() equals `is_given`, as in "-a, -b or -c". */
static struct option_enumeration
enumerate_options(const struct step *step, const struct option_spec *const *specs, bool is_given)
{
	struct option_enumeration list = {};

	for (size_t length = 0; *specs; specs++) {
		bool is_last = is_given ? !count_given(step, specs + 1) : !specs[1];
		const char *conjunction = is_given ? " and " : " or ";

		if (has_option(&step->options, *specs) == is_given)
			length += (size_t)snprintf(list.text + length, sizeof list.text - length,
						   "%s%s",
						   !length   ? ""
						   : is_last ? conjunction
							     : ", ",
						   format_option(*specs).text);
	}
	return list;
}

int step_validate_options(const struct step *step, struct sherd_error *err)
{
	const struct step_type *type = step->type;

	for (const struct option_value *value = step->options.first; value; value = value->next)
		TRY(check_option_accepted(step, value->spec, err));
	if (type->required_options && !count_given(step, type->required_options))
		return fail_usage(err, "%s needs %s", type->info.name,
				  enumerate_options(step, type->required_options, false).text);
	for (size_t i = 0; i < COUNT_OF(type->exclusive_options); i++)
		if (type->exclusive_options[i] && count_given(step, type->exclusive_options[i]) > 1)
			return fail_usage(
				err, "%s takes only one of %s", type->info.name,
				enumerate_options(step, type->exclusive_options[i], true).text);
	return 0;
}

static void write_shell_word(FILE *stream, const char *word)
{
	static const char unquoted[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
				       "0123456789@%+=:,./_-";
	const char *quote = *word && !word[strspn(word, unquoted)] ? "" : "'";

	(void)fprintf(stream, " %s", quote);
	for (; *word; word++)
		(void)(*word == '\'' ? fputs("'\\''", stream) : fputc(*word, stream));
	(void)fputs(quote, stream);
}

static bool is_memory_input(const struct step *step, const char *operand)
{
	const struct memory_input *input = step->memory_inputs;

	while (input && strcmp(input->path, operand) != 0)
		input = input->next;
	return input;
}

const char *step_format_arguments(const struct step *step, struct arena *arena)
{
	const char *copy = nullptr;
	char *text = nullptr;
	size_t size;
	FILE *stream = open_memstream(&text, &size);

	if (!stream)
		return nullptr;
	for (size_t i = 0; i < MIN(step->operand_count, FORMATTED_OPERANDS_MAX); i++)
		write_shell_word(stream, is_memory_input(step, step->operands[i])
						 ? "(memory)"
						 : step->operands[i]);
	if (step->operand_count > FORMATTED_OPERANDS_MAX)
		(void)fprintf(stream, " (and %zu more)",
			      step->operand_count - FORMATTED_OPERANDS_MAX);
	if (has_type_callback(step))
		write_shell_word(stream, UDF_OPTION_TEXT);
	for (const struct option_value *value = step->options.first; value; value = value->next) {
		write_shell_word(stream, format_option(value->spec).text);
		if (value->spec->kind != OPTION_FLAG)
			write_shell_word(stream, value->text);
	}
	if (fclose(stream) == 0 && text)
		copy = arena_copy_string(arena, slice_skip(slice_from_string(text), size > 0));
	free(text);
	return copy;
}
