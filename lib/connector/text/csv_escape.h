/* Converts csv that escapes quotes with another byte, as Spark does, to RFC 4180. */
#ifndef SHERD_CONNECTOR_TEXT_CSV_ESCAPE_H
#define SHERD_CONNECTOR_TEXT_CSV_ESCAPE_H

#include "io/stream.h"

/* Within quotes, `escape` and a quote become two quotes, and two of `escape` become one. */
int unescape_csv_stream(struct stream **stream, char escape, struct sherd_error *err);

#endif
