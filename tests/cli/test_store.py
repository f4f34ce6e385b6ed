"""Creating, describing, renaming, removing and verifying datasets."""

import json
import signal
import unittest
from pathlib import Path

from harness import (
    SANITIZED,
    AnyOrder,
    CliTestCase,
    ExpectedError,
    join_lines,
    list_files,
    read_file,
    run_tool,
    split_lines,
    write_file,
)

EVENTS = join_lines(f"e{i}\tuser{i * 7 % 101}\t{i % 13}" for i in range(3000))

KEYS = join_lines(f"key{i}" for i in range(5000))


class Store(CliTestCase):
    def setUp(self) -> None:
        super().setUp()
        write_file("events.tsv", EVENTS)
        self.run_command("ingest events.tsv --block-size 16K -o @events")

    def get_data_files(self, name: str) -> list[Path]:
        found = sorted(Path(".sherd", file) for file in self.get_info(name)["files"])
        self.assertTrue(found)
        return found

    def test_ingest_repartition_and_reduce_match_awk(self) -> None:
        self.run_command("repartition @events -k 2 -n 64 -o @by-user")
        self.run_command("reduce @by-user -k 2 --count --sum 3 -o @totals")
        program = r'{ n[$2]++; s[$2] += $3 } END { for (k in n) print k "\t" n[k] "\t" s[k] }'
        self.assert_outcome("cat @totals", AnyOrder(run_tool(f"awk '{program}'", EVENTS)))
        info = self.get_info("@totals")
        self.assertEqual(
            [(step["step"], step["shuffled"]) for step in info["lineage"]],
            [("ingest", False), ("repartition", True), ("reduce", False)],
        )
        self.assertEqual(len(info["partitions"]), 64)
        self.assertIsNotNone(self.get_info("@by-user")["partitioner"])

    def test_info_json(self) -> None:
        self.run_command("ingest --format tsv --no-header -o @logs", "abcdef\tghijkl\n" * 5)
        info = self.get_info("@logs")
        for actual, expected in (
            ([info], {"name": "logs", "format": "tsv", "records": 5, "bytes": 70}),
            ([info], {"partitioner": None}),
            (info["blocks"], {"bytes": 70, "first_record": 0, "records": 5}),
            (info["partitions"], {"records": 5, "bytes": 70, "stored_bytes": 70, "node": None}),
            (info["lineage"], {"step": "ingest", "shuffled": False}),
        ):
            self.assertEqual([{key: item[key] for key in expected} for item in actual], [expected])
        self.assertTrue(all(file.is_file() for file in self.get_data_files("@logs")))

    def test_partition_bytes_exclude_the_header(self) -> None:
        info = self.get_info(self.store_dataset("ingest --format csv -n 2", "k,v\na,1\nbb,22\n"))
        self.assertEqual([part["bytes"] for part in info["partitions"]], [4, 6])

    def test_ls_and_info(self) -> None:
        (row,) = json.loads(self.run_and_capture("ls --json"))
        actual = [row[key] for key in ("name", "format", "records", "bytes")]
        self.assertEqual(actual, ["events", "tsv", 3000, len(EVENTS)])
        for command in ("ls", "info @events"):
            self.assert_contains(self.run_and_capture(command), "events")

    def test_dataset_outlives_its_source(self) -> None:
        Path("events.tsv").unlink()
        self.check_commands(("cat @events", EVENTS), ("count @events", "3000\n"))

    def test_dataset_stores_its_dialect(self) -> None:
        name = self.store_dataset("ingest --format csv -t : --header", "k:v\nb,x:y\na,x:z\n")
        self.assert_outcome(f"sort {name} -k k", "k:v\na,x:z\nb,x:y\n")

    def test_inapplicable_input_option_is_rejected(self) -> None:
        self.check_commands(
            ("count @events --format tsv --no-header -t '\\t'", "3000\n"),
            *(
                (f"count @events {option}", ExpectedError(2, "as it was ingested"))
                for option in ("--format csv", "--header", "-t ,", "--skip-lines 1")
            ),
            ("count events.tsv --record-size 3", ExpectedError(2, "--format lines")),
            ("count events.tsv --format lines --header", ExpectedError(2, "--header")),
        )

    def test_store_option_overrides_environment_and_default(self) -> None:
        self.env["SHERD_STORE"] = "from-env"
        self.run_command("ingest -o @a", "1\n")
        self.run_command("ingest -o @b --store from-option", "1\n2\n")
        self.assertEqual(self.list_datasets(), {"a": 1})
        del self.env["SHERD_STORE"]
        self.assertEqual(self.list_datasets("--store from-env"), {"a": 1})
        self.assertEqual(self.list_datasets("--store from-option"), {"b": 2})
        self.assertEqual(self.list_datasets(), {"events": 3000})

    def test_store_is_created_on_first_write(self) -> None:
        self.run_command("sort events.tsv -k 2 --store new")
        self.assertEqual(self.list_datasets("--store new"), {})
        self.assert_outcome("count @events --store new", ExpectedError(1, "events"))
        self.assertFalse(Path("new").exists())

    def test_store_can_be_moved(self) -> None:
        Path(".sherd").rename("moved")
        self.assert_outcome("cat @events --store moved", EVENTS)

    def test_longest_name(self) -> None:
        self.run_command(f"mv @events @{'n' * 200}")
        self.assertEqual(self.list_datasets(), {"n" * 200: 3000})

    def test_mv_and_rm(self) -> None:
        self.run_command("mv @events @renamed")
        self.check_commands(("cat @renamed", EVENTS), ("count @events", ExpectedError(1, "events")))
        self.assertEqual(self.get_info("@renamed")["name"], "renamed")
        self.run_command("head @renamed -o @few")
        self.run_command("head @renamed -n 2 -o @kept")
        self.run_command("rm @renamed @few")
        self.assertEqual(self.list_datasets(), {"kept": 2})

    def test_second_writer_to_one_name_fails(self) -> None:
        with self.start_process("ingest -o @x") as slow_writer:
            assert slow_writer.stdin
            slow_writer.stdin.write(EVENTS.encode() * 100)
            self.run_command("ingest -o @x", "quick\n")
            self.assert_contains(self.wait_for_exit(slow_writer, status=1).stderr, "@x exists")
        self.assert_outcome("cat @x", "quick\n")

    def test_overwrite_may_read_its_own_name(self) -> None:
        self.run_command("filter @events --match '^e1\\t' -o @events --overwrite")
        self.run_command("gc")
        self.assert_outcome("cat @events", split_lines(EVENTS)[1])

    def test_shared_data_outlives_rm(self) -> None:
        files = self.get_data_files("@events")
        self.run_command("split @events -n 7 -o @seven")
        self.run_command("coalesce @seven -n 2 -o @two")
        self.assertEqual(
            (self.get_data_files("@seven"), self.get_data_files("@two")), (files, files)
        )
        for command in ("rm @events @seven", "gc", "verify"):
            self.run_command(command)
        self.assert_outcome("cat @two", EVENTS)
        self.run_command("rm @two")
        self.run_command("gc")
        self.assertEqual([file for file in files if file.exists()], [])

    def test_data_being_read_outlives_rm(self) -> None:
        name = self.store_dataset("ingest --block-size 1M", EVENTS * 200)
        with self.start_process(f"cat {name}") as child:
            assert child.stdout
            first = child.stdout.read(1).decode()
            self.run_command(f"rm {name}")
            self.run_command("gc")
            self.assert_equal(first + self.wait_for_exit(child).stdout, EVENTS * 200)

    def test_gc_preserves_a_running_ingest(self) -> None:
        with self.start_process("ingest --block-size 64K -o @slow") as child:
            assert child.stdin
            for _ in range(100):
                child.stdin.write(EVENTS.encode())
            self.run_command("gc")
            self.wait_for_exit(child, EVENTS)
        self.assert_outcome("cat @slow", EVENTS * 101)

    def test_concurrent_writers(self) -> None:
        self.run_shell('seq 6 | xargs -P 6 -I {} "$SHERD" head @events -n {} -o @w{}')
        self.assertEqual(self.list_datasets(), {"events": 3000} | {f"w{n}": n for n in range(1, 7)})

    def test_stored_shuffle_is_readable_by_lz4(self) -> None:
        for step in ("repartition -n 5", "repartition -k 2 -n 5", "sort -k 2", "group -k 2"):
            with self.subTest(step):
                files = self.get_data_files(self.store_dataset(f"{step} @events"))
                printed = "".join(run_tool("lz4 -dc", read_file(file)) for file in files)
                self.assert_equal(sorted(split_lines(printed)), sorted(split_lines(EVENTS)))

    def test_corrupt_truncated_and_missing_files_are_detected(self) -> None:
        for name in (
            self.store_dataset("ingest events.tsv"),
            self.store_dataset("sort events.tsv -k 2"),
        ):
            expected_output = self.run_and_capture(f"cat {name}")
            file = max(self.get_data_files(name), key=lambda file: file.stat().st_size)
            file.chmod(0o644)
            original = file.read_bytes()
            flipped = bytearray(original)
            flipped[len(original) // 2] ^= 1
            for kind, damaged in (
                ("flipped", flipped),
                ("truncated", original[:100]),
                ("missing", None),
            ):
                with self.subTest(kind, name=name):
                    if damaged:
                        file.write_bytes(damaged)
                    else:
                        file.unlink()
                    self.assert_outcome(f"verify {name}", ExpectedError(3, file.name, "partition"))
                    self.assert_outcome("verify", ExpectedError(3, file.name))
                    self.run_command("verify @events")
                    result = self.run_command(f"cat {name}", status=3)
                    self.assert_contains(result.stderr, file.name)
                    self.assert_equal(result.stdout, expected_output[: len(result.stdout)])
            file.write_bytes(original)
            self.run_command("verify")

    def test_repair_uses_tmp_option(self) -> None:
        self.run_command("sort @events -o @sorted")
        self.get_data_files("@sorted")[0].unlink()
        self.assert_outcome("repair --tmp nowhere", ExpectedError(3, "cannot spill to nowhere"))
        self.run_command("repair --tmp . -j 1 --memory 32M")

    def test_count_reads_no_data(self) -> None:
        for file in self.get_data_files("@events"):
            file.chmod(0o644)
            file.write_bytes(bytes(file.stat().st_size))
        self.assert_outcome("count @events", "3000\n")

    @unittest.skipIf(SANITIZED, "ThreadSanitizer writes a file as it starts")
    def test_catalogue_that_cannot_be_rebuilt(self) -> None:
        self.run_command("head @events -o @other")
        for blocks in (0, 4):
            with self.subTest(blocks=blocks):
                Path(".sherd/data.mdb").unlink(missing_ok=True)
                limit = f"ulimit -f {blocks}; sherd"
                self.assert_equal(self.run_shell(f"{limit} cat @events").stdout, EVENTS)
                self.assert_contains(
                    self.run_shell(f"{limit} verify; sherd ls").stdout, "events", "other"
                )
                self.assert_contains(
                    self.run_shell(f"{limit} cat @no", status=1).stderr, "no dataset @no"
                )
        self.run_shell("ulimit -f 0; sherd mv @events @last; sherd rm @other; sherd gc")
        self.assertEqual(self.list_datasets(), {"last": 3000})
        self.assertEqual(self.get_data_files("@last"), sorted(Path(".sherd/data").iterdir()))

    def test_failures_change_nothing(self) -> None:
        self.run_command("head @events -o @other")
        before = self.run_and_capture("ls --json"), list_files(".sherd")
        self.check_commands(
            ("ingest events.tsv missing.tsv -o @new", ExpectedError(1, "missing.tsv")),
            ("ingest events.tsv -o @other", ExpectedError(1, "other", "--overwrite")),
            ("sort @nowhere -o @new", ExpectedError(1, "nowhere")),
            ("sort @events -k nameless -o @new", ExpectedError(2, "nameless")),
            ("reduce events.tsv --all --sum 2 -o @new", ExpectedError(1, "events.tsv:1:", "user0")),
            ("reduce @events --all --sum 2 -o @events --overwrite", ExpectedError(1, "user0")),
            ("mv @events @other", ExpectedError(1, "other")),
            ("mv @nowhere @new", ExpectedError(1, "nowhere")),
            ("rm @nowhere", ExpectedError(1, "nowhere")),
            ("info @nowhere", ExpectedError(1, "nowhere")),
            ("verify @nowhere", ExpectedError(1, "nowhere")),
        )
        write_file("large.tsv", EVENTS * 100)
        result = self.run_shell("ulimit -f 2048; sherd ingest large.tsv -o @new", status=1)
        self.assert_contains(result.stderr, "sherd: ")
        self.assertEqual(self.run_and_capture("ls --json"), before[0])
        self.assert_outcome("cat @events", EVENTS)
        self.run_command("gc")
        self.assertEqual(set(list_files(".sherd")) - set(before[1]), set())


class IngestAndReadFailures(CliTestCase):
    def test_killed_ingest_commits_nothing(self) -> None:
        with self.start_process("ingest --block-size 64K -o @half") as child:
            assert child.stdin
            # The data exceeds the pipe's capacity, so the ingest has started when writing ends.
            for _ in range(200):
                child.stdin.write(KEYS.encode())
            child.kill()
            self.wait_for_exit(child, status=-signal.SIGKILL)
        self.assert_outcome("count @half", ExpectedError(1, "half"))
        self.assertEqual(self.list_datasets(), {})
        self.run_command("ingest -o @half", "a\n")
        self.assert_outcome("cat @half", "a\n")

    def test_corrupt_lz4_literal_is_detected(self) -> None:
        name = self.store_dataset("repartition -k 1 -n 4", KEYS + "<QZJXWVUTSRPONMLH>\n" + KEYS)
        original = self.run_and_capture(f"cat {name}")
        files = [Path(".sherd", file) for file in self.get_info(name)["files"]]
        (file,) = (file for file in files if b"WVUT" in file.read_bytes())
        file.chmod(0o644)
        file.write_bytes(file.read_bytes().replace(b"WVUT", b"WVUU"))
        result = self.run_command(f"cat {name}", status=3)
        self.assert_contains(result.stderr, file.name)
        self.assert_equal(result.stdout, original[: len(result.stdout)])


if __name__ == "__main__":
    unittest.main()
