"""Input kinds: files, directories, pipes and unions of them."""

import unittest
from pathlib import Path

from harness import CliTestCase, ExpectedError, join_lines, write_file


class Inputs(CliTestCase):
    def test_union_keeps_its_order(self) -> None:
        write_file("file.txt", "file")
        write_file("folder/x.txt", "folder\n")
        self.run_command("ingest -o @set", "set")
        command = "cat folder @set - file.txt @set"
        self.assert_outcome(command, "folder\nset\npipe\nfile\nset\n", stdin="pipe")
        self.assert_outcome(command.replace("cat", "count"), "5\n", stdin="pipe")

    def test_directory_is_read_in_byte_order_without_hidden_files(self) -> None:
        kept = ["10", "9", "B", "_k=2/x", "a/deep/er", "a/z", "b", "é"]
        for name in [*reversed(kept), ".hidden", "_SUCCESS", "_temporary/x", "a/.x.crc"]:
            write_file(f"in/{name}", f"{name}\n")
        self.check_commands(
            ("cat in", join_lines(kept)),
            ("cat in/", join_lines(kept)),
            ("cat in/.hidden", ".hidden\n"),
        )

    def test_spark_csv_directory(self) -> None:
        write_file("in/_SUCCESS", "")
        write_file("in/.part-00000-1f-c000.csv.crc", "crc\0\udcff")
        for i, rows in enumerate(["k,v\na,1\n", "", "k,v\n", "k,v\nb,2\n"]):
            write_file(f"in/part-0000{i}-1f-c000.csv", rows)
        self.assert_outcome("cat in", "k,v\na,1\nb,2\n")

    def test_spark_json_lz4_and_partitioned_directories(self) -> None:
        write_file("json/part-00000-1f-c000.json", '{"k": 1}\n')
        write_file("hadoop/part-00000-1f-c000.json.lz4", "\0\0\0\2\0\0\0\3\x20a\n")
        write_file("keyed/g=1/part-00000-1f.c000.csv", "k,v\na,1\n")
        self.check_commands(
            ("select json -f k", '{"k":1}\n'), ("count hadoop", ExpectedError(1, "LZ4 frame"))
        )
        self.assert_outcome("cat keyed", "k,v,g\na,1,1\n")

    def test_incomplete_directory_is_rejected(self) -> None:
        write_file("killed/_sherd-staging/part-00000.txt", "a\n")
        self.assert_outcome("count killed", ExpectedError(1, "killed", "has not committed"))
        self.run_command("split -n 2 -o thinned/", "a\nb\n")
        Path("thinned/part-00001.txt").unlink()
        self.assert_outcome("count thinned", ExpectedError(1, "part-00001.txt", "missing"))
        Path("thinned/_SUCCESS").unlink()
        self.assert_outcome("count thinned", "1\n")

    def test_unlisted_file_in_a_committed_directory_is_rejected(self) -> None:
        write_file("in.csv", "k,v\na,1\n")
        self.run_command("split in.csv -k k -o out/")
        for name in ("part-00001.csv", "k=a/part-00001.csv", "k=b/rows.csv"):
            write_file(f"out/{name}", "k,v\na,2\n")
            self.assert_outcome("count out", ExpectedError(1, name, "does not list"))
            Path("out", name).unlink()
        self.run_command("cat in.csv -o out/k=c/")
        self.assert_outcome("count out", "2\n")

    def test_streams_that_cannot_seek(self) -> None:
        for script in (
            "sherd split -n 2 <(seq 5)",
            "seq 5 | sherd split -n 2 /dev/stdin",
            "mkfifo fifo; seq 5 > fifo & sherd split -n 2 fifo",
            "seq 0 5 > file; { read -r _; sherd split -n 2; } < file",
        ):
            with self.subTest(script):
                self.assertEqual(self.run_shell(script).stdout, join_lines(range(1, 6)))

    def test_format_is_inferred_from_the_extension(self) -> None:
        data = 'k,v\n"a\nb",1\n\n'
        for name, count in (("a.csv", 1), ("a.CSV", 1), ("a.txt", 4), ("a.csv.old", 1), ("a", 1)):
            self.check_inputs(name, (data, "count", f"{count}\n"))
        self.check_inputs("a.csv", (data, "count --format lines", "4\n"))
        self.check_inputs("a.tsv", (data, "count --format csv", "1\n"))
        for name in ("a.tsv", "a.Tab"):
            self.check_inputs(name, ("k\tv\na b\t1\n", "select -f k", "k\na b\n"))
        for name in ("a.jsonl", "a.NDJSON"):
            self.check_inputs(name, ('{"k": 1}\n', "select -f k", '{"k":1}\n'))

    def test_mixed_formats_and_missing_inputs_are_rejected(self) -> None:
        write_file("a.csv", "k,v\na,1\n")
        write_file("b.tsv", "k\tv\na\t1\n")
        self.check_commands(
            ("cat a.csv b.tsv", ExpectedError(1, "b.tsv")),
            ("cat a.csv missing.csv", ExpectedError(1, "missing.csv")),
            ("cat @missing", ExpectedError(1, "missing")),
        )


if __name__ == "__main__":
    unittest.main()
