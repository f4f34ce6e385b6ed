/*
 * Entries are sorted by a 64-bit word: first the sort prefix, then, within each group of ties, the
 * next 7 key bytes after the group's common prefix. Words are sorted by counting sort on the
 * leading bits of their range, followed by one insertion sort. Every pass is stable.
 */
#include "exchange/radix_sort.h"

#include "base/hash.h"

constexpr int INSERTION_MAX = 24;
constexpr int DIGIT_BITS_MAX = 11;

static void insertion_sort(struct sort_entry *entries, size_t count)
{
	for (size_t i = 1; i < count; i++) {
		struct sort_entry moved = entries[i];
		size_t position = i;

		for (; position && entries[position - 1].word > moved.word; position--)
			entries[position] = entries[position - 1];
		entries[position] = moved;
	}
}

/* Replaces the count of each digit with its exclusive prefix sum. */
static void compute_prefix_sums(uint32_t *counts, size_t digits)
{
	uint32_t start = 0;

	for (size_t digit = 0; digit < digits; digit++) {
		uint32_t count = counts[digit];

		counts[digit] = start;
		start += count;
	}
}

/* Sorts by bits [shift, shift + bits) of `word - min_word`, in one or two counting passes. */
[[gnu::noinline]] static void sort_by_bits(struct sort_entry *entries, struct sort_entry *spare,
					   size_t count, uint64_t min_word, unsigned shift,
					   unsigned bits)
{
	uint32_t lows[1 << DIGIT_BITS_MAX], highs[1 << DIGIT_BITS_MAX];
	unsigned low_bits = bits <= DIGIT_BITS_MAX ? bits : bits / 2;
	size_t mask = ((size_t)1 << low_bits) - 1;

	memset(lows, 0, sizeof lows[0] << low_bits);
	memset(highs, 0, sizeof highs[0] << (bits - low_bits));
	for (size_t i = 0; i < count; i++) {
		uint64_t digits = (entries[i].word - min_word) >> shift;

		lows[digits & mask]++;
		if (low_bits < bits)
			highs[digits >> low_bits]++;
	}
	compute_prefix_sums(lows, mask + 1);
	for (size_t i = 0; i < count; i++)
		spare[lows[(entries[i].word - min_word) >> shift & mask]++] = entries[i];
	if (low_bits == bits) {
		memcpy(entries, spare, count * sizeof *entries);
		return;
	}
	compute_prefix_sums(highs, (size_t)1 << (bits - low_bits));
	for (size_t i = 0; i < count; i++)
		entries[highs[(spare[i].word - min_word) >> (shift + low_bits)]++] = spare[i];
}

/*
 * Leaves each entry within INSERTION_MAX of its sorted index, and most at that index. The digits
 * are the leading bits of the words' actual range.
 */
static void sort_by_leading_bits(struct sort_entry *entries, struct sort_entry *spare, size_t count)
{
	uint64_t min_word = UINT64_MAX, max_word = 0;
	unsigned bits = bit_length(count), shift;

	for (size_t i = 0; i < count; i++) {
		min_word = MIN(min_word, entries[i].word);
		max_word = MAX(max_word, entries[i].word);
	}
	if (min_word == max_word)
		return;
	bits = MIN(bits + 2 <= DIGIT_BITS_MAX ? bits + 2 : bits + 6, 2 * DIGIT_BITS_MAX);
	bits = MIN(bits, bit_length(max_word - min_word));
	shift = bit_length(max_word - min_word) - bits;
	sort_by_bits(entries, spare, count, min_word, shift, bits);
	for (size_t position = 0; shift && position + INSERTION_MAX < count; position++) {
		uint64_t digits = (entries[position].word - min_word) >> shift;
		size_t end = position + INSERTION_MAX;

		if (LIKELY((entries[end].word - min_word) >> shift != digits))
			continue;
		while (end < count && (entries[end].word - min_word) >> shift == digits)
			end++;
		sort_by_leading_bits(entries + position, spare, end - position);
		position = end - 1;
	}
}

static void sort_words(struct sort_entry *entries, struct sort_entry *spare, size_t count)
{
	if (count > INSERTION_MAX)
		sort_by_leading_bits(entries, spare, count);
	insertion_sort(entries, count);
}

static size_t count_tied_entries(const struct sort_entry *entries, size_t count)
{
	size_t length = 1;

	while (length < count && entries[length].word == entries[0].word)
		length++;
	return length;
}

static void mark_equal_entries(struct sort_entry *entries, size_t count)
{
	for (size_t i = 0; i < count; i++)
		entries[i].word = i > 0;
}

/* Prefetches the tuples of the next entries, whose keys are needed to resolve ties. */
static void prefetch_after_tie(const struct sort_entry *entries, size_t count, size_t position,
			       size_t length, size_t *fetched)
{
	for (*fetched = MAX(*fetched + ENTRIES_AHEAD, position) - ENTRIES_AHEAD;
	     *fetched < position + MIN(length, ENTRIES_AHEAD) && count > ENTRIES_AHEAD; ++*fetched)
		prefetch_entry(entries, count, *fetched);
}

/* Advances `*depth` past the common prefix of the keys. Returns false if all keys are equal. */
static bool find_difference(const struct sort_entry *entries, size_t count, size_t *depth)
{
	struct slice shared = tuple_get_key(tuple_unpack(entries[0].packed));
	size_t size = shared.size;
	bool has_difference = false;

	for (size_t i = 1; i < count && (!has_difference || shared.size > *depth); i++) {
		struct slice key = tuple_get_key(tuple_unpack(entries[i].packed));

		prefetch_entry(entries, count, i);
		shared.size = get_common_prefix_length(shared, key, *depth);
		has_difference |= key.size != size || shared.size != size;
	}
	*depth = shared.size;
	return has_difference;
}

/*
 * Sets each word to the key's divergence code against a pseudorandom pivot, above a low byte that
 * is 8 unless the key equals the pivot, as in get_key_word(). Returns the pivot's size.
 */
static size_t set_divergence_words(struct sort_entry *entries, size_t count, size_t depth)
{
	struct slice pivot = tuple_get_key(
		tuple_unpack(entries[fast_range64(random_at_index(depth, count), count)].packed));

	for (size_t i = 0; i < count; i++) {
		uint64_t code = get_divergence_code(tuple_get_key(tuple_unpack(entries[i].packed)),
						    pivot, depth);

		entries[i].word = code << 8 | (code == pivot.size ? 0 : 8);
	}
	return pivot.size;
}

/*
 * Sorts keys that agree up to `depth`. Looping on the longest tie bounds the recursion by log n.
 * A radix pass consumes 7 bytes, and may separate only one key. So after one that leaves most keys
 * tied, the next pass partitions around a pivot, which bounds the expected passes by O(log n) too.
 */
static void sort_keys(struct sort_entry *entries, struct sort_entry *spare, size_t count,
		      size_t depth)
{
	bool uses_pivot = false;

	while (count > 1 && (uses_pivot || find_difference(entries, count, &depth))) {
		struct sort_entry *longest = entries;
		size_t longest_length = 0, longest_depth = 0, pivot_size = 0;

		if (uses_pivot)
			pivot_size = set_divergence_words(entries, count, depth);
		else
			for (size_t i = 0; i < count; i++)
				entries[i].word = get_key_word(
					tuple_get_key(tuple_unpack(entries[i].packed)), depth);
		sort_words(entries, spare, count);
		for (size_t position = 0, fetched = 0, length; position < count;
		     position += length) {
			uint64_t word = entries[position].word;
			size_t tie_depth;

			length = count_tied_entries(entries + position, count - position);
			if (length == 1 || (word & 0xff) < 8) {
				mark_equal_entries(entries + position, length);
				continue;
			}
			tie_depth = uses_pivot ? get_divergence_offset(word >> 8, pivot_size)
					       : depth + 7;
			if (length <= longest_length) {
				prefetch_after_tie(entries, count, position, length, &fetched);
				sort_keys(entries + position, spare, length, tie_depth);
			} else {
				sort_keys(longest, spare, longest_length, longest_depth);
				longest = entries + position;
				longest_length = length;
				longest_depth = tie_depth;
			}
		}
		uses_pivot = !uses_pivot && longest_length > count - count / 4;
		entries = longest;
		count = longest_length;
		depth = longest_depth;
	}
	mark_equal_entries(entries, count);
}

void sort_entries(struct sort_entry *entries, struct sort_entry *spare, size_t count)
{
	sort_words(entries, spare, count);
	for (size_t position = 0, fetched = 0, length; position < count; position += length) {
		length = count_tied_entries(entries + position, count - position);
		if (length == 1) {
			entries[position].word = 0;
			continue;
		}
		prefetch_after_tie(entries, count, position, length, &fetched);
		sort_keys(entries + position, spare, length, 0);
	}
}

bool mark_presorted_entries(struct sort_entry *entries, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		int order = i ? compare_tuples(tuple_unpack(entries[i - 1].packed),
					       tuple_unpack(entries[i].packed))
			      : -1;

		if (order > 0)
			return false;
		entries[i].word = order == 0;
	}
	return true;
}
