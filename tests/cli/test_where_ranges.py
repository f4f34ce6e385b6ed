"""Range tests in --where whose VALUE is not a plain number."""

import json
import shlex

from harness import CliTestCase, ExpectedError, join_lines, write_file

MISSING_VALUES = ["", " ", "NA", "n/a", "NaN", "NaT", "null", "None", "\\N", "-", "?"]
RANGE_OPERATORS = ["<", "<=", ">", ">="]


def build_count_command(path, condition, options=""):
    return f"filter {path} {options} --where {shlex.quote(condition)} then count"


class MissingDates(CliTestCase):
    def setUp(self):
        super().setUp()
        values = ["2019-06-30", "2020-01-01", "2021-06-30", *MISSING_VALUES]
        write_file(
            "in.csv", "id,d\n" + join_lines(f"{i},{value}" for i, value in enumerate(values))
        )
        records = [{"d": value} for value in values] + [{"d": None}, {"id": 1}]
        write_file("in.jsonl", join_lines(map(json.dumps, records)))

    def test_missing_values_fail_range_tests(self):
        for path in ("in.csv", "in.jsonl"):
            for condition, expected_count in (
                ("d<2020-01-01", 1),
                ("d<=2020-01-01", 2),
                ("d>2020-01-01", 1),
                ("d>=2020-01-01", 2),
                ("d < '2020-01-01'", 1),
                ("d < '2020-01-01 12:00:00'", 2),
                ("d > 2020-01-01T00:00:00Z", 1),
                ("d < 2020-02", 2),
            ):
                self.check_commands((build_count_command(path, condition), f"{expected_count}\n"))

    def test_inverted_range_test_keeps_missing_values(self):
        command = build_count_command("in.csv", "d<2020-01-01", "-v")
        self.assert_outcome(command, f"{len(MISSING_VALUES) + 2}\n")

    def test_other_text_comparisons_include_missing_values(self):
        for condition in ("d != 2020-01-01", "d > ''"):
            self.check_commands(
                (build_count_command("in.csv", condition), f"{len(MISSING_VALUES) + 2}\n")
            )
        self.assert_outcome(
            build_count_command("in.csv", "d < zebra"), f"{len(MISSING_VALUES) + 3}\n"
        )


class AmbiguousValues(CliTestCase):
    def assert_quotes_required(self, values, *message_fragments):
        """Checks that each value is a usage error only when it is unquoted in a range test."""
        for index, value in enumerate(values.split()):
            write_file("in.jsonl", json.dumps({"v": value}) + "\n")
            operator = RANGE_OPERATORS[index % len(RANGE_OPERATORS)]
            error = ExpectedError(2, *message_fragments, f"v {operator} '{value}'")
            self.check_commands(
                (build_count_command("in.jsonl", f"v{operator}{value}"), error),
                (build_count_command("in.jsonl", f"v >= '{value}'"), "1\n"),
                (build_count_command("in.jsonl", f"v = {value}"), "1\n"),
            )

    def test_zero_padded_numbers(self):
        self.assert_quotes_required("09 007 -05 00 01.5", "zero-padded", "remove the leading zeros")

    def test_non_iso_dates(self):
        values = "01/01/2020 1/2/20 31-12-2020 31.12.2020 31.12.20 2020-1-5 2020/01/5"
        values += " 01/01/2020T10:00 1-Jan-2020 01JAN2020 Jan-2020"
        self.assert_quotes_required(values, "ISO 8601", "YYYY-MM-DD")

    def test_trailing_characters(self):
        values = "5; -5; 5.5; .5; 1e3; 1e3x 5) 5€ 5: 5;6 2020-01-01;"
        self.assert_quotes_required(values, "trailing characters", "remove them")

    def test_unambiguous_values_need_no_quotes(self):
        values = "0 0.5 -0.5 1e3 2020-01 2020-01-05 2020/01/05 2020-01-05T10:00:00.5+01:00 12:30"
        values += " 2020-01-05T10:00Z 2026-Q1 1.2.10 10.0.10.1 555-010-0199 8f3a may b /shop"
        for value in values.split():
            write_file("in.jsonl", json.dumps({"v": value}) + "\n")
            self.check_commands((build_count_command("in.jsonl", f"v >= {value}"), "1\n"))
