"""Inputs and commands beyond the 15 main workloads, to detect overfitting to those."""

from dataclasses import replace

from engines import (
    CORE_COUNT,
    CSV_OUT,
    DROP_HEADER,
    LINE_OUT,
    TSV_OUT,
    EngineCommand,
    Workload,
    coreutils_sort,
    duckdb,
    polars,
    read_events,
    read_lines,
    read_table,
    unix,
)
from workloads import DEFAULT_MEMORY_WORKLOADS, count_and_sum

EVENT_LINES = read_lines("events.tsv")
DEEP_PATH = ["in"] * 6 + ["key"]

# Fails unless OUT is a subset of the input's lines and has the requested size.
SAMPLE_VIEW = """"$AWK" 'NR == FNR {{ drawn[$0]; n++; next }} $0 in drawn {{ found++ }}
END {{ right = found == n && {}; print right; exit !right }}' OUT events.tsv"""
# Prefixes each line with its index in its run of equal keys, to check grouping and order.
GROUP_VIEW = """"$AWK" -F'\t' '$2 != key { key = $2; n = 0 } { print n++, $0 }' OUT"""
# Prefixes each line with the name of its directory.
DIRECTORY_VIEW = (
    """"$AWK" 'FNR == 1 { split(FILENAME, path, "/") } { print path[2], $0 }' OUT/*/*"""
)
# Prints the checksum and size of each part file, in order.
PARTS_VIEW = "cksum OUT/[!_]* | cut -d' ' -f1,2"


def sort_lines(name: str) -> Workload:
    """Sorts by the whole line. DuckDB is the oracle, because coreutils is slow."""
    return Workload(
        data=[name],
        sherd=f"sherd sort {name} -o OUT",
        compare="bytes",
        oracle="duckdb",
        peers=[
            duckdb(f"select l from {read_lines(name)} order by l", LINE_OUT, ordered=True),
            polars(f"out(lines('{name}').sort('l'))"),
            coreutils_sort(name),
        ],
    )


def sort_by_key(name: str) -> Workload:
    job = DEFAULT_MEMORY_WORKLOADS["sort-tera"].with_replacement("tera.txt", name)
    by_key = polars(f"out(tsv('{name}',k=S,v=S).sort('k',maintain_order=True))")
    return replace(job, peers=[*job.peers, by_key])


def count_lines(name: str) -> Workload:
    return Workload(
        data=[name],
        sherd=f"sherd reduce --count {name} -o OUT",
        compare="lines",
        oracle="duckdb",
        peers=[
            duckdb(f"select l,count(*) from {read_lines(name)} group by l"),
            polars(f"out(lines('{name}').group_by('l').len())"),
        ],
    )


def distinct_lines(name: str) -> Workload:
    """The peers need not keep the order."""
    return Workload(
        data=[name],
        sherd=f"sherd distinct {name} -o OUT",
        compare="lines",
        oracle="duckdb",
        peers=[
            duckdb(f"select distinct l from {read_lines(name)}", LINE_OUT),
            polars(f"out(lines('{name}').unique())"),
        ],
    )


def filter_by_pattern(name: str, pattern: str, *greps: str) -> Workload:
    return Workload(
        data=[name],
        sherd=f"sherd filter --match '{pattern}' {name} -o OUT",
        compare="bytes",
        oracle="polars",
        peers=[
            polars(f"out(lines('{name}').filter(pl.col('l').str.contains(r'{pattern}')))"),
            duckdb(
                f"from {read_lines(name)} where regexp_matches(l,'{pattern}')",
                LINE_OUT,
                ordered=True,
            ),
            *(unix(f"{grep} '{pattern}' {name} > OUT") for grep in greps),
        ],
    )


def sample_events(option: str, size_condition: str, *peers: EngineCommand) -> Workload:
    return Workload(
        data=["events.tsv"],
        sherd=f"sherd sample {option} --seed 1 events.tsv -o OUT",
        view=SAMPLE_VIEW.format(size_condition),
        compare="bytes",
        oracle="duckdb",
        peers=list(peers),
    )


def split_events(option: str, coreutils_option: str, *peers: EngineCommand) -> Workload:
    return Workload(
        data=["events.tsv"],
        sherd=f"sherd split {option} events.tsv -o OUT/",
        view=PARTS_VIEW,
        compare="bytes",
        oracle="unix",
        peers=[unix(f"mkdir OUT && split -a 5 {coreutils_option} events.tsv OUT/"), *peers],
    )


def make_csv_workload(
    name: str, command: str, query: str, frame: str, *, ordered: bool
) -> Workload:
    """In `query` and `frame`, {} is the placeholder for the input table."""
    return Workload(
        data=[name],
        sherd=f"sherd {command} {name} -o OUT",
        after=DROP_HEADER,
        compare="bytes" if ordered else "lines",
        oracle="polars",
        peers=[
            polars(f"csv_out({frame.format(repr(name))})"),
            duckdb(query.format(read_table(name)), CSV_OUT, ordered=ordered),
        ],
    )


def count_by_nested_key() -> Workload:
    dtype = "S"
    for member in reversed(DEEP_PATH):
        dtype = f"pl.Struct({{'{member}':{dtype}}})"
    column = 'STRUCT("in" ' * 5 + "STRUCT(key VARCHAR" + ")" * 6
    accessors = "".join(f".struct['{member}']" for member in DEEP_PATH[1:])
    path = ".".join(DEEP_PATH)
    quoted_path = ".".join(f'"{member}"' for member in DEEP_PATH)
    return Workload(
        data=["deep.jsonl"],
        sherd=f"sherd reduce -k {path} --count --to tsv deep.jsonl -o OUT",
        after=DROP_HEADER,
        compare="lines",
        oracle="duckdb",
        peers=[
            duckdb(
                f"select t.{quoted_path},count(*) "
                f"from read_ndjson('deep.jsonl',columns={{'in':'{column}'}}) t group by 1"
            ),
            duckdb(
                f"select json->>'$.{path}',count(*) "
                "from read_ndjson_objects('deep.jsonl') group by 1"
            ),
            polars(
                f"out(pl.scan_ndjson('deep.jsonl',schema={dtype}.to_schema())"
                f".group_by(pl.col('in'){accessors}).len())"
            ),
        ],
    )


def repartition_10000_ways() -> Workload:
    job = DEFAULT_MEMORY_WORKLOADS["repartition"].with_replacement("64", "10000")
    # DuckDB would otherwise close and reopen its files, a hundred at a time.
    setting = "set partitioned_write_max_open_files=10000;\n"
    peers = [replace(p, text=setting + p.text) if p.engine == "duckdb" else p for p in job.peers]
    return replace(job, peers=peers)


def gzip_to_zstd(steps: str, query: str, options: str, frame: str, pipeline: str) -> Workload:
    """Every engine compresses at zstd's default level, as sherd does."""
    return Workload(
        data=["events.tsv.gz"],
        sherd=f"sherd {steps} -o OUT.zst",
        output="OUT.zst",
        view="zstd -dc OUT.zst",
        compare="bytes",
        oracle="polars",
        peers=[
            polars(f"out({frame},'OUT.zst',compression='zstd',compression_level=3)"),
            duckdb(query, f"{options},compression zstd", ordered=True, to="OUT.zst"),
            unix(f"gzip -dc < events.tsv.gz |{pipeline} zstd -3 -T{CORE_COUNT} > OUT.zst"),
        ],
    )


INPUTS = {
    "8-byte-sort": sort_lines("short.txt"),
    "8-byte-shuffle": DEFAULT_MEMORY_WORKLOADS["shuffle"].with_replacement(
        "events.tsv", "short.txt"
    ),
    "8-byte-reduce": count_lines("short.txt"),
    "1MB-sort": sort_lines("long.txt"),
    "1MB-shuffle": DEFAULT_MEMORY_WORKLOADS["shuffle"].with_replacement("events.tsv", "long.txt"),
    "1MB-distinct": distinct_lines("long.txt"),
    "wide-reduce": make_csv_workload(
        "wide.csv",
        "reduce -k c101 --count --sum c200",
        "select c101,count(*),sum(c200::int) from {} group by c101",
        "table({},c200=pl.Int64).group_by('c101').agg(pl.len(),pl.col('c200').sum())",
        ordered=False,
    ),
    "wide-select": make_csv_workload(
        "wide.csv",
        "select -f c3,c50,c120",
        "select c3,c50,c120 from {}",
        "table({}).select('c3','c50','c120')",
        ordered=True,
    ),
    "quoted-reduce": DEFAULT_MEMORY_WORKLOADS["reduce-csv"].with_replacement(
        "events.csv", "quoted.csv"
    ),
    "quoted-select": make_csv_workload(
        "quoted.csv",
        "select -f user,note",
        'select "user",note from {}',
        "table({}).select('user','note')",
        ordered=True,
    ),
    "sorted-sort": sort_by_key("sorted.txt"),
    "reversed-sort": sort_by_key("reversed.txt"),
    "one-key-sort": sort_by_key("one-key.txt"),
    "one-key-reduce": Workload(
        data=["one-key.txt"],
        sherd="sherd reduce -k 1 --count one-key.txt -o OUT",
        compare="bytes",
        oracle="polars",
        peers=[
            polars("out(tsv('one-key.txt',k=S,v=S).group_by('k').len())"),
            duckdb(f"select l[1:10],count(*) from {read_lines('one-key.txt')} group by 1"),
        ],
    ),
    "urls-sort": sort_lines("urls.txt"),
    "urls-reduce": count_lines("urls.txt"),
    "urls-distinct": distinct_lines("urls.txt"),
    "non-ascii-sort": sort_lines("foreign.txt"),
    "non-ascii-wordcount": DEFAULT_MEMORY_WORKLOADS["wordcount"].with_replacement(
        "text.txt", "foreign.txt"
    ),
    "non-ascii-match": filter_by_pattern("foreign.txt", "МО[А-Д].Б", "LC_ALL=C.UTF-8 grep -P"),
    "deep-json-reduce": count_by_nested_key(),
    "10000-files-reduce": count_and_sum("events-files", 3, "c", "/*.tsv"),
    "10000-partitions": repartition_10000_ways(),
    "gzip-reduce": count_and_sum("events.tsv.gz", 3, "c"),
    "100-gzips-reduce": count_and_sum("events-gz", 3, "c", "/*.tsv.gz"),
    "gzip-zstd-cat": gzip_to_zstd(
        "cat events.tsv.gz",
        f"from {read_lines('events.tsv.gz')}",
        LINE_OUT,
        "lines('events.tsv.gz')",
        "",
    ),
    "gzip-zstd-select": gzip_to_zstd(
        "select -f 2,4 events.tsv.gz",
        f"select u,p from {read_events('events.tsv.gz')}",
        TSV_OUT,
        "ev('events.tsv.gz').select('u','p')",
        " cut -f 2,4 |",
    ),
}

COMMANDS = {
    "group": Workload(
        data=["events.tsv"],
        sherd="sherd group -k 2 events.tsv -o OUT",
        view=GROUP_VIEW,
        compare="lines",
        oracle="polars",
        peers=[
            polars(
                "out(lines('events.tsv').group_by(k=pl.col('l').str.slice(21,13)).agg('l')"
                ".select(pl.col('l').explode()))"
            ),
            duckdb(f"from {EVENT_LINES} order by l[22:34]", LINE_OUT, ordered=True),
            coreutils_sort("-k2,2 events.tsv"),
        ],
    ),
    "sample-fraction": sample_events(
        "--fraction 0.1",
        "(n - FNR * 0.1) ^ 2 < 36 * FNR * 0.09",  # within six standard deviations
        duckdb(f"from {EVENT_LINES} using sample 10 percent (bernoulli)", LINE_OUT),
        polars(
            "out(lines('events.tsv').with_row_index().filter(pl.col('index').hash(1)%10==0)"
            ".drop('index'))"
        ),
        unix("\"$AWK\" 'rand() < 0.1' events.tsv > OUT"),
    ),
    "sample-records": sample_events(
        "--records 1000",
        "n == 1000",
        duckdb(f"from {EVENT_LINES} using sample 1000 rows", LINE_OUT),
        polars("out(lines('events.tsv').collect().sample(1000).lazy())"),
        unix("shuf -n 1000 events.tsv -o OUT"),
    ),
    "split-n": replace(
        split_events("-n 64", "-l $((($(wc -l < events.tsv) + 63) / 64))"),
        view="ls OUT | grep -vc ^_ && cat OUT/[!_]*",  # the two round their parts differently
    ),
    "split-records": split_events(
        "--records 100000",
        "-l 100000",
        polars(
            "out(lines('events.tsv'),pl.PartitionBy('OUT',max_rows_per_file=100000),mkdir=True)"
        ),
    ),
    "split-size": split_events("--size 4M", "-C 4M"),
    "split-key": Workload(
        data=["events.tsv"],
        sherd="sherd split -k 3 events.tsv -o OUT/",
        view=DIRECTORY_VIEW,
        compare="lines",
        oracle="polars",
        peers=[
            polars(
                "out(lines('events.tsv'),pl.PartitionBy('OUT',"
                "key={'3':pl.col('l').str.slice(35,2)},include_key=False),mkdir=True)"
            ),
            duckdb(f"select l,l[36:37] k from {EVENT_LINES}", LINE_OUT + ",partition_by k"),
            unix("""mkdir OUT && "$AWK" -F'\t' '{ print > ("OUT/" $3) }' events.tsv"""),
        ],
    ),
    "match-literal": filter_by_pattern("events.tsv", "/search/p", "grep -F"),
    "match-words": filter_by_pattern(
        "text.txt", "bakbz hals|tulismp|gamucebm", "grep -E", "grep -P"
    ),
    "match-regex": filter_by_pattern(
        "events.tsv", "user[0-9]+7.(DE|FR)./api/.*50[03]", "grep -E", "grep -P"
    ),
    "match-field": Workload(
        data=["events.tsv"],
        sherd="sherd filter -f 4 --match '^/docs/.*k$' events.tsv -o OUT",
        compare="bytes",
        oracle="polars",
        peers=[
            polars("out(ev().filter(pl.col('p').str.contains('^/docs/.*k$')))"),
            duckdb(f"from {read_events()} where regexp_matches(p,'^/docs/.*k$')", ordered=True),
            unix("\"$AWK\" -F'\t' '$4 ~ \"^/docs/.*k$\"' events.tsv > OUT"),
        ],
    ),
}
