"""Runs the scripts in cases.toml.

A case passes if its script prints `stdout`, or if it exits with 1 or 2 and a message that contains
`error`. A case that has both keys accepts either.
"""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path

import tomllib
from harness import SANITIZED, SHERD, TIMEOUT_SECONDS, decode

CASES = tomllib.loads(Path(__file__).with_name("cases.toml").read_text())


def run_script(script):
    with tempfile.TemporaryDirectory() as program_directory, tempfile.TemporaryDirectory() as cwd:
        os.symlink(SHERD, f"{program_directory}/sherd")
        environment = os.environ | {
            "PATH": f"{program_directory}:{os.environ['PATH']}",
            "LC_ALL": "C",
            "SHERD_STORE": f"{cwd}/store",
        }
        return subprocess.run(
            ["bash", "-e", "-o", "pipefail", "-c", script],
            cwd=cwd,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=TIMEOUT_SECONDS,
            check=False,
        )


class Cases(unittest.TestCase):
    def test_each_case(self):
        for name, case in CASES.items():
            with self.subTest(name):
                if SANITIZED and "-o peak" in case["run"]:
                    self.skipTest("a sanitizer adds to the peak memory")
                result = run_script(case["run"])
                message = decode(result.stderr)
                if result.returncode in (1, 2) and "error" in case:
                    self.assertIn("sherd: ", message)
                    self.assertIn(case["error"], message)
                else:
                    outcome = (result.returncode, decode(result.stdout))
                    self.assertEqual(outcome, (0, case.get("stdout")), message)


if __name__ == "__main__":
    unittest.main()
