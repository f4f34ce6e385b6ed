"""select and explode."""

import unittest

from harness import CliTestCase


class SelectAndExplode(CliTestCase):
    def test_select_reorders_fields(self) -> None:
        self.check_inputs(
            "in.csv",
            ("a,b,c\n1,2,3\n", "select", "a,b,c\n1,2,3\n"),
            ("a,b,c\n1,2,3\n", "select -f c,1", "c,a\n3,1\n"),
            ("a,b,c\n1,2,3\n", "select -f c,a then select -f 2", "a\n1\n"),
        )

    def test_explode_splits_on_whitespace(self) -> None:
        self.check_inputs("in.txt", (" a  b\tc \r\n\n \nd", "explode", "a\nb\nc\nd\n"))
        self.check_inputs("in.csv", ('n,t\n1,"a, b"\n2,\n3,c\n', "explode -f t", "a,\nb\nc\n"))
        self.check_inputs("in.jsonl", ('{"t":"a\\tb \\u0063"}\n', "explode -f t", "a\nb\nc\n"))


if __name__ == "__main__":
    unittest.main()
