"""Where prices come from, the rates of the models that were used, and what all sessions cost."""

import time
from collections.abc import Iterator
from sqlite3 import Connection

from msgspec import Struct

from ..core.formatting import counted, date_and_time, iso_timestamp
from ..core.paths import Paths
from ..events.types import Usage
from ..settings.loading import Settings
from ..settings.managed_prices import load_managed
from ..settings.stamp import download_file
from ..signals import price_list
from ..signals.prices import PICO, PriceBook
from ..signals.totals import Unpriced
from ..store.filters import Filters
from . import spending

_MAX_PROBLEMS_NAMED = 10
_ONE_TOKEN = {
    "input": Usage(input=1),
    "output": Usage(output=1),
    "cache_read": Usage(cache_read=1),
    "cache_write": Usage(cache_write=1),
    "cache_write_1h": Usage(cache_write=1, cache_write_1h=1),
}


class PriceSource(Struct):
    kind: str
    place: str
    detail: str
    downloaded_at: str | None = None


class ModelRates(Struct):
    model: str
    source: str | None
    usd_per_million: dict[str, float | None]
    unpriced_requests: int


class TotalCost(Struct):
    """What all sessions cost at the prices in force."""

    cost_usd: float | None
    lower_bound: bool | None
    unpriced: list[Unpriced]

    def models_priced_since(self, before: "TotalCost") -> list[str]:
        still = {each.model for each in self.unpriced}
        return [each.model for each in before.unpriced if each.model not in still]


def price_sources(paths: Paths, settings: Settings) -> list[PriceSource]:
    """Return the sources of prices in their order of precedence."""
    sources = []
    if own := settings.config.prices:
        sources.append(PriceSource("config", str(paths.config), counted(len(own), "model")))
    managed = load_managed()
    if managed.files:
        rows, factor = counted(len(managed.prices.rows), "model"), managed.prices.multiplier
        place = ", ".join(map(str, managed.files))
        sources.append(PriceSource("managed", place, f"{rows}, and a multiplier of {factor:g}"))
    file = str(download_file(paths))
    for prices in price_list.lists_in_use(file):
        if prices is price_list.bundled():
            sources.append(
                PriceSource("bundled", "genai-prices", f"version {price_list.version()}")
            )
        elif got := price_list.read_download(file):
            sources.append(
                PriceSource("downloaded", got.source, date_and_time(got.at), iso_timestamp(got.at))
            )
    return sources


def source_warnings(paths: Paths) -> Iterator[tuple[str, str]]:
    """Yield a problem and its fix for each source of prices that can't be used in full."""
    file = download_file(paths)
    if file.exists() and len(price_list.lists_in_use(str(file))) == 1:
        problem = f"{file} can't be read, so only the bundled prices are used."
        yield problem, "Run `ctx-stats prices update`, or delete it."
    managed = load_managed()
    if managed.ignored:
        files = ", ".join(map(str, managed.files))
        lines = [f"These managed prices in {files} are invalid, and skipped:", *managed.ignored]
        yield "\n".join(lines[: _MAX_PROBLEMS_NAMED + 1]), "Ask your administrator to correct them."


def how_to_price(paths: Paths) -> str:
    return f"Run `ctx-stats prices update`, or give the price under [prices] in {paths.config}."


def model_rates(db: Connection, book: PriceBook) -> list[ModelRates]:
    """Return today's rates of each model that was used."""
    unpriced = {each.model: each.requests for each in spending.unpriced(db, Filters())}
    used = [row.key for row in spending.usage_by(db, Filters(), "model")]
    return [_rates_of(book, name, unpriced.get(name, 0)) for name in used if name]


def total_cost(db: Connection) -> TotalCost:
    totals = spending.totals(db, Filters())
    return TotalCost(totals.cost_usd, totals.lower_bound, spending.unpriced(db, Filters()))


def _rates_of(book: PriceBook, name: str, unpriced_requests: int) -> ModelRates:
    dollars: dict[str, float | None] = {}
    for kind, token in _ONE_TOKEN.items():
        rates = book.rates(name, time.time(), token)
        dollars[kind] = rates.cost(token) * 10**6 / PICO if rates else None
    source = (
        "config" if book.is_overridden(name) else "managed" if book.is_managed(name) else "list"
    )
    return ModelRates(
        name, None if dollars["input"] is None else source, dollars, unpriced_requests
    )
