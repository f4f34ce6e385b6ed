"""Partitioning matches Apache Spark's for every row of the reference data in ../spark/."""

import shutil
import struct
import unittest
from collections import defaultdict
from itertools import accumulate
from pathlib import Path

from harness import AnyOrder, CliTestCase, join_lines, read_file, split_lines, write_file
from model import split_at

REFERENCE_DIRECTORY = Path(__file__).resolve().parent.parent / "spark"
MASK = 2**32 - 1


def read_reference_rows(name: str) -> list[list[str]]:
    return [
        line.removesuffix("\n").split("\t")
        for line in split_lines(read_file(REFERENCE_DIRECTORY / name))[1:]
    ]


def parse_numbers(field: str) -> list[int]:
    return [int(number) for number in field.split(",")]


def murmur3(data: bytes, seed: int) -> int:
    """Spark's Murmur3, which mixes each tail byte as a signed word."""

    def rotate(word: int, by: int) -> int:
        return ((word & MASK) << by | (word & MASK) >> 32 - by) & MASK

    h = seed
    for word in struct.unpack(f"<{len(data) // 4}i{len(data) % 4}b", data):
        h = rotate(h ^ rotate(word * 0xCC9E2D51, 15) * 0x1B873593, 13) * 5 + 0xE6546B64 & MASK
    h ^= len(data)
    for shift, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35), (16, 1)):
        h = (h ^ h >> shift) * factor & MASK
    return h - (h >> 31 << 32)


class Spark(CliTestCase):
    def check_boundaries(self, arguments: str, records: list[str], counts: list[int]) -> None:
        expected = ["".join(part) for part in split_at(records, accumulate([0, *counts[:-1]]))]
        with self.subTest(arguments, counts=counts):
            self.assertEqual(self.read_partitions(f"split {arguments}"), expected)
            name = self.store_dataset(f"ingest {arguments}")
            self.assertEqual(self.get_record_counts(name), counts)
            self.assertEqual(self.read_partitions(f"cat {name}"), expected)

    def test_parallelize(self) -> None:
        for records, n, counts in read_reference_rows("parallelize.tsv"):
            write_file("in.txt", join_lines(range(int(records))))
            self.check_boundaries(
                f"in.txt -n {n}", split_lines(read_file("in.txt")), parse_numbers(counts)
            )

    def test_parallelize_a_pipe(self) -> None:
        self.assertEqual(
            self.get_record_counts(self.store_dataset("ingest -n 2", "1\n2\n3\n5\n6\n")), [2, 3]
        )

    def test_text_file(self) -> None:
        for size, n, files, counts in read_reference_rows("text-file.tsv"):
            contents = {
                f"{i}.txt": join_lines(
                    chr(ord("a") + j % 26) * (k - 1) for j, k in enumerate(lengths)
                )
                for i, lengths in enumerate(map(parse_numbers, files.split(";")))
            }
            for name, content in contents.items():
                write_file(name, content)
            arguments = f"{' '.join(contents)} --block-size {size} --min-partitions {n}"
            self.check_boundaries(
                arguments, split_lines("".join(contents.values())), parse_numbers(counts)
            )

    def check_assignments(self, options: str, n: int, assignments: list[tuple[str, int]]) -> None:
        expected = [
            join_lines(key for key, partition in assignments if partition == i) for i in range(n)
        ]
        with self.subTest(options, n=n):
            actual = self.read_partitions(
                f"repartition -n {n} {options}", join_lines(key for key, _ in assignments)
            )
            self.assert_equal(actual, expected)

    def test_hash_partitioners_match_spark(self) -> None:
        runs: dict[tuple[str, int], list[tuple[str, int]]] = defaultdict(list)
        for kind, key, n, rdd, sql in read_reference_rows("hash.tsv"):
            flag = "" if kind == "string" else f":{kind}"
            runs[f"-k 1{flag} --by spark-rdd", int(n)].append((key, int(rdd)))
            runs[f"-k 1{flag} --by spark-sql", int(n)].append((key, int(sql)))
        self.assertEqual(len(runs), 18)
        for (options, count), assignments in runs.items():
            self.check_assignments(options, count, assignments)

    def test_each_column_seeds_the_next(self) -> None:
        assignments = [
            (f"{key} {-i}", murmur3(struct.pack("<i", -i), murmur3(key.encode(), 42)) % 7)
            for i, (_, key, *_) in enumerate(read_reference_rows("hash.tsv")[:100])
        ]
        self.check_assignments("-k 1,2:int --by spark-sql", 7, assignments)

    def test_empty_value_is_null_only_in_csv_and_tsv(self) -> None:
        """A null leaves the hash unchanged, and an empty string does not."""
        null_index, empty_index = murmur3(b"x", 42) % 97, murmur3(b"x", murmur3(b"", 42)) % 97
        for name, data, index in (
            ("in.csv", 'a,b\n,x\n"",x\n', null_index),
            ("in.tsv", "a\tb\n\tx\n", null_index),
            ("in.jsonl", '{"a":null,"b":"x"}\n', null_index),
            ("in.jsonl", '{"a":"","b":"x"}\n', empty_index),
        ):
            write_file(name, data)
            for step in ("repartition", "group", "reduce --to jsonl"):
                with self.subTest(step, data=data):
                    dataset = self.store_dataset(f"{step} {name} -k a,b --by spark-sql -n 97")
                    self.assertEqual(
                        sum(self.get_record_counts(dataset)), self.get_record_counts(dataset)[index]
                    )
                    self.assertEqual(self.get_info(dataset)["partitioner"]["by"], "spark-sql")
                    if "null" not in data:
                        self.assert_outcome(
                            f"lookup {dataset} ,x", self.run_and_capture(f"cat {dataset}")
                        )

    def test_dataset_from_0_1_0_keeps_its_rule(self) -> None:
        """The fixture is `repartition -k k -n 7 --by spark-sql`, which hashed an empty string."""
        shutil.copytree(REFERENCE_DIRECTORY.parent / "fixtures" / "store-v1-spark-sql", ".sherd")
        self.run_command("repartition @old -k k --by spark-sql -o @new")
        for dataset, index in (("@old", murmur3(b"", 42) % 7), ("@new", 42 % 7)):
            self.assertIn("\n,1\n", self.run_and_capture(f"cat {dataset} --partition {index}"))
            totals = f"reduce {dataset} -k k --sum v"
            self.assert_contains(self.run_and_capture(f"{totals} --explain"), "shuffle saved")
            self.check_commands(
                (f"lookup {dataset} ''", "k,v\n,1\n,4\n"),
                (totals, AnyOrder(",5\na,2\nb,3\n", "k,sum_v\n")),
                (f"lookup {self.store_dataset(totals)} ''", "k,sum_v\n,5\n"),
                (
                    f"join {dataset} @old -k k --type full",
                    AnyOrder("a,2,2\nb,3,3\n,1,\n,4,\n,,1\n,,4\n", "k,v,v_right\n"),
                ),
            )


if __name__ == "__main__":
    unittest.main()
