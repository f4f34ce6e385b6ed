"""Installs the engines that sherd is compared with, and reports their versions."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

from errors import BenchError

# "time" is GNU time, which measures peak memory.
PACKAGES = ["duckdb-cli", "polars", "coreutils", "time"]
SPARK_PACKAGES = ["pyspark", "openjdk=21"]
TITLES = {"duckdb-cli": "DuckDB", "polars": "Polars", "coreutils": "coreutils", "pyspark": "Spark"}


def get_installed_versions(prefix: Path) -> dict[str, str]:
    """Returns the version of each package in the conda environment at `prefix`."""
    records = (json.loads(path.read_bytes()) for path in prefix.glob("conda-meta/*.json"))
    return {record["name"]: record["version"] for record in records}


def install(prefix: Path, *, spark: bool) -> None:
    """Creates the conda environment at `prefix`, unless it has all required packages."""
    packages = PACKAGES + (SPARK_PACKAGES if spark else [])
    if {package.partition("=")[0] for package in packages} <= get_installed_versions(prefix).keys():
        return
    command = ["micromamba", "create", "-y", "-q", "-p", str(prefix), "-c", "conda-forge"]
    command += packages
    if not shutil.which("micromamba"):
        raise BenchError(
            "the peers are installed with micromamba, which is not on PATH. Install it, or do "
            f"the same with conda:\n    {' '.join(command)}"
        )
    print(f"installing the peers in {prefix}", file=sys.stderr)
    if subprocess.run(command, stdout=sys.stderr, check=False).returncode:
        raise BenchError(f"could not install the peers: {' '.join(command)}")


def find_awk() -> str:
    """Returns the name of the system's fastest awk; conda-forge has no mawk."""
    return "mawk" if shutil.which("mawk") else "awk"


def format_versions(prefix: Path, *, spark: bool) -> list[str]:
    found = get_installed_versions(prefix)
    names = [name for name in TITLES if spark or name != "pyspark"]
    return [f"{TITLES[name]} {found[name]}" for name in names] + [find_awk()]
