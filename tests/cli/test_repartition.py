"""Assignment of records to partitions by each partitioner."""

import unittest

from harness import CliTestCase, join_lines, write_file


class Repartition(CliTestCase):
    def test_each_partitioner_assigns_expected_partitions(self) -> None:
        write_file("in.txt", "2 a\n0 b\n2 c\n1 d\n0 e\n3 f\n")
        for command, expected in (
            ("repartition -n 4", ["2 a\n0 e\n", "0 b\n3 f\n", "2 c\n", "1 d\n"]),
            (
                "repartition -n 5 -k 1 --by field",
                ["0 b\n0 e\n", "1 d\n", "2 a\n2 c\n", "3 f\n", ""],
            ),
            ("repartition -n 2 -k 1 --by range", ["0 b\n1 d\n0 e\n", "2 a\n2 c\n3 f\n"]),
            ("sort -n 3 -k 1", ["0 b\n0 e\n", "1 d\n2 a\n2 c\n", "3 f\n"]),
            ("sort -n 6 -k 1", ["0 b\n0 e\n", "", "1 d\n", "2 a\n2 c\n", "", "3 f\n"]),
            (
                "group -n 4 -k 1 --by field --sort-by 2:r",
                ["0 e\n0 b\n", "1 d\n", "2 c\n2 a\n", "3 f\n"],
            ),
            ("reduce -n 4 -k 1 --by field --count", ["0\t2\n", "1\t1\n", "2\t2\n", "3\t1\n"]),
        ):
            with self.subTest(command):
                self.assertEqual(self.read_partitions(f"{command} in.txt"), expected)

    def test_hash_spreads_similar_keys(self) -> None:
        parts = self.read_partitions(
            "repartition -k 1 -n 16", join_lines(f"user{i * 256:012}" for i in range(16000))
        )
        for part in parts:
            self.assertAlmostEqual(part.count("\n"), 1000, delta=200)

    def test_round_robin_continues_across_files(self) -> None:
        for i in range(24):
            write_file(f"in/{i:02}.txt", f"{i}\n")
        expected = [join_lines(range(i, 24, 8)) for i in range(8)]
        self.assertEqual(self.read_partitions("repartition in -n 8"), expected)

    def test_chained_round_robin_is_independent_of_thread_count(self) -> None:
        write_file("in.txt", join_lines(range(1, 101)))
        first = [n for i in range(7) for n in range(1, 101)[i::7]]
        for threads in (1, 2, 5):
            command = f"repartition in.txt -n 7 then repartition -n 3 --block-size 16 -j {threads}"
            self.assertEqual(
                self.read_partitions(command), [join_lines(first[i::3]) for i in range(3)]
            )


if __name__ == "__main__":
    unittest.main()
