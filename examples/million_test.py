#!/usr/bin/env python3
"""Runs million as a user would, with smaller counts."""

import os
import re
import resource
import subprocess
import unittest

PROGRAM = "examples/million"
# A fraction of Bazel's timeout for the whole test, so that a hang reports its line.
TIMEOUT_SECONDS = int(os.environ.get("TEST_TIMEOUT", "180")) / 3


def measure_bytes_per_goroutine(count: int) -> int:
    output = subprocess.check_output(
        [PROGRAM, f"--goroutines={count}"], text=True, timeout=TIMEOUT_SECONDS
    )
    return int(re.findall(r"memory +(\d+) bytes", output)[0])


class MillionTest(unittest.TestCase):
    def test_memory_grows_linearly(self) -> None:
        small_run_bytes = measure_bytes_per_goroutine(25_000)
        large_run_bytes = measure_bytes_per_goroutine(100_000)
        self.assertGreater(large_run_bytes, resource.getpagesize())
        self.assertAlmostEqual(large_run_bytes / small_run_bytes, 1, delta=0.1)

    def test_reports_running_out_of_address_space(self) -> None:
        result = subprocess.run(
            ["sh", "-c", f"ulimit -v 4000000; exec {PROGRAM}"],
            capture_output=True,
            text=True,
            timeout=TIMEOUT_SECONDS,
        )
        self.assertEqual(result.returncode, 2, result.stderr)
        self.assertRegex(result.stderr, "^weft: fatal error: .*Cannot allocate memory")

    def test_reports_invalid_count(self) -> None:
        result = subprocess.run(
            [PROGRAM, "--goroutines=0"], capture_output=True, text=True, timeout=TIMEOUT_SECONDS
        )
        self.assertEqual(result.returncode, 2)
        self.assertIn("1 or more", result.stderr)


if __name__ == "__main__":
    unittest.main()
