/* Tests which byte ranges a job evicts from the page cache, and which it prefetches. */
#include <fcntl.h>
#include <sys/stat.h>

#include "io/io_hints.h"
#include "tests/unit/unit.h"

constexpr size_t WRITTEN_BYTES = 20 * MIB;

static struct {
	unsigned call_count;
	uint64_t min_offset, end;
} evicted;
static uint64_t processed_bytes, prefetch_end;

/* Replaces the C library's posix_fadvise(), to check and record each call. */
int posix_fadvise(int, off_t offset, off_t len, int advise)
{
	ck_assert_int_gt(len, 0);
	if (advise == POSIX_FADV_WILLNEED) {
		ck_assert_uint_eq((uint64_t)offset, prefetch_end);
		prefetch_end += (uint64_t)len;
		return 0;
	}
	ck_assert_int_eq(advise, POSIX_FADV_DONTNEED);
	ck_assert_uint_le((uint64_t)offset, evicted.end);
	ck_assert_uint_ge((uint64_t)offset, evicted.min_offset);
	evicted.call_count++;
	evicted.end = (uint64_t)(offset + len);
	ck_assert_uint_le(evicted.end, processed_bytes);
	return 0;
}

static void write_random_chunks(void)
{
	char *bytes = fixture_alloc(&fixture, MIB), path[PATH_MAX];
	struct file file;

	memset(bytes, 'x', MIB);
	SUCCEED(fs_open_in_memory(&file, path, fixture.err));
	for (evicted.call_count = 0, evicted.min_offset = evicted.end = processed_bytes = 0;
	     processed_bytes < WRITTEN_BYTES;) {
		uint64_t offset = processed_bytes;
		struct slice part = { bytes, 1 + random_below(MIB) };

		processed_bytes += part.size;
		SUCCEED(write_with_preallocation(&fixture.context, &file, part, offset,
						 fixture.err));
	}
	fs_close(&file);
}

START_TEST(small_job_evicts_nothing)
{
	/*
	 * The progress counters include repeated passes, which must not make a job count as large.
	 */
	fixture.context.progress.bytes = fixture.context.progress.expected_bytes =
		fixture.context.budget.machine_memory;
	fixture.context.io_hints.input = fixture.context.budget.machine_memory / 10;
	write_random_chunks();
	ck_assert_uint_eq(evicted.call_count, 0);
}
END_TEST

START_TEST(large_job_evicts_all_written_pages)
{
	/* If the input is a pipe, its size is unknown and only the bytes written count. */
	fixture.context.io_hints.input = _i ? fixture.context.budget.machine_memory : 0;
	fixture.context.io_hints.written = _i ? 0 : fixture.context.budget.machine_memory;
	fixture.context.progress.bytes = fixture.context.budget.machine_memory / 10;
	write_random_chunks();
	ck_assert_uint_eq(evicted.end, WRITTEN_BYTES);
}
END_TEST

START_TEST(eviction_stops_when_it_is_slow)
{
	fixture.context.io_hints.input = fixture.context.budget.machine_memory;
	fixture.context.progress.bytes = fixture.context.io_hints.eviction_ns =
		fixture.context.budget.machine_memory;
	write_random_chunks();
	ck_assert_uint_eq(evicted.call_count, 0);
}
END_TEST

START_TEST(only_large_job_preallocates_spill_file)
{
	struct slice bytes = { fixture_alloc(&fixture, 2 * MIB), 2 * MIB };
	char path[PATH_MAX];
	struct stat status;
	struct file file;

	fixture.context.io_hints.input = _i ? fixture.context.budget.machine_memory : 0;
	SUCCEED(fs_open_in_memory(&file, path, fixture.err));
	SUCCEED(write_spill_data(&fixture.context, &file, bytes, 0, fixture.err));
	ck_assert_int_eq(fstat(file.fd, &status), 0);
	ck_assert_int_eq(status.st_blocks * 512 > status.st_size, _i);
	fs_close(&file);
}
END_TEST

START_TEST(reader_evicts_only_consumed_pages)
{
	uint64_t from = 3 * MIB + 5;

	fixture.context.progress.bytes = fixture.context.io_hints.input =
		fixture.context.budget.machine_memory;
	evicted.end = processed_bytes = evicted.min_offset = from;
	while (processed_bytes < WRITTEN_BYTES) {
		uint64_t offset = processed_bytes;

		processed_bytes += random_below(MIB);
		evict_consumed_range(&fixture.context, &(struct file){}, from, offset,
				     processed_bytes - offset);
	}
	ck_assert_uint_eq(evicted.end, WRITTEN_BYTES);
}
END_TEST

START_TEST(prefetch_of_many_ranges_is_contiguous_and_bounded)
{
	struct readahead_range range = { .start = 3 * MIB + 5, .end = 9 * MIB + 7 };
	size_t range_count = (size_t)300 << _i;

	prefetch_end = range.start;
	for (uint64_t offset = range.start, size; offset < range.end; offset += size) {
		size = 1 + random_below(100 * KIB);
		size = MIN(size, range.end - offset);
		advise_range_readahead(&(struct file){}, range, range_count, offset, size);
		ck_assert_uint_ge(prefetch_end, MIN(offset + size + 32 * KIB, range.end));
		ck_assert_uint_le((prefetch_end - offset - size) * range_count, 256 * MIB);
	}
	ck_assert_uint_eq(prefetch_end, range.end);
}
END_TEST

START_TEST(few_ranges_are_not_prefetched)
{
	prefetch_end = 0;
	advise_range_readahead(&(struct file){}, (struct readahead_range){ .start = 0, .end = MIB },
			       100, 0, KIB);
	ck_assert_uint_eq(prefetch_end, 0);
}
END_TEST

void add_io_hints_tests(TCase *tests)
{
	tcase_add_test(tests, small_job_evicts_nothing);
	tcase_add_loop_test(tests, large_job_evicts_all_written_pages, 0, 2);
	tcase_add_test(tests, eviction_stops_when_it_is_slow);
	tcase_add_loop_test(tests, only_large_job_preallocates_spill_file, 0, 2);
	tcase_add_test(tests, reader_evicts_only_consumed_pages);
	tcase_add_loop_test(tests, prefetch_of_many_ranges_is_contiguous_and_bounded, 0, 4);
	tcase_add_test(tests, few_ranges_are_not_prefetched);
}
