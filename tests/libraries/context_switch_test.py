#!/usr/bin/env python3
"""Checks the context switch's generated code, for CPU features that the host may not have.

Usage: context_switch_test.py COMPILER
"""

import re
import subprocess
import sys
import tempfile
import unittest
from dataclasses import dataclass

SWITCH_CALL = "weft::internal::weft_switch_registers(nullptr, nullptr);"
X86_COMPILERS = [[sys.argv.pop(1)], ["clang-22"]]
AARCH64_COMPILER = ["clang-22", "--target=aarch64-linux-gnu"]


@dataclass
class RegisterClass:
    target_attribute: str
    value_type: str
    constraint: str  # Selects the class in an asm statement.
    register_count: int


def run_command(command: list[str], source: str = "") -> str:
    return subprocess.check_output(command, input=source, text=True)


def find_surviving_registers(compiler: list[str], registers: RegisterClass, call: str) -> set[str]:
    """Fills the registers before `call`, and returns those that are not reloaded after it."""
    names = [f"value{index}" for index in range(registers.register_count)]
    outputs = ", ".join(f'"={registers.constraint}"({name})' for name in names)
    inputs = ", ".join(f'"{registers.constraint}"({name})' for name in names)
    operands = " ".join(f"%{index}" for index in range(len(names)))
    attribute = f'[[gnu::target("{registers.target_attribute}")]]'
    source = f"""
        #include "stack/context_switch.h"
        using Vector512 [[gnu::vector_size(64)]] = double;
        {attribute if registers.target_attribute else ""} void HoldValues() {{
          {registers.value_type} {", ".join(names)};
          asm volatile("" : {outputs});
          {call}
          asm volatile("/* AFTER_SWITCH */" : : : "memory");
          asm volatile("/* USE {operands} */" : : {inputs});
        }}"""
    flags = ["-std=c++23", "-O2", "-I."]
    if "clang" in compiler[0]:
        flags.append("-fno-integrated-as")  # Keeps the comments.
    assembly = run_command([*compiler, *flags, "-S", "-o-", "-xc++", "-"], source)
    before_use, use = assembly.split("USE")
    switch_marker = "weft_switch_registers" if call else "AFTER_SWITCH"
    reloaded = set(re.findall(r"\w+", before_use.partition(switch_marker)[2]))
    used = set(re.findall(r"\w+", use.partition("*/")[0]))
    assert len(used) == len(names), use
    return used - reloaded


class RegisterTest(unittest.TestCase):
    def check_all_reloaded(self, compiler: list[str], registers: RegisterClass) -> None:
        with self.subTest(compiler=compiler, registers=registers):
            self.assertEqual(find_surviving_registers(compiler, registers, SWITCH_CALL), set())
            # Without the switch the values do stay in their registers.
            self.assertNotEqual(find_surviving_registers(compiler, registers, ""), set())

    def test_avx512_target_attribute(self) -> None:
        target = "avx512f,avx512bw"
        for compiler in X86_COMPILERS:
            self.check_all_reloaded(compiler, RegisterClass(target, "Vector512", "v", 30))
            self.check_all_reloaded(compiler, RegisterClass(target, "unsigned long", "k", 7))

    def test_apx(self) -> None:
        flags = ["-mapxf", "-mapx-inline-asm-use-gpr32", "-fno-omit-frame-pointer"]
        for compiler in X86_COMPILERS:
            self.check_all_reloaded([*compiler, *flags], RegisterClass("", "long", "r", 28))

    def test_sve(self) -> None:
        self.check_all_reloaded(AARCH64_COMPILER, RegisterClass("+sve", "__SVFloat64_t", "w", 30))
        self.check_all_reloaded(AARCH64_COMPILER, RegisterClass("+sve", "__SVBool_t", "Upa", 16))


class ShadowStackTest(unittest.TestCase):
    def check_mark_is_dropped(self, compiler: list[str], mark: str) -> None:
        """Links a marked object without the switch, and then with it."""

        def read_notes(*sources: str) -> str:
            with tempfile.NamedTemporaryFile() as output:
                flags = ["-fuse-ld=lld", "-shared", "-nostdlib", "-o", output.name]
                run_command([*compiler, *flags, *sources, "-xc", "-"], "void Marked(void) {}")
                return run_command(["llvm-readelf-22", "--notes", output.name])

        self.assertIn(mark, read_notes())
        self.assertNotIn(mark, read_notes("stack/context_switch.S"))

    def test_program_is_not_marked_compatible(self) -> None:
        self.check_mark_is_dropped(["clang-22", "-fcf-protection=full"], "SHSTK")
        self.check_mark_is_dropped([*AARCH64_COMPILER, "-mbranch-protection=standard"], "GCS")

    def test_forced_shadow_stack_is_refused(self) -> None:
        program = "tests/libraries/forced_shadow_stack"
        result = subprocess.run([program], capture_output=True, text=True)
        self.assertEqual(result.returncode, 2)
        self.assertIn("this process has a hardware shadow stack", result.stderr)


if __name__ == "__main__":
    unittest.main()
