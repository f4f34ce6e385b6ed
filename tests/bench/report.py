"""Formats the results as Markdown."""

import statistics
from collections.abc import Callable, Iterable
from dataclasses import replace

from measure import Measurement
from results import RunInfo
from runner import SMALL_INPUT, SMALL_INPUT_LOW_MEMORY
from targets import MAIN_TARGET, MEAN_SPEEDUP, Result, Target

PEERS = {"duckdb": "DuckDB", "polars": "Polars", "unix": "Unix tools", "spark": "Spark"}

Cells = dict[str, str]  # by heading
Layout = Callable[[Result, Target], Cells]


def get_engine_title(engine: str) -> str:
    return PEERS.get(engine, engine)


def format_seconds(run: Measurement) -> str:
    """Formats the time of `run` with at least two significant digits."""
    decimal_places = 2 if run.seconds >= 0.1 else 3 if run.seconds >= 0.01 else 4
    return f"{'' if run.finished else 'over '}{run.seconds:.{decimal_places}f}"


def format_verdict(is_met: bool) -> str:
    return "yes" if is_met else "**no**"


def format_target_cells(result: Result, target: Target) -> Cells:
    return {
        "Ratio": f"{target.get_ratio(result):.2f}x",
        "Target": f"{'≤' if target.is_upper_bound else '≥'} {target.factor:g}x",
        "Met": format_verdict(target.is_met(result)),
    }


def format_comparison_cells(result: Result, target: Target) -> Cells:
    """Returns a cell for each engine, with the fastest in bold."""
    fastest = min(result.values(), key=lambda run: run.seconds)
    cells = {get_engine_title(engine): "" for engine in ("sherd", *PEERS)}
    for engine, run in result.items():
        time = f"**{format_seconds(run)}**" if run is fastest else format_seconds(run)
        cells[get_engine_title(engine)] = time + (
            f" ({run.peak_bytes / 2**20:,.0f})" if run.finished else ""
        )
    return cells | format_target_cells(result, target)


def format_main_cells(result: Result, target: Target) -> Cells:
    return format_comparison_cells(result, target) | {
        "Memory met": format_verdict(target.is_memory_met(result))
    }


def format_baseline_cells(result: Result, target: Target) -> Cells:
    engine = target.get_baseline(result)
    baseline = f"{get_engine_title(engine)}: {format_seconds(result[engine])}"
    if target.subtracted:
        baseline += f"; {target.subtracted}: {format_seconds(result[target.subtracted])}"
    return {"sherd": format_seconds(result["sherd"]), "Against": baseline} | format_target_cells(
        result, target
    )


def format_disk_usage(run: Measurement) -> str:
    busy = min(run.disk_seconds / run.seconds, 1)
    return f"{run.disk_bytes / 2**30:.1f} GiB, {busy:.0%}" if run.finished else ""


def format_spilled_cells(result: Result, target: Target) -> Cells:
    def format_usage(run: Measurement) -> str:
        return f"{format_seconds(run)} ({run.cpu_seconds:.2f}; {run.peak_bytes / 2**20:.0f})"

    cells = {"10x": format_usage(result["sherd"]), "Disk": format_disk_usage(result["sherd"])}
    cells |= {"1x": format_usage(result[SMALL_INPUT])} | format_target_cells(result, target)
    if SMALL_INPUT_LOW_MEMORY in result:
        target_cells = format_target_cells(result, replace(target, baseline=SMALL_INPUT_LOW_MEMORY))
        cells["1x in less memory"] = format_usage(result[SMALL_INPUT_LOW_MEMORY])
        cells |= {"Its ratio": target_cells["Ratio"], "That met": target_cells["Met"]}
    return cells


def format_growth_cells(result: Result, target: Target) -> Cells:
    def format_with_cpu(run: Measurement) -> str:
        return format_seconds(run) + (f" ({run.cpu_seconds:.1f})" if run.finished else "")

    cells = {"1x": format_with_cpu(result[SMALL_INPUT]), "10x": format_with_cpu(result["sherd"])}
    cells |= {"Disk": format_disk_usage(result["sherd"])} | format_target_cells(result, target)
    cells |= {"Peer at 10x": "", "Its disk": ""}
    for engine in PEERS.keys() & result:
        cells["Peer at 10x"] = f"{get_engine_title(engine)}: {format_with_cpu(result[engine])}"
        cells["Its disk"] = format_disk_usage(result[engine])
    return cells


def compute_mean_speedup(results: Iterable[Result]) -> float:
    return statistics.geometric_mean(map(MAIN_TARGET.get_ratio, results))


def format_mean_cells(results: list[Result]) -> Cells:
    mean = compute_mean_speedup(results)
    return {
        "Ratio": f"**{mean:.2f}x**",
        "Target": f"≥ {MEAN_SPEEDUP}x",
        "Met": format_verdict(mean >= MEAN_SPEEDUP),
    }


def format_table(rows: dict[str, Cells]) -> str:
    """Formats `rows` as a Markdown table, omitting empty columns."""
    headings = dict.fromkeys(heading for cells in rows.values() for heading in cells)
    used = [heading for heading in headings if any(cells.get(heading) for cells in rows.values())]
    lines = [["Workload", *used], ["---", *["--:"] * len(used)]]
    lines += [[name, *(cells.get(heading, "") for heading in used)] for name, cells in rows.items()]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def format_progress(name: str, cells: Cells, result: Result) -> str:
    """Formats one row as a progress line, including the CPU time that most tables omit."""
    figures = "; ".join(f"{heading} {cell}" for heading, cell in cells.items() if cell)
    cpu = ", ".join(
        f"{get_engine_title(t)} {run.cpu_seconds:.2f}" for t, run in result.items() if run.finished
    )
    return f"{name}: {figures}; CPU: {cpu}".replace("**", "")


def format_provenance(run_infos: set[RunInfo]) -> str:
    def join_distinct(values: Iterable[object]) -> str:
        return " or ".join(sorted(set(map(str, values))))

    text = (
        f"Runs of each engine: up to {join_distinct(s.runs for s in run_infos)}. "
        f"Versions: {join_distinct(s.versions for s in run_infos)}.\n"
        f"Machine: {join_distinct(s.machine for s in run_infos)}."
    )
    if len(run_infos) > 1:
        builds = len({run_info.build for run_info in run_infos})
        text += f"\nThe rows are from {len(run_infos)} runs of the benchmark; "
        text += f"builds of sherd: {builds}."
    return text
