"""gdb commands for the goroutines of a process or a core file. Load with `source weft_gdb.py`.

    info goroutines       list the goroutines
    goroutine ID [CMD]    run CMD, by default `backtrace`, in goroutine ID
    gcore [FILE]          save a core file that has every goroutine's stack

The script needs the program's symbols but no debug information. It reads addresses and field
offsets from a table that scheduler/internal/lifecycle/debugger_layout.cc defines.
"""

import bisect
import contextlib
import itertools
import os
import struct
from dataclasses import dataclass
from typing import Any, BinaryIO, Iterator, Optional

import gdb  # type: ignore
import gdb.unwinder  # type: ignore

WORD_SIZE = 8
RED_ZONE_SIZE = 128
MIN_PAGE_SIZE = 4096


def read_bytes(address: int, size: int) -> bytes:
    return bytes(gdb.selected_inferior().read_memory(address, size))


def read_integer(address: int, size: int = WORD_SIZE) -> int:
    return int.from_bytes(read_bytes(address, size), "little")


def read_c_string(address: int) -> str:
    characters = (read_bytes(address + i, 1) for i in itertools.count())
    text = b"".join(itertools.takewhile(lambda character: character != b"\0", characters))
    return text.decode(errors="backslashreplace")


def quote_string(text: str) -> str:
    escaped = (char if char.isprintable() else repr(char)[1:-1] for char in text)
    return '"' + "".join(escaped).replace('"', '\\"') + '"'


def symbolize(return_address: int) -> str:
    symbol = gdb.execute(f"info symbol {return_address - 1}", to_string=True)
    return "??" if symbol.startswith("No symbol") else str(symbol.split(" in section ")[0])


def read_layout() -> dict[str, int]:
    try:
        table = int(gdb.parse_and_eval("(unsigned long) &weft_gdb_layout"))
    except gdb.error:
        raise gdb.GdbError("this program is stripped, or does not link weft's runtime") from None
    layout = {}
    while key := read_integer(table):
        layout[read_c_string(key)] = read_integer(table + WORD_SIZE)
        table += 2 * WORD_SIZE
    if not layout:
        raise gdb.GdbError("no weft runtime has started yet")
    return layout


@dataclass
class Goroutine:
    layout: dict[str, int]
    address: int

    def read_field(self, name: str, size: int = WORD_SIZE) -> int:
        return read_integer(self.address + self.layout[f"goroutine.{name}"], size)

    def read_id(self) -> int:
        return self.read_field("id")

    def read_enum_name(self, table: str, field: str) -> str:
        index = self.read_field(field, 1)
        return read_c_string(read_integer(self.layout[table] + WORD_SIZE * index))

    def get_state(self) -> str:
        status = self.read_enum_name("status_names", "status")
        return self.read_enum_name("reason_names", "wait_reason") if status == "waiting" else status

    def is_alive(self) -> bool:
        abandoned = self.read_field("outcome", 4) == self.layout["abandoned"]
        return not abandoned and self.get_state() not in ("dead", "idle")

    def is_packed(self) -> bool:
        return bool(self.read_field("slow_path_flags", 1) & self.layout["packed_bit"])

    def get_label(self) -> str:
        label = str(self.read_id())
        if cold_data := self.read_field("cold_data"):
            # In libstdc++, a std::string begins with the pointer to its characters.
            if name := read_c_string(read_integer(cold_data + self.layout["cold_data.name"])):
                label += " " + quote_string(name)
        return label

    def walk_packed_stack(self) -> Iterator[int]:
        """Yields return addresses. A packed stack is a size, then that many bytes of its top."""
        record = self.read_field("packed")
        size = read_integer(record)
        bottom = self.read_field("stack_top") - size
        yield self.read_field("pc") + 1
        frame = self.read_field("fp")
        while bottom <= frame <= bottom + size - 2 * WORD_SIZE:
            frame_copy = record + WORD_SIZE + frame - bottom
            yield read_integer(frame_copy + WORD_SIZE)
            frame = read_integer(frame_copy)

    def iterate_stack_ranges(self) -> Iterator[range]:
        """Yields address ranges that cover the frames on its stack and on its segments."""
        stacks = [self.address + self.layout["goroutine.stack"]]
        cold_data = self.read_field("cold_data")
        segment = cold_data and read_integer(cold_data + self.layout["cold_data.segment"])
        while segment:
            stacks.append(segment + self.layout["segment.stack"])
            segment = read_integer(segment + self.layout["segment.outer"])
        live_begin = self.read_field("sp") - RED_ZONE_SIZE
        for stack in stacks:
            top = read_integer(stack + self.layout["stack.top"])
            whole = range(top - read_integer(stack + self.layout["stack.size"], 4), top)
            yield range(live_begin, top) if live_begin in whole else whole


def iterate_goroutines(layout: dict[str, int]) -> Iterator[Goroutine]:
    block = read_integer(layout["first_block"])
    while block:
        first_address = read_integer(block + layout["block.goroutines"])
        for index in range(layout["block_length"]):
            goroutine = Goroutine(layout, first_address + index * layout["goroutine_size"])
            if goroutine.is_alive():
                yield goroutine
        block = read_integer(block + layout["block.next"])


def map_goroutines_to_threads(layout: dict[str, int]) -> dict[int, Any]:
    """Returns gdb's thread for the address of each goroutine that is on a thread."""
    threads = {thread.ptid[1]: thread for thread in gdb.selected_inferior().threads()}
    result = {}
    machine = read_integer(layout["first_machine"])
    while machine:
        thread_id = read_integer(machine + layout["machine.thread_id"], 4)
        result[read_integer(machine + layout["machine.running"])] = threads.get(thread_id)
        machine = read_integer(machine + layout["machine.next"])
    return result


@dataclass
class FrameId:
    sp: Any
    pc: Any


class GoroutineUnwinder(gdb.unwinder.Unwinder):  # type: ignore
    """Shows a parked goroutine as the caller of the selected thread's innermost frame.

    Unlike setting registers, this works on a core file and does not modify a live process. The
    class is also a frame filter, which hides that innermost frame (the host frame) from backtraces.
    """

    def __init__(self) -> None:
        super().__init__("weft")
        self.priority = 100
        self.goroutine: Optional[Goroutine] = None
        self.host_sp = 0

    def __call__(self, frame: Any) -> Any:
        if self.goroutine is None or int(frame.read_register("sp")) != self.host_sp:
            return None
        pc = frame.read_register("pc")

        def to_register(value: int) -> Any:
            return gdb.Value(value).cast(pc.type)

        # gdb stops unwinding at a caller whose frame is below its callee's, so the host frame gets
        # the lowest possible address.
        caller = frame.create_unwind_info(FrameId(to_register(WORD_SIZE), pc))
        is_x86 = "x86" in frame.architecture().name()
        sp_name, fp_name, pc_name = ("rsp", "rbp", "rip") if is_x86 else ("sp", "x29", "pc")
        caller.add_saved_register(sp_name, to_register(self.goroutine.read_field("sp")))
        caller.add_saved_register(fp_name, to_register(self.goroutine.read_field("fp")))
        # gdb subtracts 1 from a return address. That would land in the context switch, whose unwind
        # information ends the backtrace.
        caller.add_saved_register(pc_name, to_register(self.goroutine.read_field("pc") + 1))
        return caller

    def is_host_frame(self, frame: Any) -> bool:
        return self.goroutine is not None and int(frame.read_register("sp")) == self.host_sp

    def filter(self, frames: Iterator[Any]) -> Iterator[Any]:
        return itertools.dropwhile(lambda frame: self.is_host_frame(frame.inferior_frame()), frames)

    def run_command(self, goroutine: Goroutine, command: str) -> None:
        self.host_sp = int(gdb.newest_frame().read_register("sp"))
        self.goroutine = goroutine
        gdb.frame_filters[self.name] = self
        try:
            gdb.invalidate_cached_frames()
            frame = gdb.newest_frame()
            while self.is_host_frame(frame):
                frame = frame.older()
            frame.select()
            gdb.execute(command)
        finally:
            del gdb.frame_filters[self.name]
            self.goroutine = None
            gdb.invalidate_cached_frames()


class InfoGoroutinesCommand(gdb.Command):  # type: ignore
    """List weft's goroutines. A star marks the one on the selected thread."""

    def __init__(self) -> None:
        super().__init__("info goroutines", gdb.COMMAND_STATUS)

    def invoke(self, argument: str, from_tty: bool) -> None:
        layout = read_layout()
        threads = map_goroutines_to_threads(layout)
        for goroutine in sorted(iterate_goroutines(layout), key=Goroutine.read_id):
            thread = threads.get(goroutine.address)
            marker = "*" if thread is not None and thread == gdb.selected_thread() else " "
            state = goroutine.get_state() + (", packed" if goroutine.is_packed() else "")
            location = "" if thread is None else f" on thread {thread.num},"
            creator = symbolize(goroutine.read_field("start_site"))
            print(f"{marker} {goroutine.get_label()} [{state}]{location} created by {creator}")


class GoroutineCommand(gdb.Command):  # type: ignore
    """Run a command in one of weft's goroutines.

    Usage: goroutine ID [COMMAND]
    The default command is `backtrace`."""

    def __init__(self) -> None:
        super().__init__("goroutine", gdb.COMMAND_STACK)
        self.unwinder = GoroutineUnwinder()
        gdb.unwinder.register_unwinder(None, self.unwinder, replace=True)

    def invoke(self, argument: str, from_tty: bool) -> None:
        goroutine_id, _, command = argument.strip().partition(" ")
        if not goroutine_id.isdecimal():
            raise gdb.GdbError("usage: goroutine ID [COMMAND]")
        layout = read_layout()
        by_id = {goroutine.read_id(): goroutine for goroutine in iterate_goroutines(layout)}
        goroutine = by_id.get(int(goroutine_id))
        if goroutine is None:
            raise gdb.GdbError(f"there is no goroutine {goroutine_id}; see `info goroutines`")
        thread = map_goroutines_to_threads(layout).get(goroutine.address)
        original_thread = gdb.selected_thread()
        try:
            if thread is not None:
                thread.switch()
                gdb.execute(command or "backtrace")
            elif goroutine.is_packed():
                print(f"Goroutine {goroutine_id} is packed, so only its calls can be shown.")
                for depth, address in enumerate(goroutine.walk_packed_stack()):
                    print(f"#{depth:<2} {address:#018x} in {symbolize(address)}")
            elif goroutine.read_field("sp"):
                self.unwinder.run_command(goroutine, command or "backtrace")
            else:
                print(f"Goroutine {goroutine_id} has not started.")
        finally:
            original_thread.switch()


class CoreFile:
    """Writes memory into the segments that a 64-bit ELF core file already has."""

    def __init__(self, file: BinaryIO) -> None:
        self.file = file
        table_offset, section_offset, count = struct.unpack("<32xQQ8xH", file.read(58))
        if count == 0xFFFF:  # The first section header has the actual count.
            file.seek(section_offset)
            (count,) = struct.unpack("<44xI", file.read(48))
        file.seek(table_offset)
        headers = struct.iter_unpack("<I4xQQ8xQ16x", file.read(56 * count))
        load_type = 1
        self.segments = sorted(
            (address, size, offset) for kind, offset, address, size in headers if kind == load_type
        )

    def write(self, address: int, data: bytes) -> None:
        """`data` must not cross a page boundary."""
        index = bisect.bisect_left(self.segments, (address + 1,)) - 1
        begin, size, offset = self.segments[index]
        if begin <= address < begin + size:
            self.file.seek(offset + address - begin)
            self.file.write(data)

    def copy_from_process(self, addresses: range) -> None:
        """Skips pages that are unreadable or all zeros, so that the file stays sparse."""
        for page in range(addresses.start & -MIN_PAGE_SIZE, addresses.stop, MIN_PAGE_SIZE):
            with contextlib.suppress(gdb.MemoryError):
                if (data := read_bytes(page, MIN_PAGE_SIZE)) != bytes(MIN_PAGE_SIZE):
                    self.write(page, data)


class GcoreCommand(gdb.Command):  # type: ignore
    """Save a core file that has the stack of each of weft's goroutines.

    Usage: gcore [FILE]
    It adds the stacks that generate-core-file omits because they follow a guard region."""

    def __init__(self) -> None:
        super().__init__("gcore", gdb.COMMAND_FILES, gdb.COMPLETE_FILENAME)

    def invoke(self, argument: str, from_tty: bool) -> None:
        path = argument.strip() or f"core.{gdb.selected_inferior().pid}"
        gdb.execute(f"generate-core-file {path}")
        with open(os.path.expanduser(path), "r+b") as file:
            core = CoreFile(file)
            for goroutine in iterate_goroutines(read_layout()):
                if not goroutine.is_packed():
                    for addresses in goroutine.iterate_stack_ranges():
                        core.copy_from_process(addresses)


InfoGoroutinesCommand()
GoroutineCommand()
GcoreCommand()
# The runtime preempts goroutines with SIGURG.
gdb.execute("handle SIGURG nostop noprint pass", to_string=True)
