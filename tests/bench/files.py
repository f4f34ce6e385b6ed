"""Reads, hashes and removes inputs and outputs, each a file or a directory of files."""

import csv
import os
import shutil
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import Literal

# "lines" and "rows" ignore record order. "rows" compares parsed csv values, ignoring quoting.
CompareMode = Literal["bytes", "lines", "rows", "size"]

CHUNK_BYTES = 1 << 18  # small enough that a chunk's lines stay in the processor's cache


@dataclass(frozen=True)
class Digest:
    """The size and hash of an output. Digests are comparable only within one process."""

    size: int
    checksum: int


def list_files(path: Path) -> list[Path]:
    found = sorted(path.rglob("[!._]*")) if path.is_dir() else [path]
    return [file for file in found if not file.is_dir()]


def read_chunks(path: Path) -> Iterator[bytes]:
    """Yields the data under `path` in chunks that end at line boundaries."""
    for file in list_files(path):
        with file.open("rb") as stream:
            while chunk := stream.read(CHUNK_BYTES):
                yield chunk + stream.readline()


def compute_digest(path: Path, compare: CompareMode) -> Digest:
    size = sum(file.stat().st_size for file in list_files(path))
    # A sum of hashes ignores order without a sort.
    match compare:
        case "size":
            return Digest(size, 0)
        case "bytes":
            return Digest(
                size, reduce(lambda crc, chunk: zlib.crc32(chunk, crc), read_chunks(path), 0)
            )
        case "lines":
            # The empty string after a chunk's last newline hashes to 0, so chunking has no effect.
            return Digest(
                size, sum(sum(map(hash, chunk.split(b"\n"))) for chunk in read_chunks(path))
            )
        case "rows":
            with path.open(encoding="latin-1", newline="") as stream:
                hashes = [hash(tuple(row)) for row in csv.reader(stream)]
            return Digest(len(hashes), sum(hashes))


def evict_from_page_cache(file: Path) -> None:
    """Drops the clean pages of `file` from the page cache."""
    with file.open("rb") as stream:
        os.posix_fadvise(stream.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def warm_page_cache(path: Path) -> None:
    """Reads the data under `path` into the page cache."""
    buffer = bytearray(CHUNK_BYTES)
    for file in list_files(path):
        with file.open("rb", buffering=0) as stream:
            while stream.readinto(buffer):
                pass


def remove_path(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
