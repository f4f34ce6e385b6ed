"""Process state that sherd inherits: streams, signals, mounts and variables."""

import contextlib
import os
import shlex
import subprocess
import time
import unittest
from pathlib import Path

from harness import (
    SHERD,
    TIMEOUT_SECONDS,
    CliTestCase,
    decode,
    join_lines,
    list_files,
    read_file,
    write_file,
)
from mock_slurm import install_mock_slurm


class InheritedState(CliTestCase):
    def run_with_full_pipe(self, command, stream_name):
        """Returns the exit status and the output, given a full non-blocking pipe as the stream."""
        read_fd, write_fd = os.pipe()
        os.set_blocking(write_fd, False)
        padding_size = 0
        with contextlib.suppress(BlockingIOError):
            while True:
                padding_size += os.write(write_fd, bytes(4096))
        arguments = [SHERD, *shlex.split(command)]
        with subprocess.Popen(arguments, env=self.env, **{stream_name: write_fd}) as child:
            os.close(write_fd)
            time.sleep(0.2)
            with open(read_fd, "rb") as pipe:
                output = pipe.read()[padding_size:]
        return child.returncode, decode(output)

    def test_non_blocking_streams(self):
        write_file("rows.txt", join_lines(range(400_000)))
        self.run_command("split rows.txt -n 2000 -o @rows")
        for command in ("cat rows.txt", "info @rows --json", "--help"):
            status, output = self.run_with_full_pipe(command, "stdout")
            self.assertEqual(status, 0)
            self.assert_equal(output, self.run_and_capture(command))
        expected = self.run_command("cat missing.txt", status=1).stderr
        self.assertEqual(self.run_with_full_pipe("cat missing.txt", "stderr"), (1, expected))

    def test_ignored_sigchld(self):
        for command, expected in (("cat", 0), ("cat; exit 3", 1)):
            result = self.run_command(
                ["env", "--ignore-signal=CHLD", SHERD, "map", "-c", command], "a\n", expected
            )
            self.assert_contains(result.stderr + result.stdout, "status 3" if expected else "a\n")

    def test_command_cannot_wait_for_the_terminal(self):
        write_file("rows.txt", "a\n")
        master_fd, slave_fd = os.openpty()
        self.addCleanup(os.close, master_fd)
        self.addCleanup(os.close, slave_fd)
        result = subprocess.run(
            ["setsid", "--ctty", "--wait", SHERD, "map", "rows.txt", "-c", "cat /dev/tty"],
            stdin=slave_fd,
            capture_output=True,
            timeout=TIMEOUT_SECONDS,
            check=False,
        )
        self.assertEqual(result.returncode, 1)
        self.assert_contains(decode(result.stderr), "/dev/tty", "partition 0")

    def test_bind_mounted_output(self):
        unshare = ["unshare", "--mount", *(["--map-root-user"] if os.getuid() else [])]
        if subprocess.run([*unshare, "true"], check=False).returncode:
            self.skipTest("this user cannot create a mount namespace")
        write_file("host.txt", "b\na\nb\n")
        write_file("mounted.txt", "")
        script = "mount --bind host.txt mounted.txt; $SHERD distinct mounted.txt -o mounted.txt"
        self.run_command([*unshare, "sh", "-ec", script])
        self.assertEqual(
            (read_file("host.txt"), list_files()), ("b\na\n", ["host.txt", "mounted.txt"])
        )

    def test_srun_does_not_inherit_conflicting_options(self):
        install_mock_slurm(self.env)
        removed = {
            "SLURM_NTASKS_PER_GPU": "1",
            "SLURM_TRES_PER_TASK": "cpu=1",
            "SLURM_GPUS": "8",
            "SLURM_GPUS_PER_TASK": "1",
            "SRUN_INPUT": "none",
            "SRUN_OUTPUT": "log",
            "SRUN_ERROR": "log",
        }
        kept = {"SLURM_CONF": "slurm.conf", "SLURM_GPUS_PER_NODE": "4"}
        write_file("rows.txt", "b\na\n")
        self.assertEqual(
            self.run_and_capture("sort rows.txt --executor slurm", env=removed | kept), "a\nb\n"
        )
        paths = list(Path("mock-slurm").glob("environment.*"))
        self.assertEqual(len(paths), 2)
        for path in paths:
            names = {line.partition("=")[0] for line in read_file(path).splitlines()}
            self.assertEqual(names & {*removed, *kept}, set(kept))


if __name__ == "__main__":
    unittest.main()
