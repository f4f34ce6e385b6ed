/* The magic, version, store id and checksum around every small file and catalogue value. */
#ifndef SHERD_FORMAT_ENVELOPE_H
#define SHERD_FORMAT_ENVELOPE_H

#include "base/buffer.h"

constexpr int FORMAT_VERSION = 1;
constexpr int ENVELOPE_HEADER_BYTES = 28;
constexpr int ENVELOPE_BYTES = ENVELOPE_HEADER_BYTES + 8;

enum envelope_kind {
	KIND_STORE,
	KIND_MANIFEST,
	KIND_DATA,
	KIND_CATALOG_CHECKSUM,
	KIND_CHECKPOINT,
	KIND_PLAN
};

struct store_id {
	unsigned char bytes[16];
};

/* The all-zero id in the envelopes of a plan file, which belongs to no store. */
extern const struct store_id null_store_id;

/*
 * Writes the header and checksum of the `size` bytes at `data`, which already contain the payload.
 */
void envelope_finalize(char *data, size_t size, enum envelope_kind kind,
		       const struct store_id *store);

/* Appends an envelope that contains `payload` to `to`. */
int envelope_encode(struct buffer *to, enum envelope_kind kind, const struct store_id *store,
		    struct slice payload, struct sherd_error *err);

/*
 * Validates the envelope `bytes` and sets `*payload`. Also checks the store id, unless `store` is
 * nullptr. `path` is used in messages.
 */
int envelope_decode(struct slice bytes, enum envelope_kind kind, const struct store_id *store,
		    struct slice *payload, const char *path, struct sherd_error *err);

/* Returns the store id of an envelope that envelope_decode() has accepted. */
struct store_id envelope_get_store_id(struct slice bytes);

/* The payload of the `seal` file: the catalogue's state when it last matched the manifests. */
struct catalog_checksum {
	uint64_t generation, size, checksum;
};

int catalog_checksum_encode(struct buffer *to, const struct store_id *store,
			    const struct catalog_checksum *catalog_checksum,
			    struct sherd_error *err);
int catalog_checksum_decode(struct slice bytes, const struct store_id *store,
			    struct catalog_checksum *catalog_checksum, const char *path,
			    struct sherd_error *err);

#endif
