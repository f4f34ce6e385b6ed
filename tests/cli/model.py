"""Reference implementation of each step, on Python lists.

Each function returns one valid result and a `view` function. Results are compared through the view,
which hides unspecified behaviour: the hash function, group order and random choices.
"""

import csv
import io
import json
import operator
import re
import shlex
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from decimal import ROUND_HALF_UP, Context, Decimal
from itertools import accumulate, groupby, pairwise
from typing import Any, NamedTuple, TypeVar

T = TypeVar("T")
EXACT = Context(prec=100)
MEAN = Context(prec=17, rounding=ROUND_HALF_UP)
LONG_MEAN = Context(prec=38, rounding=ROUND_HALF_UP)
OPERATORS: dict[str, Callable[[Any, Any], bool]] = {
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


class Column(NamedTuple):
    name: str
    numeric: bool = False


class Row(NamedTuple):
    raw: str
    values: tuple[str, ...]


Partitions = list[list[Row]]
Key = Sequence[int]
Order = Sequence[tuple[int, str]]  # (column, flags)


def flatten(parts: Iterable[Iterable[T]]) -> list[T]:
    return [item for part in parts for item in part]


def split_at(items: list[T], starts: Iterable[int]) -> list[list[T]]:
    return [items[a:b] for a, b in pairwise([*starts, len(items)])]


def get_even_starts(count: int, n: int) -> list[int]:
    return [i * count // n for i in range(n)]


def is_subsequence(items: Iterable[T], sequence: Iterable[T]) -> bool:
    rest = iter(sequence)
    return all(item in rest for item in items)


def format_decimal(number: Decimal) -> str:
    return f"{number.normalize(EXACT):f}" if number else "0"


def aggregate(function: str, values: list[str]) -> str:
    numbers = [Decimal(value) for value in values if value]
    if not numbers:
        return ""
    *_, total = accumulate(numbers, EXACT.add)
    is_long = any(len(number.as_tuple().digits) > MEAN.prec for number in numbers)
    mean = (LONG_MEAN if is_long else MEAN).divide(total, len(numbers))
    return format_decimal(
        {"sum": total, "mean": mean, "min": min(numbers), "max": max(numbers)}[function]
    )


def get_key(row: Row, key: Key) -> tuple[str, ...]:
    return tuple(row.values[i] for i in key)


def group_rows(rows: Iterable[Row], key: Key) -> dict[tuple[str, ...], list[Row]]:
    found: dict[tuple[str, ...], list[Row]] = {}
    for row in rows:
        found.setdefault(get_key(row, key), []).append(row)
    return found


def get_sort_key(row: Row, order: Order) -> list[Any]:
    """Returns the sort key of `row` under `order`. Missing numbers sort last in both directions."""
    sort_key: list[Any] = []
    for column, flags in order:
        value, sign = row.values[column], -1 if "r" in flags else 1
        if "n" in flags:
            sort_key.append((not value, EXACT.multiply(sign, Decimal(value or 0))))
        else:
            sort_key.append([sign * byte for byte in [*value.encode(), -1]])
    return sort_key


@dataclass(frozen=True)
class Table:
    format: str  # csv and tsv have a header
    columns: list[Column]
    parts: Partitions
    is_range_partitioned: bool = (
        False  # an earlier step set range bounds, which a later step may reuse
    )

    @property
    def rows(self) -> list[Row]:
        return flatten(self.parts)

    @property
    def has_header(self) -> bool:
        return self.format in ("csv", "tsv")

    @property
    def header(self) -> str:
        return self.build_row([c.name for c in self.columns]).raw if self.has_header else ""

    def format_field(self, column: int) -> str:
        return str(column + 1) if self.format == "lines" else self.columns[column].name

    def format_fields(self, key: Key) -> str:
        return ",".join(map(self.format_field, key))

    def format_order(self, order: Order) -> str:
        return ",".join(
            f"{self.format_field(column)}:{flags}".rstrip(":") for column, flags in order
        )

    def build_row(self, values: Sequence[str]) -> Row:
        if self.format == "csv":
            quoted = ('"' + v.replace('"', '""') + '"' for v in values)
            raw = ",".join(q if re.search(r'[,"\r\n]', v) else v for v, q in zip(values, quoted))
        elif self.format == "jsonl":
            members = (
                f'"{c.name}":{v if c.numeric else json.dumps(v, ensure_ascii=False)}'
                for c, v in zip(self.columns, values, strict=True)
            )
            raw = "{" + ",".join(members) + "}"
        else:
            raw = "\t".join(values)
        return Row(raw + "\n", tuple(values))

    def parse(self, data: str) -> list[Row]:
        """Returns the rows of one file, excluding its header."""
        pattern = r'(?:"[^"]*"|[^"\n])*\n' if self.format == "csv" else r"[^\n]*\n"
        split: Callable[[str], Iterable[str]] = {
            "csv": lambda raw: next(csv.reader(io.StringIO(raw, newline=""))),
            "tsv": lambda raw: raw[:-1].split("\t"),
            "jsonl": lambda raw: json.loads(raw, parse_int=str, parse_float=str).values(),
            "lines": lambda raw: raw.split(),
        }[self.format]
        return [Row(raw, tuple(split(raw))) for raw in re.findall(pattern, data)[self.has_header :]]

    def render(self, rows: Iterable[Row]) -> str:
        return self.header + "".join(row.raw for row in rows)

    def with_partitions(self, parts: Partitions) -> "Table":
        return replace(self, parts=parts)

    def with_rows(self, columns: list[Column], parts: Iterable[Iterable[Sequence[str]]]) -> "Table":
        table = replace(self, columns=columns)
        return table.with_partitions(
            [[table.build_row(values) for values in part] for part in parts]
        )

    def filter_rows(self, predicate: Callable[[Row], bool]) -> "Table":
        return self.with_partitions(
            [[row for row in part if predicate(row)] for part in self.parts]
        )

    def split_into_blocks(self, size: int) -> "Table":
        """Makes one partition per block. A row belongs to the block that has its first byte."""
        lengths = [len(self.header.encode()), *(len(row.raw.encode()) for row in self.rows)]
        *offsets, total = accumulate(lengths)
        parts: Partitions = [[] for _ in range(0, max(total, 1), size)]
        for offset, row in zip(offsets, self.rows):
            parts[offset // size].append(row)
        return self.with_partitions(parts)


class Step(NamedTuple):
    command: str
    result: Table
    view: Callable[[Partitions], object] = list


def resolve_count_option(table: Table, n: int | None) -> tuple[str, int]:
    return (f"-n {n}", n) if n else ("", len(table.parts))


def place_in_first_partition(rows: Iterable[T], n: int) -> list[list[T]]:
    return [list(rows), *([] for _ in range(n - 1))]


def where(table: Table, column: int, op: str, value: str, invert: bool) -> Step:
    def is_match(row: Row) -> bool:
        actual = row.values[column]
        if table.columns[column].numeric:
            return bool(actual) and OPERATORS[op](Decimal(actual), Decimal(value))
        return OPERATORS[op](actual.encode(), value.encode())

    command = f"filter {'-v' * invert} --where '{table.format_field(column)} {op} {value}'"
    return Step(command, table.filter_rows(lambda row: is_match(row) != invert))


def match(table: Table, column: int, regex: str) -> Step:
    kept = table.filter_rows(lambda row: bool(re.search(regex, row.values[column])))
    return Step(f"filter -f {table.format_field(column)} --match '{regex}'", kept)


def select(table: Table, key: Key) -> Step:
    parts = [[get_key(row, key) for row in part] for part in table.parts]
    return Step(
        f"select -f {table.format_fields(key)}",
        table.with_rows([table.columns[i] for i in key], parts),
    )


def map_lines(table: Table) -> Step:
    if table.format == "csv":  # tac would split records at quoted newlines
        return Step("map --pass-header -c cat", table)
    script = shlex.quote('read -r header; echo "$header"; tac')
    command = f"map --pass-header -c {script}" if table.has_header else "map -c tac"
    return Step(command, table.with_partitions([part[::-1] for part in table.parts]))


def sample(table: Table, seed: int, records: int | None) -> Step:
    def view(parts: Partitions) -> object:
        in_order = all(map(is_subsequence, parts, table.parts))
        return len(parts), in_order, records and len(flatten(parts))

    indexes = iter(range(len(table.rows)))
    kept = table.filter_rows(lambda _: next(indexes) < (records or len(table.rows) // 2))
    amount = f"--records {records}" if records else "--fraction 0.7"
    return Step(f"sample {amount} --seed {seed}", kept, view)


def head(table: Table, n: int) -> Step:
    return Step(f"head -n {n}", table.with_partitions([table.rows[:n]]))


def split(table: Table, n: int) -> Step:
    return Step(
        f"split -n {n}",
        table.with_partitions(split_at(table.rows, get_even_starts(len(table.rows), n))),
    )


def split_records(table: Table, n: int) -> Step:
    starts = range(0, len(table.rows) or 1, n)
    return Step(f"split --records {n}", table.with_partitions(split_at(table.rows, starts)))


def coalesce(table: Table, n: int) -> Step:
    def view(parts: Partitions) -> object:
        is_aligned = is_subsequence(accumulate(map(len, parts)), accumulate(map(len, table.parts)))
        return len(parts), flatten(parts), is_aligned

    merged = split_at(table.parts, range(min(n, len(table.parts))))
    return Step(
        f"coalesce -n {n}", table.with_partitions([flatten(parts) for parts in merged]), view
    )


def round_robin(table: Table, n: int) -> Step:
    return Step(f"repartition -n {n}", table.with_partitions([table.rows[i::n] for i in range(n)]))


def by_hash(table: Table, key: Key, n: int) -> Step:
    def view(parts: Partitions) -> object:
        in_order = all(is_subsequence(part, table.rows) for part in parts)
        return (
            len(parts),
            in_order,
            sorted(flatten(group_rows(part, key).values() for part in parts)),
        )

    command = f"repartition -k {table.format_fields(key)} -n {n}"
    return Step(command, table.with_partitions(place_in_first_partition(table.rows, n)), view)


def by_range(table: Table, order: Order, n: int | None, sort: bool) -> Step:
    option, n = resolve_count_option(table, n)
    sorted_rows = sorted((get_sort_key(row, order), i, row) for i, row in enumerate(table.rows))
    changes = [
        i for i in range(len(sorted_rows)) if i == 0 or sorted_rows[i - 1][0] != sorted_rows[i][0]
    ]
    starts = [
        next((i for i in changes if i >= start), len(sorted_rows))
        for start in get_even_starts(len(sorted_rows), n)
    ]
    ranges = split_at([(i, row) for _, i, row in sorted_rows], starts)
    parts = [[row for _, row in (rows if sort else sorted(rows))] for rows in ranges]

    def ignore_bounds(parts: Partitions) -> object:
        if not sort:
            parts = [sorted(part, key=lambda row: get_sort_key(row, order)) for part in parts]
        runs = (groupby(part, lambda row: get_sort_key(row, order)) for part in parts)
        return len(parts), [list(run) for part in runs for _, run in part]

    command = (
        f"{'sort' if sort else 'repartition --by range'} -k {table.format_order(order)} {option}"
    )
    result = replace(table, parts=parts, is_range_partitioned=True)
    return Step(command, result, ignore_bounds if table.is_range_partitioned else list)


def shuffle(table: Table, seed: int, n: int | None) -> Step:
    option, n = resolve_count_option(table, n)
    return Step(
        f"shuffle --seed {seed} {option}",
        split(table, n).result,
        lambda parts: ([len(part) for part in parts], sorted(flatten(parts))),
    )


def group(table: Table, key: Key, n: int | None, order: Order) -> Step:
    def view(parts: Partitions) -> object:
        runs = (groupby(part, lambda row: get_key(row, key)) for part in parts)
        return len(parts), sorted(list(run) for part in runs for _, run in part)

    option, n = resolve_count_option(table, n)
    rows = flatten(
        group_rows(sorted(table.rows, key=lambda row: get_sort_key(row, order)), key).values()
    )
    if order:
        option += f" --sort-by {table.format_order(order)}"
    return Step(
        f"group -k {table.format_fields(key)} {option}",
        table.with_partitions(place_in_first_partition(rows, n)),
        view,
    )


def reduce(table: Table, key: Key, n: int | None, aggregates: Sequence[tuple[str, int]]) -> Step:
    option, n = resolve_count_option(table, n)
    columns = [*(table.columns[i] for i in key), Column("count", True)]
    columns += [Column(f"{function}_{table.columns[i].name}", True) for function, i in aggregates]
    rows = [
        [
            *values,
            str(len(rows)),
            *(aggregate(f, [r.values[i] for r in rows]) for f, i in aggregates),
        ]
        for values, rows in group_rows(table.rows, key).items()
    ]
    functions = " ".join(f"--{function} {table.format_field(i)}" for function, i in aggregates)
    return Step(
        f"reduce -k {table.format_fields(key)} {option} --count {functions}",
        table.with_rows(columns, place_in_first_partition(rows, n)),
        lambda parts: (len(parts), sorted(flatten(parts))),
    )


def distinct(table: Table, key: Key) -> Step:
    seen: set[object] = set()

    def is_first(row: Row) -> bool:
        sequence = row.values if table.format == "csv" else row.raw
        before = len(seen)
        seen.add(get_key(row, key) if key else sequence)
        return len(seen) > before

    return Step(
        f"distinct -k {table.format_fields(key)}" if key else "distinct",
        table.filter_rows(is_first),
    )


def join(table: Table, column: int, right: Table, name: str, kind: str) -> Step:
    """Joins on the first column of `right`, which the file `name` holds. No key is empty."""
    command = f"join {name} -k {table.format_field(column)} --right-key {right.format_field(0)} --type {kind}"
    matches = group_rows(right.rows, [0])
    if kind in ("semi", "anti"):
        aggregates = kind == "semi"
        return Step(
            command, table.filter_rows(lambda r: (get_key(r, [column]) in matches) == aggregates)
        )

    def join_row(row: Row) -> list[tuple[str, ...]]:
        found = [row.values + other.values[1:] for other in matches.get(get_key(row, [column]), [])]
        padded = row.values + ("",) * (len(right.columns) - 1)
        return found or ([padded] if kind in ("left", "full") else [])

    parts = [flatten(map(join_row, part)) for part in table.parts]
    if kind in ("right", "full"):
        present = {row.values[column] for row in table.rows}
        for value, *rest in (row.values for row in right.rows if row.values[0] not in present):
            left = (value if i == column else "" for i in range(len(table.columns)))
            parts[-1].append((*left, *rest))
    return Step(command, table.with_rows(table.columns + right.columns[1:], parts))
