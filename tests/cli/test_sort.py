"""sort: key flags, stability, and agreement with sort(1)."""

import unittest
from random import Random

from harness import SPILL_ENV, CliTestCase, decode, join_lines, run_tool, split_lines, write_file

HEADER = "user,bytes\n"
USAGE_CSV = HEADER + "bob,10\nann,9\nbob,2\ncy,9\nann,30\n"


def build_csv(rows: str) -> str:
    return HEADER + join_lines(rows.split())


class Sort(CliTestCase):
    def test_numeric_reversed_and_multi_field_keys(self) -> None:
        self.check_inputs(
            "in.csv",
            (USAGE_CSV, "sort -k bytes", build_csv("bob,10 bob,2 ann,30 ann,9 cy,9")),
            (USAGE_CSV, "sort -k bytes:nr", build_csv("ann,30 bob,10 ann,9 cy,9 bob,2")),
            (USAGE_CSV, "sort -k user:r,bytes:n", build_csv("cy,9 bob,2 bob,10 ann,9 ann,30")),
            (USAGE_CSV, "sort -k bytes:nr then head -n 3", build_csv("ann,30 bob,10 ann,9")),
            (build_csv("a!,1 a,2 a\0,0"), "sort -k user,bytes", build_csv("a,2 a\0,0 a!,1")),
            (build_csv("a,1 ab,2 a\0,0"), "sort -k user:r", build_csv("ab,2 a\0,0 a,1")),
        )

    def test_sort_matches_coreutils(self) -> None:
        rng = Random(1)

        def generate_word() -> str:
            stem = rng.choice([b"", b"12345678", b"shared prefix " * 3])
            return decode(stem + bytes(rng.choices(b"\0\1 aAb\x7f\x80\xff", k=rng.randrange(4))))

        data = join_lines(
            f"{generate_word()}:{rng.randint(-999, 999) / 8}:{generate_word()}" for _ in range(5000)
        )
        write_file("in.txt", data)
        for sherd_options, coreutils_options in (
            ("", ""),
            ("-k 1", "-k1,1"),
            ("-k 3:r", "-k3,3r"),
            ("-k 2:n", "-k2,2n"),
            ("-k 1,2:nr,3", "-k1,1 -k2,2nr -k3,3"),
        ):
            expected = run_tool(f"sort -s -t : {coreutils_options}", data)
            for env in ({}, SPILL_ENV):
                with self.subTest(sherd_options, env=env):
                    command = f"sort in.txt -t : {sherd_options} --block-size 20K"
                    self.assert_equal(self.run_and_capture(command, env=env), expected)
                    top = self.run_and_capture(f"{command} then head -n 700", env=env)
                    self.assert_equal(top, "".join(split_lines(expected)[:700]))


if __name__ == "__main__":
    unittest.main()
