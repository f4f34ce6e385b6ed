/* Recursive directory removal with nftw(). */
#include "base/remove_directory_tree.h"

#include <ftw.h>
#include <stdio.h>

constexpr int OPEN_DIRECTORIES_MAX = 4;

static int remove_entry(const char *path, const struct stat *, int, struct FTW *)
{
	(void)remove(path);
	return 0;
}

void remove_directory_tree(const char *path)
{
	/* An unreachable Slurm worker may create a file during the first pass. */
	for (int pass = 0; pass < 2; pass++)
		(void)nftw(path, remove_entry, OPEN_DIRECTORIES_MAX,
			   FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}
