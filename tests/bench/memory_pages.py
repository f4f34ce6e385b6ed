"""Puts free memory in the same state before each engine runs.

A virtual machine may return pages to its host after they have been free for a few seconds, and the
next access to them is slow. Without this module, an engine's time would depend on which command ran
before it.
"""

import mmap
import os
import re
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

PHYSICAL_MEMORY_BYTES = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
PAGE_RECLAIM_SECONDS = 20
ALLOCATION_STEP_BYTES = 32 * 2**20


def allocate_resident(size: int) -> mmap.mmap:
    memory = mmap.mmap(-1, size, mmap.MAP_PRIVATE)
    memory.madvise(mmap.MADV_HUGEPAGE)
    memory[:: mmap.PAGESIZE] = bytes(-(-size // mmap.PAGESIZE))
    return memory


def warm_pages(size: int) -> None:
    """Faults in and frees `size` bytes, or at most a quarter of physical memory."""
    if size:
        allocate_resident(min(size, PHYSICAL_MEMORY_BYTES // 4)).close()


def get_available_memory() -> int:
    (kibibytes,) = re.findall(r"MemAvailable: +(\d+)", Path("/proc/meminfo").read_text())
    return int(kibibytes) * 1024


@contextmanager
def limit_available_memory(size: int) -> Iterator[None]:
    """Allocates memory until `size` bytes remain for processes and page cache. Assumes no swap."""
    with ExitStack() as allocations:
        for _ in range(PHYSICAL_MEMORY_BYTES // ALLOCATION_STEP_BYTES):
            if get_available_memory() >= size + ALLOCATION_STEP_BYTES:
                allocations.enter_context(allocate_resident(ALLOCATION_STEP_BYTES))
        yield


def wait_for_page_reclaim() -> None:
    time.sleep(PAGE_RECLAIM_SECONDS)
