"""Tests --executor slurm on a local cluster that this module starts. Run by `make check-slurm`."""

import os
import re
import shlex
import signal
import subprocess
import tempfile
import time
import unittest
from collections.abc import Callable
from itertools import accumulate
from pathlib import Path
from random import Random

import test_property
import test_staged_errors
from harness import (
    SHERD,
    TIMEOUT_SECONDS,
    CliTestCase,
    ExpectedError,
    Result,
    join_lines,
    list_files,
    read_file,
    run_tool,
    write_file,
)

SLURM = "--executor slurm --nodes 4"
NODES = ["n1", "n2", "n3", "n4"]
ROWS = "k,v,note\n" + join_lines(
    f"key{i * 7 % 31},{i}," + ('"a,\n""b"",c\nd"' if i % 5 == 0 else "plain words")
    for i in range(600)
)
KEYS = "k,w\n" + join_lines(f"key{i % 40},{i}" for i in range(60))


def setUpModule() -> None:
    directory = tempfile.mkdtemp(prefix="sherd-slurm-")
    script = str(Path(__file__).resolve().parent.parent / "slurm" / "cluster")
    unittest.addModuleCleanup(subprocess.run, ["rm", "-rf", directory], check=True)
    subprocess.run([script, "up", directory], check=True, stdout=subprocess.DEVNULL)
    unittest.addModuleCleanup(subprocess.run, [script, "down", directory], check=True)
    for name in [name for name in os.environ if name.startswith(("SLURM_", "SALLOC_"))]:
        del os.environ[name]
    os.environ["SLURM_CONF"] = f"{directory}/slurm.conf"


def wait_until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not condition():
        assert time.monotonic() < deadline, f"condition not met within {TIMEOUT_SECONDS} s"
        time.sleep(0.05)


def is_cluster_idle() -> bool:
    return not run_tool("squeue -h") and run_tool("sinfo -h -o '%D %t'") == "5 idle\n"


def get_stalled_pids() -> list[str]:
    """Returns the process ids of the map commands that have stalled so far."""
    return read_file("pids").split() if Path("pids").exists() else []


class OnCluster(CliTestCase):
    def setUp(self) -> None:
        super().setUp()
        write_file("in.csv", ROWS)
        write_file("keys.csv", KEYS)
        self.env["SHERD_TEST_TASK_BYTES"] = "2000"
        self.addCleanup(wait_until, is_cluster_idle)

    def get_producer_nodes(self, name: str) -> list[str]:
        return [part["node"] for part in self.get_info(name)["partitions"]]

    def assert_store_has_only(self, *names: str) -> None:
        """Asserts that the store contains only the files of the datasets `names`."""
        remaining_files = {f"data/{file}" for file in list_files(".sherd/data")} | set(
            list_files(".sherd/unfinished")
        )
        self.assertEqual(
            remaining_files, {file for name in names for file in self.get_info(name)["files"]}
        )


class Results(OnCluster):
    def test_every_step_into_a_dataset(self) -> None:
        self.run_command("ingest in.csv --block-size 2K -o @in")
        self.run_command("repartition @in -k k -n 5 -o @by-k")
        self.run_command("repartition keys.csv -k k -n 5 -o @keys")
        write_file("in.csv.gz", run_tool("gzip", ROWS))
        write_file("empty.csv", "")
        write_file(
            "ragged.txt", join_lines(f"{i} {2 * i}" + " x" * (i // 400) for i in range(1300))
        )
        write_file("short.txt", "7 a\n1299 b c\n")
        write_file("open.csv", ROWS + 'x,1,"z\n')
        names = ["@in", "@by-k", "@keys"]
        for command in (
            "ingest in.csv in.csv.gz in.csv --block-size 700",
            "ingest in.csv --min-partitions 7 --block-size 2K",
            "split in.csv --size 3K then coalesce -n 3",
            "split in.csv.gz @in -n 6",
            "cat empty.csv @in in.csv",
            "map @in --pass-header -c 'sed \"s/key/$SHERD_PARTITION.$SHERD_FIRST_RECORD./\"'",
            "filter @in --where 'v > 100' then sample --fraction 0.5 --seed 1",
            "filter in.csv --match 1 then sample --fraction 0.7 --seed 1 then repartition -n 3",
            "select @in -f note,k --to jsonl then sample --records 70 --seed 2",
            "explode @in -f note then reduce --count",
            "repartition @in -n 7",
            "repartition @in -k v:n --by range -n 3",
            "repartition @in --fractions 0.7,0.3 --seed 3 then filter --match 1",
            "group @in -k k --sort-by v:nr -n 2",
            "reduce @in --all --sum v --mean v",
            "reduce @by-k -k k --max v",
            "sort @in -k k -n 5",
            "sort @in -k v:nr then head -n 7",
            "shuffle in.csv --seed 4 -n 3",
            "distinct @in -k k",
            "distinct @by-k -k k",
            *(f"join @in keys.csv -k k --type {t}" for t in ("inner", "full", "anti")),
            "join @in in.csv -k v --type left",
            *(
                f"join ragged.txt ragged.txt -k 1 --right-key 2 --type {t}"
                for t in ("left", "full")
            ),
            "join ragged.txt short.txt -k 1 --type left then select -f 7",
            "head in.csv -n 300 then join keys.csv -k k --type semi then join @in -k v --type full",
            "join @by-k @keys -k k",
            "join @by-k @keys -k k --type right",
            "filter @in --match 7 then count",
            "cat @in --records 100:400",
            "head in.csv -n 300",
            "head @in in.csv open.csv -n 700",
            "lookup @by-k key3 key9",
        ):
            with self.subTest(command):
                local_dataset, slurm_dataset = (
                    self.store_dataset(command),
                    self.store_dataset(f"{command} {SLURM}"),
                )
                names += [local_dataset, slurm_dataset]
                self.assertEqual(
                    self.read_partitions(f"cat {slurm_dataset}"),
                    self.read_partitions(f"cat {local_dataset}"),
                )
                for member in ("blocks", "partitioner", "sorted_by", "lineage"):
                    self.assertEqual(
                        self.get_info(slurm_dataset)[member], self.get_info(local_dataset)[member]
                    )
        self.run_command("verify")
        self.assert_store_has_only(*names)

    def test_directories_files_and_pipes(self) -> None:
        for command in (
            "filter in.csv --block-size 1K --where 'v > 300'",
            "sort in.csv -k k -n 6",
            "split in.csv -k k --records 8",
            "map in.csv --block-size 3K -c 'wc -c'",
            "map in.csv --block-size 3K --pass-header -c 'head -n $SHERD_PARTITION'",
        ):
            with self.subTest(command):
                self.assertEqual(
                    self.read_partitions(f"{command} {SLURM}"), self.read_partitions(command)
                )
        for command in ("sort --format csv -k v:nr", "head -n 9", "map -c 'tr a b | head -c 99'"):
            with self.subTest(command):
                self.assertEqual(
                    self.run_and_capture(f"{command} {SLURM}", ROWS),
                    self.run_and_capture(command, ROWS),
                )
        self.run_shell(f"{{ yes || :; }} | sherd head {SLURM}")
        self.assert_outcome(f"map in.csv -c yes --to lines then head -n 2 {SLURM}", "y\ny\n")
        self.assertEqual(
            self.run_shell(f"sherd count /dev/stdin {SLURM} < keys.csv").stdout, "60\n"
        )
        self.run_shell(f"mkdir e; cd e; sherd cat ../keys.csv -o . {SLURM}; cmp part* ../keys.csv")
        self.run_shell("rm e/part-00000.csv e/_SUCCESS; rmdir e")
        self.run_command(f"shuffle in.csv --seed 1 -o out.csv.gz {SLURM}")
        self.assertEqual(
            run_tool("zcat out.csv.gz"), self.run_and_capture("shuffle in.csv --seed 1")
        )
        self.assertEqual(sorted(os.listdir()), ["in.csv", "keys.csv", "out.csv.gz"])

    def test_every_input_split_of_a_quoted_file(self) -> None:
        """A split that starts inside a quoted field guesses the wrong record boundary."""
        body = "k,v\n" + join_lines(f'{i},"' + 'x,""y""\n' * (i * 37 % 90) + '"' for i in range(25))
        for content, options in (
            (body + "bad,1,2\n", "--format csv"),
            ("a\n\n\n\nb\n\n" * 200 + "end", r"--record-end '\n\n'"),
        ):
            write_file("in.txt", content)
            command = f"ingest in.txt {options} --block-size 101"
            local_dataset = self.store_dataset(command)
            slurm_dataset = self.store_dataset(
                f"{command} {SLURM}", env={"SHERD_TEST_TASK_BYTES": "101"}
            )
            self.assert_outcome(f"cat {slurm_dataset}", content)
            self.assertEqual(
                self.get_info(slurm_dataset)["blocks"], self.get_info(local_dataset)["blocks"]
            )
            self.assertEqual(
                self.read_partitions(f"cat {slurm_dataset}"),
                self.read_partitions(f"cat {local_dataset}"),
            )
            if "csv" in options:
                self.assert_outcome(
                    f"sort {slurm_dataset} -k v",
                    ExpectedError(1, f"in.txt:{body.count(chr(10)) + 1}:"),
                )

    def test_first_nonempty_map_output_determines_the_dialect(self) -> None:
        write_file("six", join_lines(range(6)))
        self.run_command("ingest six -n 6 -o @six")
        for outputs in (
            ["x\ny\n", "\n\n", "", "\n", "z\n", "\n"],
            ["\n\n", "", "\n", "x\ny\n", "\n", "z\n"],
            ["\n", "a,b\nc,d\n", "\n", "", "e,f\n", "\n"],
            ["a;b\nc;d\n", "", "1,5;2\n", "1,5;2\n", "", "1,5;2\n"],
            ["\n"] * 6,
        ):
            with self.subTest(outputs):
                for number, output in enumerate(outputs):
                    write_file(f"p{number}", output)
                command = "map @six -c 'cat p$SHERD_PARTITION' --to csv"
                local_dataset, slurm_dataset = (
                    self.store_dataset(command),
                    self.store_dataset(f"{command} {SLURM}"),
                )
                self.assertEqual(
                    self.read_partitions(f"select {slurm_dataset}"),
                    self.read_partitions(f"select {local_dataset}"),
                )

    def test_title_semicolons_and_directory_fields_match_threads(self) -> None:
        expected = "k;v;year;city\n"
        for year, city in ((2025, "Oslo"), (2026, "Rome")):
            rows = [f"key{i * 7 % 31};{i}" for i in range(600)]
            write_file(
                f"sales/year={year}/city={city}/rows.csv", "Sales report\nk;v\n" + join_lines(rows)
            )
            expected += join_lines(f"{row};{year};{city}" for row in rows)
        self.assert_outcome(f"select sales --block-size 1K {SLURM}", expected)
        for command in (
            "filter sales --where 'year = 2026' --block-size 1K",
            "sort sales -k city:r,v:n -n 3 --block-size 1K",
            "reduce sales -k year,k --sum v --block-size 1K",
        ):
            with self.subTest(command):
                partitions = self.read_partitions(command)
                self.assertEqual(self.read_partitions(f"{command} {SLURM}"), partitions)
                self.assertEqual(
                    self.read_partitions(f"cat {self.store_dataset(f'{command} {SLURM}')}"),
                    partitions,
                )

    def test_five_partitions_use_four_nodes_and_three_use_three(self) -> None:
        del self.env["SHERD_TEST_TASK_BYTES"]
        for count, used in ((5, 4), (3, 3)):
            name = self.store_dataset(f"ingest in.csv -n {count}")
            self.assertEqual(set(self.get_producer_nodes(name)), {None})
            mapped = self.store_dataset(f"map {name} -c 'echo $SLURMD_NODENAME' --to lines {SLURM}")
            self.assertEqual(
                join_lines(self.get_producer_nodes(mapped)), self.run_and_capture(f"cat {mapped}")
            )
            for command in (f"cat {mapped}", f"filter {name} --match e", f"sort {name}"):
                wait_until(is_cluster_idle)  # without --nodes, a job gets only idle nodes
                nodes = self.get_producer_nodes(self.store_dataset(f"{command} --executor slurm"))
                self.assertEqual(len(set(nodes) & set(NODES)), used, command)
            merged = self.get_producer_nodes(self.store_dataset(f"coalesce {mapped} -n 1"))
            self.assertEqual(
                merged,
                [max(self.get_producer_nodes(mapped), key=self.get_producer_nodes(mapped).count)],
            )

    def test_one_allocation_serves_the_chain(self) -> None:
        log = "map -c 'echo $SLURM_JOB_ID $SLURMD_NODENAME >> log; cat' --pass-header"
        command = f"split in.csv -n 8 then {log} then sort -k k then {log}"
        script = f'echo $SLURM_JOB_ID > id; "$SHERD" {command} --executor slurm -o @x'
        self.run_command(["salloc", "-Q", "-N2", "bash", "-c", script])
        jobs, nodes = zip(*(row.split() for row in read_file("log").splitlines()), strict=True)
        self.assertEqual(
            (set(jobs), len(set(nodes)), len(jobs)), ({read_file("id").strip()}, 2, 16)
        )
        Path("log").unlink()
        self.run_command(f"{command} {SLURM} --slurm-option=--exclude=n1 --nodes 3 -o @y")
        jobs, nodes = zip(*(row.split() for row in read_file("log").splitlines()), strict=True)
        self.assertEqual((len(set(jobs)), set(nodes)), (1, {"n2", "n3", "n4"}))

    def test_store_on_a_network_mount(self) -> None:
        for directory in ("disk", "mount"):
            Path(directory).mkdir()
        run_tool("bindfs --no-allow-other disk mount")
        self.addCleanup(run_tool, f"fusermount -uz {os.getcwd()}/mount")
        self.env["SHERD_STORE"] = "mount/store"
        command = "distinct in.csv --block-size 2K -k k then sort -k v:n"
        self.assert_outcome(
            f"cat {self.store_dataset(f'{command} {SLURM}')}", self.run_and_capture(command)
        )
        self.assertNotIn("store/data.mdb", list_files("disk"))


class Chains(test_property.Property):
    seeds = range(*map(int, os.environ.get("SHERD_TEST_SEEDS", "0:24").split(":")))

    def check_staged(self, chain: str, expected: list[str], rng: Random) -> None:
        env = {"SHERD_TEST_TASK_BYTES": rng.choice(["100", "400"])}
        self.assert_equal(self.read_partitions(f"{chain} {SLURM}", env=env), expected)
        self.assert_equal(
            self.read_partitions(f"cat {self.store_dataset(f'{chain} {SLURM}', env=env)}"), expected
        )


class Errors(test_staged_errors.StagedErrors):
    executor = SLURM


class ResourceLimits(OnCluster):
    """Infers a worker's thread count from concurrent commands, and memory from the record limit."""

    def setUp(self) -> None:
        super().setUp()
        self.run_command("ingest keys.csv -n 4 -o @four")

    def submit_job(
        self, command: str, options: str, in_allocation: bool, status: int = 0
    ) -> Result:
        argv = [SHERD, *shlex.split(command), "--executor", "slurm"]
        if in_allocation:
            return self.run_command(["salloc", "-Q", *options.split(), *argv], status=status)
        return self.run_command(
            argv + [f"--slurm-option={o}" for o in options.split()], status=status
        )

    def check_memory(self, extra: str, options: str, in_allocation: bool, **mebibytes: int) -> None:
        for node, size in mebibytes.items():
            write_file(node, str((size << 20) // 8))
        command = f"map @four {extra} --to lines -c '%s' then select -f 1"
        script = "echo -n $SLURMD_NODENAME; printf %%$(($(< $SLURMD_NODENAME) + %d))s; echo"
        result = self.submit_job(command % (script % -1000), options, in_allocation)
        self.assertEqual(set(result.stdout.split()), set(mebibytes))
        self.assert_contains(
            self.submit_job(command % (script % 1000), options, in_allocation, 1).stderr,
            "1/8 of --memory",
        )

    def test_threads_and_memory(self) -> None:
        for options, in_allocation, extra, threads, mebibytes in (
            ("--mem=160", False, "", 4, 80),
            ("--mem=160", False, "-j 2 --memory 48M", 2, 48),
            ("-c2 --mem-per-cpu=36", False, "", 2, 36),
            ("-c3 --mem=100", True, "", 3, 50),
            ("-c2 --mem-per-cpu=24", True, "-j 4 --memory 1G", 2, 48),
            ("-c3", True, "", 3, 60),
        ):
            with self.subTest(options, in_allocation=in_allocation, extra=extra):
                write_file("log", "")
                script = (
                    f"echo 1 >> log; until (($(grep -cx 1 log) >= {threads})); do sleep 0.01; done;"
                    "sleep 0.05; echo -1 >> log"
                )
                self.submit_job(
                    f"map @four {extra} -c '{script}'", f"-pwide {options}", in_allocation
                )
                self.assertEqual(max(accumulate(map(int, read_file("log").split()))), threads)
                self.check_memory(extra, f"-pwide {options}", in_allocation, w1=mebibytes)

    def test_heterogeneous_allocation(self) -> None:
        self.check_memory("", "-wn3 --mem=70 : -pwide -c2 --mem=100", True, n3=35, w1=50)


class Faults(OnCluster):
    def test_bad_input_is_reported_as_it_is_locally(self) -> None:
        write_file("bad.csv", ROWS + "x,y,z\n,,\n" + ROWS.split("\n", 1)[1] + "x,w,z\n")
        write_file("in.jsonl", join_lines(['{"a": 1}'] * 500 + ['{"b": 1}']))
        for command in (
            "select in.jsonl -f c",
            "cat in.csv --partition 99",
        ):
            with self.subTest(command):
                command += " --block-size 1K -o @x"
                status = 2 if "--partition" in command else 1
                local_dataset = self.run_command(command, status=status).stderr
                self.assertEqual(
                    self.run_command(f"{command} {SLURM}", status=status).stderr, local_dataset
                )
        self.assert_outcome(f"filter in.jsonl --block-size 1K --where b=1 {SLURM}", '{"b": 1}\n')
        command = "sort bad.csv --block-size 1K -k v:n --bad-records aside"
        local_result, rejected = self.run_command(command), read_file("aside")
        self.assertEqual(
            (self.run_command(f"{command} {SLURM}"), read_file("aside")), (local_result, rejected)
        )

    def test_failed_task_runs_elsewhere_a_bounded_number_of_times(self) -> None:
        name = self.store_dataset("ingest in.csv -n 6")
        mapped = self.store_dataset(f"map {name} -c 'cat; [ $SLURMD_NODENAME != n2 ]' {SLURM}")
        self.assert_outcome(f"cat {mapped}", ROWS.split("\n", 1)[1])
        self.assertNotIn("n2", self.get_producer_nodes(mapped))
        self.assert_store_has_only(name, mapped)
        script = "((SHERD_PARTITION != 3)) || { echo $SLURMD_NODENAME >> log; exit 7; }"
        self.assert_outcome(
            f"map {name} -c '{script}' {SLURM}", ExpectedError(1, "partition 3", "status 7")
        )
        self.assertEqual((len(set(read_file("log").split())), read_file("log").count("\n")), (3, 3))

    def test_node_is_lost_in_the_middle_of_a_shuffle(self) -> None:
        """The wrapper forwards n2's replies, and marks n2 down when its second task completes."""
        write_file(
            "worker",
            f"""#!/bin/bash
            [ $SLURMD_NODENAME = n2 ] || exec {SHERD} "$@"
            {SHERD} "$@" | while read -r line; do
                if [[ $line = d* ]] && ((++done == 2)); then
                    touch lost; scontrol update nodename=n2 state=down reason=test; sleep 100
                fi
                echo "$line "
            done""",
        )
        os.chmod("worker", 0o755)
        name = self.store_dataset("ingest in.csv -n 16")
        # This command fails if the node has already returned to service.
        self.addCleanup(run_tool, "sh -c 'scontrol update nodename=n2 state=resume 2>&1 || :'")
        command = f"sort {name} -k k -n 3"
        result = self.run_command(f"{command} {SLURM} --worker {os.getcwd()}/worker -o @x")
        self.assert_contains(result.stderr, "lost the worker on n2")
        self.assertEqual(self.read_partitions("cat @x"), self.read_partitions(command))
        self.assert_store_has_only(name, "@x")

    def test_task_that_runs_twice_at_once(self) -> None:
        """One worker's srun exits, and the worker keeps running outside Slurm's control."""
        write_file(
            "worker",
            f"""#!/bin/bash
            mkdir once 2>/dev/null || exec {SHERD} "$@"
            echo "r1 "; read -r order; echo "$order" > order.new
            env -0 > environment; mv order.new order""",
        )
        os.chmod("worker", 0o755)
        name = self.store_dataset("ingest in.csv -n 4")
        script = (
            "p=$SHERD_PARTITION; echo >> runs$p; until [ -e order ]; do sleep 0.05; done; "
            "while (($(cut -d\\  -f6 order) == p && $(wc -l < runs$p) < 2)); do sleep 0.05; done; cat"
        )
        command = f"map {name} --pass-header -c '{script}' {SLURM} --worker {os.getcwd()}/worker"
        with self.start_process(f"{command} -o @x") as job:
            wait_until(Path("order").exists)
            env = dict(pair.split("=", 1) for pair in read_file("environment").split("\0") if pair)
            with self.start_process("worker", env) as orphan:
                assert orphan.stdin and orphan.stdout
                orphan.stdin.write(read_file("order").encode())
                self.wait_for_exit(job)
                self.wait_for_exit(orphan)
        self.assert_outcome("cat @x", ROWS)
        self.run_command("gc")
        self.assert_store_has_only(name, "@x")

    def build_stalling_chain(self, partition: int) -> str:
        """Returns a chain whose map logs each run, and blocks in `partition` while `stall` exists."""
        write_file("stall", "")
        script = (
            f"if ((SHERD_PARTITION == {partition})); then echo $$ >> pids; "
            "while [ -e stall ]; do sleep 0.05; done; fi; echo $SHERD_PARTITION >> log; cat"
        )
        shuffled = "select in.csv then shuffle -n 12 --seed 1"
        return f"{shuffled} then map --pass-header -c '{script}' then sort -k k"

    def wait_until_stopped(self) -> None:
        wait_until(is_cluster_idle)
        wait_until(lambda: not any(Path("/proc", pid).exists() for pid in get_stalled_pids()))

    def test_killed_coordinator_is_resumed(self) -> None:
        command = self.build_stalling_chain(7)
        with self.start_process(f"{command} {SLURM} -o @x") as job:
            wait_until(lambda: Path("log").exists() and len(read_file("log").split()) == 11)
            wait_until(get_stalled_pids)
            job.kill()
            self.wait_until_stopped()
        for file in ("stall", "log"):
            Path(file).unlink()
        self.run_command(f"{command} --executor slurm --nodes 2 -o @x --resume")
        self.assertEqual(sorted(map(int, read_file("log").split())), list(range(7, 12)))
        self.assertEqual(self.read_partitions("cat @x"), self.read_partitions(command))
        self.run_command("gc")
        self.assert_store_has_only("@x")

    def test_killed_job_with_no_store_leaves_nothing(self) -> None:
        with self.start_process(f"{self.build_stalling_chain(0)} {SLURM} -o out.csv") as job:
            wait_until(get_stalled_pids)
            job.kill()
            self.wait_until_stopped()
        with self.start_process(f"count in.csv {SLURM} --slurm-option=--hold") as job:
            wait_until(lambda: run_tool("squeue -h -t pending"))
            job.kill()
            wait_until(is_cluster_idle)
        wait_until(lambda: set(os.listdir()) - {"log"} == {"in.csv", "keys.csv", "pids", "stall"})

    def install_listing_worker(self, directory: str, prelude: str = "") -> str:
        """Returns options for a worker that lists `directory` into `seen` after each task."""
        write_file(
            "worker",
            f"""#!/bin/bash
            {prelude}
            {SHERD} "$@" | while read -r line; do
                [[ $line != [df]* ]] || ls -A {directory} > seen
                echo "$line "
            done""",
        )
        os.chmod("worker", 0o755)
        return f"--executor slurm --worker {os.getcwd()}/worker"

    def test_late_worker_does_not_recreate_the_job_directory(self) -> None:
        """The job directory is removed as a task starts, as when the coordinator exits."""
        command = f"map -c 'rm -r .sherd-*; cat' {self.install_listing_worker('.')}"
        self.run_command(command, "a\n", status=1)
        self.assertEqual(
            sorted(read_file("seen").split()), ["in.csv", "keys.csv", "seen", "worker"]
        )

    def test_late_worker_does_not_recreate_an_output_subdirectory(self) -> None:
        """The coordinator removes the tasks directory first when it exits."""
        worker = self.install_listing_worker(
            "out/_sherd-staging", "rm -rf out/_sherd-staging/tasks"
        )
        self.run_command("ingest keys.csv -o @keys")
        self.run_command(f"select @keys -o out/ {worker}", status=1)
        self.assertEqual((read_file("seen"), Path("out").exists()), ("_INCOMPLETE\n", False))

    def test_users_srun_variables_are_ignored(self) -> None:
        env = dict.fromkeys(("SLURM_LABELIO", "SLURM_EXACT", "SLURM_DEBUG", "SALLOC_DEBUG"), "1")
        env["SLURM_STDOUTMODE"] = "out.%j"
        self.assertEqual(self.run_and_capture(f"count in.csv {SLURM}", env=env), "600\n")

    def test_allocation_that_ends_is_resumed(self) -> None:
        command = self.build_stalling_chain(3)
        with self.start_process(f"{command} {SLURM} -o @x") as job:
            wait_until(get_stalled_pids)
            run_tool("scancel --name=sherd")
            self.assert_contains(
                self.wait_for_exit(job, status=1).stderr, re.compile("(?m)^sherd: .*(no node|lost)")
            )
        self.wait_until_stopped()
        Path("stall").unlink()
        self.run_command(f"{command} {SLURM} -o @x --resume")
        self.assertEqual(self.read_partitions("cat @x"), self.read_partitions(command))

    def test_interrupt_cancels_a_running_or_waiting_job(self) -> None:
        with self.start_process(f"{self.build_stalling_chain(0)} {SLURM} -o out/") as running:
            wait_until(get_stalled_pids)
            with self.start_process(f"count in.csv {SLURM}") as waiting:
                wait_until(lambda: run_tool("squeue -h -t pending"))
                waiting.send_signal(signal.SIGINT)
                self.wait_for_exit(waiting, status=-signal.SIGINT)
            wait_until(lambda: not run_tool("squeue -h -t pending"))
            os.killpg(running.pid, signal.SIGINT)
            self.wait_for_exit(running, status=-signal.SIGINT)
        self.wait_until_stopped()
        self.assertEqual(set(list_files()) - {"log"}, {"in.csv", "keys.csv", "pids", "stall"})

    def test_paths_that_nodes_cannot_access_are_rejected(self) -> None:
        """Only the coordinator's mount namespace has a tmpfs on `private`."""
        Path("private").mkdir()
        for command, fragment in (
            ("sort in.csv --store private/store -o @x", "store"),
            ("sort private/in.csv -o @x", "private/in.csv"),
            ("sort in.csv --store store -o private/out/", "private/"),
        ):
            script = f'mount -t tmpfs none private; cp in.csv private; "$SHERD" {command} {SLURM}'
            message = self.run_command(["unshare", "-m", "bash", "-c", script], status=1).stderr
            self.assert_contains(message, fragment, "that the nodes share")

    def test_invalid_slurm_options_are_rejected(self) -> None:
        self.check_commands(
            ("count in.csv --nodes 2", ExpectedError(2, "--executor slurm")),
            (f"count in.csv {SLURM} --slurm-option bash", ExpectedError(2, "salloc")),
            (f"count in.csv {SLURM} --slurm-option=--partition=none", ExpectedError(1, "no nodes")),
            (
                f"count {self.store_dataset('ingest in.csv')} {SLURM} --slurm-option=--partition=none",
                "600\n",
            ),
            (f"count in.csv {SLURM} --worker /no/such", ExpectedError(1, "no node left")),
        )


if __name__ == "__main__":
    unittest.main()
