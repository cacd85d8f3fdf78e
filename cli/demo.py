"""`ctx-stats demo`: show a sample session, recorded by a temporary daemon."""

import argparse

from ..daemon import demo
from ..signals.report import Report
from ..views.json_output import report_entry
from ..views.session_screen import show_session
from ..views.terminal import Screen
from . import options
from .console import is_recording, print_json


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--all", action="store_true", help="also list every signal")
    options.add_json(parser)


def run(args: argparse.Namespace) -> None:
    report = demo.record_sample()
    if args.json:
        print_json(sample=True, partial=False, **report_entry(report))
    else:
        _show(report, args.all)


class _SampleScreen(Screen):
    """A screen that leaves out the commands that name the sample, whose store is gone."""

    def __init__(self, short_id: str) -> None:
        super().__init__()
        self._short_id = short_id

    def next_step(self, label: str, command: str) -> None:
        if self._short_id not in command:
            super().next_step(label, command)
        elif command.endswith("--all"):
            super().next_step(label, "ctx-stats demo --all")


def _show(report: Report, every_signal: bool) -> None:
    short_id = report.session.id[:8]
    screen = _SampleScreen(short_id)
    screen.line("SAMPLE: a scripted session. Nothing of it is kept.", "yellow")
    screen.line()
    show_session(screen, report, short_id, every_signal=every_signal)
    screen.line()
    if not is_recording():
        screen.next_step("Record your own sessions:", "ctx-stats install")
    screen.next_step("Work in Claude Code as usual, and at any time:", "ctx-stats show")
