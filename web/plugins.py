"""The view Plugins: each plugin's, hook's and MCP server's bill, and one of them in full."""

from ..queries.breakdown import Cost, bill_cost, bill_key
from ..queries.plugin_details import plugin_details
from ..queries.plugins import plugin_costs
from ..signals.display_names import bill_label
from ..views import bill_text, plugins_screen
from ..views.cost_text import format_bill_cost, format_cost, lower_bound_note
from .costs import cost_words, period_words
from .visit import Visit

_MAX_BILLS = 200
_WORDS = {
    "text": bill_text,
    "screen": plugins_screen,
    "bill_key": bill_key,
    "bill_label": bill_label,
    "bill_cost": format_bill_cost,
}


def page(visit: Visit) -> str:
    with visit.store() as db:
        filters = visit.filters(db)
        costs = plugin_costs(db, filters)
    unused = [bill for bill in costs.bills if bill.is_unused]
    figures = [
        (f"Cost of all {len(costs.bills):,}", cost_words(Cost.total(map(bill_cost, costs.bills)))),
        (f"Of the {len(unused):,} never called", cost_words(Cost.total(map(bill_cost, unused)))),
        ("All that you spent", format_cost(costs.spent)),
    ]
    return visit.render(
        "plugins.html",
        costs=costs,
        no_bills=plugins_screen.no_bills_words(costs),
        figures=figures if unused else figures[::2],
        bills=costs.bills[:_MAX_BILLS],
        period=period_words(filters),
        notes=[*lower_bound_note(costs.spent.lower_bound_reasons), plugins_screen.NOT_SAVINGS],
        **_WORDS,
    )


def one(visit: Visit) -> str:
    with visit.store() as db:
        filters = visit.filters(db)
        details = plugin_details(db, filters, visit.get("name"))
    notes = [
        *lower_bound_note(details.spent.lower_bound_reasons),
        *plugins_screen.silent_runs_note(details.bill),
        plugins_screen.NOT_SAVINGS,
    ]
    period = period_words(filters)
    return visit.render("plugin.html", details=details, period=period, notes=notes, **_WORDS)
