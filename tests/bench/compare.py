"""Runs each engine's command for one workload in turn, and verifies sherd's output."""

import os
import statistics
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

from engines import EngineCommand, Workload
from errors import BenchError
from files import Digest, compute_digest, warm_page_cache
from measure import STORE, Measurement, Tools, measure, run_untimed
from memory_pages import wait_for_page_reclaim, warm_pages
from targets import Result, Target

SLOWDOWN_CUTOFF = 3  # A command that is this many times slower than the best is not repeated.
MIN_SECONDS, MAX_SECONDS = 1e-9, 1e9  # Bounds on the time of a future run.

compute_input_digest = cache(compute_digest)


@contextmanager
def create_run_directory(
    job: Workload, data: Path, tools: Tools, before: str = ""
) -> Iterator[Path]:
    """Yields a temporary directory with only the job's inputs, after flushing dirty pages."""
    with tempfile.TemporaryDirectory(prefix="run-", dir=data.parent) as name:
        directory = Path(name)
        for input_name in job.data:
            (directory / input_name).symlink_to(data / input_name)
        if before:
            run_untimed(before, tools, directory)
            warm_page_cache(directory / STORE)
        # The previous run's files are already deleted, so their dirty pages are not written.
        os.sync()
        yield directory


def get_median_seconds(runs: list[Measurement], *extra_seconds: float) -> float:
    return statistics.median([*(run.seconds for run in runs), *extra_seconds])


def keep_faster(result: Result, engine: str, run: Measurement) -> None:
    if engine not in result or run.seconds < result[engine].seconds:
        result[engine] = run


@dataclass
class Comparison:
    """With `stops_early`, slow peers time out, and iteration ends once the verdict is certain."""

    job: Workload
    target: Target
    tools: Tools
    data: Path
    iteration_count: int
    stops_early: bool
    warms_caches: bool
    cold: bool
    samples: dict[EngineCommand, list[Measurement]] = field(default_factory=dict)
    # Peak memory plus output bytes of each command's last run.
    footprint_bytes: dict[EngineCommand, int] = field(default_factory=dict)
    expected: Digest | None = None
    verified_digest: Digest | None = None  # Byte digest of sherd's last verified output.

    def run(self) -> Result:
        # The oracle has no timeout, so it runs first and its time determines the other timeouts.
        commands = sorted(self.job.peers, key=lambda peer: peer.engine != self.job.oracle)
        commands.append(EngineCommand("sherd", self.job.sherd))
        if self.job.oracle == "input":
            self.expected = compute_input_digest(self.data / self.job.data[0], self.job.compare)
        for _ in range(self.iteration_count):
            for name in self.job.data if self.warms_caches else []:
                warm_page_cache(self.data / name)
            for command in commands:
                run = self.run_once(command)
                self.samples.setdefault(command, []).append(run)
            commands = list(filter(self.should_repeat, commands))
            if self.stops_early and self.get_baseline_runs() and self.is_verdict_certain(commands):
                break
        return self.summarize()

    def run_once(self, command: EngineCommand) -> Measurement:
        is_sherd = command.engine == "sherd"
        before = self.job.before if is_sherd else ""
        with create_run_directory(self.job, self.data, self.tools, before) as directory:
            if self.cold:
                wait_for_page_reclaim()
            elif self.warms_caches:
                warm_pages(self.footprint_bytes.get(command, 0))
            run = measure(command, self.tools, directory, self.get_timeout(command))
            written = (file for file in directory.rglob("*") if not file.is_symlink())
            self.footprint_bytes[command] = run.peak_bytes + sum(
                file.stat().st_size for file in written
            )
            if is_sherd:
                run_untimed(self.job.after, self.tools, directory)
            if run.finished and not (directory / self.job.output).exists():
                raise BenchError(f"{command.engine} wrote no output")
            if is_sherd and self.job.oracle:
                self.verify_output(directory)
            elif command.engine == self.job.oracle and self.expected is None:
                self.expected = self.digest_output(directory)
        return run

    def digest_output(self, directory: Path) -> Digest:
        if not self.job.view:
            return compute_digest(directory / self.job.output, self.job.compare)
        run_untimed(f"({self.job.view}) > VIEW", self.tools, directory)
        return compute_digest(directory / "VIEW", self.job.compare)

    def verify_output(self, directory: Path) -> None:
        assert self.expected is not None, "the oracle runs before sherd"
        # sherd's output is deterministic, and a byte digest is cheaper than the other modes.
        if self.job.compare in ("lines", "rows") or self.job.view:
            written = compute_digest(directory / self.job.output, "bytes")
            if written == self.verified_digest:
                return
            self.verified_digest = written
        actual = self.digest_output(directory)
        if not self.expected.size:
            raise BenchError("the expected output is empty; use a larger --size")
        if actual != self.expected:
            raise BenchError(
                f"sherd's output ({self.job.compare}) differs from that of the oracle "
                f"({self.job.oracle}): size {actual.size:,}, expected {self.expected.size:,}\n"
                f"    {self.job.sherd}"
            )

    def get_baseline_runs(self) -> list[list[Measurement]]:
        return [
            runs
            for command, runs in self.samples.items()
            if self.target.is_baseline(command.engine)
        ]

    def get_timeout(self, command: EngineCommand) -> float | None:
        must_finish = command.engine == "spark" or (
            command.engine == self.job.oracle and not self.expected
        )
        is_first_run = self.target.is_baseline(command.engine) and command not in self.samples
        if not self.stops_early or must_finish or not is_first_run or not self.get_baseline_runs():
            return None
        return SLOWDOWN_CUTOFF * min(map(get_median_seconds, self.get_baseline_runs()))

    def should_repeat(self, command: EngineCommand) -> bool:
        if command.engine in ("sherd", self.target.subtracted):
            return True
        runs = self.samples[command]
        if command.engine == "spark" or not self.target.is_baseline(command.engine):
            return False
        reference_seconds = min(map(get_median_seconds, self.get_baseline_runs()))
        if self.stops_early and not self.target.is_upper_bound:
            sherd_seconds = get_median_seconds(self.samples[EngineCommand("sherd", self.job.sherd)])
            reference_seconds = min(reference_seconds, sherd_seconds * self.target.factor)
        if not runs[-1].finished or get_median_seconds(runs) > SLOWDOWN_CUTOFF * reference_seconds:
            return False
        # Also stop if no future times could make this command the fastest baseline.
        best_case = self.project_median(runs, MIN_SECONDS)
        return all(
            best_case <= self.project_median(other, MAX_SECONDS)
            for other in self.get_baseline_runs()
        )

    def is_verdict_certain(self, running: list[EngineCommand]) -> bool:
        def is_met_with(sherd_seconds: float, baseline_seconds: float) -> bool:
            result: Result = {}
            for command, runs in self.samples.items():
                seconds = get_median_seconds(runs)
                if command in running and command.engine != self.target.subtracted:
                    seconds = self.project_median(
                        runs, sherd_seconds if command.engine == "sherd" else baseline_seconds
                    )
                keep_faster(result, command.engine, Measurement(seconds))
            return self.target.is_met(result)

        return is_met_with(MIN_SECONDS, MAX_SECONDS) == is_met_with(MAX_SECONDS, MIN_SECONDS)

    def project_median(self, runs: list[Measurement], future_seconds: float) -> float:
        return get_median_seconds(runs, *[future_seconds] * (self.iteration_count - len(runs)))

    def summarize(self) -> Result:
        """Returns the median run of each engine's fastest command, with its highest peak memory."""
        result: Result = {}
        for command, runs in self.samples.items():
            median_run = sorted(runs, key=lambda run: run.seconds)[(len(runs) - 1) // 2]
            peak = max(run.peak_bytes for run in runs)
            keep_faster(result, command.engine, replace(median_run, peak_bytes=peak))
        return result
