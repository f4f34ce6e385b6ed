"""Dialects of csv and tsv: separators, line terminators, titles and blank rows."""

import re
import unittest

from harness import AnyOrder, CliTestCase, ExpectedError, join_lines, write_file


class Dialects(CliTestCase):
    def test_separator_detection(self) -> None:
        for sep in ",;\t|":
            data = f"k{sep}v\na{sep}1\nb{sep}2\n"
            self.check_inputs("in.csv", (data, "select -f v,k", f"v{sep}k\n1{sep}a\n2{sep}b\n"))
        self.check_inputs(
            "in.csv",
            ("k;v\na,b;1,5\nc;2,5\n", "select -f k --to tsv", "k\na,b\nc\n"),
            ('k,v\n"a;b;c",1\n"d;e;f",2\n', "select -f v", "v\n1\n2\n"),
            ("k:v\na,b:1\n", "select -f v -t :", "v\n1\n"),
        )

    def test_line_terminator_detection(self) -> None:
        for end in ("\n", "\r\n", "\r"):
            data = f"v,k{end}1,b{end}2,a{end}3,b"
            self.check_inputs(
                "in.csv",
                (data, "sort -k k", f"v,k{end}2,a{end}1,b{end}3,b{end}"),
                (data, "reduce -k k --sum v", AnyOrder("a,2\nb,4\n", "k,sum_v\n")),
            )
        self.check_inputs("in.tsv", ("v\tk\r\n1\tb\r\n", "select -f k,v", "k\tv\nb\t1\n"))

    def test_titles_are_skipped(self) -> None:
        data = "k,v,w\na,1,x\nb,2,y\n"
        self.check_inputs(
            "in.csv",
            ("Sales report\n\n" + data, "cat", data),
            ("sep=;\n" + data.replace(",", ";"), "select -f v", "v\n1\n2\n"),
            ("one,full,row\n" + data, "cat --skip-lines 1", data),
            all_block_sizes=True,
        )
        self.check_inputs(
            "in.csv",
            (join_lines(f"note {i}" for i in range(20)) + data, "select -f v", "v\n1\n2\n"),
            (join_lines(f"note {i}" for i in range(30)) + data, "cat --skip-lines 30", data),
            ("Title\n" + data + "c,z,z\n", "sort -k v:n", ExpectedError(1, "in.csv:5:")),
        )

    def test_titles_are_reported_even_when_quiet(self) -> None:
        write_file("in.csv", "Sales report\nk,v\na,1\nb,2\n")
        result = self.run_command("count in.csv -q")
        self.assertEqual(result.stdout, "2\n")
        self.assert_contains(result.stderr, "sherd: ")

    def test_blank_rows(self) -> None:
        self.check_inputs(
            "in.csv",
            ("k,v\n\na,1\n,\n\r\nb,2\n\n", "cat", "k,v\na,1\nb,2\n"),
            ("k,v\na,1\n,\nb,2\n", "cat --keep-empty", "k,v\na,1\n,\nb,2\n"),
            ('k,v\na,1\n"",""\n', "count", "2\n"),
            ("k\na\n\nb\n", "count --header", "3\n"),
            all_block_sizes=True,
        )
        self.check_inputs("in.tsv", ("k\tv\n\na\t1\n\t\n", "count", "2\n"))
        self.check_inputs("in.jsonl", ("\n1\n\n\r\n2\n", "count", "2\n"))
        self.check_inputs("in.txt", ("\n1\n\n", "count", "3\n"))

    def test_bare_separators_are_counted_even_when_quiet(self) -> None:
        result = self.run_command("count --format csv -q", "k,v\na,1\n" + ",\n" * 13)
        self.assertEqual(result.stdout, "1\n")
        self.assert_contains(result.stderr, re.compile(r"\b13\b"))

    def test_written_empty_rows_read_back(self) -> None:
        self.run_command("select --format csv -f b,c -o out.csv", "a,b,c\n1,,\n2,x,y\n")
        self.assert_outcome(
            "select out.csv -f b,c --to jsonl", '{"b":"","c":""}\n{"b":"x","c":"y"}\n'
        )

    def test_quoted_tsv_error_suggests_csv(self) -> None:
        quoted = '"user"\t"n"\n"ann"\t"1"\n'
        self.check_inputs(
            "in.tsv",
            (quoted, "select -f user", ExpectedError(1, "in quotes", "--format csv")),
            (quoted, "select -f user --format csv", "user\nann\n"),
        )

    def test_cr_terminated_lines_produce_a_warning(self) -> None:
        for data, command, count, noted in (
            ("a\rb\r", "count", 1, True),
            ("a\rb\r", "count --record-end '\\r'", 2, False),
            ("a\rb\nc\r\n", "count", 2, False),
        ):
            result = self.run_command(command, data)
            self.assertEqual((int(result.stdout), "end in CR" in result.stderr), (count, noted))

    def test_quotes_in_tsv_are_literal(self) -> None:
        data = '1\t"hi" there\n2\t"open\n3\tz\n'
        self.check_inputs(
            "in.tsv", (data, "count", "3\n"), (data, "cat", data), all_block_sizes=True
        )


if __name__ == "__main__":
    unittest.main()
