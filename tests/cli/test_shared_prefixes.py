"""Keys with long common prefixes: correct order, in a bounded number of passes."""

import random
import re
import unittest

from harness import CliTestCase, join_lines, read_file, write_file

ROW_COUNT = 2500
SPILL_ENVIRONMENT = {"SHERD_TEST_HOLD_BYTES": "400000"}
# A partitioning level reads its input at most twice, and three levels suffice for these inputs.
MAX_READ_AMPLIFICATION = 8


def generate_distributions():
    """Returns lists of keys by the name of their distribution."""
    rng = random.Random(1)
    frames = [f"org.example.Class{i}.method(Class{i}.java:{i})>" for i in range(50)]

    def generate_stack_trace():
        indexes = (depth + (rng.random() < 0.1) for depth in range(rng.randrange(1, 48)))
        return "".join(frames[index] for index in indexes)

    generators = {
        "uniform prefixes": lambda: "a" * rng.randrange(2000) + "b",
        "geometric prefixes": lambda: "b" * int(rng.expovariate(1 / 800)) + rng.choice("ac"),
        "nested keys": lambda: "a" * rng.randrange(1, 2000),
        "stack traces": generate_stack_trace,
        "long equal keys": lambda: "x" * 600 + str(rng.randrange(9)) + "y" * 600,
        "hot key": lambda: "h" * 1000 if rng.random() < 0.99 else "h" * rng.randrange(2000) + "a",
    }
    return {name: [generate() for _ in range(ROW_COUNT)] for name, generate in generators.items()}


def get_key(row):
    return row.partition("\t")[0]


def write_rows(keys):
    """Writes in.txt with each key, a low-cardinality field and the row's index."""
    rows = [f"{key}\t{index % 3}\t{index}" for index, key in enumerate(keys)]
    write_file("in.txt", join_lines(rows))
    return rows


class SharedPrefixes(CliTestCase):
    def run_with_spill(self, arguments, max_amplification=MAX_READ_AMPLIFICATION):
        """Returns the output, and asserts a bound on the bytes read per input byte."""
        script = f"sherd {arguments} -j 2 -o out.txt; cat /proc/$$/io; :"
        self.env |= SPILL_ENVIRONMENT
        bytes_read = int(re.search(r"rchar: (\d+)", self.run_shell(script).stdout)[1])
        self.assertLess(bytes_read / len(read_file("in.txt")), max_amplification, arguments)
        return read_file("out.txt")

    def test_sort_is_stable_for_any_input_order(self):
        for name, keys in generate_distributions().items():
            for input_keys in (keys, sorted(keys), sorted(keys, reverse=True)):
                with self.subTest(name):
                    expected = join_lines(sorted(write_rows(input_keys), key=get_key))
                    self.assert_equal(self.run_with_spill("sort in.txt -k 1"), expected)

    def test_in_memory_and_staged_sort(self):
        for name, keys in generate_distributions().items():
            with self.subTest(name):
                expected = join_lines(sorted(write_rows(keys), key=get_key))
                self.assert_equal(self.run_and_capture("sort in.txt -k 1"), expected)
                environment = SPILL_ENVIRONMENT | {"SHERD_TEST_TASK_BYTES": "300000"}
                dataset = self.store_dataset("sort in.txt -k 1 -n 5", env=environment)
                self.assert_equal(self.run_and_capture(f"cat {dataset}"), expected)

    def test_reversed_and_multi_field_keys(self):
        rows = write_rows(generate_distributions()["uniform prefixes"])
        descending = sorted(rows, key=get_key, reverse=True)
        expected = sorted(descending, key=lambda row: row.split("\t")[1])
        # An encoded key is stored beside its record, which doubles the bytes of each pass.
        output = self.run_with_spill("sort in.txt -k 2,1:r", 2 * MAX_READ_AMPLIFICATION)
        self.assert_equal(output, join_lines(expected))

    def test_group_with_sort_by(self):
        rows = write_rows(generate_distributions()["uniform prefixes"])
        arguments = "group in.txt -k 2 --sort-by 1 -n 1"
        output = self.run_with_spill(arguments, 2 * MAX_READ_AMPLIFICATION)
        groups = list(dict.fromkeys(row.split("\t")[1] for row in output.splitlines()))
        expected = sorted(rows, key=lambda row: (groups.index(row.split("\t")[1]), get_key(row)))
        self.assert_equal(output, join_lines(expected))

    def test_repartition_by_range(self):
        rows = write_rows(generate_distributions()["uniform prefixes"])
        arguments = "repartition in.txt -k 1 --by range -n 4"
        partitions = [partition.splitlines() for partition in self.read_partitions(arguments)]
        ordered = [row for partition in partitions for row in sorted(partition, key=get_key)]
        self.assert_equal(ordered, sorted(rows, key=get_key))
        expected = join_lines(row for partition in partitions for row in partition)
        self.assert_equal(self.run_with_spill(arguments), expected)


if __name__ == "__main__":
    unittest.main()
