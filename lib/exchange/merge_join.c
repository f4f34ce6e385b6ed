/*
 * The join's fallback for a right input that exceeds memory: joins both inputs after one exchange
 * has sorted them together. Within a key, right tuples precede left tuples. If a key spans several
 * morsels, its right tuples are saved in chunks, and each morsel of left tuples reads them all.
 */
#include "exchange/join_output.h"

/* Consecutive entries that have one key and come from one input. */
struct join_side {
	const struct sort_entry *entries;
	size_t count;
};

static int add_pairs(struct join_output *output, struct join_side lefts, struct join_side rights)
{
	for (size_t l = 0; l < lefts.count && output->join->config.rules.pairs; l++) {
		struct shuffle_tuple left = tuple_unpack(lefts.entries[l].packed);

		for (size_t r = 0; r < rights.count; r++) {
			struct shuffle_tuple right = tuple_unpack(rights.entries[r].packed);

			TRY(join_output_add_row(output, &left, &right));
		}
	}
	return 0;
}

static int add_left_only_rows(struct join_output *output, struct join_side lefts, bool matched)
{
	for (size_t l = 0; l < lefts.count; l++) {
		struct shuffle_tuple left = tuple_unpack(lefts.entries[l].packed);

		TRY(join_output_add_left_only(output, &left, matched));
	}
	return 0;
}

static int collect_all_unmatched(struct buffer *unmatched, struct join_side rights,
				 struct worker *worker)
{
	for (size_t r = 0; r < rights.count; r++)
		TRY(collect_unmatched(unmatched, rights.entries[r].packed, worker));
	return 0;
}

/* Splits the entries of one key. Right tuples come first, because they were pushed first. */
static void find_sides(const struct sort_entry *entries, size_t count, struct join_side *rights,
		       struct join_side *lefts)
{
	*rights = (struct join_side){ .entries = entries, .count = 0 };
	while (rights->count < count &&
	       !(tuple_unpack(entries[rights->count].packed).tag & TAG_LEFT))
		rights->count++;
	*lefts = (struct join_side){ .entries = entries + rights->count,
				     .count = count - rights->count };
}

static int save_right_tuples(struct hash_join *self, struct join_side rights, struct worker *worker)
{
	struct buffer_stack_node **mark = scratch_mark(worker);
	struct buffer *packed;
	struct saved_chunk chunk;

	TRY(scratch_alloc_buffer(worker, 0, &packed));
	for (size_t r = 0; r < rights.count; r++)
		TRY(scratch_append(worker, packed, rights.entries[r].packed,
				   read_packed_size(rights.entries[r].packed)));
	chunk.size = packed->size;
	chunk.count = rights.count;
	TRY(spillable_buffer_reserve(&self->saved_rights, chunk.size, &chunk.offset,
				     &worker->error));
	TRY(spillable_buffer_write(&self->saved_rights, buffer_slice(packed), chunk.offset,
				   &worker->error));
	scratch_rewind(worker, mark);
	return buffer_append(&self->chunks, &chunk, sizeof chunk, &worker->error);
}

static int merge_chunk(struct join_output *output, struct saved_chunk chunk, struct join_side lefts,
		       struct buffer *unmatched, struct worker *worker)
{
	struct buffer_stack_node **mark = scratch_mark(worker);
	struct sort_entry *entries;
	struct join_side rights;
	char *packed;

	TRY(scratch_alloc(worker, chunk.size, &packed));
	TRY(SCRATCH_ARRAY(worker, entries, chunk.count));
	TRY(spillable_buffer_read(&output->join->saved_rights, packed, chunk.size, chunk.offset,
				  &worker->error));
	rights.entries = entries;
	rights.count = (size_t)(list_packed_tuples(entries, (struct slice){ packed, chunk.size }) -
				entries);
	TRY(add_pairs(output, lefts, rights));
	if (!lefts.count) {
		TRY(collect_all_unmatched(unmatched, rights, worker));
		TRY(push_unmatched(output->join, unmatched, false, worker));
	}
	scratch_rewind(worker, mark);
	return worker_check_aborted(worker);
}

/*
 * A parallel region has at most one key that spans several morsels, so no worker reads the saved
 * right tuples while they are reset.
 */
static int merge_partial_key(struct join_output *output, const struct sorted_tuples *sorted,
			     struct buffer *unmatched, struct worker *worker)
{
	struct hash_join *self = output->join;
	const struct join_rules *rules = &self->config.rules;
	struct join_side rights, lefts;
	size_t chunk_count;

	find_sides(sorted->entries, sorted->count, &rights, &lefts);
	TRY(ordered_section_enter(&self->ordered_section, worker));
	if (!sorted->continues_from_previous)
		self->saved_rights.size = self->chunks.size = 0;
	if (rights.count)
		TRY(save_right_tuples(self, rights, worker));
	chunk_count = BUFFER_COUNT(&self->chunks, struct saved_chunk);
	ordered_section_leave(&self->ordered_section, worker);
	TRY(add_left_only_rows(output, lefts, chunk_count > 0));
	if (lefts.count ? !rules->pairs : sorted->continues_in_next || !rules->unmatched_right)
		return 0;
	for (size_t c = 0; c < chunk_count; c++)
		TRY(merge_chunk(output, BUFFER_ITEMS(&self->chunks, struct saved_chunk)[c], lefts,
				unmatched, worker));
	return 0;
}

static int merge_whole_keys(struct join_output *output, const struct sorted_tuples *sorted,
			    struct buffer *unmatched, struct worker *worker)
{
	TRY(ordered_section_enter(&output->join->ordered_section, worker));
	ordered_section_leave(&output->join->ordered_section, worker);
	for (size_t first = 0, end; first < sorted->count; first = end) {
		struct join_side rights, lefts;
		bool matched;

		end = sorted_find_key_end(sorted, first);
		find_sides(sorted->entries + first, end - first, &rights, &lefts);
		matched =
			rights.count && lefts.count && tuple_unpack(lefts.entries->packed).key_size;
		TRY(matched ? add_pairs(output, lefts, rights)
			    : collect_all_unmatched(unmatched, rights, worker));
		TRY(add_left_only_rows(output, lefts, matched));
	}
	return 0;
}

int merge_join_consume(void *state, struct worker *worker, const struct sorted_tuples *sorted)
{
	struct buffer *unmatched;
	struct join_output output;

	TRY(scratch_alloc_buffer(worker, 0, &unmatched));
	TRY(join_output_init(&output, state, nullptr, worker));
	TRY((sorted->continues_from_previous || sorted->continues_in_next
		     ? merge_partial_key
		     : merge_whole_keys)(&output, sorted, unmatched, worker));
	TRY(push_unmatched(state, unmatched, true, worker));
	return join_output_flush(&output, true);
}
