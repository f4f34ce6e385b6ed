/* Scratch allocation within a worker's limit and the memory account's headroom. */
#include "base/scratch.h"

/* A reused buffer may retain this much excess capacity, even above the scratch limit. */
constexpr size_t RETAINED_BYTES_MAX = 256 * KIB;

static bool would_exceed(const struct worker *worker, size_t growth, size_t limit)
{
	return worker->scratch.bytes + growth > limit;
}

static int fail_scratch_limit(struct worker *worker, size_t scratch_bytes)
{
	const struct exec_context *context = worker->context;
	const struct memory_account *account = &context->memory_account;
	size_t required_bytes = scratch_bytes + memory_account_get_decoder_bytes(account);

	return fail(&worker->error,
		    "worker memory limit exceeded by the copies or fields of a record: "
		    "%zu bytes required, limit is %zu (try --memory %zuM)",
		    required_bytes, worker_get_scratch_limit(worker) + account->headroom_pool.limit,
		    memory_budget_suggest_memory(&context->budget, required_bytes) / MIB);
}

int scratch_ensure_available(struct worker *worker, size_t bytes)
{
	struct memory_account *account = &worker->context->memory_account;
	struct memory_pool *pool = &account->headroom_pool;
	size_t headroom_bytes;

	if (!would_exceed(worker, bytes, worker_get_scratch_limit(worker)))
		return 0;
	buffer_stack_release_unused(&worker->scratch);
	if (!would_exceed(worker, bytes, worker_get_scratch_limit(worker)))
		return 0;
	TRY(worker_wait_until_oldest(worker));
	headroom_bytes = worker->scratch.bytes + bytes - worker_get_scratch_limit(worker);
	if (!memory_pool_try_reserve(pool, &account->scratch_reservation, headroom_bytes))
		return fail_scratch_limit(worker, worker->scratch.bytes + bytes);
	return memory_account_revoke_if_needed(account, pool->reserved_bytes, &worker->error);
}

int scratch_grow(struct worker *worker, struct buffer *buffer, size_t extra_bytes)
{
	size_t capacity = buffer_get_next_capacity(buffer, extra_bytes);

	/* Above half of the scratch limit, grow by about 3% instead of 50%. */
	if (would_exceed(worker, capacity - buffer->capacity, worker_get_scratch_limit(worker) / 2))
		capacity = buffer->size + MAX(extra_bytes, buffer->size / 32);
	TRY(scratch_ensure_available(worker, capacity - buffer->capacity));
	return buffer_stack_grow(&worker->scratch, buffer, capacity, &worker->error);
}

void scratch_discard(struct worker *worker, struct buffer *buffer)
{
	if (would_exceed(worker, 0, worker_get_scratch_limit(worker)) &&
	    buffer->capacity > RETAINED_BYTES_MAX)
		buffer_stack_release_buffer(&worker->scratch, buffer);
}

int scratch_alloc_buffer(struct worker *worker, size_t size, struct buffer **out)
{
	*out = buffer_stack_push(&worker->scratch);
	if (!*out)
		return fail_no_memory(&worker->error);
	if ((*out)->capacity > size + RETAINED_BYTES_MAX)
		scratch_discard(worker, *out);
	return scratch_reserve(worker, *out, size);
}

int scratch_alloc(struct worker *worker, size_t size, void *out)
{
	struct buffer *buffer;

	TRY(scratch_alloc_buffer(worker, size, &buffer));
	memcpy(out, &buffer->data, sizeof buffer->data);
	return 0;
}

int scratch_append(struct worker *worker, struct buffer *buffer, const void *data, size_t size)
{
	TRY(scratch_reserve(worker, buffer, size));
	return buffer_append(buffer, data, size, &worker->error);
}
