"""`ctx-stats prices`: where prices come from, and a newer list."""

from __future__ import annotations

import argparse
from contextlib import suppress
from typing import TYPE_CHECKING

from ..core.config import load_config
from ..core.errors import UserError
from ..core.paths import Paths
from ..core.protocol import CatchUp
from ..daemon.client import perform
from . import options
from .console import print_json, read_store, warn

if TYPE_CHECKING:
    from ..queries import prices

_REPRICING_SECONDS = 3_600


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_json(parser)
    actions = parser.add_subparsers(dest="action")
    summary = "download the latest price list, and price past sessions again"
    update = actions.add_parser("update", help=summary, description=f"{summary.capitalize()}.")
    update.add_argument(
        "--from",
        dest="source",
        metavar="URL|FILE",
        help="a mirror or a copy of genai-prices' data.json (default: its own address)",
    )
    # With no default, it does not undo a `--json` before the action.
    update.add_argument(
        "--json", action="store_true", default=argparse.SUPPRESS, help="print one JSON object"
    )


def run(args: argparse.Namespace) -> None:
    paths = Paths.from_environment()
    if args.action:
        _update(paths, args.source, as_json=args.json)
    else:
        _list(paths, as_json=args.json)


def _list(paths: Paths, *, as_json: bool) -> None:
    from ..queries import prices
    from ..settings.loading import Settings
    from ..views.prices_screen import show_prices

    settings = Settings.load(paths)
    sources = prices.price_sources(paths, settings)
    for problem, fix in prices.source_warnings(paths):
        warn(f"{problem} {fix}")
    with read_store(paths) as store:
        models = prices.model_rates(store.db, settings.signal_config.prices)
        if as_json:
            store.print_json(sources=sources, models=models)
        else:
            show_prices(sources, models, paths)


def _update(paths: Paths, source: str | None, *, as_json: bool) -> None:
    from ..settings.price_download import fetch_prices, store_prices
    from ..views.prices_screen import show_update

    load_config(paths)  # Fail now on an invalid one, which would stop the repricing.
    fetched = fetch_prices(paths, source)
    before, partial = _repriced_total(paths)
    after = before
    if fetched.is_new:
        store_prices(paths, fetched)
        after, partial = _repriced_total(paths)
    if as_json:
        print_json(
            partial=partial,
            source=fetched.download.source,
            updated=fetched.is_new,
            new_models=fetched.new_models,
            newly_priced=after.models_priced_since(before),
            cost_usd_before=before.cost_usd,
            cost_usd_after=after.cost_usd,
            unpriced=after.unpriced,
        )
    else:
        new_models = fetched.new_models if fetched.is_new else None
        show_update(fetched.download.source, new_models, before, after, paths)


def _repriced_total(paths: Paths) -> tuple[prices.TotalCost, bool]:
    """Return the total once every session has the prices in force, and whether it is partial."""
    from ..queries import prices

    if paths.database.exists():
        with suppress(UserError):  # `read_store` tries again, and warns.
            perform(paths, CatchUp(timeout=_REPRICING_SECONDS))
    with read_store(paths) as store:
        return prices.total_cost(store.db), store.partial
