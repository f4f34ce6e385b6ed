"""The human-readable output of ls and info."""

import json
import re
import unittest

from harness import SHERD, CliTestCase, join_lines, write_file
from pty_session import start_pty_session


class Info(CliTestCase):
    def setUp(self) -> None:
        super().setUp()
        self.env |= {"LC_ALL": "C", "TERM": "xterm", "NO_COLOR": ""}
        write_file("in.txt", join_lines(f"{i:03}" for i in range(200)))

    def get_section(self, name: str, heading: str) -> list[str]:
        parts = self.run_and_capture(f"info {name}").split("\n\n")
        (part,) = [part for part in parts if part.lstrip().startswith(heading)]
        return part.splitlines()[1:]

    def test_bars_and_skew(self) -> None:
        name = self.store_dataset(
            "repartition -n 4 -k 1 --by field", "0\n" + "2\n" * 17 + "3\n" * 2
        )
        *rows, skew, empty = self.get_section(name, "PARTITION")
        self.assertEqual([row.count("#") for row in rows], [2, 0, 34, 4])
        self.assert_contains(skew, "Skew: partition 2 is 3.40 times", "85%")
        self.assertEqual(empty, "1 partition is empty.")
        self.assertNotIn(
            "Skew", self.run_and_capture(f"info {self.store_dataset('split in.txt -n 3')}")
        )

    def test_displayed_keys_are_valid_arguments(self) -> None:
        write_file("in.csv", 'id,user,"a,b",1,x:n,*,same,same\n' + "1,2,3,4,5,6,7,8\n" * 2)
        write_file("latin.csv", "caf\udce9,b\n1,2\n")
        write_file("in.jsonl", '{"meta":{"lang":"en"},"a.b":1}\n')
        for source, typed, shown in (
            ("in.csv --header", "2,ID:nr", "user,id:nr"),
            ("in.csv --header", "#3,#4,#5,#6,#8", '"a,b","1","x:n","*",#8'),
            ("in.jsonl", '"meta".lang,"a.b":n', 'meta.lang,"a.b":n'),
            ("in.txt", "1", "#1"),
            ("latin.csv --header", "#1,#2", "#1,b"),
        ):
            with self.subTest(typed):
                name = self.store_dataset(f"sort {source} -n 2 -k '{typed}'")
                self.assertIn(f"sorted by {shown}\n", self.run_and_capture(f"info {name}"))
                self.assertEqual(
                    json.loads(self.run_and_capture(f"info {name} --json"))["sorted_by"], shown
                )
                self.assertIn(
                    "shuffle saved", self.run_and_capture(f"sort {name} -k '{shown}' --explain")
                )
        self.assertIn(
            "sorted by the whole record",
            self.run_and_capture(f"info {self.store_dataset('sort in.txt')}"),
        )

    def test_many_partitions_are_summarised(self) -> None:
        name = self.store_dataset(
            "repartition -n 1000 -k 1 --by field", join_lines([*range(900), *[77] * 9])
        )
        counts = [int(row.split()[2]) for row in self.get_section(name, "SIZE FROM")]
        self.assertEqual(counts, [199, 800, 0, 0, 0, 0, 0, 1])
        self.assertEqual(self.get_section(name, "LARGEST")[0].split()[:2], ["77", "10"])
        self.assertLess(self.run_and_capture(f"info {name}").count("\n"), 30)

    def test_blocks_name_the_partitions_of_their_records(self) -> None:
        for size, count in ((90, 7), (300, 250), (3, 9)):
            name = self.store_dataset(f"ingest in.txt --block-size {size} -n {count}")
            record_partitions = [
                p for p in range(count) for _ in range(p * 200 // count, (p + 1) * 200 // count)
            ]
            record_count = 0
            for row in map(str.split, self.get_section(name, "BLOCK")):
                first, last = (int(row[0].split("-")[end]) for end in (0, -1))
                block_partitions = [
                    record_partitions[i] for i in range(200) if first <= 4 * i // size <= last
                ]
                ends = sorted({*block_partitions[:1], *block_partitions[-1:]})
                self.assertEqual(
                    row[4:], ["-".join(map(str, ends))] if block_partitions else [], row
                )
                record_count += int(row[1])
            self.assertEqual(record_count, 200)

    def test_blocks_of_a_mixed_union_show_no_partition(self) -> None:
        union = self.store_dataset(
            f"cat {self.store_dataset('sort in.txt')} {self.store_dataset('ingest in.txt')}"
        )
        self.assertNotIn("IN PARTITION", self.run_and_capture(f"info {union}"))

    def test_lineage_is_a_tree(self) -> None:
        self.run_shell(
            'sherd ingest in.txt -o "@it\'s a"; sherd repartition in.txt -k 1 -o @b;'
            "sherd lookup @b 007 @c -o @c;"
            "sherd cat @c in.txt \"@it's a\" then filter --match ' @b'"
            " then join @b -k 1 then join in.txt -k 1 -o @d"
        )
        self.assertEqual(
            [row.removesuffix("  (shuffle)") for row in self.get_section("@d", "LINEAGE")],
            [
                "@d",
                "`- join in.txt -k 1",
                "   `- join @b -k 1",
                "      |- filter --match ' @b'",
                "      |  `- cat @c in.txt '@it'\\''s a'",
                "      |     |- lookup @b 007 @c",
                "      |     |  `- repartition in.txt -k 1",
                "      |     `- ingest in.txt",
                "      `- repartition in.txt -k 1",
            ],
        )

    def test_lineage_of_piped_jobs(self) -> None:
        left = self.store_dataset("ingest", "a\n")
        right = self.store_dataset("join in.txt -k 1 --type anti then cat", "a\n")
        self.assertEqual(
            self.get_section(self.store_dataset(f"cat {left} {right}"), "LINEAGE")[2:],
            ["   |- ingest -", "   `- cat", "      `- join - in.txt -k 1 --type anti  (shuffle)"],
        )

    def test_long_lineages(self) -> None:
        self.run_command("ingest in.txt -o @a")
        self.run_command(f"cat {'@a ' * 40} -o @b")
        self.assertEqual(self.get_section("@b", "LINEAGE").count("   |- ingest in.txt"), 39)
        self.run_command(f"cat {'@b ' * 30} -o @c")
        self.assertEqual(len(self.get_section("@c", "LINEAGE, oldest first")), 1000)

    def test_output_fits_the_terminal_width(self) -> None:
        steps = f"then filter -v --match '\x1b[2J]{'語' * 60}' " * 30
        self.run_command(f"repartition in.txt -k 1 -n 3 {steps} -o @語")
        for no_color in ("", "1"):
            env = self.env | {"LC_ALL": "C.UTF-8", "NO_COLOR": no_color}
            with start_pty_session([SHERD, "info", "@語"], env) as session:
                widths = [len(row) + row.count("語") for row in session.read_final_rows()]
            self.assertEqual(max(widths), 79)
            self.assertEqual(bool(re.search("\x1b", session.raw)), not no_color)
            self.assertNotIn("\x1b[2J", session.raw)
        self.assertNotIn("\x1b", self.run_and_capture("info @語"))

    def test_ls_columns_are_aligned(self) -> None:
        for name in ("a", "語語", "a-rather-long-name"):
            self.run_command(f"ingest in.txt -o @{name}")
        rows = self.run_and_capture("ls").splitlines()
        self.assertEqual([len(row) + row.count("語") for row in rows], [len(rows[0])] * 4)


if __name__ == "__main__":
    unittest.main()
