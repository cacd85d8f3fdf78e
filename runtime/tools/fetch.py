"""`ctx_fetch`: the start of a page, its headings, and a handle to the rest."""

import io

from ctxstats.runtime.tools.call import Arguments, Call, Result, refuse_if
from ctxstats.runtime.tools.pages import as_data
from ctxstats.runtime.tools.ranges import LONGEST_ANSWER, Range, count_lines
from ctxstats.runtime.tools.read import Reading

# Up to here, the page itself costs less than another turn.
_SHORT = 4_000
_START = 1_500
_HEADINGS = 1_500


class Fetch(Arguments, frozen=True):
    url: str
    reload: bool = False


def fetch(call: Call, asked: Fetch) -> Result:
    def check(url: str) -> None:
        refuse_if(call.permissions.against_fetching(url))

    check(asked.url)
    # Here, so that a session that fetches nothing never loads the converter.
    from ctxstats.runtime.fetch import fetch as fetch_page

    page = fetch_page(call.site, call.session, asked.url, check, call.now, reload=asked.reload)
    verb = "Cached" if page.cached else "Fetched"
    if page.capture is None:
        cut = ", and only its start is shown" if len(page.text) > LONGEST_ANSWER else ""
        note = f"{verb}. It is not kept, since store.text is off{cut}."
        return Result(f"{note}\n{as_data(page.text[:LONGEST_ANSWER])}")
    reading = Reading(page.capture.handle, io.StringIO(page.text, newline="\n"), is_page=True)
    total = count_lines(reading.text)
    parts = [f"{verb} as {reading.name}, {total} line{'' if total == 1 else 's'}."]
    if len(page.text) <= _SHORT:
        return Result(f"{parts[0]}\n{as_data(page.text.strip())}")
    parts.append(reading.lines(Range(1, total), _START))
    if headings := reading.symbols():
        parts += ["Headings:", reading.outline(headings, _HEADINGS)]
    return Result("\n".join(parts))
