"""The interface that a release promises, as lines of text that sort and compare."""

from pathlib import Path

from . import declarations, outputs

RECORD = Path(__file__).parents[2] / "promises/interface.txt"


def recorded():
    return set(RECORD.read_text("utf-8").splitlines()) if RECORD.exists() else set()


def current(folder):
    """Return the lines of today's interface. The commands run in the empty `folder`."""
    return {*declarations.lines(), *outputs.lines(folder)}
