#!/usr/bin/env python3
"""Runs gdb and perf on a program that has goroutines."""

import re
import resource
import subprocess
import tempfile
import unittest
from pathlib import Path
from typing import Any

PROGRAM = Path("debug/test_scenarios").absolute()
GDB_SCRIPT = Path("debug/weft_gdb.py").absolute()
TIMEOUT_SECONDS = 120
# Goroutine ids are allocated in blocks and are not predictable, so these commands list them first.
PRINT_ALL_BACKTRACES = """python
for line in gdb.execute("info goroutines", to_string=True).splitlines():
    print("=====", line)
    gdb.execute("goroutine " + line[2:].split()[0])
print("=====")
end
"""


def run_command(*command: Any, **options: Any) -> str:
    result = subprocess.run(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        timeout=TIMEOUT_SECONDS,
        **options,
    )
    return str(result.stdout.decode())


class GdbAndPerfTest(unittest.TestCase):
    def setUp(self) -> None:
        directory = tempfile.TemporaryDirectory()
        self.addCleanup(directory.cleanup)
        self.directory = Path(directory.name)

    def run_gdb(self, commands: str, *target: Any) -> str:
        command_file = self.directory / "commands"
        command_file.write_text(f"source {GDB_SCRIPT}\n{commands}")
        return run_command("gdb", "-nx", "-batch", "-x", command_file, *target)

    def check_backtraces(self, output: str, packed: bool) -> None:
        def find_section(heading: str) -> str:
            matches = [text for text in output.split("=====") if heading in text.splitlines()[0]]
            self.assertEqual(len(matches), 1, output)
            return matches[0]

        self.assertRegex(find_section('* 1 "main"'), r"(?s) on thread .*raise.*weft_context_start")
        self.assertIn("SpinUntil", find_section('"spinner"'))
        calls = r"(?s)ReceiveRequest.*ServeRequests.*weft_context_start[^\n]*\n$"
        self.assertRegex(find_section(r'"server \"1\"\n\xff" [chan receive]'), calls)
        self.assertNotIn("raise", find_section('"server'))
        state = "[chan receive, packed]" if packed else "[chan receive]"
        self.assertRegex(find_section(f'"private" {state}'), calls)

    def test_gdb_on_a_live_process(self) -> None:
        commands = f"run trap\n{PRINT_ALL_BACKTRACES}backtrace\ngoroutine 999999\n"
        output = self.run_gdb(commands, PROGRAM)
        self.assertIn("received signal SIGTRAP", output)
        self.check_backtraces(output, "packed stacks: 1" in output)
        final_output = output.split("=====")[-1]
        self.assertIn("raise", final_output)
        self.assertIn("there is no goroutine 999999", final_output)

    def test_gdb_on_a_core_file(self) -> None:
        _, hard_limit = resource.getrlimit(resource.RLIMIT_CORE)
        resource.setrlimit(resource.RLIMIT_CORE, (hard_limit, hard_limit))
        output = run_command(PROGRAM, "trap", cwd=self.directory)
        core = next(self.directory.glob("core*"), None)
        if core is None:  # The system's core_pattern writes core files elsewhere.
            core = self.directory / "core"
            output = self.run_gdb(f"run trap\ngenerate-core-file {core}\n", PROGRAM)
        backtraces = self.run_gdb(PRINT_ALL_BACKTRACES, PROGRAM, core)
        self.check_backtraces(backtraces, "packed stacks: 1" in output)

    def test_perf_unwinds_to_the_entry(self) -> None:
        data = self.directory / "perf.data"
        record = ["perf", "record", "--no-buildid-cache", "-e", "cpu-clock:u", "-g", "-o", data]
        output = run_command(*record, PROGRAM, "switch")
        if re.search("perf_event_paranoid|No permission|not permitted", output):
            self.skipTest(output)
        report = run_command("perf", "script", "-F", "ip,sym", "-i", data)
        samples = [sample for sample in report.strip().split("\n\n") if "YieldUntil" in sample]
        self.assertGreater(len(samples), 20, output)
        complete = [sample for sample in samples if sample.endswith("weft_context_start")]
        # A context switch sets the stack pointer and the frame pointer two instructions apart. A
        # sample between them has an inconsistent frame chain.
        self.assertGreater(len(complete), 0.9 * len(samples), samples[:3])


if __name__ == "__main__":
    unittest.main(verbosity=2)
