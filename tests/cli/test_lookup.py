"""lookup in partitioned datasets."""

import unittest

from harness import AnyOrder, CliTestCase, join_lines, write_file

HEADER = "user,bytes\n"
USAGE_CSV = HEADER + "bob,10\nann,9\nbob,2\ncy,9\nann,30\n"


def build_csv(rows: str) -> str:
    return HEADER + join_lines(rows.split())


class Lookup(CliTestCase):
    def test_lookup_finds_keys_under_each_partitioner(self) -> None:
        write_file("in.csv", USAGE_CSV)
        for step in (
            "repartition -n 7",
            "repartition -n 7 --by spark-sql",
            "group -n 2",
            "sort -n 3",
        ):
            name = self.store_dataset(f"{step} -k user in.csv")
            self.assertEqual(
                self.read_partitions(f"lookup {name} bob"), [build_csv("bob,10 bob,2")]
            )
            self.check_commands(
                (f"lookup {name} cy nobody ann", AnyOrder("ann,9\nann,30\ncy,9\n", HEADER)),
                (f"lookup {name} bo", HEADER),
            )


if __name__ == "__main__":
    unittest.main()
