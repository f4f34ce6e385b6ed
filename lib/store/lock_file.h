/*
 * The part of the store lock that works between mounts that cannot see each other's locks.
 *
 * A process that has locked the store header creates a file in locks/, named after its lock mode
 * and scope, and then lists the directory. Of two processes that do so concurrently, at least one
 * sees the other's file. One that sees a conflicting file of another scope removes its own and
 * retries after a delay. Local mounts follow the protocol too, because no process knows how the
 * others have mounted the store.
 *
 * A conflicting file of the same scope is stale, or the header lock would not have been granted. A
 * file of another scope cannot be proved stale, so it is never removed: waiting for it times out.
 */
#ifndef SHERD_STORE_LOCK_FILE_H
#define SHERD_STORE_LOCK_FILE_H

#include "store/store.h"

/*
 * The caller must hold the lock on the store header in `mode` or, while the store is being created,
 * the lock on the temporary header.
 */
int lock_file_acquire(struct store *store, enum lock_mode mode, struct sherd_error *err);

/* Updates the lock file's mtime, so that waiters do not time out during a long operation. */
void lock_file_renew(const struct store *store);

void lock_file_release(struct store *store);

#endif
