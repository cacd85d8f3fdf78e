"""The regular expressions of profiles and of the config, none of which may hang the reader.

Ours are shown to take linear time. A user's may take for ever, and `re` can't be stopped outside
the main thread, so those run in the `regex` package, which takes a time limit.
"""

import re
from collections.abc import Iterable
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

    @cached_property
    def _compiled(self) -> object:
        import regex

        return regex.compile(self._source, regex.MULTILINE)

    def _run(self, method: str, text: str) -> object:
        """Run a method of the pattern. The first time-out raises, and later calls match nothing."""
        if self._gave_up:
            return None
        try:
            return getattr(self._compiled, method)(text, timeout=MAX_SECONDS, concurrent=True)
        except TimeoutError:
            self._gave_up = True
            problem = f"took over {MAX_SECONDS:g} s and is now ignored. Simplify it"
            raise TimeoutError(f"your pattern `{self._source}` {problem}") from None


Pattern = re.Pattern[str] | _TimeLimitedPattern
_compiled_patterns: dict[str, Pattern] = {}


def pattern(source: str) -> Pattern:
    """Return the compiled pattern. Raise ValueError if it is not a regular expression."""
    if source not in _compiled_patterns:
        compile_pattern(source)
        _compiled_patterns[source] = _TimeLimitedPattern(source)
    return _compiled_patterns[source]


def trust(sources: Iterable[str]) -> None:
    """Register our own patterns to run with no time limit, so that `regex` need not be imported."""
    _compiled_patterns.update((source, re.compile(source, re.MULTILINE)) for source in sources)
