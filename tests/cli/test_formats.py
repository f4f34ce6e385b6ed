"""Field extraction in each format, and conversion between formats."""

import csv
import io
import json
import re
import unittest
from random import Random

from harness import AnyOrder, CliTestCase, ExpectedError, read_file, split_lines, write_file


class Lines(CliTestCase):
    def test_field_separators_and_byte_ranges(self) -> None:
        self.check_inputs(
            "in.txt",
            ("  a \t b  c \n", "select -f 3,1", "c\ta\n"),
            ("a::c d\n", "select -t : -f 3,2,1", "c d::a\n"),
            ("abcdef\n", "select -f 2-4b,1-1b", "bcd\ta\n"),
            ("a2\nb1\n", "sort -k 2-2b", "b1\na2\n"),
            ("b\nx\0a\0", r"sort --record-end '\0'", "a\0b\nx\0"),
            ("a\n3b\n1c\n2", "sort --record-size 3 -k 3-3b", "b\n1c\n2a\n3"),
        )

    def test_absent_fields(self) -> None:
        data = "p\nq b\nr\ns a\nt b\n"
        self.check_inputs(
            "in.txt",
            (data, "sort -k 2", "s a\nq b\nt b\np\nr\n"),
            (data, "distinct -k 2", "p\nq b\nr\ns a\n"),
            (data, "reduce -k 2 --count", AnyOrder("a\t1\nb\t2\n\t2\n")),
            (data, "sort -k 9", ExpectedError(1, "9")),
            ("", "sort -k 9", ""),
        )


class Csv(CliTestCase):
    def test_against_the_csv_module(self) -> None:
        rng = Random(1)
        for end in ("\n", "\r\n"):
            rows = [
                [str(i), *("".join(rng.choices('aé ,;"\n\r\\', k=rng.randrange(90))) for _ in "ab")]
                for i in range(2000)
            ]
            buffer = io.StringIO()
            writer = csv.writer(buffer, quoting=csv.QUOTE_NONNUMERIC, lineterminator=end)
            writer.writerows([["id", "a", "b"], *rows])
            write_file("in.csv", buffer.getvalue())
            actual = self.run_and_capture("select in.csv -f b,id --block-size 4093")
            expected = [["b", "id"], *([b, i] for i, _, b in rows)]
            self.assert_equal(list(csv.reader(io.StringIO(actual, newline=""))), expected)
            objects = [
                json.loads(line)
                for line in split_lines(self.run_and_capture("select in.csv --to jsonl"))
            ]
            self.assert_equal(objects, [{"id": i, "a": a, "b": b} for i, a, b in rows])

    def test_one_column_reads_back(self) -> None:
        write_file("in.csv", "t,n\nFoo | Bar,1\nBaz | Qux,2\na;b,3\n")
        self.run_command("select in.csv -f t -o one.csv")
        self.assert_outcome("select one.csv -f 1 --to tsv", "t\nFoo | Bar\nBaz | Qux\na;b\n")

    def test_line_terminator_is_never_the_separator(self) -> None:
        self.check_inputs("in.csv", ("sep=\na,b\nx,2\ny,4\n", "select -f a", "a\nx\ny\n"))

    def test_aggregate_name_omits_surrounding_spaces(self) -> None:
        self.check_inputs("in.csv", ("k, v\na, 1\na, 2\n", "reduce -k k --sum v", "k,sum_v\na,3\n"))

    def test_title_without_header_needs_skip_lines(self) -> None:
        data = "Title\na,1\nb,2\nc,3\n"
        self.check_inputs(
            "in.csv",
            (data, "count", ExpectedError(1, "--skip-lines")),
            (data, "count --skip-lines 1", "3\n"),
        )

    def test_quoted_values_compare_by_content(self) -> None:
        data = 'k,v\n"b",1\n"a,""x""",2\n"a\nz",3\n'
        self.check_inputs(
            "in.csv",
            (data, "sort -k k", 'k,v\n"a\nz",3\n"a,""x""",2\n"b",1\n'),
            (data, "select", 'k,v\nb,1\n"a,""x""",2\n"a\nz",3\n'),
            (data, "filter -f k --match '^a,\"x\"$'", 'k,v\n"a,""x""",2\n'),
            ('k,v\na,1\n"a","1"\n"a,1",\n', "distinct", 'k,v\na,1\n"a,1",\n'),
            ("k,v\nab,c\na,bc\n", "distinct -k k,v", "k,v\nab,c\na,bc\n"),
        )

    def test_irregular_quotes_and_numeric_names_at_every_block_size(self) -> None:
        years = "land,2020,2021\nFR,1,3\n"
        self.check_inputs(
            "in.csv",
            ('id,t\n1,"x\n2,y\n"\n3,z\n', "count", "2\n"),
            ('id,t\n1,7" disk\n2,x\n3,9" y\n', "select -f id", "id\n1\n2\n3\n"),
            ('id,t\n1,"a\\"b"\n2,c\n', "count", ExpectedError(1, "in.csv:2:", "quot")),
            (years, "reduce --all --sum 2", "sum_2020\n1\n"),
            ('k,v\n7,a\n"7",b\n', "reduce -k k --count", "k,count\n7,2\n"),
            all_block_sizes=True,
        )


class Json(CliTestCase):
    def test_field_paths(self) -> None:
        data = '{"x":{"k":0},"s":"\\"k\\":1}", "meta" : {"lang":"en"},"tags":["a",[2]],"k":true}\n'
        self.check_inputs(
            "in.jsonl",
            (data, "select -f k,meta.lang", '{"k":true,"meta.lang":"en"}\n'),
            (data, "select -f tags.1.0,tags.0,x", '{"tags.1.0":2,"tags.0":"a","x":{"k":0}}\n'),
            (data, "select -f nameless", ExpectedError(1, "nameless")),
            ('"b"\n"a"\n', "sort -k .", '"a"\n"b"\n'),
            ('{"\\u006b":1}\n', "select -f k", '{"k":1}\n'),
            ('{"k":1}\n{"j":2}\n', "select -f j,k", '{"j":null,"k":1}\n{"j":2,"k":null}\n'),
        )

    def test_key_equality_and_null_ordering(self) -> None:
        absent = '{}\n{"k":null}\n{}\n'
        self.check_inputs(
            "in.jsonl",
            ('{"k":7}\n{"k":"7"}\n{"k":7.0}\n', "distinct -k k", '{"k":7}\n{"k":7.0}\n'),
            ('{"k":"😀/"}\n{"k":"\\ud83d\\uDE00\\/"}\n', "distinct -k k", '{"k":"😀/"}\n'),
            (absent + '{"k":"z"}\n{"k":""}\n', "sort -k k", '{"k":""}\n{"k":"z"}\n' + absent),
            (absent + '{"k":1}\n', "distinct -k k", absent + '{"k":1}\n'),
            (
                absent + '{"k":"null"}\n',
                "reduce -k k --count",
                AnyOrder('{"k":null,"count":3}\n{"k":"null","count":1}\n'),
            ),
        )

    def test_nesting_limit(self) -> None:
        def build_nested_record(depth: int) -> str:
            return '{"a":' + "[" * (depth - 1) + "]" * (depth - 1) + ',"k":1}\n'

        expected_error = ExpectedError(1, "in.jsonl:1:", re.compile("1,?024"))
        self.check_inputs(
            "in.jsonl",
            (build_nested_record(1024), "select -f k", '{"k":1}\n'),
            (build_nested_record(1025), "select -f k", expected_error),
            (build_nested_record(200_000), "select -f k", expected_error),
        )

    def test_line_separator_and_unicode_escape_at_every_block_size(self) -> None:
        self.check_inputs(
            "in.jsonl",
            ('{"t":"a\u2028b"}\n', "count", "1\n"),
            ('{"k":"A"}\n{"k":"\\u0041"}\n', "distinct -k k", '{"k":"A"}\n'),
            all_block_sizes=True,
        )


class Conversion(CliTestCase):
    def test_to_option_converts_between_formats(self) -> None:
        data = 'k,v\n"a,""b""",1\n'
        self.check_inputs(
            "in.csv",
            (data, "select --to tsv", 'k\tv\na,"b"\t1\n'),
            (data, "select --to jsonl", '{"k":"a,\\"b\\"","v":"1"}\n'),
            (data, "reduce -k v --count --to jsonl", '{"v":"1","count":1}\n'),
            (data, "select --to jsonl then filter --where 'v = 1' then count", "1\n"),
            ('k,v\na,1\n"b\tc",2\n', "select --to tsv", ExpectedError(1, "in.csv:3:")),
            ('k,v\na,1\n"b\nc",2\n', "select --to tsv", ExpectedError(1, "in.csv:3:")),
        )
        self.check_inputs("in.tsv", ('k\tv\na,"b"\t1\n', "select --to csv", data))
        self.check_inputs("in.txt", ("a,b c\n", "select -f 1,2 --to csv", 'c1,c2\n"a,b",c\n'))
        self.check_inputs(
            "in.jsonl",
            (
                '{"a":{"b":"\\u00e9,"},"n":1.5}\n{"n":2}\n',
                "select -f a.b,n --to csv",
                'a.b,n\n"é,",1.5\n,2\n',
            ),
        )

    def test_output_extension_selects_the_format(self) -> None:
        write_file("in.csv", "k,v\na,1\n")
        for command, name, expected in (
            ("select in.csv", "out.tsv", "k\tv\na\t1\n"),
            ("reduce in.csv -k k --sum v", "out.jsonl", '{"k":"a","sum_v":1}\n'),
        ):
            self.run_command(f"{command} -o {name}")
            self.assertEqual(read_file(name), expected)

    def test_joins_across_formats(self) -> None:
        write_file("a.csv", 'k,x\n"7",p\n8,q\n')
        write_file("b.tsv", "y\tk\nr,s\t7\n")
        write_file("c.jsonl", '{"k":7, "z":[1]}\n{"k":9, "z":2}\n')
        self.check_commands(
            ("join a.csv b.tsv -k k", 'k,x,y\n7,p,"r,s"\n'),
            ("join b.tsv a.csv -k k", "y\tk\tx\nr,s\t7\tp\n"),
            ("join c.jsonl a.csv -k k", '{"k":7,"z":[1],"x":"p"}\n'),
            ("join a.csv c.jsonl -k k --to jsonl", '{"k":"7","x":"p","z":[1]}\n'),
            ("join a.csv c.jsonl -k k --type semi", 'k,x\n"7",p\n'),
            ("join c.jsonl b.tsv -k k --type anti", '{"k":9, "z":2}\n'),
        )


if __name__ == "__main__":
    unittest.main()
