#!/usr/bin/env python3
"""Reads each kind of profile with `go tool pprof`, or with the pprof whose path is in WEFT_PPROF."""

import os
import re
import subprocess
import tempfile
import unittest
from pathlib import Path

PROGRAM = Path("debug/profile_scenarios").absolute()
PPROF = [os.environ["WEFT_PPROF"]] if "WEFT_PPROF" in os.environ else ["go", "tool", "pprof"]
TIMEOUT_SECONDS = 120
SPECIAL_LABEL = '"<b>\n日本'.encode() + b"\xff"
ESCAPED_LABEL = '"<b>\\n日本\\xff'


class PprofTest(unittest.TestCase):
    def setUp(self) -> None:
        directory = tempfile.TemporaryDirectory()
        self.addCleanup(directory.cleanup)
        self.directory = Path(directory.name)
        self.profile = self.directory / "profile"

    def record(self, scenario: str, *arguments: bytes, **variables: str) -> None:
        """Runs the program through a link that it then removes, so that pprof cannot read it."""
        link = self.directory / "program"
        link.symlink_to(PROGRAM)
        command: list[Path | str | bytes] = [link, scenario, self.profile, *arguments]
        subprocess.run(command, env=os.environ | variables, check=True, timeout=TIMEOUT_SECONDS)
        link.unlink()

    def run_pprof(self, *options: str) -> str:
        command = [*PPROF, *options, str(self.profile)]
        result = subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT_SECONDS)
        self.assertEqual((result.returncode, result.stderr), (0, ""))
        return result.stdout

    def get_top(self, *options: str) -> dict[str, float]:
        """Returns each function's own value, largest first, as a count or in milliseconds."""
        table = self.run_pprof("-top", "-unit=ms", "-nodefraction=0", *options).partition("cum%\n")[2]
        rows = [line.split(maxsplit=5) for line in table.splitlines()]
        return {row[5]: float(row[0].removesuffix("ms")) for row in rows}

    def get_label_totals(self, key: str, *options: str) -> dict[str, float]:
        output = self.run_pprof("-tags", "-unit=ms", f"-tagshow=^{key}$", *options)
        rows = re.findall(r"^ +([\d.]+)(?:ms)? +\( *[\d.]+%\): (.*)$", output, re.MULTILINE)
        return {value: float(total) for total, value in rows}

    def test_cpu_profile_splits_time_by_label(self) -> None:
        self.record("labels", SPECIAL_LABEL, WEFT_CPU_PROFILE=str(self.profile))
        self.assertEqual(next(iter(self.get_top())), "ComputeFor")
        totals = self.get_label_totals("request")
        self.assertEqual(set(totals), {"heavy", ESCAPED_LABEL})
        self.assertAlmostEqual(totals["heavy"] / totals[ESCAPED_LABEL], 9, delta=0.9)
        self.assertAlmostEqual(sum(totals.values()), 3000, delta=150)

    def test_cpu_profile_covers_plain_threads_and_exceptions(self) -> None:
        self.record("threads", WEFT_CPU_PROFILE=str(self.profile))
        totals = self.get_label_totals("request")
        # A new plain thread is found at the scavenger's next round.
        self.assertGreater(totals["thread"], 400)
        # Samples that interrupt the unwinder may lack the thrower's frame, but none is lost.
        self.assertAlmostEqual(totals["exceptions"], 500, delta=50)
        self.assertIn("ThrowRepeatedly", self.get_top())

    def test_mutex_profile_charges_the_holder(self) -> None:
        self.record("mutex")
        top = self.get_top()
        self.assertEqual(list(top)[:2], ["HoldLockLong", "HoldWriteLock"])
        self.assertGreater(top["HoldLockLong"], 20 * 100)
        self.assertGreater(top["HoldWriteLock"], 5 * 100)
        self.assertEqual(next(iter(self.get_label_totals("role"))), "holder")

    def test_block_profile_charges_the_waiter(self) -> None:
        self.record("block")
        top = self.get_top()
        self.assertEqual(list(top)[:2], ["HoldLockBriefly", "HoldReadLock"])
        self.assertNotIn("HoldLockLong", top)
        reasons = self.get_label_totals("wait_reason", "-tagfocus=role=waiter")
        self.assertEqual(list(reasons)[:2], ["sync.Mutex.Lock", "sync.RWMutex.RLock"])

    def test_wall_clock_profile_splits_each_label_by_state(self) -> None:
        self.record("wallclock")
        expected_states = {
            "compute": "running",
            "delayed": "runnable",
            "idle": "waiting",
            "kernel": "syscall",
        }
        for request, state in expected_states.items():
            totals = self.get_label_totals("goroutine_state", f"-tagfocus=request={request}")
            self.assertGreaterEqual(totals[state], 290, request)
            self.assertGreater(totals[state], 0.8 * sum(totals.values()), request)
        self.assertIn("BlockInKernel", self.get_top("-tagfocus=goroutine_state=syscall"))
        self.assertGreaterEqual(self.get_top()["WaitForWork"], 600)

    def test_goroutine_profile_counts_by_call_site(self) -> None:
        self.record("goroutine")
        top = list(self.get_top().items())
        self.assertEqual(top[:2], [("WaitForWork", 30), ("SendUnreadResult", 10)])

    def test_leak_profile_has_only_the_leak(self) -> None:
        self.record("leak")
        top = {name: count for name, count in self.get_top().items() if count != 0}
        self.assertEqual(list(top), ["SendUnreadResult"])
        # A stale pointer may hide a leak.
        self.assertIn(top["SendUnreadResult"], range(8, 11))
        self.assertEqual(list(self.get_label_totals("request")), ["timed out"])


if __name__ == "__main__":
    unittest.main(verbosity=2)
