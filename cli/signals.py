"""`ctx-stats signals`: the catalogue."""

import argparse

from ..signals.catalogue import SECTIONS
from ..signals.declare import Signal
from . import options
from .asking import print_json


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_json(parser)


def run(args: argparse.Namespace) -> int:
    if args.json:
        entries = [_entry(each, name) for name, signals in SECTIONS.items() for each in signals]
        print_json(signals=entries)
        return 0

    from ..views.listings import show_signals
    from ..views.terminal import Screen

    show_signals(Screen(), SECTIONS)
    return 0


def _entry(signal: Signal, section: str) -> dict[str, object]:
    return {
        "id": signal.id,
        "section": section,
        "type": signal.type,
        "primary": signal.primary,
        "better": signal.better,
        "gate": signal.gate.id if signal.gate else None,
        "meaning": signal.meaning,
        "formula": signal.formula,
        "pitfall": signal.pitfall,
    }
