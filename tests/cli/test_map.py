"""map: environment, headers, exit statuses, full pipes and signals."""

import os
import re
import signal
import time
import unittest
from collections.abc import Callable
from pathlib import Path

from harness import (
    TIMEOUT_SECONDS,
    CliTestCase,
    ExpectedError,
    join_lines,
    list_files,
    read_file,
    write_file,
)

LARGE = join_lines(range(500_000))  # many times the capacity of a pipe


def is_running(pid: int) -> bool:
    try:
        return read_file(f"/proc/{pid}/stat").rpartition(") ")[2][0] not in "ZX"
    except (FileNotFoundError, ProcessLookupError):
        return False


class Map(CliTestCase):
    def wait_until(self, condition: Callable[[], bool]) -> None:
        for _ in range(TIMEOUT_SECONDS * 100):
            if condition():
                return
            time.sleep(0.01)
        self.fail(f"condition not met within {TIMEOUT_SECONDS} s")

    def test_command_runs_once_per_partition_with_its_variables(self) -> None:
        command = "echo $SHERD_PARTITION $SHERD_PARTITIONS $SHERD_FIRST_RECORD $(cat) $(pwd -P)"
        write_file("in.txt", "a\nb\nccccc\nd\n")
        expected = [
            f"{variables} {os.getcwd()}\n" for variables in ("0 3 0 a b", "1 3 2 ccccc", "2 3 3 d")
        ]
        self.assertEqual(
            self.read_partitions(f"map in.txt --block-size 4 -c '{command}'"), expected
        )
        command_line = (
            "filter in.txt -v --match c --block-size 4 then map -c 'echo $SHERD_FIRST_RECORD'"
        )
        self.assertEqual(self.read_partitions(command_line), ["0\n", "2\n", "2\n"])

    def test_output_order_is_independent_of_completion_order(self) -> None:
        # Partition 0 blocks on the FIFO until partition 1 runs concurrently.
        os.mkfifo("gate")
        command = "cat; if ((SHERD_PARTITION)); then : > gate; else cat gate; fi"
        self.assert_outcome(f"split -n 2 then map -j 2 -c '{command}'", "a\nb\n", stdin="a\nb\n")

    def test_header_is_passed_only_on_request(self) -> None:
        data = "k,v\na,1\nb,2\n"
        self.check_inputs(
            "in.csv",
            (
                data,
                "split -n 3 then map --pass-header -c 'tr kab KAB' then select",
                "K,v\nA,1\nB,2\n",
            ),
            (data, "map --pass-header -c 'sed 1s/v/w/' then select -f w", "w\n1\n2\n"),
            (data, "map -c 'tee seen' then count", "2\n"),
        )
        self.assertEqual(read_file("seen"), "a,1\nb,2\n")

    def test_output_format(self) -> None:
        command = "map -c 'tr = :' --to jsonl then select -f k"
        self.assert_outcome(command, '{"k":1}\n', stdin='{"j"=0,"k"=1}\n')
        name = self.store_dataset("map -c 'echo {}' --to jsonl", "a\n")
        self.assertEqual(self.get_info(name)["format"], "jsonl")

    def test_last_step_writes_raw_bytes(self) -> None:
        command = r"""split -n 2 then map -c 'printf "\0\377"'"""
        self.assertEqual(self.read_partitions(command, "a\nb\n"), ["\0\udcff"] * 2)
        self.assert_outcome("split -n 2 then map -c 'printf x' then sort", "x\nx\n", stdin="a\nb\n")

    def test_full_pipes_do_not_deadlock(self) -> None:
        for command, expected in (
            ("cat", LARGE),
            ("tac | tac", LARGE),
            ("seq 0 499999; cat", LARGE * 2),
            ("seq 0 499999", LARGE),
            ("true", ""),
            ("head -n 1", "0\n"),
            ("exec <&-; echo closed", "closed\n"),
            ("exec >&-; wc -l > /dev/null", ""),
            ("yes | head -n 1", "y\n"),
        ):
            for threads in (1, 4):
                self.check_inputs("in.txt", (LARGE, f"map -j {threads} -c '{command}'", expected))

    def test_chained_commands_on_one_thread(self) -> None:
        command = "split -n 3 then map -c cat then map -c cat then map -c cat -j 1"
        self.check_inputs("in.txt", (LARGE, command, LARGE))

    def test_standard_error_reaches_the_user(self) -> None:
        result = self.run_command("map -q -c 'cat >&2; echo done'", LARGE)
        self.assertEqual(result.stdout, "done\n")
        self.assert_equal(result.stderr, LARGE)

    def test_input_change_between_two_passes_is_detected(self) -> None:
        write_file("in.txt", "a\nb\n")
        command = "cat; printf x | dd of=in.txt bs=1 seek=2 conv=notrunc status=none"
        self.assert_outcome(
            f"map in.txt --block-size 2 -j 1 -c '{command}'", ExpectedError(1, "in.txt changed")
        )

    def test_exit_status_handling(self) -> None:
        def make_partition_error(partition: int, *fragments: str) -> ExpectedError:
            return ExpectedError(1, re.compile(rf"partition {partition}\b"), *fragments)

        self.check_inputs(
            "in.txt",
            ("a\nb\n", "split -n 2 then map -c 'grep a' --ok-exit 1", "a\n"),
            ("a\nb\n", "split -n 2 then map -c 'grep a'", make_partition_error(1)),
            ("a\n", "map -c 'exit 2' --ok-exit 1", make_partition_error(0)),
            ("a\n", "map -c 'cat; exit 141'", make_partition_error(0, "141")),
            ("a\n", "map -c 'cat; exit 141' --ok-exit 141", "a\n"),
            ("a\n", "map -c 'kill -PIPE $$'", make_partition_error(0, "141")),
            ("a\n", "map -c 'yes | cat | head -n 1 # comment'", "y\n"),
            ("a\n", "map -c 'set -u; yes | head -n 1'", "y\n"),
            (
                "a\n",
                "map -c 'cat | tee >(true) < /dev/zero > /dev/null'",
                make_partition_error(0, "141"),
            ),
            ("a\n", "map -c '(exit 3) | yes | head -n 1'", make_partition_error(0, "status 3")),
            (
                "a\n",
                "map -c 'yes | head -n 1 > first && cat first'",
                make_partition_error(0, "141"),
            ),
            (
                "a\n",
                "map -c 'set -e; yes | head -n 1 > first; cat first'",
                make_partition_error(0, "141"),
            ),
            ("a\n", "map -c no-such-program", make_partition_error(0, "no-such-program")),
            (LARGE, "map -c 'head -c 100000; kill -TERM $$' then sort", make_partition_error(0)),
        )

    def test_interrupt_terminates_descendant_processes(self) -> None:
        # The sleep is a grandchild, so it would survive if only the shell were killed.
        command = "(echo $BASHPID > new$$; mv new$$ pid$SHERD_PARTITION; exec sleep 600) | cat"
        write_file("in.txt", "a\nb\n")
        files = [Path("pid0"), Path("pid1")]
        with self.start_process(
            f"split in.txt -n 2 then map -c '{command}' -j 2 -o out.txt"
        ) as child:
            self.wait_until(lambda: all(file.exists() for file in files))
            pids = [int(read_file(file)) for file in files]
            try:
                os.killpg(child.pid, signal.SIGINT)
                self.wait_for_exit(child, status=-signal.SIGINT)
                self.wait_until(lambda: not any(map(is_running, pids)))
            finally:
                for pid in filter(is_running, pids):
                    os.kill(pid, signal.SIGKILL)
        self.assertEqual(list_files(), ["in.txt", "pid0", "pid1"])

    def test_failing_command_commits_no_output(self) -> None:
        write_file("in.txt", "a\nb\n")
        for command in ("head -n1; exit 3", "kill -KILL $$", "false | cat"):
            for output in ("out.txt", "@result", "folder/"):
                with self.subTest(command, output=output):
                    command_line = f"map in.txt -c '{command}' -o {output} --overwrite"
                    self.assert_outcome(
                        command_line, ExpectedError(1, re.compile(r"partition 0\b"))
                    )
                    self.assertFalse(Path("out.txt").exists() or Path("folder/_SUCCESS").exists())
                    self.assertEqual(self.list_datasets(), {})


if __name__ == "__main__":
    unittest.main()
