/* Formats error messages, notices, sizes, durations and counts for the command line. */
#include <inttypes.h>
#include <stdarg.h>

#include "cli.h"

int set_error(struct sherd_error *err, int status, const char *format, ...)
{
	char text[sizeof err->message];
	va_list args;

	va_start(args, format);
	(void)vsnprintf(text, sizeof text, format, args);
	va_end(args);
	sherd_escape(err->message, sizeof err->message, text);
	return status;
}

void print_notice(void *, const char *text)
{
	(void)fprintf(stderr, "sherd: %s\n", text);
}

struct escaped_text escape_text(const char *text)
{
	struct escaped_text result;

	sherd_escape(result.text, sizeof result.text, text);
	return result;
}

struct short_text format_size(uint64_t bytes)
{
	static const char *const units[] = { "B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB" };
	double size = (double)bytes;
	struct short_text result;
	size_t unit = 0;

	for (; size >= 1024; unit++)
		size /= 1024;
	(void)snprintf(result.text, sizeof result.text, "%.*f %s", unit > 0, size, units[unit]);
	return result;
}

struct short_text format_duration(double seconds)
{
	uint64_t rounded_seconds = seconds < UINT32_MAX ? (uint64_t)(seconds + 0.5) : UINT32_MAX;
	struct short_text result;

	if (rounded_seconds < 60)
		(void)snprintf(result.text, sizeof result.text, "%.*f s", seconds < 10, seconds);
	else if (rounded_seconds < 3600)
		(void)snprintf(result.text, sizeof result.text, "%" PRIu64 " min %" PRIu64 " s",
			       rounded_seconds / 60, rounded_seconds % 60);
	else
		(void)snprintf(result.text, sizeof result.text, "%" PRIu64 " h %" PRIu64 " min",
			       rounded_seconds / 3600, rounded_seconds / 60 % 60);
	return result;
}

struct short_text format_count(uint64_t count, const char *noun)
{
	struct short_text result;

	(void)snprintf(result.text, sizeof result.text, "%" PRIu64 " %s%s", count, noun,
		       count == 1 ? "" : "s");
	return result;
}
