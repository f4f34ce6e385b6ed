"""Detection of formats, preambles and irregular dialects."""

import unittest

from harness import SPILL_ENV, CliTestCase, ExpectedError, join_lines, read_file, write_file

CLEAN = "name,qty\nann,5\nbob,6\n"
STAGED_ENV = {"SHERD_TEST_TASK_BYTES": "64"}


class IrregularDialects(CliTestCase):
    def test_reads_as_the_clean_file(self):
        for content, options in (
            ("name,qty\nann,5,\nbob,6,\n", ""),
            ("name,qty,\nann,5\nbob,6\n", ""),
            ("name,qty,\nann,5,\nbob,6,\n", ""),
            ('name,qty\nann,5\n"name","qty"\r\nbob,6\n', ""),
            ("name, qty\nann,  5\nbob, 6\n", ""),
            ("name,qty\nann,5\nbob,6\x1a", ""),
            ("name,qty\nann,5\n\ufeffname,qty\nbob,6\n", ""),
            ("# a, b\n#\n\nname,qty\nann,5\nbob,6\n", ""),
            ("Report, March\nAccount:,12\nname,qty\nann,5\nbob,6\n", ""),
            ('%a,"\nname,qty\nann,5\n%b,"\nbob,6\n% end', "--comment %"),
        ):
            self.check_inputs("in.csv", (content, f"cat {options}", CLEAN), all_block_sizes=True)
            with self.subTest(content):
                name = self.store_dataset(f"ingest in.csv --block-size 9 {options}")
                self.check_commands((f"cat {name}", content), (f"sort {name} -k qty:n", CLEAN))
                for env in (SPILL_ENV, STAGED_ENV):
                    name = self.store_dataset(
                        f"split in.csv -n 2 then sort -k name {options}", env=env
                    )
                    self.assert_outcome(f"cat {name}", CLEAN)

    def test_quotes_after_spaces(self):
        content = 'k, v\n1, "a,""b""\nc"\n2,' + " " * 70 + '",\n"\n'
        expected = '{"k":"1","v":"a,\\"b\\"\\nc"}\n{"k":"2","v":",\\n"}\n'
        self.check_inputs("in.csv", (content, "select --to jsonl", expected), all_block_sizes=True)

    def test_error_names_the_original_line(self):
        write_file("in.csv", "k, v\n# note\na, 1\nk, v\nb, x\n")
        name = self.store_dataset("ingest in.csv --comment '#' --header")
        for source in ("in.csv --comment '#'", name):
            self.assert_outcome(f"reduce {source} --all --sum v", ExpectedError(1, "in.csv:5:"))

    def test_row_names(self):
        self.check_inputs(
            "in.csv",
            ('"a","b"\n"1",4,"x"\n"2",5,"y"\n', "select -f b,a", "b,a\nx,4\ny,5\n"),
            # The header lacks its last column name, not its first.
            ("name,qty\nann,5,x\nbob,6,y\n", "count", ExpectedError(1, "--skip-lines")),
            ("name,n\nLee, Ann,5\nDoe, Bob,6\n", "select -f name", ExpectedError(1, "in.csv:2:")),
        )

    def test_backslash_escapes(self):
        content = 'k,v\n"a\\"b\\\\",1\nc\\d,2\n'
        expected = '{"k":"a\\"b\\\\"}\n{"k":"c\\\\d"}\n'
        self.check_inputs(
            "in.csv",
            (content, "select -f k --to jsonl --escape '\\'", expected),
            (content, "count", ExpectedError(1, "in.csv:2:", "--escape")),
            all_block_sizes=True,
        )
        write_file("in.csv", 'k,v\n"a"b,1\n')
        self.assertNotIn("backslash", self.run_command("count in.csv", status=1).stderr)

    def test_unclosed_quote_is_not_blamed_on_memory(self):
        write_file("in.csv", 'k,v\na,1\nb,"2\n' + "c,3\n" * 2_000_000)
        message = self.run_command("count in.csv --memory 32M", status=1).stderr
        self.assert_contains(message, "in.csv:3:", "unterminated quoted field")
        self.assertNotIn("--memory", message)


class AmbiguousLines(CliTestCase):
    def test_error_names_the_option_that_resolves_it(self):
        rows = join_lines(f"{i}\tx" for i in range(20_000))
        self.check_inputs(
            "in.csv",
            ("Report,March\nname,qty\nann,5\nbob,6\n", "count", ExpectedError(1, "--skip-lines 1")),
            ("a,1\nb,2\nc,d,e\nf,g,h\ni,j,k\n", "count", ExpectedError(1, "--skip-lines 2")),
            ("k,v\na,1\n# end\n", "count", ExpectedError(1, "in.csv:3:", "--comment")),
            ("a,b\nc,d\na,b\n", "count", ExpectedError(1, "in.csv:3:", "--no-header")),
            ("word\napple\nword\n", "count --header", ExpectedError(1, "in.csv:3:", "--no-header")),
        )
        self.check_inputs(
            "in.tsv",
            (
                rows + '1\t"say ""hi"""\n',
                "count",
                ExpectedError(1, "in.tsv:20001:", "--format csv"),
            ),
            ('"a"\t"b"\n"1"\t1\t"x"\n"2"\t2\t"y"\n', "count", ExpectedError(1, "--format csv")),
            ("land\t400\t410\t420\nFR\t1\t2\t9\n", "count", ExpectedError(1, "--header")),
        )
        self.check_inputs(
            "in.tsv", (rows + '1\t"a\nb"\n', "count", ExpectedError(1, "in.tsv:20002:", "csv"))
        )

    def test_rows_that_start_with_a_hash_are_kept(self):
        self.check_inputs(
            "in.csv",
            ("#fff,1\n#000,2\nred,3\n", "count", "3\n"),
            ("#fff,1\n#000,2\n", "count", "2\n"),
            ("##version=4\n#id,n\na,1\n", "select -f n", "n\n1\n"),
            ("# x,y\n1,2\n3,4\n", "select -f y", "y\n2\n4\n"),
        )

    def test_replacing_an_input_deletes_no_skipped_line(self):
        for content, options in (("# a\n" + CLEAN, ""), (CLEAN + "%b\n", "--comment %")):
            write_file("in.csv", content)
            self.assert_outcome(
                f"sort in.csv -o ./in.csv {options}", ExpectedError(1, "would delete")
            )
            self.assertEqual(read_file("in.csv"), content)
        write_file("in.csv", "Title\n" + CLEAN)
        self.run_command("sort in.csv -o in.csv --skip-lines 1")
        self.assert_outcome("map in.csv -c cat -o in.csv", ExpectedError(2, "--pass-header"))
        self.assertEqual(read_file("in.csv"), CLEAN)


class FormatFromContent(CliTestCase):
    def test_pipe_and_file_without_extension(self):
        for content, command, expected in (
            (CLEAN, "count", "2\n"),
            (CLEAN.replace(",", ";"), "select -f 2", "qty\n5\n6\n"),
            ('k\tv\n"a\t1\nb\t2\n', "select -f 1 --to csv", 'k\n"""a"\nb\n'),
            ('k\tv\n"a\nb"\t1\n', "count", "1\n"),
            ("Title\nk,v\na,b\n", "select -f v", "v\nb\n"),
            ("v\n1\n2\n", "reduce --all --sum v", "sum_v\n3\n"),
            ('{"k":1}\n\n{"k":2}\n', "count", "2\n"),
            ('{"k":1}\nplain text\n', "filter --match plain", "plain text\n"),
            ("a,1\nb,2\n", "select -f 1", "a,1\nb,2\n"),
            ("k,v\na,1\nb,2,3\n", "count", "3\n"),
            ("", "reduce --all --count --sum v", '{"count":0,"sum_v":null}\n'),
            ("word\n1\n2\n", "count", "3\n"),
            (CLEAN, "count --format lines", "3\n"),
        ):
            with self.subTest(content):
                self.assert_outcome(command, expected, stdin=content)
            self.check_inputs("in", (content, command, expected))

    def test_text_extensions_are_lines(self):
        for name in ("in.txt", "in.LOG", "in.log.1"):
            self.check_inputs(name, (CLEAN, "count", "3\n"))

    def test_json_array_is_not_one_record(self):
        self.check_inputs(
            "in.json",
            ('[{"a":1},{"a":2}]\n', "count", ExpectedError(1, "JSON array")),
            ("[1]\n[2]\n", "count", "2\n"),
        )

    def test_first_line_of_a_log_is_not_delayed(self):
        with self.start_process("head -n 1") as child:
            child.stdin.write(b"2026-03-01 10:00:00,123 INFO up\n")
            self.assertEqual(child.wait(timeout=60), 0)


if __name__ == "__main__":
    unittest.main()
