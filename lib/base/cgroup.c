/* Parses the cgroup membership file and the controllers' limit files. */
#include "base/cgroup.h"

#include <limits.h>
#include <stdio.h>

#include "base/text.h"

typedef uint64_t read_limit_fn(const char *directory);

struct controller {
	const char *name;
	read_limit_fn *read_v1_limit, *read_v2_limit;
};

/* Returns UINT64_MAX if the file or the field is missing, or is not a number ("max", "-1"). */
static uint64_t read_number(const char *directory, const char *file_name, int field_index)
{
	char path[2 * PATH_MAX], fields[2][32] = {};
	uint64_t number;
	FILE *file;
	int field_count;

	(void)snprintf(path, sizeof path, "%s/%s", directory, file_name);
	file = fopen(path, "re");
	if (!file)
		return UINT64_MAX;
	field_count = fscanf(file, "%31s %31s", fields[0], fields[1]);
	(void)fclose(file);
	return field_index < field_count &&
			       parse_uint64(slice_from_string(fields[field_index]), &number)
		       ? number
		       : UINT64_MAX;
}

static uint64_t read_v1_memory_limit(const char *directory)
{
	return read_number(directory, "memory.limit_in_bytes", 0);
}

static uint64_t read_v2_memory_limit(const char *directory)
{
	uint64_t max = read_number(directory, "memory.max", 0);
	uint64_t high = read_number(directory, "memory.high", 0);

	return MIN(max, high);
}

static uint64_t convert_quota_to_cpus(uint64_t quota, uint64_t period)
{
	if (!quota || quota == UINT64_MAX || !period || period == UINT64_MAX)
		return UINT64_MAX;
	return divide_round_up(quota, period);
}

static uint64_t read_v1_cpu_limit(const char *directory)
{
	return convert_quota_to_cpus(read_number(directory, "cpu.cfs_quota_us", 0),
				     read_number(directory, "cpu.cfs_period_us", 0));
}

static uint64_t read_v2_cpu_limit(const char *directory)
{
	return convert_quota_to_cpus(read_number(directory, "cpu.max", 0),
				     read_number(directory, "cpu.max", 1));
}

/* Skips directories that do not exist: a container sees its own cgroup at the mount's root. */
static uint64_t read_inherited_limit(const char *mount_path, const char *hierarchy,
				     char *cgroup_path, read_limit_fn *read_limit)
{
	uint64_t min_limit = UINT64_MAX;

	for (char *end = strchr(cgroup_path, '\0'); end; end = strrchr(cgroup_path, '/')) {
		char directory[PATH_MAX];
		uint64_t limit;

		*end = '\0';
		(void)snprintf(directory, sizeof directory, "%s/%s%s", mount_path, hierarchy,
			       cgroup_path);
		limit = read_limit(directory);
		min_limit = MIN(min_limit, limit);
	}
	return min_limit;
}

/* `line` is "ID:CONTROLLER,...:PATH". The list of controllers is empty for cgroup v2. */
static uint64_t read_hierarchy_limit(char *line, const char *mount_path,
				     const struct controller *controller)
{
	char *names;

	(void)strsep(&line, ":");
	names = strsep(&line, ":");
	if (!line)
		return UINT64_MAX;
	line[strcspn(line, "\n")] = '\0';
	if (!*names)
		return read_inherited_limit(mount_path, "", line, controller->read_v2_limit);
	while (names)
		if (!strcmp(strsep(&names, ","), controller->name))
			return read_inherited_limit(mount_path, controller->name, line,
						    controller->read_v1_limit);
	return UINT64_MAX;
}

static uint64_t get_limit(const char *membership_path, const char *mount_path,
			  const struct controller *controller)
{
	FILE *file = fopen(membership_path, "re");
	uint64_t min_limit = UINT64_MAX;
	char line[PATH_MAX];

	if (!file)
		return UINT64_MAX;
	while (fgets(line, sizeof line, file)) {
		uint64_t limit = read_hierarchy_limit(line, mount_path, controller);

		min_limit = MIN(min_limit, limit);
	}
	(void)fclose(file);
	return min_limit;
}

uint64_t cgroup_get_memory_limit(const char *membership_path, const char *mount_path)
{
	static const struct controller memory = { .name = "memory",
						  .read_v1_limit = read_v1_memory_limit,
						  .read_v2_limit = read_v2_memory_limit };

	return get_limit(membership_path, mount_path, &memory);
}

uint64_t cgroup_get_cpu_limit(const char *membership_path, const char *mount_path)
{
	static const struct controller cpu = { .name = "cpu",
					       .read_v1_limit = read_v1_cpu_limit,
					       .read_v2_limit = read_v2_cpu_limit };

	return get_limit(membership_path, mount_path, &cpu);
}
