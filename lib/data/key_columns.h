/* Describes how key values are written as the leading columns of a record in each format. */
#ifndef SHERD_DATA_KEY_COLUMNS_H
#define SHERD_DATA_KEY_COLUMNS_H

#include "data/key.h"
#include "data/row_writer.h"

/* `value_config` describes the columns that follow the key columns. */
int key_columns_init_writer(struct row_writer *writer, const struct key *key,
			    const struct row_writer_config *value_config, struct worker *worker,
			    struct sherd_error *err);

/* Returns whether a whole-record key must be split into columns to be written as `format`. */
bool key_columns_require_split(const struct dialect *from, enum format format);

/* Returns whether a null key value is read back from the output as null, rather than as empty. */
bool key_columns_preserve_null(const struct dialect *from, const struct dialect *to);

/* Returns whether equal keys can differ in type, as 7 and "7" do in JSON. */
bool key_columns_have_types(const struct dialect *from);

#endif
