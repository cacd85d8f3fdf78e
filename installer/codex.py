"""The part of `install` that is for Codex."""

from collections.abc import Callable
from pathlib import Path

from msgspec import Struct

from ..clients.codex import hook_support
from ..clients.codex.locations import hooks_file
from ..core.errors import UserError
from ..core.formatting import counted
from ..core.paths import Paths
from ..hooks.install import codex_hooks, registration
from .changes import describe_change


class CodexInstall(Struct):
    """Adds our hooks if asked to, and otherwise only repairs those that we added before.

    Entries that the user wrote are not repaired, since Codex would stop trusting them.
    """

    paths: Paths
    is_asked_for: bool
    grants_trust: bool
    report: Callable[[str], None]

    @property
    def is_only_client(self) -> bool:
        is_recorded = self.is_asked_for or codex_hooks.is_chosen(self.paths)
        return is_recorded and codex_hooks.is_only_client(self.paths)

    def prepare(self, *, dry_run: bool) -> None:
        """Raise if hooks were asked for and the file can't be read. Show a dry run's change."""
        if not (self.is_asked_for or (dry_run and codex_hooks.is_installed())):
            return
        before, after = registration.preview(hooks_file(), codex_hooks.handlers(self.paths))
        if dry_run:
            for line in describe_change(hooks_file(), before, after):
                self.report(line)
            if self.grants_trust:
                self.report("Would have Codex trust these hooks.")

    def run(self, project: Path) -> None:
        """Register the hooks, grant trust if asked to, and say what is left for the user to do."""
        if self.is_asked_for or codex_hooks.is_installed():
            self._register()
        elif not registration.has_hook(hooks_file()):
            if hook_support.is_present():
                self.report(f"Codex is here too. To record it live: {codex_hooks.COMMAND}")
            return
        if self.grants_trust and (count := codex_hooks.trust(self.paths)):
            self.report(f"Codex now trusts {counted(count, 'hook')} of ours, as you asked.")
        for fault in codex_hooks.faults(self.paths, project):
            self.report(f"\n{fault.problem}\n{fault.fix}")

    def _register(self) -> None:
        file = hooks_file()
        try:
            if codex_hooks.register(self.paths, file, self.report):
                self.report(f"Registered {len(codex_hooks.handlers(self.paths))} hooks in {file}")
            else:
                self.report(f"The hooks in {file} are up to date.")
        except UserError as error:
            if self.is_asked_for:
                raise
            # A failure would make `install.sh` undo an upgrade.
            self.report(f"Note: {error}")
