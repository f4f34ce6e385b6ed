#!/usr/bin/env python3
"""Prints the fraction of each workload's time that is serial; see serial_fraction.c."""

import argparse
import os
from pathlib import Path

import report
from compare import create_run_directory
from data import Inputs
from files import warm_page_cache
from measure import Tools, build_shell_argv, execute
from memory_pages import warm_pages
from run import parse_program_path
from workloads import WORKLOADS

MAX_SERIAL_PERCENT = 3
THREAD_COUNT = 32
MAX_MEMORY_BYTES = 3 << 30  # An upper bound for every workload, including its output.
PHASES = ("Outside parallel regions", "Claiming morsels", "Busiest ordered section")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--sherd", type=parse_program_path, required=True, help="built with serial_fraction.c"
    )
    parser.add_argument("--generate", type=parse_program_path, required=True)
    args = parser.parse_args()
    root = Path(os.environ.get("SHERD_BENCH_DIR") or "/var/tmp/sherd-bench").absolute()
    tools = Tools(args.sherd, root / "peers")
    inputs = Inputs(root, args.generate, tools, {})
    rows = {}
    for name, job in WORKLOADS.items():
        data = inputs.prepare(job.data, "1G")
        for file in job.data:
            warm_page_cache(data / file)
        with create_run_directory(job, data, tools) as directory:
            warm_pages(MAX_MEMORY_BYTES)
            stdout = execute(
                name, build_shell_argv(f"{job.sherd} -j {THREAD_COUNT}", tools), tools, directory
            )
        total, *times = map(float, stdout.split())
        *percentages, ordered_percent = (100 * time / total for time in times)
        cells = {
            phase: f"{percent:.1f}%" for phase, percent in zip(PHASES, percentages, strict=True)
        }
        rows[f"`{name}`"] = cells | {
            "Total": f"{sum(percentages):.1f}%",
            f"Under {MAX_SERIAL_PERCENT}%": report.format_verdict(
                sum(percentages) < MAX_SERIAL_PERCENT
            ),
            "All ordered sections": f"{ordered_percent:.1f}%",
        }
    print(f"### Serial fraction (1G)\n\n{report.format_table(rows)}")


if __name__ == "__main__":
    main()
