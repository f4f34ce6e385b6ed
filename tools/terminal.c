/* Detects terminal capabilities, measures UTF-8 text and draws bars. */
#include "terminal.h"

#include <langinfo.h>
#include <limits.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <wchar.h>

constexpr int DEFAULT_COLUMNS = 80;
#define CLIP_MARK "..."

/* Does not call setlocale(): the process stays in the C locale so that results are reproducible. */
static bool is_user_locale_utf8(void)
{
	locale_t locale = newlocale(LC_CTYPE_MASK, "", (locale_t)0);
	bool is_utf8 = locale && !strcmp(nl_langinfo_l(CODESET, locale), "UTF-8");

	if (locale)
		freelocale(locale);
	return is_utf8;
}

struct terminal_style get_terminal_style(int fd)
{
	const char *terminal_type = getenv("TERM"), *no_color = getenv("NO_COLOR");
	bool is_terminal = isatty(fd) && !(terminal_type && !strcmp(terminal_type, "dumb"));
	bool uses_color = is_terminal && !(no_color && *no_color);
	struct winsize size = {};

	if (is_terminal)
		(void)ioctl(fd, TIOCGWINSZ, &size);
	return (struct terminal_style){
		.columns = size.ws_col ? size.ws_col : DEFAULT_COLUMNS,
		.is_terminal = is_terminal,
		.supports_unicode = is_user_locale_utf8(),
		.accent = uses_color ? "\033[36m" : "",
		.warning = uses_color ? "\033[33m" : "",
		.reset = uses_color ? "\033[0m" : "",
	};
}

/* Returns the byte length of the longest prefix of `text` that fits in `max_columns`. */
static size_t measure_prefix(const char *text, int max_columns, int *columns)
{
	locale_t locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
	locale_t previous_locale = uselocale(locale);
	size_t length = 0, size = strlen(text);

	for (*columns = 0; length < size;) {
		wchar_t character = L'?';
		size_t character_bytes =
			mbrtowc(&character, text + length, size - length, &(mbstate_t){});
		int width = abs(wcwidth(character));

		if (width > max_columns - *columns)
			break;
		*columns += width;
		length += character_bytes <= size ? character_bytes : 1;
	}
	(void)uselocale(previous_locale);
	if (locale)
		freelocale(locale);
	return length;
}

int measure_text_columns(const char *text)
{
	int columns;

	(void)measure_prefix(text, INT_MAX, &columns);
	return columns;
}

void print_clipped(FILE *stream, const char *text, int columns)
{
	int prefix_columns;

	if (measure_text_columns(text) <= columns)
		(void)fputs(text, stream);
	else
		(void)fprintf(stream, "%.*s" CLIP_MARK,
			      (int)measure_prefix(text, columns - (int)strlen(CLIP_MARK),
						  &prefix_columns),
			      text);
}

int print_bar(FILE *stream, const struct terminal_style *style, double fraction, int columns)
{
	static const char *const eighths[] = { "", "▏", "▎", "▍", "▌", "▋", "▊", "▉" };
	int steps_per_column = style->supports_unicode ? 8 : 1;
	int length = (int)(fraction * columns * steps_per_column + 0.5);

	if (fraction <= 0 || columns <= 0)
		return 0;
	length += !length;
	(void)fputs(style->accent, stream);
	for (int i = 0; i < length / steps_per_column; i++)
		(void)fputs(style->supports_unicode ? "█" : "#", stream);
	(void)fprintf(stream, "%s%s", eighths[length % steps_per_column], style->reset);
	return (length + steps_per_column - 1) / steps_per_column;
}
