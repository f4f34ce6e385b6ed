"""shuffle, sample and random partitioning are uniform, and determined by the seed."""

import json
import math
import re
import unittest
from collections import Counter
from collections.abc import Hashable, Iterable

from harness import SANITIZED, SPILL_ENV, CliTestCase, join_lines, write_file

COUNT = 20_000
TENTH = COUNT // 10
BLOCKS = f"in.txt --block-size {TENTH * 6}"

HEADER = "user,bytes\n"
USAGE_CSV = HEADER + "bob,10\nann,9\nbob,2\ncy,9\nann,30\n"


def parse_numbers(data: str) -> list[int]:
    return [int(word) for word in data.split()]


class Randomness(CliTestCase):
    def setUp(self) -> None:
        super().setUp()
        write_file("in.txt", join_lines(f"{i:05}" for i in range(COUNT)))

    def assert_uniform(self, samples: Iterable[Hashable], cell_count: int) -> None:
        """Chi-squared test with a false failure rate of about one in three million."""
        counts = Counter(samples)
        self.assertEqual(len(counts), cell_count)
        mean = counts.total() / cell_count
        variance = 2 / (9 * (cell_count - 1))
        limit = (cell_count - 1) * (
            1 - variance + 5 * math.sqrt(variance)
        ) ** 3  # Wilson and Hilferty
        self.assertLess(sum((count - mean) ** 2 / mean for count in counts.values()), limit)

    def test_sample_reports_too_few_records(self) -> None:
        note = "sherd: sample --records 4: the input has only 3 records\n"
        for options, expected in (
            ("4", note),
            ("4 -o @a", note),
            ("4 then count", note),
            ("3", ""),
        ):
            result = self.run_command(f"sample -q --seed 1 --records {options}", "a\nb\nc\n")
            self.assertEqual(result.stderr, expected)

    @unittest.skipIf(SANITIZED, "its 800 runs differ only in their seeds")
    def test_all_outcomes_are_equally_likely(self) -> None:
        write_file("four.txt", "a\nb\nc\nd\n")
        for step, outcomes in (
            ("shuffle", 24),
            ("sample --records 2", 6),
            ("sample --fraction 0.5", 16),
        ):
            with self.subTest(step):
                command = f"{step} four.txt --block-size 4 --seed"
                seeds = range(1, 18 * outcomes)
                self.assert_uniform(
                    (self.run_and_capture(f"{command} {seed}") for seed in seeds), outcomes
                )

    def test_shuffle_mixes_the_blocks(self) -> None:
        order = parse_numbers(self.run_and_capture(f"shuffle {BLOCKS} --seed 7"))
        self.assert_equal(sorted(order), list(range(COUNT)))
        self.assert_uniform(((offset // TENTH, n // TENTH) for offset, n in enumerate(order)), 100)
        pairs = list(zip(order[::2], order[1::2]))
        self.assert_uniform(((a // TENTH, b // TENTH) for a, b in pairs), 100)
        self.assert_uniform(((a % 10, b % 10) for a, b in pairs), 100)

    def test_sample_preserves_order_and_is_uniform(self) -> None:
        for amount, delta in (("--records 2000", 0), ("--fraction 0.1", 220)):
            kept = parse_numbers(self.run_and_capture(f"sample {BLOCKS} {amount} --seed 7"))
            self.assert_equal(kept, sorted(set(kept)))
            self.assertAlmostEqual(len(kept), 2000, delta=delta)
            self.assert_uniform((n // TENTH for n in kept), 10)
            self.assert_uniform((n % 10 for n in kept), 10)

    def test_result_depends_only_on_seed_and_record_order(self) -> None:
        for step in ("shuffle", "sample --records 500", "sample --fraction 0.1"):
            with self.subTest(step):
                expected = self.run_and_capture(f"{step} in.txt --seed 7 -j 1")
                self.assert_equal(
                    self.run_and_capture(f"{step} {BLOCKS} --seed 7 -j 4", env=SPILL_ENV), expected
                )
                self.assert_outcome(f"split in.txt -n 13 then {step} --seed 7", expected)
                self.assertNotEqual(self.run_and_capture(f"{step} in.txt --seed 8"), expected)
                other = self.run_and_capture(f"{step} --seed 7", join_lines(range(COUNT)))
                self.assert_equal(parse_numbers(other), parse_numbers(expected))

    def test_generated_seed_is_reported_and_stored(self) -> None:
        seed_match = re.search(r"seed\D*(\d+)", self.run_command("shuffle in.txt -o @drawn").stderr)
        assert seed_match, "no seed on standard error"
        self.assertIn(seed_match[1], json.dumps(self.get_info("@drawn")["lineage"]))
        self.assert_outcome(
            f"shuffle in.txt --seed {seed_match[1]}", self.run_and_capture("cat @drawn")
        )
        self.assertNotEqual(
            self.run_and_capture("shuffle in.txt"), self.run_and_capture("cat @drawn")
        )

    def test_random_partitions_match_their_fractions(self) -> None:
        for option, fractions in (
            ("-n 4 --by random", [0.25] * 4),
            ("--fractions 0.8,0.2", [0.8, 0.2]),
        ):
            command = f"repartition {BLOCKS} {option} --seed 7"
            files = self.read_partitions(f"{command} -j 1")
            self.assert_equal(self.read_partitions(f"{command} -j 4", env=SPILL_ENV), files)
            parts = [parse_numbers(data) for data in files]
            self.assert_equal(sorted(n for part in parts for n in part), list(range(COUNT)))
            for part, fraction in zip(parts, fractions, strict=True):
                self.assert_equal(part, sorted(part))
                self.assertAlmostEqual(len(part), fraction * COUNT, delta=320)
                self.assert_uniform((n % 4 for n in part), 4)

    def test_fractions_keep_a_key_together(self) -> None:
        data = join_lines(i % 2000 for i in range(6000))
        majority, rest = self.read_partitions("repartition -k 1 --fractions 0.8,0.2 --seed 7", data)
        chosen = set(parse_numbers(rest))
        self.assert_equal(parse_numbers(rest), [n for n in parse_numbers(data) if n in chosen])
        self.assert_equal(
            parse_numbers(majority), [n for n in parse_numbers(data) if n not in chosen]
        )
        self.assertAlmostEqual(len(chosen), 400, delta=90)


class SampleLimits(CliTestCase):
    def test_sample_of_all_or_nothing(self) -> None:
        for amount, expected in (
            ("--fraction 0", HEADER),
            ("--fraction 1", USAGE_CSV),
            ("--records 5", USAGE_CSV),
        ):
            self.check_inputs("in.csv", (USAGE_CSV, f"sample {amount} --seed 1", expected))


if __name__ == "__main__":
    unittest.main()
