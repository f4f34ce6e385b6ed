/*
 * Fault injection. Linked into a copy of the program with --wrap, and controlled by variables:
 *
 *	SHERD_FAIL_CALL=N	The Nth file call fails.
 *	SHERD_FAIL_ALLOCATION=N	The Nth allocation fails.
 *	SHERD_STEP_FD=FD	Each file call writes a line to socket FD, then waits for a byte.
 *
 * Each injected failure is logged to standard error, so a test can tell when N exceeds the number
 * of calls.
 */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

static long get_env_number(const char *name)
{
	const char *text = getenv(name);

	return text ? strtol(text, nullptr, 10) : 0;
}

static bool should_inject_failure(atomic_long *count, const char *name, const char *call,
				  int error_number)
{
	if (++*count != get_env_number(name))
		return false;
	(void)fprintf(stderr, "injected: %s\n", call);
	errno = error_number;
	return true;
}

static bool should_fail_file_call(const char *call, int fd)
{
	static atomic_long count;
	int socket = (int)get_env_number("SHERD_STEP_FD");
	char line[64];

	if (socket) {
		int length = snprintf(line, sizeof line, "%s %d\n", call, fd);

		if (send(socket, line, (size_t)length, 0) != length ||
		    recv(socket, line, 1, 0) != 1)
			abort();
	}
	return should_inject_failure(&count, "SHERD_FAIL_CALL", call,
				     strstr(call, "write") ? ENOSPC : EIO);
}

static bool should_fail_allocation(const char *call)
{
	static atomic_long count;

	return should_inject_failure(&count, "SHERD_FAIL_ALLOCATION", call, ENOMEM);
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,bugprone-macro-parentheses)
 */
#define DECLARE(type, name, parameters) \
	type __real_##name parameters; \
	type __wrap_##name parameters

#define FILE_CALL(type, name, fd, parameters, arguments) \
	DECLARE(type, name, parameters); \
	type __wrap_##name parameters \
	{ \
		return should_fail_file_call(#name, fd) ? -1 : __real_##name arguments; \
	}

#define ALLOCATION(name, failed, parameters, arguments) \
	DECLARE(void *, name, parameters); \
	void *__wrap_##name parameters \
	{ \
		return should_fail_allocation(#name) ? (failed) : __real_##name arguments; \
	}

typedef int entry_filter(const struct dirent *);
typedef int entry_comparator(const struct dirent **, const struct dirent **);

FILE_CALL(ssize_t, pread, fd, (int fd, void *to, size_t size, off_t offset), (fd, to, size, offset))
FILE_CALL(ssize_t, pwrite, fd, (int fd, const void *from, size_t size, off_t offset),
	  (fd, from, size, offset))
FILE_CALL(ssize_t, write, fd, (int fd, const void *from, size_t size), (fd, from, size))
FILE_CALL(int, fstat, fd, (int fd, struct stat *status), (fd, status))
FILE_CALL(int, stat, -1, (const char *path, struct stat *status), (path, status))
FILE_CALL(int, unlink, -1, (const char *path), (path))
FILE_CALL(int, mkdir, -1, (const char *path, mode_t mode), (path, mode))
FILE_CALL(int, scandir, -1,
	  (const char *path, struct dirent ***entries, entry_filter *filter,
	   entry_comparator *compare),
	  (path, entries, filter, compare))
ALLOCATION(malloc, nullptr, (size_t size), (size))
ALLOCATION(calloc, nullptr, (size_t count, size_t size), (count, size))
ALLOCATION(realloc, nullptr, (void *old, size_t size), (old, size))
ALLOCATION(mmap, MAP_FAILED,
	   (void *address, size_t size, int access, int flags, int fd, off_t offset),
	   (address, size, access, flags, fd, offset))

DECLARE(void *, mremap, (void *old, size_t old_size, size_t size, int flags, ...));

void *__wrap_mremap(void *old, size_t old_size, size_t size, int flags, ...)
{
	return should_fail_allocation("mremap") ? MAP_FAILED
						: __real_mremap(old, old_size, size, flags);
}

DECLARE(int, open, (const char *path, int flags, ...));

int __wrap_open(const char *path, int flags, ...)
{
	va_list args;
	mode_t mode;

	va_start(args, flags);
	mode = va_arg(args, mode_t);
	va_end(args);
	return should_fail_file_call("open", -1) ? -1 : __real_open(path, flags, mode);
}

DECLARE(int, rename, (const char *from, const char *to));

/* The second failure point simulates an NFS rename that succeeds but whose reply is lost. */
int __wrap_rename(const char *from, const char *to)
{
	if (should_fail_file_call("rename", -1) || __real_rename(from, to))
		return -1;
	return should_fail_file_call("rename-reply", -1) ? -1 : 0;
}

DECLARE(int, fsync, (int fd));

/* Skips the real fsync, which is slow: crash_simulator.py tracks which data is synced. */
int __wrap_fsync(int fd)
{
	return should_fail_file_call("fsync", fd) ? -1 : 0;
}

DECLARE(int, close, (int fd));

/* As on Linux, the descriptor is closed even when close() reports an error. */
int __wrap_close(int fd)
{
	int saved_errno = errno;
	bool fails = should_fail_file_call("close", fd);
	int result = __real_close(fd);

	errno = fails ? EIO : saved_errno;
	return fails ? -1 : result;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,bugprone-macro-parentheses) */
