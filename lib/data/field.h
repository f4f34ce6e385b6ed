/* Binds a FIELD argument to a location in a record: a column, a byte range or a JSON path. */
#ifndef SHERD_DATA_FIELD_H
#define SHERD_DATA_FIELD_H

#include "base/arena.h"
#include "data/dialect.h"
#include "data/json.h"

constexpr int COLUMNS_MAX = 100000;

enum field_kind {
	FIELD_COLUMN,
	FIELD_BYTES,
	FIELD_PATH,
	FIELD_RECORD,	  /* The whole record without its terminator. */
	FIELD_UNRESOLVED, /* A name in an empty table, which has no columns. */
};

struct field {
	enum field_kind kind;
	uint32_t column;     /* Zero-based index, for FIELD_COLUMN. */
	uint32_t start, end; /* Offsets, for FIELD_BYTES. */
	struct json_step *path;
	size_t depth;

	struct slice name;  /* Name in output records; may be empty. */
	struct slice label; /* Name in messages. */
	/* Normalized FIELD text, equal for all references to this field. */
	const char *canonical;
};

int field_bind(struct field *field, struct slice text, const struct dialect *dialect,
	       struct arena *arena, struct sherd_error *err);
struct field make_record_field(void);

/*
 * sherd writes the field a.b.c as a top-level member named "a.b.c". So a path has one query for
 * each number of leading steps that can form a top-level name: a, "a.b" and "a.b.c". The first
 * query that finds a value has precedence.
 */
static inline size_t field_count_queries(const struct field *field)
{
	return MAX(field->depth, 1);
}

struct json_query field_make_query(const struct field *field, size_t query_index);

/*
 * Sets `*query_index` to the first query that matches `record`, or to the query count if none does.
 */
int field_find_query_index(const struct field *field, struct worker *worker, struct slice record,
			   size_t *query_index);

/* If `record` has a path similar to `field`, writes it to `to` as a suggestion. */
int field_suggest_path(const struct field *field, struct worker *worker, struct slice record,
		       char *to, size_t capacity);

/* Returns the field's name, or its label if the name is empty. */
static inline struct slice field_get_title(const struct field *field)
{
	return field->name.size ? field->name : field->label;
}

static inline bool is_quoted(struct slice text)
{
	return text.size >= 2 && text.data[0] == '"' && text.data[text.size - 1] == '"';
}

/* Copies `text` to `arena` without its enclosing quotes. Inside them, "" stands for one quote. */
int unquote_name(struct slice *name, struct slice text, struct arena *arena,
		 struct sherd_error *err);

/* Inverse of unquote_name(). The result is always quoted and null-terminated. */
int quote_name(struct slice *text, struct slice name, struct arena *arena, struct sherd_error *err);

/* Removes and returns the prefix of `list` before the first unquoted byte in `delimiters`. */
struct slice consume_until(struct slice *list, const char *delimiters);

/* Removes the next item from a comma-separated list. Returns false if none is left. */
bool consume_list_item(struct slice *list, struct slice *item);

/* Returns whether the FIELD argument `text` selects a column called `name`. */
bool field_matches_name(struct slice text, struct slice name);

#endif
