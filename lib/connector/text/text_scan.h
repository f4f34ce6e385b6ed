/*
 * The source for text inputs that have no index: files, pipes and the output of commands.
 *
 * A file is divided into morsels at fixed offsets. Each worker guesses where the first record of
 * its morsel starts, and verifies the guess in an ordered section against the end of the previous
 * morsel. No record or error is emitted before that. A stream's morsels are read and divided into
 * records while they are claimed.
 */
#ifndef SHERD_CONNECTOR_TEXT_TEXT_SCAN_H
#define SHERD_CONNECTOR_TEXT_TEXT_SCAN_H

#include "connector/text/dialect_sniffer.h"
#include "io/input_file.h"
#include "io/stream_prefetcher.h"
#include "pipeline/pipeline.h"

struct text_scan_config {
	const struct input_file *inputs;
	size_t input_count;
	struct sniff_hints hints;
	const char *encoding;
	char escape;	    /* In a quoted csv field, this byte escapes a quote. 0 if none does. */
	size_t base_length; /* See directory_fields_find(). */
	const char
		*replaced_path; /* The output file, which may be one of the inputs; or nullptr. */
	/* Bytes of input for each partition. If 0, each input is one partition. */
	uint64_t block_size;
	struct stream_prefetcher
		/* Supplies the inputs' streams. If nullptr, the inputs are opened by name. */
		*prefetcher;
	bool is_raw_bytes; /* Emit the bytes after the header unchanged instead of records. */
	uint32_t first_partition;
	/* The dialect if other inputs have already determined it, or nullptr. */
	const struct dialect *reference_dialect;
};

/* Creates the source, and samples the first non-empty inputs to detect the dialect. */
int text_scan_new(struct source **out, const struct text_scan_config *config,
		  struct worker_group *workers, struct sherd_error *err);

/* Detects the dialect as text_scan_new() does, and leaves no input open. */
int text_scan_sniff(struct dialect *dialect, const struct text_scan_config *config,
		    struct worker_group *workers, struct sherd_error *err);
/* Sets the size, partition count and locality of `source` from `config`, without reading. */
int text_scan_measure(const struct text_scan_config *config, struct source *source,
		      struct sherd_error *err);
/* Creates a source for one split. Partitions are numbered from the split's first input. */
int text_scan_new_for_split(struct source **out, const struct text_scan_config *config,
			    const struct input_split *split, struct worker_group *workers,
			    struct sherd_error *err);
/* Returns true if the inputs have only blank lines, which other inputs could show to be records. */
bool text_scan_is_undecided(const struct source *source);
/* After a split has run, returns the start of its first record and the end of its last. */
void text_scan_get_boundaries(const struct source *source, uint64_t *first_record_offset,
			      struct record_boundary *end_boundary);

#endif
