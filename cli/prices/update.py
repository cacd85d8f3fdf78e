"""`ctx-stats prices update`: store a newer list, and say what it changed."""

import time
from contextlib import suppress
from typing import Any

import msgspec
from ctxstats.cli.console import print_json, read_store
from ctxstats.cli.prices.fetching import fetch, shown
from ctxstats.core.config import load_config
from ctxstats.core.errors import UserError
from ctxstats.core.files import write_private
from ctxstats.core.formatting import counted
from ctxstats.core.paths import Paths
from ctxstats.core.protocol import CatchUp
from ctxstats.core.userfiles import check_json_size, parse_json
from ctxstats.daemon.client import perform
from ctxstats.queries import spending
from ctxstats.settings.stamp import download_file
from ctxstats.signals import price_list
from ctxstats.signals.totals import Unpriced
from ctxstats.store.filters import Filters
from ctxstats.views.cost_text import marked_money
from ctxstats.views.terminal import Screen
from genai_prices.data_snapshot import DataSnapshot
from genai_prices.update_prices import DEFAULT_UPDATE_URL

_UNCHANGED = "Nothing was changed."
_REPRICING_SECONDS = 3_600


class _Spend(msgspec.Struct):
    cost_usd: float | None
    lower_bound: bool | None
    unpriced: list[Unpriced]
    partial: bool


def update(source: str | None, *, as_json: bool) -> None:
    paths = Paths.from_environment()
    load_config(paths)  # A broken one would stop the repricing.
    source = DEFAULT_UPDATE_URL if source is None else source
    name, file = shown(source), download_file(paths)
    providers, new = _parse(fetch(source), name)
    in_use = price_list.lists_in_use(str(file))
    known = {model for prices in in_use for model in price_list.models(prices)}
    new_models = sorted(price_list.models(new).keys() - known)
    stored = price_list.read_download(str(file))
    download = price_list.Download(name, time.time(), price_list.version(), providers)
    is_same = bool(stored and stored.providers == providers)
    if not is_same:
        _refuse_if_older(new, in_use, name, paths)

    before = after = _spend(paths)
    if not is_same:
        paths.create()
        write_private(file, msgspec.json.encode(download))
        after = _spend(paths)
    still = {each.model for each in after.unpriced}
    newly_priced = [each.model for each in before.unpriced if each.model not in still]
    if as_json:
        print_json(
            partial=after.partial,
            source=name,
            updated=not is_same,
            new_models=new_models,
            newly_priced=newly_priced,
            cost_usd_before=before.cost_usd,
            cost_usd_after=after.cost_usd,
            unpriced=after.unpriced,
        )
        return
    screen = Screen()
    if is_same:
        screen.line(f"The prices are up to date: {name} has the list that is stored.")
    else:
        screen.line(f"Stored the list from {name}, with {counted(len(new_models), 'new model')}.")
        _show_change(screen, before, after, newly_priced)
    if named := sorted(filter(None, still)):
        screen.line(f"Still unpriced: {', '.join(named)}.", "yellow")
        screen.note(f"Give a model its price under [prices] in {paths.config}.")


def _parse(text: str, name: str) -> tuple[list[Any], DataSnapshot]:
    """Take either published form: an array of providers, or an object that holds one."""
    check_json_size(text, name)
    try:
        data = parse_json(text)
        listed = data.get("providers") if isinstance(data, dict) else data
        providers = msgspec.convert(listed, list[dict[str, Any]])
        for provider in providers:
            provider.pop("extractors", None)  # Rules for reading API responses, of no use here.
        # As it will be read back, so that what can't be stored is refused now.
        providers = msgspec.json.decode(msgspec.json.encode(providers))
        prices = price_list.parse(providers)
    except ValueError as error:
        problem = f"{name} is not a price list that this version can read: {error}."
        raise UserError(problem, _UNCHANGED) from error
    if not price_list.models(prices):
        raise UserError(f"{name} has no model of Anthropic or OpenAI.", _UNCHANGED)
    return providers, prices


def _refuse_if_older(
    new: DataSnapshot, in_use: list[DataSnapshot], name: str, paths: Paths
) -> None:
    """A short list with a new model may add to the bundled one, which stays in use beside it."""
    adds = price_list.models(new).keys() - price_list.models(price_list.bundled()).keys()
    for old in in_use:
        is_bundled = old is price_list.bundled()
        if price_list.size(new) < price_list.size(old) and not (is_bundled and adds):
            problem = f"{name} is older than the list in use: it has fewer models or price changes."
            undo = f" To drop the list downloaded before, delete {download_file(paths)}."
            raise UserError(problem, _UNCHANGED + ("" if is_bundled else undo))


def _spend(paths: Paths) -> _Spend:
    """Wait until every session has the prices now in force, then add up."""
    if paths.database.exists():
        with suppress(UserError):  # `answering` tries again, and warns.
            perform(paths, CatchUp(timeout=_REPRICING_SECONDS))
    with read_store(paths) as store:
        totals, unpriced = (
            spending.totals(store.db, Filters()),
            spending.unpriced(store.db, Filters()),
        )
        return _Spend(totals.cost_usd, totals.lower_bound, unpriced, store.partial)


def _show_change(screen: Screen, before: _Spend, after: _Spend, newly_priced: list[str]) -> None:
    if newly_priced:
        screen.line(f"Newly priced: {', '.join(newly_priced)}.")
    now = marked_money(after.cost_usd, after.lower_bound)
    if before.cost_usd != after.cost_usd:
        was = (
            "unpriced"
            if before.cost_usd is None
            else marked_money(before.cost_usd, before.lower_bound)
        )
        screen.line(f"The total of all sessions was {was}, and is now {now}.")
    elif after.cost_usd is not None:
        screen.line(f"The total of all sessions stays {now}.")
