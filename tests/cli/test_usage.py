"""Help output and usage errors."""

import os
import re
import unittest

from harness import CliTestCase, ExpectedError, MessageFragment, write_file

COMMANDS = (
    *("ingest", "split", "coalesce", "map", "filter", "select", "explode", "sample"),
    *("repartition", "group", "reduce", "sort", "shuffle", "distinct", "join"),
    *("cat", "head", "count", "lookup", "ls", "info", "mv", "rm", "gc", "verify", "repair"),
)

# Rows of (invalid command line, fragment that its error message must contain).
USAGE_ERRORS: list[tuple[str, MessageFragment]] = [
    ("frobnicate", "frobnicate"),
    ("cat in.csv then frobnicate", "frobnicate"),
    ("cat in.csv then", "then"),
    ("cat in.csv then ls", "ls is not a step"),
    ("cat in.csv --frobnicate", "--frobnicate"),
    ("sort in.csv --fraction 0.5", "--fraction"),
    ("sort in.csv -k", "-k"),
    ("ingest in.csv", "-o"),
    ("map in.csv", "-c"),
    ("group in.csv", "-k"),
    ("join in.csv in.csv", "-k"),
    ("coalesce in.csv", "-n"),
    ("repartition in.csv -n 2 --by spark-sql", "-k"),
    ("filter in.csv", "filter"),
    ("sample in.csv", "sample"),
    ("split in.csv", "split"),
    ("split in.csv -n 2 --records 2", "--records"),
    ("sample in.csv --fraction 0.5 --records 2", "--fraction"),
    ("distinct in.csv -n 2", "-n"),
    ("join in.csv in.csv -k k -n 2", "-n"),
    ("split in.csv -n 0", "-n"),
    ("split in.csv -n -1", "-n"),
    ("split in.csv -n 2x", "-n"),
    ("split in.csv -n 18446744073709551618", "-n"),
    ("split in.csv --records 0", "--records"),
    ("cat in.csv --block-size 0", "--block-size"),
    ("cat in.csv --block-size 4Q", "--block-size"),
    ("cat in.csv --threads many", re.compile("--threads|-j")),
    ("cat in.csv --format parquet", "parquet"),
    ("cat in.csv --compress rar -o out/", "rar"),
    ("cat in.csv --executor cloud", "cloud"),
    ("cat in.csv --records one:two", "--records"),
    ("cat in.csv --encoding no-such-charset", "no-such-charset"),
    ("sample in.csv --fraction 1.5", "--fraction"),
    ("shuffle in.csv --seed soon", "--seed"),
    ("repartition in.csv -n 2 --by magic", "magic"),
    ("join in.csv in.csv -k k --type sideways", "sideways"),
    ("filter in.csv --match 'a('", re.compile(r"--match|a\(")),
    ("filter in.csv --where nonsense", "nonsense"),
    ("sort in.csv -k nameless", "nameless"),
    ("sort in.csv -k v:x", "v:x"),
    ("sort in.csv -k 0", "0"),
    ("sort in.csv -k 3", "3"),
    ("select in.csv -f k then sort -k v", "v"),
    ("repartition in.csv -n 100001", re.compile("100,?000")),
    ("cat in.csv --memory 1M", "32"),
    (f"ingest in.csv -o @{'n' * 201}", "200"),
    ("sort in.csv -o out.jsonl", "jsonl"),
    ("cat in.csv -o out.tsv.gz", "tsv"),
    ("select in.jsonl --to csv", "-f"),
]


class Usage(CliTestCase):
    def test_help_lists_every_command(self) -> None:
        self.assert_contains(
            self.run_and_capture("--help"), *(re.compile(rf"\b{name}\b") for name in COMMANDS)
        )

    def test_each_command_has_an_example(self) -> None:
        for name in COMMANDS:
            with self.subTest(name):
                result = self.run_command(f"{name} --help")
                self.assertRegex(result.stdout, rf"(?is)example.*\bsherd [^\n]*\b{name}\b")
                self.assertEqual(result.stderr, "")

    def test_help_fits_80_columns(self) -> None:
        for name in ("", *COMMANDS):
            self.assertLess(
                max(map(len, self.run_and_capture(f"{name} --help").splitlines())), 80, name
            )

    def test_typos_get_suggestions(self) -> None:
        write_file("in.csv", "user,users,Total Bytes\na,b,1\n")
        write_file(
            "in.jsonl", '{"tags":[],"t\\u0065xt":"a","\\u0069d":1,"meta":{"lang":{"id":1}}}\n'
        )
        for name in ("logs-2025", "logs-2026", "use"):
            self.run_command(f"ingest in.csv -o @{name} --store s")
        for command, status, suggestion in (
            ("srot in.csv", 2, "sort"),
            ("SORT in.csv", 2, "sort"),
            ("repart in.csv", 2, "repartition"),
            ("help shufle", 2, "shuffle"),
            ("cat in.csv then haed", 2, "head"),
            ("sample --fracton=1", 2, "--fraction"),
            ("repartition --fracton=1", 2, "--fractions"),
            ("cat in.csv then sort --kye 1", 2, "--key"),
            ("ls --jsno", 2, "--json"),
            ("sort in.csv -k uesrs", 2, '"users"'),
            ("reduce in.csv --sum total_bytes", 2, '"Total Bytes"'),
            ("reduce in.csv --count then sort -k cuont", 2, '"count"'),
            ("distinct in.jsonl -k txet", 1, '"text"'),
            ("select in.jsonl -f id,meta.lnag.id", 1, '"meta.lang.id"'),
            ("select in.jsonl -f tags.text", 1, None),
            ("cat @use @lgos-2026", 1, "@logs-2026"),
            ("join @use @sue -k 1 -o @new", 1, "@use"),
            ("info @logs_2025", 1, "@logs-2025"),
            ("mv @us @logs-2027", 1, "@use"),
            ("rm @uses", 1, "@use"),
            ("verify @uses", 1, "@use"),
            ("frobnicate", 2, None),
            ("cat --frobnicate", 2, None),
            ("sort in.csv -k colour", 2, None),
            (f"sort in.csv -k {'u' * 300}", 2, None),
            ("cat @nothing", 1, None),
            ("cat missing.csv -o @uses", 1, None),
        ):
            with self.subTest(command):
                message = self.run_command(f"{command} --store s", status=status).stderr
                match = re.search(r"\(did you mean (.*)\?\)", message)
                self.assertEqual(match and match[1], suggestion, message)

    def test_no_command(self) -> None:
        self.assert_contains(self.run_command("", status=2).stderr, "sherd")

    def test_usage_errors_create_no_files(self) -> None:
        write_file("in.csv", "k,v\na,1\n")
        write_file("in.jsonl", '{"k":1}\n')
        self.check_commands(
            *((command, ExpectedError(2, fragment)) for command, fragment in USAGE_ERRORS)
        )
        self.assertEqual(sorted(os.listdir()), ["in.csv", "in.jsonl"])

    def test_global_options_are_accepted_at_any_position(self) -> None:
        write_file("in", "k,v\nb,1\na,2\n")
        options = "--format csv -j 2 --memory 1G --executor threads --block-size 1K -q"
        self.check_commands(
            (f"sort {options} -k k in then head -n 1", "k,v\na,2\n"),
            (f"sort in -k k then head -n 1 {options}", "k,v\na,2\n"),
        )

    def test_store_commands_accept_global_options(self) -> None:
        name = self.store_dataset("ingest", "a\n")
        options = "-j 2 --memory 1G --tmp . --executor threads --block-size 1K -q"
        self.assertEqual(self.list_datasets(options), {name[1:]: 1})
        self.assert_outcome("verify --memory 1M", ExpectedError(2, "minimum is 32M"))
        self.assert_contains(
            self.run_command("verify --store typo").stderr, "there is no store in typo"
        )
        self.assert_outcome("ls -o list", ExpectedError(2, "ls takes no --output"))

    def test_then_as_a_value(self) -> None:
        self.assert_outcome(
            "filter --match then then head -n 1", "then\n", stdin="now\nthen\nthen too\n"
        )

    def test_sizes_are_powers_of_1024(self) -> None:
        for size, first in (("1000", 1000), ("1K", 1024), ("1M", 2**20)):
            name = self.store_dataset(f"ingest --block-size {size}", "a\n" * (first // 2 + 1))
            self.assertEqual(
                [block["bytes"] for block in self.get_info(name)["blocks"]], [first, 2]
            )

    def test_long_options_are_not_abbreviated(self):
        write_file("rows.txt", "--over\n")
        self.check_commands(
            ("cat rows.txt --over", ExpectedError(2, "no option --over ", "--overwrite")),
            ("cat rows.txt --mem=64M", ExpectedError(2, "no option --mem ", "--memory")),
            ("cat rows.txt --mem", ExpectedError(2, "no option --mem ")),
            ("cat rows.txt --quie=1", ExpectedError(2, "no option --quie ")),
            ("cat rows.txt --quiet -%q", ExpectedError(2, "no option -%")),
            ("filter rows.txt --match --over --memory=64M", "--over\n"),
        )


if __name__ == "__main__":
    unittest.main()
