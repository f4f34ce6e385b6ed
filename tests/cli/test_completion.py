"""Completion in bash and zsh, and the command table's consistency with the library and docs."""

import re
import unittest
from pathlib import Path

from harness import SHERD, CliTestCase, write_file
from pty_session import start_pty_session

ROOT = Path(__file__).resolve().parents[2]
SCRIPTS = ROOT / "tools/completions"

# Maps the text typed before a tab to the expected last word after completion.
COMPLETIONS = {
    "sherd repar": "repartition",
    "sherd -j 2 help coa": "coalesce",
    "sherd cat x then ma": "map",
    "sherd cat x the": "then",
    "sherd repartition --fr": "--fractions",
    "sherd repartition then sample --fr": "--fraction",
    "sherd group --by ra": "range",
    "sherd join --type=se": "--type=semi",
    "sherd info @lo": "@logs",
    "sherd cat -o @lo": "@logs",
    "sherd cat @an": "@an odd:$(name)",
    "sherd cat '@an o": "@an odd:$(name)",
    "sherd rm --store 'my store' @": "@other",
    "sherd cat my\\ f": "my file.txt",
    "sherd cat --tmp my": "my store/",
}


class Shells(CliTestCase):
    def check_completions(self, shell: list[str], setup: str) -> None:
        write_file("my file.txt", "a\n")
        for output in ("@logs", "'@an odd:$(name)'", "@other --store 'my store'"):
            self.run_command(f"ingest 'my file.txt' -o {output}")
        path = f"{Path(SHERD).parent}:{self.env['PATH']}"
        env = self.env | {"PATH": path, "TERM": "dumb", "HISTFILE": "", "INPUTRC": "/dev/null"}
        with start_pty_session(shell, env, 200) as session:
            session.send_keys(
                f"{setup}; PS1=REA''DY; last() {{ printf '<%s>\\n' \"${{@: -1}}\"; }}\n"
            )
            session.wait_for_pattern("READY")
            for typed, word in COMPLETIONS.items():
                with self.subTest(typed):
                    session.send_keys(f"{typed}\t\x01last \n")
                    match = session.wait_for_pattern(r"<(.*)>\r\n[\s\S]*READY")
                    self.assertEqual(match[1].rstrip("/"), word.rstrip("/"))

    def test_bash(self) -> None:
        self.check_completions(["bash", "--norc"], f". '{SCRIPTS}/sherd'")

    def test_zsh(self) -> None:
        setup = f"fpath=('{SCRIPTS}' $fpath); autoload compinit; compinit -u -D; bindkey -e"
        self.check_completions(["zsh", "-f"], setup)


class CommandTable(CliTestCase):
    def get_completions(self, command: str) -> list[str]:
        return [
            row.split("\t")[0] for row in self.run_and_capture(f"complete {command}").splitlines()
        ]

    def get_options_by_command(self) -> dict[str, set[str]]:
        return {
            name: set(self.get_completions(f"{name} --")) for name in self.get_completions("''")
        }

    def test_steps_accept_their_completed_options(self) -> None:
        options = self.get_options_by_command()
        shared = set(self.get_completions("--"))
        step_options = set().union(*options.values()) - shared - {"--json", "--run-commands"}
        for step in self.get_completions("cat then ''"):
            for option in step_options & options[step]:
                with self.subTest(step=step, option=option):
                    message = self.run_command(f"{step} {option} 1 then", status=2).stderr
                    self.assertNotIn("takes no", message)
        self.assert_contains(self.run_command("sort --seed 1 then", status=2).stderr, "takes no")

    def test_every_option_is_offered_and_documented(self) -> None:
        offered = set().union(*self.get_options_by_command().values())
        source = "".join(path.read_text() for path in (ROOT / "lib").glob("*/*.c"))
        names = re.findall(r'option\w* = {\s+\.info = { \.name = "([\w-]+)"', source)
        names += re.findall(r'\[OPT_\w+\] = { \.info = { \.name = "([\w-]+)"', source)
        known = {f"--{name}" for name in names}
        self.assertIn("--memory", known)
        self.assertIn("--key", known)
        self.assertLessEqual(known, offered)
        docs = "".join((ROOT / f"docs/{page}.md").read_text() for page in ("reference", "records"))
        self.assertLessEqual(offered, set(re.findall(r"--[\w-]+", docs)))

    def test_completed_choices_match_the_library(self) -> None:
        for command in (
            *("repartition --by", "join --type", "select --to"),
            *("cat --format", "cat --compress", "cat --executor"),
        ):
            with self.subTest(command):
                message = self.run_command(f"{command} x", status=2).stderr
                known = message.partition("expected one of ")[2].rstrip()
                self.assertCountEqual(self.get_completions(f"{command} ''"), known.split(", "))

    def test_completion_creates_no_store(self) -> None:
        self.assertEqual((self.get_completions("cat @"), list(Path().iterdir())), ([], []))


if __name__ == "__main__":
    unittest.main()
