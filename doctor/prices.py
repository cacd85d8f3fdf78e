"""What `doctor` says about prices."""

from collections.abc import Iterator
from contextlib import closing

from ctxstats.core.formatting import compact, counted
from ctxstats.core.paths import Paths
from ctxstats.daemon.client import try_to_catch_up
from ctxstats.queries import spending
from ctxstats.settings.managed_prices import load_managed
from ctxstats.settings.stamp import download_file
from ctxstats.signals import price_list
from ctxstats.store.database import open_for_reading
from ctxstats.store.filters import Filters

_MOST_NAMED = 10


def price_warnings(paths: Paths) -> Iterator[tuple[str, str]]:
    """Yield each problem with its fix. There are none where every named model has its price."""
    yield from source_warnings(paths)
    if not paths.database.exists():
        return
    try_to_catch_up(paths)
    with closing(open_for_reading(paths.database)) as db:
        unpriced = [each for each in spending.unpriced(db, Filters()) if each.model]
    if unpriced:
        unpriced.sort(key=lambda each: -each.tokens)
        lines = ["Totals leave out these, whose model or service mode has no price:"]
        for each in unpriced[:_MOST_NAMED]:
            size = f"{compact(each.tokens)} tokens in {counted(each.requests, 'request')}"
            lines.append(f"{each.model}: {size}")
        if rest := unpriced[_MOST_NAMED:]:
            lines.append(f"and {counted(len(rest), 'other model')}: see `ctx-stats prices`")
        yield "\n".join(lines), how_to_price(paths)


def how_to_price(paths: Paths) -> str:
    return f"Run `ctx-stats prices update`, or give the price under [prices] in {paths.config}."


def source_warnings(paths: Paths) -> Iterator[tuple[str, str]]:
    file = download_file(paths)
    if file.exists() and len(price_list.lists_in_use(str(file))) == 1:
        problem = f"{file} can't be read, so only the bundled prices are used."
        yield problem, "Run `ctx-stats prices update`, or delete it."
    managed = load_managed()
    if managed.ignored:
        files = ", ".join(map(str, managed.files))
        lines = [f"These managed prices in {files} are invalid, and skipped:", *managed.ignored]
        yield "\n".join(lines[: _MOST_NAMED + 1]), "Ask your administrator to correct them."
