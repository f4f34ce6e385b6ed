/* Hive-style partition columns: a directory named NAME=VALUE adds a field to the records below it.
 */
#ifndef SHERD_CONNECTOR_TEXT_DIRECTORY_FIELDS_H
#define SHERD_CONNECTOR_TEXT_DIRECTORY_FIELDS_H

#include "connector/text/header_detection.h"
#include "data/field.h"
#include "data/row_writer.h"
#include "io/input_file.h"

#define HIVE_NULL_VALUE "__HIVE_DEFAULT_PARTITION__"
constexpr int DIRECTORY_FIELDS_MAX = 64;

struct directory_fields {
	struct slice *names; /* In order of first appearance in the inputs' paths. */
	size_t count;
	struct field *json_fields; /* For jsonl, where a record may have each field already. */
	struct row_writer writer;  /* Its dialect is that of the extended records. */
};

/* The length of the deepest directory path that contains, or is, each of the operands. */
size_t measure_common_directory(const char *const *operands, size_t count);

/*
 * Finds the names in the inputs' paths. Those within the first `base_length` bytes of a path are
 * ignored unless the command refers to them, because they describe where the whole input is kept.
 */
int directory_fields_find(struct directory_fields *fields, const struct input_file *inputs,
			  size_t input_count, size_t base_length,
			  const struct known_names *used_names, struct arena *arena,
			  struct sherd_error *err);

/* Drops the names that `dialect` has or cannot hold, and appends the others to it as columns. */
int directory_fields_bind(struct directory_fields *fields, struct dialect *dialect,
			  struct worker *worker);

/* Replaces the batch's records by copies that end with the values in `path`. */
int directory_fields_append(const struct directory_fields *fields, const char *path,
			    struct batch *batch, struct worker *worker);

#endif
