"""`ctx-stats signals`: list the catalogue of signals."""

import argparse

from ..signals.catalogue import SECTIONS
from ..views.json_output import signal_entry
from ..views.reference import signal_reference
from . import options
from .console import new_screen, print_json


def configure(parser: argparse.ArgumentParser) -> None:
    formats = parser.add_mutually_exclusive_group()
    formats.add_argument("--markdown", action="store_true", help="print the full reference")
    options.add_json(formats)


def run(args: argparse.Namespace) -> None:
    if args.json:
        entries = [
            signal_entry(each) | {"section": name}
            for name, signals in SECTIONS.items()
            for each in signals
        ]
        print_json(signals=entries)
    elif args.markdown:
        print(signal_reference(), end="")
    else:
        from ..views.listings import show_signals

        show_signals(new_screen(), SECTIONS)
