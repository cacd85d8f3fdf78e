"""The lines that the overview and `install` lead with: the history's total and the best change."""

import time

from rich.text import Text

from ..core.formatting import approx_money, counted, percent
from ..core.sanitize import one_line
from ..queries.best_change import HistoryTotal
from .cost_text import marked_money
from .scenario_text import as_title, change_words, client_label, range_words
from .terminal import Screen

LABEL_WIDTH = 7


def show_history(screen: Screen, total: HistoryTotal) -> None:
    if not total.cost_usd:
        return
    screen.block("TOTAL", [Text(total_words(total), "bold")], LABEL_WIDTH)
    if line := best_change_words(total):
        screen.block("SAVE", [line], LABEL_WIDTH, "bold green")
        screen.next_step(" " * (LABEL_WIDTH - 2), "ctx-stats advise")


def total_words(total: HistoryTotal) -> str:
    cost = marked_money(total.cost_usd, total.lower_bound)
    since = time.strftime(" since %b %Y", time.localtime(total.since)) if total.since else ""
    return f"{cost} at API prices, in {counted(total.sessions, 'session')}{since}"


def best_change_words(total: HistoryTotal) -> str | None:
    if not ((best := total.best) and total.cost_usd):
        return None
    saving = f"{approx_money(best.saving_usd)}, or {percent(best.saving_usd / total.cost_usd)}"
    return (
        f"{as_title(one_line(change_words(best.change)))} in {client_label(best.client)}: it "
        f"would have saved {saving} ({range_words(best.low_usd, best.high_usd)})"
    )
