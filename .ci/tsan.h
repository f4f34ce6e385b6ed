/*
 * ThreadSanitizer does not see mremap, so when a moved buffer's old address is used again it
 * reports a race with the former owner. Under it, buffers move by calls that it does see.
 */
#include <string.h>
#include <sys/mman.h>

static inline void *grow_by_copying(void *old, size_t old_size, size_t size)
{
	void *data = mmap(nullptr, size, PROT_READ | PROT_WRITE,
			  MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (data != MAP_FAILED) {
		memcpy(data, old, old_size);
		(void)munmap(old, old_size);
	}
	return data;
}

#define mremap(old, old_size, size, flags) grow_by_copying(old, old_size, size)
