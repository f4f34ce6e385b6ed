"""../fixtures/store-v1 has every kind of file of format version 1. Every release must read it."""

import lzma
import shutil
import struct
import unittest
from pathlib import Path

from harness import AnyOrder, CliTestCase, encode, join_lines, list_files, read_file

FIXTURE = Path(__file__).resolve().parent.parent / "fixtures/store-v1"
ROWS = [(f"key{i * 7 % 11}", i) for i in range(60)]
HEADER = "k;v\r\n"
BODY = "".join(f"{k};{v}\r\n" for k, v in ROWS)
FILE = "\ufeffTitle\r\n" + HEADER + BODY.removesuffix("\r\n")
DOCS = join_lines(f'{{"id":{v},"m":{{"k":"{k}"}}}}' for k, v in ROWS)
QUOTED = 'k,v\n"a\n""b""",1\n\n,\nc,2\n'
SCRIPT = "echo $SHERD_PARTITION >> log; cat; test ! -e stop$SHERD_PARTITION"
UNFINISHED = f"sample @docs --fraction 1 then map -c '{SCRIPT}'"


class Version1(CliTestCase):
    def setUp(self) -> None:
        super().setUp()
        shutil.copytree(FIXTURE, ".sherd", copy_function=shutil.copyfile)
        self.run_shell("chmod -R u+w .sherd")

    def check_records(self) -> None:
        by_value = sorted(ROWS, key=lambda row: -row[1])
        sums = join_lines(f"{k};{sum(v for key, v in ROWS if key == k)}" for k in dict(ROWS))
        self.check_commands(
            ("cat @table", FILE),
            ("cat @docs", DOCS),
            ("cat @thirds --partition 1", HEADER + "".join(f"{k};{v}\r\n" for k, v in ROWS[20:40])),
            ("cat @by-key", AnyOrder(BODY, HEADER)),
            ("cat @sorted", HEADER + "".join(f"{k};{v}\r\n" for k, v in by_value)),
            ("cat @sums", AnyOrder(sums, "k;sum_v\n")),
            ("cat @both", DOCS * 2),
            ("cat @words", "a b\0c\0"),
            ("cat @quoted", QUOTED),
            ("sort @quoted -k v:nr", 'k,v\nc,2\n"a\n""b""",1\n'),
            ("sort @fixed", "a\ncb\ncd\0e"),
            ("select @tabs -f 2", "2\n4\n"),
        )
        self.assertEqual(len(self.list_datasets()), 11)

    def test_records_and_metadata_are_readable(self) -> None:
        self.check_records()
        self.run_command("verify")
        self.assertEqual([b["bytes"] for b in self.get_info("@table")["blocks"]], [200, 200, 149])
        steps = [step["step"] for step in self.get_info("@sums")["lineage"]]
        self.assertEqual(steps, ["ingest", "repartition", "reduce"])

    def test_catalogue_is_rebuilt(self) -> None:
        Path(".sherd/data.mdb").unlink()
        self.run_command("gc")
        self.check_records()
        self.assertEqual(list_files(".sherd/leases") + list_files(".sherd/unfinished"), [])

    def test_lookup_finds_stored_keys(self) -> None:
        for key in dict(ROWS):
            expected = HEADER + "".join(f"{k};{v}\r\n" for k, v in ROWS if k == key)
            self.assert_outcome(f"lookup @by-key {key}", expected)
        self.assert_outcome("lookup @sorted 7.0", HEADER + "key5;7\r\n")

    def test_repair_reproduces_stored_checksums(self) -> None:
        for name in ("@by-key", "@sorted", "@sums"):
            for file in self.get_info(name)["files"]:
                Path(".sherd", file).unlink()
        self.run_command("repair")
        self.check_records()

    def test_checksum_matches_xz_crc64(self) -> None:
        compressed = lzma.compress(encode(FILE), check=lzma.CHECK_CRC64)
        index = 4 * (struct.unpack("<I", compressed[-8:-4])[0] + 1)
        (crc,) = struct.unpack("<Q", compressed[-20 - index : -12 - index])
        groups = [crc >> shift & 127 for shift in range(0, crc.bit_length(), 7)]
        varint = bytes([*(group | 128 for group in groups[:-1]), groups[-1]])
        self.assertIn(varint, Path(".sherd/datasets/table.manifest").read_bytes())

    def test_unfinished_job_resumes(self) -> None:
        self.run_command(f"{UNFINISHED} -o @late --resume -j 1")
        self.assertEqual(read_file("log").split(), ["2", "3"])
        self.assert_outcome("cat @late", DOCS)


if __name__ == "__main__":
    unittest.main()
