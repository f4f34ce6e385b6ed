"""One store shared by three hosts: a server with the disk, and two clients with FUSE mounts.

Locks are local to each mount, and its attribute and entry caches outlast a test.
"""

import contextlib
import ctypes
import itertools
import json
import os
import re
import shlex
import shutil
import socket
import subprocess
import time
import unittest
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from random import Random

from harness import (
    SHERD,
    TIMEOUT_SECONDS,
    CliTestCase,
    Result,
    join_lines,
    list_files,
    split_lines,
    write_file,
)

FAULT_INJECTING_SHERD = str(Path(SHERD).parent / "tests/faults/sherd")
ROWS = join_lines(f"key{i * 7 % 101}\t{i}" for i in range(3000))
LARGE_INPUT = ROWS * 100  # exceeds the capacity of a pipe
CACHE_OPTIONS = "attr_timeout=600,entry_timeout=600"
UNSHARE = ["unshare", "--uts", "--mount", *(["--map-root-user"] if os.getuid() else [])]
STORE = Path("server/store")
IN_OPEN = 0x20


@dataclass(frozen=True)
class Host:
    name: str  # also the directory in which this host accesses the disk
    prelude: str = ""

    def build_command(self, command: str, program: str = SHERD) -> list[str]:
        script = (
            f"set -e; echo {self.name} >/proc/sys/kernel/hostname; {self.prelude}\n"
            f'export XDG_CACHE_HOME="${{XDG_CACHE_HOME-$PWD/cache-{self.name}}}"; exec "$@"'
        )
        words = [program, *shlex.split(command), "--store", f"{self.name}/store"]
        return [*UNSHARE, "sh", "-c", script, "sh", *words]


SERVER, ASH, ELM = HOSTS = Host("server"), Host("ash"), Host("elm")
HOST_PAIRS = [(ASH, ELM), (ASH, SERVER), (SERVER, ASH)]


@contextlib.contextmanager
def watch_opened_files(*directories: Path) -> Iterator[set[str]]:
    """Collects, with inotify, the names opened in `directories` while the context is active."""
    libc = ctypes.CDLL(None)
    names: set[str] = set()
    with open(libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC), "rb") as events:
        for directory in directories:
            assert libc.inotify_add_watch(events.fileno(), bytes(directory), IN_OPEN) >= 0
        yield names
        data = events.read() or b""
    while data:
        end = 16 + ctypes.c_uint32.from_buffer_copy(data, 12).value
        names.add(data[16:end].rstrip(b"\0").decode())
        data = data[end:]


class SharedStore(CliTestCase):
    def setUp(self) -> None:
        super().setUp()
        if not shutil.which("bindfs"):
            self.skipTest("bindfs is not installed")
        if subprocess.run([*UNSHARE, "true"], check=False).returncode:
            self.skipTest("this user cannot create the namespaces that simulate hosts")
        self.env.pop("XDG_CACHE_HOME", None)
        write_file("in.tsv", ROWS)
        Path("server").mkdir()
        self.mount("ash")
        self.mount("elm")

    def mount(self, name: str, *options: str) -> None:
        for directory in (name, f"cache-{name}"):
            Path(directory).mkdir()
        argv = ["bindfs", "-f", "--no-allow-other", "-o", CACHE_OPTIONS, *options, "server", name]
        daemon = self.enterContext(subprocess.Popen(argv, stderr=subprocess.PIPE, text=True))
        self.addCleanup(daemon.terminate)  # bindfs unmounts on SIGTERM
        while not os.path.ismount(name):
            if daemon.poll() is not None:
                self.skipTest(f"cannot mount: {daemon.communicate()[1].strip()}")
            time.sleep(0.005)

    def run_on(self, host: Host, command: str, stdin: str = "", status: int = 0) -> Result:
        return self.run_command(host.build_command(command), stdin, status)

    def create_store(self) -> Path:
        self.run_on(SERVER, "ingest in.tsv -o @a")
        return STORE

    def get_dataset_counts(self, host: Host) -> dict[str, int]:
        return {
            row["name"]: row["records"] for row in json.loads(self.run_on(host, "ls --json").stdout)
        }

    def list_store_files(self, directory: str) -> list[str]:
        """Lists a store subdirectory, excluding FUSE's placeholders for open deleted files."""
        return [
            name
            for name in list_files(f"{STORE}/{directory}")
            if not name.startswith(".fuse_hidden")
        ]

    @contextlib.contextmanager
    def start_ingest(self, host: Host, name: str) -> Iterator[subprocess.Popen[bytes]]:
        """Starts an ingest, and yields once it has written data and is waiting for input."""
        before = self.list_store_files("data")
        with self.start_process(host.build_command(f"ingest --block-size 64K -o {name}")) as child:
            assert child.stdin
            child.stdin.write(LARGE_INPUT.encode())
            deadline = time.monotonic() + TIMEOUT_SECONDS
            while self.list_store_files("data") == before:
                self.assertLess(time.monotonic(), deadline)
                time.sleep(0.005)
            yield child

    @contextlib.contextmanager
    def pause_before_call(
        self, host: Host, command_line: str, call: str
    ) -> Iterator[subprocess.Popen[bytes]]:
        """Pauses a command before its first file call named `call`, until context exit."""
        parent_socket, child_socket = socket.socketpair()
        env = self.env | {"SHERD_STEP_FD": str(child_socket.fileno())}
        command = host.build_command(f"{command_line} -j 1 -q", FAULT_INJECTING_SHERD)
        with subprocess.Popen(command, env=env, pass_fds=[child_socket.fileno()]) as child:
            child_socket.close()
            with parent_socket, parent_socket.makefile() as calls:
                while next(calls).split()[0] != call:
                    parent_socket.send(b".")
                yield child
                while child.poll() is None and parent_socket.send(b".") and calls.readline():
                    pass

    def age_lock_files(self) -> None:
        for lock_file in (STORE / "locks").iterdir():
            os.utime(lock_file, (0, time.time() - 100))

    def test_lmdb_is_not_opened_on_the_mount(self) -> None:
        with watch_opened_files(self.create_store()) as names:
            self.run_on(SERVER, "ls")
        self.assertIn("data.mdb", names)
        with watch_opened_files(STORE) as names:
            for command in ("sort @a -k 2:n -o @b", "mv @b @c", "rm @a", "gc", "verify", "repair"):
                self.run_on(ASH, command)
            self.assert_equal(self.run_on(ELM, "cat @c").stdout, ROWS)
        self.assertEqual(("seal" in names, "data.mdb" in names), (True, False))
        (cache_directory,) = Path("cache-ash").iterdir()
        self.assertEqual(cache_directory.stat().st_mode & 0o777, 0o700)
        self.assertEqual(len(list(cache_directory.glob("*/data.mdb"))), 1)

    def test_cache_is_used_while_current_and_valid(self) -> None:
        def reads_manifests() -> bool:
            with watch_opened_files(STORE / "datasets") as names:
                self.assertEqual(self.get_dataset_counts(ASH)["a"], 3000)
            return "a.manifest" in names

        self.create_store()
        self.assertEqual([reads_manifests(), reads_manifests()], [True, False])
        self.run_on(ASH, "head @a -o @b")
        for host in (SERVER, ELM):
            self.run_on(host, "ls")
        self.assertFalse(reads_manifests())
        self.run_on(ELM, "rm @b")
        self.assertEqual([reads_manifests(), reads_manifests()], [True, False])
        os.truncate(next(Path("cache-ash").rglob("data.mdb")), 5000)
        self.assertEqual([reads_manifests(), reads_manifests()], [True, False])

    def test_cache_must_be_local_and_private(self) -> None:
        self.create_store()
        cache_directory = "sherd-0"  # each host's user is root
        Path("open", cache_directory).mkdir(parents=True)
        Path("open", cache_directory).chmod(0o777)
        Path("linked").mkdir()
        Path("linked", cache_directory).symlink_to(Path("cache-elm").absolute())
        Path("cache-elm").chmod(0o700)
        for base in ("ash", "open", "linked"):
            with self.subTest(base):
                self.env["XDG_CACHE_HOME"] = str(Path(base).absolute())
                self.assertEqual(self.get_dataset_counts(ASH), {"a": 3000})
                found = {path.parts[0] for path in Path().rglob("data.mdb")}
                self.assertEqual(
                    found, {cache_directory, "server", "ash", "elm"}
                )  # the fallback cache is in $TMPDIR
                self.assertEqual(list(Path("server").rglob("data.mdb")), [STORE / "data.mdb"])

    def test_each_host_sees_the_others_changes(self) -> None:
        rng = Random(1)
        model: dict[str, int] = {}
        for step in range(40):
            host, name = rng.choice(HOSTS), rng.choice("abc")
            other = rng.choice([each for each in "abc" if each != name])
            action = rng.choice(["put", "mv", "rm"]) if name in model else "put"
            if action == "put":
                self.run_on(
                    host, f"head in.tsv -n {step} -o @{name}" + " --overwrite" * (name in model)
                )
                model[name] = step
            elif action == "mv":
                self.run_on(host, f"mv @{name} @{other}" + " --overwrite" * (other in model))
                model[other] = model.pop(name)
            else:
                self.run_on(host, f"rm @{name}")
                del model[name]
            self.assertEqual(self.get_dataset_counts(rng.choice(HOSTS)), model, f"step {step}")
        for host, (name, count) in itertools.product(HOSTS, model.items()):
            self.assert_equal(
                self.run_on(host, f"cat @{name}").stdout, "".join(split_lines(ROWS)[:count])
            )
        self.assertEqual(self.list_store_files("locks") + self.list_store_files("leases"), [])

    def test_data_being_read_outlives_another_hosts_changes(self) -> None:
        for reader, other in HOST_PAIRS:
            with self.subTest(reader=reader.name, other=other.name):
                for name in "ab":
                    self.run_on(
                        other, f"ingest --block-size 1M -o @{name} --overwrite", LARGE_INPUT
                    )
                with self.start_process(reader.build_command("cat @a @b -j 1")) as child:
                    assert child.stdout
                    first = child.stdout.read(1).decode()
                    for command in ("rm @a", "head in.tsv -o @b --overwrite", "gc"):
                        self.run_on(other, command)
                    self.assertEqual(len(self.list_store_files("data")), 3)
                    self.assert_equal(first + self.wait_for_exit(child).stdout, LARGE_INPUT * 2)
                self.run_on(other, "gc")
                self.assertEqual(len(self.list_store_files("data")), 1)

    def test_pins_are_read_past_a_cached_size(self) -> None:
        self.create_store()
        self.run_on(SERVER, "head @a -o @b")
        with self.pause_before_call(ASH, "cat @a @b -o out.tsv", "fsync"):
            (lease,) = Path("elm/store/leases").iterdir()
            self.assertEqual(lease.stat().st_size, 13)
            saved = STORE / "leases" / lease.name
            os.link(saved, "lease")
        # Restore the lease, which pins both datasets, as if the job were still running.
        os.link("lease", saved)
        self.run_on(ELM, "rm @a @b")
        self.assertEqual(len(self.list_store_files("data")), 2)

    def test_gc_preserves_another_hosts_ingest(self) -> None:
        for number, (writer, other) in enumerate(HOST_PAIRS):
            with self.subTest(writer=writer.name, other=other.name):
                with self.start_ingest(writer, f"@n{number}") as child:
                    self.run_on(other, "gc")
                    self.wait_for_exit(child, ROWS)
                self.assert_equal(self.run_on(other, f"cat @n{number}").stdout, LARGE_INPUT + ROWS)

    def test_killed_job_is_collected_only_by_its_own_host(self) -> None:
        with self.start_ingest(ASH, "@a"):
            self.run_on(ASH, "gc")
        (lease,) = self.list_store_files("leases")
        self.assert_contains(lease, "@ash-")
        for host in (ELM, SERVER):
            self.run_on(host, "gc")
            self.assertTrue(self.list_store_files("data"))
        self.run_on(ASH, "gc")
        self.assertEqual(
            self.list_store_files("data")
            + self.list_store_files("leases")
            + self.list_store_files("unfinished"),
            [],
        )

    def test_job_that_lost_its_lease_does_not_commit(self) -> None:
        with self.start_ingest(ASH, "@a") as child:
            (STORE / "leases" / self.list_store_files("leases")[0]).unlink()
            self.assert_contains(
                self.wait_for_exit(child, status=1).stderr, "removed while the command ran"
            )
        self.assertEqual(self.get_dataset_counts(ELM), {})

    def test_write_lock_excludes_other_hosts(self) -> None:
        self.create_store()
        for number, (holder, other) in enumerate(HOST_PAIRS):
            with self.subTest(holder=holder.name, other=other.name):
                self.run_on(holder, f"split @a -n 2 -o @n{number}")
                with self.pause_before_call(holder, f"mv @n{number} @m{number}", "rename") as child:
                    self.age_lock_files()
                    for command in ("gc", "rm @a", "cat @a"):
                        self.assert_contains(
                            self.run_on(other, command, status=1).stderr, "locks/write-"
                        )
                self.assertEqual(child.returncode, 0)
                self.assertEqual(self.get_dataset_counts(other)[f"m{number}"], 3000)

    def test_reader_blocks_writers_until_it_has_pinned(self) -> None:
        self.create_store()
        for host in (ASH, ELM):
            self.run_on(host, "ls")
        with self.pause_before_call(ASH, "cat @a -o out.tsv", "write") as child:
            self.age_lock_files()
            self.assert_equal(self.run_on(ELM, "cat @a").stdout, ROWS)
            self.assert_contains(
                self.run_on(ELM, "rm @a", status=1).stderr, re.compile("locks/read-.*@ash-")
            )
        self.assertEqual(child.returncode, 0)

    def test_stale_lock_is_removed_by_its_own_host(self) -> None:
        self.create_store()
        with self.pause_before_call(ASH, "mv @a @b", "rename") as child:
            child.kill()
            child.wait()
        self.age_lock_files()
        self.assert_contains(self.run_on(ELM, "gc", status=1).stderr, "@ash-", "sherd gc")
        self.run_on(ASH, "gc")
        self.assertEqual(self.get_dataset_counts(ELM), {"a": 3000})

    def test_concurrent_creators_share_one_store_and_one_commits(self) -> None:
        with contextlib.ExitStack() as stack:
            children = [
                stack.enter_context(
                    self.start_process(host.build_command(f"head in.tsv -n {n} -o @a"))
                )
                for n, host in enumerate(HOSTS * 3)
            ]
            messages = [
                child.communicate(timeout=TIMEOUT_SECONDS)[1].decode() for child in children
            ]
        (winner,) = (n for n, child in enumerate(children) if child.returncode == 0)
        del messages[winner]
        for message in messages:
            self.assert_contains(message, "@a exists")
        for host in HOSTS:
            self.assert_equal(
                self.run_on(host, "cat @a").stdout, "".join(split_lines(ROWS)[:winner])
            )

    def test_stale_cached_store_header_draft_is_tolerated(self) -> None:
        STORE.mkdir()
        write_file(f"{STORE}/sherd-store.new", "")
        with self.pause_before_call(ASH, "head in.tsv -n 2 -o @b", "mkdir") as late:
            os.stat("ash/store/sherd-store.new")
            self.create_store()
        self.assertEqual(late.returncode, 0)
        self.assertEqual(self.get_dataset_counts(ELM), {"a": 3000, "b": 2})

    def test_mount_options_determine_server_lock_support(self) -> None:
        """Replaces /proc/PID/mountinfo so that the FUSE mount appears to be of another type."""
        self.create_store()
        device = os.stat("ash").st_dev
        host = Host("ash", "mount --bind table /proc/$$/mountinfo")
        for mount, has_server_locks in (
            ("nfs4 s:/x rw,vers=4.2,hard,local_lock=none,addr=x", True),
            ("nfs s:/x rw,vers=3,local_lock=flock", True),
            ("nfs s:/x rw,vers=3,nolock,local_lock=all", False),
            ("nfs4 s:/x rw,local_lock=posix", False),
            ("lustre s@tcp:/x rw,flock,lazystatfs", True),
            ("lustre s@tcp:/x rw,localflock", False),
            ("lustre flock rw,noflock", False),
            ("fuse.sshfs s:/x rw,flock,local_lock=none", False),
        ):
            number = f"{os.major(device)}:{os.minor(device)}"
            decoy = f"8 1 {number}0 / /other rw - lustre s rw,flock\n"
            write_file("table", f"{decoy}9 1 {number} / /a\\040-\\040b rw shared:1 - {mount}\n")
            with self.subTest(mount):
                leases = self.run_command(
                    host.build_command(f"map @a -c 'ls {STORE}/leases'")
                ).stdout
                self.assertRegex(
                    leases, r"^[0-9a-f]{16}\n$" if has_server_locks else r"^[0-9a-f]{16}@ash-"
                )

    def test_mount_that_grants_every_lock_is_rejected(self) -> None:
        """bindfs forwards all locks under one owner, so they never conflict."""
        self.create_store()
        self.mount("oak", "--multithreaded", "--enable-lock-forwarding")
        self.assert_contains(
            self.run_on(Host("oak"), "rm @a", status=1).stderr, "grants one lock twice"
        )

    def test_read_only_mount(self) -> None:
        self.create_store()
        self.mount("oak", "-r")
        self.assert_equal(self.run_on(Host("oak"), "cat @a").stdout, ROWS)
        self.run_on(ASH, "head in.tsv -n 1 -o @a --overwrite")
        self.assertEqual(self.get_dataset_counts(Host("oak")), {"a": 1})

    def test_disk_too_full_for_a_lock_file_allows_cat_and_rm(self) -> None:
        self.create_store()
        fill = (
            f"mount -t tmpfs -o nr_inodes=30 none full; cp -r {STORE} full;"
            "for n in $(seq 30); do touch full/$n 2>/dev/null || :; done; test ! -e full/30"
        )
        Path("full").mkdir()
        script = f"{fill}; export SHERD_STORE=full/store; $SHERD cat @a; $SHERD rm @a"
        result = self.run_command([*UNSHARE, "sh", "-ec", f"{script}; ls full/store/data"])
        self.assert_equal(result.stdout, ROWS)

    def test_lost_manifest_keeps_its_data_until_repair(self) -> None:
        self.create_store()
        for owner, other in HOST_PAIRS:
            with self.subTest(owner=owner.name, other=other.name):
                self.run_on(owner, f"head in.tsv -n 5 -o @lost-{owner.name}-{other.name}")
                (STORE / f"datasets/lost-{owner.name}-{other.name}.manifest").unlink()
                self.assert_equal(self.run_on(other, "cat @a").stdout, ROWS)
                for command in ("gc", "rm @a"):
                    self.assert_contains(
                        self.run_on(other, command, status=3).stderr, "sherd repair"
                    )
                self.run_on(owner, "repair")
                self.run_on(other, "gc")
                self.assertEqual(
                    self.run_on(other, f"count @lost-{owner.name}-{other.name}").stdout, "5\n"
                )
                self.run_on(other, "verify")

    def test_nfs_silly_renamed_files_are_preserved(self) -> None:
        self.create_store()
        directories = ("data", "datasets", "leases", "locks", "unfinished")
        hidden = [STORE / directory / ".nfs00000000000a1b2c00000001" for directory in directories]
        for path in (*hidden, STORE / "unfinished/0123456789abcdef"):
            path.touch()
        self.run_on(ASH, "mv @a @.nfs1")
        self.run_on(ASH, "gc")
        self.assertEqual(self.get_dataset_counts(ELM), {".nfs1": 3000})
        self.assertEqual([path for path in hidden if not path.exists()], [])
        self.assertEqual(self.list_store_files("unfinished"), [hidden[0].name])

    def test_outputs_and_spills_work_without_o_tmpfile(self) -> None:
        spill = {"SHERD_TEST_HOLD_BYTES": "20000"}
        for output in ("sorted.tsv", "parts/"):
            self.run_command(f"sort in.tsv -k 2:n --tmp ash -o ash/{output}", env=spill)
        self.assert_outcome("cat elm/sorted.tsv elm/parts/", ROWS * 2)
        self.assertEqual(
            len([name for name in list_files("server") if ".fuse_hidden" not in name]), 3
        )


if __name__ == "__main__":
    unittest.main()
