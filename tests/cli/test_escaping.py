"""Control characters in names are escaped in messages and listings."""

import json
import re
import shlex
import unittest

from harness import CliTestCase, write_file

CONTROL_CHARACTER = re.compile("[\0-\t\v-\x1f\x7f-\x9f]")


class Escaping(CliTestCase):
    def test_control_characters_are_escaped(self):
        name = "k\x1b[31m\x9b\x7f\x07é"
        write_file(f"{name}.csv", f"{name},v\n{name},1\n")
        path, key = shlex.quote(f"{name}.csv"), shlex.quote(name)
        self.run_command(f"sort {path} --header -k 1 -o @a")
        self.assertIn("\x9b\x7f", json.loads(self.run_and_capture("ls --json"))[0]["sorted_by"])
        self.assertIn(name, self.get_info("@a")["lineage"][0]["arguments"])
        for command, status in (
            ("ls", 0),
            ("ls --json", 0),
            ("info @a", 0),
            ("info @a --json", 0),
            ("sort @a -k 1:n", 1),
            (f"cat {key}", 1),
            (f"cat @{key}", 2),
            (f"cat --{key}", 2),
            (f"verify --store {key}", 0),
            (key, 2),
        ):
            with self.subTest(command):
                result = self.run_command(command, status=status)
                self.assertNotRegex(result.stdout + result.stderr, CONTROL_CHARACTER)
                self.assertIn("é", result.stdout + result.stderr)


if __name__ == "__main__":
    unittest.main()
