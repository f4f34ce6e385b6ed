/* Collects a bucket range's extents from spill runs and in-memory batches into scratch memory. */
#include "exchange/bucket_reader.h"

#include "exchange/shuffle_buffer_layout.h"

static size_t count_all_batches(const struct shuffle_buffer *buffer)
{
	return get_batch_count(&buffer->slots[0]) + get_batch_count(&buffer->slots[1]);
}

static ALWAYS_INLINE const char *get_batch(const struct shuffle_buffer *buffer, size_t index)
{
	const struct buffer_slot *older = &buffer->slots[!buffer->active];

	if (index < get_batch_count(older))
		return BUFFER_ITEMS(&older->batches, const char *)[index];
	return BUFFER_ITEMS(&buffer->slots[buffer->active].batches,
			    const char *)[index - get_batch_count(older)];
}

static int read_extent_bytes(const struct bucket_extent *extent, size_t skipped, size_t size,
			     struct buffer *to, struct worker *worker)
{
	if (!size)
		return 0;
	TRY(scratch_reserve(worker, to, size));
	to->size += size;
	return fs_read_exactly(&extent->file->file, buffer_end(to) - size, size,
			       extent->start + skipped, &worker->error);
}

static int load_extent(struct shuffle_buffer *buffer, const struct bucket_extent *extent,
		       const struct bucket_range *range, struct worker *worker)
{
	spill_prefetch_extent(&buffer->spill, extent);
	TRY(read_extent_bytes(extent, 0, extent->size, range->loaded, worker));
	if (!range->will_reread)
		spill_discard_extent(&buffer->spill, extent, extent->size);
	return 0;
}

static int append_extent(struct bucket_range *range, const struct bucket_extent *extent,
			 struct worker *worker)
{
	return scratch_append(worker, range->extents, extent, extent->size ? sizeof *extent : 0);
}

int bucket_range_claim_all(struct shuffle_buffer *buffer, struct bucket_range *range,
			   struct worker *worker)
{
	size_t spill_run_count = spill_get_run_count(&buffer->spill);

	range->end_batch = count_all_batches(buffer);
	TRY(scratch_alloc_buffer(worker, 0, &range->loaded));
	TRY(scratch_alloc_buffer(worker, 0, &range->extents));
	for (uint32_t first = range->first, end; spill_run_count && first < range->end;
	     first = end) {
		end = MIN(spill_get_extent_end(&buffer->spill, first), range->end);
		for (size_t s = 0; s < spill_run_count; s++) {
			struct bucket_extent extent;

			TRY(spill_find_extent(&buffer->spill, s, first, end, &extent,
					      &worker->error));
			TRY(append_extent(range, &extent, worker));
		}
	}
	return 0;
}

/*
 * Loads `target_bytes` of `extent`, rounded up to a tuple boundary, which only the tuple headers
 * reveal.
 */
static int load_partial_extent(struct shuffle_buffer *buffer, struct bucket_cursor *cursor,
			       struct bucket_extent extent, size_t target_bytes, struct buffer *to,
			       struct worker *worker)
{
	size_t loaded_size, aligned_size;

	extent.start += cursor->extent_offset;
	extent.size -= cursor->extent_offset;
	loaded_size = MIN(extent.size, target_bytes + TUPLE_WIDE_HEADER_BYTES);
	TRY(read_extent_bytes(&extent, 0, loaded_size, to, worker));
	for (aligned_size = loaded_size == extent.size ? loaded_size : 0;
	     aligned_size < MIN(extent.size, target_bytes);)
		aligned_size += read_packed_size(to->data + aligned_size);
	TRY(read_extent_bytes(&extent, loaded_size, aligned_size - MIN(aligned_size, loaded_size),
			      to, worker));
	to->size = aligned_size;
	if (!cursor->will_reread)
		spill_discard_extent(&buffer->spill, &extent, aligned_size);
	cursor->extent_offset =
		aligned_size == extent.size ? 0 : cursor->extent_offset + aligned_size;
	cursor->spill_run += aligned_size == extent.size;
	return 0;
}

/* Whole extents are only listed, so that workers read them concurrently in bucket_range_load(). */
static int claim_spilled_extents(struct shuffle_buffer *buffer, struct bucket_cursor *cursor,
				 size_t target_bytes, struct bucket_range *range,
				 struct worker *worker)
{
	size_t max_bytes = MAX(target_bytes, worker->context->budget.bucket_sort_memory / 4);

	while (MAX(range->bytes, range->extents->size) < target_bytes &&
	       cursor->spill_run < spill_get_run_count(&buffer->spill)) {
		struct bucket_extent extent;

		TRY(spill_find_extent(&buffer->spill, cursor->spill_run, cursor->bucket,
				      cursor->bucket + 1, &extent, &worker->error));
		if (range->bytes + extent.size <= max_bytes) {
			TRY(append_extent(range, &extent, worker));
			range->bytes += extent.size;
			cursor->spill_run++;
			continue;
		}
		if (!range->bytes) {
			TRY(load_partial_extent(buffer, cursor, extent, target_bytes, range->loaded,
						worker));
			range->bytes = range->loaded->size;
		}
		break;
	}
	return 0;
}

int bucket_cursor_skip_runs(struct shuffle_buffer *buffer, struct bucket_cursor *cursor,
			    uint64_t offset, struct sherd_error *err)
{
	for (; cursor->spill_run < spill_get_run_count(&buffer->spill); cursor->spill_run++) {
		struct bucket_extent extent;

		TRY(spill_find_extent(&buffer->spill, cursor->spill_run, cursor->bucket,
				      cursor->bucket + 1, &extent, err));
		if (cursor->bucket_offset + extent.size > offset)
			break;
		cursor->bucket_offset += extent.size;
	}
	return 0;
}

static size_t count_packed_tuples(struct slice packed)
{
	size_t count = 0;

	for (size_t offset = 0; offset < packed.size;
	     offset += read_packed_size(packed.data + offset))
		count++;
	return count;
}

int bucket_range_claim(struct shuffle_buffer *buffer, struct bucket_cursor *cursor,
		       size_t target_bytes, struct bucket_range *range, struct worker *worker)
{
	uint32_t bucket = cursor->bucket;

	*range = (struct bucket_range){ .first = bucket,
					.end = bucket + 1,
					.first_batch = cursor->batch_index,
					.will_reread = cursor->will_reread };
	TRY(scratch_alloc_buffer(worker, 0, &range->loaded));
	TRY(scratch_alloc_buffer(worker, 0, &range->extents));
	TRY(claim_spilled_extents(buffer, cursor, target_bytes, range, worker));
	while (range->bytes < target_bytes &&
	       cursor->spill_run == spill_get_run_count(&buffer->spill) &&
	       cursor->batch_index < count_all_batches(buffer))
		range->bytes += get_batch_extent(buffer, get_batch(buffer, cursor->batch_index++),
						 bucket, bucket + 1)
					.size;
	range->end_batch = cursor->batch_index;
	cursor->bucket_offset += range->bytes;
	return 0;
}

/* Copies the range's extents from `slot` into contiguous memory, for the sort's random accesses. */
static void gather_extents(const struct shuffle_buffer *buffer, const struct buffer_slot *slot,
			   size_t batches_before, const struct bucket_range *range)
{
	const char *const *batches = BUFFER_ITEMS(&slot->batches, const char *);
	size_t end = MIN(range->end_batch - MIN(range->end_batch, batches_before),
			 get_batch_count(slot));
	char *to = buffer_end(range->loaded);

	for (size_t r = range->first_batch - MIN(range->first_batch, batches_before); r < end;
	     r++) {
		struct slice extent = get_extent_and_prefetch(
			buffer, batches, get_batch_count(slot), r, range->first, range->end);

		to = mempcpy(to, extent.data, extent.size);
	}
	range->loaded->size = (size_t)(to - range->loaded->data);
}

int bucket_range_load(struct shuffle_buffer *buffer, const struct bucket_range *range,
		      struct worker *worker, struct sort_entry **entries, size_t *count)
{
	const struct buffer_slot *older = &buffer->slots[!buffer->active];
	size_t max_count =
		range->tuple_count ? range->tuple_count : range->bytes / TUPLE_HEADER_BYTES;
	struct sort_entry *end;

	TRY(scratch_reserve(worker, range->loaded, range->bytes - range->loaded->size));
	for (size_t i = 0; i < BUFFER_COUNT(range->extents, struct bucket_extent); i++)
		TRY(load_extent(buffer, BUFFER_ITEMS(range->extents, struct bucket_extent) + i,
				range, worker));
	gather_extents(buffer, older, 0, range);
	gather_extents(buffer, &buffer->slots[buffer->active], get_batch_count(older), range);
	if (!range->tuple_count && max_count * sizeof **entries > SIZE_ESTIMATE_MAX)
		max_count = count_packed_tuples(buffer_slice(range->loaded));
	TRY(SCRATCH_ARRAY(worker, *entries, max_count));
	end = list_packed_tuples(*entries, buffer_slice(range->loaded));
	*count = (size_t)(end - *entries);
	return 0;
}
