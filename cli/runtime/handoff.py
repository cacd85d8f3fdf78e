"""`ctx-stats runtime handoff`: where any recorded session stopped."""

import argparse

from msgspec.structs import asdict

from ...core.paths import Paths
from ...runtime.handoff import recorded_handoff
from ...runtime.screens import show_handoff
from .. import options
from ..console import read_store


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_session(parser)
    options.add_filters(parser)
    options.add_json(parser)


def run(args: argparse.Namespace) -> None:
    with read_store() as store:
        chosen = options.chosen_session(args.session, args, store.db)
        store.complete(chosen)
        handoff = recorded_handoff(store.db, chosen, Paths.from_environment())
        if args.json:
            step = " ".join(handoff.next) if handoff.next else None
            store.print_json(session_id=chosen, handoff=asdict(handoff) | {"next": step})
        else:
            show_handoff(handoff, store.short_id(chosen))
