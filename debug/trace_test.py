#!/usr/bin/env python3
"""Records traces in both formats, renders their timelines, and parses all of them."""

import os
import re
import signal
import subprocess
import sys
import tempfile
import unittest
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import trace_to_svg

Event = dict[str, Any]

PROGRAM = "debug/test_scenarios"
TIMEOUT_SECONDS = 20
PROCESSORS_PID, MACHINES_PID = 1, 2
SPECIAL_NAME = '"}]</text><script>&\\\n日本'.encode() + b"\xff\xef\xbf\xbe"
ESCAPED_NAME = '"}]</text><script>&\\\\n日本\\xff\\xef\\xbf\\xbe'
ESCAPED_LABELS = r'{"request": "\"}]</text><script>&\\\n日本\xff\xef\xbf\xbe"}'


def run_command(*command: Any, **variables: str) -> "subprocess.CompletedProcess[str]":
    return subprocess.run(
        command, env=os.environ | variables, capture_output=True, text=True, timeout=TIMEOUT_SECONDS
    )


def get_interval(event: Event) -> tuple[int, int]:
    """Returns the start and end of `event` in nanoseconds."""
    begin = round(event["ts"] * 1000)
    return begin, begin + round(event.get("dur", 0) * 1000)


def get_end_reason(event: Event) -> str:
    """Returns why a goroutine's slice ended, or "" for any other event."""
    return str(event.get("args", {}).get("until", ""))


class JsonTraceTest(unittest.TestCase):
    FILE_NAME = "trace.json"
    INCOMPLETE_TRACE = b'{"traceEvents":['

    def setUp(self) -> None:
        directory = tempfile.TemporaryDirectory()
        self.addCleanup(directory.cleanup)
        self.trace = Path(directory.name, self.FILE_NAME)
        self.svg = Path(directory.name, "trace.svg")

    def load_events(self) -> list[Event]:
        """Returns the events of the trace, after checking that Perfetto would show them all."""
        events: list[Event] = trace_to_svg.read_events(self.trace)
        slices = defaultdict(list)
        for event in events:
            if event["ph"] == "X":
                slices[event["tid"]].append(get_interval(event))
        # Perfetto drops slices that partly overlap, and flows that have an end outside every slice.
        for track in slices.values():
            open_ends: list[int] = []
            for begin, end in sorted(track, key=lambda interval: (interval[0], -interval[1])):
                open_ends = [open_end for open_end in open_ends if open_end > begin]
                self.assertLessEqual(end, min(open_ends, default=end))
                open_ends.append(end)
        for event in events:
            # In the binary format, the start of a flow is an event of its own.
            if event["ph"] in ("sf" if self.trace.suffix == ".json" else "f"):
                time = get_interval(event)[0]
                self.assertTrue(any(a <= time <= b for a, b in slices[event["tid"]]), event)
        return events

    def trace_pipeline(self) -> list[Event]:
        result = run_command(PROGRAM, "pipeline", SPECIAL_NAME, WEFT_TRACE=f" {self.trace} ")
        self.assertEqual(result.returncode, 0, result.stderr)
        return self.load_events()

    def render_svg(self, *options: str) -> "subprocess.CompletedProcess[str]":
        return run_command(sys.executable, "debug/trace_to_svg.py", self.trace, self.svg, *options)

    def test_shows_each_kind_of_event(self) -> None:
        events = self.trace_pipeline()
        tracks = {event["args"]["name"] for event in events if event["ph"] == "M"}
        self.assertLessEqual({"P0", "P1", "stop the world"}, tracks)
        # The machine ids vary, because a spare machine that never runs a goroutine has no track.
        min_machine_count = 2 if self.trace.suffix == ".json" else 1
        machines = [name for name in tracks if re.fullmatch(r"M\d+", name)]
        self.assertGreaterEqual(len(machines), min_machine_count)
        categories = {event.get("cat") for event in events}
        self.assertLessEqual({"goroutine", "arrow", "preempt", "handoff", "call"}, categories)
        slices = [event for event in events if event.get("cat") == "goroutine"]
        self.assertEqual({event["pid"] for event in slices}, {PROCESSORS_PID, MACHINES_PID})
        self.assertIn(ESCAPED_NAME, {event["name"].partition(" ")[2] for event in slices})
        self.assertLessEqual({"sleep", "exit"}, set(map(get_end_reason, slices)))
        # Take the first stop: a leak check stops the world again at exit.
        stop = next(event for event in events if event.get("cat") == "runtime")
        self.assertGreaterEqual(stop["dur"], 1000)

    def test_shows_a_steal(self) -> None:
        self.assertEqual(run_command(PROGRAM, "steal", WEFT_TRACE=str(self.trace)).returncode, 0)
        steals = {event["name"] for event in self.load_events() if event.get("cat") == "steal"}
        self.assertTrue(steals & {"steal from P0", "steal from P1"})

    def test_records_every_switch_and_wake_up(self) -> None:
        self.assertEqual(run_command(PROGRAM, "pingpong", self.trace, str(1 << 20)).returncode, 0)
        events = self.load_events()
        slices = [event for event in events if event.get("cat") == "goroutine"]
        slices = [event for event in slices if event["pid"] == PROCESSORS_PID]
        parks = [event for event in slices if get_end_reason(event).startswith("chan ")]
        flows = [event for event in events if event["ph"] == "f"]
        # In each round, one of the two goroutines has to wait for the other.
        self.assertGreaterEqual(len(parks), 1000)
        self.assertGreaterEqual(len(flows), len(parks))
        self.assertEqual(slices[0]["name"], "G1 main")

    def test_full_buffer_keeps_the_latest_events(self) -> None:
        self.assertEqual(run_command(PROGRAM, "pingpong", self.trace, "4096").returncode, 0)
        events = self.load_events()
        self.assertLess(len(events), 300)
        self.assertIn("earlier events were overwritten", {event["name"] for event in events})
        (label,) = {event["name"] for event in events if get_end_reason(event) == "exit"}
        self.assertEqual(label.partition(" ")[2], "a name that takes more than one slot")

    def test_is_written_at_a_deadlock(self) -> None:
        try:
            result = run_command(PROGRAM, "deadlock", WEFT_TRACE=str(self.trace))
        except subprocess.TimeoutExpired:
            self.assertIn("TSAN_OPTIONS", os.environ)
            self.skipTest("TSan's own thread might wake a goroutine")
        self.assertEqual(result.returncode, 2)
        self.assertIn("chan receive", map(get_end_reason, self.load_events()))

    def test_is_written_at_a_crash_and_at_sigquit(self) -> None:
        for number, status in (signal.SIGABRT, -signal.SIGABRT), (signal.SIGQUIT, 2):
            result = run_command(PROGRAM, "crash", str(number.value), WEFT_TRACE=str(self.trace))
            self.assertEqual(result.returncode, status)
            names = {event["name"] for event in self.load_events()}
            self.assertLessEqual({"query", "last region"}, names)

    def test_shows_regions_labels_and_call_sites(self) -> None:
        result = run_command(PROGRAM, "requests", SPECIAL_NAME, WEFT_TRACE=str(self.trace))
        self.assertEqual(result.returncode, 0, result.stderr)
        events = self.load_events()
        regions = [event for event in events if event.get("cat") in ("region", "labels")]
        self.assertEqual(
            Counter(event["name"] for event in regions),
            {"query": 400, ESCAPED_NAME: 200, ESCAPED_LABELS: 200},
        )
        self.assertGreaterEqual(min(event["dur"] for event in regions), 100)
        self.assertLessEqual(len({event["tid"] for event in regions}), 10)
        sleeps = [event["args"] for event in events if get_end_reason(event) == "sleep"]
        self.assertEqual({sleep["waits in"].split()[0] for sleep in sleeps}, {"QueryDatabase"})
        self.assertIn(ESCAPED_LABELS, {sleep.get("labels") for sleep in sleeps})

    def test_reports_an_unwritable_path(self) -> None:
        result = run_command(PROGRAM, "steal", WEFT_TRACE=str(self.trace / "child"))
        self.assertEqual(result.returncode, 2)
        self.assertRegex(result.stderr, 'WEFT_TRACE: .*/child": No such file or directory')

    def test_timeline_escapes_names(self) -> None:
        self.trace_pipeline()
        self.assertEqual(self.render_svg().stderr, "")
        elements = list(ElementTree.parse(self.svg).iter())
        tags = {element.tag.partition("}")[2] for element in elements}
        self.assertEqual(tags, {"svg", "style", "marker", "path", "rect", "text", "title"})
        texts = [element.text or "" for element in elements]
        self.assertIn("P1", texts)
        self.assertTrue(any(ESCAPED_NAME in text for text in texts))
        self.assertIn("no events between --from-ms", self.render_svg("--from-ms=1e9").stderr)

    def test_timeline_reports_bad_input(self) -> None:
        self.assertIn("No such file", self.render_svg().stderr)
        self.trace.write_bytes(self.INCOMPLETE_TRACE)
        self.assertIn("is not a complete weft trace", self.render_svg().stderr)


class BinaryTraceTest(JsonTraceTest):
    FILE_NAME = "trace.pftrace"
    INCOMPLETE_TRACE = b"\n\x10\x50"

    def test_is_under_a_fifth_of_the_size_of_json(self) -> None:
        json_trace = self.trace.with_suffix(".json")
        self.assertEqual(run_command(PROGRAM, "formats", self.trace, json_trace).returncode, 0)
        self.assertGreater(len(self.load_events()), 3000)
        self.assertLess(5 * self.trace.stat().st_size, json_trace.stat().st_size)


if __name__ == "__main__":
    unittest.main()
