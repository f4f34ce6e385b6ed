"""Base class and helpers that run the program in $SHERD, each test in a temporary directory.

All data is str: UTF-8 with surrogate escapes for invalid bytes, and no newline translation.
"""

import contextlib
import itertools
import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import tempfile
import unittest
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

SHERD = os.path.abspath(shutil.which(os.environ["SHERD"]) or os.environ["SHERD"])
SANITIZED = "SHERD_SANITIZED" in os.environ
TIMEOUT_SECONDS = 300 if SANITIZED else 120
SPILL_ENV = {"SHERD_TEST_HOLD_BYTES": "2000"}

MessageFragment = str | re.Pattern[str]

# A background job inherits an ignored SIGINT, which its child processes would inherit too.
signal.signal(signal.SIGINT, signal.default_int_handler)


def encode(data: str) -> bytes:
    return data.encode(errors="surrogateescape")


def decode(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


def write_file(name: str, data: str) -> None:
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(encode(data))


def read_file(name: str | Path) -> str:
    return decode(Path(name).read_bytes())


def list_files(root: str = ".") -> list[str]:
    """Returns the sorted paths of the files below `root`, relative to `root`."""
    return sorted(str(p.relative_to(root)) for p in Path(root).rglob("*") if not p.is_dir())


def split_lines(data: str) -> list[str]:
    """Splits after each LF and keeps it. Unlike str.splitlines, ignores other line breaks."""
    return re.findall(r"[^\n]*\n|[^\n]+", data)


def join_lines(items: Iterable[object]) -> str:
    return "".join(f"{item}\n" for item in items)


def run_tool(command: str, data: str = "") -> str:
    """Runs an external program in the C locale, and returns its standard output."""
    env = {**os.environ, "LC_ALL": "C"}
    argv = shlex.split(command)
    return decode(
        subprocess.check_output(argv, input=encode(data), env=env, timeout=TIMEOUT_SECONDS)
    )


@dataclass(frozen=True)
class Result:
    stdout: str
    stderr: str


@dataclass(frozen=True)
class AnyOrder:
    """Expects `header`, followed by the lines of `body` in any order."""

    body: str
    header: str = ""


class ExpectedError:
    """Expects exit status `status` and an error message that contains every fragment."""

    def __init__(self, status: int, *fragments: MessageFragment) -> None:
        self.status = status
        self.fragments = fragments


Expected = str | AnyOrder | ExpectedError


class CliTestCase(unittest.TestCase):
    def setUp(self) -> None:
        self.enterContext(contextlib.chdir(self.enterContext(tempfile.TemporaryDirectory())))
        self.env = {k: v for k, v in os.environ.items() if not k.startswith("SHERD_")}
        self.env |= {"SHERD": SHERD, "TMPDIR": os.getcwd()}
        self.name_counter = itertools.count()

    def make_unique_name(self) -> str:
        """Returns a file or dataset name that this test has not used."""
        return f"out{next(self.name_counter)}"

    @contextlib.contextmanager
    def start_process(
        self, command: str | list[str], env: dict[str, str] | None = None
    ) -> Iterator[subprocess.Popen[bytes]]:
        """Starts sherd (given a str) or any program (given a list). Kills it on context exit."""
        with subprocess.Popen(
            [SHERD, *shlex.split(command)] if isinstance(command, str) else command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            bufsize=0,
            env=self.env | (env or {}),
            start_new_session=True,
        ) as child:
            try:
                yield child
            finally:
                if child.poll() is None:
                    os.killpg(child.pid, signal.SIGKILL)

    def wait_for_exit(
        self, child: subprocess.Popen[bytes], stdin: str = "", status: int = 0
    ) -> Result:
        result = Result(*map(decode, child.communicate(encode(stdin), TIMEOUT_SECONDS)))
        report = f"{child.args!r}\n{result.stderr[:4000]}"
        self.assertEqual(child.returncode, status, report)
        # A sanitizer report also exits with status 1, so the status alone does not reveal it.
        self.assertIsNone(re.search(r"Sanitizer|: runtime error: ", result.stderr), report)
        return result

    def run_command(
        self,
        command: str | list[str],
        stdin: str = "",
        status: int = 0,
        env: dict[str, str] | None = None,
    ) -> Result:
        with self.start_process(command, env) as child:
            return self.wait_for_exit(child, stdin, status)

    def run_shell(self, script: str, status: int = 0) -> Result:
        prelude = 'set -eo pipefail; sherd() { "$SHERD" "$@"; }; '
        return self.run_command(["bash", "-c", prelude + script], status=status)

    def run_and_capture(
        self, command: str, stdin: str = "", env: dict[str, str] | None = None
    ) -> str:
        return self.run_command(command, stdin, env=env).stdout

    def assert_equal(self, actual: Sequence[object], expected: Sequence[object]) -> None:
        """Like assertEqual, but reports only the first difference: a full diff is too slow."""
        if actual != expected:
            pairs = enumerate(itertools.zip_longest(actual, expected))
            index = next((i for i, (a, b) in pairs if a != b), 0)
            context = (
                slice(max(0, index - 40), index + 80)
                if isinstance(actual, str)
                else slice(index, index + 3)
            )
            self.fail(
                f"lengths {len(actual)} and {len(expected)}, first difference at {index}\n"
                f"  actual: {actual[context]!r:.600}\nexpected: {expected[context]!r:.600}"
            )

    def assert_contains(self, message: str, *fragments: MessageFragment) -> None:
        for fragment in fragments:
            self.assertRegex(
                message, re.escape(fragment) if isinstance(fragment, str) else fragment
            )

    def assert_outcome(self, command: str, expected: Expected, stdin: str = "") -> None:
        if isinstance(expected, ExpectedError):
            message = self.run_command(command, stdin, expected.status).stderr
            self.assert_contains(message, re.compile(r"(?m)^sherd: "), *expected.fragments)
        elif isinstance(expected, AnyOrder):
            actual = self.run_and_capture(command, stdin)
            self.assertEqual(actual[: len(expected.header)], expected.header)
            self.assert_equal(
                sorted(split_lines(actual[len(expected.header) :])),
                sorted(split_lines(expected.body)),
            )
        else:
            self.assert_equal(self.run_and_capture(command, stdin), expected)

    def check_commands(self, *rows: tuple[str, Expected]) -> None:
        """Checks rows of (command, expected outcome)."""
        for command, expected in rows:
            with self.subTest(command):
                self.assert_outcome(command, expected)

    def check_inputs(
        self, name: str, *rows: tuple[str, str, Expected], all_block_sizes: bool = False
    ) -> None:
        """Checks rows of (content, command, expected outcome).

        Writes the content to the file `name`, and passes it as the command's first input. With
        `all_block_sizes`, repeats each row at every block size up to the content's length.
        """
        for content, command, expected in rows:
            write_file(name, content)
            step_name, _, rest = command.partition(" ")
            sizes = range(1, len(encode(content)) + 1 if all_block_sizes else 0)
            with self.subTest(command, name=name, content=content[:200]):
                for option in ["", *(f"--block-size {size}" for size in sizes)]:
                    try:
                        self.assert_outcome(f"{step_name} {name} {rest} {option}", expected)
                    except AssertionError as error:
                        error.add_note(option)
                        raise

    def list_committed_files(self, directory: str) -> list[str]:
        """Returns the files of a directory output, and asserts that _SUCCESS lists them all."""
        listed = sorted(
            name.removesuffix("\n") for name in split_lines(read_file(f"{directory}/_SUCCESS"))
        )
        self.assert_equal(list_files(directory), sorted([*listed, "_SUCCESS"]))
        return listed

    def read_partitions(
        self, command: str, stdin: str = "", env: dict[str, str] | None = None
    ) -> list[str]:
        """Runs a command, and returns the content of each partition of its result."""
        directory = self.make_unique_name()
        self.run_command(f"{command} -o {directory}/", stdin, env=env)
        partitions = [
            read_file(f"{directory}/{name}") for name in self.list_committed_files(directory)
        ]
        shutil.rmtree(directory)
        return partitions

    def store_dataset(
        self, command: str, stdin: str = "", env: dict[str, str] | None = None
    ) -> str:
        """Runs a command into a new dataset, and returns the dataset's @name."""
        name = f"@{self.make_unique_name()}"
        self.run_command(f"{command} -o {name}", stdin, env=env)
        return name

    def get_info(self, name: str) -> Any:
        return json.loads(self.run_and_capture(f"info {name} --json"))

    def get_record_counts(self, name: str) -> list[int]:
        return [part["records"] for part in self.get_info(name)["partitions"]]

    def list_datasets(self, options: str = "") -> dict[str, int]:
        """Returns the record count of each dataset in the store, by name."""
        return {
            row["name"]: row["records"]
            for row in json.loads(self.run_and_capture(f"ls --json {options}"))
        }
