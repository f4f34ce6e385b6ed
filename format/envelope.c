/* Encodes and validates envelopes, and the catalogue checksum that one of them contains. */
#include "format/envelope.h"

#include "base/hash.h"

constexpr int MAGIC_BYTES = 8;
constexpr int VERSION_OFFSET = 8;
constexpr int STORE_ID_OFFSET = 12;
constexpr int CATALOG_CHECKSUM_BYTES = 24;

static const char magics[][MAGIC_BYTES + 1] = {
	[KIND_STORE] = "sherdSTO",	[KIND_MANIFEST] = "sherdMAN",
	[KIND_DATA] = "sherdDAT",	[KIND_CATALOG_CHECKSUM] = "sherdSEA",
	[KIND_CHECKPOINT] = "sherdCHK", [KIND_PLAN] = "sherdPLA",
};

const struct store_id null_store_id;

void envelope_finalize(char *data, size_t size, enum envelope_kind kind,
		       const struct store_id *store)
{
	memcpy(data, magics[kind], MAGIC_BYTES);
	store_le32(data + VERSION_OFFSET, FORMAT_VERSION);
	memcpy(data + STORE_ID_OFFSET, store, sizeof *store);
	store_le64(data + size - 8, checksum(data, size - 8, 0));
}

int envelope_encode(struct buffer *to, enum envelope_kind kind, const struct store_id *store,
		    struct slice payload, struct sherd_error *err)
{
	size_t size = ENVELOPE_BYTES + payload.size;

	TRY(buffer_reserve(to, size, err));
	memcpy(buffer_end(to) + ENVELOPE_HEADER_BYTES, payload.data, payload.size);
	envelope_finalize(buffer_end(to), size, kind, store);
	to->size += size;
	return 0;
}

int envelope_decode(struct slice bytes, enum envelope_kind kind, const struct store_id *store,
		    struct slice *payload, const char *path, struct sherd_error *err)
{
	uint32_t version;

	if (bytes.size < ENVELOPE_BYTES ||
	    checksum(bytes.data, bytes.size - 8, 0) != load_le64(bytes.data + bytes.size - 8) ||
	    memcmp(bytes.data, magics[kind], MAGIC_BYTES) != 0)
		return fail_damaged(err, "%s is damaged", path);
	version = load_le32(bytes.data + VERSION_OFFSET);
	if (version > FORMAT_VERSION)
		return fail(err, "%s was written by a newer sherd (format %u; this one reads %d)",
			    path, version, FORMAT_VERSION);
	if (store && memcmp(bytes.data + STORE_ID_OFFSET, store, sizeof *store) != 0)
		return fail_damaged(err, "%s belongs to another store", path);
	*payload =
		(struct slice){ bytes.data + ENVELOPE_HEADER_BYTES, bytes.size - ENVELOPE_BYTES };
	return 0;
}

struct store_id envelope_get_store_id(struct slice bytes)
{
	struct store_id id;

	memcpy(&id, bytes.data + STORE_ID_OFFSET, sizeof id);
	return id;
}

int catalog_checksum_encode(struct buffer *to, const struct store_id *store,
			    const struct catalog_checksum *catalog_checksum,
			    struct sherd_error *err)
{
	char payload[CATALOG_CHECKSUM_BYTES];

	store_le64(payload, catalog_checksum->generation);
	store_le64(payload + 8, catalog_checksum->size);
	store_le64(payload + 16, catalog_checksum->checksum);
	return envelope_encode(to, KIND_CATALOG_CHECKSUM, store,
			       (struct slice){ payload, CATALOG_CHECKSUM_BYTES }, err);
}

int catalog_checksum_decode(struct slice bytes, const struct store_id *store,
			    struct catalog_checksum *catalog_checksum, const char *path,
			    struct sherd_error *err)
{
	struct slice payload;

	TRY(envelope_decode(bytes, KIND_CATALOG_CHECKSUM, store, &payload, path, err));
	if (payload.size != CATALOG_CHECKSUM_BYTES)
		return fail_damaged(err, "%s is damaged", path);
	*catalog_checksum = (struct catalog_checksum){ .generation = load_le64(payload.data),
						       .size = load_le64(payload.data + 8),
						       .checksum = load_le64(payload.data + 16) };
	return 0;
}
