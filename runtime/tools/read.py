"""`ctx_read`: the outline, a symbol or some lines of a file or of a handle's text."""

import difflib
import io
import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TextIO

from ctxstats.core.errors import UserError
from ctxstats.runtime import captures
from ctxstats.runtime.outline import Symbol, symbols
from ctxstats.runtime.permissions.rules import IN_NO_PATH
from ctxstats.runtime.tools.call import Arguments, Call, Result, refuse_if
from ctxstats.runtime.tools.pages import as_data
from ctxstats.runtime.tools.ranges import LONGEST_ANSWER, Range, count_lines, numbered, parse_range
from ctxstats.runtime.tools.text_files import opened_text

# Up to here, the text itself costs less than its outline and another turn.
_SHORT = 2_000
_LONGEST_OVERVIEW = 6_000
_LONGEST_TO_OUTLINE = 4_000_000


class Read(Arguments, frozen=True):
    target: str
    lines: str | int = ""
    symbol: str = ""


def read(call: Call, asked: Read) -> Result:
    if captures.is_handle(asked.target):
        capture = _capture(call, asked.target)
        is_page = capture.kind is captures.Kind.PAGE
        text = io.StringIO(capture.text, newline="\n")
        return Result(Reading(asked.target, text, is_page).answer(asked))
    if IN_NO_PATH.search(asked.target):
        raise UserError(
            "A path can't hold a NUL or half a character. Give a file's path, or a handle."
        )
    path = os.path.join(call.folder, os.path.expanduser(asked.target))
    refuse_if(call.permissions.against_reading(path))
    with opened_text(path, asked.target) as file:
        return Result(Reading(asked.target, file, check=partial(_check_range, call)).answer(asked))


def _check_range(call: Call, wanted: Range) -> None:
    limit = wanted.last - wanted.first + 1
    refuse_if(call.permissions.against_parameters("Read", offset=wanted.first, limit=limit))


def _capture(call: Call, handle: str) -> captures.Capture:
    capture = None
    if call.site.database.exists():
        with call.site.db() as db:
            capture = captures.find(db, handle)
    if capture is None:
        raise UserError(f"This project has no {handle}. Run the command or fetch the page again.")
    is_own = capture.session == call.session
    refuse_if(call.permissions.against_recalling(capture.kind, capture.source, is_own))
    return capture


@dataclass(frozen=True)
class Reading:
    name: str
    text: TextIO
    is_page: bool = False
    check: Callable[[Range], None] = lambda _: None
    """Raises if the lines that were asked for by number may not be read."""

    def answer(self, asked: Read) -> str:
        total = count_lines(self.text)
        if not total:
            return f"{self.name} is empty."
        if asked.lines != "":
            self.check(wanted := parse_range(str(asked.lines), total))
            return self.lines(wanted)
        if asked.symbol:
            return self._symbol(asked.symbol.strip())
        found = self.symbols() if len(self._start(_SHORT + 1)) > _SHORT else []
        if found:
            return f"Outline of {total} lines. Ask for a symbol or lines.\n{self.outline(found)}"
        return self.lines(Range(1, total), _LONGEST_OVERVIEW)

    def lines(self, wanted: Range, longest: int = LONGEST_ANSWER) -> str:
        shown, rest = numbered(self.text, wanted, longest)
        return self._marked(shown) + (f'\n[More: lines="{rest}"]' if rest else "")

    def symbols(self) -> list[Symbol]:
        text = self._start(_LONGEST_TO_OUTLINE + 1)
        if len(text) > _LONGEST_TO_OUTLINE:
            return []
        return symbols("page.md" if self.is_page else self.name, text.replace("\r\n", "\n"))

    def outline(self, found: list[Symbol], longest: int = _LONGEST_OVERVIEW) -> str:
        """Where it is too long, the inner symbols go first, then the last ones."""
        depths = sorted({symbol.depth for symbol in found}, reverse=True)
        for deepest in depths:
            rows = [_row(symbol) for symbol in found if symbol.depth <= deepest]
            if sum(len(row) + 1 for row in rows) <= longest:
                break
        shown = "\n".join(rows)
        if len(shown) > longest:
            shown = shown[:longest].rpartition("\n")[0]
        left_out = len(found) - shown.count("\n") - 1
        note = f"\n[{left_out} more not listed; ctx_search finds them]" if left_out else ""
        return self._marked(shown) + note

    def _symbol(self, name: str) -> str:
        found = self.symbols()
        if not found:
            raise UserError(f"No symbols are known in {self.name}. Ask for lines.")
        named = _named(found, name)
        if not named:
            close = difflib.get_close_matches(name, {symbol.name for symbol in found})
            hint = f"Close: {self._marked(', '.join(close))}" if close else "See its outline."
            raise UserError(f"{self.name} has no symbol {name[:100]}. {hint}")
        first, *others = named
        shown = self.lines(Range(first.first_line, first.last_line))
        places = ", ".join(f"{other.first_line}-{other.last_line}" for other in others[:20])
        return shown + (f"\n[Also defined at lines {places}]" if others else "")

    def _start(self, length: int) -> str:
        self.text.seek(0)
        return self.text.read(length)

    def _marked(self, text: str) -> str:
        return as_data(text) if self.is_page else text


def _named(found: list[Symbol], name: str) -> list[Symbol]:
    """The best of: its whole name, the end of that, and the same in another case."""
    dotted = name.replace("::", ".").removesuffix("()")
    whole = [symbol for symbol in found if symbol.qualified in (name, dotted)]
    ending = [symbol for symbol in found if f".{symbol.qualified}".endswith(f".{dotted}")]
    loose = [symbol for symbol in found if symbol.name.lower() == name.lstrip("# ").lower()]
    return list(dict.fromkeys(whole + ending)) or loose


def _row(symbol: Symbol) -> str:
    place = f"{symbol.first_line}-{symbol.last_line}"
    return f"{' ' * symbol.depth}{place} {symbol.signature or symbol.name}"
