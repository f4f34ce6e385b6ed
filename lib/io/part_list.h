/* The lists of part files that sherd keeps in an output directory, such as _SUCCESS. */
#ifndef SHERD_IO_PART_LIST_H
#define SHERD_IO_PART_LIST_H

#include "base/posix_file.h"

#define SUCCESS_LIST "_SUCCESS"
#define INCOMPLETE_LIST "_INCOMPLETE"

/* `name` is relative to the output directory. A negative result ends the iteration. */
typedef int part_visitor_fn(void *state, const char *name, struct sherd_error *err);

/* Visits each part that the list names. A missing list is empty. */
int part_list_for_each(const char *list_path, part_visitor_fn *visit, void *state,
		       struct sherd_error *err);

/* If the directory's _SUCCESS lists parts, fails unless they are exactly its input files. */
int part_list_check_complete(const char *directory, struct sherd_error *err);

/* Fails if the directory has a data file that sherd did not write, and so must not remove. */
int part_list_check_replaceable(const char *directory, struct sherd_error *err);

#endif
