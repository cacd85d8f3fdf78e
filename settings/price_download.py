"""Downloading a newer price list, checking it and storing it, for `prices update`."""

import io
import os
import time
from pathlib import Path
from typing import Any

import anyio
import httpx2
import msgspec
from genai_prices.data_snapshot import DataSnapshot
from genai_prices.update_prices import DEFAULT_UPDATE_URL
from msgspec import Struct

from .. import __version__
from ..core.errors import UserError
from ..core.files import write_private
from ..core.paths import Paths
from ..core.userfiles import check_json_size, parse_json, read_user_stream, read_user_text
from ..signals import price_list
from .stamp import download_file

MAX_BYTES = 20_000_000
MAX_SECONDS = 60
_MAX_REDIRECTS = 5
_OFFLINE = "With no network, copy the list here and run `ctx-stats prices update --from FILE`."
_UNCHANGED = "Nothing was changed."


class FetchedPrices(Struct):
    """A price list that was fetched and checked, but not yet stored."""

    download: price_list.Download
    new_models: list[str]
    is_new: bool  # Whether it differs from the stored list.


def fetch_prices(paths: Paths, source: str | None) -> FetchedPrices:
    """Fetch the list from an address, a file or its publisher. Raises UserError if it is unfit."""
    source = DEFAULT_UPDATE_URL if source is None else source
    name, file = _display_name(source), str(download_file(paths))
    providers, prices = _parse(_read_text(source), name)
    in_use, stored = price_list.lists_in_use(file), price_list.read_download(file)
    is_new = not (stored and stored.providers == providers)
    if is_new:
        _refuse_if_older(prices, in_use, name, file)
    known = {model for each in in_use for model in price_list.models(each)}
    download = price_list.Download(name, time.time(), price_list.version(), providers)
    return FetchedPrices(download, sorted(price_list.models(prices).keys() - known), is_new)


def store_prices(paths: Paths, fetched: FetchedPrices) -> None:
    """Store the list. The writer notices the new file, and prices every session again."""
    paths.create()
    write_private(download_file(paths), msgspec.json.encode(fetched.download))


def _parse(text: str, name: str) -> tuple[list[Any], DataSnapshot]:
    """Parse either published form: an array of providers, or an object that holds one."""
    check_json_size(text, name)
    try:
        data = parse_json(text)
        listed = data.get("providers") if isinstance(data, dict) else data
        providers = msgspec.convert(listed, list[dict[str, Any]])
        for provider in providers:
            provider.pop("extractors", None)  # Rules for reading API responses, of no use here.
        # Encode and decode it, so that what can't be stored is refused now.
        providers = msgspec.json.decode(msgspec.json.encode(providers))
        prices = price_list.parse(providers)
    except ValueError as error:
        problem = f"{name} is not a price list that this version can read: {error}."
        raise UserError(problem, _UNCHANGED) from error
    if not price_list.models(prices):
        raise UserError(f"{name} has no model of Anthropic or OpenAI.", _UNCHANGED)
    return providers, prices


def _refuse_if_older(new: DataSnapshot, in_use: list[DataSnapshot], name: str, file: str) -> None:
    """Raise if the list is smaller than one in use, unless it adds a model to the bundled one."""
    adds = price_list.models(new).keys() - price_list.models(price_list.bundled()).keys()
    for old in in_use:
        is_bundled = old is price_list.bundled()
        if price_list.size(new) < price_list.size(old) and not (is_bundled and adds):
            problem = f"{name} is older than the list in use: it has fewer models or price changes."
            undo = f" To drop the list downloaded before, delete {file}."
            raise UserError(problem, _UNCHANGED + ("" if is_bundled else undo))


def _is_address(source: str) -> bool:
    return source.lower().startswith(("http://", "https://"))


def _display_name(source: str) -> str:
    """Return an address without its login and query, which may be secret, or a file's full path."""
    if _is_address(source):
        scheme, _, rest = source.partition("//")
        name = f"{scheme}//{rest.partition('?')[0].rpartition('@')[2]}"
    else:
        name = os.path.abspath(source)
    return name.encode(errors="replace").decode()


def _read_text(source: str) -> str:
    if not _is_address(source):
        return read_user_text(Path(source), MAX_BYTES)
    name = _display_name(source)
    try:
        return read_user_stream(io.BytesIO(anyio.run(_get, source)), name, MAX_BYTES)
    except TimeoutError:
        raise UserError(f"{name} did not send its list in {MAX_SECONDS} s.", _OFFLINE) from None
    except (httpx2.InvalidURL, ImportError, ValueError):
        raise UserError(f"{name}, or a *_PROXY variable, is not a usable address.") from None
    except (httpx2.HTTPError, OSError) as error:
        cause = str(error).rstrip(".") or type(error).__name__
        raise UserError(f"Can't reach {name}: {cause}.", _OFFLINE) from None


async def _get(url: str) -> bytes:
    """Return the body, or stop as soon as it has passed the limit."""
    # A small compressed answer could unpack to any size.
    headers = {"user-agent": f"ctx-stats/{__version__}", "accept-encoding": "identity"}
    client = httpx2.AsyncClient(
        headers=headers, timeout=None, follow_redirects=True, max_redirects=_MAX_REDIRECTS
    )
    body = bytearray()
    with anyio.fail_after(MAX_SECONDS):
        async with client, client.stream("GET", url) as response:
            if not response.is_success:
                refusal = f"{_display_name(url)} answered HTTP {response.status_code}."
                raise UserError(refusal, "Check the address, or try again later.")
            if url.lower().startswith("https:") and response.url.scheme != "https":
                raise UserError(f"{_display_name(url)} redirects to an address without TLS.")
            async for chunk in response.aiter_raw():
                body += chunk
                if len(body) > MAX_BYTES:
                    break
    return bytes(body)
