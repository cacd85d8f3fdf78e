"""`ctx_fetch`: the start of a page, its headings, and a handle to the rest."""

import io

from .call import Arguments, ToolCall, ToolResponse, quote_web_text, refuse_if
from .ctx_read import MAX_ANSWER_CHARS, LineRange, TextViewer, count_lines

_WHOLE_PAGE_CHARS = 4_000  # Up to here, the page itself costs less than another turn.
_START_CHARS = 1_500
_HEADINGS_CHARS = 1_500


class FetchArguments(Arguments, frozen=True):
    url: str
    reload: bool = False


def fetch(call: ToolCall, args: FetchArguments) -> ToolResponse:
    def check(url: str) -> None:
        refuse_if(call.permissions.refusal_to_fetch(url))

    check(args.url)
    from ..fetch.page_cache import fetch_page  # Slow, and most sessions never fetch.

    page = fetch_page(call.workspace, call.session, args.url, check, call.now, reload=args.reload)
    verb = "Cached" if page.cached else "Fetched"
    if page.capture is None:
        cut = ", and only its start is shown" if len(page.text) > MAX_ANSWER_CHARS else ""
        note = f"{verb}. It is not kept, since store.text is off{cut}."
        return ToolResponse(f"{note}\n{quote_web_text(page.text[:MAX_ANSWER_CHARS])}")
    viewer = TextViewer(page.capture.handle, io.StringIO(page.text, newline="\n"), is_page=True)
    total = count_lines(viewer.text)
    parts = [f"{verb} as {viewer.name}, {total} line{'' if total == 1 else 's'}."]
    if len(page.text) <= _WHOLE_PAGE_CHARS:
        return ToolResponse(f"{parts[0]}\n{quote_web_text(page.text.strip())}")
    parts.append(viewer.lines(LineRange(1, total), _START_CHARS))
    if headings := viewer.symbols():
        parts += ["Headings:", viewer.outline(headings, _HEADINGS_CHARS)]
    return ToolResponse("\n".join(parts))
