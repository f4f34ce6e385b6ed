"""filter: the syntax of --where, and --match compared with Python's re module."""

import itertools
import json
import random
import re
import shlex
import unittest
from random import Random

from harness import CliTestCase, ExpectedError, decode, encode, join_lines, write_file

CSV = "n,toll,user name,price (usd)\n1,2,ann,3\n"
JSON = '{"n":1}\n{"n":1,"toll" : null,"user name":"ann","meta":{"low":0},"caf\\u00e9":1}\n'

HEADER = "user,bytes\n"
USAGE_CSV = HEADER + "bob,10\nann,9\nbob,2\ncy,9\nann,30\n"


def build_filter(name, condition):
    return f"filter {name} --where {shlex.quote(condition)}"


def build_csv(rows: str) -> str:
    return HEADER + join_lines(rows.split())


class Where(CliTestCase):
    def setUp(self):
        super().setUp()
        write_file("in.csv", CSV)
        write_file("in.jsonl", JSON)

    def test_expressions_are_rejected(self):
        for hint, *conditions in (
            ("repeat the option", "n > 0 and toll = x", "n>0&&n<2", "n BETWEEN 0 AND 2"),
            ("^(A|B)$", "n = 'a' or n = 'b'", 'n="a"||n="b"', "n in (1,2)", "n not in(1)"),
            ("--match", "n like 'a%'", "n ~ a", "n =~ a", "n !~ a"),
            ("-v", "not n = 1", "not(n = 1)", "n is null", "n is not null", "n != NULL"),
            ("one field", "n + 1 > 1", "n*2 > 1", "n - 1 > 1", "length(n) > 1", "'a' = 'a'"),
            ("one constant", "n = lower(n)", "n > 1 + 1", "0<n<2", "n=1,toll=2", "n = (1)"),
            ("arithmetic", "n > 2*3", "n = 3-2", "n < 1/2", "n > 1e-3*(2+3)", "n > 2**8"),
            ("a field", "n < toll", 'n = "user name"', "n<toll*2", "n > -toll", "n = toll-n"),
            ("FIELD OP VALUE", "n => 1", "n =< 1", "n === 1", "= 1", "!n", "n"),
            ("valid number", "n > 1,000", "n < 10k", "n >= $5", "n < 1e1000", "n >"),
            ("twice", "n = 'it's'", "n = 'open", "n = 'a' 'b'"),
        ):
            for name in ("in.csv", "in.jsonl"):
                self.check_commands(
                    *((build_filter(name, c), ExpectedError(2, hint)) for c in conditions)
                )

    def test_field_references_depend_on_the_format(self):
        write_file("in.txt", "1 2\n")
        for name, condition in (
            ("in.csv", "n < TOLL"),
            ("in.csv", "n < #2"),
            ("in.txt", "1 < #2"),
            ("in.jsonl", "n > meta.low"),
            ("in.jsonl", "n = café"),
        ):
            self.check_commands(
                (build_filter(name, condition), ExpectedError(2, "refers to a field"))
            )
        self.check_commands(
            (build_filter("in.jsonl", "n = low"), ""),
            (build_filter("in.jsonl", "n = meta.high"), ""),
            (build_filter("in.csv", "price (usd) == 3"), CSV),
            (build_filter("in.csv", "user name <> bob"), CSV),
        )

    def test_reference_in_a_late_record_is_found(self):
        write_file("late.jsonl", '{"a":"b","c":{"b":1}}\n' * 40_000 + '{"a":1,"b":1}\n')
        for options in ("-j 1", "-j 4 --block-size 64K"):
            command = f"{build_filter('late.jsonl', 'a = b')} {options} then count"
            self.assert_outcome(command, ExpectedError(2, "a = 'b'"))

    def test_constants_select_their_record(self):
        words = "/shop /toll c++ OR in O'Brien 2026-03-01 2026-10 2026/03/01 555-010-0199 en-US"
        words += " text/html 10.0.0.1 /x?a=1&b=2 YQ== /wiki/C_(letter) 12:30 0e12 0e34 3e41234 . -"
        literals = {word: word for word in [*words.split(), ""]}
        literals |= {"'rock and roll'": "rock and roll", '"a or b"': "a or b", "'toll'": "toll"}
        literals |= {"'it''s'": "it's", "'null'": "null", "'1 < 2'": "1 < 2", "true": "True"}
        values = list(literals.values())
        write_file(
            "in.csv", "v,toll\n" + join_lines(f"{value},{i}" for i, value in enumerate(values))
        )
        for i, literal in enumerate(literals):
            command = build_filter("in.csv", f"v = {literal}")
            self.check_commands((f"{command} then select -f toll", f"toll\n{i}\n"))

    def test_suggested_quoting_works_in_a_shell(self):
        for value in ("New York", 'a "b" or $c\'s `d`', "555-1234", "null", "v"):
            record = json.dumps({"v": value}) + "\n"
            write_file("in.jsonl", record)
            message = self.run_command(build_filter("in.jsonl", f"v = {value}"), status=2).stderr
            suggestion = re.search(r"write (--where .*)\)$", message)[1]
            self.assertEqual(self.run_shell(f"sherd filter in.jsonl {suggestion}").stdout, record)


class Match(CliTestCase):
    def test_against_python(self):
        rng = random.Random(16)
        alphabet = [*"aaabbb1 -éÉ分٣\u00a0", "\udce9", "\udcff", "\udced\udca0\udc80"]
        records = ["".join(rng.choices(alphabet, k=rng.randint(1, 6))) for _ in range(3000)]
        records += ["ab" * 50 + record for record in records[:100]]
        records = [decode(encode(record)) for record in records]
        write_file("in.txt", join_lines(records))
        patterns = (
            r"^\w+$ ^\S+$ \W\D ^\d a\s \bé a.*b ^[^a]{2}$ (?i)^é \ufffd ab|é (a|)b*a (?=a)b?a"
        )
        patterns += r" ([ab]|)\w+?a (?x)(a|)b*a#comment (?i)(?=A)b?a ^.{3}$ [\u0100-\uffff]|b$"
        for pattern in [*patterns.split(), "\ufffd"]:
            replaced = (re.sub("[\udc80-\udcff]", "\ufffd", record) for record in records)
            expected = join_lines(r for r, s in zip(records, replaced) if re.search(pattern, s))
            pcre_pattern = re.sub(r"\\u(....)", r"\\x{\1}", pattern)
            for prefix in ("", "(*NO_JIT)"):
                self.check_commands((f"filter in.txt --match '{prefix}{pcre_pattern}'", expected))

    def test_invalid_utf8_is_detected_at_every_offset(self):
        rng = random.Random(8)
        leads = b"\x80\xc0\xc1\xc2\xdf\xe0\xe1\xed\xef\xf0\xf1\xf4\xf5\xff"
        tails = b"a\x80\x8f\x90\x9f\xa0\xbf\xc2"
        records = [
            decode(b"x" * rng.randrange(35) + bytes([lead, *rng.choices(tails, k=tail_count)]))
            for lead, tail_count in itertools.product(leads, [0, 1, 2, 3, 4] * 300)
        ]
        expected = join_lines(record for record in records if re.search("[\udc80-\udcff]", record))
        self.check_inputs("in.txt", (join_lines(records), r"filter --match '\x{fffd}'", expected))

    def test_deep_backtracking_uses_the_memory_limit(self):
        write_file(
            "in.txt", join_lines(["ab" * 100_000 + "c", "éb" * 10_000 + "c", "ab" * 100_000 + "dc"])
        )
        for options in ("--memory 32M", "--memory 64M -j 4"):
            self.assert_outcome(f"filter in.txt --match '^(a|b|é)*c' {options} then count", "2\n")
        write_file("in.txt", "ab" * 500_000 + "c\n")
        command = "filter in.txt --match '^(a|b)*c' then count"
        self.assert_outcome(f"{command} --memory 32M", ExpectedError(1, "--memory"))
        self.assert_outcome(f"{command} --memory 512M", "1\n")


class FilterStep(CliTestCase):
    def test_match_where_and_invert_select_records(self) -> None:
        self.check_inputs(
            "in.csv",
            (USAGE_CSV, r"filter --match 'b,\d$'", build_csv("bob,2")),
            (USAGE_CSV, "filter --match '^9$' -f bytes", build_csv("ann,9 cy,9")),
            (USAGE_CSV, "filter --match '(?i)^(?!BOB)' -v", build_csv("bob,10 bob,2")),
            (USAGE_CSV, "filter --match nobody", HEADER),
            (
                USAGE_CSV,
                "filter --where 'bytes >= 9' --where 'user != ann'",
                build_csv("bob,10 cy,9"),
            ),
            (
                USAGE_CSV,
                "filter --where 'bytes > 2' --where 'bytes < 30' -v",
                build_csv("bob,2 ann,30"),
            ),
            (USAGE_CSV, "filter --where 'bytes = 9' --match ^c", build_csv("cy,9")),
        )
        self.check_inputs("in.txt", ("é\nab\n分\n", "filter --match '^.$'", "é\n分\n"))

    def test_literal_patterns_match_within_one_value(self) -> None:
        """The alphabet is small, so a literal often spans two fields or two records."""
        rng = Random(1)
        rows = [
            ["".join(rng.choices('ab.é"', k=rng.choice((0, 1, 3, 90)))) for _ in range(2)]
            for _ in range(600)
        ]
        records = [",".join('"' + cell.replace('"', '""') + '"' for cell in row) for row in rows]
        write_file("in.csv", join_lines(records))
        many = "|".join(f"{a}{b}{c}b" for a in "abé" for b in "abé" for c in "abé")
        for pattern in ("ab", "b|é", r'a\.b|é"a|bbbb', '","a', 'b"\n"', "a|", "a.b", many):
            for option, values in (("", records), ("-f 2", [row[1] for row in rows])):
                expected = [
                    r for r, v in zip(records, values, strict=True) if re.search(pattern, v)
                ]
                command = f"filter in.csv --no-header -t , --match '{pattern}' {option}"
                self.check_commands((command, join_lines(expected)))


if __name__ == "__main__":
    unittest.main()
