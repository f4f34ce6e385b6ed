"""Simulates power failure in a directory: synced data survives, and unsynced data may not."""

import os
from collections.abc import Iterator
from pathlib import Path

Image = frozenset[tuple[str, bytes | None]]  # (path, content); content is None for a directory
Listing = dict[str, int]  # inode numbers by entry name


class CrashSimulator:
    """Tracks the synced state of `root`. Call scan() before each call that may modify it."""

    def __init__(self, root: Path) -> None:
        self.root = root
        # Every file stays open, so that its inode number is never reused.
        self.descriptors: dict[int, int] = {}
        self.listings: dict[int, Listing] = {}
        self.synced_listings: dict[int, Listing] = {}
        self.synced_bytes: dict[int, bytes] = {}
        self.root_inode = self.scan()
        for inode in self.descriptors:
            self.sync(inode)

    def close(self) -> None:
        for descriptor in self.descriptors.values():
            os.close(descriptor)

    def scan(self, path: Path | None = None) -> int:
        path = path or self.root
        inode = path.stat().st_ino
        if inode not in self.descriptors:
            self.descriptors[inode] = os.open(path, os.O_RDONLY)
        if path.is_dir():
            self.listings[inode] = {child.name: self.scan(child) for child in path.iterdir()}
        return inode

    def read_inode(self, inode: int) -> bytes:
        descriptor = self.descriptors[inode]
        return os.pread(descriptor, os.fstat(descriptor).st_size, 0)

    def sync(self, inode: int) -> None:
        if inode in self.listings:
            self.synced_listings[inode] = self.listings[inode]
        elif inode in self.descriptors:
            self.synced_bytes[inode] = self.read_inode(inode)

    def build_image(self, current_directories: set[int], has_current_files: bool) -> Image:
        def walk(path: str, inode: int) -> Iterator[tuple[str, bytes | None]]:
            if inode not in self.listings:
                yield (
                    path,
                    self.read_inode(inode)
                    if has_current_files
                    else self.synced_bytes.get(inode, b""),
                )
                return
            yield path, None
            listings = self.listings if inode in current_directories else self.synced_listings
            for name, child in listings.get(inode, {}).items():
                yield from walk(f"{path}/{name}", child)

        return frozenset(walk(".", self.root_inode))

    def get_crash_images(self) -> set[Image]:
        """Returns the possible images after a crash at this point.

        A kill preserves everything. A power failure loses unsynced file contents, and preserves the
        unsynced entries of no directory, of all directories, or of exactly one.
        """
        all_directories = set(self.listings)
        preserved_sets = [set(), all_directories, *({directory} for directory in all_directories)]
        return {
            self.build_image(all_directories, True),
            *(self.build_image(directories, False) for directories in preserved_sets),
        }


def write_image(image: Image, root: Path) -> None:
    for path, content in sorted(image, key=lambda item: item[0]):
        if content is None:
            (root / path).mkdir(exist_ok=True)
        else:
            (root / path).write_bytes(content)
