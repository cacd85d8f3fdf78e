"""`ctx-stats runtime handoff`: where any recorded session stopped."""

import argparse

from ctxstats.cli import options
from ctxstats.cli.console import read_store
from ctxstats.core.paths import Paths
from ctxstats.runtime.handoff import recorded_handoff
from msgspec.structs import asdict


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_session(parser)
    options.add_filters(parser)
    options.add_json(parser)


def run(args: argparse.Namespace) -> None:
    with read_store() as store:
        chosen = options.chosen_session(args.session, args, store.db)
        handoff = recorded_handoff(store.db, chosen, Paths.from_environment())
        if args.json:
            step = " ".join(handoff.next) if handoff.next else None
            store.print_json(session_id=chosen, handoff=asdict(handoff) | {"next": step})
        else:
            from ctxstats.runtime.screens import show_handoff

            show_handoff(handoff, store.short_id(chosen))
