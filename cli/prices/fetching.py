"""Getting a price list's text from an address or a file, within limits on size and time."""

import io
import os
from pathlib import Path

from ctxstats import __version__
from ctxstats.core.errors import UserError
from ctxstats.core.userfiles import read_user_stream, read_user_text

MOST_BYTES = 20_000_000
MOST_SECONDS = 60
_MOST_REDIRECTS = 5
_OFFLINE = "With no network, copy the list here and run `ctx-stats prices update --from FILE`."


def is_address(source: str) -> bool:
    return source.lower().startswith(("http://", "https://"))


def shown(source: str) -> str:
    """Return an address without its login and query, which may be secret, or a file's full path."""
    if is_address(source):
        scheme, _, rest = source.partition("//")
        name = f"{scheme}//{rest.partition('?')[0].rpartition('@')[2]}"
    else:
        name = os.path.abspath(source)
    return name.encode(errors="replace").decode()


def fetch(source: str) -> str:
    if not is_address(source):
        return read_user_text(Path(source), MOST_BYTES)
    import anyio
    import httpx2

    name = shown(source)
    try:
        return read_user_stream(io.BytesIO(anyio.run(_get, source)), name, MOST_BYTES)
    except TimeoutError:
        raise UserError(f"{name} did not send its list in {MOST_SECONDS} s.", _OFFLINE) from None
    except (httpx2.InvalidURL, ImportError, ValueError):
        raise UserError(f"{name}, or a *_PROXY variable, is not a usable address.") from None
    except (httpx2.HTTPError, OSError) as error:
        cause = str(error).rstrip(".") or type(error).__name__
        raise UserError(f"Can't reach {name}: {cause}.", _OFFLINE) from None


async def _get(url: str) -> bytes:
    """Return the body, or stop as soon as it has passed the limit."""
    import anyio
    import httpx2

    # A small compressed answer could unpack to any size.
    headers = {"user-agent": f"ctx-stats/{__version__}", "accept-encoding": "identity"}
    client = httpx2.AsyncClient(
        headers=headers, timeout=None, follow_redirects=True, max_redirects=_MOST_REDIRECTS
    )
    body = bytearray()
    with anyio.fail_after(MOST_SECONDS):
        async with client, client.stream("GET", url) as response:
            if not response.is_success:
                refusal = f"{shown(url)} answered HTTP {response.status_code}."
                raise UserError(refusal, "Check the address, or try again later.")
            if url.lower().startswith("https:") and response.url.scheme != "https":
                raise UserError(f"{shown(url)} redirects to an address without TLS.")
            async for chunk in response.aiter_raw():
                body += chunk
                if len(body) > MOST_BYTES:
                    break
    return bytes(body)
