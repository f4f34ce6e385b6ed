"""The progress bar. Each test blocks its job until the bar has been displayed."""

import os
import re
import signal
import unittest
from pathlib import Path

from harness import CliTestCase, read_file, write_file
from pty_session import PtySession, start_pty_session, strip_colors

WAIT_FOR_SIGNAL_FILE = "until [ -e go ]; do sleep 0.05; done"
SLOW = "map in.txt -c 'sleep 1.4; cat'"
TIME = r"\d+(\.\d)? s"


class Progress(CliTestCase):
    def setUp(self) -> None:
        super().setUp()
        self.env |= {"TERM": "xterm", "LC_ALL": "C.UTF-8", "NO_COLOR": ""}
        write_file("in.txt", "a\nb\n")

    def start_session(self, script: str, columns: int = 80, **env: str) -> PtySession:
        argv = ["bash", "-c", script.replace("sherd ", '"$SHERD" ')]
        return self.enterContext(start_pty_session(argv, self.env | env, columns))

    def test_bar_shows_step_rate_and_remaining_time(self) -> None:
        write_file("big.txt", "123456789\n" * 1_000_000)
        bar = rf"\rcat +\[[^]]*\] +\d+%  [\d.]+ \w+/s  ({TIME}|\d+ min).* left"
        sessions = {}
        for name, env in {"usual": {}, "plain": {"NO_COLOR": "1", "LC_ALL": "C"}}.items():
            os.mkfifo(name)
            sessions[name] = self.start_session(f"sherd cat big.txt -j 1 -o {name}", 80, **env)
        for name, session in sessions.items():
            with open(name, "rb") as fifo:
                fifo.read(1_000_000)
                session.wait_for_pattern(bar.replace("[^]]*", ".*"))
                self.assertEqual(len(fifo.read()), 9_000_000)
            (summary,) = session.read_final_rows()
            self.assertRegex(summary, rf"^done in {TIME}: [\d.]+ MiB .*/s$")
            self.assertRegex(strip_colors(session.raw), bar)
            self.assertEqual(max(map(len, re.split("[\r\n]", strip_colors(session.raw)))), 79)
        self.assert_contains(sessions["usual"].raw, "\x1b[", "█")
        self.assertRegex(sessions["plain"].raw, r"^[ -~\r\n]*#[ -~\r\n]*$")

    def test_bar_is_erased_before_other_output(self) -> None:
        job = f"sherd map in.txt -c '{WAIT_FOR_SIGNAL_FILE}; echo note >&2; cat'"
        records, dataset = self.start_session(job), self.start_session(f"{job} -o @x", 30)
        stopped = self.start_session(f"exec {job} -o @y")
        for session in (records, dataset, stopped):
            session.wait_for_pattern(r"\rmap +\S")
        os.write(stopped.master, b"\x03")
        self.assertEqual(
            (stopped.read_final_rows(), stopped.child.returncode), ([], -signal.SIGINT)
        )
        self.assertLess(len(strip_colors(dataset.raw).split("\r")[1]), 30)
        Path("go").touch()
        self.assertRegex("\n".join(records.read_final_rows()), r"^note\na\nb\ndone in .*$")
        self.assertRegex(
            "\n".join(dataset.read_final_rows()),
            rf"^note\n@x: 2 records, 4 B, 1 partition, in {TIME}$",
        )

    def test_bar_is_hidden_when_quiet_redirected_or_in_background(self) -> None:
        silent = [
            self.start_session(f"sherd {SLOW} -q -o @quiet"),
            self.start_session(f"sherd {SLOW} -o out1 2>log"),
            self.start_session(f"sherd {SLOW} -o out2", 80, TERM="dumb"),
            self.start_session(f"sherd {SLOW} | cat >out3"),
        ]
        background = self.start_session(f"set -m; sherd {SLOW} -o out4 & wait")
        keyboard = self.start_session("sherd map -c 'sleep 1.4; cat' -o out5")
        keyboard.send_keys("a\n\x04")
        for session in silent:
            self.assertEqual(
                (session.read_final_rows(), session.raw, session.child.returncode), ([], "", 0)
            )
        for session in (background, keyboard):
            session.read_final_rows()
            self.assertNotIn("\rmap", session.raw)
        self.assertEqual(
            [read_file(name) for name in ("log", "out4", "out5")], ["", "a\nb\n", "a\n"]
        )


if __name__ == "__main__":
    unittest.main()
