"""The stages in which history becomes ready to be asked about."""

from enum import IntEnum


class Stage(IntEnum):
    """How far an import has got, or how far a question needs it to. Each includes those before."""

    NOTHING = 0
    TOTALS = 1
    """Sessions, titles, tokens and dollars."""
    SEARCH = 2
    SIGNALS = 3

    @property
    def to_come(self) -> list[str]:
        """The names of the later stages."""
        return [stage.name.lower() for stage in Stage if stage > self]
