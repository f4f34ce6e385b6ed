"""How a bad record is reported in memory, spilled and staged.

A message names the record's file and line until a step copies the record, and quotes the record
afterwards. Whether a step copies records can depend on the execution mode.
"""

import unittest

from harness import SPILL_ENV, CliTestCase, join_lines, read_file, run_tool, write_file

HEADER = "k,v,note\n"


def build_csv(**bad: str) -> str:
    """Returns 600 records; every fifth spans two lines. `r7="x"` replaces record 7."""
    notes = ['"a,\nb"', "plain", "some words", "more", "z"]
    return HEADER + join_lines(
        bad.get(f"r{i}", f"key{i % 31},{i},{notes[i % 5]}") for i in range(600)
    )


WORD, QUOTE = "key1,many,z", 'key1,1,"a"b'
SUM = "reduce -k k --sum v"
FILTER = "filter --where 'k != key2'"
SAMPLE = "sample --fraction 0.99 --seed 1"
MAP = "map --pass-header -c cat"
STAGED_ENV = {"SHERD_TEST_TASK_BYTES": "300"}

QUOTED_WORD = f"in the record {WORD} ("

# Sets of execution modes in which a chain copies its records.
ON_SLURM = {"slurm"}
WHEN_STAGED = ON_SLURM | {"staged"}
WHEN_STORED = WHEN_STAGED | {"dataset"}
WHEN_SPILLED_OR_STAGED = WHEN_STAGED | {"spilled"}
ALWAYS = WHEN_STORED | {"memory", "spilled"}

# Chains that preserve record order and pass WORD through, with the modes in which they copy.
COPYING_CHAINS = {
    "distinct {}": WHEN_SPILLED_OR_STAGED,
    "distinct {} -k v,note": WHEN_SPILLED_OR_STAGED,
    "distinct {} then distinct -k k,v": WHEN_SPILLED_OR_STAGED,
    "select {} -f k,note,v then distinct then select -f v,k": WHEN_SPILLED_OR_STAGED,
    f"{FILTER} {{}} then split -n 3": ALWAYS,
    f"{FILTER} {{}} then split --records 70": WHEN_STAGED,
    f"{FILTER} {{}} then split --size 1K": WHEN_STAGED,
    f"{FILTER} {{}} then split --min-partitions 4": ALWAYS,
    f"{FILTER} {{}} then coalesce -n 1": ON_SLURM,
    f"{FILTER} {{}} then coalesce -n 2": ALWAYS,
    f"{FILTER} {{}} then sample --records 5000 --seed 1": ALWAYS,
    f"{FILTER} {{}} then split -n 3 then {FILTER} then split -n 2 then distinct": ALWAYS,
    f"distinct {{}} then {SAMPLE} then split -n 4 then cat --records 3: then coalesce -n 1": ALWAYS,
    "cat {} --records 2:5000 then split -n 2": ALWAYS,
    "head {} -n 5000 then distinct": WHEN_SPILLED_OR_STAGED,
}


def get_location(record: str, name: str) -> str:
    content = read_file(name)
    command = content[: content.index(record)].count("\n") + 1
    return f"sherd: {name}:{command}: "


class StagedErrors(CliTestCase):
    """With 300-byte tasks, these inputs are large enough that a job into a dataset is staged."""

    executor = ""

    def setUp(self) -> None:
        super().setUp()
        write_file("good.csv", build_csv())
        write_file("word.csv", build_csv(r401=WORD))
        write_file("quote.csv", build_csv(r401=QUOTE))
        write_file("word-quote.csv", build_csv(r101=WORD, r401=QUOTE))
        write_file("quote-word.csv", build_csv(r101=QUOTE, r401=WORD))
        write_file("word-short.csv", build_csv(r101=WORD, r401="short"))
        write_file("open.csv", build_csv(r599='key1,1,"z'))

    def collect_messages(self, command: str) -> dict[str, str]:
        """Runs a failing chain in each execution mode. Returns the messages by mode."""
        modes = {
            "memory": ("", None),
            "spilled": ("", SPILL_ENV),
            "dataset": (f"-o @{self.make_unique_name()}", None),
            "slurm" if self.executor else "staged": (
                f"{self.executor} -o @{self.make_unique_name()}",
                STAGED_ENV,
            ),
        }
        return {
            mode: self.run_command(f"{command} --block-size 1K {options}", status=1, env=env).stderr
            for mode, (options, env) in modes.items()
        }

    def check_messages(self, *cases: tuple[str, str]) -> None:
        """Checks rows of (chain, message fragment). The message must be the same in every mode."""
        for command, fragment in cases:
            with self.subTest(command):
                messages = set(self.collect_messages(command).values())
                self.assertEqual(len(messages), 1, messages)
                self.assert_contains(messages.pop(), fragment)

    def check_copies(
        self, location: str, *cases: tuple[str, set[str]], quoted: str = QUOTED_WORD
    ) -> None:
        """Checks rows of (chain, modes in which it copies the bad record).

        The message has `quoted` in those modes and `location` in the others, never both.
        """
        for command, copying_modes in cases:
            with self.subTest(command):
                first_messages = {}
                for mode, message in self.collect_messages(command).items():
                    is_copied = mode in copying_modes
                    self.assertEqual(
                        (quoted in message, location in message),
                        (is_copied, not is_copied),
                        f"{mode}: {message}",
                    )
                    self.assertEqual(message, first_messages.setdefault(is_copied, message))

    def test_location_is_preserved_by_narrow_steps(self) -> None:
        location = "word.csv:484: "
        self.check_messages(
            (f"{FILTER} word.csv then {SAMPLE} then select -f k,v then {SUM}", location),
            (f"select word.csv then {SAMPLE} then {SAMPLE} then sort -k v:n", location),
            (f"{FILTER} word.csv then repartition -k v:n --by range -n 3", location),
            (f"{FILTER} word.csv then distinct -k v:n", location),
            (f"{FILTER} word.csv then join good.csv -k v:n --type full", location),
            (f"head word.csv -n 500 then {SAMPLE} then {SUM}", location),
            (
                f"cat {self.store_dataset('ingest word.csv')} --records 9:500 then sort -k v:n",
                location,
            ),
        )

    def test_each_input_of_a_union_has_its_own_name(self) -> None:
        write_file("word.csv.gz", run_tool("gzip", read_file("word.csv")))
        self.run_command("select good.csv -o @good")
        self.run_command("select word.csv -o @word")
        self.check_messages(
            (f"cat @good @word then {SUM}", "@word:484: "),
            ("sort good.csv @good @word -k v:n", "@word:484: "),
            (f"sample good.csv @word --records 1199 --seed 1 then {SUM}", "@word:484: "),
            (f"cat @good word.csv.gz then {SUM}", "word.csv.gz:484: "),
        )

    def test_error_in_map_output_names_the_partition(self) -> None:
        location = "(map's output for partition 6):"
        self.check_messages(
            (f"{MAP} word.csv then {SUM}", location),
            (f"{MAP} word.csv then {FILTER} then {SAMPLE} then sort -k v:n", location),
            (f"{MAP} word.csv then sample --records 599 --seed 1 then {SUM}", location),
            ("map good.csv -c 'exit $((SHERD_PARTITION > 4 ? SHERD_PARTITION : 0))'", "status 5"),
        )
        self.check_copies(
            location,
            (f"{MAP} word.csv then head -n 500 then {SUM}", WHEN_STORED),
            (f"{MAP} word.csv then split -n 2 then cat --partition 1 then {SUM}", WHEN_STAGED),
            (f"{MAP} word.csv then distinct then {SUM}", WHEN_SPILLED_OR_STAGED),
        )

    def test_shuffled_record_is_quoted(self) -> None:
        self.check_messages(
            *(
                (f"{steps} then {SUM}", QUOTED_WORD)
                for steps in (
                    "repartition word.csv -n 3",
                    f"sort word.csv -k k then {SAMPLE}",
                    "shuffle word.csv --seed 1 then distinct then split -n 2",
                )
            )
        )

    def test_copied_record_is_quoted(self) -> None:
        for steps, copying_modes in COPYING_CHAINS.items():
            self.check_copies(
                get_location(WORD, "word.csv"),
                (f"{steps.format('word.csv')} then {SUM}", copying_modes),
                quoted="in the record many,key1 (" if "-f v,k" in steps else QUOTED_WORD,
            )

    def test_copied_record_of_a_union_is_quoted(self) -> None:
        write_file("other.csv", build_csv().replace("key", "other"))
        ingested = self.store_dataset("ingest word.csv --block-size 1K")
        self.run_command("select word.csv -o @word")
        self.check_copies(
            get_location(WORD, "word.csv"),
            (f"distinct good.csv other.csv word.csv then {SUM}", WHEN_SPILLED_OR_STAGED),
            (f"{FILTER} other.csv word.csv good.csv then split -n 5 then {SUM}", ALWAYS),
            (f"split other.csv {ingested} -n 5 then {SUM}", set()),
            (f"cat {ingested} --records :600 then split -n 2 then {SUM}", WHEN_STAGED),
        )
        self.check_copies(
            "sherd: @word:484: ", (f"distinct other.csv @word then {SUM}", WHEN_SPILLED_OR_STAGED)
        )

    def test_any_later_step_quotes_a_copied_record(self) -> None:
        write_file("bytes.csv", build_csv(r401="key1,1,\udcff"))
        write_file("keys.csv", "k\nkey1\n")
        self.check_copies(
            get_location(WORD, "word.csv"),
            ("distinct word.csv then sort -k v:n", WHEN_SPILLED_OR_STAGED),
            ("distinct word.csv then distinct -k v:n", WHEN_SPILLED_OR_STAGED),
            ("distinct word.csv then repartition -k v:n -n 2", WHEN_SPILLED_OR_STAGED),
            ("distinct word.csv then join good.csv -k v:n --type full", WHEN_SPILLED_OR_STAGED),
            (f"{FILTER} word.csv then split --records 70 then {SUM} --by range", ALWAYS),
        )
        for step in ("select", "join keys.csv -k k --type full"):
            self.check_copies(
                "bytes.csv:484: ",
                (f"distinct bytes.csv then {step} --to jsonl", WHEN_SPILLED_OR_STAGED),
                quoted="in the record key1,1,\\xff (",
            )

    def test_copying_chains_give_the_same_partitions_in_every_mode(self) -> None:
        """The final select reads the fields of the copied records, and changes no record."""
        ingested = self.store_dataset("ingest good.csv --block-size 1K")
        for steps in (
            *(steps.format("good.csv") for steps in COPYING_CHAINS),
            f"split good.csv {ingested} --min-partitions 7",
        ):
            with self.subTest(steps):
                expected = self.read_partitions(f"{steps} --block-size 1K")
                command = f"{steps} then select --block-size 1K"
                self.assertEqual(self.read_partitions(command, env=SPILL_ENV), expected)
                name = self.store_dataset(
                    f"{command} {self.executor}", env={"SHERD_TEST_TASK_BYTES": "4000"}
                )
                self.assertEqual(self.read_partitions(f"cat {name}"), expected)

    def test_dropped_record_is_not_validated(self) -> None:
        write_file(
            "in.csv", "id,k,v\n" + join_lines(f"{i % 500},a,{'1x'[i // 500]}" for i in range(1000))
        )
        for steps in ("distinct in.csv -k id", f"{MAP} in.csv then head -n 500"):
            with self.subTest(steps):
                command = f"{steps} then {SUM} --block-size 1K"
                name = self.store_dataset(f"{command} {self.executor}", env=STAGED_ENV)
                for actual in (
                    self.run_and_capture(command),
                    self.run_and_capture(command, env=SPILL_ENV),
                    self.run_and_capture(f"cat {name}"),
                ):
                    self.assertEqual(actual.splitlines()[1:], ["a,500"])

    def test_copied_records_are_rejected_in_order(self) -> None:
        """Every partition has bad records. After the split, two steps reject them alternately."""
        words = {f"r{i}": f"key1,w{i},z" for i in range(11, 600, 46)}
        mixed = {f"r{i}": words.get(f"r{i}", f"short{i}") for i in range(11, 600, 23)}
        for steps, bad in (
            ("distinct bad.csv", words),
            ("head bad.csv -n 600 then split -n 7", mixed),
        ):
            write_file("bad.csv", build_csv(**bad))
            command = f"{steps} then {FILTER} then {SUM} --block-size 1K --bad-records aside"
            for options, env in (("", None), ("", SPILL_ENV), (self.executor, STAGED_ENV)):
                with self.subTest(command, options=options, env=env):
                    self.store_dataset(f"{command} {options}", env=env)
                    self.assertEqual(read_file("aside"), join_lines(bad.values()))

    def test_splitting_a_whole_input_preserves_location(self) -> None:
        self.check_messages(
            (f"split word.csv --size 2K then {SUM}", "word.csv:484: "),
            (f"coalesce word.csv -n 1 then {SUM}", "word.csv:484: "),
        )

    def test_field_that_no_record_has_gets_a_suggestion(self) -> None:
        """The first tasks see neither field, and the last task alone would suggest "sixe"."""
        write_file(
            "in.jsonl",
            join_lines(['{"name": 1, "size": 2}'] * 200 + ['{"nam": 1, "sixe": 2}'] * 50),
        )
        self.check_messages(("select in.jsonl -f nam,sise -j 1", '"sise" (did you mean "size"?)'))

    def test_earliest_bad_record_is_reported(self) -> None:
        self.check_messages(
            (f"{SUM} word-quote.csv", "word-quote.csv:124: field"),
            (f"{SUM} quote-word.csv", "quote-word.csv:124: text follows"),
            ("sort word-quote.csv -k v:n", "word-quote.csv:124: field"),
            (
                f"{SUM} {self.store_dataset('ingest good.csv')} word-quote.csv",
                "word-quote.csv:124: field",
            ),
            (f"{FILTER} word-quote.csv then {SAMPLE} then {SUM}", "word-quote.csv:124: field"),
            (f"{FILTER} word-short.csv then {SAMPLE} then {SUM}", "word-short.csv:124: field"),
            ("join word.csv word-quote.csv -k v:n --type full", "word-quote.csv:124: field"),
        )

    def test_step_that_reads_no_field_finds_a_bad_quote(self) -> None:
        self.check_messages(
            ("count open.csv", "open.csv:721: "),
            (
                "sort good.csv --format lines --record-size 1000",
                f":{len(build_csv()) // 1000 + 1}: ",
            ),
            *(
                (f"{step} quote.csv", "quote.csv:484: ")
                for step in ("cat", "split -n 2", "shuffle --seed 1", MAP)
            ),
        )

    def test_records_are_rejected_once_and_in_order(self) -> None:
        bad = [WORD, QUOTE, "short", WORD + "z", 'key1,1,"z\n']
        write_file(
            "bad.csv",
            build_csv(r11=bad[0], r101=bad[1], r201=bad[2], r301=bad[3], r599=bad[4][:-1]),
        )
        for command, expected in (
            (f"{FILTER} bad.csv then {SAMPLE} then sort -k v:n", bad),
            (f"{SAMPLE} good.csv bad.csv then {SUM}", bad),
            ("join good.csv bad.csv -k v:n --type semi", bad),
            ("join good.csv bad.csv -k v:n --type full", bad),
            ("split bad.csv --min-partitions 5", [bad[1], bad[4]]),
        ):
            with self.subTest(command):
                command += " --block-size 1K --bad-records aside"
                in_memory = self.read_partitions(command)
                self.assertEqual(read_file("aside"), join_lines(expected))
                env = {"SHERD_TEST_TASK_BYTES": "4000"}
                name = self.store_dataset(f"{command} {self.executor}", env=env)
                self.assertEqual(read_file("aside"), join_lines(expected))
                self.assertEqual(self.read_partitions(f"cat {name}"), in_memory)


if __name__ == "__main__":
    unittest.main()
