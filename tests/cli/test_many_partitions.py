"""Large partition counts, also with a low limit on open files."""

import unittest

from harness import AnyOrder, CliTestCase, join_lines, read_file, split_lines, write_file

KEYS = join_lines(f"key{i}" for i in range(5000))


class ManyPartitions(CliTestCase):
    def test_counts_near_powers_of_two(self) -> None:
        write_file("in.txt", KEYS)
        for n in (127, 128, 129, 255, 256, 257, 65537):
            with self.subTest(n=n):
                self.assert_outcome(f"repartition in.txt -n {n}", AnyOrder(KEYS))
                expected_counts = AnyOrder(KEYS.replace("\n", "\t1\n"))
                self.assert_outcome(f"reduce in.txt -k 1 -n {n} --count", expected_counts)
                name = self.store_dataset(f"repartition in.txt -k 1 -n {n}")
                sizes = self.get_record_counts(name)
                self.assertEqual((len(sizes), sum(sizes)), (n, 5000))
                self.assert_outcome(f"cat {name}", AnyOrder(KEYS))

    def test_more_partitions_than_file_descriptors(self) -> None:
        write_file("in.txt", KEYS)
        write_file("in.csv", "k,v\n" + join_lines(f"key{i % 300},{i}" for i in range(900)))
        self.run_shell(
            "ulimit -n 64; sherd split in.csv -k k -o keys/; sherd cat keys -o keys.csv;"
            "sherd repartition in.txt -n 5000 -o @many; sherd cat @many -o many/;"
            "sherd cat many -o many.txt"
        )
        self.assertEqual(len(self.list_committed_files("keys")), 300)
        self.assertCountEqual(split_lines(read_file("keys.csv")), split_lines(read_file("in.csv")))
        self.assert_equal(
            [read_file(f"many/{name}") for name in self.list_committed_files("many")],
            split_lines(KEYS),
        )
        self.assert_equal(read_file("many.txt"), KEYS)


if __name__ == "__main__":
    unittest.main()
