"""The example programs in tools/examples, and the example at the top of sherd.h."""

import random
import re
from collections import Counter
from pathlib import Path

from harness import SHERD, CliTestCase, join_lines, write_file

EXAMPLES = Path(SHERD).parent / "tools" / "examples"


def splitmix64(seed: int, number: int) -> int:
    bits = (seed + (number + 1) * 0x9E3779B97F4A7C15) % 2**64
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        bits = (bits ^ bits >> shift) * factor % 2**64
    return bits ^ bits >> 31


class Examples(CliTestCase):
    def run_example(self, name: str, *arguments: str) -> str:
        result = self.run_command([str(EXAMPLES / name), *arguments])
        self.assertEqual(result.stderr, "")
        return result.stdout

    def test_header_example_runs(self) -> None:
        write_file("in.txt", "b 1\na 2\nb 3\n")
        self.assertEqual(self.run_example("opening", "in.txt"), "a\t1\nb\t2\n")

    def test_word_count(self) -> None:
        rng = random.Random(1)
        words = ["The", "the", "cat's", "SAT,", "on", "a", "mat.", "(and)", "12", "so", "we", "\n"]
        documents = [" ".join(rng.choices(words, k=100_000)) for _ in range(2)]
        write_file("a.txt", documents[0])
        write_file("b.csv", documents[1])
        counts = Counter(re.findall("[a-z]+", " ".join(documents).lower()))
        top = sorted(counts.items(), key=lambda pair: (-pair[1], pair[0]))[:10]
        self.assertEqual(
            self.run_example("word_count", "a.txt", "b.csv"),
            join_lines(f"{w}\t{n}" for w, n in top),
        )

    def test_parallelize(self) -> None:
        self.assertEqual(self.run_example("parallelize"), "partition 0: 1 2\npartition 1: 3 5 6\n")

    def test_deal(self) -> None:
        write_file("in.txt", join_lines(range(100_000)))
        partitions: list[list[int]] = [[] for _ in range(10)]
        for number in range(100_000):
            partitions[splitmix64(7, number) % 10].append(number)
        self.assertEqual(
            self.run_example("deal", "in.txt", "7"),
            join_lines(
                f"partition {i}: {len(partition)} records" for i, partition in enumerate(partitions)
            ),
        )
        self.assertEqual(
            self.run_command("cat @dealt").stdout, "".join(map(join_lines, partitions))
        )

    def test_library_leaves_error_output_to_the_caller(self) -> None:
        result = self.run_command([str(EXAMPLES / "word_count"), "missing"], status=1)
        self.assertEqual(result.stderr, "word_count: missing: No such file or directory\n")
