"""join: types, keys and piped inputs."""

import unittest

from harness import CliTestCase, join_lines, write_file


class Join(CliTestCase):
    def setUp(self) -> None:
        super().setUp()
        write_file("left.csv", 'v,k\n1,b\n2,"x"\n3,a\n4,\n5,"b"\n')
        write_file("right.csv", "k,v\ny,6\nb,7\n,8\na,9\nb,0\n")

    def test_each_join_type(self) -> None:
        header, unmatched = "v,k,v_right ", " ,y,6 ,,8"
        inner = header + "1,b,7 1,b,0 3,a,9 5,b,7 5,b,0"
        left = header + "1,b,7 1,b,0 2,x, 3,a,9 4,, 5,b,7 5,b,0"
        for option, expected in (
            ("", inner),
            ("--type inner", inner),
            ("--type left", left),
            ("--type right", inner + unmatched),
            ("--type full", left + unmatched),
            ("--type semi", 'v,k 1,b 3,a 5,"b"'),
            ("--type anti", 'v,k 2,"x" 4,'),
        ):
            self.check_commands(
                (f"join left.csv right.csv -k k {option}", join_lines(expected.split())),
                (
                    f"cat left.csv then join right.csv -k k {option} --block-size 3",
                    join_lines(expected.split()),
                ),
            )

    def test_numeric_composite_and_null_keys(self) -> None:
        write_file("ids.csv", "n,id,j\np,3.0,a\nq,3,b\n")
        write_file("b.jsonl", '{}\n{"k":null}\n{"k":""}\n{"k":1}\n')
        self.check_commands(
            ("join left.csv ids.csv -k v --right-key id", "v,k,n,j\n3,a,q,b\n"),
            ("join left.csv ids.csv -k v:n --right-key id:n", "v,k,n,j\n3,a,p,a\n3,a,q,b\n"),
            ("join left.csv ids.csv -k k,v:n --right-key j,id:n", "v,k,n\n3,a,p\n"),
            ("join b.jsonl b.jsonl -k k --type semi", '{"k":1}\n'),
        )

    def test_either_side_may_be_a_pipe(self) -> None:
        self.assert_outcome(
            "join - left.csv -k k --format csv", "k,w,v\na,0,3\n", stdin="k,w\na,0\n"
        )
        self.assert_outcome(
            "join left.csv - -k k --format csv", "v,k,w\n3,a,0\n", stdin="k,w\na,0\n"
        )


class EmptyKeys(CliTestCase):
    def test_empty_keys_do_not_match(self) -> None:
        write_file("left.csv", "k,a\n,1\n,2\n")
        write_file("right.csv", "k,b\n,3\n,4\n,5\n")
        self.assert_outcome("join left.csv right.csv -k k", "k,a,b\n")


if __name__ == "__main__":
    unittest.main()
