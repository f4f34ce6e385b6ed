/* Lock-free reservation and revocation of a job's memory. */
#include "base/memory_account.h"

void memory_account_set_limits(struct memory_account *account, const struct memory_budget *budget)
{
	account->operator_pool.limit = budget->operator_pool_bytes;
	account->headroom_pool.limit = budget->large_record_headroom;
	account->revocable_limit = budget->revocable_bytes;
}

static bool try_add_reserved_bytes(struct memory_pool *pool, size_t bytes)
{
	size_t limit = pool->limit, reserved_bytes = pool->reserved_bytes;

	do {
		if (bytes > limit || reserved_bytes > limit - bytes)
			return false;
	} while (!atomic_compare_exchange_weak(&pool->reserved_bytes, &reserved_bytes,
					       reserved_bytes + bytes));
	return true;
}

bool memory_pool_try_reserve(struct memory_pool *pool, struct memory_reservation *reservation,
			     size_t bytes)
{
	for (size_t old_bytes = reservation->bytes; old_bytes < bytes;) {
		size_t growth = bytes - old_bytes;

		if (!try_add_reserved_bytes(pool, growth))
			return false;
		reservation->pool = pool;
		if (atomic_compare_exchange_strong(&reservation->bytes, &old_bytes, bytes))
			break;
		/* Another thread resized the reservation; retry from its new size. */
		pool->reserved_bytes -= growth;
	}
	return true;
}

void memory_reservation_release(struct memory_reservation *reservation)
{
	size_t bytes = atomic_exchange(&reservation->bytes, 0);

	if (bytes)
		reservation->pool->reserved_bytes -= bytes;
}

size_t memory_account_get_decoder_bytes(const struct memory_account *account)
{
	/* The pool grows before the reservation, so this order of reads cannot underflow. */
	size_t scratch_bytes = account->scratch_reservation.bytes;

	return account->headroom_pool.reserved_bytes - scratch_bytes;
}

size_t memory_account_get_revocable_bytes(const struct memory_account *account)
{
	return account->is_revoked ? 0 : account->revocable_limit;
}

/*
 * This function writes revocable_reservation and then reads is_revoked; memory_account_revoke()
 * does the reverse. So at least one of two concurrent calls observes the other.
 */
bool memory_account_try_reserve_revocable(struct memory_account *account,
					  struct revocable_reservation *reservation)
{
	struct revocable_reservation *expected = nullptr;

	if (!atomic_compare_exchange_strong(&account->revocable_reservation, &expected,
					    reservation))
		return false;
	if (!account->is_revoked)
		return true;
	memory_account_release_revocable(account);
	return false;
}

void memory_account_release_revocable(struct memory_account *account)
{
	account->revocable_reservation = nullptr;
}

int memory_account_revoke(struct memory_account *account, struct sherd_error *err)
{
	struct revocable_reservation *reservation;

	account->is_revoked = true;
	reservation = account->revocable_reservation;
	return reservation ? reservation->revoke(reservation, err) : 0;
}

int memory_account_revoke_if_needed(struct memory_account *account, size_t bytes,
				    struct sherd_error *err)
{
	if (bytes + account->revocable_limit <= account->headroom_pool.limit)
		return 0;
	return memory_account_revoke(account, err);
}
