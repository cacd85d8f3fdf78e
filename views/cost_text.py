"""Format costs. One that is only a lower bound gets a `+`, and a note that says why."""

import math
from collections.abc import Iterator, Sequence

from ..core.formatting import approx_money, counted, money
from ..signals.bill import Bill
from ..signals.gaps import Gap, Reason, reasons_of, why_lower_bound
from ..signals.report import Overview
from ..signals.totals import Totals
from .labels import work_done

MARK = "+"
UNLOGGED = "billed outside the transcripts"


def marked_money(dollars: float | None, is_lower_bound: bool | None) -> str:
    """Return the dollars, with the mark if the true cost may be higher."""
    if dollars is None or not is_lower_bound:
        return money(dollars)
    if money(dollars).startswith("<"):
        # "<$0.01" would claim an upper bound, so two digits are shown.
        return f"${dollars:.{1 - math.floor(math.log10(dollars))}f}".rstrip("0") + MARK
    return money(dollars) + MARK


def marked_estimate(dollars: float | None, is_lower_bound: bool) -> str:
    if dollars and is_lower_bound:
        return f"~{marked_money(dollars, True)}"
    return approx_money(dollars)


def format_cost(of: Overview | Totals) -> str:
    """Return the cost of a session or a row, in one word."""
    reasons = of.lower_bound_reasons if isinstance(of, Totals) else reasons_of([of.gaps])
    if of.cost_usd is None and reasons:
        return "unpriced" if any(each.reason == Gap.UNPRICED for each in reasons) else "unknown"
    return marked_money(of.cost_usd, bool(reasons))


def format_bill_cost(bill: Bill) -> str:
    return marked_estimate(bill.cost_usd, bool(bill.unpriced_sessions))


def totals_sentence(totals: Totals, basis: str = "") -> str:
    """Return a sentence on the cost and the work, counting unpriced requests apart."""
    work = work_done(totals.requests, totals.tool_calls)
    if totals.cost_usd is None:
        return f"{work}, with no known price." if totals.requests else f"{work}."
    cost, unpriced = format_cost(totals) + basis, totals.unpriced_requests
    if not unpriced:
        return f"{cost} over {work}."
    priced = counted(totals.requests - unpriced, "priced request")
    return f"{cost} over {priced}, and no price for {unpriced:,} more."


def lower_bound_note(reasons: Sequence[Reason], *, count: bool = True) -> Iterator[str]:
    """Yield the line that explains the mark, if anything has it."""
    if reasons:
        yield f"{MARK} {why_lower_bound(reasons, count=count)}"


def unlogged_sentence(of: Overview | Totals) -> str:
    return f"{money(of.unlogged_usd)} of it was {UNLOGGED}." if of.unlogged_usd else ""


def unread_note(sessions: int) -> Iterator[str]:
    """Yield the warning for an answer that is given in the middle of an import."""
    if sessions:
        yield f"Left out: {counted(sessions, 'session')} that the import has yet to come to."
