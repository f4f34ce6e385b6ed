"""distinct: order, partitions, and long keys that are read again from the input."""

import json
import random
import unittest

from harness import CliTestCase, decode, join_lines, read_file, write_file


def select_first_rows(rows: list[str], keys: list[str]) -> str:
    kept: dict[str, str] = {}
    for row, key in zip(rows, keys, strict=True):
        kept.setdefault(key, row)
    return join_lines(kept.values())


def make_colliding_key(first: bytes, second: bytes) -> str:
    """Returns a key whose XXH3 hash is unchanged if `first` and `second` are swapped.

    XXH3 only sums input words whose low half equals that of its secret, so their order is lost.
    """
    stripes = (b"\xb8\xfe\x6c\x39" + first, b"\x7c\x01\x81\x2c" + second)
    return decode(b"".join(stripe.ljust(64, b"x") for stripe in stripes).ljust(400, b"x"))


class LongKeys(CliTestCase):
    def test_each_key_is_kept_once_for_any_escaping_and_input_kind(self) -> None:
        rng = random.Random(1)
        pool = [f"é\n{i}".ljust(rng.choice([9, 255, 256, 900]), "x") for i in range(400)]
        keys = rng.choices(pool, k=3000)
        rows = [
            json.dumps({"n": n, "k": key}, ensure_ascii=rng.random() < 0.5)
            for n, key in enumerate(keys)
        ]
        write_file("a.jsonl", join_lines(rows[:200]).removesuffix("\n"))
        write_file("b.jsonl", join_lines(rows[200:400]))
        write_file("c.jsonl", join_lines(rows[400:]))
        self.run_command("cat b.jsonl -o b.jsonl.gz")
        for memory_limit in ("100000000", "300000", "2000"):
            for middle in ("b.jsonl", "b.jsonl.gz"):
                command = f"distinct -k k a.jsonl {middle} c.jsonl --block-size 20K -j 3"
                with self.subTest(command, memory_limit=memory_limit):
                    actual = self.run_command(
                        command, env={"SHERD_TEST_HOLD_BYTES": memory_limit}
                    ).stdout
                    self.assert_equal(actual, select_first_rows(rows, keys))

    def test_keys_with_colliding_hashes_stay_distinct(self) -> None:
        a, b = make_colliding_key(b"aaaa", b"cccc"), make_colliding_key(b"cccc", b"aaaa")
        write_file("pair.txt", join_lines([a, b]))
        self.run_command("repartition pair.txt -k 1 -n 5000 -o @pair")
        self.assertEqual(max(self.get_record_counts("@pair")), 2)
        write_file("in.txt", join_lines([a, a, b, b, a, b, a, a, a, b]))
        self.assertEqual(self.run_command("distinct in.txt").stdout, read_file("pair.txt"))


class Distinct(CliTestCase):
    def test_distinct_keeps_order_and_partitions(self) -> None:
        write_file("in.txt", "b 1\na 2\nb 3\na 4\nc 5\nb 1\n")
        for key, expected in (
            ("-k 1", ["b 1\na 2\n", "", "c 5\n"]),
            ("", ["b 1\na 2\n", "b 3\na 4\n", "c 5\n"]),
        ):
            self.assertEqual(
                self.read_partitions(f"distinct in.txt {key} --block-size 8"), expected
            )


if __name__ == "__main__":
    unittest.main()
