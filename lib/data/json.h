/* Finds values in JSON text without building a tree, and writes JSON strings. */
#ifndef SHERD_DATA_JSON_H
#define SHERD_DATA_JSON_H

#include "base/scratch.h"
#include "data/value.h"

constexpr int JSON_DEPTH_MAX = 1024;

/* One step of a path: a member name, which if numeric also selects an array element. */
struct json_step {
	struct slice name;
	uint64_t index; /* UINT64_MAX if `name` is not a number. */
};

/* Parser for JSON texts that lie in one buffer. A syntax error sets `error_message`. */
struct json {
	const char *base;
	size_t size;
	uint64_t *bitmap;	  /* Marks the quotes and backslashes. */
	uint64_t *skip_stops;	  /* Bitmap of the bytes that skipping a string must inspect. */
	struct buffer *unescaped; /* Receives unescaped copies of strings. */
	const char *cursor, *end;
	const char *error_message;
	/* Set when a string with an unpaired surrogate escape is decoded. */
	bool has_lone_surrogate;
};

/* A path to look up, and the result of json_run_queries(). */
struct json_query {
	struct json_step first_step;
	const struct json_step *later_steps;
	size_t depth; /* Number of steps; 0 selects the whole text. */

	bool is_found;		 /* The other results are valid only if this is true. */
	bool has_lone_surrogate; /* The value is a string that is not valid Unicode. */
	/* A string is unescaped, null is VALUE_NULL, and other values are verbatim. */
	struct value value;
};

/* Indexes `bytes`, and reserves enough scratch to unescape each string in it once. */
int json_init(struct json *json, struct worker *worker, struct slice bytes);

/* Starts parsing `text`, which must lie within the bytes given to json_init(). */
void json_start(struct json *json, struct slice text);

/*
 * Parses the whole text once and evaluates all queries, whose pointers it reorders. Of duplicate
 * members, the last one is used. After a syntax error, no query has a result.
 */
void json_run_queries(struct json *json, struct json_query **queries, size_t query_count);

/* Consumes the next value and returns its text verbatim. */
struct slice json_read_raw_value(struct json *json);

/*
 * Advances to the value of an object's first or next member. Returns false at the end of the
 * object. `name` is valid until the next call; `raw_name` is verbatim, with its quotes.
 */
bool json_next_member(struct json *json, bool is_first, struct slice *name, struct slice *raw_name);

/* Sets a syntax error unless only whitespace remains. */
void json_expect_end(struct json *json);

static inline size_t json_get_string_bound(size_t size)
{
	return 6 * size + 2;
}

/* Writes a quoted string and returns its end, or nullptr if the text is not UTF-8. */
char *json_write_string(char *to, struct slice text);

/* Returns a tighter bound than json_get_string_bound(), by scanning `text`. */
size_t json_measure_string(struct slice text);

static inline size_t json_get_value_bound(struct value value, bool is_tight)
{
	if (is_tight && value.kind == VALUE_TEXT)
		return json_measure_string(value_to_slice(value));
	return value.kind == VALUE_TEXT ? json_get_string_bound(value.size)
					: value.size + sizeof "null";
}

/* Like json_write_string(), for a value of any kind. */
static inline char *json_write_value(char *to, struct value value)
{
	if (value.kind == VALUE_NULL)
		return mempcpy(to, "null", 4);
	if (value.kind == VALUE_LITERAL)
		return copy_padded(to, value.data, value.size);
	return json_write_string(to, value_to_slice(value));
}

#endif
