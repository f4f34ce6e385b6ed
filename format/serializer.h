/*
 * A symmetric serialiser for payloads of numbers, strings and lists. One function describes a type
 * for both encoding and decoding, so the two cannot diverge.
 */
#ifndef SHERD_FORMAT_SERIALIZER_H
#define SHERD_FORMAT_SERIALIZER_H

#include "base/arena.h"
#include "format/envelope.h"

/*
 * Encodes to `output` if it is set, and otherwise decodes `input`. Errors are sticky: callers check
 * the flags once, at the end.
 */
struct serializer {
	struct buffer *output;
	struct slice input;
	struct arena *arena;
	/* Discard the manifest tables whose size grows with the partition count. */
	bool skips_tables;
	bool is_malformed, is_out_of_memory;
};

typedef void serialize_fn(struct serializer *serializer, void *item);

uint64_t serialize_number(struct serializer *serializer, uint64_t value, uint64_t max_value);
void serialize_u64(struct serializer *serializer, uint64_t *value);
void serialize_u32(struct serializer *serializer, uint32_t *value);
void serialize_bool(struct serializer *serializer, bool *value);
void serialize_bytes(struct serializer *serializer, struct slice *value);
void serialize_string(struct serializer *serializer, const char **value);
void *serialize_list(struct serializer *serializer, void *items, uint32_t *count, size_t size,
		     serialize_fn *serialize_item);

#define SERIALIZE_LIST(serializer, items, count, serialize_item) \
	(items) = serialize_list(serializer, items, &(count), sizeof *(items), serialize_item)

/* Whether the optional trailing members of the payload are present. Always true when encoding. */
static inline bool serializer_has_more(const struct serializer *serializer)
{
	return serializer->output || serializer->input.size;
}

/* Replaces the content of `to` with an envelope whose payload is the serialised `item`. */
int serializer_encode(struct buffer *to, enum envelope_kind kind, const struct store_id *store,
		      serialize_fn *serialize, void *item, struct sherd_error *err);
/* Decodes the envelope `bytes` into `item`, allocating in serializer.arena. */
int serializer_decode(struct slice bytes, enum envelope_kind kind, const struct store_id *store,
		      struct serializer serializer, serialize_fn *serialize, void *item,
		      const char *path, struct sherd_error *err);

#endif
