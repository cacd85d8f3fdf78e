"""`ctx-stats runtime handoff`: where any recorded session stopped."""

import argparse
from typing import TYPE_CHECKING

from ctxstats.cli import options
from ctxstats.cli.console import read_store
from ctxstats.core.paths import Paths

if TYPE_CHECKING:
    from ctxstats.runtime.handoff import Handoff

_MOST_ITEMS, _LONGEST_QUOTE = 10, 70


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_session(parser)
    options.add_filters(parser)
    options.add_json(parser)


def run(args: argparse.Namespace) -> int:
    from ctxstats.runtime.handoff import build_handoff
    from ctxstats.settings.loading import Settings
    from ctxstats.store.replay import load_analysis
    from msgspec.structs import asdict

    with read_store() as store:
        chosen = options.chosen_session(args.session, args, store.db)
        signal_config = Settings.load(Paths.from_environment()).signal_config
        handoff = build_handoff(load_analysis(store.db, chosen, signal_config))
        if args.json:
            step = " ".join(handoff.next) if handoff.next else None
            store.print_json(session_id=chosen, handoff=asdict(handoff) | {"next": step})
        else:
            _show(handoff, store.short_id(chosen))
    return 0


def _show(handoff: "Handoff", short_id: str) -> None:
    from ctxstats.runtime.handoff import handoff_sections
    from ctxstats.views.terminal import Screen

    screen = Screen()
    screen.line(f"Where session {short_id} stopped", "bold")
    screen.line()
    empty = {
        "Goal": "unknown: no prompt's text is stored",
        "Done": "no finished step, edit or passing check was recorded",
        "Open": "no open step was recorded",
        "Failing": "no check was left failing",
        "Next": "unknown: no step in hand, and no failing check",
    }
    for label, entries in handoff_sections(handoff, _MOST_ITEMS, _LONGEST_QUOTE).items():
        if entries or label in empty:
            screen.block(label.upper(), entries or [empty[label]])
