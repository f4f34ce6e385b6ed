/* Parses FIELD arguments and resolves them to columns, byte ranges or JSON paths. */
#include "data/field.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/edit_distance.h"
#include "base/text.h"

constexpr uint32_t NOT_FOUND = UINT32_MAX;
constexpr uint32_t AMBIGUOUS = UINT32_MAX - 1;

struct slice consume_until(struct slice *list, const char *delimiters)
{
	struct slice token = { list->data, 0 };

	for (bool in_quotes = false; token.size < list->size; token.size++) {
		char c = token.data[token.size];

		in_quotes ^= c == '"';
		if (!in_quotes && c && strchr(delimiters, c))
			break;
	}
	*list = slice_skip(*list, token.size);
	return token;
}

static bool consume_token(struct slice *list, const char *delimiters, struct slice *part)
{
	if (!list->data)
		return false;
	*part = consume_until(list, delimiters);
	*list = list->size ? slice_skip(*list, 1) : (struct slice){};
	return true;
}

bool consume_list_item(struct slice *list, struct slice *item)
{
	return consume_token(list, ",", item);
}

/* Copies `text` to `to` without its enclosing quotes. Inside them, "" stands for one quote. */
static struct slice copy_unquoted(struct slice text, char *to)
{
	size_t size = 0, quote_size = is_quoted(text);

	for (size_t i = quote_size; i < text.size - quote_size; i++) {
		to[size++] = text.data[i];
		i += quote_size && text.data[i] == '"';
	}
	return (struct slice){ to, size };
}

int unquote_name(struct slice *name, struct slice text, struct arena *arena,
		 struct sherd_error *err)
{
	char *buffer = arena_alloc(arena, 1, text.size + 1);

	if (!buffer)
		return fail_no_memory(err);
	*name = copy_unquoted(text, buffer);
	return 0;
}

static bool parse_field_number(struct slice text, uint64_t *number)
{
	return text.size && parse_uint64(slice_skip(text, text.data[0] == '#'), number);
}

bool field_matches_name(struct slice text, struct slice name)
{
	char buffer[1024];
	uint64_t number;

	return text.size && text.size <= sizeof buffer && !parse_field_number(text, &number) &&
	       equals_ignoring_case_and_blanks(copy_unquoted(text, buffer), name);
}

struct field make_record_field(void)
{
	return (struct field){
		.kind = FIELD_RECORD,
		.name = slice_from_string(""),
		.label = slice_from_string("record"),
		.canonical = "*",
	};
}

static int bind_column(struct field *field, uint32_t column, const struct dialect *dialect,
		       struct arena *arena, struct sherd_error *err)
{
	*field = (struct field){
		.kind = FIELD_COLUMN,
		.column = column,
		.name = dialect->names && column < dialect->column_count ? dialect->names[column]
									 : slice_from_string(""),
		.canonical = arena_printf(arena, "#%" PRIu32, column + 1),
	};
	if (!field->canonical)
		return fail_no_memory(err);
	field->label = field->name.size ? field->name : slice_from_string(field->canonical + 1);
	return 0;
}

static uint32_t find_column(const struct dialect *dialect, struct slice name,
			    bool (*are_equal)(struct slice a, struct slice b))
{
	uint32_t found = NOT_FOUND;

	for (uint32_t i = 0; dialect->names && i < dialect->column_count; i++)
		if (are_equal(dialect->names[i], name))
			found = found == NOT_FOUND ? i : AMBIGUOUS;
	return found;
}

static int fail_unknown_field(const struct dialect *dialect, struct slice name,
			      struct sherd_error *err)
{
	struct name_search nearest = { .query = name };
	char known_names[400] = "";
	size_t length = 0;

	for (uint32_t i = 0; dialect->names && i < dialect->column_count; i++)
		name_search_add_candidate(&nearest, dialect->names[i]);
	if (nearest.best_match.size)
		return fail_usage(err, "no field is named \"%.*s\" (did you mean \"%.*s\"?)",
				  EXCERPT(name), EXCERPT(nearest.best_match));
	for (uint32_t i = 0;
	     dialect->names && i < dialect->column_count && length < sizeof known_names; i++)
		if (dialect->names[i].size)
			length += (size_t)snprintf(known_names + length,
						   sizeof known_names - length, "%s%.*s",
						   length ? ", " : "", EXCERPT(dialect->names[i]));
	if (length)
		return fail_usage(err, "no field is named \"%.*s\" (available fields: %s)",
				  EXCERPT(name), known_names);
	return fail_usage(err,
			  "no field is named \"%.*s\": the input has no header; specify the "
			  "field by number%s",
			  EXCERPT(name),
			  is_table(dialect) ? ", or use --header, or --pass-header in a map step"
					    : ", or set --format");
}

static int bind_name(struct field *field, struct slice text, const struct dialect *dialect,
		     struct arena *arena, struct sherd_error *err)
{
	struct slice name;
	uint32_t column;

	TRY(unquote_name(&name, text, arena, err));
	if (is_table(dialect) && !dialect->column_count) {
		*field = (struct field){ .kind = FIELD_UNRESOLVED, .name = name, .label = name };
		field->canonical = arena_copy_string(arena, text);
		return field->canonical ? 0 : fail_no_memory(err);
	}
	column = find_column(dialect, name, slice_equal);
	if (column == NOT_FOUND)
		column = find_column(dialect, name, equals_ignoring_case_and_blanks);
	if (column == NOT_FOUND)
		return fail_unknown_field(dialect, name, err);
	if (column == AMBIGUOUS)
		return fail_usage(err,
				  "several fields are named \"%.*s\": specify the field by number",
				  EXCERPT(name));
	return bind_column(field, column, dialect, arena, err);
}

static int bind_number(struct field *field, struct slice text, uint64_t number,
		       const struct dialect *dialect, struct arena *arena, struct sherd_error *err)
{
	uint32_t max_number = dialect->column_count ? dialect->column_count : COLUMNS_MAX;
	uint32_t named_column =
		text.data[0] == '#' ? NOT_FOUND
				    : find_column(dialect, text, equals_ignoring_case_and_blanks);
	bool exists = number >= 1 && number <= max_number;

	if (named_column != NOT_FOUND && !exists)
		return bind_name(field, text, dialect, arena, err);
	if (named_column != NOT_FOUND && named_column != number - 1)
		return fail_usage(err,
				  "field %.*s is both a number and a name: write '#%.*s' for "
				  "the number or '\"%.*s\"' for the name",
				  EXCERPT(text), EXCERPT(text), EXCERPT(text));
	if (!exists)
		return fail_usage(err,
				  "there is no field %.*s: field numbers range from 1 to %" PRIu32,
				  EXCERPT(text), max_number);
	return bind_column(field, (uint32_t)number - 1, dialect, arena, err);
}

/* Returns 1 if `text` is a byte range START-ENDb, 0 if it is not, or a negative status. */
static int bind_byte_range(struct field *field, struct slice text, struct arena *arena,
			   struct sherd_error *err)
{
	struct slice rest = text, from = consume_until(&rest, "-");
	uint64_t first, last;

	if (rest.size < 3 || rest.data[rest.size - 1] != 'b' || !parse_uint64(from, &first) ||
	    !parse_uint64((struct slice){ rest.data + 1, rest.size - 2 }, &last))
		return 0;
	if (!first || last < first || last > RECORD_MAX)
		return fail_usage(err,
				  "invalid byte range \"%.*s\": expected START-ENDb, with offsets "
				  "starting at 1",
				  EXCERPT(text));
	*field = (struct field){
		.kind = FIELD_BYTES,
		.start = (uint32_t)first - 1,
		.end = (uint32_t)last,
		.name = slice_from_string(""),
		.label = text,
		.canonical = arena_printf(arena, "%" PRIu64 "-%" PRIu64 "b", first, last),
	};
	return field->canonical ? 1 : fail_no_memory(err);
}

static char *append_quoted(char *to, struct slice name)
{
	*to++ = '"';
	for (size_t i = 0; i < name.size; i++) {
		*to++ = name.data[i];
		if (name.data[i] == '"')
			*to++ = '"';
	}
	*to++ = '"';
	return to;
}

int quote_name(struct slice *text, struct slice name, struct arena *arena, struct sherd_error *err)
{
	char *buffer = arena_alloc(arena, 2, name.size + 2);

	if (!buffer)
		return fail_no_memory(err);
	*text = (struct slice){ buffer, (size_t)(append_quoted(buffer, name) - buffer) };
	return 0;
}

static int bind_path(struct field *field, struct slice text, struct arena *arena,
		     struct sherd_error *err)
{
	char *canonical = arena_alloc(arena, 4, text.size + 2), *end = canonical;
	char *name = arena_alloc(arena, 1, text.size + 1);
	struct slice rest = slice_skip(text, text.data[0] == '.'), part;

	*field = (struct field){ .kind = FIELD_PATH, .name = { name, 0 }, .label = text };
	field->path = arena_alloc(arena, text.size, sizeof *field->path);
	if (!canonical || !name || !field->path)
		return fail_no_memory(err);
	field->canonical = rest.size ? canonical : ".";
	if (!rest.size) {
		field->name = slice_from_string("value");
		return 0;
	}
	while (consume_token(&rest, ".", &part)) {
		struct json_step *step = &field->path[field->depth];

		if (field->depth == JSON_DEPTH_MAX)
			return fail_usage(err, "the JSON path %.*s has more than 1,024 steps",
					  EXCERPT(text));
		if (field->depth++)
			name[field->name.size++] = *end++ = '.';
		step->name = copy_unquoted(part, name + field->name.size);
		field->name.size += step->name.size;
		if (!parse_uint64(step->name, &step->index) ||
		    (step->name.size > 1 && step->name.data[0] == '0'))
			step->index = UINT64_MAX;
		end = append_quoted(end, step->name);
	}
	return 0;
}

/* Whether `text` has a dot that no name follows, as the column name "Avg." has. */
static bool has_empty_step(struct slice text)
{
	struct slice rest = slice_skip(text, text.data[0] == '.'), part;

	while (text.size > 1 && consume_token(&rest, ".", &part))
		if (!part.size)
			return true;
	return false;
}

/* If an earlier step built the objects, members can also be selected by number or dotted name. */
static int bind_member(struct field *field, struct slice text, const struct dialect *dialect,
		       struct arena *arena, struct sherd_error *err)
{
	uint32_t column = find_column(dialect, text, slice_equal);
	struct slice quoted;
	uint64_t number;

	if (column == NOT_FOUND && dialect->names && parse_field_number(text, &number) &&
	    number - 1 < dialect->column_count)
		column = (uint32_t)number - 1;
	if (column >= AMBIGUOUS && !has_empty_step(text))
		return bind_path(field, text, arena, err);
	TRY(quote_name(&quoted, column < AMBIGUOUS ? dialect->names[column] : text, arena, err));
	TRY(bind_path(field, quoted, arena, err));
	field->label = field->name;
	return 0;
}

int field_bind(struct field *field, struct slice text, const struct dialect *dialect,
	       struct arena *arena, struct sherd_error *err)
{
	uint64_t number;
	int rc;

	if (!text.size)
		return fail_usage(err, "field name is empty");
	if (dialect->format == FORMAT_JSONL)
		return bind_member(field, text, dialect, arena, err);
	if (parse_field_number(text, &number))
		return bind_number(field, text, number, dialect, arena, err);
	rc = dialect->format == FORMAT_LINES ? bind_byte_range(field, text, arena, err) : 0;
	return rc ? MIN(rc, 0) : bind_name(field, text, dialect, arena, err);
}

struct json_query field_make_query(const struct field *field, size_t query_index)
{
	struct json_step step;

	if (!field->depth)
		return (struct json_query){};
	step = field->path[query_index];
	/* The step names are slices of field->name, which joins them with dots. */
	if (query_index)
		step = (struct json_step){ .name = { field->name.data,
						     (size_t)(step.name.data - field->name.data) +
							     step.name.size },
					   .index = UINT64_MAX };
	return (struct json_query){ .first_step = step,
				    .later_steps = field->path + query_index + 1,
				    .depth = field->depth - query_index };
}

static bool run_query(struct json *json, struct slice text, struct json_query *query)
{
	json->unescaped->size = 0;
	json_start(json, text);
	json_run_queries(json, &query, 1);
	return query->is_found;
}

int field_find_query_index(const struct field *field, struct worker *worker, struct slice record,
			   size_t *query_index)
{
	struct buffer_stack_node **mark = scratch_mark(worker);
	struct json json;

	TRY(json_init(&json, worker, record));
	for (*query_index = 0; *query_index < field_count_queries(field); ++*query_index) {
		struct json_query query = field_make_query(field, *query_index);

		if (run_query(&json, record, &query))
			break;
	}
	scratch_rewind(worker, mark);
	return 0;
}

/* Replaces `*text` by its child at `step`, if that exists and is not a string. */
static bool descend_into_child(struct json *json, struct slice *text, struct json_step step)
{
	struct json_query query = { .first_step = step, .depth = 1 };

	if (!run_query(json, *text, &query) || query.value.kind != VALUE_LITERAL)
		return false;
	*text = value_to_slice(query.value);
	return true;
}

int field_suggest_path(const struct field *field, struct worker *worker, struct slice record,
		       char *to, size_t capacity)
{
	struct buffer_stack_node **mark = scratch_mark(worker);
	struct slice name, raw_name, before, after;
	struct name_search nearest;
	struct json json;
	size_t depth = 0;

	TRY(json_init(&json, worker, record));
	while (depth + 1 < field->depth && descend_into_child(&json, &record, field->path[depth]))
		depth++;
	json_start(&json, record);
	nearest = (struct name_search){ .query = field->path[depth].name };
	before =
		(struct slice){ field->name.data, (size_t)(nearest.query.data - field->name.data) };
	after = slice_skip(field->name, before.size + nearest.query.size);
	for (bool is_first = true; json_next_member(&json, is_first, &name, &raw_name);
	     is_first = false) {
		name_search_add_candidate(&nearest, name);
		if (nearest.best_match.size && nearest.best_match.data == name.data)
			(void)snprintf(to, capacity, "%.*s%.*s%.*s", EXCERPT(before), EXCERPT(name),
				       EXCERPT(after));
		/* Unescaping the next name may overwrite this one. */
		nearest.best_match.data = nullptr;
		(void)json_read_raw_value(&json);
	}
	scratch_rewind(worker, mark);
	return 0;
}
