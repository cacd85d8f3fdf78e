"""The signs of quality that everyday sessions give, since no gate checks them."""

from msgspec import Struct

from . import cohort_figures as figures
from .cohort_intervals import Interval, difference, estimate
from .cohort_sums import Cohort, Cohorts, Moments

EDITING = "cohort.sessions_with_an_edit"

# Each sign's label, and whether more is better. All but the prompts are shares.
SIGNS = {
    EDITING: ("sessions with an edit", True),
    "harness.output_applied": ("edits committed", True),
    "derived.tool_error_rate": ("failed calls", False),
    "derived.error_loop_detected": ("sessions with an error loop", False),
    figures.PROMPTS: ("prompts per session", False),
}


class QualitySign(Struct, kw_only=True):
    id: str
    ci95: Interval
    """Of the on side minus the off side."""
    is_worse: bool
    """Whether all of the interval is on the worse side of zero."""
    worst: float
    """The interval's worse end: the largest loss that the data can't rule out."""


def quality_signs(cohorts: Cohorts) -> list[QualitySign]:
    """Return the signs that at least two tosses on each side have a value for."""
    signs = []
    for name, (_, more_is_better) in SIGNS.items():
        share = name != figures.PROMPTS
        sides = (cohorts.arm, cohorts.baseline)
        sums = map(_editing, sides) if name == EDITING else cohorts.sums(name)
        on, off = (estimate(side, share=share) for side in sums)
        if on and off:
            low, high = difference(on, off, share=share)
            is_worse, worst = (high < 0, low) if more_is_better else (low > 0, high)
            signs.append(QualitySign(id=name, ci95=(low, high), is_worse=is_worse, worst=worst))
    return signs


def _editing(cohort: Cohort) -> Moments:
    """Return the sums for the share of tosses that led to an edit. Giving up early lowers it."""
    edited, known = (
        cohort.figures.get(name, Moments()).n for name in (figures.FIRST_EDIT, figures.PROMPTS)
    )
    sums = Moments()
    for toss in range(known):
        sums.add(toss < edited, 1)
    return sums
