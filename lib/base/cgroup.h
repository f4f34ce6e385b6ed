/*
 * Resource limits of cgroup v1 and v2. `membership_path` is a /proc/self/cgroup, and `mount_path`
 * a /sys/fs/cgroup. Each function returns the tightest limit of the process's cgroup and its
 * ancestors, or UINT64_MAX if there is none.
 */
#ifndef SHERD_BASE_CGROUP_H
#define SHERD_BASE_CGROUP_H

#include <stdint.h>

/* In bytes. memory.high counts as a limit, because the kernel throttles a process above it. */
uint64_t cgroup_get_memory_limit(const char *membership_path, const char *mount_path);

/* The CPU bandwidth quota, rounded up to whole CPUs. */
uint64_t cgroup_get_cpu_limit(const char *membership_path, const char *mount_path);

#endif
