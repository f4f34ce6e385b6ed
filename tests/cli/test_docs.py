"""Runs the examples in the README and the docs, and compares their output.

In a `console` block, lines that start with "$ " and their continuation lines are commands, and the
other lines are the expected output. All blocks of a page run in one shell. An `sh` block needs a
cluster, large data or a build, so only the syntax of its sherd commands is checked.

SHERD_UPDATE_DOCS=1 first rewrites each page with the current output of its commands.
"""

import os
import re
import shlex
import unittest
from pathlib import Path

from harness import SHERD, CliTestCase

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
CONSOLE = re.compile(r"(?ms)(?<=^```console\n).*?(?=^```$)")
NOT_RUN = re.compile(r"(?ms)(?<=^```sh\n).*?(?=^```$)")
# A command continues after a backslash, and to the end of a here-document.
COMMAND = re.compile(r"(?m)^\$ ((?:.*\\\n)*(?:.*<<'EOF'\n(?:.*\n)*?EOF\n|.*\n))")
END = "\0"


class Docs(CliTestCase):
    def run_examples(self, page: str) -> str:
        """Returns `page` with the actual output of its commands."""
        commands = [
            command for block in CONSOLE.findall(page) for command in COMMAND.findall(block)
        ]
        script = "".join(f"{command}printf '\\0%s\\0' $?\n" for command in commands)
        directory = Path(self.make_unique_name())
        directory.mkdir()
        (directory / "docs").symlink_to(ROOT / "docs")
        env = {"PATH": f"{Path(SHERD).parent}:{os.environ['PATH']}", "LC_ALL": "C.UTF-8"}
        printed = self.run_command(
            ["bash", "-c", f"cd {directory}; exec 2>&1\n{script}"], env=env
        ).stdout
        outputs = iter(printed.split(END))

        def append_output(command: re.Match[str]) -> str:
            output, status = next(outputs), next(outputs)
            self.assertTrue(status == "0" or output.startswith("sherd: "), command[0] + output)
            return command[0] + output

        return CONSOLE.sub(
            lambda block: "".join(map(append_output, COMMAND.finditer(block[0]))), page
        )

    def test_example_output_matches_the_docs(self) -> None:
        self.maxDiff = None
        executed_pages = set()
        for path in PAGES:
            with self.subTest(path.name):
                if os.environ.get("SHERD_UPDATE_DOCS"):
                    path.write_text(self.run_examples(path.read_text("utf-8")), "utf-8")
                page = path.read_text("utf-8")
                self.assertEqual(page, self.run_examples(page))
                executed_pages |= {path.name} if CONSOLE.search(page) else set()
        self.assertLessEqual(
            {"README.md", "tutorial.md", "concepts.md", "recipes.md"}, executed_pages
        )

    def test_unexecuted_examples_have_valid_syntax(self) -> None:
        for path in PAGES:
            blocks = "".join(NOT_RUN.findall(path.read_text("utf-8"))).replace("\\\n", "")
            for command in re.findall(r"(?m)^sherd (.*)", blocks):
                with self.subTest(command):
                    words = shlex.split(command.partition(" | ")[0], comments=True)
                    self.assertIn("Usage: ", self.run_command([SHERD, *words, "--help"]).stdout)


if __name__ == "__main__":
    unittest.main()
