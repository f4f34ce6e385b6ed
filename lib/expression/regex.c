/*
 * PCRE2 is given only valid UTF-8, because its own handling of invalid bytes ends every match at
 * one, and its JIT then mismatches \S, \W and \D. Invalid bytes are replaced by U+FFFD in a copy.
 * ASCII values use a second compilation without Unicode tables, which is equivalent and faster.
 */
#include "expression/regex.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "data/valid_utf8.h"
#include "expression/literal_search.h"

/* Backtracking memory that a match may use before any is charged to the worker's scratch. */
constexpr size_t DEFAULT_STACK_BYTES = 64 * KIB;

struct program {
	pcre2_code *code;
	bool has_jit;
};

struct regex {
	struct literal_search literals;
	struct program ascii, unicode;
};

/* The state of one thread's matching. */
struct match_state {
	pcre2_match_data *data;
	pcre2_match_context *context;
};

static void release_regex(void *object)
{
	struct regex *self = object;

	pcre2_code_free(self->ascii.code);
	pcre2_code_free(self->unicode.code);
}

struct error_message {
	char text[160];
};

static struct error_message get_error_message(int code)
{
	struct error_message message;

	(void)pcre2_get_error_message(code, (PCRE2_UCHAR *)message.text, sizeof message.text);
	return message;
}

/* Replaces `*code`, unless compilation fails. */
static int compile_pattern(pcre2_code **code, const char *text, uint32_t options,
			   struct sherd_error *err)
{
	PCRE2_SIZE offset;
	int error_code;
	pcre2_code *compiled =
		pcre2_compile((PCRE2_SPTR)text, PCRE2_ZERO_TERMINATED,
			      options | PCRE2_DOLLAR_ENDONLY, &error_code, &offset, nullptr);

	if (!compiled)
		return fail_usage(err, "--match %s: %s, at byte %zu", text,
				  get_error_message(error_code).text, offset);
	pcre2_code_free(*code);
	*code = compiled;
	return 0;
}

/*
 * PCRE2 10.42 misses (?=a)b?a in "a": it takes the first character from the lookahead, and then
 * requires the same character again after it.
 */
static bool has_lookahead_defect(const pcre2_code *code, const char *text)
{
	uint32_t first = 0, last = 0;

	(void)pcre2_pattern_info(code, PCRE2_INFO_FIRSTCODEUNIT, &first);
	(void)pcre2_pattern_info(code, PCRE2_INFO_LASTCODEUNIT, &last);
	return first && (first | 0x20) == (last | 0x20) &&
	       (strstr(text, "(?=") || strstr(text, "(*"));
}

/*
 * The JIT of PCRE2 10.42 misses (a|)b*a in "a": its early-fail optimization mishandles a repeat
 * that follows a group with alternatives. This test of the text errs towards true.
 */
static bool has_early_fail_defect(const char *text)
{
	for (const char *token = "(|)"; *token && text; token++)
		text = strchr(text, *token);
	return text && strpbrk(text, "*+{");
}

static int compile_program(struct program *program, const char *text, uint32_t options,
			   struct arena *arena, struct sherd_error *err)
{
	bool disables_optimizations;
	size_t jit_size = 0;

	TRY(compile_pattern(&program->code, text, options, err));
	disables_optimizations = has_lookahead_defect(program->code, text);
	if (!disables_optimizations && has_early_fail_defect(text)) {
		/* Early-fail analysis stops at this depth; the other optimizations do not. */
		const char *nested = arena_printf(arena, "(?:(?:(?:(?:(?:%s\\E)))))", text);

		if (!nested)
			return fail_no_memory(err);
		/* A leading (*OPTION) or a trailing comment cannot be nested. */
		disables_optimizations = compile_pattern(&program->code, nested, options, err) < 0;
	}
	if (disables_optimizations)
		TRY(compile_pattern(&program->code, text, options | PCRE2_NO_START_OPTIMIZE, err));
	(void)pcre2_jit_compile(program->code, PCRE2_JIT_COMPLETE);
	(void)pcre2_pattern_info(program->code, PCRE2_INFO_JITSIZE, &jit_size);
	program->has_jit = jit_size > 0;
	return 0;
}

int regex_new(struct regex **out, const char *text, struct exec_context *context,
	      struct sherd_error *err)
{
	struct arena *arena = &context->arena;
	struct regex *self = arena_alloc_object(arena, sizeof *self, release_regex);
	char *copy = arena_copy_string(arena, slice_from_string(text));

	if (!self || !copy)
		return fail_no_memory(err);
	*out = self;
	TRY(compile_program(&self->unicode, text, PCRE2_UTF | PCRE2_UCP, arena, err));
	if (!strstr(text, UTF8_REPLACEMENT))
		self->literals = literal_search_parse(copy);
	if (self->literals.count)
		return 0;
	/* A pattern needs PCRE2_UTF if it has a non-ASCII character, or an escape like \x{100}. */
	if (!is_ascii(slice_from_string(text)) ||
	    compile_program(&self->ascii, text, 0, arena, err) < 0)
		return compile_program(&self->ascii, text, PCRE2_UTF, arena, err);
	return 0;
}

static ALWAYS_INLINE int run_program(const struct program *program, struct slice text,
				     const struct match_state *state)
{
	if (LIKELY(program->has_jit))
		return pcre2_jit_match(program->code, (PCRE2_SPTR)text.data, text.size, 0, 0,
				       state->data, state->context);
	return pcre2_match(program->code, (PCRE2_SPTR)text.data, text.size, 0, PCRE2_NO_UTF_CHECK,
			   state->data, state->context);
}

/* Call release_match_state() even if this fails. */
static int init_match_state(struct match_state *state, size_t stack_bytes, struct sherd_error *err)
{
	*state = (struct match_state){ .data = pcre2_match_data_create(1, nullptr),
				       .context = pcre2_match_context_create(nullptr) };
	if (!state->data || !state->context)
		return fail_no_memory(err);
	/* The interpreter holds both its old and its new frame vector while it grows. */
	pcre2_set_heap_limit(state->context, (uint32_t)(stack_bytes / 2 / KIB));
	return 0;
}

static void release_match_state(const struct match_state *state)
{
	pcre2_match_data_free(state->data);
	pcre2_match_context_free(state->context);
}

/* Stores PCRE2's status in `*result`. The stack is charged to the worker's memory limit. */
static int run_with_stack(const struct program *program, struct slice text, size_t stack_bytes,
			  int *result, struct worker *worker)
{
	pcre2_jit_stack *stack = nullptr;
	struct match_state state;
	int status;

	TRY(scratch_ensure_available(worker, stack_bytes));
	status = init_match_state(&state, stack_bytes, &worker->error);
	if (status == 0 && program->has_jit) {
		stack = pcre2_jit_stack_create(stack_bytes, stack_bytes, nullptr);
		status = stack ? 0 : fail_no_memory(&worker->error);
		pcre2_jit_stack_assign(state.context, nullptr, stack);
	}
	if (status == 0)
		*result = run_program(program, text, &state);
	pcre2_jit_stack_free(stack);
	release_match_state(&state);
	return status;
}

/* Returns 1 if `value` matches and 0 if not, for any bytes and any depth of backtracking. */
static int match_any_value(const struct regex *self, struct value value,
			   const struct match_state *state, struct worker *worker)
{
	struct buffer_stack_node **mark = scratch_mark(worker);
	const struct program *program = &self->ascii;
	struct slice text = value_to_slice(value);
	int result;

	if (!is_ascii(text)) {
		program = &self->unicode;
		TRY(replace_invalid_utf8(&text, worker));
	}
	result = run_program(program, text, state);
	for (size_t stack_bytes = 8 * DEFAULT_STACK_BYTES;
	     result == PCRE2_ERROR_JIT_STACKLIMIT || result == PCRE2_ERROR_HEAPLIMIT;
	     stack_bytes *= 2)
		TRY(run_with_stack(program, text, stack_bytes, &result, worker));
	scratch_rewind(worker, mark);
	if (result < PCRE2_ERROR_NOMATCH)
		return fail(&worker->error, "--match failed on \"%.*s\": %s", EXCERPT(value),
			    get_error_message(result).text);
	return result >= 0;
}

static int match_values(const struct regex *self, const struct value *values, size_t count,
			uint8_t *matches, const struct match_state *state, struct worker *worker)
{
	const struct scanner *scan = get_scanner();

	for (size_t i = 0; i < count; i++) {
		int result = PCRE2_ERROR_NULL; /* Any error status selects the general path. */

		if (!matches[i] || values[i].kind == VALUE_NULL)
			result = PCRE2_ERROR_NOMATCH;
		else if (LIKELY(is_certainly_ascii(values[i], scan)))
			result = run_program(&self->ascii, value_to_slice(values[i]), state);
		matches[i] = result >= 0;
		if (UNLIKELY(result < PCRE2_ERROR_NOMATCH)) {
			result = match_any_value(self, values[i], state, worker);
			TRY(result);
			matches[i] = (uint8_t)result;
		}
	}
	return 0;
}

int regex_match_values(struct regex *self, struct worker *worker, const struct value *values,
		       size_t count, uint8_t *matches)
{
	struct match_state state;
	int status;

	if (self->literals.count)
		return literal_search_match_values(&self->literals, worker, values, count, matches);
	status = init_match_state(&state, DEFAULT_STACK_BYTES, &worker->error);
	if (status == 0)
		status = match_values(self, values, count, matches, &state, worker);
	release_match_state(&state);
	return status;
}
