"""Generates the input files, and caches most of them for later runs."""

import gzip
import hashlib
import re
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from engines import CORE_COUNT
from files import remove_path
from measure import Tools, run_untimed

GZIP_LEVEL = 6  # gzip's default
UNITS = {"": 1, "K": 1 << 10, "M": 1 << 20, "G": 1 << 30, "T": 1 << 40}
SIZE = re.compile(r"([1-9][0-9]*)([KMGT]?)")
EVENTS = "events.tsv"  # the source of every input that is not generated or real
DATASETS = "datasets"  # a store that holds the events as @events and @by-user


def split_size(size: str) -> tuple[int, str]:
    match = SIZE.fullmatch(size)
    assert match
    return int(match[1]), match[2]


def split_into_chunks(source: Path, count: int) -> Iterator[bytes]:
    """Yields the file as `count` chunks of about equal size that end at line boundaries."""
    size = source.stat().st_size
    with source.open("rb") as input_file:
        for index in range(count):
            end = size * (index + 1) // count
            yield input_file.read(max(end - input_file.tell(), 0)) + input_file.readline()


def compress_single_file(source: Path, target: Path, _: Tools) -> None:
    """Writes a single gzip member, which cannot be decompressed in parallel."""
    with (
        source.open("rb") as input_file,
        gzip.GzipFile(target, "wb", GZIP_LEVEL, mtime=0) as compressed,
    ):
        shutil.copyfileobj(input_file, compressed, 1 << 20)


def compress_parts(source: Path, target: Path, _: Tools) -> None:
    target.mkdir()
    for number, text in enumerate(split_into_chunks(source, 100)):
        compressed = gzip.compress(text, GZIP_LEVEL, mtime=0)
        (target / f"part-{number:03}.tsv.gz").write_bytes(compressed)


def split_into_files(source: Path, target: Path, _: Tools) -> None:
    target.mkdir()
    for number, text in enumerate(split_into_chunks(source, 10_000)):
        (target / f"part-{number:05}.tsv").write_bytes(text)


def build_store(source: Path, target: Path, tools: Tools) -> None:
    store_option = f"--store {target.name}"
    run_untimed(
        f"sherd ingest {source.name} -o @events {store_option} && "
        f"sherd repartition @events -k 2 -o @by-user {store_option}",
        tools,
        source.parent,
    )


DERIVED: dict[str, Callable[[Path, Path, Tools], None]] = {
    "events.tsv.gz": compress_single_file,
    "events-gz": compress_parts,
    "events-files": split_into_files,
    DATASETS: build_store,
}


def repeat_records(source: Path, target: Path, size: str) -> None:
    """Writes the header once, and repeats the records of `source` up to about `size` bytes."""
    number, unit = split_size(size)
    with source.open("rb") as original, target.open("wb") as out:
        if source.suffix == ".csv":
            out.write(original.readline())
        records = original.read()
        records += b"" if records.endswith(b"\n") else b"\n"
        for _ in range(max(number * UNITS[unit] // len(records), 1)):
            out.write(records)


@dataclass
class Inputs:
    """Manages one directory of inputs for each size.

    An input is temporary if it is very large, repeats a real file, or was written by this build of
    sherd. A temporary input is deleted as soon as a row does not need it.
    """

    root: Path
    generator: Path
    tools: Tools
    real: dict[str, Path]  # The source file of each input that repeats real data.
    temporary_paths: set[Path] = field(default_factory=set)

    def prepare(self, names: Iterable[str], size: str, *, is_temporary: bool = False) -> Path:
        """Creates any missing inputs among `names`, and returns their directory."""
        directory = self.root / f"data-{size}"
        directory.mkdir(parents=True, exist_ok=True)
        derived = DERIVED.keys() & names
        base_inputs = set(names) - derived | ({EVENTS} if derived else set())
        self.discard(
            {path for path in self.temporary_paths if path.name not in base_inputs | derived}
        )
        with ThreadPoolExecutor(CORE_COUNT) as pool:
            for batch in (base_inputs, derived):
                list(
                    pool.map(
                        lambda name: self.ensure_input(directory / name, size, is_temporary), batch
                    )
                )
        return directory

    def discard(self, paths: set[Path]) -> None:
        for path in list(paths):
            remove_path(path)
            self.temporary_paths.discard(path)

    def compute_fingerprint(self, name: str) -> str:
        """Hashes a sample of the generator's output, so that a rebuild alone keeps the cache."""
        kind = EVENTS if name in DERIVED else name
        return hashlib.sha256(subprocess.check_output([self.generator, kind, "64K"])).hexdigest()

    def ensure_input(self, target: Path, size: str, is_temporary: bool) -> None:
        # The stamp file is written last, so an interrupted run leaves no valid cache entry.
        stamp = target.with_name(f".{target.name}.made")
        fingerprint = (
            None if target.name in (DATASETS, *self.real) else self.compute_fingerprint(target.name)
        )
        is_cached = target.exists() and stamp.exists() and stamp.read_text() == fingerprint
        if is_cached or target in self.temporary_paths:
            return
        sys.stderr.write(f"generating {target}\n")
        remove_path(stamp)
        remove_path(target)
        if is_temporary or not fingerprint:
            self.temporary_paths.add(target)
        try:
            self.create_input(target, size)
        except BaseException:
            self.discard({target})
            raise
        if fingerprint and not is_temporary:
            stamp.write_text(fingerprint)

    def create_input(self, target: Path, size: str) -> None:
        if target.name in DERIVED:
            DERIVED[target.name](target.with_name(EVENTS), target, self.tools)
        elif target.name in self.real:
            repeat_records(self.real[target.name], target, size)
        else:
            with target.open("wb") as out:
                subprocess.run([self.generator, target.name, size], stdout=out, check=True)
