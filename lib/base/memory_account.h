/*
 * The run-time account of a job's memory, with the limits that memory_budget.h computes.
 *
 * A consumer reserves bytes from a pool before it uses them, and a pool refuses a reservation that
 * would exceed its limit. If operator_pool refuses, the operator spills. If headroom_pool refuses,
 * the job fails and suggests a --memory value.
 *
 * Most jobs need no headroom, so one exchange at a time may hold most of it as a revocable
 * reservation. Revocation makes that exchange spill, and is permanent for the job.
 *
 * All functions are thread-safe. A zeroed account has limits of 0.
 */
#ifndef SHERD_BASE_MEMORY_ACCOUNT_H
#define SHERD_BASE_MEMORY_ACCOUNT_H

#include <stdatomic.h>

#include "base/error.h"
#include "base/memory_budget.h"

struct memory_pool {
	atomic_size_t limit;
	atomic_size_t reserved_bytes;
};

/* The bytes that one consumer holds in one pool. A zeroed reservation is empty. */
struct memory_reservation {
	struct memory_pool *_Atomic pool;
	atomic_size_t bytes;
};

struct revocable_reservation {
	/*
	 * Frees the memory and calls memory_account_release_revocable(), unless the owner already
	 * has. Any thread may call it, and several may do so concurrently.
	 */
	int (*revoke)(struct revocable_reservation *reservation, struct sherd_error *err);
};

struct memory_account {
	/* The spillable buffers of all blocking operators. */
	struct memory_pool operator_pool;
	/* Decoder windows beyond their quotas, and worker scratch beyond its limit. */
	struct memory_pool headroom_pool;
	/*
	 * The peak scratch in headroom_pool. It is never released, so that whether a decoder fits
	 * does not depend on whether a worker is processing a large record at that moment.
	 */
	struct memory_reservation scratch_reservation;

	atomic_size_t
		revocable_limit; /* The part of headroom_pool that can be reserved revocably. */
	struct revocable_reservation *_Atomic revocable_reservation;
	atomic_bool is_revoked;
};

/* Copies the limits from `budget`. Existing reservations remain, even if they exceed them. */
void memory_account_set_limits(struct memory_account *account, const struct memory_budget *budget);

/*
 * Raises `reservation` to at least `bytes` in total. Returns false, and changes nothing, if that
 * would exceed the pool's limit.
 */
[[nodiscard]] bool memory_pool_try_reserve(struct memory_pool *pool,
					   struct memory_reservation *reservation, size_t bytes);

/* Returns all of the reservation's bytes to its pool. Does nothing if it is empty. */
void memory_reservation_release(struct memory_reservation *reservation);

/* The bytes that decoders have reserved from headroom_pool. */
size_t memory_account_get_decoder_bytes(const struct memory_account *account);

/* The size of a revocable reservation, or 0 after revocation. */
size_t memory_account_get_revocable_bytes(const struct memory_account *account);

/*
 * Returns false if another revocable reservation exists, or after revocation. The caller must hold
 * the lock that its revoke callback takes.
 */
[[nodiscard]] bool memory_account_try_reserve_revocable(struct memory_account *account,
							struct revocable_reservation *reservation);
void memory_account_release_revocable(struct memory_account *account);

/* Revokes the revocable reservation, if there is one, and refuses all later ones. */
int memory_account_revoke(struct memory_account *account, struct sherd_error *err);

/*
 * Calls memory_account_revoke() unless `bytes` of headroom fit beside a revocable reservation.
 * After reserving from headroom_pool, call it with the pool's reserved_bytes.
 */
int memory_account_revoke_if_needed(struct memory_account *account, size_t bytes,
				    struct sherd_error *err);

#endif
