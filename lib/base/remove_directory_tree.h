/* Recursive removal of sherd's temporary directories. */
#ifndef SHERD_BASE_REMOVE_DIRECTORY_TREE_H
#define SHERD_BASE_REMOVE_DIRECTORY_TREE_H

/* Removes `path` recursively and ignores errors. Does not follow symbolic links or cross mounts. */
void remove_directory_tree(const char *path);

#endif
