"""Random chains on random inputs. SHERD_TEST_SEEDS=A:B runs other seeds.

Each step runs alone from dataset to dataset, and its result is compared with the model's result for
the same input. The whole `then` chain must give the same bytes in every execution mode.
"""

import csv
import io
import os
import unittest
from collections.abc import Callable
from random import Random

import model
from harness import SPILL_ENV, CliTestCase, write_file
from model import Column, Row, Step, Table

EXTENSIONS = {"lines": "txt", "tsv": "tsv", "csv": "csv", "jsonl": "jsonl"}
LETTERS = {"lines": '"\\,', "tsv": '"\\, ', "csv": '",\n ', "jsonl": '"\\,{ '}
KEY = Column("k")
MODES: list[tuple[str, dict[str, str]]] = [
    (threads, env) for threads in ("-j 1", "-j 4") for env in ({}, SPILL_ENV)
]


def generate_word(rng: Random, kind: str) -> str:
    middle = "".join(rng.choices("abAé分" + LETTERS[kind], k=rng.randrange(4)))
    return rng.choice(["a", "b", "c", "a-long-prefix-that-keys-share-"]) + (middle and middle + "z")


def generate_number(rng: Random, table: Table) -> str:
    whole = rng.randint(-9, 30)
    forms = [str(whole), f"{whole}.{rng.randrange(100):02}", f"{whole}e{rng.randint(-3, 3)}"]
    # Only csv and tsv preserve a missing value when a record is rebuilt.
    return rng.choice(forms + [""] * table.has_header)


def reencode_row(table: Table, row: Row) -> Row:
    """Returns `row` with the same values encoded differently. Steps must preserve the bytes."""
    raw = row.raw
    if table.format == "csv":
        buffer = io.StringIO()
        csv.writer(buffer, quoting=csv.QUOTE_ALL, lineterminator="\n").writerow(row.values)
        raw = buffer.getvalue()
    elif table.format == "jsonl":
        raw = "{ " + raw[1:-2] + " }\n"
    elif table.format == "lines":
        raw = " " + "  ".join(row.values) + "\n"
    return Row(raw, row.values)


def generate_table(rng: Random, kind: str, columns: list[Column], keys: list[str], n: int) -> Table:
    table = Table(kind, columns, [])
    words = [generate_word(rng, kind) for _ in range(4)] + [""] * table.has_header
    rows = []
    for _ in range(n):
        rest = (
            generate_number(rng, table) if c.numeric else rng.choice(words) for c in columns[1:]
        )
        row = table.build_row([rng.choice(keys), *rest])
        rows.append(reencode_row(table, row) if rng.random() < 0.2 else row)
    return table.with_partitions([rows])


def generate_tables(rng: Random, kind: str) -> tuple[Table, Table]:
    """Returns an input table and a right-side table for joins."""
    keys = [generate_word(rng, kind) for _ in range(rng.choice([1, 5, 40, 300]))]
    count = rng.choice([0, 1, 7, 60, 200, 200, 400, 400])
    left = generate_table(rng, kind, [KEY, Column("g"), Column("v", True)], keys, count)
    others = [*keys[::2], "only-right"]
    count = rng.choice([0, len(others), 2 * len(others)])
    return left, generate_table(rng, kind, [KEY, Column("w", True)], others, count)


def generate_step(rng: Random, table: Table, right: Table, right_name: str) -> Step:
    # Every step preserves KEY, which is never empty, so no output row is blank.
    k = table.columns.index(KEY)
    others = [i for i in range(len(table.columns)) if i != k]
    numbers = [i for i in others if table.columns[i].numeric]
    key = [k, *(i for i in others if i not in numbers and rng.random() < 0.3)]
    sort_columns = rng.sample([k, *others], rng.randint(1, min(2, len(table.columns))))
    order = [(i, "n" * (i in numbers) + rng.choice(["", "r"])) for i in sort_columns]
    kept = [k, *rng.sample(others, rng.randint(0, len(others)))]
    rng.shuffle(kept)
    functions = rng.sample(["sum", "min", "max", "mean"], rng.randint(0, 3) if numbers else 0)
    aggregates = [(function, rng.choice(numbers)) for function in functions]
    kinds = ["semi", "anti"]
    if right.columns[1] not in table.columns:
        kinds += ["inner", "inner"] + ["left", "right", "full"] * table.has_header
    n, seed = rng.choice([1, 2, 3, 7, 16]), rng.randrange(1, 1000)
    optional_n = rng.choice([n, None])
    op, use_variant = rng.choice(list(model.OPERATORS)), rng.random() < 0.5
    column = rng.choice([k, *numbers])
    choices: list[tuple[int, Callable[[], Step]]] = [
        (2, lambda: model.where(table, column, op, "b" if column == k else "7", use_variant)),
        (1, lambda: model.match(table, k, rng.choice(["^[ab]", "é|分|c", "^.{1,3}$"]))),
        (2, lambda: model.select(table, kept)),
        (1, lambda: model.map_lines(table)),
        (1, lambda: model.sample(table, seed, len(table.rows) // 2 if use_variant else None)),
        (1, lambda: model.head(table, rng.choice([1, 10, 150]))),
        (1, lambda: model.split(table, n)),
        (1, lambda: model.split_records(table, len(table.rows) // n + 1)),
        (1, lambda: model.coalesce(table, n)),
        (1, lambda: model.round_robin(table, n)),
        (2, lambda: model.by_hash(table, key, n)),
        (1, lambda: model.by_range(table, order, n, sort=False)),
        (3, lambda: model.by_range(table, order, optional_n, sort=True)),
        (1, lambda: model.shuffle(table, seed, optional_n)),
        (2, lambda: model.group(table, key, optional_n, order if use_variant else [])),
        (3, lambda: model.reduce(table, key, optional_n, aggregates)),
        (2, lambda: model.distinct(table, key if use_variant else [])),
        (4, lambda: model.join(table, k, right, right_name, rng.choice(kinds))),
    ]
    return rng.choice([make for weight, make in choices for _ in range(weight)])()


def insert_input(command: str, source: str) -> str:
    name, _, rest = command.partition(" ")
    return f"{name} {source} {rest}"


class Property(CliTestCase):
    seeds = range(*map(int, os.environ.get("SHERD_TEST_SEEDS", "0:80").split(":")))

    def check_step(self, step: Step, name: str) -> Table:
        """Compares dataset `name` with the model's result, and returns the actual table."""
        files = self.read_partitions(f"cat {name}")
        actual = [step.result.parse(data) for data in files]
        self.assert_equal([step.result.render(rows) for rows in actual], files)
        self.assert_equal([step.view(actual)], [step.view(step.result.parts)])
        return step.result.with_partitions(actual)

    def check_staged(self, chain: str, expected: list[str], rng: Random) -> None:
        """Uses tasks so small that a job into a dataset stages each shuffle in the store."""
        threads, env = rng.choice(MODES)
        env = env | {"SHERD_TEST_TASK_BYTES": rng.choice(["16", "60", "200"])}
        self.assert_equal(
            self.read_partitions(f"cat {self.store_dataset(f'{chain} {threads}', env=env)}"),
            expected,
        )

    def check_chain(self, seed: int) -> None:
        rng = Random(seed)
        kind = list(EXTENSIONS)[seed % len(EXTENSIONS)]
        table, right = generate_tables(rng, kind)
        left_name, right_name = (f"{side}.{EXTENSIONS[kind]}" for side in ("left", "right"))
        data = table.render(table.rows)
        write_file(left_name, data)
        write_file(right_name, right.render(right.rows))
        size = len(data.encode()) // rng.choice([1, 3, 10, 40]) + rng.randint(1, 3)
        header = "--header" * table.has_header

        name = self.store_dataset(f"ingest {left_name} --block-size {size} {header}")
        table = self.check_step(Step("ingest", table.split_into_blocks(size)), name)
        commands: list[str] = []
        try:
            for _ in range(rng.randint(1, 5)):
                step = generate_step(rng, table, right, right_name)
                commands.append(step.command)
                threads, env = rng.choice(MODES)
                options = f"{threads} {header * (right_name in step.command)}"
                name = self.store_dataset(f"{insert_input(step.command, name)} {options}", env=env)
                table = self.check_step(step, name)
            chain = insert_input(
                " then ".join(commands), f"{left_name} --block-size {size} {header}"
            )
            for threads, env in MODES:
                actual = self.read_partitions(f"{chain} {threads}", env=env)
                self.assert_equal(actual, [table.render(rows) for rows in table.parts])
            self.check_staged(chain, actual, rng)
        except AssertionError as error:
            error.add_note(f"{kind}, blocks of {size}, {threads}, {env}: {' then '.join(commands)}")
            raise

    def test_random_chains_match_the_model(self) -> None:
        for seed in self.seeds:
            with self.subTest(seed=seed):
                self.check_chain(seed)


if __name__ == "__main__":
    unittest.main()
