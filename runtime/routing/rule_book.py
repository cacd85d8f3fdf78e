"""Load the routing rules: the user's `routing.toml` over the defaults, even while it is broken."""

import os
import re
import shlex
from contextlib import suppress
from enum import StrEnum
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from ...core.config import Section
from ...core.errors import UserError
from ...core.files import write_private
from ...core.paths import Paths, make_private_folder
from ...core.userfiles import parse_toml, read_settings_text, read_user_text

OUTSIDE = "outside"

_TABLE_START = re.compile(r"^(?=[ \t]*\[rules\b)", re.MULTILINE)
_LIST_KEYS = ("command", "unless", "writes")


class Action(StrEnum):
    OFF = "off"
    PASS = "pass"
    NUDGE = "nudge"
    SUBSTITUTE = "substitute"
    BLOCK = "block"


class Rule(Section, frozen=True):
    action: Action
    command: tuple[str, ...] = ()
    unless: tuple[str, ...] = ()
    unfiltered: bool = False
    writes: tuple[str, ...] = ()
    say: str = ""

    def __post_init__(self) -> None:
        if bool(self.command) == bool(self.writes):
            raise ValueError("It needs either `command` or `writes`, unless it names a default")
        if self.writes and self.unfiltered:
            raise ValueError("`unfiltered` goes with `command`, not `writes`")
        if self.action in (Action.NUDGE, Action.SUBSTITUTE) and not self.say.strip():
            raise ValueError("It needs `say`, to tell the agent what to do")
        for command in self.command:
            words = command_words(command)
            if not words or not {"|", "||", "&&", ";", ">", ">>"}.isdisjoint(words):
                raise ValueError(f"`{command}` is not one program with its arguments")


class RuleBook(Struct, frozen=True):
    rules: dict[str, Rule]  # The rules by name, in the order in which they are tried.
    problems: tuple[str, ...] = ()


@lru_cache(maxsize=1024)
def command_words(command: str) -> tuple[str, ...]:
    # A no-break space, pasted from a page, would make a rule that never matches.
    return tuple(shlex.split(" ".join(command.split())))


def load_rules(paths: Paths) -> RuleBook:
    """Read the rules. The file is read each time, so that an edit applies from the next call.

    A copy of its last good version is kept in the state folder, and applies while it is broken.
    """
    file, copy = paths.routing_rules, paths.runtime / "routing.last-good"
    if not os.path.lexists(file):
        copy.unlink(missing_ok=True)
        return with_defaults({})
    text = ""
    try:
        text = read_settings_text(file)
        own = _parse(text)
        problems = [f"{file}: {problem}." for problem in own.problems]
    except UserError as error:
        own, problems = RuleBook({}), [str(error)]
    if not problems:
        _save_last_good(text, copy)
        return with_defaults(own.rules)
    earlier = _parse(_read_last_good(copy)).rules
    kept = "its valid rules and its last good version" if earlier else "only its valid rules"
    advice = f"Until that is fixed, {kept} hold."
    return with_defaults(earlier | own.rules, *(f"{problem} {advice}" for problem in problems))


def with_defaults(own: dict[str, Rule], *problems: str) -> RuleBook:
    shipped = {name: _rule(name, {}) for name in _defaults() if name not in own}
    rules = {name: rule for name, rule in (own | shipped).items() if rule.action is not Action.OFF}
    return RuleBook(rules, problems)


@cache
def _defaults() -> dict[str, dict[str, Any]]:
    text = Path(__file__).with_name("defaults.toml").read_text("utf-8")
    return dict(parse_toml(text)["rules"])


@lru_cache(maxsize=8)
def _parse(text: str) -> RuleBook:
    """Parse a rules file. A mistake costs only the rule that it is in."""
    try:
        return _validate(parse_toml(text))
    except ValueError as error:
        valid: dict[str, Rule] = {}
        for table in _TABLE_START.split(text):
            with suppress(ValueError):
                valid |= _validate(parse_toml(table)).rules
        return RuleBook(valid, (f"not valid TOML: {error}",))


def _validate(document: dict[str, Any]) -> RuleBook:
    tables = document.pop("rules", {})
    problems = [f"unknown key `{key}`. A rule begins with [rules.NAME]" for key in document]
    if not isinstance(tables, dict):
        return RuleBook({}, ("a rule begins with [rules.NAME]",))
    rules = {}
    for name, table in tables.items():
        try:
            rules[name] = _rule(name, msgspec.convert(table, dict[str, Any]))
        except msgspec.ValidationError as error:
            problem = str(error).replace("`$.", "`").replace("Object contains unknown", "Unknown")
            problems.append(f"rule `{name}`: {problem}")
    return RuleBook(rules, tuple(problems))


def _rule(name: str, table: dict[str, Any]) -> Rule:
    """Build a rule. A table with a default's name changes only the keys that it gives."""
    listed = {key: [table[key]] for key in _LIST_KEYS if isinstance(table.get(key), str)}
    keys = _defaults().get(name, {}) | table | listed
    action = str(keys.get("action", "")).strip().lower()
    if action not in tuple(Action):
        raise msgspec.ValidationError(f"`action` must be one of {', '.join(Action)}")
    return msgspec.convert(keys | {"action": action}, Rule)


def _read_last_good(copy: Path) -> str:
    try:
        return read_user_text(copy)
    except UserError:
        return ""


def _save_last_good(text: str, copy: Path) -> None:
    # A full disk must not stop the rules that were just read.
    with suppress(UserError):
        if text != _read_last_good(copy):
            make_private_folder(copy.parent)
            write_private(copy, text.encode())


def problems(paths: Paths) -> list[str]:
    """Return what is wrong with the user's rules, and which rules apply meanwhile."""
    return list(load_rules(paths).problems)
