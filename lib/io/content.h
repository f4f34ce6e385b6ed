/* Rejects inputs that are not text: archives, binary formats, damaged or nested compression. */
#ifndef SHERD_IO_CONTENT_H
#define SHERD_IO_CONTENT_H

#include "base/error.h"

/* Number of leading bytes by which an input is classified. */
constexpr size_t CONTENT_SAMPLE_BYTES = 4 * KIB;

/* Fails if `sample`, the start of the input `name`, has the signature of a binary format. */
int content_check_signature(const char *name, struct slice sample, struct sherd_error *err);

/*
 * Checks an input that has no codec's magic number. Fails if the extension of `name` denotes a
 * binary format, or a codec unless `sample` is plain text: browsers decompress `.gz` downloads.
 */
int content_check_extension(const char *name, struct slice sample, struct sherd_error *err);

/* Fails if `sample` is binary data. Text may contain control bytes or invalid UTF-8. */
int content_check_text(const char *name, struct slice sample, struct sherd_error *err);

/* Whether `sample` contains a control byte that is unusual in text. */
bool content_has_control_bytes(struct slice sample);

/* Whether the extension of `path` denotes an archive, a binary format or an unsupported codec. */
bool has_binary_extension(struct slice path);

#endif
