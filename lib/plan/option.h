/* Option specifications, and the parsed values of the options that a user gave. */
#ifndef SHERD_PLAN_OPTION_H
#define SHERD_PLAN_OPTION_H

#include "base/arena.h"
#include "base/buffer.h"

enum option_kind {
	OPTION_FLAG,
	OPTION_TEXT,
	OPTION_NAME,	/* Text that must not be empty. */
	OPTION_COMMAND, /* A shell command, which repair runs only with --run-commands. */
	OPTION_KEY,
	OPTION_FIELD_LIST,
	OPTION_FIELD,
	OPTION_CONDITION,
	OPTION_BYTES, /* Text with backslash escapes. `number` is its length. */
	OPTION_INTEGER,
	OPTION_SIZE,
	OPTION_FRACTION, /* `number` is in units of 2^-64. See parse_fraction(). */
	OPTION_RANGE,
	OPTION_CHOICE, /* `number` is an index into `choices`. */
	OPTION_FORMAT, /* `number` is an enum format. */
};

/* An option is identified by the address of its specification. */
struct option_spec {
	struct sherd_option_info info;
	enum option_kind kind;
	uint64_t min, max; /* Bounds of `number`. A max of 0 means that there is no upper bound. */
	const char *const *choices; /* Defaults to info.choices. */
	bool is_repeatable;
	bool applies_to_right_input; /* The fields that it names are in the step's second input. */
};

#define OPTION_SPECS(...) ((const struct option_spec *const[]){ __VA_ARGS__, nullptr })
#define OPTION_CHOICES(...) ((const char *const[]){ __VA_ARGS__, nullptr })
#define FORMAT_CHOICES OPTION_CHOICES("lines", "tsv", "csv", "jsonl")

struct option_value {
	const struct option_spec *spec;
	const char *raw_text; /* As the user typed it. */
	const char *text;     /* With escapes decoded, for OPTION_BYTES. */
	uint64_t number;
	uint64_t range_end; /* For OPTION_RANGE, whose start is `number`. */
	struct option_value *next;
};

/* Values in the order in which they were given. */
struct option_list {
	struct option_value *first;
};

/* Parses `text`, which is nullptr for a flag, and appends the value to `list`. */
int option_list_add(struct option_list *list, const struct option_spec *spec, const char *text,
		    struct arena *arena, struct sherd_error *err);

/* Returns the option's last value, or nullptr. */
const struct option_value *find_option(const struct option_list *list,
				       const struct option_spec *spec);

static inline bool has_option(const struct option_list *list, const struct option_spec *spec)
{
	return find_option(list, spec) != nullptr;
}

static inline const char *get_option_string(const struct option_list *list,
					    const struct option_spec *spec)
{
	const struct option_value *value = find_option(list, spec);

	return value ? value->text : nullptr;
}

static inline uint64_t get_option_uint64(const struct option_list *list,
					 const struct option_spec *spec, uint64_t default_value)
{
	const struct option_value *value = find_option(list, spec);

	return value ? value->number : default_value;
}

static inline struct slice option_value_get_bytes(const struct option_value *value)
{
	return (struct slice){ value->text, value->number };
}

/* Appends a struct slice to `fields` for each field that the value names. */
int option_value_collect_fields(const struct option_value *value, struct buffer *fields,
				struct sherd_error *err);

struct option_label {
	char text[32];
};

/* Returns the option as messages show it: "-k" if it has a letter, else "--name". */
struct option_label format_option(const struct option_spec *spec);

/* Parses a decimal from 0 to 1 in units of 2^-64. The value 1 becomes UINT64_MAX. */
bool parse_fraction(struct slice text, uint64_t *fraction);

#endif
