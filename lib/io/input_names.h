/* Decides by its name whether an entry of an input directory is data. */
#ifndef SHERD_IO_INPUT_NAMES_H
#define SHERD_IO_INPUT_NAMES_H

enum name_class {
	NAME_DATA,
	NAME_HIDDEN,	/* Metadata, by the convention of Hadoop and Spark. */
	NAME_TEMPORARY, /* An incomplete copy, an incomplete download or an editor's backup. */
	NAME_AMBIGUOUS, /* Either data or temporary, such as `1.part`. */
};

enum name_class classify_entry_name(const char *name);

#endif
