"""`ctx_read`: the outline, a symbol or some lines of a file or of a handle's text."""

import difflib
import io
import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, TextIO

from ...core.errors import UserError
from ..outline.outliner import Symbol, symbols
from ..permissions.restrictions import INVALID_PATH_CHARS
from ..storage import captures
from ..text_files import open_text
from .call import Arguments, ToolCall, ToolResponse, quote_web_text, refuse_if

_SHORT_CHARS = 2_000  # Up to here, the text itself costs less than its outline and another turn.
_MAX_OVERVIEW_CHARS = 6_000
_MAX_OUTLINED_CHARS = 4_000_000  # A longer text can be read only by lines.

MAX_ANSWER_CHARS = 20_000

_INVALID_PATH = "A path can't hold a NUL or half a character. Give a file's path, or a handle."
_READ_CHARS = 1 << 20
_RANGE = re.compile(r"(\d{1,12})(?:@(\d{1,12}))?(?:([-–:,]|\.\.)(\d{1,12})?)?|-(\d{1,12})")


class ReadArguments(Arguments, frozen=True):
    target: str
    lines: str | int = ""
    symbol: str = ""


class LineRange(NamedTuple):
    first: int
    last: int
    skipped: int = 0
    """How many characters to skip in the first line, which was too long for one answer."""


def read(call: ToolCall, args: ReadArguments) -> ToolResponse:
    if captures.is_handle(args.target):
        capture = _load_capture(call, args.target)
        is_page = capture.kind is captures.CaptureKind.PAGE
        text = io.StringIO(capture.text, newline="\n")
        return ToolResponse(TextViewer(args.target, text, is_page).answer(args))
    if INVALID_PATH_CHARS.search(args.target):
        raise UserError(_INVALID_PATH)
    path = os.path.join(call.folder, os.path.expanduser(args.target))
    refuse_if(call.permissions.refusal_to_read(path))
    with open_text(path, args.target) as file:
        viewer = TextViewer(args.target, file, check=partial(_check_range, call))
        return ToolResponse(viewer.answer(args))


def _check_range(call: ToolCall, wanted: LineRange) -> None:
    limit = wanted.last - wanted.first + 1
    refuse_if(call.permissions.refusal_of_parameters("Read", offset=wanted.first, limit=limit))


def _load_capture(call: ToolCall, handle: str) -> captures.Capture:
    capture = None
    if call.workspace.database.exists():
        with call.workspace.db() as db:
            capture = captures.find(db, handle)
    if capture is None:
        raise UserError(f"This project has no {handle}. Run the command or fetch the page again.")
    is_own = capture.session == call.session
    refuse_if(call.permissions.refusal_to_recall(capture.kind, capture.source, is_own))
    return capture


@dataclass(frozen=True)
class TextViewer:
    """Shows parts of one file or capture."""

    name: str
    text: TextIO
    is_page: bool = False
    check: Callable[[LineRange], None] = lambda _: None
    """Raises if the lines that were asked for by number may not be read."""

    def answer(self, args: ReadArguments) -> str:
        total = count_lines(self.text)
        if not total:
            return f"{self.name} is empty."
        if args.lines != "":
            self.check(wanted := _parse_range(str(args.lines), total))
            return self.lines(wanted)
        if args.symbol:
            return self._symbol(args.symbol.strip())
        found = self.symbols() if len(self._start(_SHORT_CHARS + 1)) > _SHORT_CHARS else []
        if found:
            return f"Outline of {total} lines. Ask for a symbol or lines.\n{self.outline(found)}"
        return self.lines(LineRange(1, total), _MAX_OVERVIEW_CHARS)

    def lines(self, wanted: LineRange, max_chars: int = MAX_ANSWER_CHARS) -> str:
        shown, rest = _numbered_lines(self.text, wanted, max_chars)
        return self._marked(shown) + (f'\n[More: lines="{rest}"]' if rest else "")

    def symbols(self) -> list[Symbol]:
        text = self._start(_MAX_OUTLINED_CHARS + 1)
        if len(text) > _MAX_OUTLINED_CHARS:
            return []
        return symbols("page.md" if self.is_page else self.name, text.replace("\r\n", "\n"))

    def outline(self, found: list[Symbol], max_chars: int = _MAX_OVERVIEW_CHARS) -> str:
        """Format an outline. If it is too long, drop the inner symbols first, then the last."""
        depths = sorted({symbol.depth for symbol in found}, reverse=True)
        for deepest in depths:
            rows = [
                f"{' ' * s.depth}{s.first_line}-{s.last_line} {s.signature or s.name}"
                for s in found
                if s.depth <= deepest
            ]
            if sum(len(row) + 1 for row in rows) <= max_chars:
                break
        shown = "\n".join(rows)
        if len(shown) > max_chars:
            shown = shown[:max_chars].rpartition("\n")[0]
        left_out = len(found) - shown.count("\n") - 1
        note = f"\n[{left_out} more not listed; ctx_search finds them]" if left_out else ""
        return self._marked(shown) + note

    def _symbol(self, name: str) -> str:
        found = self.symbols()
        if not found:
            raise UserError(f"No symbols are known in {self.name}. Ask for lines.")
        named = _symbols_named(found, name)
        if not named:
            close = difflib.get_close_matches(name, {symbol.name for symbol in found})
            hint = f"Close: {self._marked(', '.join(close))}" if close else "See its outline."
            raise UserError(f"{self.name} has no symbol {name[:100]}. {hint}")
        first, *others = named
        shown = self.lines(LineRange(first.first_line, first.last_line))
        places = ", ".join(f"{other.first_line}-{other.last_line}" for other in others[:20])
        return shown + (f"\n[Also defined at lines {places}]" if others else "")

    def _start(self, length: int) -> str:
        self.text.seek(0)
        return self.text.read(length)

    def _marked(self, text: str) -> str:
        return quote_web_text(text) if self.is_page else text


def _symbols_named(found: list[Symbol], name: str) -> list[Symbol]:
    """Return the symbols with this name or ending in it, or else those equal but for case."""
    dotted = name.replace("::", ".").removesuffix("()")
    whole = [symbol for symbol in found if symbol.qualified in (name, dotted)]
    ending = [symbol for symbol in found if f".{symbol.qualified}".endswith(f".{dotted}")]
    loose = [symbol for symbol in found if symbol.name.lower() == name.lstrip("# ").lower()]
    return list(dict.fromkeys(whole + ending)) or loose


def count_lines(text: TextIO) -> int:
    text.seek(0)
    count, last = 0, "\n"
    while chunk := text.read(_READ_CHARS):
        count, last = count + chunk.count("\n"), chunk[-1]
    return count + (last != "\n")


def _parse_range(words: str, total: int) -> LineRange:
    found = _RANGE.fullmatch(words.replace(" ", ""))
    if not found:
        raise UserError(f"lines can't be {words[:40]!r}. Give 10-80, 10- or -20 (the last 20).")
    first, skipped, to, last, tail = found.groups()
    if tail:
        return LineRange(max(total - max(int(tail), 1), 0) + 1, total)
    start = max(int(first), 1)
    end = int(last) if last else total if to else start
    if start > total or end < start:
        raise UserError(f"There are no lines {words}: it has lines 1-{total}.")
    return LineRange(start, min(end, total), int(skipped or 0))


def _numbered_lines(text: TextIO, wanted: LineRange, max_chars: int) -> tuple[str, str]:
    """Return the numbered lines, and the range of any that did not fit."""
    shown: list[str] = []
    room = max_chars
    for number, line in _read_lines(text, wanted, max_chars + 1):
        if len(line) > room:
            if shown:
                return "\n".join(shown), f"{number}-{wanted.last}"
            return f"{number}\t{line[:room]}", f"{number}@{wanted.skipped + room}-{wanted.last}"
        shown.append(f"{number}\t{line}")
        room -= len(shown[-1]) + 1
    return "\n".join(shown), ""


def _read_lines(text: TextIO, wanted: LineRange, max_chars: int) -> Iterator[tuple[int, str]]:
    text.seek(0)
    for _ in range(wanted.first - 1):
        while (piece := text.readline(_READ_CHARS)) and not piece.endswith("\n"):
            pass
    skipped = wanted.skipped
    while skipped > 0 and (piece := text.readline(min(skipped, _READ_CHARS))):
        skipped -= len(piece)
        if piece.endswith("\n"):
            raise UserError(f"Line {wanted.first} has fewer than {wanted.skipped} characters.")
    for number in range(wanted.first, wanted.last + 1):
        # Read two more for the line ending. A line that is cut here is too long, and so the last.
        yield number, text.readline(max_chars + 2).removesuffix("\n").removesuffix("\r")
