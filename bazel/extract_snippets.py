#!/usr/bin/env python3
"""Turns the C++ blocks of Markdown files into sources: one for each program, one for the rest."""

import argparse
import re
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

# A fenced block of any language, so that an example of a fence inside another is skipped.
ITEM = re.compile(
    r"^[ \t]*(?P<fence>`{3,})[ \t]*(?P<language>[^\s`]*)[^\n`]*\n"
    r"(?P<code>.*?)^[ \t]*(?P=fence)`*[ \t]*$"
    r"|^[ \t]*<!--\s*doc-test:\s*(?P<directive>[\w-]*)(?P<given>.*?)-->",
    re.MULTILINE | re.DOTALL | re.IGNORECASE,
)
NOT_CODE = re.compile(
    r"""//[^\n]*|/\*.*?\*/|^[ \t]*#[^\n]*|R"(\w*)\(.*?\)\1"|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\])'""",
    re.MULTILINE | re.DOTALL,
)
INCLUDE = re.compile(r"^[ \t]*#[ \t]*include\b.*$", re.MULTILINE)
MAIN = re.compile(r"^(int|auto)\s+main\s*\(", re.MULTILINE)
# The start of a declaration that cannot stand inside a function.
DEFINITION = re.compile(
    r"\s*(?:(?:template|namespace|struct|class|inline)\b"
    r"|(?:TEST|TYPED_TEST|INSTANTIATE|DEFINE)\w*\("
    r"|(?!(?:if|else|for|while|do|switch|try|catch|return)\b)"
    r"(?:\[\[.*?\]\]\s*)?[\w:<>,*& \n]+[ *&\n][\w:]+\(.*?\)[^;(){}=]*\{.*\}$)",
    re.DOTALL,
)

STANDARD_HEADERS = (
    "atomic chrono cstdio expected memory mutex optional print string thread utility vector"
).split()
# Examples declare variables and functions that they do not use.
IGNORED_WARNINGS = (
    "unused-variable unused-but-set-variable unused-parameter unused-function"
).split()
EXIT_AT_START = (
    "#include <cstdlib>\n[[gnu::constructor]] static void SkipRun() { std::_Exit(0); }\n"
)


@dataclass
class Snippet:
    doc: Path
    line: int
    code: str
    given: bool = False
    run: bool = True

    def format_with_location(self, start: int = 0, end: int | None = None) -> str:
        """Returns part of the code, marked so that the compiler's messages name the document."""
        line = self.line + self.code.count("\n", 0, start)
        return f'#line {line} "{self.doc}"\n{self.code[start:end]}\n'


def read_snippets(doc: Path) -> list[Snippet]:
    text = doc.read_text(encoding="utf-8")
    snippets = []
    run = True
    for item in ITEM.finditer(text):
        line = text.count("\n", 0, item.start()) + 1
        if item["fence"]:
            if item["language"].lower() in ("cpp", "c++", "cc"):
                snippets.append(Snippet(doc, line + 1, textwrap.dedent(item["code"]), run=run))
            run = True
        elif item["directive"].lower() == "given":
            snippets.append(Snippet(doc, line, item["given"], given=True))
        elif item["directive"].lower() == "no-run":
            run = False
        else:
            sys.exit(f"{doc}:{line}: unknown doc-test '{item['directive']}'; use given or no-run")
    return snippets


def find_end_of_definitions(code: str) -> int:
    """Returns the offset past the last top-level item that needs namespace scope."""
    masked_code = NOT_CODE.sub(lambda match: " " * len(match[0]), code)
    depth = start = end = 0
    for token in re.finditer(r"[({;)]|}(\s*;)?", masked_code):
        depth += (token[0] in "({") - (token[0][0] in ")}")
        if depth == 0 and token[0] != ")":
            if DEFINITION.match(masked_code, start, token.end()):
                end = token.end()
            start = token.end()
    return end


def make_fragments_source(docs: list[list[Snippet]], headers: list[str]) -> str:
    """Nests a document's fragments, so that each sees earlier definitions and may replace them."""
    includes = [f"#include <{header}>" for header in STANDARD_HEADERS]
    includes += [f'#include "{header}"' for header in headers]
    body = [f'#pragma GCC diagnostic ignored "-W{warning}"' for warning in IGNORED_WARNINGS]
    # A fragment may return early, as if from the function around it.
    body += ['#pragma GCC diagnostic ignored "-Wreturn-type"']
    body += ["using namespace std::chrono_literals;"]
    for number, fragments in enumerate(docs):
        for fragment in fragments:
            includes += INCLUDE.findall(fragment.code)
            fragment.code = INCLUDE.sub("", fragment.code)
            split = len(fragment.code) if fragment.given else find_end_of_definitions(fragment.code)
            body += [f"namespace doc{number}_line{fragment.line} {{"]
            body += [fragment.format_with_location(0, split)]
            body += ["auto Statements() {", fragment.format_with_location(split), "}"]
        body += ["}" * len(fragments)]
    return "\n".join(includes + body) + "\n"


def is_program(snippet: Snippet) -> bool:
    return MAIN.search(snippet.code) is not None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--docs", type=Path, nargs="+", required=True)
    parser.add_argument("--headers", nargs="*", default=[], help="included before the fragments")
    parser.add_argument("--fragments", type=Path, required=True, help="the fragments' output file")
    parser.add_argument("--programs", type=Path, nargs="*", default=[], help="one for each main()")
    args = parser.parse_args()

    docs = [read_snippets(doc) for doc in args.docs]
    programs = [snippet for doc in docs for snippet in doc if is_program(snippet)]
    if len(programs) != len(args.programs):
        names = ", ".join(map(str, args.docs))
        sys.exit(f"{names}: set `programs = {len(programs)}`, the number of blocks with a main()")
    for program, path in zip(programs, args.programs):
        suffix = "" if program.run else EXIT_AT_START
        path.write_text(program.format_with_location() + suffix, "utf-8")
    fragments = [[snippet for snippet in doc if not is_program(snippet)] for doc in docs]
    args.fragments.write_text(make_fragments_source(fragments, args.headers), "utf-8")


if __name__ == "__main__":
    main()
