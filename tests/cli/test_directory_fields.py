"""Fields that come from NAME=VALUE directory names."""

import unittest

from harness import AnyOrder, CliTestCase, write_file

CLEAN = "name,qty\nann,5\nbob,6\n"
STAGED_ENV = {"SHERD_TEST_TASK_BYTES": "64"}


class DirectoryFields(CliTestCase):
    def test_csv_rows_gain_directory_fields(self):
        write_file("d/year=2025/city=New%20York%2C/a.csv", "name,qty\r\nann,5\r\n")
        write_file("d/year=2026/city=__HIVE_DEFAULT_PARTITION__/a.csv", "name,qty\r\nbob,6")
        expected = 'name,qty,year,city\r\nann,5,2025,"New York,"\r\nbob,6,2026,\r\n'
        self.check_commands(
            ("cat d", expected),
            (f"cat {self.store_dataset('ingest d')}", expected),
            (f"cat {self.store_dataset('sort d -k qty', env=STAGED_ENV)}", expected),
            ("split d -n 2", expected),
            ("reduce d -k year --sum qty", AnyOrder("2025,5\n2026,6\n", "year,sum_qty\n")),
            ("select d/year=2025", 'name,qty,city\nann,5,"New York,"\n'),
            ("select d/year=2025 -f year", "year\n2025\n"),
        )
        self.assertEqual(self.run_shell("sherd cat d/*/*/a.csv").stdout, expected)

    def test_json_record_keeps_its_own_member(self):
        write_file("d/k=a/x.jsonl", '{"n":1}\n{"k":"own"}\n{ }\n7\n')
        self.assert_outcome("cat d", '{"n":1,"k":"a"}\n{"k":"own"}\n{ "k":"a"}\n7\n')

    def test_split_by_key_reads_back_unchanged(self):
        for name, content, key in (
            ("in.csv", CLEAN, "name"),
            ("in.tsv", "1\ta\n2\tb\n", "2"),
            ("in.jsonl", '{"m":{"l":"en"}}\n{"m":{"l":"fr"}}\n', "m.l"),
        ):
            write_file(name, content)
            directory = self.make_unique_name()
            self.run_command(f"split {name} -k {key} -o {directory}/")
            self.assert_outcome(f"cat {directory}", content)


if __name__ == "__main__":
    unittest.main()
