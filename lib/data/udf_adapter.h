/*
 * Converts records to the public types for user-defined functions (UDFs), and checks their results.
 */
#ifndef SHERD_DATA_UDF_ADAPTER_H
#define SHERD_DATA_UDF_ADAPTER_H

#include "data/batch.h"

#define UDF_OPTION_TEXT "(function)" /* Represents a UDF in formatted options. */

static inline struct sherd_bytes make_udf_bytes(struct slice bytes)
{
	return (struct sherd_bytes){ bytes.data, bytes.size };
}

static inline struct sherd_bytes make_udf_record(struct record_terminator terminator,
						 struct slice record)
{
	return (struct sherd_bytes){ record.data, get_content_size(terminator, record.data,
								   (uint32_t)record.size) };
}

/* Sets every member of `udf_batch` except `first`. Allocates in scratch. */
int make_udf_batch(struct sherd_batch *udf_batch, const struct batch *batch,
		   const struct dialect *dialect, struct worker *worker);

/*
 * Maps a UDF's `result` to a public status, and on failure copies `udf_error` to the worker's
 * error.
 */
int convert_udf_status(int result, const struct sherd_error *udf_error, struct worker *worker);

#endif
