#!/usr/bin/env python3
"""Tests that an invalid document fails; testdata/manual.md covers valid ones.

The first argument is the compiler's path.
"""

import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

EXTRACTOR = Path(__file__).absolute().with_name("extract_snippets.py")
COMPILER = Path(sys.argv.pop(1)).absolute()


def compile_markdown(markdown: str) -> subprocess.CompletedProcess[str]:
    with tempfile.TemporaryDirectory() as directory:
        Path(directory, "doc.md").write_text(markdown)
        script = '"$0" --docs doc.md --fragments all.cc && "$1" -std=c++23 -fsyntax-only all.cc'
        command = ["sh", "-c", script, str(EXTRACTOR), str(COMPILER)]
        return subprocess.run(command, cwd=directory, capture_output=True, text=True)


class ExtractSnippetsTest(unittest.TestCase):
    def assert_fails(self, markdown: str, *messages: str) -> None:
        result = compile_markdown(markdown)
        self.assertNotEqual(result.returncode, 0)
        for message in messages:
            self.assertIn(message, result.stderr)

    def test_compile_errors_name_the_line_of_the_document(self) -> None:
        self.assert_fails(
            "Text\n\n``` C++\nint F() { return first; }\n\nF(second);\n```\n",
            "doc.md:4:",
            "doc.md:6:",
        )

    def test_an_uncounted_program_gives_the_count(self) -> None:
        self.assert_fails("```cpp\nint main() {}\n```\n", "programs = 1")

    def test_an_unknown_directive_lists_the_valid_ones(self) -> None:
        self.assert_fails("\n<!-- doc-test: skip -->\n", "doc.md:2:", "given or no-run")


if __name__ == "__main__":
    unittest.main()
