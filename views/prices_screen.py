"""The screens of `prices` and `prices update`."""

from ..core.formatting import UNKNOWN, counted
from ..core.paths import Paths
from ..queries.prices import ModelRates, PriceSource, TotalCost, how_to_price
from .cost_text import marked_money
from .terminal import Column, Screen, numeric

_LABEL_WIDTH = 12


def show_prices(sources: list[PriceSource], models: list[ModelRates], paths: Paths) -> None:
    screen = Screen()
    screen.line("A model's price comes from the first of these that has one:")
    for each in sources:
        screen.block(each.kind, [f"{each.place}: {each.detail}"], _LABEL_WIDTH)
    screen.line()
    if models:
        rates = numeric("INPUT", "OUTPUT", "READ", "WRITE", "WRITE 1H")
        screen.table([Column("MODEL", min_width=20), *rates, Column("FROM")], map(_cells, models))
        screen.note("Dollars per million tokens today, in the standard mode, for a short prompt.")
        screen.line()
    if unpriced := [each.model for each in models if each.unpriced_requests]:
        screen.line(f"Some requests have no price: {', '.join(unpriced)}.", "yellow")
        screen.note(how_to_price(paths))
    else:
        screen.next_step("Get the latest list", "ctx-stats prices update")


def show_update(
    source: str, new_models: list[str] | None, before: TotalCost, after: TotalCost, paths: Paths
) -> None:
    """Say what a download changed. `new_models` is None if it equals the stored list."""
    screen = Screen()
    if new_models is None:
        screen.line(f"The prices are up to date: {source} has the list that is stored.")
    else:
        screen.line(f"Stored the list from {source}, with {counted(len(new_models), 'new model')}.")
        _show_change(screen, before, after)
    if unpriced := sorted({each.model for each in after.unpriced if each.model}):
        screen.line(f"Still unpriced: {', '.join(unpriced)}.", "yellow")
        screen.note(f"Give a model its price under [prices] in {paths.config}.")


def _cells(model: ModelRates) -> list[str]:
    rates = (UNKNOWN if usd is None else f"{usd:g}" for usd in model.usd_per_million.values())
    return [model.model, *rates, model.source or "unpriced"]


def _show_change(screen: Screen, before: TotalCost, after: TotalCost) -> None:
    if newly_priced := after.models_priced_since(before):
        screen.line(f"Newly priced: {', '.join(newly_priced)}.")
    now = marked_money(after.cost_usd, after.lower_bound)
    if before.cost_usd != after.cost_usd:
        was = marked_money(before.cost_usd, before.lower_bound).replace(UNKNOWN, "unpriced")
        screen.line(f"The total of all sessions was {was}, and is now {now}.")
    elif after.cost_usd is not None:
        screen.line(f"The total of all sessions stays {now}.")
