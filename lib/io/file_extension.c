/* The table of file name extensions for each record format. */
#include "io/file_extension.h"

#include <strings.h>

static const char *const extensions[FORMAT_COUNT][2] = {
	[FORMAT_LINES] = { ".txt" },
	[FORMAT_TSV] = { ".tsv", ".tab" },
	[FORMAT_CSV] = { ".csv" },
	[FORMAT_JSONL] = { ".jsonl", ".ndjson" },
};

const char *get_format_extension(enum format format)
{
	return extensions[format][0];
}

bool has_extension(struct slice path, const char *extension)
{
	size_t size = extension ? strlen(extension) : 0;

	return size && path.size >= size &&
	       !strncasecmp(path.data + path.size - size, extension, size);
}

enum format format_from_path(struct slice path)
{
	/* Any text may be saved as .txt, so that extension implies no format. */
	enum format format = FORMAT_TSV;

	while (format < FORMAT_COUNT && !has_extension(path, extensions[format][0]) &&
	       !has_extension(path, extensions[format][1]))
		format++;
	return format;
}

bool is_plain_text_path(struct slice path)
{
	while (path.size && path.data[path.size - 1] &&
	       strchr("0123456789.-_", path.data[path.size - 1]))
		path.size--;
	return has_extension(path, ".txt") || has_extension(path, ".log");
}
