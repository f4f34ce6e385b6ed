/* Terminal capabilities of an output descriptor, and functions that draw text and bars. */
#ifndef SHERD_TOOLS_TERMINAL_H
#define SHERD_TOOLS_TERMINAL_H

#include <stdio.h>

struct terminal_style {
	int columns; /* 80 if the output is not a terminal. */
	bool is_terminal, supports_unicode;
	const char *accent, *warning, *reset; /* Colour escape sequences, or empty strings. */
};

struct terminal_style get_terminal_style(int fd);

/* Returns the display width of UTF-8 `text` in columns. */
int measure_text_columns(const char *text);

/* Prints `text`, truncated with "..." if it is wider than `columns`. */
void print_clipped(FILE *stream, const char *text, int columns);

/* Draws a bar over `fraction` of `columns`, visible if fraction > 0. Returns its width. */
int print_bar(FILE *stream, const struct terminal_style *style, double fraction, int columns);

#endif
