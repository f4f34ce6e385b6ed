"""Inputs that are not text are rejected, and directory entries that are not data are not read."""

import bz2
import gzip
import io
import lzma
import os
import socket
import subprocess
import tarfile
import unittest
import zipfile
from pathlib import Path
from random import Random

from harness import CliTestCase, ExpectedError, decode, join_lines, write_file

RECORDS = join_lines(range(1000)).encode()
EXTENSIONS = {"gzip": "gz", "zstd": "zst", "lz4": "lz4"}


def compress_bytes(codec, data):
    return subprocess.check_output([codec, "-c"], input=data)


def make_tar(tar_format):
    output = io.BytesIO()
    with tarfile.open(fileobj=output, mode="w", format=tar_format) as archive:
        member = tarfile.TarInfo("a.txt")
        member.size = len(RECORDS)
        archive.addfile(member, io.BytesIO(RECORDS))
    return output.getvalue()


def make_zip(*names):
    output = io.BytesIO()
    with zipfile.ZipFile(output, "w") as archive:
        for name in names:
            archive.writestr(name, RECORDS)
    return output.getvalue()


def make_skippable_frame(index, size):
    return (0x184D2A50 + index).to_bytes(4, "little") + size.to_bytes(4, "little") + b"x" * size


class InputContent(CliTestCase):
    def check_file_and_pipe(self, data, expected, options=""):
        Path("input").write_bytes(data)
        self.assert_outcome(f"count input {options}", expected)
        self.assert_outcome(f"count {options}", expected, stdin=decode(data))

    def test_binary_formats_are_rejected_at_each_level(self):
        rng = Random(1)
        for data, message in (
            (make_tar(tarfile.GNU_FORMAT), "tar archive"),
            (make_tar(tarfile.PAX_FORMAT), "tar archive"),
            (make_zip("a.txt"), "zip archive"),
            (make_zip(), "zip archive"),
            (bz2.compress(RECORDS), "bzip2"),
            (lzma.compress(RECORDS), "xz"),
            (b"PAR1\x15\x04" + RECORDS, "Parquet"),
            (rng.randbytes(300), "binary data"),
            (bytes(10240), "binary data"),
        ):
            with self.subTest(message):
                self.check_file_and_pipe(data, ExpectedError(1, message))
                self.check_file_and_pipe(data, ExpectedError(1, message), "--encoding ISO-8859-1")
                for codec in EXTENSIONS:
                    self.check_file_and_pipe(compress_bytes(codec, data), ExpectedError(1, message))

    def test_nested_compression(self):
        for inner in EXTENSIONS:
            for outer in EXTENSIONS:
                data = compress_bytes(outer, compress_bytes(inner, RECORDS))
                self.check_file_and_pipe(data, ExpectedError(1, "nested compression", inner))

    def test_each_byte_of_the_magic_number_damaged(self):
        for codec in EXTENSIONS:
            for index in range(3 if codec == "gzip" else 4):
                with self.subTest(codec, index=index):
                    data = bytearray(compress_bytes(codec, b"a\nb\n"))
                    data[index] = ord("X")
                    self.check_file_and_pipe(bytes(data), ExpectedError(1, f"{codec} magic number"))

    def test_binary_records_are_read_on_request(self):
        data = Random(2).randbytes(9999) + b"\0"
        for content in (data, gzip.compress(data)):
            self.check_file_and_pipe(content, "100\n", "--record-size 100")
            self.check_file_and_pipe(content, join_lines([data.count(0)]), r"--record-end '\0'")
        archive = make_tar(tarfile.GNU_FORMAT)
        self.check_file_and_pipe(archive, ExpectedError(1, "tar archive"), r"--record-end '\0'")

    def test_text_with_control_bytes(self):
        for line in (
            b"a\1b\1c\2d\3",
            b"\x1b[31mcaf\xe9\x1b[0m",
            b"key\0value",
            bytes(range(11, 99)),
        ):
            self.check_file_and_pipe((line + b"\n") * 100, "100\n")
        self.check_inputs("decompressed.txt.gz", ("a\nb\n", "count", "2\n"))

    def test_skippable_frames(self):
        for codec in ("zstd", "lz4"):
            frame = compress_bytes(codec, RECORDS)
            for index, size in ((0, 0), (7, 5000), (15, 300_000)):
                skippable = make_skippable_frame(index, size)
                self.check_file_and_pipe((skippable + frame) * 2 + skippable, "2000\n")
                self.check_file_and_pipe(frame + skippable[:-1], ExpectedError(1, "truncated"))

    def test_bytes_after_the_stream(self):
        for codec in EXTENSIONS:
            frame = compress_bytes(codec, RECORDS)
            for padding in (b"\n", bytes(1000)):
                self.check_file_and_pipe(frame + padding, "1000\n")
            for trailer in (b"x", b"appended record\n", b"X" + frame[1:]):
                expected = ExpectedError(1, "trailing bytes", f"offset {len(frame)} ")
                self.check_file_and_pipe(frame + trailer, expected)

    def test_last_character_is_flushed_after_decompression(self):
        self.assert_outcome("cat --encoding CP1258", "Lan\n", stdin=decode(gzip.compress(b"Lan")))

    def test_temporary_files_are_skipped_with_a_note(self):
        temporary_names = ("b._COPYING_", "b.txt.part", "b.txt.gz.tmp", "b.crdownload", "a.txt~")
        for name in ("a.txt", "_k=1/a.txt", "k=v.inprogress/a.txt", ".k=1/a.txt", *temporary_names):
            write_file(f"in/{name}", "a\n")
        result = self.run_command("count in")
        self.assertEqual(result.stdout, "3\n")
        self.assert_contains(result.stderr, *temporary_names)
        write_file("in/1.part", "a\n")
        self.check_commands(("count in", ExpectedError(1, "in/1.part")), ("count in/1.part", "1\n"))

    def test_special_file_in_a_directory(self):
        for directory in ("fifo", "socket", "device"):
            write_file(f"{directory}/a.txt", "a\n")
        os.mkfifo("fifo/special")
        self.enterContext(socket.socket(socket.AF_UNIX)).bind("socket/special")
        for descriptor in (terminal := os.openpty()):
            self.addCleanup(os.close, descriptor)
        Path("device/special").symlink_to(os.ttyname(terminal[1]))
        for directory in ("fifo", "socket", "device"):
            self.assert_outcome(
                f"count {directory}", ExpectedError(1, f"{directory}/special", "FIFO")
            )


if __name__ == "__main__":
    unittest.main()
