#!/usr/bin/env python3
"""Runs hello, spinner, sieve, parallel_sort and checksum as a user would, at 1, 2 and 8 processors."""

import ctypes
import hashlib
import os
import select
import signal
import subprocess
import tempfile
import unittest
from pathlib import Path
from typing import IO

PROGRAM_DIRECTORY = Path("examples").absolute()
# A fraction of Bazel's timeout for the whole test, so that a hang reports its line.
TIMEOUT_SECONDS = int(os.environ.get("TEST_TIMEOUT", "180")) / 3
EMPTY_DIGEST = b"e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"
ABC_DIGEST = b"ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"
MILLION_AS_DIGEST = b"cdc76e5c9914fb9281a1c7e284d73e67f1809a48a497200e046d39ccc7112cd0"


def drop_file_access_capabilities() -> None:
    """Drops the capabilities with which root ignores file permissions."""
    pr_capbset_drop, dac_override, dac_read_search = 24, 1, 2
    for capability in (dac_override, dac_read_search):
        ctypes.CDLL(None).prctl(pr_capbset_drop, capability, 0, 0, 0)


def start_program(
    program: str, *args: str, procs: int = 2, stdin: IO[bytes] | None = None
) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        [PROGRAM_DIRECTORY / program, *args],
        env={**os.environ, "WEFT_MAXPROCS": str(procs), "LC_ALL": "C"},
        stdin=stdin,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=drop_file_access_capabilities,
    )


class ExampleTest(unittest.TestCase):
    def wait_for_output(self, process: subprocess.Popen[bytes]) -> tuple[bytes, bytes]:
        """Returns standard output and standard error. Raises TimeoutExpired if `process` hangs."""
        self.addCleanup(process.kill)
        return process.communicate(timeout=TIMEOUT_SECONDS)

    def assert_result(
        self, process: subprocess.Popen[bytes], status: int, stdout: bytes, stderr: bytes = b""
    ) -> None:
        """Checks the exit status, all of standard output and a part of standard error."""
        actual_stdout, actual_stderr = self.wait_for_output(process)
        self.assertEqual((process.returncode, actual_stdout), (status, stdout), actual_stderr)
        self.assertIn(stderr, actual_stderr)


class HelloTest(ExampleTest):
    def test_spinner_is_preempted_when_main_wakes(self) -> None:
        process = start_program("spinner")
        stdout, stderr = self.wait_for_output(process)
        self.assertEqual(process.returncode, 0, stderr)
        self.assertRegex(stdout, rb"woke after [\d.]+ ms")

    def test_uses_every_processor(self) -> None:
        for procs in (1, 2, 8):
            line = b"Hello from %d workers: the first 100 squares add up to 338350\n" % procs
            self.assert_result(start_program("hello", procs=procs), 0, line)


class SieveTest(ExampleTest):
    def test_prints_primes(self) -> None:
        primes = [n for n in range(2, 542) if all(n % d for d in range(2, n))]
        for procs in (1, 2, 8):
            self.assert_result(
                start_program("sieve", "--primes=100", f"--procs={procs}"),
                0,
                b"".join(b"%d\n" % prime for prime in primes),
                b"100 primes, 102 goroutines, %d processors" % procs,
            )

    def test_reports_invalid_arguments(self) -> None:
        self.assert_result(start_program("sieve", "--primes=-1"), 2, b"", b"must not be negative")
        self.assert_result(start_program("sieve", "10"), 2, b"", b"give the count as --primes=N")
        self.assert_result(start_program("sieve", "--procs=-1"), 2, b"", b"procs")


class ParallelSortTest(ExampleTest):
    def start_sort(self, text: bytes, procs: int = 2) -> subprocess.Popen[bytes]:
        with tempfile.TemporaryFile() as input_file:
            input_file.write(text)
            input_file.seek(0)
            return start_program("parallel_sort", procs=procs, stdin=input_file)

    def test_sorts_lines(self) -> None:
        distinct = [b"%d\n" % (index * 7919 % 10007) for index in range(10007)]
        for lines in (distinct, sorted(distinct, reverse=True), [b"b\n", b"a\n"] * 3000):
            for procs in (1, 2, 8):
                process = self.start_sort(b"".join(lines), procs)
                self.assert_result(process, 0, b"".join(sorted(lines)))

    def test_accepts_empty_input_and_a_missing_newline(self) -> None:
        self.assert_result(self.start_sort(b""), 0, b"")
        self.assert_result(self.start_sort(b"b\n\na"), 0, b"\na\nb\n")

    def test_reports_an_argument(self) -> None:
        self.assert_result(start_program("parallel_sort", "words.txt"), 2, b"", b"usage")


class ChecksumTest(ExampleTest):
    def setUp(self) -> None:
        directory = tempfile.TemporaryDirectory(dir=os.environ.get("TEST_TMPDIR"))
        self.addCleanup(directory.cleanup)
        self.addCleanup(os.chdir, os.getcwd())
        os.chdir(directory.name)
        Path("t/sub/empty").mkdir(parents=True)

    def create_huge_file(self) -> None:
        """Creates a sparse file that is far too large to hash within TIMEOUT_SECONDS."""
        with open("t/huge", "wb") as file:
            file.truncate(1 << 40)

    def test_known_values(self) -> None:
        Path("t/abc").write_bytes(b"abc")
        Path("t/sub/million").write_bytes(b"a" * 1_000_000)
        Path("t/zero").touch()
        expected = b"%s  t/abc\n%s  t/sub/million\n%s  t/zero\n" % (
            ABC_DIGEST,
            MILLION_AS_DIGEST,
            EMPTY_DIGEST,
        )
        for procs in (1, 2, 8):
            process = start_program("checksum", "t", procs=procs)
            self.assert_result(process, 0, expected, b"3 of 3 files, 1.0 MB")

    def test_many_files_at_any_limit(self) -> None:
        expected = b""
        for i in range(300):
            Path(f"t/{i:03}").write_bytes(b"x" * i)
            expected += f"{hashlib.sha256(b'x' * i).hexdigest()}  t/{i:03}\n".encode()
        for jobs in (1, 64):
            self.assert_result(start_program("checksum", f"--jobs={jobs}", "t"), 0, expected)

    def test_escapes_special_file_names(self) -> None:
        for name in (b" -x %s", b"a\nb\\c\r", b"\xff\xc3\xa9"):
            Path(os.fsdecode(b"t/" + name)).touch()
        digests = (EMPTY_DIGEST,) * 3
        expected = b"%s  t/ -x %%s\n\\%s  t/a\\nb\\\\c\\r\n%s  t/\xff\xc3\xa9\n" % digests
        self.assert_result(start_program("checksum", "t"), 0, expected)

    def test_follows_only_named_links_and_skips_special_files(self) -> None:
        Path("t/abc").write_bytes(b"abc")
        os.mkfifo("t/fifo")
        for link, target in {"loop": ".", "dangling": "nowhere", "link": "abc"}.items():
            Path("t", link).symlink_to(target)
        self.assert_result(start_program("checksum", "t"), 0, ABC_DIGEST + b"  t/abc\n")
        self.assert_result(start_program("checksum", "t/link"), 0, ABC_DIGEST + b"  t/link\n")
        process = start_program("checksum", "t/fifo")
        self.assert_result(process, 1, b"", b"t/fifo: not a regular file")

    def test_first_error_cancels_other_jobs(self) -> None:
        self.create_huge_file()
        Path("t/sub/se\ncret").touch(mode=0)
        process = start_program("checksum", "t")
        self.assert_result(process, 1, b"", b"t/sub/se\\ncret: Permission denied")

    def test_reports_unreadable_directory(self) -> None:
        Path("t/sub/empty").chmod(0)
        process = start_program("checksum", "t")
        self.assert_result(process, 1, b"", b"t/sub/empty: Permission denied")

    def test_reports_write_error(self) -> None:
        # With 1 file the final flush fails; with 300, a write of the full buffer fails first.
        for file_count in (1, 300):
            for i in range(file_count):
                Path(f"t/{i:03}").touch()
            with open("/dev/full", "wb") as full_device:
                result = subprocess.run(
                    [PROGRAM_DIRECTORY / "checksum", "t"],
                    stdout=full_device,
                    stderr=subprocess.PIPE,
                    timeout=TIMEOUT_SECONDS,
                )
            self.assertEqual(result.returncode, 1, result.stderr)
            self.assertIn(b"standard output: No space left on device", result.stderr)

    def test_shows_progress_and_stops_at_ctrl_c(self) -> None:
        self.create_huge_file()
        for procs in (1, 2, 8):
            process = start_program("checksum", "t", procs=procs)
            self.addCleanup(process.kill)
            assert process.stderr is not None
            readable, _, _ = select.select([process.stderr], [], [], TIMEOUT_SECONDS)
            self.assertTrue(readable, "timed out waiting for the first progress line")
            self.assertRegex(process.stderr.readline(), rb"^hashed 0 of [01] files")
            process.send_signal(signal.SIGINT)
            self.assert_result(process, 130, b"", b"checksum: interrupted")

    def test_reports_invalid_arguments(self) -> None:
        self.assert_result(start_program("checksum"), 2, b"", b"usage:")
        self.assert_result(start_program("checksum", "--jobs=-1", "t"), 2, b"", b"--jobs is -1")
        self.assert_result(start_program("checksum", "missing"), 1, b"", b"missing: No such file")


if __name__ == "__main__":
    unittest.main()
