/* The build and probe phases of the join. hash_join.h describes the algorithm. */
#include "exchange/hash_join.h"

#include "base/hash.h"
#include "exchange/join_output.h"

constexpr size_t PREFETCH_GROUP_SIZE = 128;
constexpr uint64_t UNMATCHED_NUMBER_BASE = (uint64_t)1 << (ORDINAL_NUMBER_BITS - 1);
constexpr size_t SCAN_SLOTS = 16 * KIB;

static void hash_join_release(void *object)
{
	struct hash_join *self = object;

	buffer_release(&self->build_tuples);
	buffer_release(&self->directory);
	buffer_release(&self->matched);
	buffer_release(&self->chunks);
	spillable_buffer_release(&self->saved_rights);
}

int hash_join_new(struct hash_join **out, const struct hash_join_config *config,
		  struct exec_context *context, struct sherd_error *err)
{
	struct hash_join *self =
		arena_alloc_object(&context->arena, sizeof *self, hash_join_release);
	size_t auxiliary_memory = memory_budget_get_quota(&context->budget, QUOTA_JOIN_AUXILIARY);
	struct exchange_config key_exchange;

	if (!self)
		return fail_no_memory(err);
	self->config = *config;
	self->memory = memory_budget_get_quota(&context->budget, QUOTA_JOIN_PRIMARY);
	self->saved_rights =
		(struct spillable_buffer){ .context = context, .limit = auxiliary_memory };
	*out = self;
	TRY(exchange_new(&self->key_exchange, context, err));
	TRY(exchange_new(&self->order_restore_exchange, context, err));
	TRY(exchange_new(&self->unmatched, context, err));
	key_exchange = make_hash_exchange_config(self->memory, 2 * config->right_bytes);
	if (key_exchange.bytes > key_exchange.memory / 2)
		key_exchange.bytes += config->left_bytes;
	exchange_start(self->key_exchange, &key_exchange);
	exchange_start(self->unmatched, &(struct exchange_config){ .memory = auxiliary_memory,
								   .bytes = config->right_bytes,
								   .is_secondary = true });
	return 0;
}

/*
 * Makes the sort prefixes uniform: those of one partition may share their top bits, and all empty
 * keys have the same hash.
 */
static void mix_sort_prefixes(struct shuffle_tuple *tuples, size_t count, uint64_t first)
{
	for (size_t i = 0; i < count; i++)
		tuples[i].sort_prefix =
			mix64(tuples[i].key_size ? tuples[i].sort_prefix : first + i);
}

int hash_join_add_build_tuples(struct hash_join *self, struct worker *worker,
			       const struct batch *batch, struct shuffle_tuple *tuples)
{
	bool keeps_all = self->config.rules.unmatched_right;
	size_t count = 0;
	uint64_t first;

	TRY(operator_number_records(self->config.right_op, worker, batch, &first));
	mix_sort_prefixes(tuples, batch->count, first);
	for (size_t i = 0; i < batch->count; i++) {
		tuples[count] = tuples[i];
		tuples[count].tag = keeps_all ? first + i + 1 : 0;
		count += keeps_all || tuples[i].key_size;
	}
	return exchange_push(self->key_exchange, worker, tuples, count, batch->is_last);
}

/*
 * Sets directory slots [slot, last] to `offset`, and returns the next slot. Slot s holds the offset
 * of the first tuple whose sort prefix maps to slot s or later.
 */
static size_t fill_directory(struct hash_join *self, size_t slot, size_t last, uint64_t offset)
{
	for (; slot <= last; slot++)
		BUFFER_ITEMS(&self->directory, uint64_t)[slot] = offset;
	return slot;
}

static size_t get_directory_slot(const struct hash_join *self, const struct sort_entry *entry)
{
	return fast_range64(load_le64(entry->packed), self->slot_count);
}

static int append_build_tuples(void *state, struct worker *worker,
			       const struct sorted_tuples *sorted)
{
	struct hash_join *self = state;
	size_t size = 0, offset, slot;

	for (size_t i = 0; i < sorted->count; i++)
		size += read_packed_size(sorted->entries[i].packed);
	TRY(ordered_section_enter(&self->ordered_section, worker));
	offset = self->build_tuples.size;
	self->build_tuples.size += size;
	slot = self->next_slot;
	self->next_slot = get_directory_slot(self, &sorted->entries[sorted->count - 1]) + 1;
	ordered_section_leave(&self->ordered_section, worker);
	for (const struct sort_entry *entry = sorted->entries;
	     entry < sorted->entries + sorted->count; entry++) {
		slot = fill_directory(self, slot, get_directory_slot(self, entry), offset);
		memcpy(self->build_tuples.data + offset, entry->packed,
		       read_packed_size(entry->packed));
		offset += read_packed_size(entry->packed);
	}
	return 0;
}

int hash_join_finish_build(struct hash_join *self, struct worker_group *workers,
			   struct sherd_error *err)
{
	struct exchange_size size = exchange_get_size(self->key_exchange);

	self->right_size = size;
	self->is_in_memory = size.bytes + 9 * size.tuple_count < self->memory;
	if (!self->is_in_memory)
		return 0;
	self->slot_count = size.tuple_count + 1;
	self->next_slot = 0;
	TRY(buffer_grow_to(&self->build_tuples, size.bytes, err));
	TRY(buffer_grow_to(&self->directory, (self->slot_count + 1) * sizeof(uint64_t), err));
	if (self->config.rules.unmatched_right)
		TRY(buffer_extend_zeroed(&self->matched, size.tuple_count, err));
	TRY(exchange_drain(self->key_exchange, true, append_build_tuples, self, workers, err));
	fill_directory(self, self->next_slot, self->slot_count, self->build_tuples.size);
	return 0;
}

bool hash_join_is_in_memory(const struct hash_join *self)
{
	return self->is_in_memory;
}

static ALWAYS_INLINE int probe_tuple(struct hash_join *self, struct join_output *output,
				     const struct shuffle_tuple *left)
{
	const uint64_t *slot = BUFFER_ITEMS(&self->directory, uint64_t) +
			       fast_range64(left->sort_prefix, self->slot_count);
	const char *build_tuples = self->build_tuples.data;
	bool matched = false;

	for (uint64_t offset = slot[0]; offset < slot[1] && left->key_size;
	     offset += read_packed_size(build_tuples + offset)) {
		struct shuffle_tuple right = tuple_unpack(build_tuples + offset);

		if (right.sort_prefix != left->sort_prefix || right.key_size != left->key_size ||
		    !bytes_equal(right.key, left->key, left->key_size))
			continue;
		matched = true;
		if (!self->config.rules.pairs)
			break;
		if (right.tag)
			atomic_store_explicit(BUFFER_ITEMS(&self->matched, atomic_bool) +
						      (right.tag - 1 - self->pass_first_right),
					      true, memory_order_relaxed);
		TRY(join_output_add_row(output, left, &right));
	}
	return join_output_add_left_only(output, left, matched);
}

/* Prefetches in separate, predictable loops, so that many cache misses overlap. */
static ALWAYS_INLINE void prefetch_build_tuples(const struct hash_join *self,
						const struct shuffle_tuple *tuples, size_t count)
{
	const uint64_t *directory = BUFFER_ITEMS(&self->directory, uint64_t);

	for (size_t i = 0; i < count; i++)
		__builtin_prefetch(directory +
				   fast_range64(tuples[i].sort_prefix, self->slot_count));
	for (size_t i = 0; i < count; i++) {
		const uint64_t *slot =
			directory + fast_range64(tuples[i].sort_prefix, self->slot_count);

		__builtin_prefetch(self->build_tuples.data + slot[0]);
		__builtin_prefetch(self->build_tuples.data + MIN(slot[0] + 64, slot[1]));
		__builtin_prefetch(self->build_tuples.data + MIN(slot[0] + 128, slot[1]));
	}
}

static int probe_batch(struct hash_join *self, struct worker *worker, const struct batch *batch,
		       const struct shuffle_tuple *tuples, struct physical_operator *next)
{
	struct join_output output;

	TRY(join_output_init(&output, self, next, worker));
	output.batcher.partition = batch->partition;
	for (size_t i = 0; i < batch->count; i++) {
		if (i % PREFETCH_GROUP_SIZE == 0)
			prefetch_build_tuples(self, tuples + i,
					      MIN(batch->count - i, PREFETCH_GROUP_SIZE));
		TRY(probe_tuple(self, &output, &tuples[i]));
	}
	return join_output_flush(&output, batch->is_last);
}

int hash_join_probe(struct hash_join *self, struct worker *worker, const struct batch *batch,
		    struct shuffle_tuple *tuples, struct physical_operator *next)
{
	uint64_t first = 0;

	if (!self->is_in_memory)
		TRY(operator_number_records(self->config.left_op, worker, batch, &first));
	mix_sort_prefixes(tuples, batch->count, first);
	if (self->is_in_memory)
		return probe_batch(self, worker, batch, tuples, next);
	for (size_t i = 0; i < batch->count; i++)
		tuples[i].tag = TAG_LEFT | make_record_ordinal(batch->partition, first + i);
	return exchange_push(self->key_exchange, worker, tuples, batch->count, batch->is_last);
}

static int scan_for_unmatched(void *state, struct worker *worker, size_t index)
{
	struct hash_join *self = state;
	const uint64_t *directory = BUFFER_ITEMS(&self->directory, uint64_t);
	uint64_t end = directory[MIN((index + 1) * SCAN_SLOTS, self->slot_count)];
	struct buffer *unmatched;

	TRY(scratch_alloc_buffer(worker, 0, &unmatched));
	for (uint64_t offset = directory[index * SCAN_SLOTS]; offset < end;) {
		const char *packed = self->build_tuples.data + offset;

		if (!self->matched.data[tuple_unpack(packed).tag - 1 - self->pass_first_right])
			TRY(collect_unmatched(unmatched, packed, worker));
		if (unmatched->size > BATCH_BYTES)
			TRY(push_unmatched(self, unmatched, false, worker));
		offset += read_packed_size(packed);
	}
	return push_unmatched(self, unmatched, true, worker);
}

/* Configures order_restore_exchange, assuming one output row for each left tuple. */
static struct exchange_config make_output_config(const struct hash_join *self)
{
	struct exchange_size all = exchange_get_size(self->key_exchange), right = self->right_size;
	uint64_t left_count = all.tuple_count - right.tuple_count,
		 end = self->config.left_op->record_count;
	uint64_t right_bytes_per_row =
		self->config.rules.pairs ? right.bytes / MAX(right.tuple_count, 1) : 0;

	return make_order_restore_config(self->memory,
					 all.bytes - right.bytes + left_count * right_bytes_per_row,
					 end - left_count, end);
}

int hash_join_end_pass(struct hash_join *self, struct physical_operator *next,
		       struct worker_group *workers, struct sherd_error *err)
{
	if (!self->is_in_memory) {
		struct exchange_config config = make_output_config(self);

		exchange_start(self->order_restore_exchange, &config);
		TRY(exchange_drain(self->key_exchange, true, merge_join_consume, self, workers,
				   err));
		TRY(emit_by_prefix(self->order_restore_exchange, true, ORDINAL_PARTITIONS, next,
				   workers, err));
	} else if (self->config.rules.unmatched_right) {
		TRY(worker_group_for_each(workers, divide_round_up(self->slot_count, SCAN_SLOTS),
					  scan_for_unmatched, self, err));
	}
	hash_join_release(self);
	self->is_in_memory = false;
	self->right_size = (struct exchange_size){};
	self->pass_first_right = self->config.right_op->record_count;
	return 0;
}

struct unmatched_output {
	struct hash_join *join;
	struct physical_operator *next;
	uint32_t partition;
};

static int build_unmatched_rows(void *state, struct worker *worker,
				const struct sorted_tuples *sorted)
{
	const struct unmatched_output *target = state;
	struct join_output output;

	TRY(join_output_init(&output, target->join, target->next, worker));
	output.batcher.partition = target->partition;
	for (size_t i = 0; i < sorted->count; i++) {
		struct shuffle_tuple right = tuple_unpack(sorted->entries[i].packed);

		right.tag = make_record_ordinal(target->partition,
						UNMATCHED_NUMBER_BASE + right.sort_prefix);
		TRY(join_output_add_row(&output, nullptr, &right));
	}
	return join_output_flush(&output, true);
}

int hash_join_emit_unmatched(struct hash_join *self, uint32_t partition,
			     struct physical_operator *next, struct worker_group *workers,
			     struct sherd_error *err)
{
	return exchange_drain(
		self->unmatched, true, build_unmatched_rows,
		&(struct unmatched_output){ .join = self, .next = next, .partition = partition },
		workers, err);
}

struct join_exchanges hash_join_get_exchanges(const struct hash_join *self)
{
	return (struct join_exchanges){ .key_exchange = self->key_exchange,
					.order_restore_exchange = self->order_restore_exchange,
					.memory = self->memory };
}

int hash_join_merge_partition(struct hash_join *self, uint32_t last_partition,
			      struct worker_group *workers, struct sherd_error *err)
{
	TRY(exchange_drain(self->key_exchange, true, merge_join_consume, self, workers, err));
	return hash_join_emit_unmatched(self, last_partition, nullptr, workers, err);
}
