"""Check a call of our tools against a session's rules and limits."""

import os
from collections.abc import Iterable
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote, urlsplit

from ...events.shell.bash import UnparsableError
from ..storage.captures import CaptureKind
from ..workspace import Workspace
from . import known
from .callers import Caller
from .file_rules import FileRules, is_protected
from .launch import Launch
from .policy import read_policy
from .restrictions import Policy, Rule
from .shell_effects import ShellEffects, command_pattern

_UNCHECKABLE = (
    "this command can't be checked against your permission rules. "
    "Write it more plainly, or run it with Bash."
)


class Permissions:
    """A session's permissions at one moment. Each `refusal_…` method returns a reason or None."""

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
        return self.refusal_to_read(path) is None

    def hides(self, real_path: str) -> bool:
        """Return whether a rule on paths covers a file. It is quick, as it follows no link."""
        rule = self._reads.rule_for_name(real_path) if self._reads else None
        return bool(rule) or (
            self._has_rule_on_file_path
            and bool(self.refusal_of_parameters("Read", file_path=real_path))
        )

    def withholds(self, our_tool: str) -> bool:
        """Return whether to unlist our tool, since the user plainly took away its counterpart."""
        if our_tool == "ctx_execute":
            return bool(self._policy.sandboxed_by or self._bans_on("Bash"))
        return our_tool == "ctx_fetch" and bool(self._bans_on("WebFetch"))

    def reasons_blocking(self, our_tool: str) -> list[str]:
        """Return every reason for which one of our tools is blocked altogether."""
        policy, theirs = self._policy, known.COUNTERPARTS[our_tool]
        # A search applies Read's rules file by file. Any rule on Grep blocks it altogether.
        rules = self._rules("Grep") if "Grep" in theirs else self._bans_on(*theirs)
        found = [
            f"the {rule.kind} rule {rule.text} in {rule.source.name} applies" for rule in rules
        ]
        if policy.sandboxed_by and "Bash" in theirs:
            found.append(f"the client's Bash sandbox is on in {policy.sandboxed_by}")
        found += [limit.reason for limit in policy.limits if limit.tool in (known.ALL, *theirs)]
        return list(dict.fromkeys(found))

    def refusal_to_use(self, our_tool: str) -> str | None:
        if not (reasons := self.reasons_blocking(our_tool)):
            return None
        advice = f"Use the client's own {known.COUNTERPARTS[our_tool][-1]}, where it allows that."
        return f"{our_tool} stands down: {reasons[0]}. {advice}"

    def refusal_of_parameters(self, tool: str, **given: object) -> str | None:
        """Check rules on parameters. `given` is what the client's `tool` would be passed."""
        for rule in self._rules(tool):
            name, pattern = rule.parameter(tool) or ("", "")
            # `Bash(command:*)` is about the shell's builtin `command`.
            if (name, pattern) == ("command", "*"):
                continue
            if given.get(name) is not None and fnmatchcase(str(given[name]), pattern):
                return rule.refusal
        return None

    def refusal_to_read(self, path: str | Path) -> str | None:
        if self._ban_on_files:
            return self._ban_on_files
        whole = os.path.join(self._folder, path)
        if rule := self._reads.covering_rule(whole):
            return rule.refusal
        if reason := self.refusal_of_parameters("Read", file_path=whole):
            return reason
        real = os.path.realpath(whole) + "/"
        if not any(real.startswith(top.rstrip("/") + "/") for top in self._policy.folders):
            return f"{path} is outside the working directories. Use Read, which can ask."
        return None

    def refusal_to_run(self, command: str, cwd: str | Path) -> str | None:
        return (
            self.refusal_to_use("ctx_execute")
            or self.refusal_to_suggest(command, cwd)
            or _protected_write_refusal(command, str(cwd))
        )

    def refusal_to_suggest(self, command: str, cwd: str | Path) -> str | None:
        """Check a command that the agent would run with Bash. The sandbox and hooks don't count."""
        if reason := next((r.refusal for r in self._bans_on("Bash")), self._ban_on_all):
            return reason
        rules = [rule for rule in self._rules("Bash") if _is_on_commands(rule)]
        guards_files = self._edits or any(not r.parameter("Read") for r in self._rules("Read"))
        if not (rules or guards_files):
            return None
        try:
            effects = ShellEffects(command, str(cwd))
        except (UnparsableError, RecursionError):
            return _UNCHECKABLE
        for rule in rules:
            if any(map(command_pattern(rule.pattern).fullmatch, effects.commands)):
                return rule.refusal
        return (
            _first_refusal(self._reads, effects.named())
            or _first_refusal(self._edits, effects.written())
            or (_UNCHECKABLE if effects.is_opaque else None)
        )

    def refusal_to_fetch(self, url: str) -> str | None:
        return (
            self.refusal_to_use("ctx_fetch")
            or self._refusal_of_host(url)
            or self.refusal_of_parameters("WebFetch", url=url)
        )

    def refusal_to_recall(self, kind: CaptureKind, source: str, is_own: bool = False) -> str | None:
        """Check reading a capture back, even one that was made before a rule was written.

        Another session's output may hold anything, so it takes the right to run and to read.
        """
        if kind is CaptureKind.PAGE:
            return self.refusal_to_fetch(source)
        if reason := self.refusal_of_handles():
            return reason
        if not is_own and (reason := self._ban_on_files or self.refusal_to_use("ctx_execute")):
            return f"that is another session's output, and here {reason}"
        with suppress(UnparsableError, RecursionError):
            if self._reads and not self._bans_on("Read"):
                return _first_refusal(self._reads, ShellEffects(source, str(self._folder)).named())
        return None

    def refusal_of_handles(self) -> str | None:
        """Return why not even the session's own output can be read back, if so."""
        return self._ban_on_all and self.refusal_to_use("ctx_read")

    @cached_property
    def _ban_on_all(self) -> str | None:
        return next((each.reason for each in self._policy.limits if each.tool == known.ALL), None)

    @cached_property
    def _has_rule_on_file_path(self) -> bool:
        return any(rule.parameter("Read") for rule in self._rules("Read"))

    @cached_property
    def _ban_on_files(self) -> str | None:
        return self.refusal_to_use("ctx_read")

    def _refusal_of_host(self, url: str) -> str | None:
        rules = [rule for rule in self._rules("WebFetch") if not rule.parameter("WebFetch")]
        try:
            host = _to_idna(unquote(urlsplit(url.strip()).hostname or ""))
        except ValueError:
            return "this address can't be checked against your permission rules." if rules else None
        return next((rule.refusal for rule in rules if _covers_host(rule.pattern, host)), None)

    def _rules(self, tool: str) -> list[Rule]:
        return [rule for rule in self._policy.rules if rule.is_about(tool)]

    def _bans_on(self, tool: str) -> list[Rule]:
        return [rule for rule in self._rules(tool) if not rule.pattern]


def withheld_files_gap(refusal: str | None) -> tuple[str, ...]:
    """Word a refusal to read a project's files as a reason why a search or pack is partial."""
    return (f"files are withheld: {refusal.rstrip('.')}",) if refusal else ()


def _protected_write_refusal(command: str, cwd: str) -> str | None:
    """Refuse a write to a protected path. One write to the settings could lift every rule."""
    with suppress(UnparsableError, RecursionError):
        for path in filter(is_protected, ShellEffects(command, cwd).written()):
            return f"the client protects {path} against writes. Use Bash or Edit, which can ask."
    return None


def _is_on_commands(rule: Rule) -> bool:
    """Return whether a rule is on commands. The client reads `Bash(timeout:*)` both ways."""
    parameter = rule.parameter("Bash")
    return parameter is None or parameter in (("timeout", "*"), ("command", "*"))


def _first_refusal(rules: FileRules, paths: Iterable[str]) -> str | None:
    found = (rules.covering_rule(path) for path in (paths if rules else ()))
    return next((rule.refusal for rule in found if rule), None)


def _covers_host(pattern: str, host: str) -> bool:
    domain = pattern.removeprefix("domain:").strip().lower().rstrip(".")
    with suppress(UnicodeError):
        domain = _to_idna(domain)
    return fnmatchcase(host, domain.removeprefix("[").removesuffix("]"))


def _to_idna(host: str) -> str:
    return host.encode("idna").decode().lower().rstrip(".")
