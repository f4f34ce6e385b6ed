#!/usr/bin/env python3
"""Compare sherd with DuckDB, Polars, Unix tools and Spark, and print Markdown tables.

Engines run in turn, on every core and with a warm page cache. Times exclude a peer's start-up and
include sherd's. Each output of sherd is compared with a peer's: a row with a wrong output is
omitted from its table, and the exit status is 1. Each finished row is appended to
DIR/results.jsonl.
"""

import argparse
import hashlib
import os
import platform
import re
import resource
import signal
import subprocess
import sys
import time
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

import chart
import peers
import real_data
import report
import results
from data import SIZE, Inputs
from engines import CORE_COUNT
from errors import BenchError
from measure import Tools
from results import RunInfo, SavedRow
from runner import Runner
from suites import Suite, make_main_suite, make_wide_suites
from targets import Result
from workloads import WORKLOADS

SavedRows = dict[tuple[str, str], SavedRow]


def parse_program_path(text: str) -> Path:
    path = Path(text).absolute()
    if not path.is_file() or not os.access(path, os.X_OK):
        raise argparse.ArgumentTypeError(f"{text} is not an executable file")
    return path


def parse_size(text: str) -> str:
    if not SIZE.fullmatch(text):
        raise argparse.ArgumentTypeError(f"{text} is not a size such as 30M or 1G")
    return text


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add(
        "--sherd",
        type=parse_program_path,
        required=True,
        metavar="PATH",
        help="the sherd to measure",
    )
    add(
        "--generate",
        type=parse_program_path,
        required=True,
        metavar="PATH",
        help="the data generator",
    )
    add(
        "--dir",
        type=Path,
        default=os.environ.get("SHERD_BENCH_DIR") or "/var/tmp/sherd-bench",
        help="keeps the data, the peers and the results "
        "(default: $SHERD_BENCH_DIR, else /var/tmp/sherd-bench)",
    )
    add("--wide", action="store_true", help="run every suite except main")
    add(
        "--size",
        type=parse_size,
        help="input size, except in tiny and small-* (default: 1G or 256M)",
    )
    add("--runs", type=int, default=3, help="runs of each engine (default: %(default)s)")
    add("--spark", action="store_true", help="run Spark too, once for each row")
    add("--alone", action="store_true", help="in growth, run no peer after a missed target")
    add("--cold", action="store_true", help="leave the free memory idle before each run")
    add(
        "--real", type=Path, metavar="DIR", help="with --wide, also use DIR's .csv and .jsonl files"
    )
    add("--chart", type=Path, metavar="FILE", help="write the main table to FILE as an SVG chart")
    mode = parser.add_mutually_exclusive_group().add_argument
    mode("--resume", action="store_true", help="skip the rows that are saved for this build")
    mode("--saved", action="store_true", help="run nothing, and report the latest saved rows")
    mode("--list", action="store_true", help="print each row's name and sherd's command")
    add(
        "rows",
        nargs="*",
        metavar="NAME",
        help="SUITE, ROW or SUITE/ROW; * is a wildcard (default: all)",
    )
    args = parser.parse_intermixed_args()
    if args.runs < 1:
        parser.error("--runs must be at least 1")
    if args.chart and args.wide:
        parser.error("--chart draws the main table, which --wide does not run")
    return args


def select_rows(suites: list[Suite], patterns: list[str], *, spark: bool) -> list[Suite]:
    def matches_pattern(suite: Suite, row: str, pattern: str) -> bool:
        return any(fnmatchcase(name, pattern) for name in (suite.name, row, f"{suite.name}/{row}"))

    def is_selected(suite: Suite, row: str) -> bool:
        is_runnable = spark or suite.rows[row].target.baseline != "spark"
        return is_runnable and any(
            matches_pattern(suite, row, pattern) for pattern in patterns or ["*"]
        )

    suites = [
        replace(
            suite, rows={name: row for name, row in suite.rows.items() if is_selected(suite, name)}
        )
        for suite in suites
    ]
    for pattern in patterns:
        if not any(matches_pattern(suite, row, pattern) for suite in suites for row in suite.rows):
            raise BenchError(f"no row is named {pattern}; see --list (some need --spark or --real)")
    return [suite for suite in suites if suite.rows]


def describe_cpu() -> str:
    """Returns the CPU's name with its family and model, because a VM reports a generic name."""
    fields = dict(re.findall(r"^(.+?)\s*: (.+)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE))
    name: str = fields.get("model name", platform.machine())
    if "cpu family" in fields and "model" in fields:
        name += f" (family {fields['cpu family']}, model {fields['model']})"
    return name


def start_run(runner: Runner) -> RunInfo:
    tools = runner.tools
    peers.install(tools.peers, spark=runner.spark)
    version = subprocess.check_output([tools.sherd, "--version"], text=True).partition("\n")[0]
    return RunInfo(
        started=time.strftime("%FT%T"),
        build=hashlib.sha256(tools.sherd.read_bytes()).hexdigest(),
        runs=runner.runs,
        versions=", ".join([version, *peers.format_versions(tools.peers, spark=runner.spark)]),
        machine=f"{describe_cpu()}, cores: {CORE_COUNT}",
    )


def run_suite(suite: Suite, runner: Runner, run_info: RunInfo, saved_rows: SavedRows) -> None:
    """Measures the rows of `suite` that are not in `saved_rows`, and adds them to it."""
    started = time.monotonic()
    for name, row in suite.rows.items():
        full_name = f"{suite.name}/{name}"
        if (full_name, suite.size) in saved_rows:
            continue
        result: Result = {}
        try:
            result = suite.method(runner, name, row, suite.size)
            line = report.format_progress(full_name, suite.layout(result, row.target), result)
        except BenchError as error:
            line = f"{full_name}: failed: {error}"
        saved_rows[full_name, suite.size] = SavedRow(full_name, suite.size, run_info, result)
        results.save(runner.results_file, saved_rows[full_name, suite.size])
        print(line, file=sys.stderr)
    print(f"{suite.name} took {time.monotonic() - started:.0f} s", file=sys.stderr)


def get_valid_rows(suite: Suite, saved_rows: SavedRows) -> dict[str, SavedRow]:
    """Returns the rows of `suite` that were measured and gave the expected output."""
    found = {name: saved_rows.get((f"{suite.name}/{name}", suite.size)) for name in suite.rows}
    return {name: saved for name, saved in found.items() if saved and saved.result}


def print_suite(suite: Suite, saved: dict[str, SavedRow]) -> None:
    rows = {
        f"`{name}`": suite.layout(s.result, suite.rows[name].target) for name, s in saved.items()
    }
    if suite.name == "main" and saved.keys() == WORKLOADS.keys():
        rows["Geometric mean"] = report.format_mean_cells([s.result for s in saved.values()])
    print(f"### {suite.title} ({suite.size})\n")
    if rows:
        print(f"{report.format_table(rows)}\n\n{suite.note}\n")
    if missing := [name for name in suite.rows if name not in saved]:
        print(f"Failed or not run: {', '.join(missing)}.\n")
    sys.stdout.flush()


def run_benchmark(args: argparse.Namespace) -> int:
    real_files = real_data.find_files(args.real) if args.real else {}
    suites = make_wide_suites(args.size, real_files) if args.wide else [make_main_suite(args.size)]
    suites = select_rows(suites, args.rows, spark=args.spark)
    if args.list:
        for suite in suites:
            for name, row in suite.rows.items():
                print(f"{suite.name}/{name}: {row.job.sherd}")
        return 0

    root = args.dir.absolute()
    tools = Tools(args.sherd, root / "peers")
    inputs = Inputs(root, args.generate, tools, real_files)
    results_file = root / ("results-cold.jsonl" if args.cold else "results.jsonl")
    runner = Runner(tools, inputs, results_file, args.runs, args.spark, args.alone, args.cold)
    saved_rows = results.load(runner.results_file) if args.saved or args.resume else {}
    run_info = None if args.saved else start_run(runner)
    if run_info:
        saved_rows = {
            key: s
            for key, s in saved_rows.items()
            if s.result and s.run_info.build == run_info.build
        }
    finished_rows: list[SavedRow] = []
    try:
        for suite in suites:
            if run_info:
                run_suite(suite, runner, run_info, saved_rows)
            saved = get_valid_rows(suite, saved_rows)
            print_suite(suite, saved)
            finished_rows += saved.values()
    finally:
        inputs.discard(inputs.temporary_paths)

    if finished_rows:
        print(report.format_provenance({row.run_info for row in finished_rows}))
    if finished_rows and args.chart:
        chart_results = {name: row.result for name, row in saved.items()}
        args.chart.write_text(
            chart.draw_chart(chart_results, suites[0].size, finished_rows[0].run_info.machine)
        )
    return 0 if len(finished_rows) == sum(len(suite.rows) for suite in suites) else 1


def main() -> int:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Clean up on SIGTERM, as on SIGINT.
    _, max_open_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(
        resource.RLIMIT_NOFILE, (max_open_files, max_open_files)
    )  # for 10,000 partitions
    try:
        return run_benchmark(parse_arguments())
    except (BenchError, OSError, subprocess.CalledProcessError) as error:
        print(f"run.py: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("\nrun.py: interrupted; use --resume to continue", file=sys.stderr)
        return 130


if __name__ == "__main__":
    sys.exit(main())
