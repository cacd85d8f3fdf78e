"""`ctx-stats prices`: where prices come from, and today's rates of the models that were used."""

import time

from ctxstats.cli.console import read_store, warn
from ctxstats.core.formatting import UNKNOWN, counted, date_and_time, iso_timestamp
from ctxstats.core.paths import Paths
from ctxstats.doctor.prices import how_to_price, source_warnings
from ctxstats.events.types import Usage
from ctxstats.queries import spending
from ctxstats.settings.loading import Settings
from ctxstats.settings.managed_prices import load_managed
from ctxstats.settings.stamp import download_file
from ctxstats.signals import price_list
from ctxstats.signals.prices import PICO, PriceBook
from ctxstats.store.filters import Filters
from ctxstats.views.terminal import Column, Screen
from msgspec import Struct

_LABEL = 12
_ONE_TOKEN = {
    "input": Usage(input=1),
    "output": Usage(output=1),
    "cache_read": Usage(cache_read=1),
    "cache_write": Usage(cache_write=1),
    "cache_write_1h": Usage(cache_write=1, cache_write_1h=1),
}
_TITLES = ("INPUT", "OUTPUT", "READ", "WRITE", "WRITE 1H")


class _Source(Struct):
    kind: str
    place: str
    detail: str
    downloaded_at: str | None = None


class _Model(Struct):
    model: str
    source: str | None
    usd_per_million: dict[str, float | None]
    unpriced_requests: int


def show_prices(*, as_json: bool) -> None:
    paths = Paths.from_environment()
    setup = Settings.load(paths)
    sources = _sources(paths, setup)
    for problem, fix in source_warnings(paths):
        warn(f"{problem} {fix}")
    with read_store(paths) as store:
        unpriced = {each.model: each.requests for each in spending.unpriced(store.db, Filters())}
        used = [row.key for row in spending.usage_by(store.db, Filters(), "model")]
        book = setup.signal_config.prices
        models = [_model(book, name, unpriced.get(name, 0)) for name in used if name]
        if as_json:
            store.print_json(sources=sources, models=models)
        else:
            _show(sources, models, paths)


def _sources(paths: Paths, setup: Settings) -> list[_Source]:
    """In their order of precedence."""
    sources = []
    if own := setup.config.prices:
        sources.append(_Source("config", str(paths.config), counted(len(own), "model")))
    managed = load_managed()
    if managed.files:
        rows, factor = counted(len(managed.prices.rows), "model"), managed.prices.multiplier
        place = ", ".join(map(str, managed.files))
        sources.append(_Source("managed", place, f"{rows}, and a multiplier of {factor:g}"))
    file = str(download_file(paths))
    for prices in price_list.lists_in_use(file):
        if prices is price_list.bundled():
            sources.append(_Source("bundled", "genai-prices", f"version {price_list.version()}"))
        elif got := price_list.read_download(file):
            sources.append(
                _Source("downloaded", got.source, date_and_time(got.at), iso_timestamp(got.at))
            )
    return sources


def _model(book: PriceBook, name: str, unpriced_requests: int) -> _Model:
    dollars: dict[str, float | None] = {}
    for kind, token in _ONE_TOKEN.items():
        rates = book.rates(name, time.time(), token)
        dollars[kind] = rates.cost(token) * 10**6 / PICO if rates else None
    source = (
        "config" if book.is_overridden(name) else "managed" if book.is_managed(name) else "list"
    )
    return _Model(name, None if dollars["input"] is None else source, dollars, unpriced_requests)


def _show(sources: list[_Source], models: list[_Model], paths: Paths) -> None:
    screen = Screen()
    screen.line("A model's price comes from the first of these that has one:")
    for each in sources:
        screen.block(each.kind, [f"{each.place}: {each.detail}"], _LABEL)
    screen.line()
    if models:
        rates = [Column(title, right=True) for title in _TITLES]
        screen.table([Column("MODEL", min_width=20), *rates, Column("FROM")], map(_cells, models))
        screen.note("Dollars per million tokens today, in the standard mode, for a short prompt.")
        screen.line()
    if unpriced := [each.model for each in models if each.unpriced_requests]:
        screen.line(f"Some requests have no price: {', '.join(unpriced)}.", "yellow")
        screen.note(how_to_price(paths))
    else:
        screen.next_step("Get the latest list", "ctx-stats prices update")


def _cells(model: _Model) -> list[str]:
    rates = (UNKNOWN if usd is None else f"{usd:g}" for usd in model.usd_per_million.values())
    return [model.model, *rates, model.source or "unpriced"]
