"""Property tests of table detection. SHERD_TEST_SEEDS=A:B runs other seeds.

A table in a random dialect must give its true rows or an error, and whatever sherd writes must
read back with the same records and names.
"""

import csv
import io
import json
import os
import unittest
from random import Random

from harness import (
    TIMEOUT_SECONDS,
    CliTestCase,
    decode,
    encode,
    join_lines,
    split_lines,
    write_file,
)

SEEDS = range(*map(int, os.environ.get("SHERD_TEST_SEEDS", "0:300").split(":")))
NAMES = ["id", "name", "city", "qty", "day", "unit price", "note", "größe"]
WORDS = ["ann", "bob", "Rome", "New York", "x-1", "é分", "a,b", "p;q", 'say "hi"', "two\nlines"]
TITLES = [["Stock on 1 March"], ["Report", ""], ["Sales, by region", ""], ["Owner", "Draft", ""]]
COMMENTS = ["# exported", "# by tool, v3", '# a;b,"c', "#", "##source=x"]


def generate_value(rng, column_type, words):
    if column_type == "integer":
        return str(rng.randrange(3000))
    if column_type == "decimal":
        return f"{rng.uniform(-50, 50):.2f}"
    if column_type == "date":
        return f"2026-{rng.randint(1, 12):02}-{rng.randint(1, 28):02}"
    return rng.choice(words) + rng.choice(["", "", "s", " jr"])


def generate_rows(rng, column_count, words):
    types = rng.choices(["word", "word", "integer", "decimal", "date"], k=column_count)
    sparsity = rng.choice([0, 0, 0.1, 0.6])
    rows = []
    for _ in range(rng.choice([2, 3, 8, 40, 400])):
        row = [generate_value(rng, column_type, words) for column_type in types]
        rows.append(row[:1] + ["" if rng.random() < sparsity else value for value in row[1:]])
    return rows


class RandomTable:
    """`names` is None for a table with no header, and `is_ragged` rows may lack last fields."""

    def __init__(self, rng):
        self.rng = rng
        self.format = rng.choice(["csv", "csv", "tsv"])
        self.separator = "\t" if self.format == "tsv" else rng.choice(",,;|\t")
        self.has_quoting = self.format == "csv" or rng.random() < 0.2
        self.quotes_all = self.has_quoting and rng.random() < 0.2
        self.has_spaces = self.separator in ",;" and rng.random() < 0.15
        column_count = rng.randint(2, 5)
        self.rows = generate_rows(rng, column_count, WORDS if self.has_quoting else WORDS[:-2])
        self.names = rng.sample(NAMES, column_count) if rng.random() < 0.7 else None
        self.is_ragged = column_count > 2 and rng.random() < 0.2
        if self.is_ragged:
            self.rows = [row[: -1 if rng.random() < 0.2 else None] for row in self.rows]

    def format_row(self, row):
        def quote(value):
            is_special = any(byte in value for byte in f'{self.separator}"\n')
            if self.quotes_all or (self.has_quoting and is_special):
                return '"' + value.replace('"', '""') + '"'
            return value

        return (self.separator + " " * self.has_spaces).join(map(quote, row))

    def generate_preamble(self):
        rng = self.rng
        kind = rng.choice(["none", "none", "title", "padded title", "comments"])
        if kind == "comments":
            return rng.choices(COMMENTS, k=rng.choice([1, 3, 30]))
        if kind == "none" or not self.names:
            return []
        padding = self.separator * (len(self.names) - 1) * (kind == "padded title")
        return [line + padding for line in rng.choice(TITLES)]

    def format_file(self):
        rng = self.rng
        body = [self.format_row(row) for row in self.rows]
        if self.names:
            header = self.format_row(self.names)
            quirk = (
                None
                if self.is_ragged
                else rng.choice([None] * 4 + ["rows", "header", "both", "repeat"])
            )
            if quirk in ("rows", "both"):
                body = [row + self.separator for row in body]
            if quirk == "repeat":
                body.insert(rng.randrange(1, len(body)), rng.choice(["", "\ufeff"]) + header)
            body.insert(0, header + self.separator * (quirk in ("header", "both")))
        ending = rng.choice(["\n", "\r\n"])
        content = ending.join(self.generate_preamble() + body) + rng.choice([ending, ending, ""])
        return rng.choice(["", "", "\ufeff"]) + content + rng.choice([""] * 9 + ["\x1a"])


class Properties(CliTestCase):
    def run_allowing_error(self, command, stdin=""):
        """Returns (status, stdout, stderr). A failure must have a message."""
        with self.start_process(command) as child:
            output, message = map(decode, child.communicate(encode(stdin), TIMEOUT_SECONDS))
        if child.returncode:
            self.assertIn(child.returncode, (1, 2), message)
            self.assertRegex(message, r"(?m)^sherd: ")
        return child.returncode, output, message

    def check_table(self, rng):
        """Returns whether sherd read the table."""
        table = RandomTable(rng)
        content = table.format_file()
        write_file(f"in.{table.format}", content)
        is_pipe = rng.random() < 0.3 and not (table.format == "tsv" and table.has_quoting)
        source = f"--format {table.format}" if is_pipe else f"in.{table.format}"
        source += rng.choice(["", " --block-size 37", " --block-size 500 -j 3"])
        stdin = content if is_pipe else ""
        with self.subTest(source, content=content[:300]):
            status, count, message = self.run_allowing_error(f"count {source}", stdin)
            if status:
                return False
            # Without evidence, the first row is a header, and a message says so.
            expected = table.rows[not table.names and "--no-header" in message :]
            self.assertEqual(int(count), len(expected), message)
            status, output, _ = self.run_allowing_error(f"select {source} --to jsonl", stdin)
            if status:
                return False
            records = [json.loads(line) for line in split_lines(output)]
            self.assert_equal([list(record.values()) for record in records], expected)
            if table.names:
                self.assertEqual(list(records[0]), table.names)
            name = self.store_dataset(f"ingest {source}", stdin)
            self.assert_outcome(f"select {name} --to jsonl", output)
            self.assert_outcome(f"cat {name}", content)
            return True
        return False

    def test_random_dialect_gives_true_rows_or_error(self):
        read_count = sum(self.check_table(Random(seed)) for seed in SEEDS)
        self.assertGreater(read_count, len(SEEDS) // 2)

    def check_round_trip(self, rng):
        """Returns whether reading back needed options to identify the header."""
        odd_texts = [" x", "7", "2020", "2021", "NA", "2026-01-02", "Title:", "\x1a"]
        odd_values = ["", "#1", "# y", "\ufeffz", "sep=;", "a|b", "t\tu", '"q"']
        # A name that needs quotes looks the same as an equal value, so these are in no record.
        odd_names = ["#2", "# n", "\ufeffn", "sep=|", "n;m", "n\tm", '"n"', "n,m"]
        values = rng.sample(WORDS + NAMES + odd_texts + odd_values, rng.choice([2, 6, 20]))
        names = rng.sample(NAMES + odd_texts + odd_names, rng.randint(1, 4))
        records = [
            {name: rng.choice(values) for name in names} for _ in range(rng.choice([1, 2, 5, 60]))
        ]
        records = [record for record in records if list(record.values()) != names]
        write_file("in.jsonl", join_lines(json.dumps(record) for record in records))
        fields = ",".join('"' + name.replace('"', '""') + '"' for name in names)
        step = rng.choice(["", "then sort -k '#1'", "then split --records 2"])
        output = rng.choice(
            ["out.csv", "out.csv.gz", f"{self.make_unique_name()}/", f"@{self.make_unique_name()}"]
        )
        if "sort" in step:
            records.sort(key=lambda record: encode(record[names[0]]))
        with self.subTest(records=records[:5], step=step, output=output):
            self.run_command(f"select in.jsonl -f '{fields}' --to csv {step} -o {output}")
            status, read_back, _ = self.run_allowing_error(f"select {output} --to jsonl")
            if status:
                read_back = self.run_and_capture(
                    f"select {output} --to jsonl --skip-lines 0 --header"
                )
            self.assert_equal([json.loads(line) for line in split_lines(read_back)], records)
            return status != 0
        return True

    def test_written_csv_reads_back(self):
        # Some outputs are ambiguous: a text record above numeric ones resembles a second header.
        refusal_count = sum(self.check_round_trip(Random(seed)) for seed in SEEDS)
        self.assertLessEqual(refusal_count, 1 + len(SEEDS) // 50)

    def test_lines_written_as_csv_read_back(self):
        for seed in SEEDS[:40]:
            rng = Random(seed)
            words = ["GET", "7", "a,b", '"', "2026-01-02", "c1", "#"]
            rows = [rng.choices(words, k=rng.randint(1, 4)) for _ in range(rng.randint(1, 9))]
            column_count = max(map(len, rows))
            expected = [[f"c{i + 1}" for i in range(column_count)]]
            expected += [row + [""] * (column_count - len(row)) for row in rows]
            write_file("in.txt", join_lines(" ".join(row) for row in rows))
            with self.subTest(rows=rows):
                self.run_command("select in.txt -o out.csv")
                self.assert_equal(
                    list(csv.reader(io.StringIO(self.run_and_capture("select out.csv")))), expected
                )
                self.assert_outcome("count out.csv", f"{len(rows)}\n")


if __name__ == "__main__":
    unittest.main()
