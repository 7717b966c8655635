#!/usr/bin/env python3
"""Tests bench/experiment with a fake Bazel, whose programs succeed, crash or hang."""

import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path
from xml.etree import ElementTree

# A fraction of Bazel's timeout for the whole test, so that a hang reports its line.
TIMEOUT_SECONDS = int(os.environ.get("TEST_TIMEOUT", "180")) / 3
FAKE_BAZEL = """#!/bin/sh
directory=$(dirname "$0")
program=$directory/program
case "$1 $*" in
  info*) echo "$directory"; exit ;;
  cquery*) echo program; exit ;;
  *//:broken*) exit 1 ;;
  *queue_policy=@weft//scheduler/policy:use_global_queue*) body='echo "x 30 ns"' ;;
  *use_mapped*) body='echo "no stack" >&2; kill -SEGV $$' ;;
  *use_cooperative*) body='exec sleep 30' ;;
  *) body='echo "x 10 ns"' ;;
esac
printf '#!/bin/sh\\n[ "$1" = --list ] && echo "spawn a<b" && exit\\n%s\\n' "$body" >"$program"
chmod +x "$program"
"""


class ExperimentTest(unittest.TestCase):
    def setUp(self) -> None:
        self.directory = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (self.directory / "bazel").write_text(FAKE_BAZEL)
        (self.directory / "bazel").chmod(0o755)

    def run_experiment(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        command = ["bench/experiment", f"--bazel={self.directory}/bazel", f"--out={self.directory}",
                   "--target=//:mine", "--runs=2", "--procs=1", *arguments]
        return subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT_SECONDS)

    def test_writes_table_json_and_chart(self) -> None:
        result = self.run_experiment("default", " Global_Queue + eager")
        self.assertEqual(result.returncode, 0, result.stderr)
        self.assertRegex(result.stdout, r"spawn +\| 1 +\| 10.0 ns ±0% +\| 30.0 ns ±0%")
        self.assertIn("[2/2] running", result.stderr)
        cells = json.loads((self.directory / "results.json").read_text())
        self.assertEqual([cell["samples"] for cell in cells], [[10, 10], [30, 30]] * 2)
        svg = ElementTree.parse(self.directory / "results.svg")
        self.assertIn("a<b, 1 P", svg.getroot().itertext())

    def test_keeps_results_when_other_variants_fail(self) -> None:
        result = self.run_experiment("mapped", "cooperative", "poller=//:broken", "default",
                                     "--timeout=2", "--workloads", "SPAWN")
        self.assertEqual(result.returncode, 1, result.stderr)
        self.assertRegex(result.stdout, r"crashed +\| hung +\| not built +\| 10.0 ns")
        self.assertIn("Segmentation fault: no stack", result.stdout)

    def test_invalid_argument_error_lists_valid_values(self) -> None:
        for arguments, message in [
            (["fifo"], "unknown variant 'fifo'; use default, pooled, mapped"),
            (["epoll+uring"], "two choices for poller"),
            (["default", "--workloads", "spwan"], "unknown workload 'spwan'; use spawn, a<b"),
            (["default", "--procs=0"], "--procs is '0'"),
        ]:
            result = self.run_experiment(*arguments)
            self.assertEqual(result.returncode, 2)
            self.assertIn(message, result.stderr)


if __name__ == "__main__":
    unittest.main()
