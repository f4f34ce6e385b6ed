"""group and reduce."""

import unittest
from collections import Counter
from itertools import groupby
from random import Random

from harness import AnyOrder, CliTestCase, join_lines, split_lines, write_file

HEADER = "user,bytes\n"
USAGE_CSV = HEADER + "bob,10\nann,9\nbob,2\ncy,9\nann,30\n"


def build_csv(rows: str) -> str:
    return HEADER + join_lines(rows.split())


class GroupAndReduce(CliTestCase):
    def test_word_count(self) -> None:
        rng = Random(1)
        words = [f"w{int(rng.paretovariate(0.5))}" for _ in range(200_000)]
        name = self.store_dataset(
            "ingest --block-size 100K", "".join(w + rng.choice("  \n") for w in words)
        )
        name = self.store_dataset(f"explode {name}")
        expected = join_lines(
            f"{generate_word}\t{count}" for generate_word, count in Counter(words).items()
        )
        self.assert_outcome(f"reduce {name} --count", AnyOrder(expected))

    def test_group_makes_equal_keys_adjacent(self) -> None:
        write_file("in.txt", join_lines(f"k{i % 50} {i}" for i in range(1000)))
        actual = [
            line.split()
            for line in split_lines(self.run_and_capture("group in.txt -k 1 -n 3 then map -c cat"))
        ]
        runs = [[int(v) for _, v in run] for _, run in groupby(actual, lambda row: row[0])]
        self.assertEqual(sorted(runs), [list(range(i, 1000, 50)) for i in range(50)])

    def test_reduce_computes_and_names_aggregates(self) -> None:
        all_aggregates = AnyOrder(
            "ann,30,2,19.5,9,39\nbob,10,2,6,2,12\ncy,9,1,9,9,9\n",
            "user,max_bytes,count,mean_bytes,min_bytes,sum_bytes\n",
        )
        self.check_inputs(
            "in.csv",
            (
                USAGE_CSV,
                "reduce -k user --max bytes --count --mean bytes --min bytes --sum 2",
                all_aggregates,
            ),
            (USAGE_CSV, "reduce -k user", AnyOrder("ann\nbob\ncy\n", "user\n")),
            (USAGE_CSV, "reduce --all --count --sum bytes", "count,sum_bytes\n5,60\n"),
            (
                build_csv("a,1 a,2 a,1"),
                "reduce --count",
                AnyOrder("a,1,2\na,2,1\n", "user,bytes,count\n"),
            ),
            (
                USAGE_CSV,
                "reduce -k user --sum bytes then sort -k sum_bytes:nr then head -n 2",
                "user,sum_bytes\nann,39\nbob,12\n",
            ),
        )
        self.check_inputs(
            "in.txt",
            ("", "reduce --all --count", "0\n"),
            ("", "reduce --count", ""),
            ("a b\na b\n", "reduce --count then select -f count,1", "2\ta b\n"),
            ("a 1\nb 5\na 2\n", "reduce -k 1 --sum 2 then sort -k sum_2:nr", "b\t5\na\t3\n"),
        )
        self.assertEqual(
            self.read_partitions("reduce --all --count --block-size 2", "a\nb\n"), ["2\n"]
        )


if __name__ == "__main__":
    unittest.main()
