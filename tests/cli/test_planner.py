"""Planning: --explain output, shuffle elimination, and early termination by head."""

import re
import unittest

from harness import AnyOrder, CliTestCase, join_lines, list_files, split_lines, write_file

DATA = "k,v\n" + join_lines(f"key{i * 7 % 20:02},{i}" for i in range(100, 200))
BY_KEY = "repartition -k k -n 4"

# Rows of (steps that create a dataset, next step, whether the next step must shuffle).
SHUFFLE_CASES = [
    (BY_KEY, "reduce -k k --count", False),
    (BY_KEY, "reduce -k 1 -n 4 --count", False),
    (BY_KEY, "group -k k", False),
    (BY_KEY, "distinct -k k", False),
    (BY_KEY, BY_KEY, False),
    (f"{BY_KEY} --by spark-sql", "reduce -k k --count", False),
    (f"{BY_KEY} then filter --where 'v > 120'", "reduce -k k --count", False),
    (f"{BY_KEY} then sample --fraction 0.5 --seed 1", "reduce -k k --count", False),
    ("group -k k -n 4", "reduce -k k --count", False),
    ("sort -k k -n 4", "sort -k k", False),
    ("sort -k k -n 4", "reduce -k k --count", False),
    (BY_KEY, "reduce -k k -n 5 --count", True),
    (BY_KEY, "reduce -k v --count", True),
    (BY_KEY, "reduce -k k --by spark-rdd --count", True),
    (BY_KEY, "sort -k k", True),
    (f"{BY_KEY} then select -f k,v", "reduce -k k --count", True),
    (f"{BY_KEY} then map --pass-header -c cat", "reduce -k k --count", True),
    (f"{BY_KEY} then split -n 4", "reduce -k k --count", True),
    ("repartition -n 4", "reduce -k k --count", True),
    ("repartition -k k,v -n 4", "reduce -k k --count", True),
    ("sort -k k -n 4", "sort -k k:r", True),
    ("sort -k v -n 4", "sort -k v:n", True),
]


class Planner(CliTestCase):
    def setUp(self) -> None:
        super().setUp()
        write_file("in.csv", DATA)

    def check_plan(self, command: str, *steps: tuple[str, str, int]) -> None:
        plan = self.run_and_capture(f"{command} --explain")
        rest = iter(split_lines(plan))
        for name, kind, count in steps:
            row = next((row for row in rest if re.search(rf"\b{name}\b", row)), "")
            word = next((w for w in ("shuffle saved", "narrow", "shuffle") if w in row), None)
            self.assertEqual(word, kind, f"{name} in\n{plan}")
            self.assertRegex(row, rf"\b{count} partition{'s' * (count != 1)}\b")

    def test_explain_shows_each_steps_shuffle_and_partition_count(self) -> None:
        self.check_plan(
            "filter in.csv --block-size 400 --match y then group -k k -n 2"
            " then reduce -k k --count then select -f k then sort -n 1",
            ("filter", "narrow", 3),
            ("group", "shuffle", 2),
            ("reduce", "shuffle saved", 2),
            ("select", "narrow", 2),
            ("sort", "shuffle", 1),
        )

    def test_explain_runs_nothing(self) -> None:
        for output in ("@result", "out.csv", "out/"):
            self.check_plan(f"map in.csv -c 'touch ran' -o {output}", ("map", "narrow", 1))
        self.assertEqual(list_files(), ["in.csv"])

    def test_redundant_shuffles_are_eliminated(self) -> None:
        datasets = {
            setup_steps: self.store_dataset(f"cat in.csv then {setup_steps}")
            for setup_steps in {row[0] for row in SHUFFLE_CASES}
        }
        for setup_steps, step, shuffled in SHUFFLE_CASES:
            with self.subTest(setup_steps=setup_steps, step=step):
                name = self.store_dataset(f"{step} {datasets[setup_steps]}")
                last = self.get_info(name)["lineage"][-1]
                self.assertEqual((last["step"], last["shuffled"]), (step.split()[0], shuffled))
                kind = "shuffle" if shuffled else "shuffle saved"
                self.check_plan(
                    f"{step} {datasets[setup_steps]}",
                    (last["step"], kind, len(self.get_record_counts(name))),
                )
                # A pipe has no partitioner, so this run always shuffles.
                header, *rows = split_lines(
                    self.run_and_capture(
                        f"{step} --format csv", self.run_and_capture(f"cat {datasets[setup_steps]}")
                    )
                )
                self.assert_outcome(f"cat {name}", AnyOrder("".join(rows), header))

    def test_union_discards_the_partitioner(self) -> None:
        name = self.store_dataset(f"{BY_KEY} in.csv")
        expected = AnyOrder(join_lines(f"key{i:02},10" for i in range(20)), "k,count\n")
        self.assert_outcome(f"reduce {name} {name} -k k --count", expected)

    def test_copartitioned_join_needs_no_shuffle(self) -> None:
        write_file("right.csv", "k,w\n" + join_lines(f"key{i:02},{i}" for i in range(10, 30)))
        left = self.store_dataset(f"{BY_KEY} in.csv")
        expected = self.read_partitions(f"join {left} right.csv -k k --type left")
        copartitioned = self.store_dataset(f"{BY_KEY} right.csv")
        self.check_plan(f"join {left} {copartitioned} -k k", ("join", "shuffle saved", 4))
        name = self.store_dataset(f"join {left} {copartitioned} -k k --type left")
        self.assertIs(self.get_info(name)["lineage"][-1]["shuffled"], False)
        self.assertEqual(self.read_partitions(f"cat {name}"), expected)
        for setup_steps in ("-n 5", "-n 4 --by spark-sql", "-n 4 --by range"):
            other = self.store_dataset(f"repartition right.csv -k k {setup_steps}")
            self.assertEqual(
                self.read_partitions(f"join {left} {other} -k k --type left"), expected
            )

    def test_different_range_bounds_are_not_copartitioned(self) -> None:
        left, right = (
            self.store_dataset("sort -k 1 -n 2", data) for data in ("a\nb\nc\nd\n", "c\nd\ne\nf\n")
        )
        self.assert_outcome(f"join {left} {right} -k 1 --type semi", "c\nd\n")

    def test_verbose_explain_shows_stages_joins_and_reasons(self) -> None:
        write_file("plan.csv", DATA)
        keyed = self.store_dataset("repartition plan.csv -k k -n 4")
        for command, expected in (
            (f"reduce {keyed} -k k --count", "no shuffle: the input is already partitioned"),
            (f"reduce {keyed} -k k -n 5 --count", "shuffle: the input has another partition count"),
            (f"join {keyed} {keyed} -k k", "[stage 1] join: co-partitioned hash join"),
            (f"join plan.csv {keyed} -k k", "[right] scan dataset: csv, 4 partitions"),
            (f"join {keyed} {keyed} -k v --type full --executor slurm", "join: sort-merge join"),
            (f"group {keyed} -k v --executor slurm", "[stage 1] shuffle write by hash"),
            ("sort plan.csv then head", "sort: top-N sort"),
            ("split plan.csv -n 2", "[stage 1] materialize in a spool"),
        ):
            with self.subTest(command):
                summary = self.run_command(f"{command} --explain").stdout
                verbose = self.run_command(f"{command} --explain --verbose").stdout
                self.assertTrue(verbose.startswith(summary + "\n"))
                self.assertIn(expected, verbose)
        self.assertIn("needs --explain", self.run_command("cat --verbose", status=2).stderr)

    def test_head_stops_an_endless_input(self) -> None:
        for script in (
            "sherd head -n 3 < <(yes)",
            "sherd explode then filter --match y then head -n 3 < <(yes x y)",
            "sherd head -n 3 < <(yes | lz4 -c)",
            "sherd map in.csv --format lines -c yes then head -n 3",
        ):
            with self.subTest(script):
                # The file size limit stops a faulty run from spooling until the disk is full.
                self.assertEqual(self.run_shell(f"ulimit -f 500000; {script}").stdout, "y\ny\ny\n")


if __name__ == "__main__":
    unittest.main()
