/* Checks that each jsonl record is exactly one JSON value. */
#ifndef SHERD_CONNECTOR_TEXT_JSON_VALIDATION_H
#define SHERD_CONNECTOR_TEXT_JSON_VALIDATION_H

#include "connector/text/record_scanner.h"

/*
 * Adds a INVALID_JSON error to `record_scanner` for each invalid record. `data` is the text that
 * was scanned. Does nothing for other formats. Call it once, when the text enters a job.
 *
 * In an object or array, only quotes, brackets and trailing bytes are certain to be checked.
 */
int json_validate_records(struct record_scanner *record_scanner, struct worker *worker,
			  const char *data);

#endif
