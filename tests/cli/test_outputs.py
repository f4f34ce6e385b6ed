"""Output kinds: files, directories, FIFOs, devices and standard output."""

import os
import stat
import tty
import unittest
from pathlib import Path

from harness import (
    SPILL_ENV,
    CliTestCase,
    ExpectedError,
    join_lines,
    list_files,
    read_file,
    write_file,
)


class Outputs(CliTestCase):
    def setUp(self) -> None:
        super().setUp()
        write_file("in.txt", "b\na\n")

    def test_preallocated_space_is_released(self) -> None:
        """A file of just over 4 MiB is preallocated to 8 MiB while it is written."""
        write_file("in.txt", "record\n" * 600_000)
        for command in ("cat in.txt -o out.txt", "cat in.txt -o out/", "ingest in.txt -o @out"):
            self.run_command(command)
        large = [path.stat() for path in Path().rglob("*") if path.stat().st_size > 4 << 20]
        self.assertEqual(len(large), 4)
        for status in large:
            self.assertLess(status.st_blocks * 512, status.st_size * 1.25)

    def test_directory_has_one_file_per_partition(self) -> None:
        for extension, header, row in (
            ("txt", "", "a\n"),
            ("csv", "k,v\n", "a,1\n"),
            ("tsv", "k\tv\n", "a\t1\n"),
            ("jsonl", "", "{}\n"),
        ):
            write_file(f"in.{extension}", header + row)
            self.run_command(f"split in.{extension} -n 2 -o {extension}/")
            self.assertEqual(
                {
                    name: read_file(f"{extension}/{name}")
                    for name in self.list_committed_files(extension)
                },
                {f"part-00000.{extension}": header, f"part-00001.{extension}": header + row},
            )

    def test_directory_overwrite_preserves_other_files(self) -> None:
        Path("out").mkdir()
        self.run_command("split in.txt -n 3 -o out/")
        write_file("out/notes.md", "mine")
        before = list_files("out")
        self.assert_outcome("cat in.txt -o out/", ExpectedError(1, "out", "--overwrite"))
        self.assertEqual(list_files("out"), before)
        self.run_command("cat in.txt -o out/ --overwrite")
        self.assertEqual(
            {name: read_file(f"out/{name}") for name in list_files("out")},
            {
                "_SUCCESS": "part-00000.txt\n",
                "notes.md": "mine",
                "part-00000.txt": "b\na\n",
            },
        )

    def test_overwrite_refuses_foreign_data_files(self) -> None:
        self.run_command("cat in.txt -o out/")
        for name in ("part-00009.txt", "data_0.csv", "old/a.jsonl.gz", "k=1/000000_0"):
            write_file(f"out/{name}", "mine")
            before = list_files("out")
            self.assert_outcome("split in.txt -n 2 -o out/ --overwrite", ExpectedError(1, name))
            self.assertEqual(list_files("out"), before)
            Path("out", name).unlink()

    def test_overwrite_refuses_a_part_added_during_the_job(self) -> None:
        self.run_command("cat in.txt -o out/")
        command = "map in.txt -c 'tee out/part-late.txt' -o out/ --overwrite"
        self.assert_outcome(command, ExpectedError(1, "part-late.txt"))
        self.assertEqual(read_file("out/part-00000.txt"), "b\na\n")

    def test_output_inside_an_input_directory_is_never_read(self) -> None:
        for index, output in enumerate(("all.txt", "deep/er/", "link/")):
            write_file(f"in{index}/rows.txt", "b\na\n")
            Path(f"target{index}").mkdir()
            Path(f"in{index}/link").symlink_to(f"../target{index}")
            command = f"sort ./in{index}/ -o in{index}/{output} --overwrite"
            self.run_command(command)
            self.assert_outcome(
                command, ExpectedError(2, f"in{index}/{output}", "inside input directory")
            )
            self.assert_outcome(f"cat in{index}/{output}", "a\nb\n")

    def test_directory_may_replace_itself_or_have_a_hidden_output(self) -> None:
        self.run_command("cat in.txt -o out/")
        for output in ("out/", "out/_sorted/") * 2:
            self.run_command(f"sort out -o {output} --overwrite")
            self.assert_outcome(f"cat {output}", "a\nb\n")

    def test_users_files_are_not_replaced(self) -> None:
        write_file("out/part-00000.txt", "mine")
        self.check_commands(
            ("cat in.txt -o out/ --overwrite", ExpectedError(1, "part-00000.txt")),
            ("sort in.txt --bad-records ./in.txt", ExpectedError(2, "--bad-records")),
            ("sort in.txt --bad-records ./new -o new", ExpectedError(2, "--bad-records")),
        )
        self.assertEqual(
            {name: read_file(name) for name in list_files()},
            {"in.txt": "b\na\n", "out/part-00000.txt": "mine"},
        )

    def test_extension_must_match_the_content(self) -> None:
        self.check_commands(
            ("cat in.txt -o out.parquet", ExpectedError(2, "out.parquet")),
            ("cat in.txt -o out.txt.bz2", ExpectedError(2, "out.txt.bz2")),
            ("cat in.txt -o out.txt --compress gzip", ExpectedError(2, "--compress")),
        )

    def test_file_has_one_header(self) -> None:
        write_file("in.csv", "k,v\na,1\nb,2\nc,3\n")
        self.assert_outcome("repartition in.csv -n 2 -o out.csv", "")
        self.assertEqual(read_file("out.csv"), "k,v\na,1\nc,3\nb,2\n")

    def test_file_replaces_its_input_through_a_link(self) -> None:
        Path("in.txt").chmod(0o640)
        Path("link.txt").symlink_to("in.txt")
        self.run_command("sort in.txt -o link.txt")
        self.assertEqual(read_file("in.txt"), "a\nb\n")
        self.assertEqual(stat.S_IMODE(os.stat("in.txt").st_mode), 0o640)
        self.assertTrue(Path("link.txt").is_symlink())
        self.run_command("filter in.txt --match b -o in.txt")
        self.assertEqual((read_file("in.txt"), list_files()), ("b\n", ["in.txt", "link.txt"]))

    def test_new_file_obeys_the_umask(self) -> None:
        self.run_shell("umask 027; sherd cat in.txt -o new.txt")
        self.assertEqual(stat.S_IMODE(os.stat("new.txt").st_mode), 0o640)

    def test_fifo_is_written_to(self) -> None:
        os.mkfifo("fifo")
        with self.start_process(["cat", "fifo"]) as reader:
            self.run_command("sort in.txt -o fifo")
            self.assertTrue(Path("fifo").is_fifo())
            self.assertEqual(self.wait_for_exit(reader).stdout, "a\nb\n")

    def test_device_is_written_to(self) -> None:
        # Use a private pseudo-terminal: a faulty run as root could replace /dev/null.
        master, slave = os.openpty()
        self.addCleanup(os.close, master)
        self.addCleanup(os.close, slave)
        tty.setraw(slave)
        self.run_command(f"sort in.txt -o {os.ttyname(slave)}")
        os.write(slave, b".")
        actual = b""
        while not actual.endswith(b"."):
            actual += os.read(master, 100)
        self.assertEqual(actual, b"a\nb\n.")

    def test_standard_output_may_be_a_shared_file(self) -> None:
        self.run_shell("{ echo x; sherd sort in.txt; echo y; } > out; sherd cat in.txt >> out")
        self.assertEqual(read_file("out"), "x\na\nb\ny\nb\na\n")

    def test_failure_preserves_the_existing_file(self) -> None:
        write_file("old.txt", "old\n")
        write_file("in.txt", join_lines([*range(200_000), "word"]))
        for output in ("old.txt", "new.txt"):
            self.assert_outcome(
                f"sort in.txt -k 1:n -o {output}", ExpectedError(1, "in.txt:200001:")
            )
            result = self.run_shell(f"ulimit -f 64; sherd cat in.txt -o {output}", status=1)
            self.assert_contains(result.stderr, "sherd: ", output)
        self.assertEqual((read_file("old.txt"), list_files()), ("old\n", ["in.txt", "old.txt"]))

    def test_full_disk_is_reported(self) -> None:
        for command in ("cat", "count", "sort"):
            self.assert_contains(
                self.run_shell(f"sherd {command} in.txt > /dev/full", status=1).stderr, "sherd: "
            )

    def test_closed_pipe_is_quiet(self) -> None:
        write_file("in.txt", join_lines(range(300_000)))
        for command in ("cat", "sort -k 1:n", "map -c cat"):
            result = self.run_shell(f"set +o pipefail; sherd {command} in.txt | head -n 1")
            self.assertEqual((result.stdout, result.stderr), ("0\n", ""))

    def test_quiet_suppresses_the_summary(self) -> None:
        for option in ("-q", "--quiet"):
            result = self.run_command(f"sort in.txt {option} -o @{self.make_unique_name()}")
            self.assertEqual((result.stdout, result.stderr), ("", ""))

    def test_spill_files_are_removed(self) -> None:
        Path("spill").mkdir()
        for option in ("", "--tmp spill"):
            actual = self.run_and_capture(
                f"sort -k 1:nr {option}", join_lines(range(5000)), SPILL_ENV
            )
            self.assert_equal(actual, join_lines(reversed(range(5000))))
            self.assertEqual((sorted(os.listdir()), os.listdir("spill")), (["in.txt", "spill"], []))


if __name__ == "__main__":
    unittest.main()
