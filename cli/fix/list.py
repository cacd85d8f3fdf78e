"""`ctx-stats fix list`: each fix, whether it is still in force, and what it has saved."""

import argparse
import time
from pathlib import Path
from typing import TYPE_CHECKING

from ...bench.fixing import records, screens
from ...clients.claude import settings
from ...core.paths import Paths
from ...events.changes import Change
from .. import options
from ..console import new_screen, print_json, read_store

if TYPE_CHECKING:
    from ...replay.proof import Proof


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_json(parser)


def run(args: argparse.Namespace) -> None:
    paths = Paths.from_environment()
    fixes = records.load(paths)
    proofs, partial = _proofs(
        paths, fixes, fixes if args.json else [f for f in fixes if f.is_applied]
    )
    if args.json:
        entries = [screens.fix_entry(f) | screens.proof_entry(f, proofs[id(f)]) for f in fixes]
        print_json(partial=partial, fixes=entries[::-1])
    else:
        screens.show_fixes(new_screen(), fixes, proofs, str(settings.settings_project(Path.cwd())))


def _proofs(
    paths: Paths, fixes: list[records.AppliedFix], wanted: list[records.AppliedFix]
) -> tuple[dict[int, "Proof"], bool]:
    """Return the proof of each wanted fix by its `id()`, and whether the store is behind."""
    if not wanted:
        return {}, False
    from ...queries.fix_proof import FixPeriod, proof_of

    periods = {
        id(f): FixPeriod(
            Change.parse(f.id), f.logged_project, f.applied_at, f.undone_at, f.tokens_removed
        )
        for f in fixes
    }
    with read_store(paths) as store:
        every, now = list(periods.values()), time.time()
        return {
            id(f): proof_of(store.db, periods[id(f)], every, now) for f in wanted
        }, store.partial
