/* Formats a canonical key as a readable KEY argument. */
#ifndef SHERD_DATA_KEY_FORMAT_H
#define SHERD_DATA_KEY_FORMAT_H

#include "base/arena.h"
#include "format/metadata.h"

/*
 * Sets `*out` to a KEY equivalent to `canonical` that uses field names where they are unambiguous.
 */
int key_format_with_names(const char **out, const char *canonical, const struct dialect *dialect,
			  struct arena *arena, struct sherd_error *err);

#endif
