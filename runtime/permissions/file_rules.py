"""Match paths against `Read` and `Edit` rules, which are gitignore patterns with anchors."""

import os
import re
import unicodedata
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from pathspec import RegexPattern
from pathspec.patterns.gitignore.basic import GitIgnoreBasicPattern

from .known import PROTECTED_NAMES
from .restrictions import INVALID_PATH_CHARS, Rule

_WILDCARD = re.compile(r"[*?\[\\]")
_MAX_LINKS = 40

_MAX_SAFE_WILDCARDS = 3  # Each wildcard multiplies the time that a path can take by its length.
_MATCH_TIMEOUT_SECONDS = 0.05  # After this, the file is kept from the agent.


class _Pattern(NamedTuple):
    rule: Rule
    root: str
    spec: GitIgnoreBasicPattern
    literal_part: str  # Text that every matching path holds.

    def matches(self, path: str) -> bool:
        inside, denies = path[len(self.root) :], not self.rule.pattern.startswith("!")
        return path.startswith(self.root) and matches_in_time(self.spec, inside, on_timeout=denies)


class FileRules:
    def __init__(self, rules: list[Rule], folder: Path) -> None:
        self._whole_tool = next((rule for rule in rules if not rule.pattern), None)
        self._patterns = [
            pattern for rule in rules if rule.pattern for pattern in _patterns(rule, folder)
        ]

    def __bool__(self) -> bool:
        return bool(self._whole_tool or self._patterns)

    def covering_rule(self, path: str) -> Rule | None:
        """Return the rule that covers an absolute path, under any of its aliases."""
        if self._whole_tool or not self._patterns:
            return self._whole_tool
        return next(filter(None, map(self.rule_for_name, set(_aliases(path)))), None)

    def rule_for_name(self, path: str) -> Rule | None:
        """Return the rule whose pattern covers this one name, without asking the file system."""
        name = _fold(path)
        if not self._any_literal_part.search(name):
            return None
        matching = [pattern for pattern in self._patterns if pattern.matches(name)]
        for index, pattern in enumerate(matching):
            if not _is_negated(pattern, matching[index:], name):
                return pattern.rule
        return None

    @cached_property
    def _any_literal_part(self) -> re.Pattern[str]:
        """A quick first test, since the index asks about every file of a project."""
        return re.compile("|".join({re.escape(each.literal_part) for each in self._patterns}))


def is_protected(path: str) -> bool:
    """Return whether the client guards a path against writes, under any of its aliases."""
    for name in map(_fold, _aliases(path)):
        steps = name.replace("/.claude/worktrees/", "/").split("/")
        if not PROTECTED_NAMES.isdisjoint(steps) or "/.config/git/" in name:
            return True
    return False


def _is_negated(pattern: _Pattern, following: list[_Pattern], name: str) -> bool:
    """Return whether a later `!` in the same list lifts a rule. It can't in a covered folder."""
    rule = pattern.rule
    if rule.pattern.startswith("!"):
        return True
    if rule.pattern.startswith(("/", "~")) or pattern.matches(os.path.dirname(name) + "/"):
        return False
    return any(
        later.pattern.startswith("!") and (later.source, later.kind) == (rule.source, rule.kind)
        for later in (each.rule for each in following)
    )


def _patterns(rule: Rule, folder: Path) -> Iterator[_Pattern]:
    root, pattern = _split_anchor(rule.pattern.removeprefix("!"), rule.source.base, folder)
    # The client covers the folder itself too, so `secrets/**` holds at any depth.
    pattern = pattern.removesuffix("/**") or "**"
    places = {(root, pattern), (os.path.realpath(root), pattern)}
    if not rule.pattern.startswith("!"):
        places.add(_resolve_links(root, pattern))
    for start, text in places:
        glob = _fold(text)
        yield _Pattern(rule, _fold(start).rstrip("/") + "/", _compile(glob), _literal_part(glob))


def _literal_part(pattern: str) -> str:
    before_brackets = re.split(r"[\[\\]", pattern)[0]
    return max(re.split(r"[*?/\s]", before_brackets), key=len)


def _split_anchor(pattern: str, base: Path, folder: Path) -> tuple[str, str]:
    """Return the folder that a pattern starts from, and the pattern within it."""
    pattern = INVALID_PATH_CHARS.sub("", pattern)
    if pattern.startswith("//"):
        return "/", pattern[1:]
    if pattern.startswith("~/"):
        return str(Path.home()), pattern[1:]
    if pattern.startswith("/"):
        return str(base), pattern
    return str(folder), pattern.removeprefix("./")


def _resolve_links(root: str, pattern: str) -> tuple[str, str]:
    """Follow the links in a pattern's fixed start, so that a rule on a link covers its target."""
    steps = pattern.strip("/").split("/")
    plain = next((n for n, step in enumerate(steps) if _WILDCARD.search(step)), len(steps))
    if not plain:
        return root, pattern
    parent, name = os.path.split(os.path.realpath(os.path.join(root, *steps[:plain])))
    return parent, "/".join(["", _escape_glob(name), *steps[plain:]])


def _compile(pattern: str) -> GitIgnoreBasicPattern:
    escaped = "\\" + pattern if pattern.startswith(("#", "!")) else pattern
    try:
        return GitIgnoreBasicPattern(escaped)
    except (ValueError, re.error):
        return GitIgnoreBasicPattern(_escape_glob(pattern))


def _escape_glob(name: str) -> str:
    return _WILDCARD.sub(r"\\\g<0>", name)


def _aliases(path: str) -> Iterator[str]:
    """Yield a path's real name, and its name at each link on the way there."""
    yield os.path.realpath(path)
    for _ in range(_MAX_LINKS):
        yield os.path.normpath(path)
        path = os.path.join(os.path.realpath(os.path.dirname(path)), os.path.basename(path))
        yield path
        try:
            path = os.path.join(os.path.dirname(path), os.readlink(path))
        except OSError:
            return


def _fold(text: str) -> str:
    """Fold case and accents: the client ignores case, and macOS ignores how an accent is spelt."""
    return unicodedata.normalize("NFC", text).lower()


def matches_in_time(pattern: RegexPattern, path: str, *, on_timeout: bool) -> bool:
    """Match a gitignore pattern in bounded time, since a repository may have written it.

    If time runs out, return `on_timeout`, which should keep the file from the agent.
    """
    if pattern.regex is None:
        return False
    source = pattern.regex.pattern
    if source.count("*") + source.count("+") <= _MAX_SAFE_WILDCARDS:
        return pattern.regex.search(path) is not None
    import regex

    try:
        return regex.search(source, path, timeout=_MATCH_TIMEOUT_SECONDS) is not None
    except (TimeoutError, regex.error):
        return on_timeout
