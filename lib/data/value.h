/* A non-owning reference to a field's value or to a normalized key. */
#ifndef SHERD_DATA_VALUE_H
#define SHERD_DATA_VALUE_H

#include "base/bytes.h"

enum value_kind {
	VALUE_TEXT,
	VALUE_LITERAL, /* A non-string JSON value, or a number that sherd formatted. */
	VALUE_NULL,
	VALUE_QUOTED, /* Text that a csv writer must quote. Only headers have such values. */
};

/* BUFFER_PADDING readable bytes always follow the data. */
struct value {
	const char *data;
	uint32_t size;
	uint32_t kind;
};

static inline struct value make_text_value(const char *start, const char *end)
{
	return (struct value){ .data = start, .size = (uint32_t)(end - start), .kind = VALUE_TEXT };
}

static inline struct value make_literal_value(const char *start, const char *end)
{
	return (struct value){ .data = start,
			       .size = (uint32_t)(end - start),
			       .kind = VALUE_LITERAL };
}

static inline struct value make_null_value(void)
{
	static const char padding[BUFFER_PADDING];

	return (struct value){ .data = padding, .size = 0, .kind = VALUE_NULL };
}

static inline struct slice value_to_slice(struct value value)
{
	return (struct slice){ value.data, value.size };
}

static ALWAYS_INLINE bool value_equal(struct value a, struct value b)
{
	return a.size == b.size && bytes_equal(a.data, b.data, a.size);
}

#endif
