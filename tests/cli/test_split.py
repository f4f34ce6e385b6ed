"""Order-preserving partitioning: split, split -k, coalesce, and record ranges."""

import unittest
from itertools import pairwise
from pathlib import Path
from urllib.parse import unquote

from harness import (
    SPILL_ENV,
    CliTestCase,
    join_lines,
    list_files,
    read_file,
    run_tool,
    split_lines,
    write_file,
)


class PartitionBoundaries(CliTestCase):
    def test_split_by_record_count(self) -> None:
        for count, expected in ((0, [""]), (3, ["0\n1\n2\n"]), (4, ["0\n1\n2\n", "3\n"])):
            self.assertEqual(
                self.read_partitions("split --records 3", join_lines(range(count))), expected
            )

    def test_size_counts_the_header(self) -> None:
        rows = join_lines(f"{'x' * (50 if i == 9 else i % 7 + 1)},{i}" for i in range(40))
        write_file("in.csv", "k,v\n" + rows)
        for source in ("in.csv", self.store_dataset("ingest in.csv --block-size 17")):
            parts = self.read_partitions(f"split {source} --size 30")
            bodies = [part.removeprefix("k,v\n") for part in parts]
            self.assertEqual("".join(bodies), rows)
            self.assertEqual([p for p in parts if len(p) > 30], [f"k,v\n{'x' * 50},9\n"])
            self.assertGreater(min(len(f"k,v\n{a}{b}") for a, b in pairwise(bodies)), 30)

    def test_coalesce_balances_by_size(self) -> None:
        write_file("in.txt", "aaaaa\nb\nc\nd\n")
        for n, expected in (
            (1, ["aaaaa\nb\nc\nd\n"]),
            (2, ["aaaaa\n", "b\nc\nd\n"]),
            (9, ["aaaaa\n", "b\n", "c\n", "d\n"]),
        ):
            self.assertEqual(
                self.read_partitions(f"split in.txt --records 1 then coalesce -n {n}"), expected
            )

    def test_head_and_record_ranges(self) -> None:
        write_file("in.txt", join_lines(range(200_000)))
        for source in ("in.txt", self.store_dataset("ingest in.txt --block-size 500K")):
            for command, expected in (
                ("head", range(10)),
                ("head -n 0", range(0)),
                ("head -n 300000", range(200_000)),
                ("cat --records 5:5", range(0)),
                ("cat --records 70000:170001", range(70_000, 170_001)),
                ("cat --records 199999:200000", range(199_999, 200_000)),
            ):
                with self.subTest(command, source=source):
                    self.assert_equal(
                        self.read_partitions(f"{command} {source}"), [join_lines(expected)]
                    )

    def test_partition_selection_after_spilled_distinct(self) -> None:
        write_file("in.txt", join_lines(range(9000)))
        command = "split in.txt -n 3 then distinct then cat --partition 0"
        self.assert_equal(self.run_and_capture(command, env=SPILL_ENV), join_lines(range(3000)))

    def test_min_partitions_after_another_step(self) -> None:
        write_file("in.csv", "k,v\n" + join_lines(f"a,{i}" for i in range(100)))
        last = "split --min-partitions 3 --block-size 100"
        for source in ("in.csv in.csv", self.store_dataset("ingest in.csv in.csv")):
            for first in ("cat", "cat --records 2:190", "split -n 7", "coalesce -n 1"):
                with self.subTest(first, source=source):
                    stored = self.store_dataset(f"{first} {source} --block-size 100")
                    self.assertEqual(
                        self.read_partitions(f"{first} {source} then {last}"),
                        self.read_partitions(f"{last} {stored}"),
                    )

    def test_files_and_datasets_are_split_as_one_file(self) -> None:
        body = join_lines(f"a,{i}" for i in range(100))
        write_file("in.csv", "k,v\n" + body)
        write_file("twice.txt", body * 2)
        split_options = "--min-partitions 3 --block-size 100"
        expected = [
            "k,v\n" + part for part in self.read_partitions(f"split twice.txt {split_options}")
        ]
        name = self.store_dataset("ingest in.csv")
        for inputs in (f"in.csv {name}", f"{name} in.csv"):
            self.assertEqual(self.read_partitions(f"split {inputs} {split_options}"), expected)

    def test_partition_and_record_range_of_a_shuffled_dataset(self) -> None:
        name = self.store_dataset("repartition --format csv -n 2", "k,v\na,0\nb,1\nc,2\nd,3\n")
        self.assertEqual(self.read_partitions(f"cat {name} --partition 1"), ["k,v\nb,1\nd,3\n"])
        self.assert_outcome(f"cat {name} --records 1:3", "k,v\nc,2\nb,1\n")


class SplitByKey(CliTestCase):
    def split_to_files(self, command: str, env: dict[str, str] | None = None) -> dict[str, str]:
        directory = self.make_unique_name()
        self.run_command(f"split {command} -o {directory}/", env=env)
        return {
            name: read_file(f"{directory}/{name}") for name in self.list_committed_files(directory)
        }

    def test_one_file_per_value(self) -> None:
        write_file("in.csv", "k,v\n" + join_lines(f"{'abc'[i % 3]},{i}" for i in range(900)))
        expected = {
            f"k={key}/part-00000.csv": "k,v\n" + join_lines(f"{key},{v}" for v in range(i, 900, 3))
            for i, key in enumerate("abc")
        }
        self.assertEqual(self.split_to_files("in.csv -k k"), expected)
        self.assertEqual(
            self.split_to_files("in.csv -k k --block-size 100 -j 4", SPILL_ENV), expected
        )

    def test_empty_and_null_keys(self) -> None:
        write_file("in.jsonl", '{"k":""}\n{}\n{"k":null}\n')
        self.assertEqual(
            self.split_to_files("in.jsonl -k k"),
            {
                "k=/part-00000.jsonl": '{"k":""}\n',
                "k=__HIVE_DEFAULT_PARTITION__/part-00000.jsonl": '{}\n{"k":null}\n',
            },
        )

    def test_names_that_spark_can_read(self) -> None:
        write_file("in.csv", "a,b\né☃,\n")
        self.assertEqual(
            list(self.split_to_files("in.csv -k a,b --header")),
            ["a=é☃/b=__HIVE_DEFAULT_PARTITION__/part-00000.csv"],
        )

    def test_values_are_escaped(self) -> None:
        keys = ["a/b", "a%2Fb", "..", "a=b", "a\nb", "a\0b", "é", "\udcff", "a b"]
        write_file("in.csv", "k,v\n" + join_lines(f'"{key}",1' for key in keys))
        files = self.split_to_files("in.csv -k k")
        self.assertEqual({name.count("/") for name in files}, {1})
        self.assertEqual(
            {unquote(name, errors="surrogateescape"): data for name, data in files.items()},
            {f"k={key}/part-00000.csv": f'k,v\n"{key}",1\n' for key in keys},
        )

    def test_long_values_do_not_collide(self) -> None:
        rows = [f"{stem * 300}{last},1\n" for stem in "y/" for last in "ab"]
        write_file("in.csv", "k,v\n" + "".join(rows))
        self.assertCountEqual(
            self.split_to_files("in.csv -k k").values(), ["k,v\n" + row for row in rows]
        )

    def test_several_parts_per_value(self) -> None:
        write_file("in.csv", "k,v\na,1\nb,2\na,3\na,4\n")
        expected = {
            "k=a/part-00000.csv": "k,v\na,1\na,3\n",
            "k=a/part-00001.csv": "k,v\na,4\n",
            "k=b/part-00000.csv": "k,v\nb,2\n",
        }
        for limit in ("--records 2", "--size 12"):
            self.assertEqual(self.split_to_files(f"in.csv -k k {limit}"), expected)

    def test_compressed_and_overwritten(self) -> None:
        self.run_command("split --format csv -k k -o out/", "k,v\nold,1\n")
        self.run_command(
            "split --format csv -k k -o out/ --overwrite --compress gzip", "k,v\nnew,2\n"
        )
        self.assertEqual(self.list_committed_files("out"), ["k=new/part-00000.csv.gz"])
        self.assertEqual(
            split_lines(run_tool("gzip -dc out/k=new/part-00000.csv.gz")), ["k,v\n", "new,2\n"]
        )

    def test_keys_cannot_escape_the_output_directory(self) -> None:
        rows = [f"{key},1\n" for key in ("x", "X", "", "a/b", "/../..", "y" * 300)]
        write_file("in.csv", "k,v\n" + "".join(rows))
        Path("a/b").mkdir(parents=True)
        self.run_command("split in.csv -k k -o a/b/out/")
        names = self.list_committed_files("a/b/out")
        self.assertEqual(
            [name for name in list_files() if not name.startswith("a/b/out/")], ["in.csv"]
        )
        for name in names:
            self.assertRegex(name, r"^k=[^/]*/part-00000\.csv$")
        self.assertCountEqual(
            [read_file(f"a/b/out/{n}") for n in names], ["k,v\n" + r for r in rows]
        )


if __name__ == "__main__":
    unittest.main()
