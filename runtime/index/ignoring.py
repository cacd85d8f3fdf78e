"""Reading `.gitignore` where there is no git to ask."""

import fnmatch
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

from ...errors import UserError
from ..tools.text_files import opened_text
from .exclusions import LARGEST_FILE


class _Rule(NamedTuple):
    pattern: GitIgnoreSpecPattern
    last_step: re.Pattern[str]
    only_folders: bool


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
        inside = path[len(self._folder) :] + "/" * is_folder
        for pattern, last_step, only_folders in self._rules:
            can_apply = last_step.match(name) and (is_folder or not only_folders)
            if can_apply and pattern.match_file(inside):
                return pattern.include
        return None


def _rules(file: str) -> Iterator[_Rule]:
    lines = []
    with suppress(UserError), opened_text(file, file) as text:
        lines = text.read(LARGEST_FILE).splitlines()
    for line in lines:
        # Git skips a line that is no pattern.
        with suppress(ValueError, re.error):
            pattern = GitIgnoreSpecPattern(line)
            if pattern.include is not None:
                step = line.removeprefix("!").rstrip().rstrip("/").rpartition("/")[2]
                # fnmatch knows no escapes, and reads some brackets otherwise.
                loose = re.sub(r"(?:\\|\[\^|\[\[).*", "*", step)
                last_step = re.compile(fnmatch.translate(loose))
                yield _Rule(pattern, last_step, line.rstrip().endswith("/"))
