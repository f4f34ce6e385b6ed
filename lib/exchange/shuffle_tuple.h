/*
 * The tuple that an exchange moves, its packed format, and key comparison. Tuples are ordered by
 * sort prefix, then by key, then by push order.
 */
#ifndef SHERD_EXCHANGE_SHUFFLE_TUPLE_H
#define SHERD_EXCHANGE_SHUFFLE_TUPLE_H

#include "data/batch.h"
#include "data/value.h"

struct shuffle_tuple {
	uint64_t sort_prefix;
	uint64_t tag; /* Auxiliary value for the operator; 0 is not stored. */
	const char *key, *payload;
	uint32_t key_size, payload_size;
};

/*
 * A packed tuple is: the sort prefix, a 32-bit header word, the tag unless it is 0, the payload,
 * and the key unless it lies within the payload. The header word holds these flags, the payload
 * size, the key size and the key's offset in the payload. If those three do not fit (TUPLE_WIDE),
 * they follow the header word as 32-bit values.
 */
constexpr unsigned TUPLE_WIDE = 0x80000000U;
constexpr unsigned TUPLE_TAGGED = 0x40000000U;
constexpr unsigned TUPLE_KEY_IN_PAYLOAD = 0x20000000U;
constexpr unsigned TUPLE_NARROW_PAYLOAD_MAX = 0x1fffU;
constexpr int TUPLE_HEADER_BYTES = 12;
constexpr int TUPLE_WIDE_HEADER_BYTES = 24;

static inline struct shuffle_tuple make_tuple(uint64_t sort_prefix, struct value key,
					      struct slice payload)
{
	return (struct shuffle_tuple){ .sort_prefix = sort_prefix,
				       .tag = 0,
				       .key = key.data,
				       .payload = payload.data,
				       .key_size = key.size,
				       .payload_size = (uint32_t)payload.size };
}

static inline struct slice tuple_get_key(struct shuffle_tuple tuple)
{
	return (struct slice){ tuple.key, tuple.key_size };
}

static inline struct slice tuple_get_payload(struct shuffle_tuple tuple)
{
	return (struct slice){ tuple.payload, tuple.payload_size };
}

/*
 * Compares by sort prefix, then by key. Returns a negative, zero or positive value, as memcmp()
 * does.
 */
static ALWAYS_INLINE int compare_tuples(struct shuffle_tuple a, struct shuffle_tuple b)
{
	if (a.sort_prefix != b.sort_prefix)
		return a.sort_prefix < b.sort_prefix ? -1 : 1;
	return slice_compare(tuple_get_key(a), tuple_get_key(b));
}

/*
 * Allocates a tuple for each record in scratch memory. If `sort_prefixes` is nullptr the prefixes
 * are 0; if `keys` is nullptr the keys are empty.
 */
static inline int make_record_tuples(struct shuffle_tuple **out, const struct batch *batch,
				     const uint64_t *sort_prefixes, const struct value *keys,
				     struct worker *worker)
{
	struct shuffle_tuple *tuples;

	TRY(SCRATCH_ARRAY(worker, tuples, batch->count));
	for (size_t i = 0; i < batch->count; i++)
		tuples[i] =
			make_tuple(sort_prefixes ? sort_prefixes[i] : 0,
				   keys ? keys[i] : make_null_value(), batch_get_record(batch, i));
	*out = tuples;
	return 0;
}

static ALWAYS_INLINE bool tuple_has_key_in_payload(const struct shuffle_tuple *tuple)
{
	uintptr_t offset = (uintptr_t)tuple->key - (uintptr_t)tuple->payload;

	return offset < tuple->payload_size && tuple->key_size <= tuple->payload_size - offset;
}

static ALWAYS_INLINE uint32_t tuple_get_key_offset(const struct shuffle_tuple *tuple,
						   bool is_key_in_payload)
{
	return is_key_in_payload ? (uint32_t)(tuple->key - tuple->payload) : 0;
}

static ALWAYS_INLINE bool tuple_is_wide(const struct shuffle_tuple *tuple, bool is_key_in_payload)
{
	return UNLIKELY(tuple->payload_size > TUPLE_NARROW_PAYLOAD_MAX ||
			(tuple->key_size | tuple_get_key_offset(tuple, is_key_in_payload)) >
				UINT8_MAX);
}

static ALWAYS_INLINE size_t tuple_get_packed_size(const struct shuffle_tuple *tuple)
{
	bool is_key_in_payload = tuple_has_key_in_payload(tuple);

	return (tuple_is_wide(tuple, is_key_in_payload) ? TUPLE_WIDE_HEADER_BYTES
							: TUPLE_HEADER_BYTES) +
	       (tuple->tag ? 8U : 0U) + (size_t)tuple->payload_size +
	       (is_key_in_payload ? 0 : tuple->key_size);
}

/*
 * Writes the header and tag, and returns their end. This function and tuple_pack() may write past
 * that end, into the buffer's padding.
 */
static ALWAYS_INLINE char *tuple_pack_header(char *to, const struct shuffle_tuple *tuple,
					     bool is_key_in_payload)
{
	uint32_t flags =
		(tuple->tag ? TUPLE_TAGGED : 0) | (is_key_in_payload ? TUPLE_KEY_IN_PAYLOAD : 0);

	store_le64(to, tuple->sort_prefix);
	if (tuple_is_wide(tuple, is_key_in_payload)) {
		store_le32(to + 8, flags | TUPLE_WIDE);
		store_le32(to + 12, tuple->payload_size);
		store_le32(to + 16, tuple->key_size);
		store_le32(to + 20, tuple_get_key_offset(tuple, is_key_in_payload));
		to += TUPLE_WIDE_HEADER_BYTES;
	} else {
		store_le32(to + 8, flags | tuple->payload_size << 16 | tuple->key_size << 8 |
					   tuple_get_key_offset(tuple, is_key_in_payload));
		to += TUPLE_HEADER_BYTES;
	}
	store_le64(to, tuple->tag);
	return to + (tuple->tag ? 8 : 0);
}

static ALWAYS_INLINE char *tuple_pack(char *to, const struct shuffle_tuple *tuple)
{
	bool is_key_in_payload = tuple_has_key_in_payload(tuple);

	to = copy_padded(tuple_pack_header(to, tuple, is_key_in_payload), tuple->payload,
			 tuple->payload_size);
	return !is_key_in_payload && tuple->key_size ? copy_padded(to, tuple->key, tuple->key_size)
						     : to;
}

/* The decoded header of a packed tuple. */
struct tuple_header {
	uint32_t word, header_size, payload_size, key_size, key_offset;
};

static ALWAYS_INLINE struct tuple_header read_tuple_header(const char *packed)
{
	uint32_t word = load_le32(packed + 8), tag_size = word & TUPLE_TAGGED ? 8 : 0;

	if (UNLIKELY(word & TUPLE_WIDE))
		return (struct tuple_header){ .word = word,
					      .header_size = TUPLE_WIDE_HEADER_BYTES + tag_size,
					      .payload_size = load_le32(packed + 12),
					      .key_size = load_le32(packed + 16),
					      .key_offset = load_le32(packed + 20) };
	return (struct tuple_header){ .word = word,
				      .header_size = TUPLE_HEADER_BYTES + tag_size,
				      .payload_size = word >> 16 & TUPLE_NARROW_PAYLOAD_MAX,
				      .key_size = (uint8_t)(word >> 8),
				      .key_offset = (uint8_t)word };
}

static ALWAYS_INLINE size_t read_packed_size(const char *packed)
{
	struct tuple_header header = read_tuple_header(packed);

	return (size_t)header.header_size + header.payload_size +
	       (header.word & TUPLE_KEY_IN_PAYLOAD ? 0 : header.key_size);
}

static ALWAYS_INLINE struct shuffle_tuple tuple_unpack(const char *packed)
{
	struct tuple_header header = read_tuple_header(packed);
	const char *payload = packed + header.header_size;

	return (struct shuffle_tuple){
		.sort_prefix = load_le64(packed),
		.tag = header.word & TUPLE_TAGGED ? load_le64(payload - 8) : 0,
		.key = payload + (header.word & TUPLE_KEY_IN_PAYLOAD ? header.key_offset
								     : header.payload_size),
		.payload = payload,
		.key_size = header.key_size,
		.payload_size = header.payload_size,
	};
}

/* A pointer to a packed tuple, and the word that it is currently sorted by. */
struct sort_entry {
	uint64_t word;
	const char *packed;
};

constexpr int PREFETCH_BYTES = 512;

/* Writes an entry for each consecutive tuple in `packed`. Returns the end of the entries. */
static inline struct sort_entry *list_packed_tuples(struct sort_entry *to, struct slice packed)
{
	for (size_t offset = 0; offset < packed.size;
	     offset += read_packed_size(packed.data + offset)) {
		__builtin_prefetch(packed.data + MIN(offset + PREFETCH_BYTES, packed.size));
		*to++ = (struct sort_entry){ .word = load_le64(packed.data + offset),
					     .packed = packed.data + offset };
	}
	return to;
}

/* Prefetches all that copy_padded() reads for a short record, including bytes past its end. */
static ALWAYS_INLINE void prefetch_for_copying(const char *from)
{
	__builtin_prefetch(from);
	__builtin_prefetch(from + 64);
	__builtin_prefetch(from + 127);
}

/* Prefetch distance for loops over sorted entries, whose tuples are scattered in memory. */
constexpr int ENTRIES_AHEAD = 24;

static ALWAYS_INLINE void prefetch_entry(const struct sort_entry *entries, size_t count,
					 size_t index)
{
	const char *packed = entries[MIN(index + ENTRIES_AHEAD, count - 1)].packed;

	__builtin_prefetch(packed);
	__builtin_prefetch(packed + 64);
}

/* Returns 7 key bytes from `depth`, big-endian, above a low byte of min(remaining length, 8). */
static ALWAYS_INLINE uint64_t get_key_word(struct slice key, size_t depth)
{
	size_t remaining = key.size - depth;

	return __builtin_bswap64(load_prefix(key.data + depth, MIN(remaining, 7))) |
	       MIN(remaining, 8);
}

constexpr size_t WORDWISE_COMPARE_BYTES = 32;
constexpr size_t COMPARE_BLOCK_BYTES = 256;

/* Returns the length of the common prefix of `a` and `b`, which is at least `known_length`. */
static ALWAYS_INLINE size_t get_common_prefix_length(struct slice a, struct slice b,
						     size_t known_length)
{
	size_t max_length = MIN(a.size, b.size);

	for (size_t offset = known_length; offset < max_length; offset += 8) {
		uint64_t difference = load_le64(a.data + offset) ^ load_le64(b.data + offset);

		if (difference)
			return MIN(max_length, offset + (size_t)__builtin_ctzll(difference) / 8);
		/* Once the prefix has proved long, the vectorized memcmp() skips whole blocks. */
		if (UNLIKELY(offset - known_length == WORDWISE_COMPARE_BYTES))
			while (max_length - offset >= 8 + COMPARE_BLOCK_BYTES &&
			       !memcmp(a.data + offset + 8, b.data + offset + 8,
				       COMPARE_BLOCK_BYTES))
				offset += COMPARE_BLOCK_BYTES;
	}
	return max_length;
}

/*
 * Returns a code that ascends with `key`, and depends only on where and in which direction `key`
 * diverges from `pivot`. It equals pivot.size only for a key that equals the pivot. Both keys are
 * known to share their first `depth` bytes.
 */
static ALWAYS_INLINE uint64_t get_divergence_code(struct slice key, struct slice pivot,
						  size_t depth)
{
	size_t length = get_common_prefix_length(key, pivot, depth);
	bool is_greater =
		length < key.size &&
		(length == pivot.size || (uint8_t)key.data[length] > (uint8_t)pivot.data[length]);

	return is_greater ? 2 * pivot.size + 1 - length : length;
}

/* Returns the length of the prefix that keys with divergence `code` share with the pivot. */
static ALWAYS_INLINE size_t get_divergence_offset(uint64_t code, size_t pivot_size)
{
	return code <= pivot_size ? code : 2 * pivot_size + 1 - code;
}

#endif
