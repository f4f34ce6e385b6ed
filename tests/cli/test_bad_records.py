"""Error locations of malformed records, and --bad-records."""

import re
import unittest

from harness import CliTestCase, ExpectedError, join_lines, read_file, write_file


class BadRecords(CliTestCase):
    def test_error_names_the_line(self) -> None:
        self.check_inputs(
            "in.csv",
            (
                'k,v\n"a\nb",1\n\nc,x\n',
                "reduce --all --sum v",
                ExpectedError(1, "in.csv:5:", "number"),
            ),
            ("k,v\na,1\nb,2\nc\n", "sort -k k", ExpectedError(1, "in.csv:4:", "field")),
            ("k,v\na,1\nb,2\nc,3,4\n", "sort -k k", ExpectedError(1, "in.csv:4:", "field")),
            ('k,v\na,1\nb,"2\nc,3\n', "count", ExpectedError(1, "in.csv:3:", "quot")),
            ('k,v\na,1\n"b"c,2\n', "cat", ExpectedError(1, "in.csv:3:", "quot")),
            all_block_sizes=True,
        )
        self.check_inputs(
            "in.tsv", ("k\tv\na\t1\nb\t2\nc\n", "sort -k k", ExpectedError(1, "in.tsv:4:"))
        )
        for broken in ('{"a":1 "k":2}', '{"a":"open', '{"k":', "words"):
            data = '{"k":1}\n' + broken + "\n"
            self.check_inputs("in.jsonl", (data, "sort -k k", ExpectedError(1, "in.jsonl:2:")))

    def test_step_that_reads_no_field_passes_them_through(self) -> None:
        for name, data in (("in.csv", "k,v\na,1\nb,2\nc\nd,4,5\n"), ("in.jsonl", "{}\n{words}\n")):
            self.check_inputs(name, (data, "cat", data))

    def test_earliest_error_is_reported_for_any_thread_count(self) -> None:
        write_file("a.csv", "k,v\na,1\n")
        write_file("b.csv", "k,v\n" + '"a\nb",1\n' * 150_000 + "a,first\n" + "a,later\n" * 150_000)
        for options in ("-j 1", "-j 4", "-j 4 --block-size 64K"):
            command = f"reduce a.csv b.csv -k k --sum v {options}"
            self.assert_outcome(command, ExpectedError(1, "b.csv:300002:", "first"))

    def test_rejected_records_are_written_and_counted(self) -> None:
        bad = ["b,x\r\n", "c\n", '"d\ne",1,2\n']
        write_file("in.csv", "k,v\n" + "a,1\n" * 30 + "a,1\n".join(bad) + "a,1\n")
        for options in ("-q", "--block-size 5 -j 4"):
            result = self.run_command(
                f"reduce in.csv -k k --sum v --bad-records {self.make_unique_name()} {options}"
            )
            self.assertEqual(result.stdout, "k,sum_v\na,33\n")
            self.assert_contains(result.stderr, re.compile(r"\b3\b"))
        self.assertEqual([read_file("out0"), read_file("out1")], ["".join(bad)] * 2)

    def test_rejected_records_keep_their_order_across_batches(self) -> None:
        rows = [f'{{"v":{i}}}' if i % 100 else f"broken {i}" for i in range(150_000)]
        write_file("in.jsonl", join_lines(rows))
        good = join_lines(row for row in rows if row.startswith("{"))
        self.assert_outcome("sort in.jsonl -k v:n -j 4 --block-size 100K --bad-records bad", good)
        self.assert_equal(read_file("bad"), join_lines(rows[::100]))


if __name__ == "__main__":
    unittest.main()
