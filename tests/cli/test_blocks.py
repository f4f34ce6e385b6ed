"""Record boundaries at every block size, for files, pipes and ingested datasets."""

import unittest
from itertools import accumulate

from harness import CliTestCase, encode, join_lines, write_file


class Header(str):
    """The part of a file that is repeated at the start of each partition."""


class Skipped(str):
    """A part of a file that is not a record."""


class Blocks(CliTestCase):
    def check_every_block_size(
        self, kind: str, pieces: list[str], options: str = "", ending: str = ""
    ) -> None:
        """Checks `pieces` at every block size. `ending` is the last record's missing terminator."""
        data = "".join(pieces)
        write_file("in", data)
        header = "".join(piece for piece in pieces if isinstance(piece, Header))
        *offsets, total = accumulate((len(encode(piece)) for piece in pieces), initial=0)
        records = [
            (offset, piece + (ending if offset == offsets[-1] else ""))
            for offset, piece in zip(offsets, pieces)
            if not isinstance(piece, Header | Skipped)
        ]
        for size in range(1, total + 1):
            common = f"--format {kind} --block-size {size} {options}"
            parts, blocks = [], []
            for start in range(0, total, size):
                block_records = [
                    (offset - start, record)
                    for offset, record in records
                    if 0 <= offset - start < size
                ]
                parts.append(header + "".join(record for _, record in block_records))
                blocks.append(
                    (
                        min(size, total - start),
                        block_records[0][0] if block_records else None,
                        len(block_records),
                    )
                )
            with self.subTest(size=size):
                self.assertEqual(self.read_partitions(f"cat in {common}"), parts)
                self.assert_outcome(
                    f"cat {common}", header + "".join(r for _, r in records), stdin=data
                )
                name = self.store_dataset(f"ingest {'in' if size % 2 else '-'} {common}", data)
                stored = self.get_info(name)["blocks"]
                actual = [
                    (block["bytes"], block["first_record"], block["records"]) for block in stored
                ]
                self.assertEqual(actual, blocks)
                self.assertEqual(self.read_partitions(f"cat {name}"), parts)
                self.assert_outcome(f"cat {name}", data)

    def test_twenty_unequal_lines(self) -> None:
        self.check_every_block_size(
            "lines", [chr(ord("a") + i) * (i * 3 % 5 + 1) + "\n" for i in range(20)]
        )

    def test_blank_lines_and_odd_bytes(self) -> None:
        self.check_every_block_size(
            "lines", ["\n", "\n", "a\0\udcff\n", "x\ry\n", "\n", "分"], ending="\n"
        )

    def test_crlf_lines(self) -> None:
        self.check_every_block_size("lines", ["kk\r\n", "\r\n", "kk\r\n", "k"], ending="\r\n")

    def test_record_end_with_false_starts(self) -> None:
        self.check_every_block_size(
            "lines", ["p<><>!", "<>!", "<<>\n<>!", "q"], "--record-end '<>!'", "<>!"
        )

    def test_record_end_that_overlaps_itself(self) -> None:
        self.check_every_block_size(
            "lines", ["a\nb\n\n", "\n\n", "\nc\n\n"], r"--record-end '\n\n'"
        )

    def test_record_size(self) -> None:
        self.check_every_block_size("lines", ["a\nb", "\0\0\0", "cd\n", "efg"], "--record-size 3")

    def test_tsv(self) -> None:
        pieces = [Header("k\tv\n"), '"a\t1\n', Skipped("\n"), "\t2\n", 'b"\t3']
        self.check_every_block_size("tsv", pieces, ending="\n")

    def test_csv_with_quoted_rows(self) -> None:
        self.check_every_block_size(
            "csv", [Header("id,t\n"), '1,"x\n2,y\n"\n', '3,7"\n', '4,"""\n"""\n', '5,""\n']
        )

    def test_csv_with_crlf(self) -> None:
        pieces = [Header("k,v\r\n"), '"\r\n.",1\r\n', Skipped("\r\n"), Skipped(",\r\n"), '"b",2']
        self.check_every_block_size("csv", pieces, ending="\r\n")

    def test_csv_with_cr(self) -> None:
        self.check_every_block_size("csv", [Header("k,v\r"), '"a\rb",1\r', "c,2"], ending="\r")

    def test_jsonl(self) -> None:
        pieces = ['{"t":"\\n\u2028"}\n', Skipped("\n"), '["\\""]\n', "7"]
        self.check_every_block_size("jsonl", pieces, ending="\n")

    def test_blocks_restart_in_each_file(self) -> None:
        write_file("a.txt", "aa\nbb\nc")
        write_file("b.txt", "")
        write_file("c.txt", "dd\n")
        name = self.store_dataset("ingest a.txt b.txt c.txt --block-size 4")
        self.assertEqual([block["bytes"] for block in self.get_info(name)["blocks"]], [4, 3, 3])
        for source in (name, "a.txt b.txt c.txt --block-size 4"):
            self.assertEqual(self.read_partitions(f"cat {source}"), ["aa\nbb\n", "c\n", "dd\n"])

    def test_empty_file(self) -> None:
        name = self.store_dataset("ingest")
        self.assertEqual((self.get_info(name)["blocks"], self.get_record_counts(name)), ([], [0]))
        self.check_commands((f"cat {name}", ""), (f"count {name}", "0\n"))

    def test_quotes_across_many_batches(self) -> None:
        # Almost every line inside a quoted field would also parse as a valid row.
        for body in ('"' + "9,x\n" * 50 + '"', '"' + '9,""x""\n' * 20 + '"', '7" disk'):
            rows = [f"{i},{body}" for i in range(3_000_000 // (len(body) + 6))]
            write_file("in.csv", "id,t\n" + join_lines(rows))
            for options in ("-j 1", "-j 4", "-j 4 --block-size 100003"):
                self.assert_outcome(
                    f"select in.csv -f id {options}", "id\n" + join_lines(range(len(rows)))
                )

    def test_record_starts_on_a_block_boundary(self) -> None:
        write_file("in.txt", "aaa\nbbb\nccc\n")
        self.assertEqual(
            self.read_partitions("cat in.txt --block-size 4"), ["aaa\n", "bbb\n", "ccc\n"]
        )

    def test_record_longer_than_a_block(self) -> None:
        for ending in ("", "\n"):
            write_file("in.txt", "a\n" + "z" * 50 + ending)
            self.assertEqual(
                self.get_record_counts(self.store_dataset("ingest in.txt --block-size 16")),
                [2, 0, 0, 0],
            )
            self.assert_outcome("cat in.txt --block-size 16", "a\n" + "z" * 50 + "\n")

    def test_multi_byte_terminator_spans_blocks(self) -> None:
        self.check_inputs(
            "in.txt",
            ("kk\r\nkk\r\nkk\n", "reduce --count", "kk\t3\n"),
            ("p<><>!q", "count --record-end '<>!'", "2\n"),
            ("p<><>!q", "sort -k 1:r --record-end '<>!'", "q<>!p<><>!"),
            all_block_sizes=True,
        )


if __name__ == "__main__":
    unittest.main()
