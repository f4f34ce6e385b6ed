/* Detects the format of an input whose name does not imply one, such as a pipe. */
#ifndef SHERD_CONNECTOR_TEXT_FORMAT_DETECTION_H
#define SHERD_CONNECTOR_TEXT_FORMAT_DETECTION_H

#include "connector/text/table_detection.h"

/* A slow pipe delays the job until this much has arrived, unless its first line is decisive. */
constexpr size_t FORMAT_SAMPLE_BYTES = 4 * KIB;

struct detected_format {
	enum format format;
	bool may_have_header; /* The format is lines only because no evidence confirms a header. */
};

/*
 * Chooses csv, tsv or jsonl if the sample clearly has that format, and otherwise lines. `dialect`
 * is that of lines, with any separator from -t. Returns 0, SAMPLE_TOO_SHORT or a failure.
 */
int detect_format(struct detected_format *out, const struct text_sample *sample,
		  const struct dialect *dialect, const struct table_hints *hints,
		  struct worker *worker);

/*
 * Returns true if the command uses field names or --header, which the format lines does not
 * support.
 */
bool expects_names(const struct table_hints *hints);

#endif
