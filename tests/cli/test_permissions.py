"""Permissions of replaced outputs, and of the files in a store."""

import os
import shutil
import stat
import subprocess
import unittest
from pathlib import Path

from harness import SHERD, CliTestCase, ExpectedError, join_lines, list_files, run_tool, write_file
from mock_slurm import install_mock_slurm

OTHER_ID = 65534


def get_mode(path):
    return stat.S_IMODE(os.stat(path).st_mode)


def get_acl(path):
    return run_tool(f"getfacl --omit-header --numeric {path}")


class PermissionsCase(CliTestCase):
    def setUp(self):
        super().setUp()
        self.addCleanup(os.umask, os.umask(0o022))
        write_file("public.csv", "k,v\na,1\nb,2\n")
        write_file("private.csv", "k,secret_column\na,3\nb,4\n")
        os.chmod("private.csv", 0o600)

    def set_acl(self, arguments):
        if not shutil.which("setfacl"):
            self.skipTest("setfacl is not installed")
        if subprocess.run(["setfacl", *arguments.split()], check=False).returncode:
            self.skipTest("the file system has no ACLs")

    def require_root(self):
        if os.getuid():
            self.skipTest("changing users and groups needs root")


class ReplacedOutputs(PermissionsCase):
    def test_bad_records_file_keeps_its_acl(self):
        write_file("bad.csv", "")
        self.set_acl("-m u:12345:rw,g::-,o::- bad.csv")
        expected = get_acl("bad.csv")
        self.run_command("sort public.csv -k k:n --bad-records bad.csv")
        self.assertEqual(get_acl("bad.csv"), expected)

    def test_default_acl_does_not_widen_a_replaced_file(self):
        os.chmod("public.csv", 0o640)
        self.set_acl("-d -m u:12345:rw .")
        expected = get_acl("public.csv")
        self.run_command("sort public.csv -k k -o public.csv")
        self.assertEqual(get_acl("public.csv"), expected)

    def test_each_part_keeps_its_acl_and_new_parts_get_the_most_restrictive(self):
        install_mock_slurm(self.env)
        for executor in ("threads", "slurm"):
            with self.subTest(executor):
                self.run_command(f"split public.csv -n 2 -o {executor}/")
                paths = [f"{executor}/part-0000{index}.csv" for index in range(3)]
                self.set_acl(f"-m u:12345:r,g::-,o::- {paths[1]}")
                os.chmod(f"{executor}/_SUCCESS", 0o640)
                expected = [get_acl(paths[index]) for index in (0, 1, 1)]
                self.run_command(
                    f"split public.csv -n 3 -o {executor}/ --overwrite --executor {executor}"
                )
                self.assertEqual(list(map(get_acl, paths)), expected)
                self.assertEqual(get_mode(f"{executor}/_SUCCESS"), 0o640)

    def test_key_directories_keep_their_modes(self):
        self.run_command("split public.csv -k k -o out/")
        os.chmod("out/k=a", 0o700)
        os.chmod("out/k=b", 0o750)
        write_file("public.csv", "k,v\nb,1\nc,2\n")
        self.run_command("split public.csv -k k -o out/ --overwrite")
        modes = {path.name: get_mode(path) for path in Path("out").glob("k=*")}
        self.assertEqual(modes, {"k=b": 0o750, "k=c": 0o700})

    def test_staged_parts_are_private(self):
        self.run_command("cat public.csv -o out/")
        command = "until test -d out/_sherd-staging; do sleep .01; done; stat -c %a out/_sherd-st*"
        self.run_command(f"map -c 'seq 300000; {command} > mode' -o out/ --overwrite", "a\n")
        self.assertEqual(Path("mode").read_text(), "700\n")


class StoredFiles(PermissionsCase):
    def get_dataset_modes(self, name):
        paths = [*self.get_info(name)["files"], f"datasets/{name[1:]}.manifest"]
        return {get_mode(f".sherd/{path}") for path in paths}

    def test_mode_follows_the_most_restrictive_input(self):
        write_file("directory/rows.csv", "k,v\na,1\n")
        os.chmod("directory", 0o700)
        shutil.copy("public.csv", "group.csv")
        os.chmod("group.csv", 0o640)
        self.run_command("ingest private.csv -o @private")
        self.run_command("ingest public.csv -o @public")
        install_mock_slurm(self.env)
        for command, expected in (
            ("sort public.csv -k k", 0o644),
            ("sort @public -k k", 0o644),
            ("cat public.csv group.csv", 0o640),
            ("cat directory", 0o600),
            ("split @private -n 2", 0o600),
            ("repartition @private -n 2 -k k", 0o600),
            ("join public.csv private.csv -k k", 0o600),
            ("sort @public -k k then join @private -k k", 0o600),
        ):
            for executor in ("threads", "slurm"):
                with self.subTest(command, executor=executor):
                    name = self.store_dataset(f"{command} --executor {executor}")
                    self.assertEqual(self.get_dataset_modes(name), {expected})

    def test_standard_input(self):
        self.run_shell(
            "sherd ingest -o @file < private.csv; cat private.csv | sherd ingest -o @pipe"
        )
        self.assertEqual(self.get_dataset_modes("@file"), {0o600})
        self.assertEqual(self.get_dataset_modes("@pipe"), {0o644})

    def test_acl_mask_is_not_taken_for_group_access(self):
        self.set_acl("-m u:12345:r private.csv")
        self.set_acl("-m u:12345:- public.csv")
        for path in ("private.csv", "public.csv"):
            self.assertEqual(self.get_dataset_modes(self.store_dataset(f"ingest {path}")), {0o600})

    def test_group_access_needs_the_same_group(self):
        self.require_root()
        os.chown("public.csv", -1, OTHER_ID)
        os.chmod("public.csv", 0o640)
        self.assertEqual(self.get_dataset_modes(self.store_dataset("ingest public.csv")), {0o600})
        self.run_shell(f"chgrp {OTHER_ID} .sherd .sherd/data; chmod g+s .sherd .sherd/data")
        self.assertEqual(self.get_dataset_modes(self.store_dataset("ingest public.csv")), {0o640})

    def test_resume_restricts_the_files_of_the_first_run(self):
        write_file("rows.txt", join_lines(range(4)))
        command = "cat; ((SHERD_PARTITION < 3)) || test -e ready"
        command_line = f"map rows.txt --block-size 2 -j 1 -c '{command}' -o @result"
        self.run_command(command_line, status=1)
        self.assertEqual(set(map(get_mode, Path(".sherd/unfinished").iterdir())), {0o600})
        resumed_files = {f"data/{name}" for name in list_files(".sherd/data")}
        os.chmod("rows.txt", 0o600)
        write_file("ready", "")
        self.run_command(f"{command_line} --resume")
        self.assertTrue(resumed_files & set(self.get_info("@result")["files"]))
        self.assertEqual(self.get_dataset_modes("@result"), {0o600})

    def test_repair_keeps_modes(self):
        shutil.copy("private.csv", "copy.csv")
        os.chmod("copy.csv", 0o644)
        expected_modes = {"a": 0o644, "b": 0o600, "c": 0o644}
        for name, path in (("a", "copy.csv"), ("b", "private.csv"), ("c", "copy.csv")):
            self.run_command(f"sort {path} -k k -o @{name}")
        os.chmod("private.csv", 0o644)
        self.run_shell("rm .sherd/data/* .sherd/datasets/b.manifest; sherd repair")
        for name, expected in expected_modes.items():
            self.assertEqual(self.get_dataset_modes(f"@{name}"), {expected})

    def test_another_user_sees_nothing_private_and_deletes_nothing(self):
        self.require_root()
        os.umask(0)
        os.chmod(".", 0o777)
        shutil.copy(SHERD, "program")
        user = f"setpriv --reuid {OTHER_ID} --regid {OTHER_ID} --clear-groups"
        self.run_command("ingest public.csv -o @public")
        self.run_command("ingest private.csv -o @private")
        self.assertEqual(self.run_shell(f"{user} grep -rls secret_column . || true").stdout, "")
        listing = self.run_shell(f"{user} ./program ls").stdout
        self.assertEqual(("@public" in listing, "@private" in listing), (True, False))
        self.run_shell(f"{user} ./program verify @public; {user} ./program head @public -o @copy")
        for command in ("cat @private", "info @private", "rm @private", "gc"):
            self.assert_contains(
                self.run_shell(f"{user} ./program {command}", 1).stderr, "private.manifest"
            )
        self.run_shell(f"{user} ./program rm @public")
        self.run_command("gc")
        self.assertEqual(self.list_datasets(), {"copy": 2, "private": 2})
        self.assertEqual(len(list_files(".sherd/data")), 2)
        self.run_command("verify")
        self.assert_outcome("cat @public", ExpectedError(1, "no dataset"))


if __name__ == "__main__":
    unittest.main()
