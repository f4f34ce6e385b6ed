"""Defines workloads, and the commands with which each engine reads and writes data.

A command runs in a directory that contains its inputs, and writes a file or directory named OUT.
"""

import os
from dataclasses import dataclass, field, replace

from files import CompareMode

CORE_COUNT = len(os.sched_getaffinity(0))


@dataclass(frozen=True)
class EngineCommand:
    """A command for one engine: SQL for duckdb, Python for polars and spark, otherwise shell."""

    engine: str
    text: str


@dataclass(frozen=True)
class Workload:
    """A job, and how sherd's output for it is verified.

    The output is compared with that of `oracle`: a peer's name, or "input" for the first data file.
    Three shell commands are not timed: `before` and `after` run around sherd's command, and `view`,
    if set, prints the text to compare instead of an engine's output.
    """

    data: list[str]
    sherd: str
    compare: CompareMode
    oracle: str | None
    peers: list[EngineCommand] = field(default_factory=list)
    before: str = ""
    after: str = ""
    view: str = ""
    output: str = "OUT"

    def with_replacement(self, old: str, new: str) -> "Workload":
        """Returns a copy with `old` replaced by `new` in the input names and in every command."""
        assert old in self.sherd
        return replace(
            self,
            data=[name.replace(old, new) for name in self.data],
            sherd=self.sherd.replace(old, new),
            peers=[replace(peer, text=peer.text.replace(old, new)) for peer in self.peers],
        )


def read_plain(name: str, delimiter: str, columns: str) -> str:
    return (
        f"read_csv('{name}',delim='{delimiter}',header=false,quote='',escape='',"
        f"auto_detect=false,columns={{{columns}}})"
    )


def read_lines(name: str) -> str:
    return read_plain(name, "\x01", "l:'VARCHAR'")


def read_events(name: str = "events.tsv") -> str:
    columns = "ts:'VARCHAR',u:'VARCHAR',c:'VARCHAR',p:'VARCHAR',s:'INT',b:'BIGINT',ms:'VARCHAR'"
    return read_plain(name, "\t", columns)


def read_table(name: str) -> str:
    return f"read_csv('{name}',header=true,all_varchar=true,delim=',',quote='\"',escape='\"')"


TSV_OUT = "delimiter '\t',header false,quote '',escape ''"
CSV_OUT = "header false"
LINE_OUT = "delimiter '\x01',header false,quote '',escape ''"

DROP_HEADER = "sed -i 1d OUT"

POLARS = r"""
S = pl.String
def tsv(f, **s): return pl.scan_csv(f, separator='\t', has_header=False, quote_char=None, schema=s)
def ev(f='events.tsv', b=S, s=S): return tsv(f, ts=S, u=S, c=S, p=S, s=s, b=b, ms=S)
def lines(f):
    return pl.scan_csv(f, separator='\x01', has_header=False, quote_char=None, schema={'l': S})
def table(f, **s): return pl.scan_csv(f, infer_schema=False, schema_overrides=s)
def csv_out(q): q.sink_csv('OUT', include_header=False, engine='streaming')
def out(q, to='OUT', **k):
    q.sink_csv(
        to, separator='\t', include_header=False, quote_style='never', engine='streaming', **k)
"""

SPARK = r"""
def tsv(f, s): return spark.read.schema(s).option('sep', '\t').option('quote', '').csv(f)
def ev(f='events.tsv'): return tsv(f, 'ts string,u string,c string,p string,s int,b long,ms string')
def lines(f): return spark.read.text(f)
def fld(i): return F.split_part('value', F.lit('\t'), F.lit(i))
def out(q): q.write.option('sep', '\t').csv('OUT')
def text(q): q.write.text('OUT')
"""


def duckdb(
    query: str, options: str = TSV_OUT, *, ordered: bool = False, to: str = "OUT"
) -> EngineCommand:
    setting = f"set preserve_insertion_order={str(ordered).lower()};"
    return EngineCommand("duckdb", f"{setting}\ncopy ({query}) to '{to}' ({options});")


def polars(code: str) -> EngineCommand:
    return EngineCommand("polars", POLARS + code)


def spark(code: str) -> EngineCommand:
    return EngineCommand("spark", SPARK + code)


def unix(command: str) -> EngineCommand:
    return EngineCommand("unix", command)


def coreutils_sort(arguments: str) -> EngineCommand:
    return unix(f"sort --parallel={CORE_COUNT} -S 8G -s -t '\t' {arguments} -o OUT")
