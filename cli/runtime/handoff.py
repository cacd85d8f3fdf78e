"""`ctx-stats runtime handoff`: where any recorded session stopped."""

import argparse

from ctxstats.cli import options
from ctxstats.cli.console import read_store
from ctxstats.core.paths import Paths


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
            from ctxstats.runtime.screens import show_handoff

            show_handoff(handoff, store.short_id(chosen))
    return 0
