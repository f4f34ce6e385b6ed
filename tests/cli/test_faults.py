"""Fault injection: after a failed call or a power failure, the store is in its old or new state."""

import itertools
import os
import shlex
import shutil
import socket
import subprocess
import unittest
from collections.abc import Iterator
from pathlib import Path

from crash_simulator import CrashSimulator, Image, write_image
from harness import SANITIZED, SHERD, CliTestCase, join_lines, list_files, write_file

FAULT_INJECTING_SHERD = str(Path(SHERD).parent / "tests/faults/sherd")
ROWS = join_lines(f"key{i * 7 % 31}\t{i}" for i in range(120))
SMALL_LIMITS_ENV = {"SHERD_TEST_HOLD_BYTES": "4000", "SHERD_TEST_TASK_BYTES": "600"}
STRIDE = 5 if SANITIZED else 1  # a sanitizer slows each run tenfold
STORE = "--store disk/store"
MUTATIONS = {
    "ingest": "ingest in.txt --block-size 500 -o @new",
    "spilled_shuffle": "sort @old -k 1 -n 3 -o @new",
    "overwrite": "repartition @other -k 1 -n 2 -o @other --overwrite",
    "mv": "mv @old @other --overwrite",
    "rm": "rm @other",
    "gc": "gc",
}

State = tuple[dict[str, int], str]  # record counts by dataset, and all records concatenated


class Faults(CliTestCase):
    def setUp(self) -> None:
        super().setUp()
        self.env |= SMALL_LIMITS_ENV
        self.state_cache: dict[Image, State] = {}
        write_file("in.txt", ROWS)
        Path("start").mkdir()
        Path("empty").mkdir()
        for command in (
            "ingest in.txt -o @old",
            "split @old -n 2 -o @shared",
            "head @old -n 30 -o @other",
        ):
            self.run_command(f"{command} --store start/store")
        self.run_command(
            "split in.txt -n 2 then map -c 'cat; exit $SHERD_PARTITION' -o @x --store start/store",
            status=1,
        )

    def reset_store(self, start: str) -> None:
        shutil.rmtree("disk", ignore_errors=True)
        shutil.copytree(start, "disk")

    def read_state(self, directory: str = "disk") -> State:
        """Verifies the store, runs gc, and returns the state of its datasets."""
        # Lock files are empty and have unique names, so they would defeat the cache.
        files = [name for name in list_files(directory) if "/locks/" not in name]
        content = frozenset((name, Path(directory, name).read_bytes()) for name in files)
        if content not in self.state_cache:
            store = f"--store {directory}/store"
            self.run_command(f"verify {store}")
            self.run_command([FAULT_INJECTING_SHERD, "gc", *store.split()])
            sizes = self.list_datasets(store)
            names = " ".join(f"@{name}" for name in sizes)
            self.state_cache[content] = sizes, self.run_and_capture(f"cat {names} {store}")
        return self.state_cache[content]

    def get_old_and_new_states(self, command: str, start: str) -> tuple[State, State]:
        self.reset_store(start)
        old = self.read_state()
        self.run_command(f"{command} {STORE}")
        return old, self.read_state()

    def fail_each_call(self, variable: str, command_line: str, start: str = "start") -> None:
        old, new = self.get_old_and_new_states(command_line, start)
        for number in itertools.count(1, STRIDE):
            self.reset_store(start)
            command = [FAULT_INJECTING_SHERD, *shlex.split(f"{command_line} {STORE} -j 1")]
            with self.start_process(command, {variable: str(number)}) as child:
                message = child.communicate()[1].decode()
            report = f"{variable}={number} {command_line}\n{message}"
            self.assertNotIn("Sanitizer", message, report)
            self.assertIn(child.returncode, (0, 1), report)
            self.assertEqual(child.returncode == 1, "sherd: " in message, report)
            self.assertIn(self.read_state(), [new, old][: 1 + child.returncode], report)
            if "injected" not in message:
                self.assertGreater(number, 5, "fault injection is not active")
                return

    def step_file_calls(self, command_line: str, simulator: CrashSimulator) -> Iterator[int | None]:
        """Pauses before each file call. Yields the inode for an fsync, otherwise None."""
        parent_socket, child_socket = socket.socketpair()
        command = [FAULT_INJECTING_SHERD, *shlex.split(f"{command_line} {STORE} -j 1 -q")]
        env = self.env | {"SHERD_STEP_FD": str(child_socket.fileno())}
        with subprocess.Popen(command, env=env, pass_fds=[child_socket.fileno()]) as child:
            child_socket.close()
            with parent_socket, parent_socket.makefile() as calls:
                for call, descriptor in map(str.split, calls):
                    simulator.scan()
                    path = f"/proc/{child.pid}/fd/{descriptor}"
                    yield os.stat(path).st_ino if call == "fsync" else None
                    parent_socket.send(b".")
        self.assertEqual(child.returncode, 0)
        simulator.scan()

    def check_crashes(self, command: str, start: str, lost_sync: int = -1) -> int:
        """Checks every crash point, omitting fsync number `lost_sync`. Returns the fsync count."""
        old, new = self.get_old_and_new_states(command, start)
        self.reset_store(start)
        simulator = CrashSimulator(Path("disk"))
        self.addCleanup(simulator.close)
        intermediate_images: set[Image] = set()
        sync_count = 0
        for inode in self.step_file_calls(command, simulator):
            intermediate_images |= simulator.get_crash_images()
            if inode and sync_count != lost_sync:
                simulator.sync(inode)
            sync_count += bool(inode)
        final_images = simulator.get_crash_images()
        for image in [*final_images, *(intermediate_images - final_images)]:
            shutil.rmtree("image", ignore_errors=True)
            write_image(image, Path("image"))
            self.assertIn(self.read_state("image"), [new] if image in final_images else [new, old])
        return sync_count

    def test_each_file_call_fails(self) -> None:
        self.fail_each_call("SHERD_FAIL_CALL", MUTATIONS["ingest"], "empty")
        for name, command in MUTATIONS.items():
            with self.subTest(name):
                self.fail_each_call("SHERD_FAIL_CALL", command)

    def test_each_allocation_fails(self) -> None:
        for name, command in MUTATIONS.items():
            with self.subTest(name):
                self.fail_each_call("SHERD_FAIL_ALLOCATION", command)

    def test_power_fails_at_each_call(self) -> None:
        self.check_crashes(MUTATIONS["ingest"], "empty")
        for name, command in MUTATIONS.items():
            with self.subTest(name):
                self.check_crashes(command, "start")

    @unittest.skipIf(SANITIZED, "tests the crash simulator, not the program")
    def test_simulator_detects_each_omitted_fsync(self) -> None:
        sync_count = self.check_crashes(MUTATIONS["overwrite"], "start")
        self.assertGreaterEqual(sync_count, 5)
        for lost in range(sync_count):
            with self.subTest(lost), self.assertRaises(AssertionError):
                self.check_crashes(MUTATIONS["overwrite"], "start", lost)


if __name__ == "__main__":
    unittest.main()
