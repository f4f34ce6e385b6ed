/* A streaming state machine that rewrites escaped quotes as doubled quotes. */
#include "connector/text/csv_escape.h"

#include <ctype.h>

enum escape_state { OUTSIDE_QUOTES, IN_QUOTES, AFTER_ESCAPE };

struct unescaper {
	struct filter_stream filter;
	enum escape_state state;
	char escape;
	bool is_in_plain_field; /* True if a quote here would be an ordinary character. */
};

/* Each iteration writes at most one byte, because a reader may ask for no more. */
static int convert_escapes(struct filter_stream *filter, struct buffer *out, struct sherd_error *)
{
	struct unescaper *self = (struct unescaper *)filter;

	while (filter->unconverted.size && out->size < out->capacity) {
		char byte = filter->unconverted.data[0];

		if (self->state == AFTER_ESCAPE && byte != self->escape) {
			/* The byte stays unread. If it is a quote, it reopens the one written here.
			 */
			out->data[out->size++] = byte == '"' ? '"' : self->escape;
			self->state = byte == '"' ? OUTSIDE_QUOTES : IN_QUOTES;
			continue;
		}
		filter->unconverted = slice_skip(filter->unconverted, 1);
		if (self->state == IN_QUOTES && byte == self->escape) {
			self->state = AFTER_ESCAPE;
			continue;
		}
		out->data[out->size++] = byte;
		if (self->state != OUTSIDE_QUOTES)
			self->state = byte == '"' ? OUTSIDE_QUOTES : IN_QUOTES;
		else if (byte == '"' && !self->is_in_plain_field)
			self->state = IN_QUOTES;
		else
			self->is_in_plain_field = byte == '"' || isalnum((unsigned char)byte);
	}
	return 0;
}

int unescape_csv_stream(struct stream **stream, char escape, struct sherd_error *err)
{
	struct unescaper *self = filter_stream_wrap(stream, sizeof *self, "csv");

	if (!self)
		return fail_no_memory(err);
	self->escape = escape;
	self->filter.convert = convert_escapes;
	self->filter.is_complete = true;
	return 0;
}
