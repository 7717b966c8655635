#!/usr/bin/env python3
"""Draws a weft trace as a self-contained SVG timeline."""

import argparse
import itertools
import json
import math
import os
import sys
from collections import defaultdict
from html import escape
from pathlib import Path
from typing import Any, Iterator

Event = dict[str, Any]
Track = tuple[int, int]

# Lengths are in pixels.
WIDTH, LEFT_MARGIN, RIGHT_MARGIN, TOP_MARGIN = 1000, 110, 20, 34
PLOT_WIDTH = WIDTH - LEFT_MARGIN - RIGHT_MARGIN
ROW_HEIGHT, BAR_HEIGHT, GROUP_GAP, LEGEND_HEIGHT = 28, 20, 10, 40
CHARACTER_WIDTH = 6.6  # An upper bound on the average width of the font's characters.
MAX_ARROW_COUNT = 300  # More arrows would hide the slices.
REGIONS_PID, MAX_REGION_TRACK_COUNT = 4, 16
GOROUTINE_COLORS = ["#8ecae6", "#b5e48c", "#ffd166", "#cdb4db", "#f7b2ad", "#83d6c3", "#e0c3a0"]
# The slices inside a goroutine's slice, which are drawn as a thin bar.
NESTED_SLICE_COLORS = {
    "call": "#264653",
    "blocked": "#264653",
    "preempted": "#d62828",
    "needs a P": "#d62828",
}
MARK_COLORS = {"steal": "#7b2cbf", "preempt": "#d62828", "handoff": "#264653"}
DEFAULT_COLOR = "#adb5bd"
ARROW_COLOR = "#1d4ed8"


def read_varint(data: bytes, offset: int) -> tuple[int, int]:
    """Returns the Protocol Buffers integer at `offset`, and the offset that follows it."""
    value = 0
    for shift in itertools.count(0, 7):
        value |= (data[offset] & 0x7F) << shift
        offset += 1
        if data[offset - 1] < 0x80:
            break
    return value, offset


def parse_message(data: bytes) -> dict[int, list[Any]]:
    """Returns the values of each field of a Protocol Buffers message, as integers or bytes."""
    fields: dict[int, list[Any]] = defaultdict(list)
    offset = 0
    while offset < len(data):
        tag, offset = read_varint(data, offset)
        is_varint, is_fixed64 = tag & 7 == 0, tag & 7 == 1
        number, offset = (8, offset) if is_fixed64 else read_varint(data, offset)
        fields[tag >> 3].append(number if is_varint else data[offset : offset + number])
        offset += 0 if is_varint else number
    if offset != len(data):
        raise IndexError("a message is truncated")
    return fields


class BinaryTraceReader:
    """Converts what internal/trace/perfetto_writer.cc writes to the events of the JSON format."""

    # That file has the same field numbers.
    TIMESTAMP, TRACK_EVENT, INTERNED_DATA, TRACK_DESCRIPTOR = 8, 11, 12, 60
    UUID, TRACK_NAME, PARENT_UUID = 1, 2, 5
    CATEGORY, ANNOTATIONS, TYPE, NAME, TRACK_UUID = 3, 4, 9, 10, 11
    COUNTER_VALUE, FLOW_IDS, TERMINATING_FLOW_IDS = 30, 47, 48
    SLICE_BEGIN, SLICE_END, INSTANT, COUNTER = 1, 2, 3, 4
    ANNOTATION_NAME, ANNOTATION_VALUE = 1, 17
    CATEGORY_TABLE, NAME_TABLE, ANNOTATION_NAME_TABLE, ANNOTATION_VALUE_TABLE = 1, 2, 3, 29
    STRING_ID, STRING = 1, 2

    def __init__(self, data: bytes) -> None:
        self.events: list[Event] = []
        self.tracks: dict[int, Event] = {}
        self.strings: dict[tuple[int, int], str] = {}
        self.open_slice: Event = {}
        for packet in map(parse_message, parse_message(data)[1]):
            for descriptor in map(parse_message, packet[self.TRACK_DESCRIPTOR]):
                self.add_track(descriptor)
            for tables in map(parse_message, packet[self.INTERNED_DATA]):
                for table, entries in tables.items():
                    for entry in map(parse_message, entries):
                        text = entry[self.STRING][0].decode()
                        self.strings[table, entry[self.STRING_ID][0]] = text
            for fields in map(parse_message, packet[self.TRACK_EVENT]):
                self.add_event(packet[self.TIMESTAMP][0] / 1000, fields)

    def add_track(self, descriptor: dict[int, list[Any]]) -> None:
        uuid, name = descriptor[self.UUID][0], descriptor[self.TRACK_NAME][0].decode()
        for parent in descriptor[self.PARENT_UUID]:
            self.tracks[uuid] = {"pid": parent, "tid": uuid, "name": name}
            metadata = {"ph": "M", "name": "thread_name", "args": {"name": name}}
            self.events.append(self.tracks[uuid] | metadata)

    def add_event(self, time: float, fields: dict[int, list[Any]]) -> None:
        event = self.tracks[fields[self.TRACK_UUID][0]] | {"ts": time}
        kind = fields[self.TYPE][0]
        if kind == self.SLICE_END:  # It directly follows the beginning of its slice.
            self.open_slice["dur"] = round(time - self.open_slice["ts"], 3)
            return
        if kind == self.COUNTER:
            self.events.append(event | {"ph": "C", "args": {"value": fields[self.COUNTER_VALUE][0]}})
            return
        event["cat"] = self.strings[self.CATEGORY_TABLE, fields[self.CATEGORY][0]]
        event["name"] = self.strings[self.NAME_TABLE, fields[self.NAME][0]]
        for phase, field in ("s", self.FLOW_IDS), ("f", self.TERMINATING_FLOW_IDS):
            for flow in fields[field]:
                self.events.append(event | {"ph": phase, "cat": "arrow", "id": flow})
        if kind == self.SLICE_BEGIN:
            arguments = map(self.read_annotation, fields[self.ANNOTATIONS])
            self.open_slice = event | {"ph": "X", "args": dict(arguments), "dur": 0}
            self.events.append(self.open_slice)
        elif not fields[self.FLOW_IDS]:
            self.events.append(event | {"ph": "i"})

    def read_annotation(self, data: bytes) -> tuple[str, str]:
        fields = parse_message(data)
        return (
            self.strings[self.ANNOTATION_NAME_TABLE, fields[self.ANNOTATION_NAME][0]],
            self.strings[self.ANNOTATION_VALUE_TABLE, fields[self.ANNOTATION_VALUE][0]],
        )


def read_events(path: Path) -> list[Event]:
    """Reads a trace in either format."""
    data = path.read_bytes()
    if data.startswith(b"\n"):  # The tag of the binary format's only field.
        return BinaryTraceReader(data).events
    return list(json.loads(data.decode())["traceEvents"])


def get_track(event: Event) -> Track:
    return event["pid"], event["tid"]


def get_end_time(event: Event) -> float:
    return float(event["ts"] + event.get("dur", 0))


def draw_text(x: float, y: float, label: str, anchor: str = "start") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}">{escape(label)}</text>'


def draw_rect(
    x: float, y: float, width: float, height: float, color: str, tooltip: str = ""
) -> str:
    box = f'x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height}"'
    return f'<rect {box} fill="{color}"><title>{escape(tooltip)}</title></rect>'


def draw_mark(x: float, y: float, color: str, tooltip: str = "") -> str:
    return f'<path d="M{x:.1f} {y}l-4-7h8z" fill="{color}"><title>{escape(tooltip)}</title></path>'


def draw_arrow(x1: float, y1: float, x2: float, y2: float) -> str:
    return f'<path class="arrow" d="M{x1:.1f} {y1}L{x2:.1f} {y2}"/>'


class Timeline:
    """Draws the events from `begin` to `end`. Times are in microseconds, as in the trace."""

    def __init__(self, events: list[Event], begin: float, end: float) -> None:
        timed_events = [event for event in events if "ts" in event]
        self.begin = max(begin, min((event["ts"] for event in timed_events), default=0))
        self.end = min(end, max(map(get_end_time, timed_events), default=0))
        if self.end <= self.begin:
            raise ValueError("it has no events between --from-ms and --to-ms")
        self.events = [
            event
            for event in timed_events
            if event["ts"] <= self.end and get_end_time(event) >= self.begin
        ]
        region_tracks = {get_track(event) for event in self.events if event["pid"] == REGIONS_PID}
        omitted_tracks = set(sorted(region_tracks)[MAX_REGION_TRACK_COUNT:])
        self.events = [event for event in self.events if get_track(event) not in omitted_tracks]
        self.track_names = {
            get_track(event): event["args"]["name"]
            for event in events
            if event["ph"] == "M" and event["name"] == "thread_name"
        }
        tracks = sorted({get_track(event) for event in self.events if event["ph"] != "C"})
        self.track_y: dict[Track, float] = {}
        self.bottom = TOP_MARGIN
        for _, group in itertools.groupby(tracks, key=lambda track: track[0]):
            for track in group:
                self.track_y[track] = self.bottom
                self.bottom += ROW_HEIGHT
            self.bottom += GROUP_GAP

    def get_x(self, time: float) -> float:
        fraction = (time - self.begin) / (self.end - self.begin)
        return LEFT_MARGIN + min(max(fraction, 0), 1) * PLOT_WIDTH

    def draw_axes(self) -> Iterator[str]:
        for track, y in self.track_y.items():
            yield draw_text(LEFT_MARGIN - 8, y + 14, self.track_names.get(track, ""), "end")
            yield draw_rect(LEFT_MARGIN, y, PLOT_WIDTH, BAR_HEIGHT, "#f1f3f5")
        min_step = (self.end - self.begin) / 10
        power = 10 ** math.floor(math.log10(min_step))
        step = next(factor * power for factor in (1, 2, 5, 10) if factor * power >= min_step)
        top, bottom = TOP_MARGIN - 10, self.bottom - GROUP_GAP
        for tick in range(math.ceil(self.begin / step), math.floor(self.end / step) + 1):
            x = self.get_x(tick * step)
            yield f'<path d="M{x:.1f} {top}V{bottom}" stroke="#dee2e6"/>'
            yield draw_text(x, TOP_MARGIN - 14, f"{tick * step / 1000:.10g} ms", "middle")

    def draw_slices(self) -> Iterator[str]:
        # A slice that lies entirely in an already painted pixel is skipped to keep the file small.
        painted_end_x: dict[tuple[Track, str], float] = defaultdict(float)
        colors: dict[str, str] = defaultdict(itertools.cycle(GOROUTINE_COLORS).__next__)
        slices = [event for event in self.events if event["ph"] == "X" and event["cat"] != "wake"]
        slices.sort(key=lambda event: (event["cat"] in NESTED_SLICE_COLORS, event["ts"]))
        for event in slices:
            left, right = self.get_x(event["ts"]), self.get_x(get_end_time(event))
            # A region is drawn over the one that contains it.
            layer = get_track(event), event["name"] if event["cat"] == "region" else event["cat"]
            if right <= painted_end_x[layer]:
                continue
            painted_end_x[layer] = max(right, left + 1)
            width, y = painted_end_x[layer] - left, self.track_y[get_track(event)]
            details = "".join(f"\n{key}: {value}" for key, value in event["args"].items())
            tooltip = f"{event['name']}\n{event['dur']} µs{details}"
            if color := NESTED_SLICE_COLORS.get(event["cat"]):
                yield draw_rect(left, y + BAR_HEIGHT - 4, width, 4, color, tooltip)
                continue
            is_colored = event["cat"] in ("goroutine", "region")
            color = colors[event["name"]] if is_colored else DEFAULT_COLOR
            yield draw_rect(left, y, width, BAR_HEIGHT, color, tooltip)
            max_characters = int((width - 4) / CHARACTER_WIDTH)
            if max_characters >= len(event["name"].split(" ")[0]):
                yield draw_text(left + 3, y + 13, event["name"][:max_characters])

    def draw_marks(self) -> Iterator[str]:
        by_pixel = {
            (get_track(event), event["cat"], round(self.get_x(event["ts"]))): event
            for event in self.events
            if event["ph"] == "i"
        }
        for (track, category, x), event in by_pixel.items():
            color = MARK_COLORS.get(category, DEFAULT_COLOR)
            yield draw_mark(x, self.track_y[track] + 2, color, event["name"])

    def draw_arrows(self) -> list[str]:
        """Draws the flows between tracks. Within a track, the order of the slices shows them."""
        starts = {event["id"]: event for event in self.events if event["ph"] == "s"}
        ends = (event for event in self.events if event["ph"] == "f" and event["id"] in starts)

        def get_point(event: Event) -> tuple[float, float]:
            return self.get_x(event["ts"]), self.track_y[get_track(event)] + BAR_HEIGHT / 2

        return [
            draw_arrow(*get_point(starts[end["id"]]), *get_point(end))
            for end in ends
            if get_track(starts[end["id"]]) != get_track(end)
        ]

    def draw_legend(self, arrow_label: str) -> Iterator[str]:
        x, y = float(LEFT_MARGIN), self.bottom + 14
        for name, color in MARK_COLORS.items():
            yield draw_mark(x + 4, y - 1, color) + draw_text(x + 14, y, name)
            x += 34 + CHARACTER_WIDTH * len(name)
        for label, category in ("waiting for a P", "preempted"), ("in a call", "call"):
            color = NESTED_SLICE_COLORS[category]
            yield draw_rect(x, y - 6, 16, 4, color) + draw_text(x + 22, y, label)
            x += 36 + CHARACTER_WIDTH * len(label)
        yield draw_arrow(x, y - 4, x + 18, y - 4) + draw_text(x + 24, y, arrow_label)

    def render_svg(self) -> str:
        height = self.bottom + LEGEND_HEIGHT - GROUP_GAP
        arrows = self.draw_arrows()
        omit_arrows = len(arrows) > MAX_ARROW_COUNT
        arrow_label = f"{len(arrows)} wake-ups, too many to draw" if omit_arrows else "wake-up"
        parts = [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" '
            f'viewBox="0 0 {WIDTH} {height}" font-family="sans-serif" font-size="11">',
            f"<style>text{{pointer-events:none}}"
            f".arrow{{stroke:{ARROW_COLOR};opacity:.7;marker-end:url(#head)}}</style>",
            '<marker id="head" orient="auto" markerWidth="6" markerHeight="6" refX="6" refY="3">'
            f'<path d="M0 0L6 3L0 6z" fill="{ARROW_COLOR}"/></marker>',
            draw_rect(0, 0, WIDTH, height, "#fff"),
            *self.draw_axes(),
            *self.draw_slices(),
            *([] if omit_arrows else arrows),
            *self.draw_marks(),
            *self.draw_legend(arrow_label),
            "</svg>\n",
        ]
        return "\n".join(parts)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trace", type=Path, help="written by WEFT_TRACE or weft::StopTrace")
    parser.add_argument("svg", type=Path)
    parser.add_argument("--from-ms", type=float, default=0, help="omit earlier events")
    parser.add_argument("--to-ms", type=float, default=math.inf, help="omit later events")
    arguments = parser.parse_args()
    os.chdir(os.environ.get("BUILD_WORKING_DIRECTORY", "."))  # The directory of `bazel run`.
    try:
        events = read_events(arguments.trace)
        timeline = Timeline(events, 1000 * arguments.from_ms, 1000 * arguments.to_ms)
        arguments.svg.write_text(timeline.render_svg(), encoding="utf-8")
    except (json.JSONDecodeError, UnicodeDecodeError, LookupError, TypeError) as error:
        sys.exit(f"{arguments.trace} is not a complete weft trace: {error}")
    except (OSError, ValueError) as error:
        sys.exit(f"cannot draw {arguments.trace}: {error}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
