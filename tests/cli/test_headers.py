"""Header detection in csv and tsv, headers of several inputs, and field names."""

import unittest

from harness import CliTestCase, ExpectedError, write_file

AMBIGUOUS = ExpectedError(1, "--header")


class Headers(CliTestCase):
    def test_detection_rules_in_priority_order(self) -> None:
        rows: list[tuple[str, str, str | ExpectedError]] = [
            ("name,n\na,1\nb,2\n", "count", "2\n"),
            ("name,n\na,NA\nb,2\n", "count", "2\n"),
            ("n,2020\n5,1\n6,2\n", "count", "2\n"),
            ("a,b\na,y\n", "select -f b", "b\ny\n"),
            ("land,2020\nFR,1\n", "select -f land", "land\nFR\n"),
            ("land,2020,2021\nFR,1,3\n", "count", "1\n"),
            ("land,2010,2020\nFR,1,3\n", "count", AMBIGUOUS),
            ("0,1,2\n5,9,7\n", "count", AMBIGUOUS),
            ("a,17\nb,4\n", "count", "2\n"),
            ("7,3\n8,4\n", "count", "2\n"),
            ("a,x\nb,x\n", "count", AMBIGUOUS),
            ("a,NA\na,1\nb,2\n", "count", AMBIGUOUS),
            ("name,n\na,1\n", "count --no-header", "2\n"),
            ("a,17\nb,4\n", "count --header", "1\n"),
            ("0,1,2\n5,9,7\n", "count --no-header", "2\n"),
            ("k,v\n", "sort -k k", "k,v\n"),
            ("", "count", "0\n"),
        ]
        self.check_inputs("in.csv", *rows)
        self.check_inputs(
            "in.tsv",
            *(
                (data.replace(",", "\t"), command, expected)
                for data, command, expected in rows[:-2]
            ),
        )

    def test_default_without_evidence(self) -> None:
        self.check_inputs("in.csv", ("a,b\nc,d\n", "count", "1\n"))
        self.check_inputs("in.tsv", ("a\tb\nc\td\n", "count", AMBIGUOUS))

    def test_header_is_detected_once_per_union(self) -> None:
        write_file("b.csv", "k,v\nb,x\nk,v\n")
        self.check_inputs("a.csv", ("k,v\na,1\n", "cat b.csv", "k,v\na,1\nb,x\n"))
        write_file("b.csv", "c,d\ne,f\n")
        self.check_inputs("a.csv", ("a,17\nb,4\n", "count b.csv", "4\n"))

    def test_header_after_a_headerless_input_is_rejected(self) -> None:
        write_file("a.csv", "a,17\nb,4\n")
        write_file("b.csv", "name,n\nc,1\n")
        write_file("titled.csv", "Report\nname,n\nc,1\n")
        write_file("words.csv", "name,size\nc,big\n")
        write_file("mixed.csv", "c,x\n" + "d,1234567890123456789012345\n" * 150 + "e,y\n")
        self.check_commands(
            (
                "count a.csv b.csv",
                ExpectedError(1, "b.csv seems to have a header", "a.csv has none"),
            ),
            (
                "ingest a.csv titled.csv -o @x",
                ExpectedError(1, "titled.csv seems to have a header"),
            ),
            ("count b.csv a.csv", ExpectedError(1, "a.csv: its header differs")),
            ("count a.csv b.csv --no-header", "4\n"),
            ("count a.csv words.csv", "4\n"),
            ("count a.csv mixed.csv", "154\n"),
        )

    def test_field_name_resolution(self) -> None:
        data = "Name, Size ,name,7,1\na,b,c,d,e\n"
        for field, expected in (
            ("Name", "a"),
            ("name", "c"),
            ("SIZE", "b"),
            ("2", "b"),
            ('"7"', "d"),
            ('"1"', "e"),
            ("#1", "a"),
        ):
            command = f"select --header -f '{field}' then explode"
            self.check_inputs("in.csv", (data, command, f"{expected}\n"))
        self.check_inputs(
            "in.csv",
            (data, "select --header -f 1", ExpectedError(2, "1")),
            ('"a,b",c\n1,2\n', "select -f 'c,\"a,b\"'", 'c,"a,b"\n2,1\n'),
        )

    def test_inputs_with_reordered_columns_are_rejected(self) -> None:
        write_file("b.csv", "v,k\n2,b\n")
        self.check_inputs(
            "a.csv", ("k,v\na,1\n", "cat b.csv", ExpectedError(1, "b.csv")), all_block_sizes=True
        )

    def test_union_has_one_header(self) -> None:
        write_file("none.csv", "k,v\n")
        write_file("open.csv", "k,v\nb,2")
        self.check_inputs(
            "a.csv",
            ("k,v\na,1\n", "cat none.csv open.csv", "k,v\na,1\nb,2\n"),
            ("k,v\na,1\n", "cat open.csv none.csv a.csv", "k,v\na,1\nb,2\na,1\n"),
            all_block_sizes=True,
        )


if __name__ == "__main__":
    unittest.main()
