"""The sections of a Markdown text."""

import re
from collections.abc import Iterator

from ctxstats.runtime.outline.model import LONGEST_SIGNATURE, Symbol
from msgspec.structs import replace

_HASHES = re.compile(r" {0,3}(#{1,6})[ \t]+(\S.*)")
_UNDERLINE = re.compile(r"={3,}|-{3,}")
_FENCE = re.compile(r"\s*(`{3,}+(?!.*`)|~{3,})")


def headings(text: str) -> list[Symbol]:
    lines = text.removeprefix("\ufeff").removesuffix("\n").split("\n")
    found: list[Symbol] = []
    around: list[tuple[int, int]] = []
    for number, level, title in _titles([line.rstrip()[:LONGEST_SIGNATURE] for line in lines]):
        while around and around[-1][0] >= level:
            _, ended = around.pop()
            found[ended] = replace(found[ended], last_line=number - 1)
        signature = f"{'#' * level} {title}"
        found.append(Symbol(title, "section", number, len(lines), signature, len(around)))
        around.append((level, len(found) - 1))
    return found


def _titles(lines: list[str]) -> Iterator[tuple[int, int, str]]:
    """The line, level and words of each heading outside code and front matter."""
    start = lines.index("---", 1) + 1 if lines[0] == "---" and "---" in lines[1:] else 0
    fence = paragraph = ""
    for number, line in enumerate(lines[start:], start + 1):
        above, paragraph = paragraph, ""
        if fence:
            closes = line.strip().startswith(fence) and not line.strip().strip(fence[0])
            fence = "" if closes else fence
        elif opened := _FENCE.match(line):
            fence = opened[1]
        elif marked := _HASHES.match(line):
            yield number, len(marked[1]), re.sub(r"(?<!\s)\s+#+$", "", marked[2])
        elif above and _UNDERLINE.fullmatch(line):
            yield number - 1, 1 if line[0] == "=" else 2, above
        elif not line.startswith((" ", "\t", "- ", "* ", ">", "|")):
            paragraph = line
