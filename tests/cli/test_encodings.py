"""Byte order marks and character encodings."""

import unittest

from harness import CliTestCase, ExpectedError, decode, join_lines, write_file


class Encodings(CliTestCase):
    def test_byte_order_mark_is_not_part_of_a_key(self) -> None:
        self.check_inputs(
            "in.txt", ("\ufeffa\na\n", "reduce --count", "a\t2\n"), all_block_sizes=True
        )
        self.check_inputs(
            "in.tsv", ("\ufeffk\tv\na\t1\n", "select -f k", "k\na\n"), all_block_sizes=True
        )
        self.check_inputs(
            "in.jsonl", ('\ufeff{"k":1}\n', "select -f k", '{"k":1}\n'), all_block_sizes=True
        )

    def test_ingest_preserves_byte_order_mark_and_title(self) -> None:
        data = "\ufeffTitle\r\nk,v\r\na,1\r\n,\r\nb,2"
        name = self.store_dataset("ingest --format csv", data)
        self.check_commands((f"cat {name}", data), (f"select {name} -f k", "k\na\nb\n"))

    def test_utf16_is_rejected_without_encoding_option(self) -> None:
        for codec in ("utf-16-le", "utf-16-be"):
            data = decode("\ufeffk,v\né,1\n".encode(codec))
            self.check_inputs("in.csv", (data, "count", ExpectedError(1, "in.csv", "UTF-16")))

    def test_encoding_option_converts_to_utf8(self) -> None:
        data = "k,v\n" + join_lines(f"é€{i},{i}" for i in range(30_000))
        for name, codec in (("UTF-16", "utf-16"), ("UTF-16BE", "utf-16-be"), ("CP1252", "cp1252")):
            self.check_inputs(
                "in.csv", (decode(data.encode(codec)), f"select --encoding {name}", data)
            )

    def test_invalid_utf8_passes_through(self) -> None:
        self.check_inputs("in.csv", ("k,v\n\udce9,1\nz,2\n", "sort -k k", "k,v\nz,2\n\udce9,1\n"))

    def test_byte_order_mark_is_skipped_in_each_input(self) -> None:
        data = '\ufeff"id",v\n1,x\n'
        write_file("b.csv", data)
        self.check_inputs(
            "a.csv", (data, "reduce b.csv -k id --count", "id,count\n1,2\n"), all_block_sizes=True
        )


if __name__ == "__main__":
    unittest.main()
