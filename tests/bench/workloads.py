"""The 15 main workloads. Each reads and writes files, using each engine's fastest command."""

from dataclasses import replace

from engines import (
    CSV_OUT,
    DROP_HEADER,
    LINE_OUT,
    Workload,
    coreutils_sort,
    duckdb,
    polars,
    read_events,
    read_lines,
    read_plain,
    read_table,
    spark,
    unix,
)

USERS = read_plain("users.tsv", "\t", "u:'VARCHAR',n:'VARCHAR',a:'VARCHAR'")


def count_and_sum(data: str, field: int, column: str, pattern: str = "") -> Workload:
    """Counts rows and sums bytes for each value of one column of the events."""
    files = data + pattern
    return Workload(
        data=[data],
        sherd=f"sherd reduce -k {field} --count --sum 6 {data} -o OUT",
        compare="lines",
        oracle="duckdb",
        peers=[
            duckdb(f"select {column},count(*),sum(b) from {read_events(files)} group by {column}"),
            polars(
                f"out(ev('{files}',b=pl.Int64).group_by('{column}')"
                ".agg(pl.len(),pl.col('b').sum()))"
            ),
            spark(f"out(ev('{files}').groupBy('{column}').agg(F.count('*'),F.sum('b')))"),
        ],
    )


def distinct_json(data: str, member: str) -> Workload:
    return Workload(
        data=[data],
        sherd=f"sherd distinct -k {member} {data} -o OUT",
        compare="bytes",
        oracle="polars",
        peers=[
            duckdb(
                f"select first(json) from read_ndjson_objects('{data}') group by json->>'{member}'",
                LINE_OUT,
            ),
            polars(
                f"out(lines('{data}')"
                ".with_columns(k=pl.col('l').str.json_decode("
                f"pl.Struct({{'{member}':S}})).struct[0])"
                ".unique('k',keep='first',maintain_order=True).drop('k'))"
            ),
            spark(
                f"text(lines('{data}').withColumn('k',F.get_json_object('value','$.{member}'))"
                ".dropDuplicates(['k']).drop('k'))"
            ),
        ],
    )


DEFAULT_MEMORY_WORKLOADS = {
    "repartition": Workload(
        data=["events.tsv"],
        sherd="sherd repartition -n 64 -k 2 events.tsv -o OUT/",
        compare="lines",
        oracle="input",
        peers=[
            duckdb(
                f"select l,hash(l[22:34])%64 k from {read_lines('events.tsv')}",
                LINE_OUT + ",partition_by k",
            ),
            polars(
                "out(lines('events.tsv'),pl.PartitionBy('OUT',"
                "key={'k':pl.col('l').str.slice(21,13).hash()%64},include_key=False),mkdir=True)"
            ),
            spark("text(lines('events.tsv').repartition(64,fld(2)))"),
        ],
    ),
    "shuffle": Workload(
        data=["events.tsv"],
        sherd="sherd shuffle --seed 1 events.tsv -o OUT",
        compare="lines",
        oracle="input",
        peers=[
            unix("shuf events.tsv -o OUT"),
            duckdb(
                f"select l from {read_lines('events.tsv')} order by random()",
                LINE_OUT,
                ordered=True,
            ),
            polars("out(lines('events.tsv').collect().sample(fraction=1.0,shuffle=True).lazy())"),
            spark("text(lines('events.tsv').orderBy(F.rand(1)))"),
        ],
    ),
    "sort-tera": Workload(
        data=["tera.txt"],
        sherd="sherd sort -t '\t' -k 1 tera.txt -o OUT",
        compare="bytes",
        oracle="unix",
        peers=[
            coreutils_sort("-k1,1 tera.txt"),
            duckdb(f"select l from {read_lines('tera.txt')} order by l", LINE_OUT, ordered=True),
            polars("out(lines('tera.txt').sort('l'))"),
            spark("text(lines('tera.txt').orderBy('value'))"),
        ],
    ),
    "sort-keys": Workload(
        data=["events.tsv"],
        sherd="sherd sort -k 4,6:nr events.tsv -o OUT",
        compare="bytes",
        oracle="unix",
        peers=[
            coreutils_sort("-k4,4 -k6,6nr events.tsv"),
            duckdb(f"select * from {read_events()} order by p,b desc", ordered=True),
            polars("out(ev(b=pl.Int64).sort(['p','b'],descending=[False,True]))"),
            spark("out(ev().orderBy('p',F.desc('b')))"),
        ],
    ),
    "reduce-few": count_and_sum("events.tsv", 3, "c"),
    "reduce-many": count_and_sum("events.tsv", 2, "u"),
    "reduce-csv": Workload(
        data=["events.csv"],
        sherd="sherd reduce -k country,status --count events.csv -o OUT",
        after=DROP_HEADER,
        compare="lines",
        oracle="duckdb",
        peers=[
            duckdb(
                f"select country,status,count(*) from {read_table('events.csv')} group by all",
                CSV_OUT,
            ),
            polars("csv_out(table('events.csv').group_by('country','status').len())"),
            spark(
                "out(spark.read.option('header',True).option('multiLine',True)"
                ".option('escape','\"').csv('events.csv').groupBy('country','status').count())"
            ),
        ],
    ),
    "wordcount": Workload(
        data=["text.txt"],
        sherd="sherd explode text.txt then reduce --count -o OUT",
        compare="lines",
        oracle="duckdb",
        peers=[
            duckdb(
                "select w,count(*) from "
                f"(select unnest(string_split(l,' ')) w from {read_lines('text.txt')}) group by w"
            ),
            polars(
                "out(lines('text.txt').select(pl.col('l').str.split(' ').explode())"
                ".group_by('l').len())"
            ),
            spark(
                "out(lines('text.txt').select(F.explode(F.split('value',' ')).alias('w'))"
                ".groupBy('w').count())"
            ),
        ],
    ),
    "distinct-json": distinct_json("docs.jsonl", "text"),
    "join": Workload(
        data=["events.tsv", "users.tsv"],
        sherd="sherd join -k 2 --right-key 1 events.tsv users.tsv -o OUT",
        compare="lines",
        oracle="duckdb",
        peers=[
            duckdb(f"select e.*,n,a from {read_events()} e join {USERS} r using(u)"),
            polars("out(ev().join(tsv('users.tsv',u=S,n=S,a=S),on='u'),maintain_order=False)"),
            spark("out(ev().join(tsv('users.tsv','u string,n string,a string'),'u'))"),
        ],
    ),
    "filter": Workload(
        data=["events.tsv"],
        sherd="sherd filter --where '5>=400' events.tsv then select -f 2,4 -o OUT",
        compare="bytes",
        oracle="duckdb",
        peers=[
            duckdb(f"select u,p from {read_events()} where s>=400", ordered=True),
            polars("out(ev(s=pl.Int32).filter(pl.col('s')>=400).select('u','p'))"),
            unix("\"$AWK\" -F'\t' '$5>=400{print $2 \"\\t\" $4}' events.tsv > OUT"),
            spark("out(ev().filter('s>=400').select('u','p'))"),
        ],
    ),
}


def limit_memory(job: Workload) -> Workload:
    """Limits every engine to 256 MiB, and omits the engines that have no memory limit."""
    limit = "set memory_limit='256MiB';\nset temp_directory='spill';\n"
    peers = []
    for peer in job.peers:
        if peer.engine == "duckdb":
            peers.append(replace(peer, text=limit + peer.text))
        elif peer.text.startswith("sort "):
            peers.append(replace(peer, text=peer.text.replace("-S 8G", "-S 256M")))
    return replace(job, peers=peers, sherd=job.sherd.replace(" -o ", " --memory 256M -o "))


WORKLOADS = DEFAULT_MEMORY_WORKLOADS | {
    f"{name}-256M": limit_memory(DEFAULT_MEMORY_WORKLOADS[name])
    for name in ("sort-tera", "shuffle", "reduce-many", "join")
}
