"""Measures each shuffle step with a low --memory, at two input sizes that differ tenfold."""

import math
import statistics
from collections import defaultdict
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

from compare import create_run_directory
from data import UNITS, split_size
from engines import EngineCommand, Workload
from errors import BenchError
from files import evict_from_page_cache, warm_page_cache
from measure import Measurement, build_shell_argv, execute, measure
from memory_pages import limit_available_memory, warm_pages
from runner import SCALE, SMALL_INPUT, SMALL_INPUT_LOW_MEMORY, Row, Runner, scale_size
from targets import Result, Target

STEPS = {
    "sort": "sort events.tsv -k 2",
    "shuffle": "shuffle events.tsv --seed 1",
    "group": "group events.tsv -k 2",
    "repartition": "repartition events.tsv -k 2 -n 64",
    "range": "repartition events.tsv -k 2 -n 64 --by range",
    "reduce": "reduce events.tsv -k 2 --count --sum 6",
    "distinct": "distinct events.tsv -k 2",
    "join": "join events.tsv users.tsv -k 2 --right-key 1",
}
SPILLED_PER_INPUT_BYTE = 3  # The maximum, which a join reaches.
ON_DISK_AVAILABLE_BYTES = 768 * 2**20  # Memory left for the job and the page cache.
EVENT_BYTES = 71  # on average
SMALL_JOBS_EACH_SIDE = 3


def compute_n_log_n_ratio(size: str) -> float:
    """Returns the factor by which n log n grows from `size` to SCALE times `size`."""
    number, unit = split_size(size)
    records = max(number * UNITS[unit] / EVENT_BYTES, 2)
    return round(SCALE * math.log(SCALE * records, records), 1)


def make_rows(size: str) -> dict[str, Row]:
    def make_job(step: str) -> Workload:
        data = [word for word in step.split() if word.endswith(".tsv")]
        return Workload(data, f"sherd {step}", "size", None)

    target = Target(compute_n_log_n_ratio(size), is_upper_bound=True, baseline=SMALL_INPUT)
    return {name: Row(make_job(step), target) for name, step in STEPS.items()}


def verify_outputs(runner: Runner, job: Workload, data: Path, memories: list[str]) -> None:
    """Checks that the output at each of `memories` equals the output with the default --memory."""
    with create_run_directory(job, data, runner.tools) as directory:
        commands = [job.sherd, *(f"{job.sherd} --memory {memory}" for memory in memories)]
        checksums = {
            execute(
                command,
                build_shell_argv(f"{command} | cksum", runner.tools),
                runner.tools,
                directory,
            )
            for command in commands
        }
    if len(checksums) > 1:
        raise BenchError(f"{job.sherd}: the output depends on --memory")


def run_once(runner: Runner, job: Workload, data: Path, memory: str, on_disk: bool) -> Measurement:
    with create_run_directory(job, data, runner.tools) as directory:
        for name in job.data:
            (evict_from_page_cache if on_disk else warm_page_cache)(data / name)
        if not on_disk:
            warm_pages(SPILLED_PER_INPUT_BYTE * (data / job.data[0]).stat().st_size)
        command = EngineCommand("sherd", f"{job.sherd} --memory {memory} > /dev/null")
        return measure(command, runner.tools, directory, None)


def average_runs(runs: list[Measurement]) -> Measurement:
    return Measurement(
        seconds=statistics.mean(run.seconds for run in runs),
        cpu_seconds=statistics.mean(run.cpu_seconds for run in runs),
        peak_bytes=max(run.peak_bytes for run in runs),
        disk_bytes=sum(run.disk_bytes for run in runs) // len(runs),
        disk_seconds=statistics.mean(run.disk_seconds for run in runs),
    )


@dataclass(frozen=True)
class Growth:
    """Runs both input sizes with `memory`, and the smaller one also with `low_memory` if set."""

    memory: str
    low_memory: str | None
    on_disk: bool

    def __call__(self, runner: Runner, _: str, row: Row, size: str) -> Result:
        small = runner.inputs.prepare(row.job.data, size)
        large = runner.inputs.prepare(row.job.data, scale_size(size), is_temporary=True)
        memories = {SMALL_INPUT: self.memory}
        if self.low_memory:
            memories[SMALL_INPUT_LOW_MEMORY] = self.low_memory
        verify_outputs(runner, row.job, small, list(memories.values()))
        # Small jobs run before and after the large one, so that drift in machine speed affects
        # both.
        small_jobs = [
            (label, small, memory) for label, memory in memories.items()
        ] * SMALL_JOBS_EACH_SIDE
        runs = defaultdict(list)
        with limit_available_memory(ON_DISK_AVAILABLE_BYTES) if self.on_disk else nullcontext():
            for label, data, memory in [
                *small_jobs,
                ("sherd", large, self.memory),
                *small_jobs,
            ] * runner.runs:
                runs[label].append(run_once(runner, row.job, data, memory, self.on_disk))
        return {label: average_runs(measured) for label, measured in runs.items()}
