"""Which figure is at each index of a row's `means` and `quotients` arrays.

ClickHouse adds up arrays far faster than named values. The indexes are part of the table's format:
a new figure takes the next free one, and none moves. A signal declares its own `team_position`.
The common figures come first, since a row's arrays stop at its last known figure.
"""

from collections.abc import Iterable

from ...signals.catalogue import SHARED
from ...signals.declare import Signal, Type

# These are the cohorts' own figures, which are not signals.
_COHORT_MEANS = (
    "cohort.calls_per_session",
    "cohort.requests_per_session",
    "cohort.tokens_per_session",
)
_COHORT_QUOTIENTS = (
    "cohort.calls_per_prompt",
    "cohort.cost_per_prompt",
    "cohort.cost_per_request",
    "cohort.tokens_per_request",
    "cohort.tool_output_per_call",
)
_QUOTIENT_TYPES = (Type.RATIO, Type.FACTOR)


def array_layout(first: Iterable[str], signals: Iterable[Signal]) -> tuple[str, ...]:
    """Return the names of an array's figures: `first`, then each signal at its position."""
    figures = list(enumerate(first))
    for signal in signals:
        if isinstance(position := signal.team_position, int):
            figures.append((position, signal.id))
        elif position:
            figures += [(index, f"{signal.id}.{part}") for part, index in position.items()]
    figures.sort()
    for expected, (index, name) in enumerate(figures):
        if index != expected:  # Rows would be misread.
            problem = f"so has {figures[expected - 1][1]}" if index < expected else "that skips one"
            raise ValueError(
                f"{name} has team_position {index}, and {problem}. "
                f"The newest figure takes {len(figures) - 1}."
            )
    return tuple(name for _, name in figures)


MEANS = array_layout(_COHORT_MEANS, (s for s in SHARED if s.type not in _QUOTIENT_TYPES))
"""The figures that are averaged over sessions."""

QUOTIENTS = array_layout(_COHORT_QUOTIENTS, (s for s in SHARED if s.type in _QUOTIENT_TYPES))
"""The figures whose numerators and denominators are summed separately."""

LEADING_MEANS = 8  # How many of the first means the screen of `compare` needs.

BITS = {
    name: (2 * (index // 64) + array, index % 64)
    for array, names in enumerate((MEANS, QUOTIENTS))
    for index, name in enumerate(names)
}
"""Each figure's word and bit in the `estimated` column. The two arrays use alternate words."""

WORDS = 1 + max(word for word, _ in BITS.values())  # Of 64 bits, in the `estimated` column.
