"""Detection and repair of corruption in each kind of store file."""

import os
import re
import shutil
import unittest
from pathlib import Path
from random import Random

from harness import (
    SPILL_ENV,
    CliTestCase,
    ExpectedError,
    join_lines,
    list_files,
    read_file,
    write_file,
)

ROWS = "k,v\n" + join_lines(f"key{i * 7 % 31},{i}" for i in range(600))


class Repair(CliTestCase):
    def setUp(self) -> None:
        super().setUp()
        write_file("in.csv", ROWS)
        self.run_command("ingest in.csv --block-size 2K -o @a")
        self.run_command("split @a -n 5 -o @b")
        self.run_command("shuffle @b then group -k k -n 3 -o @c")
        self.original = self.read_datasets()

    def read_datasets(self) -> dict[str, list[str]]:
        return {name: self.read_partitions(f"cat @{name}") for name in self.list_datasets()}

    def delete_data_files(self, *names: str) -> None:
        for name in names:
            for file in self.get_info(name)["files"]:
                Path(".sherd", file).unlink(missing_ok=True)

    def test_flipped_bits_in_every_file(self) -> None:
        rng = Random(1)
        shutil.copytree(".sherd", "good")
        for file in list_files("good") * 6:
            shutil.rmtree(".sherd")
            shutil.copytree("good", ".sherd")
            content = bytearray(Path("good", file).read_bytes())
            offset = rng.randrange(len(content))
            content[offset] ^= 1 << rng.randrange(8)
            Path(".sherd", file).write_bytes(content)
            with self.subTest(file, offset=offset):
                if file not in ("data.mdb", "seal"):
                    self.assert_outcome("verify", ExpectedError(3, Path(file).name))
                    self.run_command("repair")
                self.run_command("verify")
                self.assertEqual(self.read_datasets(), self.original)

    def test_lost_catalogue(self) -> None:
        for destroy in (os.unlink, lambda path: os.truncate(path, 0)):
            destroy(".sherd/data.mdb")
            self.run_command("gc")
            self.assertEqual(self.read_datasets(), self.original)

    def test_lost_manifest_keeps_its_data(self) -> None:
        Path(".sherd/datasets/c.manifest").unlink()
        self.run_command("gc")
        self.assert_outcome("verify", ExpectedError(3, "c.manifest"))
        self.run_command("repair")
        self.assertEqual(self.read_datasets(), self.original)

    def test_catalogue_copy_of_a_manifest_is_preserved(self) -> None:
        write_file(".sherd/datasets/b.manifest", "junk")
        Path(".sherd/datasets/c.manifest").unlink()
        self.check_commands(
            ("mv @b @z", ExpectedError(3, "b.manifest")),
            ("mv @c @z", ExpectedError(3, "c.manifest")),
            ("ingest in.csv -o @c", ExpectedError(1, "--overwrite")),
            ("mv @a @c", ExpectedError(1, "--overwrite")),
        )
        self.run_command("repair")
        self.assertEqual(self.read_datasets(), self.original)

    def test_repair_from_manifests_alone(self) -> None:
        for name in ("sherd-store", "data.mdb", "seal"):
            Path(".sherd", name).unlink()
        shutil.rmtree(".sherd/data")
        self.assert_outcome("ingest in.csv -o @z", ExpectedError(3, "sherd-store"))
        self.run_command("repair")
        self.assertEqual(self.read_datasets(), self.original)

    def test_verify_names_only_the_damaged_partition(self) -> None:
        file = Path(".sherd", *self.get_info("@a")["files"])
        file.write_bytes(file.read_bytes().replace(b",300\n", b",301\n"))
        self.assert_outcome("verify @a", ExpectedError(3, "@a, partition 1:"))

    def test_sources_are_repaired_before_dependents(self) -> None:
        self.run_command("cat @c @c -o @both")
        self.run_command("filter @c --match . -o @z")
        self.run_command("mv @c @old")
        original = self.read_datasets()
        self.delete_data_files("@old", "@z")
        self.assert_outcome("repair @both", ExpectedError(3, "damaged too"))
        self.run_command("repair")
        self.run_command("verify")
        self.assertEqual(self.read_datasets(), original)

    def test_nothing_is_deleted_while_a_manifest_is_damaged(self) -> None:
        write_file(".sherd/datasets/c.manifest", "junk")
        Path(".sherd/data.mdb").unlink()
        before = list_files(".sherd/data")
        self.check_commands(
            *((command, ExpectedError(3, "c.manifest")) for command in ("gc", "repair", "cat @c"))
        )
        self.run_command("rm @a @b")
        self.assertEqual(list_files(".sherd/data"), before)
        self.run_command("rm @c")
        self.run_command("gc")
        self.assertEqual(list_files(".sherd/data"), [])

    def test_whole_lineage_is_recomputed_from_another_directory(self) -> None:
        self.run_command("mv @b @z")
        self.original["z"] = self.original.pop("b")
        lineage = self.get_info("@c")["lineage"]
        self.delete_data_files("@a", "@c")
        Path("elsewhere").mkdir()
        self.run_shell(
            f"cd elsewhere; {' '.join(map('='.join, SPILL_ENV.items()))} sherd repair --store ../.sherd"
        )
        self.assertEqual(
            (self.read_datasets(), self.get_info("@c")["lineage"]), (self.original, lineage)
        )
        self.assertEqual(self.get_info("@a")["files"], self.get_info("@z")["files"])

    def test_changed_or_missing_sources_are_rejected(self) -> None:
        self.run_command("ingest -o @piped", "a\n")
        self.delete_data_files("@a", "@piped")
        write_file("in.csv", ROWS.replace("key30", "key31"))
        self.assert_outcome("repair", ExpectedError(3, "@a", "same records", "pipe"))
        self.delete_data_files("@c")
        self.run_command("rm @b")
        self.assert_outcome("repair @c", ExpectedError(3, "@b", "removed"))

    def test_long_command_is_shown_in_full(self) -> None:
        command = "cat #" + "é\t" * 1500 + "end"
        write_file("rows.txt", "a\n")
        self.run_command(f"map rows.txt -c '{command}' -o @long")
        for name in self.get_info("@long")["files"]:
            Path(".sherd", name).unlink()
        message = self.run_command("repair @long", status=3).stderr
        chunks = re.findall(r"(?m)^sherd: @long: (?:map command|continued): (.*)$", message)
        self.assertIn(command.replace("\t", "\\x09"), "".join(chunks))

    def test_map_commands_need_run_commands_option(self) -> None:
        self.run_command("map @a -c 'touch ran; cat' -o @same")
        self.run_command("map @a -c 'cat; date +%N' -o @other")
        expected = self.run_and_capture("cat @same")
        Path("ran").unlink()
        self.delete_data_files("@same", "@other")
        self.assert_outcome("repair", ExpectedError(3, "--run-commands", "touch ran"))
        self.assertFalse(Path("ran").exists())
        self.run_shell(
            "mkdir elsewhere; cd elsewhere; sherd repair --run-commands --store ../.sherd", 3
        )
        self.assertEqual(read_file("ran"), "")
        self.check_commands(("cat @same", expected), ("verify @other", ExpectedError(3, "@other")))

    def test_only_lost_partitions_are_computed(self) -> None:
        write_file("more.csv", ROWS)
        for command in (
            "map @b -c 'echo $SHERD_PARTITION >> log; cat'",
            "filter @b --match 1",
            "sample @b --fraction 0.9",
            "ingest in.csv more.csv in.csv -n 2",
        ):
            with self.subTest(command):
                task = len(ROWS) if "ingest" in command else len(ROWS) // 10
                name = self.store_dataset(command, env={"SHERD_TEST_TASK_BYTES": str(task)})
                expected, files = self.read_partitions(f"cat {name}"), self.get_info(name)["files"]
                write_file("log", "")
                Path(".sherd", files[1]).unlink()
                self.run_command("repair --run-commands")
                self.assertEqual(self.read_partitions(f"cat {name}"), expected)
                self.assertEqual(set(files) - set(self.get_info(name)["files"]), {files[1]})
                self.assertEqual(read_file("log"), "1\n" if "map" in command else "")
                self.run_command("verify")

    def test_damage_in_unneeded_source_partitions_is_ignored(self) -> None:
        env = {"SHERD_TEST_TASK_BYTES": str(len(ROWS) // 10)}
        source = self.store_dataset("filter @b --match .", env=env)
        name = self.store_dataset(f"select {source} -f 1", env=env)
        expected = self.run_and_capture(f"cat {name}")
        Path(".sherd", self.get_info(source)["files"][0]).unlink()
        Path(".sherd", self.get_info(name)["files"][-1]).unlink()
        self.run_command(f"repair {name}")
        self.assert_outcome(f"cat {name}", expected)

    def test_foreign_directory_is_rejected_and_store_header_is_restored(self) -> None:
        write_file("folder/notes.txt", "mine")
        self.check_commands(
            ("ingest in.csv -o @a --store folder", ExpectedError(1, "not a sherd store"))
        )
        self.assertEqual(list_files("folder"), ["notes.txt"])
        Path(".sherd/sherd-store").unlink()
        self.assert_outcome("ls", ExpectedError(3, "sherd-store"))
        self.run_command("repair")
        self.assertEqual(self.read_datasets(), self.original)

    def test_reading_under_a_file_size_limit(self) -> None:
        self.assertEqual(self.run_shell("ulimit -f 0; sherd cat @a").stdout, ROWS)

    def test_read_only_store(self) -> None:
        Path(".sherd/seal").unlink()
        shutil.copy(self.env["SHERD"], "sherd")
        self.run_shell("chmod -R a+rX,a-w .")
        self.addCleanup(self.run_shell, "chmod -R u+w .")
        # Root ignores permission bits, so run as an unprivileged user.
        user = "" if os.getuid() else "setpriv --reuid 65534 --regid 65534 --clear-groups"
        self.assertEqual(
            self.run_shell(f"{user} ./sherd verify; {user} ./sherd cat @a").stdout, ROWS
        )
        self.assertFalse(Path(".sherd/seal").exists())


if __name__ == "__main__":
    unittest.main()
