"""What the client's own rules forbid, so that no tool of ours is a way round them."""

import os
from collections.abc import Iterable
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path
from urllib.parse import unquote, urlsplit

from ...events.shell.parser import UnparsableError
from ..captures import Kind
from ..site import Site
from .commands import Doings, command_pattern
from .files import FileRules
from .launch import Launch
from .rules import Policy, Rule, read_policy

__all__ = ["Launch", "Permissions"]

_OPAQUE = (
    "this command can't be checked against your permission rules. "
    "Write it more plainly, or run it with Bash."
)


class Permissions:
    """The rules of one moment: load them for each call. Each `against_…` gives a reason or None."""

    def __init__(self, policy: Policy, folder: Path) -> None:
        self._policy = policy
        self._folder = folder
        self._reads = FileRules(self._rules("Read"), folder)
        writes = [rule for rule in self._rules("Write") if rule.pattern]
        self._edits = FileRules(self._rules("Edit") + writes, folder)
        self.is_misled = policy.is_misled

    @classmethod
    def load(cls, site: Site, launch: Launch | None = None) -> "Permissions":
        launch = launch or Launch(site.top)
        return cls(read_policy(site, launch), launch.folder)

    @property
    def can_execute(self) -> bool:
        return self.against_executing() is None

    def may_read(self, path: str | Path) -> bool:
        return self.against_reading(path) is None

    def against_tool(self, tool: str) -> str | None:
        """A rule that takes the whole of one of the client's tools away."""
        return next((rule.refusal for rule in self._rules(tool) if not rule.pattern), None)

    def against_executing(self) -> str | None:
        if self._policy.sandboxed:
            return "the client's Bash sandbox is on, and ctx_execute runs outside it. Use Bash."
        return self.against_tool("Bash")

    def against_reading(self, path: str | Path) -> str | None:
        whole = os.path.join(self._folder, path)
        if rule := self._reads.against(whole):
            return rule.refusal
        real = os.path.realpath(whole) + "/"
        if not any(real.startswith(top.rstrip("/") + "/") for top in self._policy.folders):
            return f"{path} is outside the working directories. Use Read, which can ask."
        return self._policy.problem

    def against_running(self, command: str, cwd: str | Path) -> str | None:
        return self.against_executing() or self.against_suggesting(command, cwd)

    def against_suggesting(self, command: str, cwd: str | Path) -> str | None:
        """The agent would run it with Bash, so the sandbox is no bar."""
        if reason := self.against_tool("Bash") or self._policy.problem:
            return reason
        rules = self._rules("Bash")
        if not (rules or self._reads or self._edits):
            return None
        try:
            doings = Doings(command, str(cwd))
        except (UnparsableError, RecursionError):
            return _OPAQUE
        for rule in rules:
            if any(map(command_pattern(rule.pattern).fullmatch, doings.commands)):
                return rule.refusal
        return (
            _first_refusal(self._reads, doings.named())
            or _first_refusal(self._edits, doings.written())
            or (_OPAQUE if doings.is_opaque else None)
        )

    def against_fetching(self, url: str) -> str | None:
        return self._against_host(url) or self._policy.problem

    def against_recalling(self, kind: Kind, source: str) -> str | None:
        """A rule also holds for what was captured before it was written."""
        if kind is Kind.PAGE:
            return self._against_host(source)
        with suppress(UnparsableError, RecursionError):
            if self._reads and not self.against_tool("Read"):
                return _first_refusal(self._reads, Doings(source, str(self._folder)).named())
        return None

    def _against_host(self, url: str) -> str | None:
        rules = self._rules("WebFetch")
        try:
            host = _ascii(unquote(urlsplit(url.strip()).hostname or ""))
        except ValueError:
            return "this address can't be checked against your permission rules." if rules else None
        return next((rule.refusal for rule in rules if _covers(rule.pattern, host)), None)

    def _rules(self, tool: str) -> list[Rule]:
        return [rule for rule in self._policy.rules if rule.is_about(tool)]


def _first_refusal(rules: FileRules, paths: Iterable[str]) -> str | None:
    found = (rules.against(path) for path in (paths if rules else ()))
    return next((rule.refusal for rule in found if rule), None)


def _covers(pattern: str, host: str) -> bool:
    domain = pattern.removeprefix("domain:").strip().lower().rstrip(".")
    with suppress(UnicodeError):
        domain = _ascii(domain)
    return not pattern or fnmatchcase(host, domain.removeprefix("[").removesuffix("]"))


def _ascii(host: str) -> str:
    return host.encode("idna").decode().lower().rstrip(".")
