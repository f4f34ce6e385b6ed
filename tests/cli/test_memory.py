"""--memory bounds peak resident memory for any key skew, with a limit of 64 open files."""

import os
import re
import shlex
import unittest
from pathlib import Path

from harness import (
    SANITIZED,
    SHERD,
    CliTestCase,
    ExpectedError,
    join_lines,
    read_file,
    run_tool,
    write_file,
)

MEASURE_PEAK_SCRIPT = 'ulimit -n 64; exec /usr/bin/time -f %M -o peak "$@"'


def permute_range(count: int) -> list[int]:
    return [i * 15_485_863 % count for i in range(count)]


class Memory(CliTestCase):
    def run_measured(self, command: str, mebibytes: int, status: int = 0) -> str:
        """Asserts that peak memory is at most `mebibytes`, and returns standard error."""
        options = shlex.split(f"{command} --memory {mebibytes}M -j 4")
        message = self.run_command(
            ["bash", "-c", MEASURE_PEAK_SCRIPT, "-", SHERD, *options], status=status
        ).stderr
        if not SANITIZED:
            peak = int(read_file("peak").split()[-1])
            self.assertLessEqual(peak, mebibytes * 1024, f"KiB at the peak of {command}")
        return message

    def run_within_limit(self, command: str, output: str = "result") -> None:
        self.run_measured(f"{command} -o {output}", 32)

    def check_memory_errors(self, *rows: tuple[str, str]) -> None:
        """Asserts that each command fails within 32M, and succeeds with the suggested --memory."""
        for command, expected in rows:
            with self.subTest(command):
                (suggested_mebibytes,) = re.findall(
                    r"--memory (\d+)M", self.run_measured(command, 32, status=1)
                )
                output = self.make_unique_name()
                self.run_measured(f"{command} -o {output}", int(suggested_mebibytes))
                self.assert_equal(read_file(output), expected)

    def check_within_limit(self, *rows: tuple[str, str], any_order: bool = False) -> None:
        for command, expected in rows:
            with self.subTest(command):
                self.run_within_limit(command)
                actual = read_file("result")
                Path("result").unlink()  # replacing an existing file requires a slow fsync
                if any_order:
                    self.assert_equal(sorted(actual.split("\n")), sorted(expected.split("\n")))
                else:
                    self.assert_equal(actual, expected)

    def test_one_key_four_times_the_limit(self) -> None:
        hot = join_lines(f"hot\t{i:0251}" for i in range(2**19))
        write_file("in.txt", f"z\t0\n{hot}a\t0\n")
        write_file("hot.txt", hot)
        write_file("one.txt", "hot\tx\n")
        self.check_within_limit(
            ("sort in.txt -k 1", f"a\t0\n{hot}z\t0\n"),
            ("group hot.txt -k 1 -n 3", hot),
            ("join in.txt one.txt -k 1", hot.replace("\n", "\tx\n")),
            ("join one.txt in.txt -k 1", hot.replace("\t", "\tx\t")),
            ("distinct in.txt -k 1", f"z\t0\nhot\t{0:0251}\na\t0\n"),
            ("reduce hot.txt -k 1 --count", f"hot\t{2**19}\n"),
        )

    def test_all_keys_different(self) -> None:
        rows = [f"{i:050}\n" for i in range(1_000_000)]
        ordered, data = "".join(rows), "".join(rows[i] for i in permute_range(len(rows)))
        del rows
        write_file("in.txt", data)
        self.check_within_limit(
            ("distinct in.txt", data),
            ("join in.txt in.txt -k 1 --type semi", data),
            ("sample in.txt --records 1000000 --seed 1", data),
            ("sort in.txt then head -n 900000", ordered[: 51 * 900_000]),
            ("reduce in.txt --count then sort -k 1", ordered.replace("\n", "\t1\n")),
            ("shuffle in.txt --seed 1 then group -k 1 -n 5 then sort", ordered),
        )
        self.run_within_limit("repartition in.txt -k 1 -n 100000", "@wide")
        sizes = self.get_record_counts("@wide")
        self.assertEqual((len(sizes), sum(sizes)), (100_000, 1_000_000))
        self.check_within_limit(("sort @wide -n 1", ordered))

    def test_metadata_of_many_partitions(self) -> None:
        rows = join_lines(permute_range(200_000))
        write_file("in.txt", rows)
        self.run_within_limit("ingest in.txt -n 3", "@few")
        self.run_within_limit("repartition @few -k 1 -n 100000", "@wide")
        for command in (
            "split @wide -n 99999 then group -k 1",
            "join @wide @wide -k 1 --type semi",
        ):
            name = f"@{self.make_unique_name()}"
            self.run_within_limit(command, name)
            self.assert_outcome(f"sort {name} -k 1:n", join_lines(range(200_000)))
        self.check_memory_errors(
            ("count @wide @wide @wide", "600000\n"), ("count" + " @wide" * 10, "2000000\n")
        )

    def test_suggestion_covers_the_largest_stored_record(self):
        rows = join_lines("x" * size for size in (5_000_000, 12_000_000))
        self.check_memory_errors((f"cat {self.store_dataset('ingest', rows)}", rows))

    def test_staged_shuffles(self) -> None:
        self.env["SHERD_TEST_TASK_BYTES"] = "2000000"
        rows = [f"{i:02} {'x' * 3_000_000}" for i in permute_range(12)]
        write_file("in.txt", join_lines(rows))
        for command in ("shuffle in.txt --seed 1 then sort", "distinct in.txt then sort -k 1"):
            name = f"@{self.make_unique_name()}"
            self.run_within_limit(command, name)
            self.assert_outcome(f"cat {name}", join_lines(sorted(rows)))

    def test_long_shared_prefix(self) -> None:
        rows = [f"{i:02000}" for i in permute_range(25_000)]
        write_file("in.txt", join_lines(rows))
        self.check_within_limit(
            ("sort in.txt", join_lines(sorted(rows))), ("distinct in.txt", join_lines(rows))
        )
        self.check_within_limit(
            ("reduce in.txt --count", join_lines(f"{row}\t1" for row in rows)), any_order=True
        )

    def test_records_of_megabytes(self) -> None:
        rows = [f"{'x' * 3_500_000}{i:02} {i % 4}" for i in permute_range(16)]
        write_file("in.txt", join_lines(rows))
        self.check_within_limit(
            ("sort in.txt", join_lines(sorted(rows))),
            ("distinct in.txt", join_lines(rows)),
            ("map in.txt -c cat --block-size 8M", join_lines(rows)),
        )
        self.check_within_limit(
            ("shuffle in.txt --seed 1 then group -k 2", join_lines(rows)), any_order=True
        )

    def test_records_of_megabytes_after_many_small_ones(self) -> None:
        """The exchange holds the large-record headroom by then, so the grant must be revoked."""
        rows = [f"{i:07}\t{i:092}" for i in permute_range(400_000)]
        rows += [f"{'x' * 4_000_000}{i}\t{i}" for i in range(3)]
        write_file("in.txt", join_lines(rows))
        twice_copied = "select in.txt -f 2,1 then select -f 2,1"
        self.check_within_limit((f"{twice_copied} then sort -k 1", join_lines(sorted(rows))))

    def test_join_of_records_of_megabytes(self) -> None:
        rows = [f"{i}\t{'x' * 4_000_000}" for i in range(8)]
        write_file("in.txt", join_lines(rows))
        self.check_within_limit(
            ("join in.txt in.txt -k 1 --type full", join_lines(row + row[1:] for row in rows))
        )

    def test_records_of_megabytes_through_many_copies(self) -> None:
        rows = [f"{i}\t{'x' * 3_500_000}{i}" for i in permute_range(5)]
        write_file("in.txt", join_lines(rows))
        write_file("in.csv", "k,v\n" + join_lines(rows).replace("\t", ","))
        as_json = join_lines(f'{{"k":"{row[0]}","v":"{row[2:]}"}}' for row in rows)
        self.check_within_limit(
            ("select in.txt" + " then select -f 1,2" * 9, join_lines(rows)),
            ("select in.csv --to jsonl then distinct -k v", as_json),
            ("select in.csv then sort then select --to jsonl", join_lines(sorted(as_json.split()))),
        )
        self.check_memory_errors(
            ("sort in.txt -k 2,2,2,2", join_lines(sorted(rows))),
            (
                "select in.txt -f 2,2,2,2,2,2,2",
                join_lines("\t".join([row[2:]] * 7) for row in rows),
            ),
        )

    def test_large_keys_in_every_thread(self) -> None:
        rows = [f"{i:03}{'x' * 7_000_000}" for i in range(12)]
        write_file("in.txt", join_lines(rows))
        self.run_measured("reduce in.txt --count -o result", 64)
        self.assert_equal(sorted(read_file("result").splitlines()), [f"{row}\t1" for row in rows])

    def test_lines_of_a_million_fields(self) -> None:
        rows = [str(i) + "\ta" * 1_500_000 for i in range(2)]
        write_file("in.txt", join_lines(rows))
        self.check_within_limit(("select in.txt -f 1,3", "0\ta\n1\ta\n"))
        self.check_memory_errors(
            ("select in.txt", join_lines(rows)),
            ("join in.txt in.txt -k 1", join_lines(row + row[1:] for row in rows)),
        )

    def test_json_names_of_many_columns(self) -> None:
        write_file("in.csv", "a_3,a,a," + "b," * 20_000 + "\n" + "1," * 20_003 + "1\n")
        self.run_measured("select in.csv --header --to jsonl -o result", 32)
        names = ["a_3", "a", "a_3_3", "b", *(f"b_{i}" for i in range(5, 20_004)), "20004"]
        self.assert_equal(
            read_file("result"), "{" + ",".join(f'"{name}":"1"' for name in names) + "}\n"
        )

    def test_too_many_fields_for_the_memory(self) -> None:
        data = join_lines(",".join(f"{word}{i}" for i in range(50_000)) for word in "ab")
        self.check_inputs(
            "in.csv",
            (data, "distinct --memory 32M", ExpectedError(1, "--memory")),
            (data, "distinct --memory 128M", data),
        )
        write_file("wide.csv", data)
        self.check_memory_errors(("reduce wide.csv --header", data))

    def test_thousands_of_aggregates(self) -> None:
        columns = range(2, 6000)
        write_file(
            "in.tsv",
            join_lines("k" + "".join(f"\t{c * row}" for c in columns) for row in (1, 3, 2)),
        )
        command = "reduce in.tsv --no-header -k 1" + "".join(f" --max {c}" for c in columns)
        self.check_within_limit((command, "k" + "".join(f"\t{c * 3}" for c in columns) + "\n"))

    def test_output_rows_larger_than_input_rows(self) -> None:
        name = "n" * 5000
        write_file("in.csv", f"{name},v\n" + join_lines(f"{i},1" for i in range(10_000)))
        expected = join_lines(f'{{"{name}":"{i}","v":"1"}}' for i in range(10_000))
        self.check_within_limit(
            ("select in.csv --to jsonl", expected),
            ("reduce in.csv --to jsonl", expected),
            any_order=True,
        )

    def test_record_over_the_size_limit(self) -> None:
        data = "a\n" + "x" * (4 * 2**20 + 100) + "\n"
        self.check_inputs(
            "in.txt",
            (data, "sort --memory 32M", ExpectedError(1, "in.txt", "--memory")),
            (data, "sort --memory 64M", data),
        )

    def test_storing_and_exporting(self) -> None:
        rows = [f"key{i % 300},{i:0200}\n" for i in range(250_000)]
        write_file("in.csv", "k,v\n" + "".join(rows))
        self.run_within_limit("ingest in.csv --compress lz4", "@set")
        self.run_within_limit("cat @set", "packed.csv.zst")
        self.run_within_limit("split packed.csv.zst -k k", "keys/")
        self.assertEqual(len(self.list_committed_files("keys")), 300)
        for i in range(300):
            self.assert_equal(
                read_file(f"keys/k=key{i}/part-00000.csv"), "k,v\n" + "".join(rows[i::300])
            )

    def test_decoder_windows(self):
        rows = join_lines(f"{i:0100}" for i in range(100_000))
        for name, command in (("a.zst", "zstd -1 --long=23"), ("a.lz4", "lz4 -B7 -BD")):
            write_file(name, run_tool(command, rows))
            self.check_within_limit(
                (f"shuffle --seed 1 {name} {name} {name} then count", "300000\n")
            )
        large_frame = run_tool("zstd -1 --long=25", rows)
        write_file("large.zst", large_frame)
        write_file("larger.zst", run_tool("zstd -1 --long=27", rows))
        write_file("later.zst", run_tool("zstd", rows) + large_frame)
        self.check_memory_errors(
            ("count large.zst larger.zst", "200000\n"),
            ("count later.zst later.zst later.zst", "600000\n"),
            ("join large.zst large.zst -k 1 --type semi", rows),
        )

    def link_files(self, directory, content, file_count):
        """Uses hard links, because creating an inode for each file is slow."""
        Path(directory).mkdir(parents=True)
        for i in range(file_count):
            if i % 1000 == 0:
                write_file(target := self.make_unique_name(), content)
            os.link(target, f"{directory}/{i}")

    def test_many_input_files(self):
        self.link_files("in", "a\n", 100_000)
        self.check_within_limit(("count in", "100000\n"))
        self.check_memory_errors(("split in in -n 2", "a\n" * 200_000))

    def test_file_names_larger_than_the_memory(self):
        self.link_files("/".join(["in", *["x" * 250] * 15]), run_tool("gzip", "a\n"), 10_000)
        self.check_memory_errors(("count in", "10000\n"))

    def test_command_that_prints_far_more_than_it_reads(self) -> None:
        write_file("in.txt", "a\nb\nc\nd\n")
        command = "map in.txt --block-size 2 -c 'yes $(cat) | head -c 16000000'"
        self.check_within_limit((command, "".join(f"{letter}\n" * 8_000_000 for letter in "abcd")))


if __name__ == "__main__":
    unittest.main()
