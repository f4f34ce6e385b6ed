/* Computes a job's default resources and its memory limits. */
#include "base/memory_budget.h"

#include <sched.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/cgroup.h"
#include "base/text.h"

#define CGROUP_MEMBERSHIP_PATH "/proc/self/cgroup"
#define CGROUP_MOUNT_PATH "/sys/fs/cgroup"

constexpr size_t PROCESS_BYTES = 5 * MIB;
constexpr size_t MEMORY_PER_THREAD = 16 * MIB;
constexpr int FILES_PER_THREAD = 8;
constexpr int FILES_PER_SPILL_FILE = 128;

static size_t get_default_memory(uint64_t machine_memory)
{
	uint64_t cgroup_limit = cgroup_get_memory_limit(CGROUP_MEMBERSHIP_PATH, CGROUP_MOUNT_PATH);
	uint64_t limit = MIN(machine_memory, cgroup_limit);
	struct rlimit address_space;

	if (getrlimit(RLIMIT_AS, &address_space) == 0)
		limit = MIN(limit, address_space.rlim_cur);
	return MAX(limit / 4, MEMORY_MIN);
}

static unsigned get_default_thread_count(void)
{
	uint64_t quota = cgroup_get_cpu_limit(CGROUP_MEMBERSHIP_PATH, CGROUP_MOUNT_PATH);
	cpu_set_t cores;
	long core_count = sched_getaffinity(0, sizeof cores, &cores) ? sysconf(_SC_NPROCESSORS_ONLN)
								     : CPU_COUNT(&cores);

	return (unsigned)MIN((uint64_t)core_count, quota);
}

static uint64_t get_open_file_limit(void)
{
	struct rlimit file_limit;

	return getrlimit(RLIMIT_NOFILE, &file_limit) ? UINT64_MAX : file_limit.rlim_cur;
}

/* Reads a limit from the environment, so that tests can run large-input paths on small inputs. */
static uint64_t get_test_override(const char *name, uint64_t default_value)
{
	const char *text = getenv(name);
	uint64_t number;

	return text && parse_uint64(slice_from_string(text), &number) && number >= 16
		       ? number
		       : default_value;
}

static size_t get_max_record_bytes(size_t memory)
{
	return MIN(memory / MEMORY_TO_RECORD_RATIO, RECORD_MAX);
}

static size_t get_base_headroom(size_t memory)
{
	return MAX(3 * get_max_record_bytes(memory), memory / MEMORY_TO_RECORD_RATIO);
}

void memory_budget_init(struct memory_budget *budget, size_t memory, unsigned threads)
{
	uint64_t machine_memory =
		(uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
	uint64_t file_limit = get_open_file_limit();

	memory = memory ? memory : get_default_memory(machine_memory);
	threads = threads ? threads : get_default_thread_count();
	threads = (unsigned)MIN(threads, memory / MEMORY_PER_THREAD);
	threads = (unsigned)CLAMP(file_limit / FILES_PER_THREAD, 1, threads);
	*budget = (struct memory_budget){
		.machine_memory = machine_memory,
		.memory = memory,
		.thread_count = threads,
		.max_spill_files =
			(unsigned)CLAMP(file_limit / FILES_PER_SPILL_FILE, 1, SPILL_FILES_MAX),
		.max_task_bytes = get_test_override("SHERD_TEST_TASK_BYTES", UINT64_MAX),
		.max_record_bytes = get_max_record_bytes(memory),
		.max_scratch_bytes = CLAMP(memory / 16 / threads, 3 * MIB, 32 * MIB),
	};
	budget->bucket_sort_memory = budget->max_scratch_bytes / 4 * 3;
	(void)memory_budget_divide(budget, 0, 0, 1);
}

bool memory_budget_divide(struct memory_budget *budget, size_t fixed_bytes, unsigned join_count,
			  unsigned blocking_operator_count)
{
	uint64_t test_limit = get_test_override("SHERD_TEST_HOLD_BYTES", 0);
	size_t available_bytes;

	fixed_bytes += PROCESS_BYTES + budget->thread_count * budget->max_scratch_bytes;
	available_bytes = MAX(budget->memory, fixed_bytes + 2 * MIB) - fixed_bytes;
	budget->large_record_headroom =
		MIN(get_base_headroom(budget->memory) + join_count * budget->max_record_bytes,
		    available_bytes - MIB);
	budget->operator_memory_limit =
		(available_bytes - budget->large_record_headroom) / MAX(blocking_operator_count, 1);
	budget->revocable_bytes = budget->large_record_headroom / 4 * 3;
	budget->large_record_headroom +=
		blocking_operator_count ? 0 : budget->operator_memory_limit;
	if (test_limit) {
		budget->operator_memory_limit = test_limit;
		budget->revocable_bytes = MIN(budget->revocable_bytes, test_limit);
		budget->bucket_sort_memory = MAX(test_limit, KIB);
	}
	budget->operator_pool_bytes =
		budget->operator_memory_limit * MAX(blocking_operator_count, 1);
	return fixed_bytes + available_bytes <= budget->memory;
}

size_t memory_budget_get_quota(const struct memory_budget *budget, enum memory_quota quota)
{
	static const struct {
		unsigned numerator, denominator;
	} fractions[] = {
		[QUOTA_PAIRED_EXCHANGE] = { .numerator = 1, .denominator = 2 },
		[QUOTA_PARTIAL_AGGREGATE] = { .numerator = 1, .denominator = 3 },
		[QUOTA_TOP_N_FILTER] = { .numerator = 1, .denominator = 4 },
		[QUOTA_MERGE_RUNS] = { .numerator = 1, .denominator = 2 },
		[QUOTA_JOIN_PRIMARY] = { .numerator = 7, .denominator = 16 },
		[QUOTA_JOIN_AUXILIARY] = { .numerator = 1, .denominator = 16 },
		[QUOTA_BROADCAST_JOIN] = { .numerator = 1, .denominator = 4 },
	};

	return budget->operator_memory_limit / fractions[quota].denominator *
	       fractions[quota].numerator;
}

size_t memory_budget_suggest_memory(const struct memory_budget *budget, size_t bytes)
{
	size_t memory = MEMORY_MIN;

	while (memory <= budget->memory || get_base_headroom(memory) < 2 * bytes)
		memory *= 2;
	return memory;
}
