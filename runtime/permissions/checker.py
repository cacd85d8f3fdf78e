"""What the client's own rules forbid, so that no tool of ours is a way round them.

It fails closed. A rule on commands, paths or domains is applied to each call. Any other
restriction, and anything that known.py does not list, makes the tools stand down.
"""

import os
from collections.abc import Iterable
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote, urlsplit

from ctxstats.events.shell.parser import UnparsableError
from ctxstats.runtime.permissions import known
from ctxstats.runtime.permissions.callers import Caller
from ctxstats.runtime.permissions.file_rules import FileRules, is_protected
from ctxstats.runtime.permissions.launch import Launch
from ctxstats.runtime.permissions.policy import read_policy
from ctxstats.runtime.permissions.restrictions import Policy, Rule
from ctxstats.runtime.permissions.shell_effects import ShellEffects, command_pattern
from ctxstats.runtime.storage.captures import CaptureKind
from ctxstats.runtime.workspace import Workspace

_UNCHECKABLE = (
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
    def load(
        cls, workspace: Workspace, launch: Launch | None = None, caller: Caller | None = None
    ) -> "Permissions":
        launch = launch or Launch(workspace.top)
        return cls(read_policy(workspace, launch, caller or Caller()), launch.folder)

    def may_read(self, path: str | Path) -> bool:
        return self.against_reading(path) is None

    def hides(self, real_path: str) -> bool:
        """Return whether a rule on paths covers a file. It is quick, as it follows no link."""
        rule = self._reads.against_name(real_path) if self._reads else None
        return bool(rule) or (
            self._has_rule_on_file_path
            and bool(self.against_parameters("Read", file_path=real_path))
        )

    def withholds(self, ours: str) -> bool:
        """Return whether the user plainly took away the tool's counterpart, so it is not listed."""
        if ours == "ctx_execute":
            return bool(self._policy.sandboxed_by or self._whole("Bash"))
        return ours == "ctx_fetch" and bool(self._whole("WebFetch"))

    def reasons_against(self, ours: str) -> list[str]:
        """Return every reason for which one of our tools stands down."""
        policy, theirs = self._policy, known.COUNTERPARTS[ours]
        # A search applies Read's rules file by file. Any rule on Grep takes in all of it.
        rules = self._rules("Grep") if "Grep" in theirs else self._whole(*theirs)
        found = [
            f"the {rule.kind} rule {rule.text} in {rule.source.name} applies" for rule in rules
        ]
        if policy.sandboxed_by and "Bash" in theirs:
            found.append(f"the client's Bash sandbox is on in {policy.sandboxed_by}")
        found += [limit.reason for limit in policy.limits if limit.tool in (known.ALL, *theirs)]
        return list(dict.fromkeys(found))

    def against_using(self, ours: str) -> str | None:
        if not (reasons := self.reasons_against(ours)):
            return None
        own = known.COUNTERPARTS[ours][-1]
        return (
            f"{ours} stands down: {reasons[0]}. Use the client's own {own}, where it allows that."
        )

    def against_parameters(self, tool: str, **given: object) -> str | None:
        """`given` are the parameters that the same call of the client's `tool` would have."""
        for rule in self._rules(tool):
            name, pattern = rule.parameter(tool) or ("", "")
            # That one is about the shell's `command`.
            if (name, pattern) == ("command", "*"):
                continue
            if given.get(name) is not None and fnmatchcase(str(given[name]), pattern):
                return rule.refusal
        return None

    def against_reading(self, path: str | Path) -> str | None:
        if self._against_any_file:
            return self._against_any_file
        whole = os.path.join(self._folder, path)
        if rule := self._reads.against(whole):
            return rule.refusal
        if reason := self.against_parameters("Read", file_path=whole):
            return reason
        real = os.path.realpath(whole) + "/"
        if not any(real.startswith(top.rstrip("/") + "/") for top in self._policy.folders):
            return f"{path} is outside the working directories. Use Read, which can ask."
        return None

    def against_running(self, command: str, cwd: str | Path) -> str | None:
        return (
            self.against_using("ctx_execute")
            or self.against_suggesting(command, cwd)
            or _protected_write_refusal(command, str(cwd))
        )

    def against_suggesting(self, command: str, cwd: str | Path) -> str | None:
        """The agent would run it with Bash, so the sandbox and hooks are no bar."""
        if reason := next((r.refusal for r in self._whole("Bash")), self._against_everything):
            return reason
        rules = [rule for rule in self._rules("Bash") if _is_on_commands(rule)]
        guards_files = self._edits or any(not r.parameter("Read") for r in self._rules("Read"))
        if not (rules or guards_files):
            return None
        try:
            doings = ShellEffects(command, str(cwd))
        except (UnparsableError, RecursionError):
            return _UNCHECKABLE
        for rule in rules:
            if any(map(command_pattern(rule.pattern).fullmatch, doings.commands)):
                return rule.refusal
        return (
            _first_refusal(self._reads, doings.named())
            or _first_refusal(self._edits, doings.written())
            or (_UNCHECKABLE if doings.is_opaque else None)
        )

    def against_fetching(self, url: str) -> str | None:
        return (
            self.against_using("ctx_fetch")
            or self._against_host(url)
            or self.against_parameters("WebFetch", url=url)
        )

    def against_recalling(self, kind: CaptureKind, source: str, is_own: bool = False) -> str | None:
        """A rule also holds for what was captured before it was written.

        Another session's output may hold anything, so it takes the right to run and to read.
        """
        if kind is CaptureKind.PAGE:
            return self.against_fetching(source)
        if reason := self.against_handles():
            return reason
        if not is_own and (reason := self._against_any_file or self.against_using("ctx_execute")):
            return f"that is another session's output, and here {reason}"
        with suppress(UnparsableError, RecursionError):
            if self._reads and not self._whole("Read"):
                return _first_refusal(self._reads, ShellEffects(source, str(self._folder)).named())
        return None

    def against_handles(self) -> str | None:
        """Return why not even the session's own output can be read back."""
        return self._against_everything and self.against_using("ctx_read")

    @cached_property
    def _against_everything(self) -> str | None:
        return next((each.reason for each in self._policy.limits if each.tool == known.ALL), None)

    @cached_property
    def _has_rule_on_file_path(self) -> bool:
        return any(rule.parameter("Read") for rule in self._rules("Read"))

    @cached_property
    def _against_any_file(self) -> str | None:
        return self.against_using("ctx_read")

    def _against_host(self, url: str) -> str | None:
        rules = [rule for rule in self._rules("WebFetch") if not rule.parameter("WebFetch")]
        try:
            host = _to_idna(unquote(urlsplit(url.strip()).hostname or ""))
        except ValueError:
            return "this address can't be checked against your permission rules." if rules else None
        return next((rule.refusal for rule in rules if _covers_host(rule.pattern, host)), None)

    def _rules(self, tool: str) -> list[Rule]:
        return [rule for rule in self._policy.rules if rule.is_about(tool)]

    def _whole(self, tool: str) -> list[Rule]:
        return [rule for rule in self._rules(tool) if not rule.pattern]


def withheld_files_gap(refusal: str | None) -> tuple[str, ...]:
    """Word a refusal to read a project's files as a reason why a search or pack is partial."""
    return (f"files are withheld: {refusal.rstrip('.')}",) if refusal else ()


def _protected_write_refusal(command: str, cwd: str) -> str | None:
    """These paths include the settings, so one such write could lift every rule."""
    with suppress(UnparsableError, RecursionError):
        for path in filter(is_protected, ShellEffects(command, cwd).written()):
            return f"the client protects {path} against writes. Use Bash or Edit, which can ask."
    return None


def _is_on_commands(rule: Rule) -> bool:
    """The client reads `Bash(timeout:*)` both ways, since that is also a program's name."""
    parameter = rule.parameter("Bash")
    return parameter is None or parameter in (("timeout", "*"), ("command", "*"))


def _first_refusal(rules: FileRules, paths: Iterable[str]) -> str | None:
    found = (rules.against(path) for path in (paths if rules else ()))
    return next((rule.refusal for rule in found if rule), None)


def _covers_host(pattern: str, host: str) -> bool:
    domain = pattern.removeprefix("domain:").strip().lower().rstrip(".")
    with suppress(UnicodeError):
        domain = _to_idna(domain)
    return fnmatchcase(host, domain.removeprefix("[").removesuffix("]"))


def _to_idna(host: str) -> str:
    return host.encode("idna").decode().lower().rstrip(".")
