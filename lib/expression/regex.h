/* A UTF-8 regular expression that workers can match concurrently. Invalid bytes match as U+FFFD. */
#ifndef SHERD_EXPRESSION_REGEX_H
#define SHERD_EXPRESSION_REGEX_H

#include "base/worker_group.h"
#include "data/value.h"

struct regex;

/* Compiles `text`. The context's arena owns the result. */
int regex_new(struct regex **out, const char *text, struct exec_context *context,
	      struct sherd_error *err);

/* Clears matches[i] if values[i] does not match. Skips values whose flag is already clear. */
int regex_match_values(struct regex *regex, struct worker *worker, const struct value *values,
		       size_t count, uint8_t *matches);

#endif
