/* Tests reading memory and CPU limits from mock cgroup trees. */
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/cgroup.h"
#include "tests/unit/unit.h"

#define V1 "memory.limit_in_bytes"
#define V1_UNLIMITED "9223372036854771712\n"

static const struct {
	const char *membership;
	uint64_t limit;
	const char *files[4][2];
	bool is_cpu_limit;
} trees[] = {
	{ .membership = "0::/a/b\n",
	  .limit = 1000,
	  .files = { { "a/b/memory.max", "1000\n" }, { "a/memory.max", "2000\n" } } },
	{ .membership = "0::/a/b\n",
	  .limit = 500,
	  .files = { { "a/b/memory.max", "max\n" }, { "a/memory.max", "500\n" } } },
	{ .membership = "0::/a\n",
	  .limit = UINT64_MAX,
	  .files = { { "a/memory.max", "max\n" }, { "b/memory.max", "5\n" } } },
	{ .membership = "0::/a\n", .limit = UINT64_MAX, .files = { { "a/memory.max", "" } } },
	{ .membership = "0::/\n", .limit = 700, .files = { { "memory.max", "700\n" } } },
	/* In a container, the process's cgroup is mounted at the root, regardless of its path. */
	{ .membership = "4:memory:/docker/1f\n",
	  .limit = 300,
	  .files = { { "memory/" V1, "300\n" } } },
	{ .membership = "5:cpu:/other\n4:memory:/job\n0::/\n",
	  .limit = 8589934592,
	  .files = { { "memory/job/" V1, "8589934592\n" },
		     { "memory/other/" V1, "5\n" },
		     { "memory/" V1, V1_UNLIMITED } } },
	{ .membership = nullptr, .limit = UINT64_MAX, .files = { { "memory.max", "5\n" } } },
	{ .membership = "0::/a/b\n",
	  .limit = 400,
	  .files = { { "a/b/memory.max", "900\n" }, { "a/memory.high", "400\n" } } },
	{ .membership = "0::/a\n",
	  .limit = 900,
	  .files = { { "a/memory.max", "900\n" }, { "a/memory.high", "max\n" } } },
	{ .membership = "3:blkio,memory:/a:b\n",
	  .limit = 300,
	  .files = { { "memory/a:b/" V1, "300\n" } } },
	{ .membership = "0::/a\n",
	  .limit = 2,
	  .files = { { "a/cpu.max", "150000 100000\n" } },
	  .is_cpu_limit = true },
	{ .membership = "0::/a\n",
	  .limit = 1,
	  .files = { { "a/cpu.max", "1000 100000\n" } },
	  .is_cpu_limit = true },
	{ .membership = "0::/a/b\n",
	  .limit = 3,
	  .files = { { "a/b/cpu.max", "max 100000\n" }, { "a/cpu.max", "150000 50000\n" } },
	  .is_cpu_limit = true },
	{ .membership = "0::/a\n",
	  .limit = UINT64_MAX,
	  .files = { { "a/cpu.max", "max 100000\n" }, { "cpu.max", "5 0\n" } },
	  .is_cpu_limit = true },
	{ .membership = "3:cpuset:/other\n2:cpu,cpuacct:/job\n",
	  .limit = 4,
	  .files = { { "cpu/job/cpu.cfs_quota_us", "400000\n" },
		     { "cpu/job/cpu.cfs_period_us", "100000\n" },
		     { "cpu/other/cpu.cfs_quota_us", "100000\n" },
		     { "cpu/other/cpu.cfs_period_us", "100000\n" } },
	  .is_cpu_limit = true },
	{ .membership = "2:cpu:/\n",
	  .limit = UINT64_MAX,
	  .files = { { "cpu/cpu.cfs_quota_us", "-1\n" }, { "cpu/cpu.cfs_period_us", "100000\n" } },
	  .is_cpu_limit = true },
};

static void write_mock_file(const char *root, const char *name, const char *text)
{
	char *path = arena_printf(fixture.arena, "%s/%s", root, name);
	FILE *file;

	for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/')); *slash = '/') {
		*slash = '\0';
		ck_assert(mkdir(path, 0700) == 0 || errno == EEXIST);
	}
	file = fopen(path, "w");
	ck_assert(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

static int remove_entry(const char *path, const struct stat *, int, struct FTW *)
{
	return remove(path);
}

START_TEST(lowest_limit_in_hierarchy_applies)
{
	char root[] = "cgroup-XXXXXX";
	uint64_t limit;

	ck_assert_ptr_nonnull(mkdtemp(root));
	if (trees[_i].membership)
		write_mock_file(root, "membership", trees[_i].membership);
	for (size_t i = 0; i < COUNT_OF(trees[_i].files) && trees[_i].files[i][0]; i++)
		write_mock_file(root, trees[_i].files[i][0], trees[_i].files[i][1]);
	limit = (trees[_i].is_cpu_limit ? cgroup_get_cpu_limit : cgroup_get_memory_limit)(
		arena_printf(fixture.arena, "%s/membership", root), root);
	ck_assert_int_eq(nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS), 0);
	ck_assert_uint_eq(limit, trees[_i].limit);
}
END_TEST

void add_cgroup_tests(TCase *tests)
{
	tcase_add_loop_test(tests, lowest_limit_in_hierarchy_applies, 0, COUNT_OF(trees));
}
