#!/usr/bin/env python3
"""Checks core files with gdb, and the documented system calls with systemd-analyze."""

import os
import re
import resource
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path
from typing import Any

PROGRAM = Path("tests/deployment/parked_goroutines").absolute()
GDB_SCRIPT = Path("debug/weft_gdb.py").absolute()
SYSTEM_CALLS = Path("tests/deployment/documented_system_calls.inc")
TIMEOUT_SECONDS = 120
# gdb saves all 64 MiB of each of malloc's arenas.
ENVIRONMENT = {**os.environ, "MALLOC_ARENA_MAX": "1"}
# The stacks of 2,000 goroutines reserve over 2,000 MiB. A core file also has the threads' stacks,
# about 40 MiB, and up to 64 free stacks for each processor.
MAX_CORE_BYTES = 200 << 20
# Follows the frame pointers of each parked goroutine, and counts those that reach WaitForRelease.
COUNT_INTACT_STACKS = """python
def iterate_return_addresses(goroutine):
    if goroutine.is_packed():
        yield from goroutine.walk_packed_stack()
        return
    yield goroutine.read_field("pc") + 1
    frame = goroutine.read_field("fp")
    while frame:
        yield read_integer(frame + WORD_SIZE)
        frame = read_integer(frame)

import functools
is_target = functools.cache(lambda address: symbolize(address).startswith("WaitForRelease"))
intact_count = 0
for goroutine in iterate_goroutines(read_layout()):
    try:
        intact_count += any(map(is_target, iterate_return_addresses(goroutine)))
    except gdb.MemoryError:
        pass
print(f"intact stacks: {intact_count}")
end
"""


def run_command(*command: Any, **options: Any) -> str:
    result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                            timeout=TIMEOUT_SECONDS, **options)
    return str(result.stdout.decode())


class CoreFileTest(unittest.TestCase):
    def setUp(self) -> None:
        directory = tempfile.TemporaryDirectory()
        self.addCleanup(directory.cleanup)
        self.directory = Path(directory.name)

    def start_program(self, goroutine_count: int, action: str) -> int:
        """Returns the process id once the goroutines are parked."""
        process = subprocess.Popen([str(PROGRAM), str(goroutine_count), action], env=ENVIRONMENT,
                                   stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.addCleanup(process.communicate, timeout=TIMEOUT_SECONDS)
        assert process.stdout is not None
        self.assertEqual(process.stdout.readline(), b"parked\n")
        return process.pid

    def crash_program(self, goroutine_count: int, action: str) -> Path:
        _, hard_limit = resource.getrlimit(resource.RLIMIT_CORE)
        resource.setrlimit(resource.RLIMIT_CORE, (hard_limit, hard_limit))
        run_command(PROGRAM, str(goroutine_count), action, cwd=self.directory, env=ENVIRONMENT)
        for core in self.directory.glob("core*"):
            return core
        self.skipTest("the system does not write core files to the working directory")

    def run_plain_gcore(self, pid: int) -> Path:
        output = run_command("gcore", "-o", self.directory / "core", str(pid))
        self.assertIn("Saved corefile", output)
        return self.directory / f"core.{pid}"

    def count_intact_stacks(self, core: Path) -> int:
        commands = self.directory / "commands"
        commands.write_text(f"source {GDB_SCRIPT}\n{COUNT_INTACT_STACKS}")
        output = run_command("gdb", "-nx", "-batch", "-readnever", "-x", commands, PROGRAM, core)
        match = re.search(r"intact stacks: (\d+)", output)
        assert match, output
        print(f"{core.stat().st_size >> 20} MiB, {match[0]}")
        return int(match[1])

    def test_gcore_is_small_and_has_every_stack(self) -> None:
        core = self.run_plain_gcore(self.start_program(2000, "settle"))
        self.assertEqual(self.count_intact_stacks(core), 2000)
        self.assertLess(core.stat().st_size, MAX_CORE_BYTES)

    def test_gcore_has_first_stacks_immediately(self) -> None:
        core = self.run_plain_gcore(self.start_program(20, "wait"))
        self.assertEqual(self.count_intact_stacks(core), 20)

    def test_gcore_command_of_script_has_stacks_of_new_goroutines(self) -> None:
        core = self.directory / "core"
        # gdb stops the program at SIGABRT, before weft's handler runs.
        run_command("gdb", "-nx", "-batch", "-readnever", "-x", GDB_SCRIPT,
                    "-ex", "run 200 abort", "-ex", f"gcore {core}", PROGRAM, env=ENVIRONMENT)
        self.assertEqual(self.count_intact_stacks(core), 200)

    def test_crash_core_is_small_and_has_every_stack(self) -> None:
        core = self.crash_program(2000, "abort")
        self.assertEqual(self.count_intact_stacks(core), 2000)
        self.assertLess(core.stat().st_size, MAX_CORE_BYTES)

    def test_crash_core_has_frames_added_after_long_wait(self) -> None:
        self.assertEqual(self.count_intact_stacks(self.crash_program(200, "deepen")), 200)


def expand_system_call_group(group: str) -> set[str]:
    lines = run_command("systemd-analyze", "syscall-filter", "--no-pager", group).splitlines()
    names = {line.strip() for line in lines[1:] if line.strip() and "#" not in line}
    return names.union(*(expand_system_call_group(name) for name in names if name[0] == "@"))


class SystemdTest(unittest.TestCase):
    @unittest.skipUnless(shutil.which("systemd-analyze"), "systemd is not installed")
    def test_service_filter_allows_documented_system_calls(self) -> None:
        documented = set(re.findall(r"SYS_(\w+),", SYSTEM_CALLS.read_text()))
        allowed = (expand_system_call_group("@system-service")
                   - expand_system_call_group("@resources")
                   - expand_system_call_group("@privileged"))
        self.assertIn("futex", documented)
        self.assertEqual(documented - allowed, set())


if __name__ == "__main__":
    unittest.main(verbosity=2)
