/* One open text input, from which byte ranges are read as whole records. */
#ifndef SHERD_CONNECTOR_TEXT_INPUT_READER_H
#define SHERD_CONNECTOR_TEXT_INPUT_READER_H

#include "connector/text/dialect_sniffer.h"
#include "connector/text/record_scanner.h"
#include "io/input_file.h"

struct input_reader {
	const struct input_file *input;
	struct file file;      /* Open if the input is ACCESS_RANDOM. */
	struct stream *stream; /* nullptr if the input is ACCESS_RANDOM. */
	struct buffer sample;  /* The first bytes of `file`. */
	struct sniff_result sniffed;
	struct arena arena; /* Owns the memory that `sniffed` points to. */
	atomic_uint reference_count;
};

/* The records that start in [from, to) of an input. */
struct read_range {
	struct input_reader *reader;
	uint64_t from, to;
	struct buffer *data; /* The input's bytes from offset `base` onward. */
	uint64_t base;
	size_t start; /* Offset of the first record in `data`. */
	struct record_scanner scanner;
	uint16_t appended_bytes; /* Size of the terminator appended to an unterminated last record.
				  */
	bool is_complete;	 /* True if the scanner has found all records of the range. */
};

/* Takes ownership of `stream`. If `stream` is nullptr, opens the input as a file. */
int input_reader_new(struct input_reader **out, const struct input_file *input,
		     struct stream *stream, struct sherd_error *err);
void input_reader_release(struct input_reader *reader);

/* Detects the dialect from at least `min_sample_bytes` of input, and sets reader->sniffed. */
int input_reader_sniff(struct input_reader *reader, const struct sniff_hints *hints,
		       size_t min_sample_bytes, struct worker *worker);

/* Returns the bytes sampled so far, which are empty only if the input is empty. */
struct slice input_reader_get_sample(const struct input_reader *reader);

/* Initializes a range whose `reader`, `from` and `to` are already set. */
int read_range_init(struct read_range *range, const struct dialect *dialect, unsigned skips,
		    struct worker *worker);

/* Reads bytes [from, to) without finding records. From a stream, reads only what is available. */
int read_range_load_bytes(struct read_range *range, struct worker *worker);

/* Random access only: reads from a guessed record start. May leave the range incomplete. */
int read_range_scan_speculatively(struct read_range *range, struct worker *worker);

/*
 * Reads from `position`, a verified record start. Reuses the speculative scan if it started there.
 */
int read_range_scan(struct read_range *range, uint64_t position, uint64_t line,
		    struct worker *worker);

/* Empties a range in which, after verification, no record starts. */
void read_range_clear(struct read_range *range);

uint64_t read_range_count_lines(const struct read_range *range);

static inline uint64_t read_range_get_end(const struct read_range *range)
{
	return range->base + range->start + range->scanner.end - range->appended_bytes;
}

#endif
