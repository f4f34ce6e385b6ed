"""Inputs much larger than memory: recursive partitioning is correct and reads stay large."""

import random
import re
import unittest

from harness import CliTestCase, join_lines, read_file, write_file

RECORDS = 50_000
HOLD_BYTES = 700_000


def key(row: str) -> str:
    return row[:6]


class Spill(CliTestCase):
    def setUp(self) -> None:
        super().setUp()
        rng = random.Random(1)
        self.rows = [f"{rng.randrange(RECORDS):06}\t{i:0240}" for i in range(RECORDS)]

    def run_with_spill(self, command_line: str) -> str:
        """Returns the output. Asserts that the job spilled and that reads averaged 4 KiB or more."""
        output = self.make_unique_name()
        command = f"SHERD_TEST_HOLD_BYTES={HOLD_BYTES} sherd {command_line} -j 2 -o {output}"
        counts = dict(
            re.findall(r"(\w+): (\d+)", self.run_shell(f"{command}; cat /proc/$$/io; :").stdout)
        )
        self.assertGreater(
            int(counts["rchar"]), 1.5 * len(read_file("in.txt")), "nothing was spilled"
        )
        self.assertGreaterEqual(int(counts["rchar"]) // int(counts["syscr"]), 4096, command_line)
        return read_file(output)

    def test_sort_with_representative_and_skewed_samples(self) -> None:
        ordered = sorted(self.rows, key=key)
        # The first records are a good sample of the whole input, but not of any one bucket.
        misleading = self.rows[:1000] + sorted(self.rows[1000:], key=key)
        for rows in (self.rows, ordered, ordered[::-1], misleading):
            write_file("in.txt", join_lines(rows))
            expected = sorted(rows, key=key)
            self.assert_equal(self.run_with_spill("sort in.txt -k 1"), join_lines(expected))

    def test_presorted_input_is_streamed_and_partitioned_between_keys(self) -> None:
        """Runs of equal keys span morsels. One late record must still be sorted into position."""
        for rows_per_key in (1, 7, 3001):
            rows = [f"{i // rows_per_key:06}\t{i:0100}" for i in range(20_000)]
            for input_rows in (rows, [*rows[:9000], *rows[9001:], rows[9000]]):
                write_file("in.txt", join_lines(input_rows))
                # A key's partition is the one in which its first record falls.
                expected: list[list[str]] = [[] for _ in range(5)]
                for index, row in enumerate(sorted(input_rows, key=key)):
                    expected[(index - index % rows_per_key) * 5 // len(rows)].append(row)
                for environment in ({}, {"SHERD_TEST_HOLD_BYTES": "300000"}):
                    partitions = self.read_partitions("sort in.txt -k 1 -n 5 -j 3", env=environment)
                    self.assert_equal(partitions, [join_lines(partition) for partition in expected])
                    command = "repartition in.txt -k 1 --by range -n 5"
                    partitions = self.read_partitions(command, env=environment)
                    self.assert_equal(
                        [sorted(partition.splitlines()) for partition in partitions],
                        [sorted(partition) for partition in expected],
                    )

    def test_hash_steps_match_their_in_memory_results(self) -> None:
        few_keys = [f"{int(key(row)) % 40:06}{row[6:]}" for row in self.rows]
        for rows in (self.rows, few_keys):
            write_file("in.txt", join_lines(rows))
            for command in ("shuffle in.txt --seed 1", "group in.txt -k 1 -n 3"):
                self.assert_equal(self.run_with_spill(command), self.run_and_capture(command))

    def test_more_spill_runs_than_index_buffers(self) -> None:
        """Each of about 800 blocks becomes a separate spill run."""
        write_file("in.txt", join_lines(self.rows))
        self.run_command("ingest in.txt --block-size 16K -o @in")
        self.env["SHERD_TEST_HOLD_BYTES"] = "15000"
        expected = sorted(self.rows, key=key)
        self.assert_outcome("sort @in -k 1", join_lines(expected))

    def test_steps_that_restore_the_order(self) -> None:
        write_file("in.txt", join_lines(self.rows))
        first_rows = {key(row): row for row in reversed(self.rows)}
        kept = [row for row in self.rows if first_rows[key(row)] is row]
        self.assert_equal(self.run_with_spill("distinct in.txt -k 1"), join_lines(kept))
        write_file("right.txt", join_lines(kept))
        joined = join_lines(row + first_rows[key(row)][6:] for row in self.rows)
        self.assert_equal(self.run_with_spill("join in.txt right.txt -k 1"), joined)
        command = "repartition in.txt -k 1 -n 7 --by range"
        self.assert_equal(self.run_with_spill(command), self.run_and_capture(command))

    def test_the_order_is_restored_after_any_step(self) -> None:
        """Order restoration partitions by record number only, so its input must be in order."""
        rows = [row[:60] + row[-6:] for row in self.rows[:20_000]]
        write_file("in.txt", join_lines(rows))
        write_file("right.txt", join_lines(rows[::3]))
        self.run_command("ingest in.txt --block-size 100K -o @in")
        self.run_command("repartition @in -n 5 -o @runs", env={"SHERD_TEST_TASK_BYTES": "200000"})
        for before in (
            "cat right.txt in.txt --block-size 100K",
            "cat @runs @in",
            "coalesce @runs -n 2",
            "repartition @in -n 9",
            "repartition @in -k 1 -n 4 --by range",
            "group @in -k 1 -n 3",
            "join @in right.txt -k 1 --type full",
        ):
            for step in ("distinct -k 1", "join right.txt -k 1"):
                command = f"{before} then {step}"
                with self.subTest(command):
                    spill_env = {"SHERD_TEST_HOLD_BYTES": "100000"}
                    self.assert_equal(
                        self.read_partitions(command, env=spill_env), self.read_partitions(command)
                    )


if __name__ == "__main__":
    unittest.main()
