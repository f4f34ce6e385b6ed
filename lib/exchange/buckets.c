/* Key sampling, splitter selection and bucket search. buckets.h describes the algorithm. */
#include "exchange/buckets.h"

#include <stdlib.h>

#include "base/hash.h"

constexpr int WINDOW_BYTES = 15;
constexpr int SAMPLES_PER_BUCKET_MIN = 4;
/* A sample's window is computed from its suffix, so this must exceed WINDOW_BYTES. */
constexpr size_t SUFFIX_LIMIT_MIN = 32;

/* A sort prefix and key, relative to the pivot. The encoding preserves order but may add ties. */
struct encoded_key {
	uint64_t sort_prefix, divergence_code;
	uint32_t suffix_offset, suffix_size; /* Truncated key bytes from the point of divergence. */
};

/* Like get_key_word(), but twice as wide. */
static ALWAYS_INLINE uint128 get_key_window(struct slice key, size_t depth)
{
	size_t remaining = MIN(key.size - depth, WINDOW_BYTES + 1),
	       length = MIN(remaining, WINDOW_BYTES);

	return (uint128)__builtin_bswap64(load_le64(key.data + depth) & prefix_mask(length, 0))
		       << 64 |
	       __builtin_bswap64(load_le64(key.data + depth + 8) & prefix_mask(length, 1)) |
	       remaining;
}

static ALWAYS_INLINE uint128 get_tuple_window(const struct common_prefix *common,
					      const struct shuffle_tuple *tuple)
{
	if (common->has_sort_prefix)
		return get_key_window(tuple_get_key(*tuple), common->depth);
	return (uint128)tuple->sort_prefix << 64 | get_key_word(tuple_get_key(*tuple), 0);
}

/* The result's suffix_offset is relative to tuple->key, which shares `depth` bytes with `pivot`. */
static struct encoded_key encode_key(const struct shuffle_tuple *tuple, struct slice pivot,
				     size_t depth, size_t max_suffix_size)
{
	uint64_t code = get_divergence_code(tuple_get_key(*tuple), pivot, depth);
	size_t offset = get_divergence_offset(code, pivot.size);

	return (struct encoded_key){ .sort_prefix = tuple->sort_prefix,
				     .divergence_code = code,
				     .suffix_offset = (uint32_t)offset,
				     .suffix_size = (uint32_t)MIN(tuple->key_size - offset,
								  max_suffix_size) };
}

static struct slice get_suffix(const struct encoded_key *key, const char *base)
{
	return (struct slice){ base + key->suffix_offset, key->suffix_size };
}

static int compare_encoded_keys(const struct encoded_key *a, const char *a_base,
				const struct encoded_key *b, const char *b_base)
{
	if (a->sort_prefix != b->sort_prefix)
		return a->sort_prefix < b->sort_prefix ? -1 : 1;
	if (a->divergence_code != b->divergence_code)
		return a->divergence_code < b->divergence_code ? -1 : 1;
	return slice_compare(get_suffix(a, a_base), get_suffix(b, b_base));
}

uint64_t key_sample_choose_pivot_offset(uint64_t total_bytes)
{
	return fast_range64(random_at_index(total_bytes, 0), total_bytes);
}

struct shuffle_tuple find_tuple_at_offset(const struct sort_entry *entries, uint64_t offset)
{
	for (; offset >= read_packed_size(entries->packed); entries++)
		offset -= read_packed_size(entries->packed);
	return tuple_unpack(entries->packed);
}

int key_sample_start(struct key_sample *key_sample, struct shuffle_tuple pivot,
		     uint64_t total_bytes, struct sherd_error *err)
{
	const struct key_sample_config *config = &key_sample->config;
	/* The pivot's size is an estimate of the other keys' sizes. */
	size_t sample_count = CLAMP(config->suffix_memory / MAX(pivot.key_size, SUFFIX_LIMIT_MIN),
				    (size_t)config->fan_out * SAMPLES_PER_BUCKET_MIN,
				    (size_t)config->fan_out * config->samples_per_bucket);

	key_sample->stride = divide_round_up(total_bytes, sample_count);
	key_sample->max_suffix_size = MAX(config->suffix_memory / sample_count, SUFFIX_LIMIT_MIN);
	key_sample->pivot_prefix = pivot.sort_prefix;
	return buffer_append(&key_sample->pivot, pivot.key,
			     MIN(pivot.key_size, config->max_pivot_size), err);
}

/* The offset within each stride is pseudorandom, so that periodic input cannot bias the sample. */
static uint64_t get_next_sample_offset(const struct key_sample *key_sample)
{
	size_t index = BUFFER_COUNT(&key_sample->samples, struct encoded_key);

	return index * key_sample->stride +
	       fast_range64(random_at_index(key_sample->stride, index), key_sample->stride);
}

/* Adds `tuple`, which ends at sample->offset, once for each sample offset that it covers. */
static int add_samples(struct key_sample *key_sample, struct shuffle_tuple tuple,
		       struct sherd_error *err)
{
	struct encoded_key key = encode_key(&tuple, buffer_slice(&key_sample->pivot), 0,
					    key_sample->max_suffix_size);
	struct slice suffix = get_suffix(&key, tuple.key);

	key.suffix_offset = (uint32_t)key_sample->suffixes.size;
	TRY(buffer_append(&key_sample->suffixes, suffix.data, suffix.size, err));
	while (get_next_sample_offset(key_sample) < key_sample->offset)
		TRY(buffer_append(&key_sample->samples, &key, sizeof key, err));
	return 0;
}

int key_sample_add(struct key_sample *key_sample, const struct sort_entry *entries, size_t count,
		   struct sherd_error *err)
{
	uint64_t sample_offset = get_next_sample_offset(key_sample);

	for (size_t i = 0; i < count; i++) {
		struct shuffle_tuple tuple = tuple_unpack(entries[i].packed);

		key_sample->has_distinct_keys =
			key_sample->has_distinct_keys ||
			tuple.sort_prefix != key_sample->pivot_prefix ||
			slice_compare(tuple_get_key(tuple), buffer_slice(&key_sample->pivot)) != 0;
		key_sample->offset += read_packed_size(entries[i].packed);
		if (sample_offset < key_sample->offset) {
			TRY(add_samples(key_sample, tuple, err));
			sample_offset = get_next_sample_offset(key_sample);
		}
	}
	return 0;
}

void key_sample_release(struct key_sample *key_sample)
{
	buffer_release(&key_sample->pivot);
	buffer_release(&key_sample->samples);
	buffer_release(&key_sample->suffixes);
}

void buckets_from_prefix_range(struct buckets *buckets, uint32_t count, uint64_t min_prefix,
			       uint64_t max_prefix)
{
	uint128 multiplier = ((uint128)count << 64) / ((uint128)(max_prefix - min_prefix) + 1);

	buckets->count = count;
	buckets->splitter_count = 0;
	buckets->ignored_bits = 0;
	buckets->min_prefix = min_prefix;
	buckets->multiplier = (uint64_t)MIN(multiplier, UINT64_MAX);
}

uint64_t buckets_get_first_prefix(const struct buckets *buckets, uint32_t bucket)
{
	uint128 sort_prefix = buckets->min_prefix + ((uint128)bucket << 64) / buckets->multiplier;

	return (uint64_t)MIN(sort_prefix, UINT64_MAX);
}

static ALWAYS_INLINE size_t get_index_cell(const struct splitter_index *index, uint128 window)
{
	uint64_t high = MAX((uint64_t)(window >> 64), index->min_window);

	return MIN((high - index->min_window) >> index->shift, COUNT_OF(index->starts) - 1);
}

static void build_splitter_index(struct splitter_index *index, const uint128 *splitters,
				 uint32_t count)
{
	uint64_t range = (uint64_t)(splitters[count - 1] >> 64) - (uint64_t)(splitters[0] >> 64);
	uint32_t below = 0, max_cell_size = 0;

	index->min_window = (uint64_t)(splitters[0] >> 64);
	index->shift = MAX(bit_length(range | 1), SPLITTER_INDEX_BITS) - SPLITTER_INDEX_BITS;
	for (size_t cell = 0; cell < COUNT_OF(index->starts); cell++) {
		index->starts[cell] = (uint16_t)below;
		while (below < count && get_index_cell(index, splitters[below]) == cell)
			below++;
		max_cell_size = MAX(max_cell_size, below - index->starts[cell]);
	}
	index->first_step = 1U << (bit_length(max_cell_size | 1) - 1);
	for (size_t cell = 0; cell < COUNT_OF(index->starts); cell++)
		index->starts[cell] =
			(uint16_t)MIN(index->starts[cell], FAN_OUT_MAX - 2 * index->first_step);
}

static int compare_samples(const void *a, const void *b, void *suffixes)
{
	return compare_encoded_keys(a, suffixes, b, suffixes);
}

/* Sets members one by one, which leaves the padding of a checksummed `common` unchanged. */
static void find_common_prefix(const struct key_sample *key_sample, struct common_prefix *common)
{
	const struct encoded_key *samples = BUFFER_ITEMS(&key_sample->samples, struct encoded_key);

	common->has_sort_prefix = true;
	common->sort_prefix = key_sample->pivot_prefix;
	common->depth = key_sample->pivot.size;
	for (size_t i = 0; i < BUFFER_COUNT(&key_sample->samples, struct encoded_key); i++) {
		size_t offset =
			get_divergence_offset(samples[i].divergence_code, key_sample->pivot.size);

		common->has_sort_prefix &= samples[i].sort_prefix == common->sort_prefix;
		common->depth = common->has_sort_prefix ? MIN(common->depth, offset) : 0;
	}
}

/* Decodes just the bytes of the sample's key that its window covers. */
static uint128 get_sample_window(const struct key_sample *key_sample, struct common_prefix common,
				 const struct encoded_key *sample)
{
	char bytes[WINDOW_BYTES + 1 + BUFFER_PADDING] = {};
	size_t offset = get_divergence_offset(sample->divergence_code, key_sample->pivot.size);
	size_t from_pivot = MIN(offset - common.depth, WINDOW_BYTES + 1);
	size_t from_suffix = MIN(sample->suffix_size, WINDOW_BYTES + 1 - from_pivot);

	memcpy(bytes, key_sample->pivot.data + common.depth, from_pivot);
	memcpy(bytes + from_pivot, key_sample->suffixes.data + sample->suffix_offset, from_suffix);
	common.depth = 0;
	return get_tuple_window(
		&common,
		&(struct shuffle_tuple){ .sort_prefix = sample->sort_prefix,
					 .key = bytes,
					 .key_size = (uint32_t)(from_pivot + from_suffix) });
}

/* Moves the distinct quantiles to the start of the sorted samples, and returns their count. */
static uint32_t select_splitters(struct key_sample *key_sample)
{
	struct encoded_key *samples = BUFFER_ITEMS(&key_sample->samples, struct encoded_key);
	size_t sample_count = BUFFER_COUNT(&key_sample->samples, struct encoded_key);
	size_t fan_out = MAX(key_sample->config.fan_out, 2);
	uint32_t count = 0;

	qsort_r(samples, sample_count, sizeof *samples, compare_samples, key_sample->suffixes.data);
	for (size_t i = 1; i < fan_out; i++) {
		const struct encoded_key *quantile = &samples[i * sample_count / fan_out];

		if (!count ||
		    compare_samples(&samples[count - 1], quantile, key_sample->suffixes.data) < 0)
			samples[count++] = *quantile;
	}
	return count;
}

/* In key_data the pivot is followed by the aligned array of encoded keys, then their suffixes. */
static size_t get_splitter_keys_offset(const struct buckets *buckets)
{
	return divide_round_up(buckets->pivot_size, alignof(struct encoded_key)) *
	       alignof(struct encoded_key);
}

static int store_splitter_keys(struct buckets *buckets, struct key_sample *key_sample,
			       struct buffer *key_data, struct sherd_error *err)
{
	struct encoded_key *keys = BUFFER_ITEMS(&key_sample->samples, struct encoded_key);
	size_t keys_offset = get_splitter_keys_offset(buckets);
	size_t keys_size = buckets->splitter_count * sizeof *keys;
	size_t suffixes_offset = keys_offset + keys_size;

	/* The pivot may be as large as a record, so it is moved, not copied. */
	buffer_release(key_data);
	*key_data = key_sample->pivot;
	key_sample->pivot = (struct buffer){};
	TRY(buffer_extend_zeroed(key_data, suffixes_offset, err));
	for (uint32_t i = 0; i < buckets->splitter_count; i++) {
		struct slice suffix = get_suffix(&keys[i], key_sample->suffixes.data);

		keys[i].suffix_offset = (uint32_t)(key_data->size - suffixes_offset);
		TRY(buffer_append(key_data, suffix.data, suffix.size, err));
	}
	memcpy(key_data->data + keys_offset, keys, keys_size);
	buckets->key_data = key_data->data;
	return 0;
}

int buckets_from_sample(struct buckets *buckets, struct key_sample *key_sample,
			struct buffer *key_data, struct sherd_error *err)
{
	const struct encoded_key *keys = BUFFER_ITEMS(&key_sample->samples, struct encoded_key);
	uint32_t count;

	find_common_prefix(key_sample, &buckets->common);
	buckets->pivot_size = key_sample->pivot.size;
	buckets->max_suffix_size = key_sample->max_suffix_size;
	count = select_splitters(key_sample);
	for (uint32_t i = 0; i < count; i++)
		buckets->splitters[i] = get_sample_window(key_sample, buckets->common, &keys[i]);
	/*
	 * Pad with all ones, which exceeds every window, so that the search needs no bounds check.
	 */
	memset(buckets->splitters + count, 0xff, (FAN_OUT_MAX - count) * sizeof(uint128));
	build_splitter_index(&buckets->index, buckets->splitters, count);
	buckets->splitter_count = count;
	buckets->count = 2 * count + 1;
	return store_splitter_keys(buckets, key_sample, key_data, err);
}

/* A tuple without the common prefix gets the minimum or maximum window. */
static ALWAYS_INLINE uint128 get_checked_window(const struct buckets *buckets,
						const struct shuffle_tuple *tuple)
{
	const struct common_prefix *common = &buckets->common;
	struct slice prefix = { buckets->key_data, common->depth };

	if (!common->has_sort_prefix ||
	    (tuple->sort_prefix == common->sort_prefix &&
	     get_common_prefix_length(prefix, tuple_get_key(*tuple), 0) == prefix.size))
		return get_tuple_window(common, tuple);
	if (tuple->sort_prefix != common->sort_prefix
		    ? tuple->sort_prefix < common->sort_prefix
		    : slice_compare(tuple_get_key(*tuple), prefix) < 0)
		return 0;
	return ~(uint128)1;
}

/*
 * True if different keys can have `window`: it is truncated, or is get_checked_window()'s minimum.
 */
static ALWAYS_INLINE bool is_window_ambiguous(const struct common_prefix *common, uint128 window)
{
	return (uint8_t)window == (common->has_sort_prefix ? WINDOW_BYTES + 1 : 8) || !window;
}

/* Returns the bucket of `tuple`, given the index of the first splitter that has the same window. */
[[gnu::noinline]] static uint16_t
resolve_window_tie(const struct buckets *buckets, const struct shuffle_tuple *tuple, size_t first)
{
	const struct encoded_key *keys =
		(const void *)(buckets->key_data + get_splitter_keys_offset(buckets));
	const char *suffixes = (const char *)(keys + buckets->splitter_count);
	uint128 window = buckets->splitters[first];
	struct encoded_key key =
		encode_key(tuple, (struct slice){ buckets->key_data, buckets->pivot_size },
			   window ? buckets->common.depth : 0, buckets->max_suffix_size);
	size_t end = buckets->splitters[first + 1] == window ? buckets->splitter_count : first + 1;

	while (first < end) {
		size_t middle = (first + end) / 2;
		int order =
			buckets->splitters[middle] == window
				? compare_encoded_keys(&key, tuple->key, &keys[middle], suffixes)
				: -1;

		if (!order)
			return (uint16_t)(2 * middle + 1);
		if (order < 0)
			end = middle;
		else
			first = middle + 1;
	}
	return (uint16_t)(2 * first);
}

/* Number of interleaved binary searches, which overlap their memory latencies. */
constexpr int INTERLEAVED_SEARCHES = 8;

static void choose_by_splitters(const struct buckets *buckets, const struct shuffle_tuple *tuples,
				size_t count, uint16_t *bucket_indexes)
{
	const uint128 *splitters = buckets->splitters;
	const struct splitter_index *index = &buckets->index;

	for (size_t i = 0; i < count; i += INTERLEAVED_SEARCHES) {
		uint128 windows[INTERLEAVED_SEARCHES];
		size_t below[INTERLEAVED_SEARCHES];
		bool has_tie = false;

		for (size_t s = 0; s < INTERLEAVED_SEARCHES; s++) {
			windows[s] =
				i + s < count ? get_checked_window(buckets, &tuples[i + s]) : 0;
			below[s] = index->starts[get_index_cell(index, windows[s])];
		}
		for (size_t step = index->first_step; step; step /= 2) {
#pragma GCC unroll 8
			for (size_t s = 0; s < INTERLEAVED_SEARCHES; s++)
				below[s] += step &
					    -(size_t)(splitters[below[s] + step - 1] < windows[s]);
		}
#pragma GCC unroll 8
		for (size_t s = 0; s < INTERLEAVED_SEARCHES; s++) {
			bool is_tie = splitters[below[s]] == windows[s];

			bucket_indexes[i + s] = (uint16_t)(2 * below[s] + is_tie);
			has_tie |= is_tie;
		}
		for (size_t s = 0; has_tie && s < MIN(count - i, INTERLEAVED_SEARCHES); s++)
			if (is_window_ambiguous(&buckets->common, windows[s]) &&
			    bucket_indexes[i + s] % 2)
				bucket_indexes[i + s] =
					resolve_window_tie(buckets, &tuples[i + s], below[s]);
	}
}

void buckets_choose(const struct buckets *buckets, const struct shuffle_tuple *tuples, size_t count,
		    uint16_t *bucket_indexes)
{
	if (buckets->splitter_count) {
		choose_by_splitters(buckets, tuples, count, bucket_indexes);
		return;
	}
	for (size_t i = 0; i < count; i++) {
		uint64_t sort_prefix = tuples[i].sort_prefix & ~buckets->ignored_bits;
		uint64_t bucket =
			fast_range64(sort_prefix - buckets->min_prefix, buckets->multiplier);

		bucket_indexes[i] = (uint16_t)MIN(bucket, buckets->count - 1);
	}
}
