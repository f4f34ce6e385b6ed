/* Formats and escapes error messages. */
#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/text.h"

void error_set_message(struct sherd_error *err, int cause, const char *format, ...)
{
	char text[sizeof err->message];
	char reason[128];
	int saved_errno = errno;
	size_t length;
	va_list args;

	va_start(args, format);
	(void)vsnprintf(text, sizeof text, format, args);
	va_end(args);
	length = strlen(text);
	if (cause)
		(void)snprintf(text + length, sizeof text - length, ": %s",
			       strerror_r(cause, reason, sizeof reason));
	escape_controls(err->message, sizeof err->message, slice_from_string(text));
	errno = saved_errno;
}

void sherd_escape(char *to, size_t capacity, const char *text)
{
	escape_controls(to, capacity, slice_from_string(text));
}
