/* The private, local directory that holds the catalogue of a store on a shared file system. */
#ifndef SHERD_STORE_CATALOG_CACHE_H
#define SHERD_STORE_CATALOG_CACHE_H

#include "store/store.h"

/*
 * Creates the directory if necessary and locks it until `lock` is closed, because copies of a store
 * have the same id and share it. The caller must hold the store lock.
 */
int catalog_cache_open(const struct store *store, char directory[PATH_MAX], struct file *lock,
		       struct sherd_error *err);

#endif
