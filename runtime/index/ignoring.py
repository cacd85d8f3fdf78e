"""Reading `.gitignore` where there is no git to ask."""

import fnmatch
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from ctxstats.core.errors import UserError
from ctxstats.runtime.index.exclusions import LARGEST_FILE
from ctxstats.runtime.tools.text_files import opened_text
from ctxstats.runtime.wildcards import covers
from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

_MOST_LINES = 10_000


class _Rule(NamedTuple):
    pattern: GitIgnoreSpecPattern
    last_step: re.Pattern[str]
    only_folders: bool
    depth: int | None
    """How many folders down it matches, if that is fixed."""

    def applies(self, path: str, name: str, is_folder: bool) -> bool:
        """To this very path: pathspec also matches all that is below it, which `!` may lift."""
        if not self.last_step.match(name) or (self.only_folders and not is_folder):
            return False
        is_as_deep = self.depth in (None, path.count("/"))
        excludes = bool(self.pattern.include)
        return is_as_deep and covers(self.pattern, path + "/" * is_folder, in_doubt=excludes)


class IgnoreFile:
    def __init__(self, file: str, folder: str) -> None:
        """`folder` is where it holds: relative to the top, and empty or ending in a slash."""
        self._folder = folder
        self._rules = list(_rules(file))[::-1]
        # Most names end no rule, and one pattern says so many times sooner than all of them.
        self._any_name = re.compile("|".join(rule.last_step.pattern for rule in self._rules))

    def ignores(self, path: str, name: str, is_folder: bool) -> bool | None:
        """None if no rule is about it. The folders above it must have been asked about first."""
        if not self._any_name.match(name):
            return None
        inside = path[len(self._folder) :]
        found = (rule for rule in self._rules if rule.applies(inside, name, is_folder))
        return next((rule.pattern.include for rule in found), None)


def _rules(file: str) -> Iterator[_Rule]:
    lines = []
    with suppress(UserError), opened_text(file, file) as text:
        lines = text.read(LARGEST_FILE).splitlines()[:_MOST_LINES]
    for line in lines:
        # Git skips a line that is no pattern.
        with suppress(ValueError, re.error):
            # `a/**` is about what is in the folder, and not the folder.
            pattern = GitIgnoreSpecPattern(re.sub(r"/\*\*(?=/?$)", "/**/*", line))
            if pattern.include is not None:
                yield _rule(pattern, line.removeprefix("!").rstrip())


def _rule(pattern: GitIgnoreSpecPattern, written: str) -> _Rule:
    steps = written.rstrip("/")
    # fnmatch knows no escapes, and reads some brackets otherwise.
    loose = re.sub(r"(?:\\|\[\^|\[\[).*", "*", steps.rpartition("/")[2])
    depth = steps.lstrip("/").count("/") if "/" in steps and "**" not in steps else None
    return _Rule(pattern, re.compile(fnmatch.translate(loose)), written.endswith("/"), depth)
