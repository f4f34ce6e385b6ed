"""An input that changes during a job fails it, unless it was only appended to."""

import gzip
import os
import unittest
from pathlib import Path

from harness import CliTestCase, join_lines

# Larger than a pipe and the read-ahead of one thread, so the job blocks before its end.
OLD = join_lines(f"old {i:060}" for i in range(100_000)).encode()
NEW = OLD.replace(b"old", b"new")


def replace_file(path, data):
    Path("replacement").write_bytes(data)
    Path("replacement").replace(path)


def rewrite_file(path, data):
    with path.open("r+b") as file:
        file.write(data)


def rewrite_keeping_mtime(path, data):
    status = path.stat()
    rewrite_file(path, data)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


class InputChanges(CliTestCase):
    def run_with_change(self, command, old, change, new, status):
        """Applies `change` to the file "input" while the job is blocked on its output."""
        Path("input").write_bytes(old)
        with self.start_process(command) as child:
            first_byte = child.stdout.read(1)
            change(Path("input"), new)
            result = self.wait_for_exit(child, status=status)
        return result.stderr if status else first_byte + result.stdout.encode()

    def test_changes_fail_the_job(self):
        for encode in (bytes, lambda data: gzip.compress(data, 0)):
            old, new, larger = encode(OLD), encode(NEW), encode(NEW + b"more\n")
            for change, data in (
                (replace_file, larger),
                (replace_file, new),
                (rewrite_file, larger),
                (rewrite_file, new),
                (rewrite_keeping_mtime, new),
                (Path.write_bytes, old[:-1000]),
            ):
                for command in ("cat input -j 1", "cat input -j 2", "head input -n 90000 -j 1"):
                    with self.subTest(command, change=change.__name__, size=len(data)):
                        message = self.run_with_change(command, old, change, data, 1)
                        self.assert_contains(message, "input changed while it was read")

    def test_change_before_the_file_is_opened(self):
        Path("first").write_bytes(OLD)
        for old in (b"", b"old\n", gzip.compress(b"old\n")):
            message = self.run_with_change("cat first input -j 1", old, replace_file, NEW, 1)
            self.assert_contains(message, "input changed while it was read")

    def test_change_between_two_passes(self):
        message = self.run_with_change("split input -n 3 -j 1", OLD, rewrite_file, NEW + b"x\n", 1)
        self.assert_contains(message, "input changed while it was read")

    def test_change_of_keys_that_distinct_reads_again(self):
        old = join_lines(f"old {i:0300}" for i in range(20_000)).encode() * 2
        new = old.replace(b"old", b"new") + b"more\n"
        message = self.run_with_change("distinct input -j 1", old, rewrite_file, new, 1)
        self.assert_contains(message, "input changed while it was read")

    def test_appended_records_are_not_read(self):
        for encode in (bytes, lambda data: gzip.compress(data, 0)):
            old = encode(OLD)
            for command in ("cat input -j 1", "cat input -j 2", "split input -n 3"):

                def append_bytes(path, data):
                    with path.open("ab") as file:
                        file.write(data)

                self.assert_equal(
                    self.run_with_change(command, old, append_bytes, encode(b"new\n"), 0), OLD
                )

    def test_metadata_changes_are_ignored(self):
        for change, argument in ((Path.chmod, 0o600), (Path.rename, "rotated")):
            self.assert_equal(self.run_with_change("cat input -j 1", OLD, change, argument, 0), OLD)


if __name__ == "__main__":
    unittest.main()
