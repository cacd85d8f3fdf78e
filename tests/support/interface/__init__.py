"""The interface that a release promises, as lines of text that sort and compare."""

from pathlib import Path

from . import declarations, outputs

RECORD = Path(__file__).parents[2] / "promises/interface.txt"


def recorded():
    return set(RECORD.read_text("utf-8").splitlines()) if RECORD.exists() else set()


def current(folder):
    """`folder` is an empty one, for the commands to run in."""
    return {*declarations.lines(), *outputs.lines(folder)}
