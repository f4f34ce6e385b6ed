/* Reservation, refusal and revocation in the memory account, and how its consumers react. */
#include "base/scratch.h"
#include "io/decoder_memory.h"
#include "io/spillable_buffer.h"
#include "tests/unit/unit.h"

constexpr size_t SCRATCH_LIMIT = MIB;
constexpr size_t HEADROOM = 8 * MIB;
constexpr size_t REVOCABLE_BYTES = 6 * MIB;

static struct memory_account *init_account(size_t operator_pool_bytes)
{
	struct memory_budget *budget = &fixture.context.budget;

	budget->memory = MEMORY_MIN;
	budget->max_spill_files = 1;
	budget->max_scratch_bytes = SCRATCH_LIMIT;
	budget->large_record_headroom = HEADROOM;
	budget->revocable_bytes = REVOCABLE_BYTES;
	budget->operator_pool_bytes = operator_pool_bytes;
	fixture.context.spill_directory = "/tmp";
	memory_account_set_limits(&fixture.context.memory_account, budget);
	return &fixture.context.memory_account;
}

START_TEST(pool_refuses_beyond_its_limit_until_release)
{
	struct memory_pool *pool = &init_account(100)->operator_pool;
	struct memory_reservation first = {}, second = {};

	ck_assert(memory_pool_try_reserve(pool, &first, 40));
	ck_assert(memory_pool_try_reserve(pool, &first, 60));
	ck_assert(memory_pool_try_reserve(pool, &first, 10));
	ck_assert(!memory_pool_try_reserve(pool, &second, 41));
	ck_assert(!memory_pool_try_reserve(pool, &second, SIZE_MAX));
	ck_assert_uint_eq(pool->reserved_bytes, 60);
	ck_assert(memory_pool_try_reserve(pool, &second, 40));
	memory_reservation_release(&first);
	memory_reservation_release(&first);
	ck_assert_uint_eq(pool->reserved_bytes, 40);
	ck_assert(memory_pool_try_reserve(pool, &second, 100));
}
END_TEST

static int reserve_repeatedly(void *state, struct worker *, size_t)
{
	struct memory_pool *pool = state;
	struct memory_reservation reservation = {};

	for (int i = 0; i < 100'000; i++) {
		if (memory_pool_try_reserve(pool, &reservation, 60) && pool->reserved_bytes != 60)
			return SHERD_FAILED;
		memory_reservation_release(&reservation);
	}
	return 0;
}

START_TEST(concurrent_reservations_respect_the_limit)
{
	struct memory_pool *pool = &init_account(100)->operator_pool;
	struct worker_group *workers;

	fixture.context.budget.thread_count = 4;
	SUCCEED(worker_group_new(&workers, &fixture.context, 4, fixture.err));
	SUCCEED(worker_group_for_each(workers, 8, reserve_repeatedly, pool, fixture.err));
	worker_group_free(workers);
	ck_assert_uint_eq(pool->reserved_bytes, 0);
}
END_TEST

static int revocation_count;

static int count_revocation(struct revocable_reservation *, struct sherd_error *)
{
	revocation_count++;
	memory_account_release_revocable(&fixture.context.memory_account);
	return 0;
}

START_TEST(revocable_reservation_is_exclusive)
{
	struct memory_account *account = init_account(0);
	struct revocable_reservation first = {}, second = {};

	ck_assert(memory_account_try_reserve_revocable(account, &first));
	ck_assert(!memory_account_try_reserve_revocable(account, &second));
	memory_account_release_revocable(account);
	ck_assert(memory_account_try_reserve_revocable(account, &second));
}
END_TEST

START_TEST(large_scratch_revokes_permanently)
{
	struct memory_account *account = init_account(0);
	struct revocable_reservation reservation = { .revoke = count_revocation };
	size_t max_without_revocation = SCRATCH_LIMIT + HEADROOM - REVOCABLE_BYTES;

	revocation_count = 0;
	ck_assert(memory_account_try_reserve_revocable(account, &reservation));
	SUCCEED(scratch_ensure_available(fixture.worker, max_without_revocation));
	ck_assert_int_eq(revocation_count, 0);
	ck_assert_uint_eq(memory_account_get_revocable_bytes(account), REVOCABLE_BYTES);
	SUCCEED(scratch_ensure_available(fixture.worker, max_without_revocation + 1));
	ck_assert_int_eq(revocation_count, 1);
	ck_assert_uint_eq(memory_account_get_revocable_bytes(account), 0);
	ck_assert(!memory_account_try_reserve_revocable(account, &reservation));
}
END_TEST

START_TEST(decoders_and_scratch_share_the_headroom)
{
	struct decoder_memory decoder = { .context = &fixture.context, .quota = MIB };

	init_account(0);
	SUCCEED(decoder_memory_reserve(&decoder, 6 * MIB, "a.zst", fixture.err));
	ck_assert_int_eq(scratch_ensure_available(fixture.worker, 5 * MIB), SHERD_FAILED);
	ck_assert_str_eq(fixture.err->message,
			 "worker memory limit exceeded by the copies or fields of a record: "
			 "10485760 bytes required, limit is 9437184 (try --memory 64M)");
	decoder_memory_release(&decoder);
	SUCCEED(scratch_ensure_available(fixture.worker, 5 * MIB));
	ck_assert_int_eq(decoder_memory_reserve(&decoder, 6 * MIB, "a.zst", fixture.err),
			 SHERD_FAILED);
	ck_assert_str_eq(fixture.err->message,
			 "a.zst: its decompression window requires 6 MiB (try --memory 64M)");
}
END_TEST

START_TEST(lowered_headroom_refuses_running_decoders)
{
	struct memory_account *account = init_account(0);
	struct decoder_memory decoder = { .context = &fixture.context };

	SUCCEED(decoder_memory_reserve(&decoder, HEADROOM, "a.zst", fixture.err));
	SUCCEED(decoder_memory_check_limit(&fixture.context, fixture.err));
	fixture.context.budget.large_record_headroom--;
	memory_account_set_limits(account, &fixture.context.budget);
	ck_assert_int_eq(decoder_memory_check_limit(&fixture.context, fixture.err), SHERD_FAILED);
}
END_TEST

START_TEST(spillable_buffer_spills_when_refused)
{
	struct memory_pool *pool = &init_account(6)->operator_pool;
	struct spillable_buffer buffer = { .context = &fixture.context, .limit = KIB };
	char content[9] = {};
	uint64_t offset;

	SUCCEED(spillable_buffer_reserve(&buffer, 4, &offset, fixture.err));
	SUCCEED(spillable_buffer_write(&buffer, BYTES("abcd"), offset, fixture.err));
	ck_assert(!buffer.file.is_open);
	SUCCEED(spillable_buffer_reserve(&buffer, 4, &offset, fixture.err));
	SUCCEED(spillable_buffer_write(&buffer, BYTES("efgh"), offset, fixture.err));
	ck_assert(buffer.file.is_open);
	SUCCEED(spillable_buffer_read(&buffer, content, 8, 0, fixture.err));
	ck_assert_str_eq(content, "abcdefgh");
	ck_assert_uint_eq(pool->reserved_bytes, 4);
	spillable_buffer_release(&buffer);
	ck_assert_uint_eq(pool->reserved_bytes, 0);
}
END_TEST

START_TEST(quotas_of_one_operator_fit_its_limit)
{
	struct memory_budget budget = { .operator_memory_limit = 1000 * KIB + 15 };
	size_t limit = budget.operator_memory_limit;

	ck_assert_uint_le(2 * memory_budget_get_quota(&budget, QUOTA_PAIRED_EXCHANGE), limit);
	ck_assert_uint_le(2 * memory_budget_get_quota(&budget, QUOTA_MERGE_RUNS), limit);
	ck_assert_uint_le(2 * memory_budget_get_quota(&budget, QUOTA_JOIN_PRIMARY) +
				  2 * memory_budget_get_quota(&budget, QUOTA_JOIN_AUXILIARY),
			  limit);
}
END_TEST

void add_memory_account_tests(TCase *tests)
{
	tcase_add_test(tests, pool_refuses_beyond_its_limit_until_release);
	tcase_add_test(tests, concurrent_reservations_respect_the_limit);
	tcase_add_test(tests, revocable_reservation_is_exclusive);
	tcase_add_test(tests, large_scratch_revokes_permanently);
	tcase_add_test(tests, decoders_and_scratch_share_the_headroom);
	tcase_add_test(tests, lowered_headroom_refuses_running_decoders);
	tcase_add_test(tests, spillable_buffer_spills_when_refused);
	tcase_add_test(tests, quotas_of_one_operator_fit_its_limit);
}
