/* Plans the decoders of a source, and reserves their memory from the memory account. */
#include "io/decoder_memory.h"

#include <inttypes.h>

#include "io/stream_prefetcher.h"

/* Covers a gzip decoder, or a zstd or LZ4 decoder of sherd's own output. */
constexpr size_t QUOTA_MIN = MIB;
/* Covers zstd up to level 19 and any LZ4 block size, in case a later frame exceeds the first. */
constexpr size_t QUOTA_DEFAULT = 9 * MIB;
constexpr size_t READ_AHEAD_BYTES_PER_THREAD = 32 * MIB;

int decoder_plan_init(struct decoder_plan *plan, const struct input_file *inputs, size_t count,
		      struct exec_context *context, struct sherd_error *err)
{
	struct decoder_budget *decoders = &context->decoders;
	/* Each source takes at most half of what is left; its decoders take half of that. */
	size_t limit = (2 * decoders->source_limit - decoders->planned_bytes) / 4;
	const struct input_file *largest = nullptr;
	size_t decoded_count = 0, required, concurrency;
	bool has_windows = false;

	*plan = (struct decoder_plan){};
	for (const struct input_file *input = inputs; input < inputs + count; input++) {
		if (input->access != ACCESS_DECODED_STREAM)
			continue;
		decoded_count++;
		has_windows |= input->decoder_kib > 0;
		if (!largest || input->decoder_kib > largest->decoder_kib)
			largest = input;
	}
	if (!largest)
		return 0;
	required = largest->decoder_kib * KIB;
	concurrency = MIN(decoded_count, context->budget.thread_count);
	concurrency = CLAMP(limit / MAX(required, QUOTA_MIN), 1, concurrency);
	plan->quota = MIN(limit / concurrency, MAX(required, QUOTA_DEFAULT));
	if (context->budget.thread_count > 1 && limit >= QUOTA_MIN) {
		plan->prefetch_threads = (unsigned)concurrency;
		plan->read_ahead_bytes = MIN(limit, concurrency * READ_AHEAD_BYTES_PER_THREAD);
	}
	decoders->planned_bytes += concurrency * plan->quota + plan->read_ahead_bytes;
	if (required > decoders->largest_bytes)
		decoders->largest_bytes = required;
	/* A prefetch thread cannot revoke headroom that an exchange uses, so none is granted. */
	return has_windows && plan->prefetch_threads
		       ? memory_account_revoke(&context->memory_account, err)
		       : 0;
}

static int fail_decoder_memory(const struct exec_context *context, const char *name, size_t bytes,
			       struct sherd_error *err)
{
	const struct decoder_budget *decoders = &context->decoders;
	size_t largest_bytes = decoders->largest_bytes;
	size_t required_bytes = MAX(bytes, largest_bytes) * MAX(decoders->source_count, 1) +
				context->memory_account.scratch_reservation.bytes;

	return fail(err,
		    "%s: its decompression window requires %" PRIu64 " MiB (try --memory %zuM)",
		    name, divide_round_up(bytes, MIB),
		    memory_budget_suggest_memory(&context->budget, required_bytes) / MIB);
}

int decoder_memory_check_limit(const struct exec_context *context, struct sherd_error *err)
{
	size_t bytes = memory_account_get_decoder_bytes(&context->memory_account);

	if (bytes > context->memory_account.headroom_pool.limit)
		return fail_decoder_memory(context, "an input", bytes, err);
	return 0;
}

int decoder_memory_reserve(struct decoder_memory *memory, size_t bytes, const char *name,
			   struct sherd_error *err)
{
	struct memory_account *account = &memory->context->memory_account;
	struct memory_pool *pool = &account->headroom_pool;

	if (bytes <= memory->quota + memory->headroom.bytes)
		return 0;
	if (memory->prefetcher)
		TRY(stream_prefetcher_wait_until_current(memory->prefetcher, err));
	if (!memory_pool_try_reserve(pool, &memory->headroom, bytes - memory->quota))
		return fail_decoder_memory(memory->context, name, bytes, err);
	return memory->prefetcher
		       ? 0
		       : memory_account_revoke_if_needed(account, pool->reserved_bytes, err);
}

void decoder_memory_release(struct decoder_memory *memory)
{
	memory_reservation_release(&memory->headroom);
}
