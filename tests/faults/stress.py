#!/usr/bin/env python3
"""Stress tests of a store: random kills, bit flips, a full disk, and concurrent processes.

Usage: stress.py SHERD DIRECTORY {kills|flips|concurrent} [AMOUNT]
       stress.py SHERD DIRECTORY full

AMOUNT is the number of kills, flips or seconds. For `full`, DIRECTORY must be on a file system of
under 64 MiB that may be filled. Any wrong or lost record ends the run with an error.
"""

import json
import os
import random
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

PROCESS_COUNT = 16
SMALL_LIMITS_ENV = {"SHERD_TEST_HOLD_BYTES": "200000", "SHERD_TEST_TASK_BYTES": "100000"}
# Each job reads in.tsv or @base, and has a deterministic result.
JOBS = [
    "ingest in.tsv --block-size 64K",
    "split @base -n 5",
    "repartition @base -k 1 -n 7",
    "sort @base -k 2:nr",
    "shuffle in.tsv --seed 1",
    "reduce @base -k 1 --sum 2",
    "map @base -c tac",
    "map in.tsv --block-size 64K -c tac then group -k 1",
]


def require(condition: bool, description: object) -> None:
    if not condition:
        raise SystemExit(f"FAILED: {description}")


class Fixture:
    def __init__(self, sherd: str, store: Path) -> None:
        self.sherd, self.store = sherd, store
        self.env = os.environ | SMALL_LIMITS_ENV | {"SHERD_STORE": str(store)}
        rows = (f"key{i * 7919 % 5003}\t{i}\n" for i in range(40_000))
        Path("in.tsv").write_text("".join(rows))
        self.run_checked(f"{JOBS[0]} -o @base")
        self.expected_outputs = {
            job: self.run_checked(job.replace("ingest", "cat")) for job in JOBS
        }

    def start(self, command_line: str) -> subprocess.Popen[bytes]:
        command = [self.sherd, *shlex.split(command_line)]
        pipe = subprocess.PIPE
        return subprocess.Popen(command, env=self.env, stdout=pipe, stderr=pipe)

    def run(self, command: str) -> tuple[int, bytes, str]:
        child = self.start(command)
        out, err = child.communicate(timeout=120)
        return child.returncode, out, err.decode()

    def run_checked(self, command: str) -> bytes:
        status, out, err = self.run(command)
        require(status == 0, (command, status, err))
        return out

    def read_datasets(self) -> dict[str, bytes]:
        names = (row["name"] for row in json.loads(self.run_checked("ls --json")))
        return {name: self.run_checked(f"cat @{name}") for name in names}

    def check_no_leaked_files(self) -> None:
        self.run_checked("gc")
        infos = (
            json.loads(self.run_checked(f"info @{name} --json")) for name in self.read_datasets()
        )
        used = {file for info in infos for file in info["files"]}
        found = {f"data/{path.name}" for path in (self.store / "data").iterdir()}
        require(used == found, ("files differ", used ^ found))


def run_kills(fixture: Fixture, iteration_count: int) -> Counter[str]:
    rng, outcomes = random.Random(1), Counter[str]()
    while outcomes["killed"] < iteration_count:
        old, job = fixture.read_datasets(), rng.choice(JOBS)
        kept = {name: data for name, data in old.items() if name != "x"}
        command, new = f"{job} -o @x --overwrite", old | {"x": fixture.expected_outputs[job]}
        if "x" in old and rng.random() < 0.3:
            changes = [("rm @x", kept), ("mv @x @y --overwrite", kept | {"y": old["x"]})]
            command, new = rng.choice([*changes, ("gc", old)])
        child = fixture.start(command)
        time.sleep(rng.random() ** 2 * 0.03)
        child.kill()
        child.communicate()
        outcomes["killed" if child.returncode else "finished first"] += 1
        require(fixture.read_datasets() in (old, new), command)
        fixture.run_checked("verify")
        if "-o" in command.split() and rng.random() < 0.5:
            fixture.run_checked(f"{command} --resume")
            require(fixture.read_datasets() == new, f"{command} --resume")
            outcomes["resumed"] += 1
    return outcomes


def run_bit_flips(fixture: Fixture, iteration_count: int) -> Counter[str]:
    rng, outcomes = random.Random(1), Counter[str]()
    for number, job in enumerate(JOBS[1:]):
        fixture.run_checked(f"{job} -o @d{number}")
    original = fixture.read_datasets()
    shutil.copytree(fixture.store, "good")
    kinds: dict[str, list[Path]] = {}
    for path in filter(Path.is_file, Path("good").rglob("*")):
        kinds.setdefault(path.suffix or path.name, []).append(path.relative_to("good"))
    for _ in range(iteration_count):
        shutil.rmtree(fixture.store)
        shutil.copytree("good", fixture.store)
        kind = rng.choice(sorted(kinds))
        path = fixture.store / rng.choice(kinds[kind])
        content = bytearray(path.read_bytes())
        # Bias the offset towards the file's header and index, which are small.
        offset = rng.choice(
            [rng.randrange(len(content)), rng.randrange(36), -1 - rng.randrange(36)]
        )
        content[offset] ^= 1 << rng.randrange(8)
        path.write_bytes(content)
        for name, expected in original.items():
            status, out, err = fixture.run(f"cat @{name}")
            named = status == 3 and path.name in err and expected.startswith(out)
            require(named or (status, out) == (0, expected), (path, offset, name, status, err))
        status, _, err = fixture.run("verify")
        require(status == (0 if kind in (".mdb", "seal") else 3), (path, offset, status, err))
        fixture.run_checked("repair --run-commands")
        require(fixture.read_datasets() == original, (path, offset, "after repair"))
        outcomes[kind] += 1
    return outcomes


def run_full_disk(fixture: Fixture, _: int) -> Counter[str]:
    outcomes, filler = Counter[str](), fixture.store.parent / "filler"
    require(
        shutil.disk_usage(fixture.store).total < 64 << 20, "the file system is too large to fill"
    )
    for free in range(0, 1 << 20, 16 << 10):
        for job in JOBS:
            old = fixture.read_datasets()
            with filler.open("wb", buffering=0) as file:
                while shutil.disk_usage(fixture.store).free > free:
                    file.write(bytes(min(shutil.disk_usage(fixture.store).free - free, 1 << 20)))
            status, _out, err = fixture.run(f"{job} -o @x --overwrite")
            require(status == 0 or (status == 1 and ("space" in err or "full" in err)), err)
            require(
                fixture.read_datasets()
                == (old if status else old | {"x": fixture.expected_outputs[job]}),
                job,
            )
            fixture.run_checked("verify")
            if "x" in old:
                fixture.run_checked("rm @x")
            fixture.run_checked("gc")
            filler.unlink()
            outcomes["failed" if status else "stored"] += 1
    return outcomes


def run_concurrent(fixture: Fixture, seconds: int) -> Counter[str]:
    def run_client(seed: int) -> Counter[str]:
        rng, outcomes = random.Random(seed), Counter[str]()
        while time.monotonic() < end:
            a, b = (f"@n{rng.randrange(4)}" for _ in "ab")
            job, force = rng.choice(JOBS), rng.choice(["", "--overwrite"])
            writes = [f"{job} -o {a} {force}", f"split {a} -n 3 -o {b} {force}"]
            command = rng.choice(
                [*writes, f"cat {a}", f"mv {a} {b} {force}", f"rm {a}", "gc", "verify"]
            )
            status, out, err = fixture.run(command)
            lost_race = status == 1 and ("exists" in err or "no dataset" in err)
            require(status == 0 or lost_race, (command, status, err))
            require(not out or out in fixture.expected_outputs.values(), (command, "wrong records"))
            outcomes["conflict" if status else command.split()[0]] += 1
        return outcomes

    end = time.monotonic() + seconds
    with ThreadPoolExecutor(PROCESS_COUNT) as pool:
        return sum(pool.map(run_client, range(PROCESS_COUNT)), Counter[str]())


def main() -> None:
    runs = {
        "kills": (run_kills, 1000),
        "flips": (run_bit_flips, 1000),
        "full": (run_full_disk, 0),
        "concurrent": (run_concurrent, 300),
    }
    if len(sys.argv) not in (4, 5) or sys.argv[3] not in runs:
        raise SystemExit(__doc__)
    sherd, directory = (os.path.abspath(path) for path in sys.argv[1:3])
    run, amount = runs[sys.argv[3]]
    with (
        tempfile.TemporaryDirectory() as work,
        tempfile.TemporaryDirectory(dir=directory) as store_parent,
    ):
        os.chdir(work)
        fixture = Fixture(sherd, Path(store_parent, "store"))
        outcomes = run(fixture, int(sys.argv[4]) if sys.argv[4:] else amount)
        fixture.run_checked("verify")
        fixture.check_no_leaked_files()
    print(f"{sys.argv[3]}: no record lost or corrupted:", dict(outcomes))


if __name__ == "__main__":
    main()
