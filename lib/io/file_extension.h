/* Maps file name extensions to record formats, and back. */
#ifndef SHERD_IO_FILE_EXTENSION_H
#define SHERD_IO_FILE_EXTENSION_H

#include "format/metadata.h"

#define JSON_EXTENSION ".json"

/* Whether `path` ends with `extension`, ignoring case. */
bool has_extension(struct slice path, const char *extension);

const char *get_format_extension(enum format format);

/* Returns the format that the extension of `path` implies, or NO_FORMAT. */
enum format format_from_path(struct slice path);

/* True for .txt and .log, also with the number of a rotated log after it. */
bool is_plain_text_path(struct slice path);

#endif
