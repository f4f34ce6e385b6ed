/* File permissions: copying them to a replacement, and deriving them for a copy of the data. */
#ifndef SHERD_BASE_PERMISSIONS_H
#define SHERD_BASE_PERMISSIONS_H

#include "base/posix_file.h"

/* The owner, group, mode and POSIX access ACL of a file. A zeroed struct is unset. */
struct permissions {
	bool is_set;
	struct stat status;
	struct buffer acl; /* The value of the extended attribute; empty if there is no ACL. */
};

/* Follows symbolic links. If `path` does not exist, `permissions` becomes unset. */
int permissions_read(struct permissions *permissions, const char *path, struct sherd_error *err);

/*
 * Does nothing if `permissions` is unset. Only root can restore the owner. If the group cannot be
 * restored, the file's group gets no access.
 */
int permissions_apply(const struct permissions *permissions, const struct file *file,
		      struct sherd_error *err);

void permissions_release(struct permissions *permissions);

/* The users, other than its owner, who may read a file. A zeroed struct means all users. */
struct read_access {
	enum { READ_BY_ALL, READ_BY_GROUP, READ_BY_OWNER } scope;
	gid_t group; /* Valid for READ_BY_GROUP. */
};

/*
 * Narrows `access` to the users who can also read the regular file, or search the directory, at
 * `path`. A missing file changes nothing, nor does a pipe or a device, whose mode does not
 * describe its data.
 */
int read_access_intersect(struct read_access *access, const char *path, struct sherd_error *err);

/* Returns the creation mode for `path` that grants no more than `access`. */
mode_t read_access_get_creation_mode(struct read_access access, const char *path);

/* Clears the mode bits by which the existing file at `path` grants more than `access`. */
int read_access_restrict_file(struct read_access access, const char *path, struct sherd_error *err);

#endif
