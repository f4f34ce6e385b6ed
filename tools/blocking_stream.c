/* Implements blocking stdio streams with fopencookie() and poll(). */
#include "blocking_stream.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

static ssize_t write_fully(void *cookie, const char *bytes, size_t size)
{
	int fd = *(const int *)cookie;
	size_t written = 0;

	while (written < size) {
		ssize_t count = write(fd, bytes + written, size - written);

		if (count >= 0)
			written += (size_t)count;
		else if (errno == EAGAIN)
			(void)poll(&(struct pollfd){ fd, POLLOUT, 0 }, 1, -1);
		else if (errno != EINTR)
			break;
	}
	return (ssize_t)written;
}

FILE *open_blocking_stream(const int *fd, int buffering)
{
	FILE *stream =
		fopencookie((void *)fd, "w", (cookie_io_functions_t){ .write = write_fully });

	if (stream)
		(void)setvbuf(stream, nullptr, buffering, 0);
	return stream;
}

bool replace_standard_streams(void)
{
	static const int output_fd = STDOUT_FILENO, error_fd = STDERR_FILENO;
	FILE *output = open_blocking_stream(&output_fd, isatty(output_fd) ? _IOLBF : _IOFBF);
	FILE *errors = open_blocking_stream(&error_fd, _IONBF);

	stdout = output ? output : stdout;
	stderr = errors ? errors : stderr;
	return output && errors;
}
