/* Error reporting: a negative status, and a message with control characters escaped. */
#ifndef SHERD_BASE_ERROR_H
#define SHERD_BASE_ERROR_H

#include <errno.h>

#include "base/bytes.h"
#include "sherd.h"

/* Internal statuses that propagate like errors. The public API never returns them. */
enum {
	STATUS_LIMIT_REACHED = -100, /* A step needs no more input. */
	STATUS_ABORTED = -101,	     /* An earlier morsel failed or reached a limit. */
};

/* Returns from the calling function if `call` is negative. It runs no cleanup. */
#define TRY(call) \
	do { \
		int try_status = (call); \
		if (UNLIKELY(try_status < 0)) \
			return try_status; \
	} while (0)

/* Formats err->message and appends strerror(`cause`) unless `cause` is 0. Preserves errno. */
PRINTF_LIKE(3, 4)
void error_set_message(struct sherd_error *err, int cause, const char *format, ...);

/* These are macros so that static analysis sees that the result is negative. */
#define fail(err, ...) (error_set_message(err, 0, __VA_ARGS__), SHERD_FAILED)
#define fail_usage(err, ...) (error_set_message(err, 0, __VA_ARGS__), SHERD_USAGE)
#define fail_damaged(err, ...) (error_set_message(err, 0, __VA_ARGS__), SHERD_DAMAGED)
#define fail_errno(err, ...) (error_set_message(err, errno, __VA_ARGS__), SHERD_FAILED)
#define fail_no_memory(err) fail(err, "out of memory")
#define fail_cancelled(err) (error_set_message(err, 0, "interrupted"), SHERD_CANCELLED)

/* Expands to the "%.*s" arguments for the first 80 bytes of a slice. */
#define EXCERPT(text) (int)MIN((text).size, 80), (text).data

#endif
