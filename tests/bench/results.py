"""Appends each finished row to a JSON Lines file, and loads the rows of earlier runs."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from measure import Measurement
from targets import Result


@dataclass(frozen=True)
class RunInfo:
    """Metadata that all rows of one benchmark run share."""

    started: str
    build: str  # a hash of the sherd program
    runs: int
    versions: str
    machine: str


@dataclass(frozen=True)
class SavedRow:
    row: str  # SUITE/ROW
    size: str
    run_info: RunInfo
    result: Result  # empty if the row failed


def save(file: Path, saved: SavedRow) -> None:
    with file.open("a") as out:
        out.write(json.dumps(asdict(saved)) + "\n")


def load(file: Path) -> dict[tuple[str, str], SavedRow]:
    """Returns the latest result for each (row name, size)."""
    latest = {}
    for fields in map(json.loads, file.read_text().splitlines() if file.exists() else []):
        result = {engine: Measurement(**run) for engine, run in fields["result"].items()}
        saved = SavedRow(fields["row"], fields["size"], RunInfo(**fields["run_info"]), result)
        latest[saved.row, saved.size] = saved
    return latest
