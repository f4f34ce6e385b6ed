"""JSON Lines: record validation, duplicate members, surrogates, member names and unseen fields."""

import json
import unittest

from harness import (
    AnyOrder,
    CliTestCase,
    ExpectedError,
    join_lines,
    read_file,
    split_lines,
    write_file,
)

BROKEN_RECORDS = [
    '{"k":12',
    '{"k":"a}',
    '{"k":"a\\"}',
    '{"k":[1}]',
    '{"k":1}}',
    '{"k":1}{"k":2}',
    '{"k":1},',
    'x{"k":1}',
    "hello",
    "1 2",
    '"a" "b"',
    "tru",
    "[" * 70 + "]" * 69,
]
VALID_RECORDS = [
    '{"k":NaN,"v":[Infinity,-Infinity]}',
    ' {"k":"}\\\\"}\t',
    '{"k":"\\"]"}\r',
    "-1.5e3",
    '"a{"',
    "null",
    "NaN",
    "[" * 70 + "]" * 70,
]


def parse_records(output):
    return [json.loads(line) for line in split_lines(output)]


class Validation(CliTestCase):
    def test_every_step_reports_the_line(self):
        expected = ExpectedError(1, "in.jsonl:2: broken JSON")
        steps = ["cat", "shuffle", "distinct", "split -n 2", "ingest -o @d", "select -f k"]
        for record in BROKEN_RECORDS:
            write_file("in.jsonl", join_lines(['{"k":1}', record, '{"k":3}']))
            with self.subTest(record):
                self.check_commands(*((f"{step} in.jsonl", expected) for step in ["count", *steps]))

    def test_bad_records_are_written_to_the_reject_file(self):
        records = (BROKEN_RECORDS + VALID_RECORDS) * 1500
        write_file("in.jsonl", join_lines(records))
        expected = join_lines(VALID_RECORDS * 1500)
        for step in ("cat", "split -n 3", "filter -f . --match x -v"):
            self.assert_outcome(
                f"{step} in.jsonl --block-size 100K -j 3 --bad-records bad", expected
            )
            self.assert_equal(read_file("bad"), join_lines(BROKEN_RECORDS * 1500))
        self.assert_outcome(
            f"cat {self.store_dataset('ingest in.jsonl --bad-records bad')}", expected
        )

    def test_staged_job_checks_indexed_files(self):
        write_file("in.jsonl", join_lines(['{"k":1}'] * 500 + ['{"k":'] + ['{"k":2}'] * 500))
        self.run_shell("gzip -k in.jsonl")
        environment = {"SHERD_TEST_HOLD_BYTES": "2000", "SHERD_TEST_TASK_BYTES": "1000"}
        for name in ("in.jsonl", "in.jsonl.gz"):
            for step in ("shuffle", "split -n 3", "count"):
                result = self.run_command(f"{step} {name} -o @d", status=1, env=environment)
                self.assert_contains(result.stderr, f"{name}:501: broken JSON")

    def test_map_output_and_pipe(self):
        write_file("in.jsonl", '{"k":1}\n')
        self.assert_outcome(
            "map in.jsonl -c 'cut -c -5' then count", ExpectedError(1, ":1: broken JSON")
        )
        self.assert_outcome(
            "count --format jsonl", ExpectedError(1, ":2: broken JSON"), stdin='1\n{"k":'
        )

    def test_multi_line_value_is_named(self):
        for data in (json.dumps({"k": 1}, indent=1), '[{"k":1},\n{"k":2}]'):
            self.check_inputs(
                "in.jsonl", (data, "count", ExpectedError(1, "in.jsonl:1:", "indented JSON"))
            )

    def test_syntax_error_after_the_field(self):
        self.check_inputs(
            "in.jsonl", ('{"k":1 "v":2}\n', "select -f k", ExpectedError(1, "in.jsonl:1:"))
        )


class DuplicateMembers(CliTestCase):
    def test_last_member_wins(self):
        records = ['{"k":"a","v":1,"k":"b","v":2}', '{"k":"b","\\u006b":"a","v":3}']
        write_file("in.jsonl", join_lines(records))
        write_file("right.jsonl", '{"k":"x","w":1,"w_right":5,"k":"b","v":7,"v":8}\n')
        self.check_commands(
            ("select in.jsonl -f k,v --to lines", "b\t2\na\t3\n"),
            ("sort in.jsonl -k k", join_lines(reversed(records))),
            ("filter in.jsonl --where 'v = 2'", join_lines(records[:1])),
            ("reduce in.jsonl -k k --sum v --to lines", AnyOrder("a\t3\nb\t2\n")),
        )
        self.assertEqual(
            parse_records(self.run_and_capture("join in.jsonl right.jsonl -k k")),
            [{"k": "b", "v": 2, "w": 1, "w_right": 5, "v_right": 8}],
        )

    def test_last_object_replaces_the_previous_one(self):
        data = '{"m":{"a":1,"b":2},"m":{"b":3}}\n{"m":{"a":4}}\n'
        self.check_inputs("in.jsonl", (data, "select -f m.a,m.b --to lines", "\t3\n4\t\n"))


class LoneSurrogates(CliTestCase):
    def setUp(self):
        super().setUp()
        self.keys = ["a\ud800", "a\ud801", "a\udc00", "a\ufffd", "\U0001f600"]
        write_file("in.jsonl", join_lines(json.dumps({"k": key}) for key in self.keys))

    def test_json_output_keeps_them_distinct(self):
        for step in ("select -f k", "distinct -k k", "reduce -k k", "join in.jsonl -k k"):
            output = self.run_and_capture(f"{step} in.jsonl")
            records = parse_records(output.encode().decode())
            self.assertEqual(sorted(record["k"] for record in records), sorted(self.keys))

    def test_text_output_rejects_them(self):
        for step in ("select -f k --to lines", "reduce -k k --to lines", "explode -f k"):
            self.check_commands(
                (f"{step} in.jsonl", ExpectedError(1, "in.jsonl:1:", "lone surrogate")),
                (f"{step} in.jsonl --bad-records bad", AnyOrder(join_lines(self.keys[3:]))),
            )


class MemberNames(CliTestCase):
    def test_join_names_are_unique_and_equal_in_all_formats(self):
        for left, right, expected in (
            ("k,x", "k,x,x_right", "k,x,x_right,x_right_right"),
            ("k,x", "k,x_right,x", "k,x,x_right,x_right_right"),
            ("k,x,x_right", "k,x,x_right", "k,x,x_right,x_right_right,x_right_right_right"),
        ):
            left_values, right_values = (
                ["a", *(f"{side}{i}" for i in range(names.count(",")))]
                for side, names in (("l", left), ("r", right))
            )
            for side, names, values in (("l", left, left_values), ("r", right, right_values)):
                write_file(f"{side}.csv", join_lines([names, ",".join(values)]))
                write_file(
                    f"{side}.jsonl", join_lines([json.dumps(dict(zip(names.split(","), values)))])
                )
            values = left_values + right_values[1:]
            self.assert_outcome("join l.csv r.csv -k k", join_lines([expected, ",".join(values)]))
            for inputs in ("l.jsonl r.jsonl", "l.csv r.csv"):
                output = self.run_and_capture(f"join {inputs} -k k --to jsonl")
                self.assertEqual(parse_records(output), [dict(zip(expected.split(","), values))])

    def test_repeated_names_lose_no_value(self):
        write_file("in.csv", "k,x,x\na,1,2\n")
        write_file("in.jsonl", '{"count":5}\n')
        self.check_commands(
            (
                "join in.csv in.csv -k k --to jsonl",
                '{"k":"a","x":"1","x_3":"2","x_right":"1","x_3_right":"2"}\n',
            ),
            ("select in.jsonl -f count,count", '{"count":5,"count_2":5}\n'),
            ("reduce in.jsonl -k count --count", '{"count":5,"count_2":1}\n'),
        )

    def test_dotted_names_read_back(self):
        write_file("in.jsonl", '{"m":{"l":"en","x":2,"o":{"p":[7]}}}\n')
        write_file("in.csv", "Avg.,a..b\n1,2\n")
        self.run_command("reduce in.jsonl -k m.l,m.o --sum m.x -o sums.jsonl")
        self.run_command("select in.csv -o table.jsonl")
        self.check_commands(
            ("select sums.jsonl -f m.l,sum_m.x,m.o.p.0 --to lines", "en\t2\t7\n"),
            ("select table.jsonl -f Avg.,a..b --to lines", "1\t2\n"),
            (
                "join in.jsonl sums.jsonl -k m.l",
                '{"m":{"l":"en","x":2,"o":{"p":[7]}},"m.o":{"p":[7]},"sum_m.x":2}\n',
            ),
        )

    def test_nested_path_precedes_dotted_name(self):
        write_file("left.jsonl", '{"k":1}\n')
        write_file("in.jsonl", '{"m.l":2,"m":{"l":1}}\n')
        self.check_commands(
            ("select in.jsonl -f 'm.l,\"m.l\"' --to lines", "1\t2\n"),
            ("join left.jsonl in.jsonl -k k --right-key m.l", '{"k":1,"m.l":2,"m":{"l":1}}\n'),
        )


class UnseenFields(CliTestCase):
    def test_head_continues_until_each_field_is_seen(self):
        records = ['{"lang":1}'] * 100_000
        write_file("in.jsonl", join_lines([*records, '{"late":2}', *records, "{"]))
        write_file("early.jsonl", join_lines([*records, "{", *records, '{"late":2}']))
        write_file("valid.jsonl", join_lines(records))
        misspelled = ExpectedError(1, '"lnag"', 'did you mean "lang"')
        for options in ("-j 1", "-j 4 --memory 32M"):
            self.check_commands(
                (f"select in.jsonl -f late then head -n 1 {options}", '{"late":null}\n'),
                (f"select early.jsonl -f late then head {options}", ExpectedError(1, ":100001:")),
                (f"select valid.jsonl -f lnag then head then head -n 1 {options}", misspelled),
                (f"distinct valid.jsonl -k lnag then cat --records 0:2 {options}", misspelled),
                (f"shuffle valid.jsonl then select -f lnag then head {options}", misspelled),
            )

    def test_head_still_stops_an_endless_input(self):
        script = "(yes '{\"k\":null}' || true) | sherd select --format jsonl -f k then head -n 1"
        self.assertEqual(self.run_shell(script).stdout, '{"k":null}\n')


class Explode(CliTestCase):
    def test_containers_are_rejected(self):
        self.check_inputs(
            "in.jsonl",
            ('{"t":"a"}\n{"t":["b"]}\n', "explode -f t", ExpectedError(1, "in.jsonl:2:", "array")),
            ('{"t":{"b":1}}\n', "explode -f t", ExpectedError(1, "in.jsonl:1:", "object")),
            ('{"t":"[a] {b}"}\n{"t":7}\n', "explode -f t", "[a]\n{b}\n7\n"),
        )


if __name__ == "__main__":
    unittest.main()
