/* Splits a condition into its parts, infers the constant's type and rejects ambiguous input. */
#include "expression/condition.h"

#include "base/text.h"
#include "data/cell_type.h"

#define COMPARISON_BYTES "=!<>"
#define ARITHMETIC_BYTES "+-*/%"
#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define WHITESPACE " \t\r\n"

static const struct {
	const char *token;
	unsigned accepted_outcomes;
	bool is_range;
} comparisons[] = {
	{ .token = "!=",
	  .accepted_outcomes = OUTCOME_LESS | OUTCOME_GREATER | OUTCOME_UNORDERED,
	  .is_range = false },
	{ .token = "<>",
	  .accepted_outcomes = OUTCOME_LESS | OUTCOME_GREATER | OUTCOME_UNORDERED,
	  .is_range = false },
	{ .token = "<=", .accepted_outcomes = OUTCOME_LESS | OUTCOME_EQUAL, .is_range = true },
	{ .token = ">=", .accepted_outcomes = OUTCOME_GREATER | OUTCOME_EQUAL, .is_range = true },
	{ .token = "==", .accepted_outcomes = OUTCOME_EQUAL, .is_range = false },
	{ .token = "=", .accepted_outcomes = OUTCOME_EQUAL, .is_range = false },
	{ .token = "<", .accepted_outcomes = OUTCOME_LESS, .is_range = true },
	{ .token = ">", .accepted_outcomes = OUTCOME_GREATER, .is_range = true },
};

#define AND_ADVICE "repeat the option, as in --where 'a >= 1' --where 'b <= 5'"
#define OR_ADVICE "for one of several values, use -f FIELD --match '^(A|B)$'"
#define NULL_ADVICE \
	"-f FIELD --match . keeps the records that have a value, and with -v those that are null " \
	"or empty"

/* Operators of SQL and C, in order of precedence for choosing a message. */
static const struct {
	const char *token, *advice;
} unsupported_operators[] = {
	{ .token = "or", .advice = OR_ADVICE },
	{ .token = "||", .advice = OR_ADVICE },
	{ .token = "between", .advice = AND_ADVICE },
	{ .token = "and", .advice = AND_ADVICE },
	{ .token = "&&", .advice = AND_ADVICE },
	{ .token = "in", .advice = OR_ADVICE },
	{ .token = "like", .advice = "use -f FIELD --match REGEX" },
	{ .token = "ilike", .advice = "use -f FIELD --match '(?i)REGEX'" },
	{ .token = "is", .advice = NULL_ADVICE },
	{ .token = "not", .advice = "use != or -v" },
};

struct parser {
	struct condition *condition;
	const struct dialect *dialect;
	struct arena *arena;
	struct sherd_error *err;
};

static bool is_in_set(char byte, const char *set)
{
	return byte && strchr(set, byte);
}

static bool contains_any(struct slice text, const char *set)
{
	for (size_t i = 0; i < text.size; i++)
		if (is_in_set(text.data[i], set))
			return true;
	return false;
}

/* Returns the index in unsupported_operators of one that is outside double quotes, or -1. */
static int find_unsupported_operator(struct slice text)
{
	for (int i = 0; i < (int)COUNT_OF(unsupported_operators); i++) {
		const char *token = unsupported_operators[i].token;
		bool is_keyword = is_in_set(token[0], LETTERS);

		for (struct slice rest = text; rest.size; rest = slice_skip(rest, rest.size > 0)) {
			struct slice word =
				consume_until(&rest, is_keyword ? WHITESPACE "()" : token);

			if (is_keyword ? word.size < text.size && equals_ignoring_case(word, token)
				       : slice_starts_with(rest, slice_from_string(token)))
				return i;
		}
	}
	return -1;
}

/* Appends `text` as the content of a double-quoted shell word, doubling each `quote`. */
static char *append_shell_escaped(char *to, struct slice text, char quote)
{
	for (size_t i = 0; i < text.size; i++) {
		if (is_in_set(text.data[i], "\"$`\\"))
			*to++ = '\\';
		else if (text.data[i] == quote)
			*to++ = quote;
		*to++ = text.data[i];
	}
	return to;
}

/* Returns a message with `reason` and the spelling that compares with VALUE as text, or nullptr. */
static const char *format_value_error(const struct parser *parser, const char *reason)
{
	const struct condition *condition = parser->condition;
	char *quoted = arena_alloc(parser->arena, 2, strlen(condition->source) + 4), *end;

	if (!quoted || !reason)
		return nullptr;
	end = stpcpy(append_shell_escaped(quoted, condition->field, '\0'), " ");
	end = stpcpy(append_shell_escaped(end, condition->comparison, '\0'), " '");
	*append_shell_escaped(end, slice_from_string(condition->text), '\'') = '\'';
	return arena_printf(
		parser->arena,
		"--where %.200s: %s (to compare with that text, write --where \"%.300s\")",
		condition->source, reason, quoted);
}

static int fail_value(const struct parser *parser, const char *reason)
{
	const char *message = format_value_error(parser, reason);

	return message ? fail_usage(parser->err, "%s", message) : fail_no_memory(parser->err);
}

/* Returns `fallback`, unless the condition has an operator that needs more specific advice. */
static const char *describe_expression(const struct parser *parser, const char *fallback)
{
	int index = find_unsupported_operator(slice_from_string(parser->condition->source));

	if (index < 0)
		return fallback;
	return arena_printf(parser->arena, "\"%s\" is not supported; %s",
			    unsupported_operators[index].token,
			    unsupported_operators[index].advice);
}

static int fail_expression(const struct parser *parser, const char *fallback)
{
	const char *reason = describe_expression(parser, fallback);

	if (!reason)
		return fail_no_memory(parser->err);
	return fail_usage(parser->err, "--where %.200s: %s", parser->condition->source, reason);
}

struct slice condition_get_field(const char *source)
{
	struct slice rest = slice_from_string(source);

	return trim_blanks(consume_until(&rest, COMPARISON_BYTES));
}

static int split_condition(const struct parser *parser)
{
	struct condition *condition = parser->condition;
	struct slice rest = slice_from_string(condition->source);

	condition->field = trim_blanks(consume_until(&rest, COMPARISON_BYTES));
	condition->comparison =
		(struct slice){ rest.data, strspn(rest.data, COMPARISON_BYTES "~") };
	condition->value = trim_blanks(slice_skip(rest, condition->comparison.size));
	for (size_t i = 0; i < COUNT_OF(comparisons) && condition->field.size; i++) {
		if (slice_equal(condition->comparison, slice_from_string(comparisons[i].token))) {
			condition->accepted_outcomes = comparisons[i].accepted_outcomes;
			condition->is_range = comparisons[i].is_range;
			return 0;
		}
	}
	return fail_expression(parser, "expected FIELD OP VALUE, where OP is one of = != < <= > >= "
				       "(for a regular expression, use -f FIELD --match REGEX)");
}

static bool is_column_name(const struct dialect *dialect, struct slice text)
{
	for (uint32_t i = 0; dialect->names && i < dialect->column_count; i++)
		if (field_matches_name(text, dialect->names[i]))
			return true;
	return false;
}

/* A header may have any name. Other names may have spaces and hyphens, but no other operators. */
static int check_field(const struct parser *parser)
{
	struct slice field = parser->condition->field, rest = field;

	if (is_column_name(parser->dialect, field) ||
	    (is_table(parser->dialect) && !parser->dialect->column_count))
		return 0;
	consume_until(&rest, "+*/%()");
	if (rest.size || field.data[0] == '\'' || memmem(field.data, field.size, " - ", 3) ||
	    find_unsupported_operator(field) >= 0)
		return fail_expression(
			parser,
			"the left side must be one field; arithmetic, functions and constants are "
			"not supported (write a field with such a name in double quotes)");
	return 0;
}

/* Copies a value that is exactly one quoted string, in which a doubled quote stands for one. */
static bool parse_quoted(struct slice value, char *to)
{
	char quote = value.data[0];

	for (size_t i = 1; i < value.size; i++) {
		if (value.data[i] == quote) {
			if (++i == value.size) {
				*to = '\0';
				return true;
			}
			if (value.data[i] != quote)
				return false;
		}
		*to++ = value.data[i];
	}
	return false;
}

/* Returns the length of the operand that starts `text`: a number such as 1e-3, or a name. */
static size_t measure_operand(const char *text, bool *is_number)
{
	size_t length = strcspn(text, ARITHMETIC_BYTES "()");
	struct decimal number;

	if (length && is_in_set(text[length], "+-") && is_digit(text[0]) &&
	    (text[length - 1] | 0x20) == 'e')
		length += 1 + strspn(text + length + 1, DIGITS);
	decimal_parse_general((struct slice){ text, length }, MARK_POINT, &number);
	*is_number = number.kind == DECIMAL_VALID;
	return length;
}

/* Whether `word` is like 2026-03, 2026/03/01 or 555-010-0199, and so not meant as arithmetic. */
static bool is_date_or_code(const char *word)
{
	size_t first = strspn(word, DIGITS), second;
	char separator = word[first];

	if (!first || !is_in_set(separator, "-/") ||
	    word[strspn(word, separator == '-' ? DIGITS "-" : DIGITS "/")])
		return false;
	second = strspn(word + first + 1, DIGITS);
	return word[first + 1 + second] || (first == 4 && second == 2);
}

/*
 * Returns 1 if `word` has the form of arithmetic, and then appends its non-numeric operands to
 * `names`, as slices. A path such as /shop, or a name such as c++, does not have that form.
 */
static int parse_arithmetic(const char *word, struct buffer *names, struct sherd_error *err)
{
	if (!strpbrk(word, ARITHMETIC_BYTES) || is_date_or_code(word))
		return 0;
	for (const char *next = word;; next++) {
		struct slice operand;
		bool is_number;

		next += strspn(next, "(");
		next += *next == '-';
		operand = (struct slice){ next, measure_operand(next, &is_number) };
		if (!operand.size)
			return 0;
		if (!is_number)
			TRY(buffer_append(names, &operand, sizeof operand, err));
		next += operand.size;
		next += strspn(next, ")");
		if (!is_in_set(*next, ARITHMETIC_BYTES))
			return !*next;
		next += next[0] == next[1] && is_in_set(*next, "*/");
	}
}

/*
 * Fails if every one of `names` is a field that the dialect knows. In JSON only the records can
 * show that, so the paths are stored in `reference`.
 */
static int check_reference(const struct parser *parser, const struct slice *names,
			   size_t name_count, struct field_reference *reference)
{
	struct field *fields = arena_alloc(parser->arena, name_count + 1, sizeof *fields);
	bool is_json = parser->dialect->format == FORMAT_JSONL, are_all_known = true;
	struct sherd_error bind_error;

	if (!fields)
		return fail_no_memory(parser->err);
	for (size_t i = 0; i < name_count; i++) {
		int status = field_bind(&fields[i], names[i], parser->dialect, parser->arena,
					&bind_error);
		bool is_named = is_column_name(parser->dialect, names[i]);

		if (status < 0 && status != SHERD_USAGE)
			return fail_no_memory(parser->err);
		if (!is_named && (status < 0 || fields[i].kind == FIELD_UNRESOLVED ||
				  (is_json && !fields[i].depth)))
			return 0;
		are_all_known &= is_named || !is_json;
	}
	if (are_all_known)
		return fail_usage(parser->err, "%s", parser->condition->ambiguity_message);
	*reference = (struct field_reference){ .fields = fields, .field_count = name_count };
	return 0;
}

static int check_is_not_field(const struct parser *parser)
{
	struct condition *condition = parser->condition;

	condition->ambiguity_message =
		format_value_error(parser, "the right side refers to a field, and only comparison "
					   "with a constant is supported");
	if (!condition->ambiguity_message)
		return fail_no_memory(parser->err);
	return check_reference(parser, &condition->value, 1, &condition->references[0]);
}

static int check_is_not_arithmetic(const struct parser *parser)
{
	struct condition *condition = parser->condition;
	struct buffer *names = arena_alloc_buffer(parser->arena);
	int status = names ? parse_arithmetic(condition->text, names, parser->err)
			   : fail_no_memory(parser->err);

	if (status <= 0)
		return status;
	if (!names->size)
		return fail_value(parser, "arithmetic is not supported; write its result");
	return check_reference(parser, BUFFER_ITEMS(names, struct slice),
			       BUFFER_COUNT(names, struct slice), &condition->references[1]);
}

/* Whether `word` has a second comparison, as in a=1,b=2. URL queries and base64 padding do not. */
static bool has_comparison(const char *word)
{
	const char *equals = word + strcspn(word, "=?");

	return strpbrk(word, "<>") || (*equals == '=' && equals[strspn(equals, "=")]);
}

/* Whether `word` starts with a function call or a parenthesis. */
static bool is_call(const char *word)
{
	return word[strspn(word, LETTERS DIGITS "_-")] == '(';
}

/* Whether `word` is like 1,200, 1_000, $5, 10k or 5%, which must not be ordered as text. */
static bool is_formatted_number(const char *word)
{
	const char *digits = word + strspn(word, "+-$"),
		   *suffix = digits + strspn(digits, DIGITS ",._");

	return is_digit(digits[0]) && strchr(digits, '.') == strrchr(digits, '.') &&
	       !suffix[strspn(suffix, LETTERS "%")];
}

/*
 * Returns whether VALUE looks like an identifier, such as 007. In an equality test, that includes a
 * hash such as 0e123, which as a number would equal 0e456.
 */
static bool is_zero_padded(const struct condition *condition)
{
	const char *digits = condition->text + is_in_set(condition->text[0], "+-");

	return digits[0] == '0' &&
	       (is_digit(digits[1]) ||
		(!condition->is_range && digits[1] == 'e' && is_digit(digits[2])));
}

/* Whether `text` starts with a year and a month, or consists of the parts of a date or time. */
static bool is_date_like(const char *text)
{
	return (strspn(text, DIGITS) == 4 && text[4] == '-' && is_digit(text[5])) ||
	       classify_cell(slice_from_string(text)) == CELL_DATE;
}

/*
 * Whether `word` is a date whose text order is not chronological: its year is last, its month or
 * day is not zero-padded, or its month is a name.
 */
static bool is_non_iso_date(const char *word)
{
	size_t first = strspn(word, DIGITS), second, third = 0;
	char separator = word[first];
	const char *rest;

	if (strspn(word + strspn(word, DIGITS "-/."), LETTERS) >= 3)
		return classify_cell(slice_from_string(word)) == CELL_DATE;
	if (!first || !is_in_set(separator, "-/."))
		return false;
	second = strspn(word + first + 1, DIGITS);
	rest = word + first + 1 + second;
	if (*rest == separator)
		third = strspn(rest + 1, DIGITS);
	if (!third)
		return separator != '.' && !*rest &&
		       ((first <= 2 && second == 4) || (first == 4 && second == 1));
	if (second > 2 || rest[1 + third] == separator)
		return false;
	if (first == 4)
		return third <= 2 && second + third < 4;
	/* 1.2.10 is a version, but 01.02.10 and 1/2/10 are dates. */
	return first <= 2 &&
	       (third == 4 || (third == 2 && (separator != '.' || first + second == 4)));
}

/*
 * Whether `word` is a number or a date followed by other characters, such as "5;" or "1e3x".
 * Identifiers such as 8f3a, 1.2.3 and 2026-Q1 have further digits and no other punctuation.
 */
static bool has_trailing_characters(const char *word)
{
	const char *digits = word + strspn(word, "+-."), *rest = digits + strspn(digits, DIGITS);

	if (rest == digits)
		return false;
	if (*rest == '.')
		rest += 1 + strspn(rest + 1, DIGITS);
	if (is_in_set(*rest, "eE"))
		rest += 1 + strspn(rest + 1, DIGITS);
	return !strpbrk(rest, DIGITS) || rest[strspn(rest, LETTERS DIGITS "+-./:_")] ||
	       !is_in_set(rest[strlen(rest) - 1], LETTERS DIGITS);
}

static int parse_word(const struct parser *parser)
{
	struct condition *condition = parser->condition;
	struct slice value = condition->value;
	const char *word = condition->text;

	if (contains_any(value, WHITESPACE) || find_unsupported_operator(value) >= 0 ||
	    has_comparison(word) || is_call(word))
		return fail_value(
			parser,
			describe_expression(parser,
					    "the right side must be one constant; arithmetic, "
					    "functions and further comparisons are not supported"));
	if (equals_ignoring_case(value, "null"))
		return fail_value(parser, "a comparison with null is never true; " NULL_ADVICE);
	decimal_parse_general(value, get_argument_mark(parser->dialect), &condition->number);
	if (condition->number.kind == DECIMAL_VALID) {
		condition->type = is_zero_padded(condition) ? CONSTANT_TEXT : CONSTANT_NUMBER;
		if (condition->is_range && condition->type == CONSTANT_TEXT)
			return fail_value(parser,
					  "a zero-padded number is ambiguous in a range test; "
					  "remove the leading zeros to compare as a number");
		return is_finite_exponent(condition->number.exponent) ? 0
								      : check_is_not_field(parser);
	}
	if (!condition->is_range &&
	    (equals_ignoring_case(value, "true") || equals_ignoring_case(value, "false"))) {
		condition->type = CONSTANT_BOOLEAN;
		return 0;
	}
	if (condition->is_range && (!value.size || condition->number.kind == DECIMAL_TOO_LONG ||
				    is_formatted_number(word)))
		return fail_value(parser,
				  "the right side is not a valid number, such as 1200 or 1.5e3");
	TRY(check_is_not_field(parser));
	if (condition->is_range && is_non_iso_date(word))
		return fail_value(parser,
				  "dates are compared as text, which is chronological only for "
				  "ISO 8601; write the field and the value as YYYY-MM-DD");
	TRY(check_is_not_arithmetic(parser));
	if (condition->is_range && has_trailing_characters(word))
		return fail_value(parser, "the right side has trailing characters after a number; "
					  "remove them");
	return 0;
}

int condition_parse(struct condition *condition, const char *source, const struct dialect *dialect,
		    struct arena *arena, struct sherd_error *err)
{
	const struct parser parser = {
		.condition = condition, .dialect = dialect, .arena = arena, .err = err
	};
	char *text;

	*condition = (struct condition){ .source = source };
	TRY(split_condition(&parser));
	TRY(check_field(&parser));
	condition->text = text = arena_copy_string(arena, condition->value);
	if (!text)
		return fail_no_memory(err);
	if (!is_in_set(text[0], "'\""))
		TRY(parse_word(&parser));
	else if (!parse_quoted(condition->value, text))
		return fail_expression(&parser, "the right side must be one quoted text; write a "
						"quote inside it twice, as in 'it''s'");
	condition->is_date_range = condition->is_range && is_date_like(text);
	/* Double quotes delimit field names too. */
	return condition->value.data[0] == '"' ? check_is_not_field(&parser) : 0;
}

static bool is_missing_date(struct slice text)
{
	enum cell_type type;

	if (LIKELY(text.size && is_digit(text.data[0])))
		return false;
	text = trim_blanks(text);
	type = classify_cell(text);
	return type == CELL_EMPTY || type == CELL_PLACEHOLDER || equals_ignoring_case(text, "NaT");
}

void condition_exclude_missing_dates(const struct condition *condition, const struct value *values,
				     size_t count, uint8_t *matches)
{
	if (!condition->is_date_range)
		return;
	for (size_t i = 0; i < count; i++)
		matches[i] &= !is_missing_date(value_to_slice(values[i]));
}
