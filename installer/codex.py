"""The part of `install` that is for Codex."""

from collections.abc import Callable
from pathlib import Path

from msgspec import Struct

from ..clients.codex import hook_support
from ..clients.codex.locations import hooks_file
from ..core.formatting import counted
from ..core.paths import Paths
from ..hooks.install import codex_hooks, registration
from .changes import describe_change


class CodexInstall(Struct):
    paths: Paths
    is_asked_for: bool
    grants_trust: bool
    report: Callable[[str], None]

    @property
    def is_wanted(self) -> bool:
        """Whether it was asked for, or is there to be repaired. Hooks removed by hand stay out."""
        return self.is_asked_for or registration.has_hook(hooks_file())

    @property
    def is_only_client(self) -> bool:
        return self.is_wanted and codex_hooks.is_only_client(self.paths)

    def prepare(self, *, dry_run: bool) -> None:
        """Raise if the file can't be read. In a dry run, show what would change."""
        if not self.is_wanted:
            return
        before, after = registration.preview(hooks_file(), codex_hooks.handlers(self.paths))
        if dry_run:
            for line in describe_change(hooks_file(), before, after):
                self.report(line)
            if self.grants_trust:
                self.report("Would have Codex trust these hooks.")

    def register(self) -> None:
        file = hooks_file()
        if not self.is_wanted:
            return
        if codex_hooks.register(self.paths, file, self.report):
            self.report(f"Registered {len(codex_hooks.handlers(self.paths))} hooks in {file}")
        else:
            self.report(f"The hooks in {file} are up to date.")

    def finish(self, project: Path) -> None:
        """Grant trust if the user asked for that, and say what is left for them to do."""
        if not self.is_wanted:
            if hook_support.is_present():
                self.report(f"Codex is here too. To record it live: {codex_hooks.COMMAND}")
            return
        if self.grants_trust and (count := codex_hooks.trust(self.paths)):
            self.report(f"Codex now trusts {counted(count, 'hook')} of ours, as you asked.")
        for fault in codex_hooks.faults(self.paths, project):
            self.report(f"\n{fault.problem}\n{fault.fix}")
