"""The regular expressions of profiles and of the config, none of which may hang the reader.

Ours are shown to take linear time. A user's may take for ever, and `re` can't be stopped outside
the main thread, so those run in the `regex` package, which takes a time limit.
"""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any, cast

from ..core.patterns import compile_pattern

MAX_SECONDS = 2.0


class _TimeLimitedPattern:
    def __init__(self, source: str) -> None:
        self._source = source
        self._gave_up = False

    def search(self, text: str) -> re.Match[str] | None:
        return cast(re.Match[str] | None, self._run("search", text))

    def fullmatch(self, text: str) -> re.Match[str] | None:
        return cast(re.Match[str] | None, self._run("fullmatch", text))

    def findall(self, text: str) -> list[Any]:
        return cast(list[Any], self._run("findall", text) or [])

    def finditer(self, text: str) -> Iterator[re.Match[str]]:
        return iter(cast(list[re.Match[str]], self._run("finditer", text) or []))

    @cached_property
    def _compiled(self) -> object:
        import regex

        return regex.compile(self._source, regex.MULTILINE)

    def _run(self, method: str, text: str) -> object:
        """Run a method of the pattern. The first time-out raises, and later calls match nothing."""
        if self._gave_up:
            return None
        try:
            found = getattr(self._compiled, method)(text, timeout=MAX_SECONDS, concurrent=True)
            return list(found) if method == "finditer" else found
        except TimeoutError:
            self._gave_up = True
            problem = f"took over {MAX_SECONDS:g} s and is now ignored. Simplify it"
            raise TimeoutError(f"your pattern `{self._source}` {problem}") from None


Pattern = re.Pattern[str] | _TimeLimitedPattern
_compiled_patterns: dict[str, Pattern] = {}
_trusted: set[str] = set()


def pattern(source: str) -> Pattern:
    """Return the compiled pattern. Raise ValueError if it is not a regular expression."""
    if source not in _compiled_patterns:
        compiled = compile_pattern(source)
        _compiled_patterns[source] = compiled if source in _trusted else _TimeLimitedPattern(source)
    return _compiled_patterns[source]


def check(*sources: str) -> None:
    """Raise ValueError if one is not a regular expression. Ours are compiled only when used."""
    for source in sources:
        if source not in _trusted:
            pattern(source)


def trust(sources: Iterable[str]) -> None:
    """Register our own patterns to run with no time limit, so that `regex` need not be imported."""
    _trusted.update(sources)
