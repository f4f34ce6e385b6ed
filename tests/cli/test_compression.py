"""gzip, zstd and LZ4 input and output, compared with the reference command-line tools."""

import unittest
from pathlib import Path
from random import Random

from harness import (
    CliTestCase,
    ExpectedError,
    decode,
    join_lines,
    read_file,
    run_tool,
    split_lines,
    write_file,
)

CODECS = {"gzip": "gz", "zstd": "zst", "lz4": "lz4"}
HEADER = "k,v\n"
ROWS = join_lines(f"key{i * 7919 % 1000},{i}" for i in range(120_000))


class Compression(CliTestCase):
    def test_compressed_file_and_pipe_are_decoded(self) -> None:
        for codec, suffix in CODECS.items():
            with self.subTest(codec):
                compressed = run_tool(f"{codec} -c", HEADER + ROWS)
                write_file(f"in.csv.{suffix}", compressed)
                self.assert_outcome(f"count in.csv.{suffix}", "120000\n")
                self.assert_outcome("cat --format csv", HEADER + ROWS, stdin=compressed)
                name = self.store_dataset(f"ingest in.csv.{suffix} --block-size 1M")
                self.assert_outcome(f"cat {name}", HEADER + ROWS)
                sizes = [block["bytes"] for block in self.get_info(name)["blocks"]]
                self.assertEqual(sizes, [2**20, len(HEADER + ROWS) - 2**20])
                in_place = self.read_partitions(f"cat in.csv.{suffix} --block-size 1M")
                self.assert_equal(in_place, self.read_partitions(f"cat {name}"))

    def test_every_frame_is_read(self) -> None:
        for codec, suffix in CODECS.items():
            compressed = "".join(run_tool(f"{codec} -c", piece) for piece in ("one\ntw", "", "o\n"))
            self.check_inputs(f"in.{suffix}", (compressed, "cat", "one\ntwo\n"))
            self.check_inputs(f"in.{suffix}", (run_tool(f"{codec} -c"), "count", "0\n"))

    def test_mixed_directory(self) -> None:
        for i in range(40):
            codec, suffix = [*CODECS.items(), ("cat", "")][i % 4]
            data = f"{HEADER}a,{i}"
            write_file(
                f"in/{i:02}.csv.{suffix}".rstrip("."),
                run_tool(f"{codec} -c", data) if suffix else data,
            )
        self.assert_outcome("cat in -j 4", HEADER + join_lines(f"a,{i}" for i in range(40)))

    def test_corrupt_input_is_rejected(self) -> None:
        for codec, suffix in CODECS.items():
            file = Path(f"in.txt.{suffix}")
            write_file(file.name, run_tool(f"{codec} -c", ROWS))
            original = file.read_bytes()
            flipped = bytearray(original)
            flipped[len(original) // 2] ^= 1
            for damaged in (
                original[:8],
                original[: len(original) // 2],
                original[:-1],
                bytes(flipped),
            ):
                with self.subTest(codec, length=len(damaged)):
                    file.write_bytes(damaged)
                    self.assert_outcome(f"count {file}", ExpectedError(1, file.name))
                    self.assert_outcome("count", ExpectedError(1), stdin=read_file(file))
                    self.assert_outcome(f"ingest {file} -o @new", ExpectedError(1, file.name))
        self.assertEqual(self.list_datasets(), {})

    def test_error_names_the_decompressed_line(self) -> None:
        compressed = run_tool("gzip", HEADER + ROWS + "a,word\n")
        self.check_inputs(
            "in.csv.gz", (compressed, "sort -k v:n", ExpectedError(1, "in.csv.gz:120002:"))
        )

    def test_file_output(self) -> None:
        for codec, suffix in CODECS.items():
            for data in (ROWS * 4, ""):
                with self.subTest(codec, length=len(data)):
                    for threads in (1, 4):
                        self.run_command(f"cat -j {threads} -o out.{suffix}", data)
                        self.assert_equal(run_tool(f"{codec} -dc out.{suffix}"), data)
                        self.assertLess(Path(f"out.{suffix}").stat().st_size, len(data) + 100)

    def test_directory_output(self) -> None:
        write_file("in.tsv", "k\tv\na\t1\nb\t2\n")
        for codec, suffix in CODECS.items():
            with self.subTest(codec):
                self.run_command(f"split in.tsv -n 3 -o {codec}/ --compress {codec}")
                names = self.list_committed_files(codec)
                self.assertEqual(names, [f"part-0000{i}.tsv.{suffix}" for i in range(3)])
                actual = [run_tool(f"{codec} -dc {codec}/{name}") for name in names]
                self.assertEqual(actual, ["k\tv\n", "k\tv\na\t1\n", "k\tv\nb\t2\n"])
                self.assert_outcome(f"cat {codec}", read_file("in.tsv"))

    def test_output_bytes_are_repeatable(self):
        long_rows = join_lines(f"key1,{'x' * size}" for size in (2**18 - 6, 700_000))
        write_file("in.csv", HEADER + ROWS + long_rows + ROWS)
        small_tasks = {"SHERD_TEST_TASK_BYTES": "300000", "SHERD_TEST_HOLD_BYTES": "200000"}
        settings = (("-j 1", {}), ("-j 4", small_tasks), ("--memory 32M", {}))
        split_by_key = "filter in.csv --match 'key[1-3],' then split -k 1"
        for codec in CODECS:
            for command in ("shuffle in.csv --seed 1", "filter in.csv --match key1"):
                with self.subTest(command, codec=codec):
                    expected = self.run_and_capture(
                        f"cat --format csv --compress {codec}", self.run_and_capture(command)
                    )
                    self.assert_equal(
                        run_tool(f"{codec} -dc", expected), self.run_and_capture(command)
                    )
                    for options, env in settings:
                        self.assert_equal(
                            self.run_and_capture(
                                f"{command} --compress {codec} {options}", env=env
                            ),
                            expected,
                        )
            for command in ("repartition in.csv -n 3", "sort in.csv -n 3", split_by_key):
                with self.subTest(command, codec=codec):
                    outputs = []
                    for options, env in settings:
                        name = self.make_unique_name()
                        self.run_command(
                            f"{command} --compress {codec} {options} -o {name}/", env=env
                        )
                        outputs.append(
                            [
                                read_file(f"{name}/{part}")
                                for part in self.list_committed_files(name)
                            ]
                        )
                        self.assert_equal(outputs[-1], outputs[0])
                    self.assert_equal(
                        [run_tool(f"{codec} -dc", part) for part in outputs[0]],
                        self.read_partitions(command),
                    )

    def test_incompressible_output(self):
        data = Random(1).randbytes(2**20 + 5)
        for codec in CODECS:
            for size in (1, 8, 9, 300, len(data)):
                records = decode(data[:size])
                output = self.run_and_capture(f"cat --record-size 1 --compress {codec}", records)
                self.assert_equal(run_tool(f"{codec} -dc", output), records)

    def test_compressed_blocks(self) -> None:
        name = self.store_dataset(
            "ingest --format csv --compress lz4 --block-size 500K", HEADER + ROWS
        )
        parts = self.get_info(name)["partitions"]
        self.assertEqual(sum(part["bytes"] for part in parts), len(ROWS))
        self.assertLess(sum(part["stored_bytes"] for part in parts), len(ROWS))
        self.assert_outcome(f"cat {name}", HEADER + ROWS)
        rows = split_lines(ROWS)
        for a, b in ((0, 1), (39_000, 81_000), (119_999, 120_000)):
            self.assert_outcome(f"cat {name} --records {a}:{b}", HEADER + "".join(rows[a:b]))
        self.run_command("verify")

    def test_gzip_members_at_every_block_size(self) -> None:
        data = "".join(run_tool("gzip", piece) for piece in ("one\ntw", "", "o\n"))
        self.check_inputs("in.gz", (data, "cat", "one\ntwo\n"), all_block_sizes=True)
        Path("in.gz").write_bytes(Path("in.gz").read_bytes()[:-4])
        self.assert_outcome("cat in.gz", ExpectedError(1, "in.gz"))


if __name__ == "__main__":
    unittest.main()
