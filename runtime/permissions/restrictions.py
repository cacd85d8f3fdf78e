"""What a session may not do: rules that we can apply, and limits that we can't."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from ...clients.claude import settings
from ...clients.claude.command_line import is_json
from ...clients.claude.plugin_files import parse_settings
from . import known

INVALID_PATH_CHARS = re.compile("[\0\ud800-\udc7f\udd00-\udfff]")
"""Characters that JSON can hold, and that the system refuses in a path."""

# A rule is a tool's name, and perhaps a pattern in brackets that may hold spaces and commas.
_RULE = re.compile(r"(?:mcp__[^\s(]*|[A-Z*][\w*]*)(?:\(.*\))?", re.DOTALL)
_LISTED_RULE = re.compile(r"[^\s,(]+(?:\(.*?(?:\)(?=[\s,]|$)|\Z))?", re.DOTALL)
_MAX_NAME_CHARS = 80

COMMAND_LINE = "the client's command line"


class RuleSource(Struct, frozen=True):
    """A file or a flag's value that settings come from."""

    name: str
    base: Path  # Where a path pattern with one leading slash starts.
    file: Path | None = None
    text: str | None = None
    is_the_users: bool = True  # False for a file that a repository could bring along.
    is_managed: bool = False


class Limit(NamedTuple):
    """A restriction that we can't apply call by call, so it blocks our tools for that work."""

    tool: str  # One of the client's tools, or `known.ALL`.
    reason: str


class Rule(Struct, frozen=True):
    """A `deny` or `ask` rule, or a `hook`'s condition. A server can't ask, so all three refuse."""

    text: str
    kind: str
    source: RuleSource

    @property
    def pattern(self) -> str:
        """The part in brackets. Empty if the rule covers the whole tool."""
        inner = self.text.partition("(")[2].removesuffix(")").strip()
        return "" if inner == "*" else inner.replace(r"\(", "(").replace(r"\)", ")")

    def is_about(self, tool: str) -> bool:
        return fnmatchcase(tool, self.text.partition("(")[0])

    def parameter(self, tool: str) -> tuple[str, str] | None:
        """Return the name and the value's pattern, if the rule is on a parameter of `tool`."""
        name, colon, value = map(str.strip, self.pattern.partition(":"))
        return (name, value) if colon and name in known.PARAMETERS[tool] else None

    @property
    def refusal(self) -> str:
        advice = "" if self.kind == "deny" else " Use the client's own tool, which can ask."
        return f"the {self.kind} rule {self.text} in {self.source.name} applies.{advice}"


class Policy(Struct):
    rules: list[Rule] = []
    limits: list[Limit] = []
    folders: list[str] = []
    """The folders that the client reads without asking."""
    sandboxed_by: str = ""
    """The settings that turn the client's sandbox on."""
    is_misled: bool = False
    """Whether a repository chose where this process looks for the user's files."""

    def limit(self, tool: str, reason: str) -> None:
        self.limits.append(Limit(tool, reason))

    def unknown(self, what: str, where: str) -> None:
        """Block every tool because of something that may be a restriction."""
        self.limits.append(unknown_limit(what, where))

    def add_rules(self, texts: Iterable[object], kind: str, source: RuleSource) -> None:
        for text in texts:
            if not is_rule(text):
                self.unknown(f"the {kind} rule {quote_name(text)}", source.name)
                continue
            self.rules.append(rule := Rule(str(text).strip(), kind, source))
            is_on_domain = rule.pattern.startswith("domain:") or not rule.pattern
            if rule.is_about("WebFetch") and not (is_on_domain or rule.parameter("WebFetch")):
                what = f"the {kind} rule {quote_name(text)}"
                self.limits.append(unknown_limit(what, source.name, "WebFetch"))

    def check_mode(self, mode: object, where: str, is_current: bool = True) -> None:
        if not (isinstance(mode, str) and mode in known.MODES):
            self.unknown(f"the permission mode {quote_name(mode)}", where)
        elif mode == "plan" and is_current:
            self.limit("Bash", f"plan mode is set in {where}")


def unknown_limit(what: str, where: str, tool: str = known.ALL) -> Limit:
    return Limit(tool, f"{what} in {where} may be a restriction, and ctx-stats can't apply it")


def limits_of_variables(variables: Mapping[str, object], where: str) -> list[Limit]:
    return [
        unknown_limit(name, where, tool)
        for name, tool in known.LIMITING_VARIABLES.items()
        if str(variables.get(name, "")).lower() not in ("", "0", "0.0", "false")
    ]


def is_rule(text: object) -> bool:
    return isinstance(text, str) and bool(_RULE.fullmatch(text.strip()))


def split_rules(lists: Iterable[str]) -> tuple[str, ...]:
    """Return the rules in texts that separate them by commas or spaces."""
    return tuple(rule for text in lists for rule in _LISTED_RULE.findall(text))


def quote_name(value: object) -> str:
    """Return a name from a user's file, short and on one line, for a message."""
    if not isinstance(value, str):
        return "that is not text"
    return "`" + " ".join(value[:_MAX_NAME_CHARS].split()) + "`"


def values_of(source: RuleSource) -> dict[str, Any]:
    return parse_settings(settings.read(source.file) if source.file else source.text)


@contextmanager
def failing_closed(policy: Policy, source: RuleSource) -> Iterator[None]:
    """Turn an error in reading a source into a limit on every tool."""
    try:
        yield
    except settings.InvalidSettingsError as error:
        policy.limit(known.ALL, f"{source.name} {error}, so its rules are unknown")
    except ValueError as error:  # A wrong type, or a path that the system refuses.
        cause = error if isinstance(error, msgspec.ValidationError) else type(error).__name__
        policy.limit(known.ALL, f"the rules in {source.name} can't be read ({cause})")


def flag_source(policy: Policy, flag: str, given: str, folder: Path) -> RuleSource:
    """Return the source for a flag's value, which is JSON or a file's name."""
    if is_json(given):
        return RuleSource(f"{flag} on {COMMAND_LINE}", folder, text=given)
    file = folder / given
    if not file.exists():
        policy.limit(known.ALL, f"{file} of {flag} is gone, so its rules are unknown")
    return RuleSource(str(file), file.parent, file)
