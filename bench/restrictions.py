"""Seccomp filters that make a process run as on an older kernel, or as in a container."""

import ctypes
import errno
import platform
import struct
from dataclasses import dataclass

PR_SET_SECCOMP = 22
PR_SET_NO_NEW_PRIVS = 38
SECCOMP_MODE_FILTER = 2
SECCOMP_RET_ERRNO = 0x0005_0000
SECCOMP_RET_ALLOW = 0x7FFF_0000
# Classic BPF opcodes, and offsets in struct seccomp_data.
LOAD_WORD, JUMP_IF_EQUAL, JUMP_IF_AT_LEAST, RETURN = 0x20, 0x15, 0x35, 0x06
NUMBER_OFFSET, THIRD_ARGUMENT_OFFSET = 0, 32

SYS_MADVISE = 233 if platform.machine() == "aarch64" else 28
SYS_IO_URING_SETUP = 425
SYS_PROCESS_MADVISE = 440
MADV_GUARD_INSTALL = 102


@dataclass(frozen=True)
class Denial:
    """Fails the system call `number` with `error`, if its third argument is at least a minimum."""

    number: int
    error: int
    min_third_argument: int = 0


RESTRICTIONS: dict[str, list[Denial]] = {
    "none": [],
    # Linux before 6.13 has no guard regions, and limits the advice of process_madvise.
    "old_kernel": [Denial(SYS_MADVISE, errno.EINVAL, MADV_GUARD_INSTALL),
                   Denial(SYS_PROCESS_MADVISE, errno.EINVAL)],
    # Docker's default filter refuses both calls.
    "no_io_uring": [Denial(SYS_IO_URING_SETUP, errno.EPERM),
                    Denial(SYS_PROCESS_MADVISE, errno.EPERM)],
}


def encode_instruction(opcode: int, operand: int, skip_if_false: int = 0) -> bytes:
    return struct.pack("HBBI", opcode, 0, skip_if_false, operand)


def apply_restriction(name: str) -> None:
    """Applies RESTRICTIONS[name] to the calling process and to the programs that it executes."""
    if not RESTRICTIONS[name]:
        return
    instructions = []
    for denial in RESTRICTIONS[name]:
        instructions += [
            encode_instruction(LOAD_WORD, NUMBER_OFFSET),
            encode_instruction(JUMP_IF_EQUAL, denial.number, skip_if_false=3),
            encode_instruction(LOAD_WORD, THIRD_ARGUMENT_OFFSET),
            encode_instruction(JUMP_IF_AT_LEAST, denial.min_third_argument, skip_if_false=1),
            encode_instruction(RETURN, SECCOMP_RET_ERRNO | denial.error),
        ]
    instructions.append(encode_instruction(RETURN, SECCOMP_RET_ALLOW))
    code = ctypes.create_string_buffer(b"".join(instructions))
    program = ctypes.create_string_buffer(
        struct.pack("HP", len(instructions), ctypes.addressof(code)))
    prctl = ctypes.CDLL(None, use_errno=True).prctl
    prctl.argtypes = 5 * [ctypes.c_ulong]
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0
            or prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, ctypes.addressof(program), 0, 0) != 0):
        raise OSError(ctypes.get_errno(), f"cannot install the seccomp filter for {name}")
