"""Joins the code blocks of Markdown pages into one source file.

    extract.py LANGUAGE OUTPUT PAGE...

Each block gets a namespace. One that defines no function is put inside a function. Those that define main() are run.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

DEFINES_FUNCTION = re.compile(r"^(?!for |if |while |switch )[\w:<>]+[\w:<>&* ]* \w+\([^=;[]*\) \{", re.MULTILINE)
INCLUDE = re.compile(r"^#include .*$", re.MULTILINE)


def blocks(page: Path, language: str) -> Iterator[tuple[int, str]]:
    """Each block's first line and its code."""
    text = page.read_text(encoding="utf-8")
    for found in re.finditer(rf"^```{language}\n(.*?)^```$", text, re.MULTILINE | re.DOTALL):
        yield text.count("\n", 0, found.start(1)) + 1, found[1]


def source(language: str, pages: list[Path]) -> str:
    includes = ["#include <cstdio>", '#include "context.hpp"']
    parts: list[str] = []
    calls = []
    for page in pages:
        for line, code in blocks(page, language):
            includes += INCLUDE.findall(code)
            name = f"block_{len(parts)}"
            body = f'#line {line} "{page}"\n{INCLUDE.sub("", code)}'
            if not DEFINES_FUNCTION.search(code):
                body = f"void fragment() {{\n{body}}}\n"
            parts.append(f"namespace manual::{name} {{\n{body}}}")
            if "int main() {" in code:
                failure = f'std::puts("{page.name}:{line}: the program has failed")'
                calls.append(f"  if (manual::{name}::main() != 0) return {failure}, 1;")
    if not parts:
        sys.exit(f"extract.py: these pages have no {language} block")
    return "\n".join([*dict.fromkeys(includes), *parts, "int main() {", *calls, "}", ""])


if __name__ == "__main__":
    Path(sys.argv[2]).write_text(source(sys.argv[1], [Path(page) for page in sys.argv[3:]]), encoding="utf-8")
