"""The methods that measure a row: engines compared at one size, or sherd at two sizes."""

import sys
from dataclasses import dataclass, replace
from pathlib import Path

import results
from compare import Comparison, create_run_directory
from data import Inputs, split_size
from engines import Workload
from errors import BenchError
from files import warm_page_cache
from measure import Tools, measure
from memory_pages import PHYSICAL_MEMORY_BYTES
from targets import MAIN_TARGET, PARITY_TARGET, Result, Target

SCALE = 10
SMALL_INPUT = "a tenth"  # Result key of sherd's run on the smaller input.
SMALL_INPUT_LOW_MEMORY = "a tenth, in less memory"


@dataclass(frozen=True)
class Row:
    job: Workload
    target: Target
    # A short row has five times as many runs, and the first run warms the page cache.
    is_short: bool = False


def scale_size(size: str) -> str:
    number, unit = split_size(size)
    return f"{number * SCALE}{unit}"


@dataclass(frozen=True)
class Runner:
    tools: Tools
    inputs: Inputs
    results_file: Path
    runs: int
    spark: bool
    skips_growth_peer: bool
    cold: bool

    def compare_engines(
        self, row: Row, size: str, *, stops_early: bool = True, is_temporary: bool = False
    ) -> Result:
        peers = [peer for peer in row.job.peers if self.spark or peer.engine != "spark"]
        job = replace(row.job, peers=peers)
        data = self.inputs.prepare(job.data, size, is_temporary=is_temporary)
        iteration_count = self.runs * 5 if row.is_short else self.runs
        warms_caches = not row.is_short
        return Comparison(
            job, row.target, self.tools, data, iteration_count, stops_early, warms_caches, self.cold
        ).run()

    def compare_with_early_stop(self, _: str, row: Row, size: str) -> Result:
        return self.compare_engines(row, size)

    def compare_fully(self, _: str, row: Row, size: str) -> Result:
        return self.compare_engines(row, size, stops_early=False)

    def measure_two_sizes(self, _: str, row: Row, size: str) -> Result:
        return {
            SMALL_INPUT: self.compare_engines(row, size)["sherd"],
            "sherd": self.compare_engines(row, scale_size(size), is_temporary=True)["sherd"],
        }

    def measure_growth(self, name: str, row: Row, size: str) -> Result:
        """Runs once on the larger input. No peer runs, so only the output size can be checked."""
        reorders = row.job.sherd.split()[1] in ("repartition", "shuffle", "sort")
        job = replace(row.job, peers=[], compare="size", oracle="input" if reorders else None)
        sherd_only_row, single_runner = replace(row, job=job), replace(self, runs=1, spark=False)
        result = {
            SMALL_INPUT: self.compare_engines(sherd_only_row, size)["sherd"],
            "sherd": single_runner.compare_engines(
                sherd_only_row, scale_size(size), is_temporary=True
            )["sherd"],
        }
        if not row.target.is_met(result) and not self.skips_growth_peer:
            result |= single_runner.measure_peer_growth(
                name, row.job, size, MAIN_TARGET.factor * result["sherd"].seconds
            )
        return result

    def measure_peer_growth(self, name: str, job: Workload, size: str, timeout: float) -> Result:
        """Measures the fastest peer that fits in memory on the larger input."""
        saved = results.load(self.results_file).get((f"main/{name}", size))
        main_result = (saved and saved.result) or self.compare_engines(
            Row(job, PARITY_TARGET), size
        )
        eligible_peers = [
            peer
            for peer in job.peers
            if peer.engine != "spark"
            and main_result[peer.engine].finished
            # DuckDB spills what does not fit.
            and (
                peer.engine == "duckdb"
                or main_result[peer.engine].peak_bytes * SCALE < PHYSICAL_MEMORY_BYTES * 0.75
            )
        ]
        if not eligible_peers:
            return {}
        peer = min(eligible_peers, key=lambda peer: main_result[peer.engine].seconds)
        data = self.inputs.prepare(job.data, scale_size(size), is_temporary=True)
        for input_name in job.data:
            warm_page_cache(data / input_name)
        with create_run_directory(job, data, self.tools) as directory:
            try:
                return {peer.engine: measure(peer, self.tools, directory, timeout)}
            except BenchError as error:
                # sherd's measurements remain valid if the peer fails.
                print(f"{name}: {error}", file=sys.stderr)
                return {}
