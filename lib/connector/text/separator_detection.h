/* Detects how a table's fields are delimited: the separator, spaces after it, and quoting. */
#ifndef SHERD_CONNECTOR_TEXT_SEPARATOR_DETECTION_H
#define SHERD_CONNECTOR_TEXT_SEPARATOR_DETECTION_H

#include "connector/text/header_detection.h"

/* Sets `dialect->separator` to the best of CSV_SEPARATORS. Fails if two fit equally well. */
int detect_separator(struct dialect *dialect, const struct text_sample *sample,
		     const struct known_names *names, struct worker *worker);

/* As sample_rows_read(), with SKIP_INITIAL_SPACES if a space follows the csv's separators. */
int sample_rows_read_detecting_spaces(struct sample_rows *out, const struct text_sample *sample,
				      const struct dialect *dialect, struct worker *worker);

/* Returns 1 if the quotes in tab-separated text enclose fields, as in csv, and 0 otherwise. */
int detect_tsv_quoting(const struct text_sample *sample, const struct dialect *dialect,
		       struct worker *worker);

#endif
