"""`ctx-stats explain`: a signal's meaning, and the calls behind its number."""

import argparse

from ..core.paths import Paths
from ..core.stages import Stage
from ..queries.explain import explain_signal, find_signal
from ..queries.sessions import latest_session
from ..views.explain_screen import show_explanation, show_next_step
from ..views.json_output import explanation_json
from ..views.terminal import Screen
from . import options
from .console import read_store

_ON_SCREEN = 15


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("signal", metavar="SIGNAL", help="its id, or a part of it")
    options.add_session(parser)
    options.add_filters(parser)
    options.add_limit(
        parser,
        f"counted items to list, and as many others (default: {_ON_SCREEN}, or all with --json)",
    )
    options.add_json(parser)


def run(args: argparse.Namespace) -> None:
    signal, paths = find_signal(args.signal), Paths.from_environment()
    session = explanation = None
    with read_store(paths, Stage.TOTALS) as store:
        # With nothing recorded, the signal's meaning is still worth showing.
        if args.session or latest_session(store.db):
            session = options.chosen_session(args.session, args, store.db)
            store.complete(session)
            explanation = explain_signal(store.db, session, signal, paths)
    if args.json:
        store.print_json(**explanation_json(signal, session, explanation, args.limit))
        return
    screen = Screen()
    show_explanation(screen, signal, explanation, args.limit or _ON_SCREEN)
    if explanation:
        show_next_step(screen, signal, explanation)
