/* POSIX file system calls, with retries on EINTR and error messages. */
#include "base/posix_file.h"

#include <dirent.h>
#include <libgen.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/sendfile.h>
#include <unistd.h>

int fs_format_path(char path[PATH_MAX], struct sherd_error *err, const char *format, ...)
{
	va_list args;
	int length;

	va_start(args, format);
	length = vsnprintf(path, PATH_MAX, format, args);
	va_end(args);
	if (length < 0 || length >= PATH_MAX)
		return fail(err, "%.200s...: path too long: the maximum is %d bytes", path,
			    PATH_MAX - 1);
	return 0;
}

void fs_get_parent(char parent[PATH_MAX], const char *path)
{
	char copy[PATH_MAX];

	(void)snprintf(copy, sizeof copy, "%s", path);
	(void)snprintf(parent, PATH_MAX, "%s", dirname(copy));
}

static int init_file(struct file *file, int fd, const char *name, struct sherd_error *err)
{
	*file = (struct file){ .fd = fd, .is_open = fd >= 0, .name = name };
	return file->is_open ? 0 : fail_errno(err, "%s", name);
}

int fs_open(struct file *file, const char *path, int flags, struct sherd_error *err)
{
	return fs_open_with_mode(file, path, flags, DEFFILEMODE, err);
}

int fs_open_with_mode(struct file *file, const char *path, int flags, mode_t mode,
		      struct sherd_error *err)
{
	return init_file(file, open(path, flags | O_CLOEXEC, mode), path, err);
}

int fs_duplicate(struct file *file, int fd, const char *name, struct sherd_error *err)
{
	return init_file(file, fcntl(fd, F_DUPFD_CLOEXEC, 3), name, err);
}

int fs_open_spill(struct file *file, const char *directory, struct sherd_error *err)
{
	char path[PATH_MAX];
	int fd = open(directory, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);

	/* Network file systems do not support O_TMPFILE. */
	if (fd < 0 && errno == EOPNOTSUPP) {
		TRY(fs_format_path(path, err, "%s/.sherd-spill-XXXXXX", directory));
		fd = mkostemp(path, O_CLOEXEC);
		if (fd >= 0)
			(void)unlink(path);
	}
	*file = (struct file){ .fd = fd, .is_open = fd >= 0, .name = directory };
	if (fd < 0)
		return fail_errno(err,
				  "cannot spill to %s (use --tmp DIR to choose another directory)",
				  directory);
	return 0;
}

int fs_open_in_memory(struct file *file, char path[PATH_MAX], struct sherd_error *err)
{
	TRY(init_file(file, memfd_create("sherd", MFD_CLOEXEC), "in-memory file", err));
	return fs_format_path(path, err, "/proc/self/fd/%d", file->fd);
}

void fs_close(struct file *file)
{
	if (file->is_open)
		(void)close(file->fd);
	file->is_open = false;
}

int fs_close_preserving_errno(struct file *file, int status)
{
	int saved_errno = errno;

	fs_close(file);
	errno = saved_errno;
	return status;
}

int fs_close_written(struct file *file, struct sherd_error *err)
{
	file->is_open = false;
	return close(file->fd) ? fail_errno(err, "cannot write %s", file->name) : 0;
}

int fs_read(const struct file *file, void *to, size_t size, uint64_t offset, size_t *bytes_read,
	    struct sherd_error *err)
{
	for (*bytes_read = 0; *bytes_read < size;) {
		ssize_t count = pread(file->fd, (char *)to + *bytes_read, size - *bytes_read,
				      (off_t)(offset + *bytes_read));

		if (count == 0)
			break;
		if (count > 0)
			*bytes_read += (size_t)count;
		else if (errno != EINTR)
			return fail_errno(err, "cannot read %s", file->name);
	}
	return 0;
}

int fs_read_exactly(const struct file *file, void *to, size_t size, uint64_t offset,
		    struct sherd_error *err)
{
	size_t bytes_read;

	TRY(fs_read(file, to, size, offset, &bytes_read, err));
	return bytes_read == size ? 0 : fail(err, "%s changed while it was read", file->name);
}

/* NFS revalidates attributes on each open(), unless mounted with nocto. FUSE does not. */
static void revalidate_attributes(int fd, const char *path)
{
	struct statx unused;

	(void)statx(fd, path, AT_EMPTY_PATH | AT_STATX_FORCE_SYNC, STATX_BASIC_STATS, &unused);
}

void fs_revalidate_directory(const char *path)
{
	revalidate_attributes(AT_FDCWD, path);
}

static int open_revalidated(struct file *file, const char *path, struct stat *status,
			    struct sherd_error *err)
{
	TRY(fs_open(file, path, O_RDONLY, err));
	revalidate_attributes(file->fd, "");
	return fs_stat(file, status, err);
}

int fs_read_file(const char *path, struct buffer *to, struct sherd_error *err)
{
	struct file file;
	struct stat status;
	int rc = open_revalidated(&file, path, &status, err);

	to->size = 0;
	if (rc == 0)
		rc = buffer_reserve(to, (size_t)status.st_size, err);
	if (rc == 0)
		rc = fs_read(&file, to->data, (size_t)status.st_size, 0, &to->size, err);
	return fs_close_preserving_errno(&file, rc);
}

int fs_write(const struct file *file, const void *from, size_t size, uint64_t offset,
	     struct sherd_error *err)
{
	for (size_t bytes_written = 0; bytes_written < size;) {
		const char *next = (const char *)from + bytes_written;
		ssize_t count = offset == OFFSET_CURRENT
					? write(file->fd, next, size - bytes_written)
					: pwrite(file->fd, next, size - bytes_written,
						 (off_t)(offset + bytes_written));

		if (count >= 0) {
			bytes_written += (size_t)count;
		} else if (errno == EAGAIN) {
			(void)poll(&(struct pollfd){ file->fd, POLLOUT, 0 }, 1, -1);
		} else if (errno == EPIPE) {
			error_set_message(err, errno, "cannot write %s", file->name);
			return SHERD_CLOSED;
		} else if (errno != EINTR) {
			return fail_errno(err, "cannot write %s", file->name);
		}
	}
	return 0;
}

static int copy_content(const struct file *target, const struct file *source,
			struct sherd_error *err)
{
	struct stat status;

	TRY(fs_stat(source, &status, err));
	/* Allocating first reports a full disk while the old content is still intact. */
	if (fallocate(target->fd, FALLOC_FL_KEEP_SIZE, 0, status.st_size) && fs_is_no_space_error())
		return fail_errno(err, "cannot write %s", target->name);
	for (ssize_t count; (count = sendfile(target->fd, source->fd, nullptr, 64 * MIB));)
		if (count < 0 && errno != EINTR)
			return fail_errno(err, "cannot write %s", target->name);
	if (ftruncate(target->fd, status.st_size))
		return fail_errno(err, "cannot write %s", target->name);
	return fs_sync(target, err);
}

int fs_overwrite_in_place(const char *path, const char *source_path, struct sherd_error *err)
{
	struct file source, target;
	int rc;

	TRY(fs_open(&source, source_path, O_RDONLY, err));
	rc = fs_open(&target, path, O_WRONLY, err);
	if (rc == 0)
		rc = copy_content(&target, &source, err);
	fs_close(&target);
	fs_close(&source);
	return rc;
}

void fs_enlarge_pipe(const struct file *file)
{
	(void)fcntl(file->fd, F_SETPIPE_SZ, (int)MIB);
}

void fs_start_sync(const struct file *file, uint64_t offset, size_t size)
{
	(void)sync_file_range(file->fd, (off_t)offset, (off_t)size, SYNC_FILE_RANGE_WRITE);
}

int fs_sync(const struct file *file, struct sherd_error *err)
{
	return fsync(file->fd) ? fail_errno(err, "cannot write %s", file->name) : 0;
}

int fs_sync_file_system(const struct file *file, struct sherd_error *err)
{
	return syncfs(file->fd) ? fail_errno(err, "cannot write %s", file->name) : 0;
}

int fs_sync_path(const char *path, struct sherd_error *err)
{
	struct file file;

	TRY(fs_open(&file, path, O_RDONLY, err));
	return fs_close_preserving_errno(&file, fs_sync(&file, err));
}

int fs_stat(const struct file *file, struct stat *status, struct sherd_error *err)
{
	return fstat(file->fd, status) ? fail_errno(err, "%s", file->name) : 0;
}

int fs_stat_path(const char *path, struct stat *status, struct sherd_error *err)
{
	return stat(path, status) ? fail_errno(err, "%s", path) : 0;
}

int fs_check_writable(const char *path, struct sherd_error *err)
{
	return access(path, W_OK) ? fail_errno(err, "%s", path) : 0;
}

bool fs_is_read_denied(const char *path)
{
	return faccessat(AT_FDCWD, path, R_OK, AT_EACCESS) && errno == EACCES;
}

constexpr int LINKS_MAX = 40;

int fs_follow_links(char target[PATH_MAX], const char *path, struct sherd_error *err)
{
	char link[PATH_MAX], parent[PATH_MAX];
	ssize_t length;

	TRY(fs_format_path(target, err, "%s", path));
	for (int i = 0; i < LINKS_MAX && (length = readlink(target, link, sizeof link - 1)) > 0;
	     i++) {
		link[length] = '\0';
		fs_get_parent(parent, target);
		TRY(link[0] == '/' ? fs_format_path(target, err, "%s", link)
				   : fs_format_path(target, err, "%s/%s", parent, link));
	}
	return 0;
}

int fs_exists(const char *path, struct stat *status, struct sherd_error *err)
{
	if (stat(path, status) == 0)
		return 1;
	return errno == ENOENT ? 0 : fail_errno(err, "%s", path);
}

int fs_exists_in(const char *directory, const char *name, struct sherd_error *err)
{
	char path[PATH_MAX];
	struct stat status;

	TRY(fs_format_path(path, err, "%s/%s", directory, name));
	return fs_exists(path, &status, err);
}

int fs_exists_uncached(const char *path, struct stat *status, struct sherd_error *err)
{
	struct file file;
	int rc = fs_close_preserving_errno(&file, open_revalidated(&file, path, status, err));

	return rc < 0 && fs_is_not_found_error() ? 0 : rc < 0 ? rc : 1;
}

static bool is_same_inode(const char *a, const char *b, mode_t type)
{
	struct stat x, y;

	return !stat(a, &x) && !stat(b, &y) && (x.st_mode & S_IFMT) == type &&
	       x.st_dev == y.st_dev && x.st_ino == y.st_ino;
}

static const char *get_basename(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

bool fs_is_same_file(const char *a, const char *b)
{
	char parents[2][PATH_MAX];

	if (access(a, F_OK) == 0)
		return is_same_inode(a, b, S_IFREG);
	fs_get_parent(parents[0], a);
	fs_get_parent(parents[1], b);
	return !strcmp(get_basename(a), get_basename(b)) &&
	       fs_is_same_directory(parents[0], parents[1]);
}

bool fs_is_same_directory(const char *a, const char *b)
{
	return is_same_inode(a, b, S_IFDIR);
}

static int create_directories(const char *path, size_t base_length, bool durable,
			      struct sherd_error *err)
{
	char parent[PATH_MAX];
	int result = mkdir(path, 0777);

	fs_get_parent(parent, path);
	if (result && errno == ENOENT && strcmp(parent, path) != 0 &&
	    strlen(parent) > base_length) {
		TRY(create_directories(parent, base_length, durable, err));
		result = mkdir(path, 0777);
	}
	if (result && errno != EEXIST)
		return fail_errno(err, "cannot create directory %s", path);
	return durable ? fs_sync_path(parent, err) : 0;
}

int fs_create_directories(const char *path, bool durable, struct sherd_error *err)
{
	return create_directories(path, 0, durable, err);
}

int fs_create_subdirectories(const char *path, size_t base_length, struct sherd_error *err)
{
	return create_directories(path, base_length, false, err);
}

int fs_create_directory(const char *path, mode_t mode, struct sherd_error *err)
{
	if (mkdir(path, mode) == 0)
		return 1;
	return errno == EEXIST ? 0 : fail_errno(err, "cannot create directory %s", path);
}

int fs_create_private_directory(const char *path, struct sherd_error *err)
{
	struct stat status;

	TRY(fs_create_directory(path, S_IRWXU, err));
	if (lstat(path, &status))
		return fail_errno(err, "cannot create directory %s", path);
	if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid() || status.st_mode & 077)
		return fail(err, "%s must be a directory that only the current user can access",
			    path);
	return 0;
}

int fs_rename(const char *from, const char *to, struct sherd_error *err)
{
	return rename(from, to) ? fail_errno(err, "cannot rename a file to %s", to) : 0;
}

int fs_remove(const char *path, struct sherd_error *err)
{
	return unlink(path) && errno != ENOENT ? fail_errno(err, "cannot remove %s", path) : 0;
}

int fs_remove_directory(const char *path, struct sherd_error *err)
{
	return rmdir(path) && errno != ENOENT ? fail_errno(err, "cannot remove %s", path) : 0;
}

int fs_link(const struct file *file, const char *path, struct sherd_error *err)
{
	char fd_path[32];

	(void)snprintf(fd_path, sizeof fd_path, "/proc/self/fd/%d", file->fd);
	if (linkat(AT_FDCWD, fd_path, AT_FDCWD, path, AT_SYMLINK_FOLLOW) &&
	    (errno != ENOENT || linkat(file->fd, "", AT_FDCWD, path, AT_EMPTY_PATH)))
		return fail_errno(err, "cannot write %s", file->name);
	return 0;
}

int fs_truncate(const struct file *file, struct sherd_error *err)
{
	return ftruncate(file->fd, 0) ? fail_errno(err, "cannot write %s", file->name) : 0;
}

void fs_touch(const char *path)
{
	(void)utimensat(AT_FDCWD, path, nullptr, 0);
}

static int is_not_dot_entry(const struct dirent *entry)
{
	return strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
}

static int compare_entry_names(const struct dirent **a, const struct dirent **b)
{
	return strcmp((*a)->d_name, (*b)->d_name);
}

int fs_list_directory(const char *path, int (*visit)(void *state, const char *name), void *state,
		      struct sherd_error *err)
{
	struct dirent **entries;
	int count = scandir(path, &entries, is_not_dot_entry, compare_entry_names);
	int rc = 0;

	if (count < 0)
		return fail_errno(err, "%s", path);
	for (int i = 0; i < count; i++) {
		if (rc >= 0)
			rc = visit(state, entries[i]->d_name);
		free(entries[i]);
	}
	free(entries);
	return MIN(rc, 0);
}

int fs_lock(const struct file *file, enum lock_mode mode, struct sherd_error *err)
{
	/* OFD locks belong to the open file description, so they also exclude other threads. */
	struct flock lock = { .l_type = mode == LOCK_SHARED || mode == LOCK_SHARED_NONBLOCKING
						? F_RDLCK
						: F_WRLCK };
	bool is_nonblocking = mode == LOCK_SHARED_NONBLOCKING || mode == LOCK_EXCLUSIVE_NONBLOCKING;

	while (fcntl(file->fd, is_nonblocking ? F_OFD_SETLK : F_OFD_SETLKW, &lock)) {
		if (is_nonblocking && (errno == EAGAIN || errno == EACCES))
			return 0;
		if (errno == ENOSYS || errno == ENOLCK)
			return fail_errno(err,
					  "cannot lock %s (Lustre needs the mount option flock, "
					  "and NFS its lock service)",
					  file->name);
		if (errno != EINTR)
			return fail_errno(err, "cannot lock %s", file->name);
	}
	return 1;
}

int fs_get_random_bytes(void *to, size_t size, struct sherd_error *err)
{
	return getentropy(to, size) ? fail_errno(err, "cannot generate random bytes") : 0;
}
