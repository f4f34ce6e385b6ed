/* Each worker buffers keys, and sorts and truncates them when it has over twice the limit. */
#include "exchange/top_n_filter.h"

#include "exchange/radix_sort.h"

#define BYTES_PER_KEY (2 * sizeof(struct sort_entry))

struct smallest_keys {
	struct buffer packed;
	size_t count;
	/*
	 * Offset in `packed` of the cutoff: later tuples with this key or a greater one are
	 * dropped.
	 */
	size_t bound;
	bool has_bound, is_over_limit;
};

struct top_n_filter {
	uint64_t limit;
	size_t memory_per_worker;
	unsigned worker_count;
	struct smallest_keys workers[];
};

static void top_n_filter_release(void *object)
{
	struct top_n_filter *self = object;

	for (unsigned i = 0; i < self->worker_count; i++)
		buffer_release(&self->workers[i].packed);
}

int top_n_filter_new(struct top_n_filter **out, uint64_t limit, size_t memory,
		     struct exec_context *context, struct sherd_error *err)
{
	unsigned count = context->budget.thread_count;

	*out = arena_alloc_object(&context->arena,
				  sizeof **out + count * sizeof(struct smallest_keys),
				  top_n_filter_release);
	if (!*out)
		return fail_no_memory(err);
	(*out)->limit = limit;
	(*out)->memory_per_worker = MIN(memory / count, context->budget.bucket_sort_memory / 2);
	(*out)->worker_count = count;
	return 0;
}

static int keep_smallest_keys(struct smallest_keys *local, size_t limit, struct worker *worker)
{
	struct buffer_stack_node **mark = scratch_mark(worker);
	struct sort_entry *entries;
	char *copy;

	TRY(SCRATCH_ARRAY(worker, entries, 2 * local->count));
	TRY(scratch_alloc(worker, local->packed.size, &copy));
	memcpy(copy, local->packed.data, local->packed.size);
	list_packed_tuples(entries, (struct slice){ copy, local->packed.size });
	sort_entries(entries, entries + local->count, local->count);
	local->packed.size = 0;
	for (local->count = 0; local->count < limit; local->count++) {
		const char *packed = entries[local->count].packed;

		local->bound = local->packed.size;
		TRY(buffer_append(&local->packed, packed, read_packed_size(packed),
				  &worker->error));
	}
	local->has_bound = true;
	scratch_rewind(worker, mark);
	return 0;
}

static bool is_past_bound(const struct smallest_keys *local, const struct shuffle_tuple *tuple)
{
	return local->has_bound &&
	       compare_tuples(*tuple, tuple_unpack(local->packed.data + local->bound)) >= 0;
}

int top_n_filter_apply(struct top_n_filter *self, struct worker *worker,
		       struct shuffle_tuple *tuples, size_t *count)
{
	struct smallest_keys *local = &self->workers[worker->index];
	size_t kept = 0;

	for (size_t i = 0; i < *count; i++) {
		struct shuffle_tuple key = { .sort_prefix = tuples[i].sort_prefix,
					     .tag = 0,
					     .key = tuples[i].key,
					     .payload = make_null_value().data,
					     .key_size = tuples[i].key_size };

		if (is_past_bound(local, &key))
			continue;
		tuples[kept++] = tuples[i];
		local->is_over_limit |= local->packed.size + tuple_get_packed_size(&key) +
						local->count * BYTES_PER_KEY >
					self->memory_per_worker;
		if (local->is_over_limit)
			continue;
		TRY(buffer_reserve(&local->packed, tuple_get_packed_size(&key), &worker->error));
		tuple_pack(buffer_end(&local->packed), &key);
		local->packed.size += tuple_get_packed_size(&key);
		if (++local->count / 2 > self->limit)
			TRY(keep_smallest_keys(local, self->limit, worker));
	}
	*count = kept;
	return 0;
}
