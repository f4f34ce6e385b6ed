"""--resume: finished tasks do not run again, and the result is that of a clean run."""

import json
import os
import re
import shutil
import unittest
from pathlib import Path

from harness import (
    SHERD,
    CliTestCase,
    ExpectedError,
    join_lines,
    list_files,
    read_file,
    run_tool,
    write_file,
)

ROWS = "k,v\n" + join_lines(f"key{i * 7 % 31},{i}" for i in range(4000))
# Logs its partition number, and fails if the file `stop` contains that number.
SCRIPT = "echo $SHERD_PARTITION >> log; cat; ! grep -qsx $SHERD_PARTITION stop"
MAP = f"map in.csv --block-size 4K --pass-header -c '{SCRIPT}'"


class Resume(CliTestCase):
    def setUp(self) -> None:
        super().setUp()
        self.env["SHERD_TEST_TASK_BYTES"] = "5000"
        write_file("in.csv", ROWS)

    def fail_in_partition(self, partition: int, command: str) -> str:
        write_file("stop", f"{partition}\n")
        message = self.run_command(command, status=1).stderr
        Path("stop").unlink()
        Path("log").unlink()
        return message

    def get_logged_partitions(self) -> list[int]:
        return sorted(map(int, read_file("log").split()))

    def test_only_unfinished_commands_run(self) -> None:
        for rest in (
            "",
            "then sample --fraction 0.5 --seed 1",
            "then repartition -n 3",
            "then reduce -k k --sum v then sort -k k then head",
            "then split -n 3 then map --pass-header -c cat",
        ):
            with self.subTest(rest):
                expected = self.read_partitions(f"{MAP} {rest}")
                command = f"{MAP} {rest} -o @{self.make_unique_name()}"
                self.fail_in_partition(4, command)
                self.fail_in_partition(8, f"{command} --resume -j 1")
                self.run_command(f"{command} --resume")
                self.assertEqual(self.get_logged_partitions(), [8, 9, 10])
                self.assertEqual(self.read_partitions(f"cat {command.split()[-1]}"), expected)

    def test_map_results_survive_a_later_steps_failure(self) -> None:
        command = f"{MAP} then sort -k k then map -c 'cat; test -e go' -o @x"
        self.run_command(command, status=1)
        Path("log").unlink()
        write_file("go", "")
        self.run_command(f"{command} --resume")
        self.assertFalse(Path("log").exists())
        self.assert_outcome(
            "cat @x", self.run_and_capture("sort in.csv -k k").removeprefix("k,v\n")
        )
        remaining_files = {f"data/{name}" for name in list_files(".sherd/data")} | set(
            list_files(".sherd/unfinished")
        )
        self.assertEqual(remaining_files, set(self.get_info("@x")["files"]))

    def test_clean_run_leaves_only_its_result(self) -> None:
        name = self.store_dataset(f"{MAP} then map -c cat then map -c cat then sort")
        remaining_files = {f"data/{name}" for name in list_files(".sherd/data")} | set(
            list_files(".sherd/unfinished")
        )
        self.assertEqual(remaining_files, set(self.get_info(name)["files"]))

    def test_head_still_stops_an_endless_command(self) -> None:
        self.run_shell("ulimit -f 50000; sherd map in.csv -c yes then head then sort -o @x")
        self.assert_outcome("count @x", "10\n")

    def test_after_a_kill(self) -> None:
        script = "if [ -e kill ] && ((SHERD_PARTITION == 3)); then sleep 1; kill -9 $PPID; fi"
        command = (
            f"map in.csv --block-size 4K -c '{script}; echo $SHERD_PARTITION >> log; cat' -j 1"
        )
        write_file("kill", "")
        self.run_command(f"{command} -o @x", status=-9)
        Path("kill").unlink()
        Path("log").unlink()
        self.assert_outcome("count @x", ExpectedError(1, "x"))
        self.run_command(f"{command} -o @x --resume")
        self.assertEqual(self.get_logged_partitions()[0], 3)
        self.assert_outcome("cat @x", ROWS.removeprefix("k,v\n"))

    def test_every_kind_of_source(self) -> None:
        """Each job fails at commit, and then resumes from its checkpoint."""
        write_file("in.csv.gz", run_tool("gzip", ROWS))
        write_file("keys.csv", "k,w\n" + join_lines(f"key{i},{i}" for i in range(20)))
        self.run_command("ingest in.csv --block-size 3K -o @in")
        self.run_command("repartition @in -k k -n 9 -o @by-k")
        self.env["SHERD_TEST_TASK_BYTES"] = "6000"
        for command in (
            "ingest in.csv in.csv.gz --block-size 7K",
            "ingest in.csv.gz in.csv.gz -n 4",
            "repartition in.csv -n 3 then sample --fraction 0.9 --seed 2",
            "sample @in in.csv --fraction 0.9 --seed 2 --block-size 9K",
            "repartition in.csv -n 3",
            "sample @in --fraction 0.5 --seed 3 then head -n 1900",
            "reduce @by-k -k k --sum v",
            "join in.csv keys.csv -k k --type left",
        ):
            with self.subTest(command):
                self.check_resumed(command)

    def check_resumed(self, command: str) -> None:
        clean, name = self.store_dataset(command), f"@{self.make_unique_name()}"
        # A directory at the draft manifest's path makes the job fail only at commit.
        Path(".sherd/draft").mkdir()
        before = set(list_files(".sherd/data"))
        self.run_command(f"{command} -o {name}", status=1)
        kept = {f"data/{file}" for file in set(list_files(".sherd/data")) - before}
        Path(".sherd/draft").rmdir()
        self.run_command(f"{command} -o {name} --resume -j 3 --memory 64M")
        self.assertLessEqual(kept, set(self.get_info(name)["files"]))
        self.assertEqual(bool(kept), "then sample" not in command)
        self.assertEqual(self.read_partitions(f"cat {name}"), self.read_partitions(f"cat {clean}"))
        self.assertEqual(self.get_info(name)["blocks"], self.get_info(clean)["blocks"])
        self.run_command(f"verify {name}")

    def test_each_side_of_a_shuffle_keeps_its_tasks(self) -> None:
        """A data file's name contains the id of the run that wrote it."""
        self.env["SHERD_TEST_TASK_BYTES"] = "1500"
        write_file("keys.csv", "k,w\n" + join_lines(f"key{i % 40},{i}" for i in range(80)))
        for command in (
            "sort in.csv -k v:nr -n 3",
            "shuffle in.csv --seed 1",
            "group in.csv -k v",
            "reduce in.csv -k v --count",
            "distinct in.csv --block-size 2K -k v",
            "repartition in.csv --by range -k v -n 20",
            "join in.csv keys.csv --block-size 2K -k k --type full",
        ):
            with self.subTest(command):
                expected, name = self.read_partitions(command), f"@{self.make_unique_name()}"
                before = set(list_files(".sherd/data"))
                Path(".sherd/draft").mkdir(parents=True)
                self.run_command(f"{command} -o {name}", status=1)
                Path(".sherd/draft").rmdir()
                kept = set(list_files(".sherd/data")) - before
                results = {f"data/{file}" for file in kept if file.endswith(".lz4")}
                self.assertTrue(results and len(results) < len(kept))
                self.run_command(f"{command} -o {name} --resume -j 3")
                files = set(self.get_info(name)["files"])
                self.assertLessEqual(results, files)
                self.assertEqual(
                    {f"data/{f}" for f in set(list_files(".sherd/data")) - before}, files
                )
                self.assertEqual(self.read_partitions(f"cat {name}"), expected)

    @unittest.skipIf(Path(SHERD).read_bytes().startswith(b"#!"), "$SHERD is a wrapper script")
    def test_another_version_does_not_reuse_shuffle_files(self) -> None:
        self.env["SHERD_TEST_TASK_BYTES"] = "1500"
        program = Path(SHERD).read_bytes()
        self.assertIn(b"/stages-", program)
        Path("other").write_bytes(program.replace(b"/stages-", b"/legacy-"))
        Path("other").chmod(0o755)
        command = "sort in.csv -k v:nr -n 3"
        self.store_dataset("cat in.csv")
        before = set(list_files(".sherd/data"))
        Path(".sherd/draft").mkdir(parents=True)
        self.assertIn(
            "draft", self.run_command(["./other", *command.split(), "-o", "@x"], status=1).stderr
        )
        Path(".sherd/draft").rmdir()
        other_version_files = {f"data/{file}" for file in set(list_files(".sherd/data")) - before}
        self.assertTrue(other_version_files)
        self.run_command(f"{command} -o @x --resume")
        self.assertFalse(other_version_files & set(self.get_info("@x")["files"]))
        self.assertEqual(self.read_partitions("cat @x"), self.read_partitions(command))

    def test_map_side_resumes_after_a_failure(self) -> None:
        """The task that writes the long record exceeds the file size limit."""
        self.env["SHERD_TEST_TASK_BYTES"] = "1500"
        write_file("in.csv", ROWS + f"long,{'9' * 30000}\n" + ROWS.removeprefix("k,v\n"))
        command = "shuffle in.csv --seed 5"
        self.run_shell(f"ulimit -f 20; sherd {command} -o @x", status=1)
        kept = list_files(".sherd/data")
        self.assertGreater(len(kept), 20)
        Path(".sherd/draft").mkdir()
        self.run_command(f"{command} -o @x --resume", status=1)
        first_run = kept[0].split("-")[0]
        recomputed = [
            f for f in list_files(".sherd/data") if f.endswith(".raw") and first_run not in f
        ]
        size = sum(Path(".sherd/data", file).stat().st_size for file in recomputed)
        self.assertLess(
            size, 30000 + 1.5 * sum(Path(".sherd/data", f).stat().st_size for f in kept)
        )
        Path(".sherd/draft").rmdir()
        self.run_command(f"{command} -o @x --resume")
        self.assert_outcome("cat @x", self.run_and_capture(command))

    def test_generated_seed_is_reused(self) -> None:
        command = f"{MAP} then shuffle -o @x"
        seed = re.search(r"--seed \d+", self.fail_in_partition(2, command))
        assert seed
        self.run_command(f"{command} --resume")
        self.assert_outcome("cat @x", self.run_and_capture(f"shuffle in.csv {seed[0]}"))

    def test_up_to_date_result_is_not_recomputed(self) -> None:
        self.run_command(f"{MAP} then shuffle -o @x --resume")
        Path("log").unlink()
        before = self.get_info("@x")
        self.run_command(f"{MAP} then shuffle -o @x --resume")
        self.assertEqual((self.get_info("@x"), Path("log").exists()), (before, False))
        self.assert_outcome("sort in.csv -o @x --resume", ExpectedError(1, "--overwrite"))
        os.utime("in.csv", (0, 0))
        self.assert_outcome(f"{MAP} then shuffle -o @x --resume", ExpectedError(1, "changed"))

    def test_resume_with_overwrite(self) -> None:
        command = f"{MAP} -o @x --overwrite"
        self.run_command(command)
        write_file("in.csv", ROWS.replace("key1", "key2"))
        for partition in (0, 4):
            self.fail_in_partition(partition, command)
            self.run_command(f"{command} --resume")
            self.assertEqual(self.get_logged_partitions(), list(range(partition, 11)))
        self.assert_outcome("cat @x", read_file("in.csv"))
        command = "map @x -c 'sed s/^/+/' -o @x --overwrite"
        self.run_command(command)
        self.run_command(f"{command} --resume")
        self.assert_outcome("head @x -n 1", "+key0,0\n")

    def test_header_must_match_that_of_finished_tasks(self) -> None:
        script = "if [ -e swap ]; then sed 1s/k,v/v,k/; else cat; ((SHERD_PARTITION < 3)); fi"
        for rest in ("", "then select -f 1 --to jsonl"):
            command = f"map in.csv --block-size 4K --pass-header -c '{script}' {rest} -o @x"
            self.run_command(command, status=1)
            write_file("swap", "")
            self.assert_outcome(f"{command} --resume", ExpectedError(1, "header"))
            Path("swap").unlink()

    def test_finished_tasks_determine_the_dialect(self) -> None:
        write_file("few.csv", "id,note\n1,x\n2,y\n3,\n4,\n")
        name = self.store_dataset("ingest few.csv -n 2")
        command = f"map {name} -c 'cut -d, -f2 | ({SCRIPT})' -o @x"
        self.fail_in_partition(1, command)
        self.run_command(f"{command} --resume")
        self.assertEqual(
            (self.get_logged_partitions(), self.get_record_counts("@x")), ([1], [2, 2])
        )

    def test_gc_preserves_a_running_jobs_checkpoint(self) -> None:
        script = f'if ((SHERD_PARTITION == 10)); then sleep 0.5; "$SHERD" gc; fi; {SCRIPT}'
        command = f"map in.csv --block-size 4K -c '{script}' -o @x"
        self.fail_in_partition(10, command)
        self.run_command(f"{command} --resume")
        self.assertEqual(self.get_logged_partitions(), [10])

    def test_changed_inputs_pipes_and_file_outputs_are_rejected(self) -> None:
        self.run_command("ingest in.csv --block-size 4K -o @in")
        commands = [f"{MAP} -o @x", f"{MAP.replace('in.csv', '@in')} -o @y"]
        for command in commands:
            self.fail_in_partition(4, command)
        write_file("in.csv", ROWS.replace("key1", "key2"))
        self.run_command("ingest in.csv --block-size 4K -o @in --overwrite")
        self.check_commands(
            *((f"{command} --resume", ExpectedError(1, "changed")) for command in commands),
            ("sort in.csv -o out.csv --resume", ExpectedError(2, "@name")),
            ("sort -o @z --resume", ExpectedError(2, "pipe")),
        )

    def test_truncated_or_collected_tasks_run_again(self) -> None:
        for damage in ("gc", "truncate"):
            shutil.rmtree(".sherd", ignore_errors=True)
            self.fail_in_partition(4, f"{MAP} -o @x")
            if damage == "gc":
                self.run_command("gc")
                self.assertEqual(list_files(".sherd/data") + list_files(".sherd/unfinished"), [])
            else:
                os.truncate(min(Path(".sherd/data").iterdir()), 100)
            self.run_command(f"{MAP} -o @x --resume")
            self.assertEqual(self.get_logged_partitions(), list(range(11)))
            self.assert_outcome("cat @x", ROWS)
            self.assertEqual(json.loads(self.run_and_capture("ls --json"))[0]["records"], 4000)


if __name__ == "__main__":
    unittest.main()
