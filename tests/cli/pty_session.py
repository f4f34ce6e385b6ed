"""Runs a program on a pseudo-terminal, and reconstructs the displayed text."""

import contextlib
import os
import re
import select
import signal
import subprocess
import termios
import time
from collections.abc import Iterator

from harness import TIMEOUT_SECONDS, decode, encode


class PtySession:
    def __init__(self, child: subprocess.Popen[bytes], master: int) -> None:
        self.child = child
        self.master = master
        self.received = b""
        self.deadline = time.monotonic() + TIMEOUT_SECONDS

    @property
    def raw(self) -> str:
        return decode(self.received)

    def receive_output(self) -> bool:
        remaining_seconds = self.deadline - time.monotonic()
        if remaining_seconds < 0 or not select.select([self.master], [], [], remaining_seconds)[0]:
            raise AssertionError(f"timed out; last output: {self.raw[-500:]!r}")
        with contextlib.suppress(OSError):  # Linux reports EIO once the slave is closed
            self.received += os.read(self.master, 65536)
            return True
        return False

    def send_keys(self, keys: str) -> None:
        self.received = b""
        os.write(self.master, encode(keys))

    def wait_for_pattern(self, pattern: str) -> re.Match[str]:
        while not (match := re.search(pattern, self.raw)):
            if not self.receive_output():
                raise AssertionError(f"output ended without {pattern!r}: {self.raw[-500:]!r}")
        return match

    def read_final_rows(self) -> list[str]:
        """Waits for the program to exit, and returns the rows that remain on the terminal."""
        while self.receive_output():
            pass
        self.child.wait(TIMEOUT_SECONDS)
        rows = []
        for line in strip_colors(self.raw).split("\n"):
            row = ""
            for overwrite in line.split("\r"):
                row = overwrite + row[len(overwrite) :]
            rows.append(row.rstrip(" "))
        return rows[:-1] if not rows[-1] else rows


def strip_colors(raw: str) -> str:
    return re.sub(r"\x1b\[\d+m", "", raw)


@contextlib.contextmanager
def start_pty_session(
    argv: list[str], env: dict[str, str], columns: int = 80
) -> Iterator[PtySession]:
    master, slave = os.openpty()
    termios.tcsetwinsize(slave, (24, columns))
    with subprocess.Popen(
        ["setsid", "--ctty", *argv],
        stdin=slave,
        stdout=slave,
        stderr=slave,
        env=env,
    ) as child:
        os.close(slave)
        try:
            yield PtySession(child, master)
        finally:
            if child.poll() is None:
                os.killpg(child.pid, signal.SIGKILL)
            os.close(master)
