"""Runs one engine command, and measures its time, peak memory and disk I/O."""

import os
import re
import shlex
import signal
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import peers
from engines import CORE_COUNT, EngineCommand
from errors import BenchError

STORE = "store"  # sherd's store, relative to the run directory.
START_UP_SECONDS = 1  # An upper bound for every engine except Spark.

# To exclude interpreter start-up, each command times itself and prints the result in the format of
# DuckDB's .timer. For shell commands, including sherd, the time includes process start-up.
REPORTED_TIME = re.compile(r"^Run Time \(s\): real (\S+)(?: user (\S+) sys (\S+))?", re.MULTILINE)
TIMED = """
import os, time
start, used = time.perf_counter(), os.times()
{}
seconds, now = time.perf_counter() - start, os.times()
print('Run Time (s): real', seconds, 'user', now.user - used.user, 'sys', now.system - used.system)
"""
TIMED_SHELL = """
start=${{EPOCHREALTIME/./}}
{} || exit
echo "Run Time (s): real $((${{EPOCHREALTIME/./}} - start))e-6"
"""
POLARS_START = "import polars as pl"
SPARK_START = f"""
from pyspark.sql import SparkSession, functions as F
spark = (SparkSession.builder.master('local[{CORE_COUNT}]')
    .config('spark.driver.memory', '8g')
    .config('spark.driver.host', '127.0.0.1')
    .config('spark.local.dir', 'spill')
    .config('spark.ui.enabled', False)
    .config('spark.ui.showConsoleProgress', False)
    .getOrCreate())
spark.range(1000).groupBy('id').count().collect()
"""
# The JVM's memory counts only if its parent waits for it. It exits when its input is closed.
SPARK_STOP = """
jvm = spark.sparkContext._gateway.proc
spark.stop()
jvm.stdin.close()
jvm.wait()
"""


@dataclass(frozen=True)
class Measurement:
    seconds: float
    cpu_seconds: float = 0
    peak_bytes: int = 0
    disk_bytes: int = 0  # read and written by the device, so not counting the page cache
    disk_seconds: float = 0  # Time during which the device was busy.
    finished: bool = True  # False after a timeout; then only `seconds` is set.


@dataclass(frozen=True)
class Tools:
    sherd: Path
    peers: Path  # Prefix of the conda environment.


def build_shell_argv(script: str, tools: Tools) -> list[str]:
    register_sherd = f"hash -p {shlex.quote(str(tools.sherd))} sherd\n"
    return ["bash", "-o", "pipefail", "-c", register_sherd + script]


def build_argv(command: EngineCommand, tools: Tools) -> list[str]:
    match command.engine:
        case "duckdb":
            return ["duckdb", "-bail", "-init", os.devnull, "-cmd", ".timer on", "-c", command.text]
        case "polars":
            return ["python", "-c", POLARS_START + TIMED.format(command.text)]
        case "spark":
            return ["python", "-c", SPARK_START + TIMED.format(command.text) + SPARK_STOP]
        case _:
            return build_shell_argv(TIMED_SHELL.format(command.text), tools)


def build_environment(tools: Tools, directory: Path) -> dict[str, str]:
    return os.environ | {
        "PATH": f"{tools.peers / 'bin'}:{os.environ['PATH']}",
        "AWK": peers.find_awk(),
        "JAVA_HOME": str(tools.peers / "lib" / "jvm"),
        "SPARK_LOCAL_IP": "127.0.0.1",
        "LC_ALL": "C",  # so that sort compares bytes, like the other engines
        "TMPDIR": str(directory),  # so that all engines spill to the same disk
        "SHERD_STORE": str(directory / STORE),
    }


def execute(
    name: str, argv: list[str], tools: Tools, directory: Path, timeout: float | None = None
) -> str:
    """Runs `argv` and returns its stdout. Kills its process group on timeout or interruption."""
    with subprocess.Popen(
        argv,
        cwd=directory,
        env=build_environment(tools, directory),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        errors="replace",
        start_new_session=True,
    ) as process:
        try:
            stdout, stderr = process.communicate(timeout=timeout)
        except BaseException:
            with suppress(ProcessLookupError):  # it may have just ended
                os.killpg(process.pid, signal.SIGKILL)
            process.communicate()  # Returns when the last child has exited.
            raise
    if process.returncode:
        cause = stderr[-2000:].strip()
        raise BenchError(f"{name} exited with status {process.returncode}\n{cause}")
    return stdout


def run_untimed(script: str, tools: Tools, directory: Path) -> None:
    if script:
        execute(script, build_shell_argv(script, tools), tools, directory)


def read_disk_counters(directory: Path) -> tuple[int, float]:
    """Returns bytes transferred and busy seconds since boot, or zeros if there is no one device."""
    device = directory.stat().st_dev
    stat = Path(f"/sys/dev/block/{os.major(device)}:{os.minor(device)}/stat")
    if not stat.exists():
        return 0, 0
    # The kernel's Documentation/block/stat.rst lists the fields.
    fields = [int(field) for field in stat.read_text().split()]
    return (fields[2] + fields[6]) * 512, fields[9] / 1000


def measure(
    command: EngineCommand, tools: Tools, directory: Path, timeout: float | None
) -> Measurement:
    """Runs `command` in `directory`, which receives its output, for at most `timeout` seconds."""
    # A child's peak RSS starts at its parent's RSS, so the parent is GNU time instead of Python.
    usage = directory / "usage"
    argv = [str(tools.peers / "bin" / "time"), "-f", "%M %U %S", "-o", str(usage)]
    argv += build_argv(command, tools)
    bytes_before, busy_before = read_disk_counters(directory)
    try:
        stdout = execute(
            command.engine, argv, tools, directory, timeout and timeout + START_UP_SECONDS
        )
    except subprocess.TimeoutExpired as expired:
        return Measurement(expired.timeout - START_UP_SECONDS, finished=False)
    bytes_after, busy_after = read_disk_counters(directory)
    reported = REPORTED_TIME.findall(stdout)
    if not reported:
        raise BenchError(f"{command.engine} did not report its time")
    peak, *cpu = usage.read_text().split()
    if command.engine in ("duckdb", "polars"):
        cpu = [seconds for line in reported for seconds in line[1:]]
    return Measurement(
        # DuckDB reports whole milliseconds, so on a tiny input it may claim to take no time.
        seconds=sum(float(line[0]) for line in reported) or 0.001,
        cpu_seconds=sum(map(float, cpu)),
        peak_bytes=int(peak) * 1024,
        disk_bytes=bytes_after - bytes_before,
        disk_seconds=busy_after - busy_before,
    )
