"""The parts of an outline."""

from msgspec import Struct

LONGEST_SIGNATURE = 200


class Symbol(Struct, frozen=True):
    name: str
    kind: str
    first_line: int
    """With its decorators, and the comment just above it."""
    last_line: int
    signature: str
    """On one line. Not redacted."""
    depth: int
    owner: str = ""
    """What it belongs to, dotted: the symbols around it, or a Go method's receiver."""

    @property
    def qualified(self) -> str:
        return f"{self.owner}.{self.name}" if self.owner else self.name


class Import(Struct, frozen=True):
    module: str
    """As written: `..models`, `./cart.js`, `crate::store::{Row, Key}`."""
    member: str = ""
    """In Python's `from a import b`, the `b`, which may be a module too."""


class Outline(Struct, frozen=True):
    symbols: list[Symbol]
    imports: list[Import]
