/*
 * A placeholder for a text source that other processes will read; it opens no input. A split is
 * either a range of whole files or a range of blocks in one random-access file.
 */
#ifndef SHERD_CONNECTOR_TEXT_TEXT_SPLITS_H
#define SHERD_CONNECTOR_TEXT_TEXT_SPLITS_H

#include "connector/text/text_scan.h"

int text_splits_new(struct source **out, const struct text_scan_config *config,
		    const struct dialect *dialect, struct arena *arena, struct sherd_error *err);
/* Returns true if `split` reaches the end of its last file. */
bool text_split_ends_file(const struct source *source, const struct input_split *split);

#endif
