/* Detects whether a path is on a local file system, and which processes share its locks. */
#ifndef SHERD_BASE_MOUNT_H
#define SHERD_BASE_MOUNT_H

#include "base/posix_file.h"

constexpr int LOCK_SCOPE_MAX = HOST_NAME_MAX + 20;

struct mount {
	bool is_initialized;
	bool is_local;
	/*
	 * Processes with equal scopes see each other's locks; others may not. The scope is empty if
	 * the file system is local or its server manages locks. Otherwise it is "@HOST-NUMBER",
	 * which identifies this mount in this boot of this host, and is valid as a file name
	 * suffix.
	 */
	char lock_scope[LOCK_SCOPE_MAX];
};

/* Returns 1 if `path` is on a local disk or in memory, and 0 for any other file system type. */
int mount_is_local(const char *path, struct sherd_error *err);

/* Initialises `mount` for `path`, unless it is already initialised. */
int mount_init(struct mount *mount, const char *path, struct sherd_error *err);

#endif
