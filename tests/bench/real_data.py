"""Workloads for a directory of the user's files, each repeated to the benchmark's input size."""

import csv
import json
import re
from pathlib import Path

from engines import CSV_OUT, DROP_HEADER, Workload, duckdb, polars, read_table
from errors import BenchError
from workloads import distinct_json


def find_files(directory: Path) -> dict[str, Path]:
    """Maps names that need no quoting in any engine's language to the csv and jsonl files."""
    files = sorted(file for file in directory.iterdir() if file.suffix in (".csv", ".jsonl"))
    if not files:
        raise BenchError(f"{directory} has no .csv or .jsonl file")
    return {"real-" + re.sub(r"[^A-Za-z0-9.-]", "_", file.name): file for file in files}


def read_text_field_names(file: Path) -> list[str]:
    """Returns the identifier-like names of the csv columns or the first record's string members."""
    with file.open(encoding="utf-8-sig", errors="replace", newline="") as stream:
        try:
            if file.suffix == ".csv":
                names = next(csv.reader(stream))
            else:
                record = json.loads(stream.readline())
                names = [name for name, value in record.items() if isinstance(value, str)]
        except (AttributeError, StopIteration, ValueError):
            names = []
    if names := [name for name in names if re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name)]:
        return names
    raise BenchError(f"{file}: the first line has no text field whose name is an identifier")


def make_csv_workload(
    name: str, command: str, query: str, frame: str, *, ordered: bool = False
) -> Workload:
    return Workload(
        data=[name],
        sherd=f"sherd {command} {name} -o OUT",
        after=DROP_HEADER,
        compare="rows",
        oracle="polars",
        peers=[polars(f"csv_out({frame})"), duckdb(query, CSV_OUT, ordered=ordered)],
    )


def make_workloads(name: str, file: Path) -> dict[str, Workload]:
    """Returns three jobs: count by the last field, select the first, and distinct by the first."""
    fields = read_text_field_names(file)
    first, last = fields[0], fields[-1]

    def make_scans(field: str) -> tuple[str, str]:
        if file.suffix == ".csv":
            return read_table(name), f"table('{name}')"
        return (
            f"read_ndjson('{name}',columns={{'{field}':'VARCHAR'}})",
            f"pl.scan_ndjson('{name}',schema={{'{field}':S}})",
        )

    rows, frame = make_scans(last)
    jobs = {
        "reduce": make_csv_workload(
            name,
            f"reduce -k {last} --count --to csv",
            f'select "{last}",count(*) from {rows} group by 1',
            f"{frame}.group_by('{last}').len()",
        )
    }
    rows, frame = make_scans(first)
    jobs["select"] = make_csv_workload(
        name,
        f"select -f {first} --to csv",
        f'select "{first}" from {rows}',
        f"{frame}.select('{first}')",
        ordered=True,
    )
    if file.suffix == ".csv":
        jobs["distinct"] = make_csv_workload(
            name,
            f"distinct -k {first}",
            f'select distinct on ("{first}") * from {rows}',
            f"{frame}.unique('{first}',keep='first')",
        )
    else:
        jobs["distinct"] = distinct_json(name, first)
    return {f"{name.removeprefix('real-')}-{step}": job for step, job in jobs.items()}
