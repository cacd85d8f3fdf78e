"""`ctx-stats explain`: a signal's meaning, and the calls behind its number."""

import argparse

from ctxstats.cli import options
from ctxstats.cli.console import CommandStore, read_store
from ctxstats.core.paths import Paths
from ctxstats.core.sanitize import one_line
from ctxstats.queries.explain import _LONGEST_TEXT, EvidenceItem, Explanation, find_signal
from ctxstats.queries.sessions import latest_session
from ctxstats.settings.loading import Settings
from ctxstats.signals.declare import Signal
from ctxstats.store.filters import Filters
from ctxstats.store.replay import load_analysis
from ctxstats.views.explain_screen import show_explanation
from ctxstats.views.json_output import signal_entry, timed_entry
from ctxstats.views.terminal import Screen

_ON_SCREEN = 15
_FURTHER = {
    "usage.api_cost_usd": ("Why it cost that:", "--cost"),
    "runtime.compaction_losses": ("As text to paste back:", "--lost"),
}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("signal", metavar="SIGNAL", help="its id, or a part of it")
    options.add_session(parser)
    options.add_filters(parser)
    options.add_limit(
        parser, f"pieces of evidence on each side (default: {_ON_SCREEN}, or all with --json)"
    )
    options.add_json(parser)


def run(args: argparse.Namespace) -> int:
    signal = find_signal(args.signal)
    with read_store() as store:
        # With nothing recorded, the meaning is still worth having.
        has_session = args.session or latest_session(store.db, Filters())
        session = options.chosen_session(args.session, args, store.db) if has_session else None
        case = explained(store, session, signal) if session else None
        if args.json:
            store.print_json(
                signal=signal_entry(signal),
                session_id=session,
                reading=case.reading if case else None,
                evidence=[timed_entry(item) for item in _first(case.items, args.limit)]
                if case
                else [],
            )
            return 0
        screen = Screen()
        show_explanation(screen, signal, case, args.limit or _ON_SCREEN)
        if session and case and case.reading.value and signal.id in _FURTHER:
            label, flag = _FURTHER[signal.id]
            screen.line()
            screen.next_step(label, f"ctx-stats show {store.short_id(session)} {flag}")
    return 0


def _first(items: list[EvidenceItem], most: int | None) -> list[EvidenceItem]:
    """Return the earliest on each side of the line, in their order."""
    sides = ([item for item in items if item.counted == side][:most] for side in (True, False))
    kept = {id(item) for side in sides for item in side}
    return [item for item in items if id(item) in kept]


def explained(
    store: CommandStore, session_id: str, signal: Signal, paths: Paths | None = None
) -> Explanation:
    """Evidence is not stored, so the session is worked out again from its events."""
    signal_config = Settings.load(paths or Paths.from_environment()).signal_config
    analysis = load_analysis(store.db, session_id, signal_config)
    session, reading = analysis.session, analysis.read(signal)
    has_grounds = reading.value is not None or signal.judged
    evidence = signal.evidence(analysis) if signal.evidence and has_grounds else ()
    longest = None if signal.judged else _LONGEST_TEXT
    items = []
    for each in sorted(evidence, key=lambda each: each.at):
        text = analysis.text(each.text) if each.text else None
        shown = text and text.replace(f"{session.info.checkout}/", "")[:longest]
        items.append(EvidenceItem(each.at, each.counted, each.note, shown))
    heading = f"{store.short_id(session_id)}  {one_line(session.info.title or '', 56)}"
    return Explanation(heading, reading, items)
