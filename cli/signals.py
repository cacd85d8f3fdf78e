"""`ctx-stats signals`: the catalogue."""

import argparse

from ..signals.catalogue import SECTIONS
from ..views.documents import signal_entry
from . import options
from .asking import print_json


def configure(parser: argparse.ArgumentParser) -> None:
    formats = parser.add_mutually_exclusive_group()
    formats.add_argument("--markdown", action="store_true", help="print the full reference")
    options.add_json(formats)


def run(args: argparse.Namespace) -> int:
    if args.json:
        entries = [
            signal_entry(each) | {"section": name}
            for name, signals in SECTIONS.items()
            for each in signals
        ]
        print_json(signals=entries)
        return 0
    if args.markdown:
        from ..views.reference import signal_reference

        print(signal_reference(), end="")
        return 0

    from ..views.listings import show_signals
    from ..views.terminal import Screen

    show_signals(Screen(), SECTIONS)
    return 0
