/* Reads part lists, and compares them with the files of a directory. */
#include "io/part_list.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/hash.h"
#include "io/codec.h"
#include "io/content.h"
#include "io/file_extension.h"

#define PART_PREFIX "part-"

/* Compares the files below a directory with its lists. */
struct comparison {
	const char *root;
	struct buffer listed_hashes; /* The uint64_t checksum of each listed name. */
	bool is_overwrite;
	/* The directory being scanned: relative to root, and empty or ending in "/". */
	const char *subdirectory;
	struct sherd_error *err;
};

/* A list may have been edited, so only names of the form that sherd writes are acted on. */
static bool is_part_name(const char *name)
{
	for (const char *slash; (slash = strchr(name, '/')); name = slash + 1)
		if (!memchr(name, '=', (size_t)(slash - name)))
			return false;
	return slice_starts_with(slice_from_string(name), slice_from_string(PART_PREFIX));
}

int part_list_for_each(const char *list_path, part_visitor_fn *visit, void *state,
		       struct sherd_error *err)
{
	char name[PATH_MAX];
	FILE *list = fopen(list_path, "re");
	int rc = 0;

	if (!list)
		return errno == ENOENT ? 0 : fail_errno(err, "%s", list_path);
	while (rc == 0 && fgets(name, sizeof name, list)) {
		name[strcspn(name, "\n")] = '\0';
		rc = is_part_name(name) ? visit(state, name, err) : 0;
	}
	if (rc == 0 && ferror(list))
		rc = fail_errno(err, "cannot read %s", list_path);
	(void)fclose(list);
	return rc;
}

static uint64_t hash_name(const char *name)
{
	return checksum(name, strlen(name), 0);
}

static int add_listed_name(void *state, const char *name, struct sherd_error *err)
{
	struct comparison *self = state;
	uint64_t hash = hash_name(name);
	int exists = self->is_overwrite ? 1 : fs_exists_in(self->root, name, err);

	TRY(exists);
	if (!exists)
		return fail(err,
			    "directory %s is incomplete: %s is missing, but " SUCCESS_LIST
			    " lists it (remove " SUCCESS_LIST " to read the remaining files)",
			    self->root, name);
	return buffer_append(&self->listed_hashes, &hash, sizeof hash, err);
}

static int load_list(struct comparison *self, const char *list_name)
{
	char path[PATH_MAX];

	TRY(fs_format_path(path, self->err, "%s/%s", self->root, list_name));
	return part_list_for_each(path, add_listed_name, self, self->err);
}

/* Whether the name suggests records, and not a file such as README.md. */
static bool is_data_file_name(const char *file_name)
{
	struct slice name = slice_from_string(file_name);

	return slice_starts_with(name, slice_from_string(PART_PREFIX)) || codec_from_path(&name) ||
	       format_from_path(name) != NO_FORMAT || has_extension(name, ".json") ||
	       has_binary_extension(name);
}

static int check_entry(void *state, const char *entry_name)
{
	const struct comparison *self = state;
	struct comparison child = *self;
	char name[PATH_MAX], path[PATH_MAX];
	struct stat status;
	int exists;

	/* The same names are skipped when the directory is read. */
	if ((entry_name[0] == '.' || entry_name[0] == '_') && !strchr(entry_name, '='))
		return 0;
	TRY(fs_format_path(name, self->err, "%s%s", self->subdirectory, entry_name));
	if (bsearch(&(uint64_t){ hash_name(name) }, self->listed_hashes.data,
		    BUFFER_COUNT(&self->listed_hashes, uint64_t), sizeof(uint64_t), compare_u64))
		return 0;
	TRY(fs_format_path(path, self->err, "%s/%s", self->root, name));
	exists = fs_exists(path, &status, self->err);
	TRY(exists);
	if (exists && S_ISDIR(status.st_mode) && !(self->is_overwrite && is_part_name(name))) {
		/* A name=value directory that another job added is checked by its own list. */
		if (!self->is_overwrite && strchr(entry_name, '=') &&
		    (exists = fs_exists_in(path, SUCCESS_LIST, self->err)))
			return MIN(exists, 0);
		TRY(fs_format_path(name, self->err, "%s%s/", self->subdirectory, entry_name));
		child.subdirectory = name;
		return fs_list_directory(path, check_entry, &child, self->err);
	}
	if (!self->is_overwrite)
		return fail(self->err,
			    "directory %s contains %s, which its " SUCCESS_LIST " does not list "
			    "(move that file, or remove " SUCCESS_LIST " to read every file)",
			    self->root, name);
	if (is_data_file_name(entry_name) || strchr(self->subdirectory, '='))
		return fail(self->err,
			    "cannot overwrite %s: sherd did not write %s, which would be read "
			    "together with the new parts (move or remove it)",
			    self->root, name);
	return 0;
}

static int check_directory(struct comparison *self)
{
	TRY(buffer_reserve(&self->listed_hashes, 0, self->err));
	TRY(load_list(self, SUCCESS_LIST));
	if (self->is_overwrite)
		TRY(load_list(self, INCOMPLETE_LIST));
	else if (!self->listed_hashes.size)
		return 0; /* Spark's _SUCCESS is empty. */
	qsort(self->listed_hashes.data, BUFFER_COUNT(&self->listed_hashes, uint64_t),
	      sizeof(uint64_t), compare_u64);
	return fs_list_directory(self->root, check_entry, self, self->err);
}

static int compare_with_lists(const char *directory, bool is_overwrite, struct sherd_error *err)
{
	struct comparison self = {
		.root = directory, .is_overwrite = is_overwrite, .subdirectory = "", .err = err
	};
	int rc = check_directory(&self);

	buffer_release(&self.listed_hashes);
	return rc;
}

int part_list_check_complete(const char *directory, struct sherd_error *err)
{
	return compare_with_lists(directory, false, err);
}

int part_list_check_replaceable(const char *directory, struct sherd_error *err)
{
	return compare_with_lists(directory, true, err);
}
