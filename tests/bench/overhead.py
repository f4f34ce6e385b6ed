"""Measures the overhead of the store, pipes, threads and the index, against a tool or sherd."""

from dataclasses import replace

from data import DATASETS
from engines import CORE_COUNT, EngineCommand, Workload, spark, unix
from runner import SMALL_INPUT, Row
from targets import Target
from workloads import DEFAULT_MEMORY_WORKLOADS, WORKLOADS

INGEST = "sherd ingest events.tsv -o @events"
REPARTITION = "sherd repartition {} -k 2 -n 64 -o @by-user"


def make_self_comparison(job: Workload, command: str, label: str, other: str) -> Workload:
    """Compares `command` with `other`, a second sherd command that must give the same bytes."""
    peers = [EngineCommand(label, other)]
    return replace(job, sherd=command, compare="bytes", oracle=label, peers=peers, after="")


def make_dataset_row(job: Workload) -> Row:
    file = job.data[0]
    job = make_self_comparison(job, job.sherd.replace(file, "@input"), "from the file", job.sherd)
    return Row(
        replace(job, before=f"sherd ingest {file} -o @input"), Target(1, is_upper_bound=True)
    )


def make_pipe_row(job: Workload) -> Row:
    file = job.data[0]
    input_format = file.rpartition(".")[2].replace("txt", "lines")
    command = job.sherd.replace(file, f"--format {input_format} -").removesuffix(" -o OUT")
    job = make_self_comparison(
        job, f"cat {file} | {command} | cat > OUT", "file to file", job.sherd
    )
    pipe = EngineCommand("`cat` to `cat`", f"cat {file} | cat > OUT")
    return Row(
        replace(job, peers=[*job.peers, pipe]),
        Target(1.5, is_upper_bound=True, subtracted=pipe.engine),
    )


def make_parallel_command(block: str, file: str = "events.tsv") -> str:
    # With --line-buffer, the output of the oldest running job bypasses the temporary file.
    return (
        f"parallel --pipepart -a {file} -j {CORE_COUNT} --block {block} -k --line-buffer cat > OUT"
    )


def make_index_row(command: str, oracle: str) -> Row:
    job = Workload(
        data=["events.tsv", DATASETS],
        sherd=f"sherd {command} --store {DATASETS} > OUT",
        compare="bytes",
        oracle="unix",
        peers=[unix(f"{oracle} > OUT")],
    )
    return Row(job, Target(2, is_upper_bound=True, baseline=SMALL_INPUT), is_short=True)


STORE = {
    "ingest": Row(
        Workload(
            data=["events.tsv"],
            sherd=INGEST,
            after="sherd cat @events -o OUT",
            compare="bytes",
            oracle="input",
            peers=[EngineCommand("`cp`, `sync`", "cp events.tsv OUT && sync OUT")],
        ),
        Target(1.5, is_upper_bound=True),
    ),
    "cat": Row(
        Workload(
            data=["events.tsv"],
            before=INGEST,
            sherd="sherd cat @events -o OUT",
            compare="bytes",
            oracle="input",
            peers=[EngineCommand("`cp`", "cp events.tsv OUT")],
        ),
        Target(1.5, is_upper_bound=True),
    ),
    **{
        name: make_dataset_row(DEFAULT_MEMORY_WORKLOADS[name])
        for name in ("filter", "reduce-few", "shuffle")
    },
    "repartition": Row(
        Workload(
            data=["events.tsv"],
            sherd=REPARTITION.format("events.tsv"),
            after="sherd cat @by-user -o OUT",
            compare="lines",
            oracle="input",
            peers=[
                EngineCommand(
                    "`lz4 -1`, `sync`", "LZ4_NBWORKERS=1 lz4 -1 < events.tsv > OUT && sync OUT"
                )
            ],
        ),
        Target(1, is_upper_bound=True),
    ),
    "three-commands": Row(
        Workload(
            data=["events.tsv"],
            sherd=f"{INGEST} && {REPARTITION.format('@events')} && "
            "sherd reduce @by-user -k 2 --count --sum 6 -o @totals",
            after="sherd cat @totals -o OUT",
            compare="lines",
            oracle="spark",
            peers=[
                spark(
                    "lines('events.tsv').write.text('events')\n"
                    "lines('events').repartition(64,fld(2)).write.text('by-user')\n"
                    "out(ev('by-user').groupBy('u').agg(F.count('*'),F.sum('b')))"
                )
            ],
        ),
        Target(5, baseline="spark"),
    ),
}

PIPES = {
    name: make_pipe_row(DEFAULT_MEMORY_WORKLOADS[name])
    for name in ("shuffle", "sort-tera", "reduce-few", "distinct-json", "join", "filter")
} | {
    "map": Row(
        Workload(
            data=["events.tsv"],
            sherd="sherd map -c cat events.tsv -o OUT",
            compare="bytes",
            oracle="input",
            peers=[
                *(
                    EngineCommand("GNU parallel", make_parallel_command(block))
                    for block in ("-1", "-8")
                ),
                EngineCommand(
                    "its start-up", f"echo > line && {make_parallel_command('-1', 'line')}"
                ),
            ],
        ),
        Target(2, subtracted="its start-up"),
    )
}

TINY = {
    name: Row(
        replace(
            job,
            peers=[
                *(peer for peer in job.peers if peer.engine == job.oracle),
                EngineCommand("`sort`", f"sort {job.data[0]} -o OUT"),
            ],
        ),
        Target(3, is_upper_bound=True, baseline="`sort`"),
        is_short=True,
    )
    for name, job in DEFAULT_MEMORY_WORKLOADS.items()
}

THREADS = {
    name: Row(
        make_self_comparison(job, f"{job.sherd} -j 2", "`-j 1`", f"{job.sherd} -j 1"), Target(1.7)
    )
    for name, job in WORKLOADS.items()
}

INDEX = {
    "count": make_index_row("count @events", "wc -l < events.tsv"),
    "cat-records": make_index_row(
        "cat @events --records 10000:10100", "sed -n '10001,10100p;10100q' events.tsv"
    ),
    "lookup": make_index_row("lookup @by-user user420489000", "grep -F user420489000 events.tsv"),
}
