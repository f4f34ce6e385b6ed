/* Parses and validates option values. */
#include "plan/option.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "base/text.h"
#include "data/key.h"
#include "expression/condition.h"

struct option_label format_option(const struct option_spec *spec)
{
	struct option_label label = { .text = { '-', spec->info.letter } };

	if (!spec->info.letter)
		(void)snprintf(label.text, sizeof label.text, "--%s", spec->info.name);
	return label;
}

static bool parse_size(const char *text, uint64_t *size)
{
	static const char units[] = "KMGT";
	size_t digits = strspn(text, "0123456789");
	const char *rest = text + digits, *unit = *rest ? strchr(units, toupper(*rest)) : nullptr;
	unsigned shift = unit ? 10 * (unsigned)(unit - units + 1) : 0;

	if (!parse_uint64((struct slice){ text, digits }, size) || *size > UINT64_MAX >> shift)
		return false;
	*size <<= shift;
	rest += unit != nullptr;
	return !*rest || !strcasecmp(rest, "B") || (unit && !strcasecmp(rest, "iB"));
}

bool parse_fraction(struct slice text, uint64_t *fraction)
{
	struct decimal number, one = { .low = 1, .length = 1, .kind = DECIMAL_VALID };
	uint128 digits;

	decimal_parse_general(text, MARK_POINT, &number);
	digits = (uint128)number.high << 64 | number.low;
	if (number.kind != DECIMAL_VALID || (number.is_negative && digits) ||
	    decimal_compare(&number, &one) > 0)
		return false;
	for (; digits >> 64; digits /= 10)
		number.exponent++;
	for (digits <<= 64; number.exponent < 0; number.exponent++)
		digits /= 10;
	*fraction = (uint64_t)MIN(digits, UINT64_MAX);
	return true;
}

/* Parses START:END. Either bound may be omitted. */
static bool parse_range(struct option_value *value)
{
	const char *colon = strchr(value->text, ':');

	value->range_end = UINT64_MAX;
	return colon &&
	       (colon == value->text ||
		parse_uint64((struct slice){ value->text, (size_t)(colon - value->text) },
			     &value->number)) &&
	       (!colon[1] || parse_uint64(slice_from_string(colon + 1), &value->range_end)) &&
	       value->number <= value->range_end;
}

/* Decodes \0, \n, \r, \t, \\ and \xNN in place. Any other backslash is literal. */
static size_t decode_escapes(char *text)
{
	static const char letters[] = "0nrt\\", bytes[] = "\0\n\r\t\\";
	size_t size = 0;

	for (const char *at = text; *at; size++) {
		const char *letter = at[0] == '\\' && at[1] ? strchr(letters, at[1]) : nullptr;

		if (letter) {
			text[size] = bytes[letter - letters];
			at += 2;
		} else if (at[0] == '\\' && at[1] == 'x' && isxdigit((unsigned char)at[2]) &&
			   isxdigit((unsigned char)at[3])) {
			text[size] = (char)strtol((char[]){ at[2], at[3], '\0' }, nullptr, 16);
			at += 4;
		} else {
			text[size] = *at++;
		}
	}
	return size;
}

/* Returns nullptr past the last choice. */
static const char *get_choice(const struct option_spec *spec, size_t index)
{
	if (spec->kind == OPTION_FORMAT)
		return index < FORMAT_COUNT ? get_format_name((enum format)index) : nullptr;
	return (spec->choices ? spec->choices : spec->info.choices)[index];
}

static int parse_choice(struct option_value *value, struct sherd_error *err)
{
	const struct option_spec *spec = value->spec;
	char expected[160] = "";
	const char *choice;
	size_t length = 0;

	for (value->number = 0; (choice = get_choice(spec, value->number)); value->number++) {
		if (*choice && !strcasecmp(choice, value->text))
			return 0;
		/* Adjacent choices may share a name. */
		if (!value->number || strcmp(choice, get_choice(spec, value->number - 1)) != 0)
			length += (size_t)snprintf(expected + length, sizeof expected - length,
						   "%s%s", length ? ", " : "", choice);
	}
	return fail_usage(err, "invalid value \"%s\" for %s: expected one of %s", value->text,
			  format_option(spec).text, expected);
}

static int check_bounds(const struct option_value *value, struct sherd_error *err)
{
	const struct option_spec *spec = value->spec;
	bool is_below = value->number < spec->min;
	uint64_t bound = is_below ? spec->min : spec->max;
	bool is_mebibytes = spec->kind == OPTION_SIZE && bound % MIB == 0;

	if (!is_below && (!spec->max || value->number <= spec->max))
		return 0;
	return fail_usage(err, "invalid value \"%s\" for %s: %s is %" PRIu64 "%s", value->raw_text,
			  format_option(spec).text, is_below ? "minimum" : "maximum",
			  is_mebibytes ? bound / MIB : bound,
			  is_mebibytes		       ? "M"
			  : spec->kind != OPTION_BYTES ? ""
			  : bound == 1		       ? " byte"
						       : " bytes");
}

static int parse_value(struct option_value *value, char *text, struct sherd_error *err)
{
	enum option_kind kind = value->spec->kind;
	const char *expected = nullptr;

	if (kind == OPTION_CHOICE || kind == OPTION_FORMAT)
		return parse_choice(value, err);
	if (kind == OPTION_BYTES)
		value->number = decode_escapes(text);
	else if (kind == OPTION_INTEGER && !parse_uint64(slice_from_string(text), &value->number))
		expected = "a non-negative integer";
	else if (kind == OPTION_SIZE && !parse_size(text, &value->number))
		expected = "a size, such as 4096, 64K or 2G";
	else if (kind == OPTION_FRACTION &&
		 !parse_fraction(slice_from_string(text), &value->number))
		expected = "a number from 0 to 1";
	else if (kind == OPTION_RANGE && !parse_range(value))
		expected = "A:B, from record A to before B";
	else if (kind == OPTION_NAME && !*text)
		expected = "a name";
	if (expected)
		return fail_usage(err, "invalid value \"%s\" for %s: expected %s", text,
				  format_option(value->spec).text, expected);
	return check_bounds(value, err);
}

int option_list_add(struct option_list *list, const struct option_spec *spec, const char *text,
		    struct arena *arena, struct sherd_error *err)
{
	struct option_value *value = arena_alloc(arena, 1, sizeof *value), **end = &list->first;
	char *decoded_text = arena_copy_string(arena, slice_from_string(text ? text : ""));
	const char *raw_text = arena_copy_string(arena, slice_from_string(text ? text : ""));

	if (!value || !decoded_text || !raw_text)
		return fail_no_memory(err);
	if (!text != (spec->kind == OPTION_FLAG))
		return fail_usage(err, "%s %s value", format_option(spec).text,
				  text ? "takes no" : "needs a");
	*value = (struct option_value){ .spec = spec, .raw_text = raw_text, .text = decoded_text };
	if (text)
		TRY(parse_value(value, decoded_text, err));
	while (*end)
		end = &(*end)->next;
	*end = value;
	return 0;
}

const struct option_value *find_option(const struct option_list *list,
				       const struct option_spec *spec)
{
	const struct option_value *found = nullptr;

	for (const struct option_value *value = list->first; value; value = value->next)
		found = value->spec == spec ? value : found;
	return found;
}

int option_value_collect_fields(const struct option_value *value, struct buffer *fields,
				struct sherd_error *err)
{
	enum option_kind kind = value->spec->kind;
	struct slice list = slice_from_string(value->text), item;

	if (kind == OPTION_FIELD || kind == OPTION_CONDITION) {
		item = kind == OPTION_CONDITION ? condition_get_field(value->text) : list;
		return buffer_append(fields, &item, sizeof item, err);
	}
	while ((kind == OPTION_KEY || kind == OPTION_FIELD_LIST) &&
	       consume_list_item(&list, &item)) {
		item = kind == OPTION_KEY ? key_part_get_field(item) : item;
		TRY(buffer_append(fields, &item, sizeof item, err));
	}
	return 0;
}
