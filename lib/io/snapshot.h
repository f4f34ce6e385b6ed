/*
 * Detects that an input file has changed since the job listed it. Appending is not a change: the
 * job reads only the first `size` bytes.
 *
 * Metadata cannot distinguish an append from a larger rewrite in place, and hashing the whole file
 * would cost every job a pass. So a file that has grown is verified by a checksum of samples.
 */
#ifndef SHERD_IO_SNAPSHOT_H
#define SHERD_IO_SNAPSHOT_H

#include "io/input_file.h"

/* Sets the size, inode and timestamps of `input` from `status`. */
void snapshot_set_metadata(struct input_file *input, const struct stat *status);

/* Sets input->sample_checksum. `head` is what has already been read from offset 0 of `file`. */
int snapshot_set_checksum(struct input_file *input, const struct file *file, struct slice head,
			  struct sherd_error *err);

/* Streams the first input->size bytes of `file`. Takes ownership of `file`, also on failure. */
int snapshot_open_stream(struct stream **out, const struct input_file *input, struct file *file,
			 struct sherd_error *err);

#endif
