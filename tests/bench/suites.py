"""Defines the benchmark suites. Each is one table, with its rows, measurement method and note."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import extra_workloads
import overhead
import real_data
import spilled
from engines import Workload
from report import (
    Layout,
    format_baseline_cells,
    format_comparison_cells,
    format_growth_cells,
    format_main_cells,
    format_spilled_cells,
)
from runner import SMALL_INPUT, Row, Runner
from targets import MAIN_TARGET, PARITY_TARGET, Result, Target
from workloads import WORKLOADS

COMPARISON_NOTE = (
    "Seconds, and peak resident MiB in brackets. The ratio is the fastest peer's time over sherd's."
)
BASELINE_NOTE = (
    "Seconds. Where the target is ≤, the ratio is sherd's time over the other's; where it is ≥, "
    "the reverse."
)


@dataclass(frozen=True)
class Suite:
    name: str
    title: str
    size: str
    rows: dict[str, Row]
    layout: Layout = format_comparison_cells
    note: str = COMPARISON_NOTE
    method: Callable[[Runner, str, Row, str], Result] = Runner.compare_with_early_stop


def make_rows(jobs: dict[str, Workload], target: Target = PARITY_TARGET) -> dict[str, Row]:
    return {name: Row(job, target) for name, job in jobs.items()}


def make_main_suite(size: str | None) -> Suite:
    note = (
        f"{COMPARISON_NOTE}\n"
        "sherd's memory may reach the fastest peer's, or 256 MiB if that is more."
    )
    jobs = make_rows(WORKLOADS, MAIN_TARGET)
    return Suite(
        "main",
        "The 15 workloads",
        size or "1G",
        jobs,
        format_main_cells,
        note,
        Runner.compare_fully,
    )


def make_spilled_suite(size: str, growth: spilled.Growth) -> Suite:
    note = (
        "Seconds, with processor seconds and peak resident MiB in brackets. The target is n log n."
    )
    return Suite(
        f"spilled-{growth.memory}",
        f"Ten times the input at `--memory {growth.memory}`",
        size,
        spilled.make_rows(size),
        format_spilled_cells,
        note + (f"\nLess memory is `{growth.low_memory}`." if growth.low_memory else ""),
        growth,
    )


def make_wide_suites(size: str | None, real_files: dict[str, Path]) -> list[Suite]:
    """Returns the suites of --wide. The slowest is last, and reuses its predecessor's input."""
    default_size, reduced_size = size or "1G", size or "256M"
    real_workloads = {
        row: job
        for name, file in real_files.items()
        for row, job in real_data.make_workloads(name, file).items()
    }
    by_input = dict(sorted(WORKLOADS.items(), key=lambda item: get_input_sort_key(item[1])))
    return [
        Suite(
            "store", "The store", default_size, overhead.STORE, format_baseline_cells, BASELINE_NOTE
        ),
        Suite(
            "pipes",
            "Pipes",
            default_size,
            overhead.PIPES,
            format_baseline_cells,
            f"{BASELINE_NOTE}\nThe second time under Against comes off the ratio's numerator.",
        ),
        Suite("tiny", "Starting up", "1K", overhead.TINY, format_baseline_cells, BASELINE_NOTE),
        Suite("small-1M", "Small inputs", "1M", make_rows(WORKLOADS)),
        Suite("small-30M", "Small inputs", "30M", make_rows(WORKLOADS)),
        Suite("inputs", "Other inputs", reduced_size, make_rows(extra_workloads.INPUTS)),
        Suite("commands", "Other commands", reduced_size, make_rows(extra_workloads.COMMANDS)),
        Suite("real", "Real files, repeated", reduced_size, make_rows(real_workloads)),
        Suite(
            "threads",
            "Two threads against one",
            default_size,
            overhead.THREADS,
            format_baseline_cells,
            BASELINE_NOTE,
        ),
        make_spilled_suite(size or "103M", spilled.Growth("32M", None, on_disk=False)),
        make_spilled_suite(default_size, spilled.Growth("256M", "32M", on_disk=True)),
        Suite(
            "index",
            "A dataset ten times the size",
            default_size,
            overhead.INDEX,
            format_baseline_cells,
            "Seconds. The ratio is the time on the larger dataset over that on a tenth of it.",
            Runner.measure_two_sizes,
        ),
        Suite(
            "growth",
            "An input ten times the size",
            default_size,
            make_rows(by_input, Target(13, is_upper_bound=True, baseline=SMALL_INPUT)),
            format_growth_cells,
            "Seconds, and processor seconds in brackets; one run at 10x. Disk is what the device "
            "read and wrote\nat 10x, and the share of the time that it was busy. Where the target "
            "is missed, the fastest peer\nthat fits in memory runs too, for up to twice sherd's "
            "time. Here only the sizes of outputs are\nchecked, and only where they equal the "
            "input's.",
            Runner.measure_growth,
        ),
    ]


def get_input_sort_key(job: Workload) -> tuple[bool, list[str]]:
    return job.data[0] != "events.tsv", job.data
