/* The naming conventions for hidden and temporary files in an input directory. */
#include "io/input_names.h"

#include "io/codec.h"
#include "io/file_extension.h"

static const struct {
	const char *text;
	/* The suffix marks a temporary file only after a data file's extension. */
	bool is_ambiguous;
} temporary_suffixes[] = {
	{ .text = "._COPYING_" },
	{ .text = ".crdownload" },
	{ .text = ".filepart" },
	{ .text = ".inprogress" },
	{ .text = ".part", .is_ambiguous = true },
	{ .text = ".partial", .is_ambiguous = true },
	{ .text = ".tmp", .is_ambiguous = true },
	{ .text = "~", .is_ambiguous = true },
};

static bool has_data_extension(struct slice name)
{
	return codec_from_path(&name) || format_from_path(name) != NO_FORMAT ||
	       has_extension(name, ".json") || has_extension(name, ".txt") ||
	       has_extension(name, ".log");
}

enum name_class classify_entry_name(const char *name)
{
	struct slice stem = slice_from_string(name);

	/* A partition column's name may start with an underscore. */
	if (name[0] == '.' || (name[0] == '_' && !strchr(name, '=')))
		return NAME_HIDDEN;
	for (size_t i = 0; i < COUNT_OF(temporary_suffixes); i++) {
		if (!has_extension(stem, temporary_suffixes[i].text))
			continue;
		stem.size -= strlen(temporary_suffixes[i].text);
		return !temporary_suffixes[i].is_ambiguous || has_data_extension(stem)
			       ? NAME_TEMPORARY
			       : NAME_AMBIGUOUS;
	}
	return NAME_DATA;
}
