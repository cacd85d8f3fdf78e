"""Format counts, dollars, durations and dates."""

import time

UNKNOWN = "–"  # Shown in place of a value that is not known.


def compact(count: float | None) -> str:
    """Shorten a count with k, M or B: 12345 gives "12k"."""
    if count is None:
        return UNKNOWN
    for size, suffix in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if count >= size * 0.9995:
            scaled = count / size
            return f"{scaled:.1f}{suffix}" if scaled < 9.95 else f"{scaled:.0f}{suffix}"
    return f"{count:.0f}"


def counted(count: float, noun: str, plural: str = "") -> str:
    """Return the count with its noun: "1 call", "2 calls"."""
    return f"{count:,.0f} {noun if count == 1 else plural or noun + 's'}"


def percent(share: float) -> str:
    """Format a share as a percentage. Only exactly 0 gives "0%", and only exactly 1 "100%"."""
    if 0 < share < 0.005:
        return "<1%"
    return ">99%" if 0.995 <= share < 1 else f"{share:.0%}"


def money(dollars: float | None) -> str:
    if dollars is None:
        return UNKNOWN
    return "<$0.01" if 0 < dollars < 0.005 else f"${dollars:,.2f}"


def approx_money(dollars: float | None) -> str:
    """Format dollars, with a `~` that marks them as an estimate."""
    shown = money(dollars)
    return f"~{shown}" if shown.startswith("$") else shown


def milliseconds(ms: float) -> str:
    if ms < 1000:
        return f"{ms:.0f} ms"
    return f"{ms / 1000:.1f} s" if ms < 10_000 else time_span(ms / 1000)


def time_span(seconds: float) -> str:
    """Format a duration in the unit that suits its size."""
    if seconds < 90:
        return f"{max(seconds, 0):.0f} s"
    if seconds < 120 * 60:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:.1f} h" if seconds < 48 * 3600 else f"{seconds / 86_400:.0f} days"


def time_of_day(at: float, *, seconds: bool = False) -> str:
    """Format a Unix time as local hours and minutes."""
    return time.strftime("%H:%M:%S" if seconds else "%H:%M", time.localtime(at)) if at else UNKNOWN


def date_and_time(at: float | None) -> str:
    """Format a Unix time as the local day and time or, in another year, as the day and year."""
    if not at:
        return UNKNOWN
    local = time.localtime(at)
    detail = "%H:%M" if local.tm_year == time.localtime().tm_year else "%Y"
    return f"{local.tm_mday} {time.strftime(f'%b {detail}', local)}"


def iso_timestamp(at: float | None) -> str | None:
    """Format a Unix time as ISO 8601 in UTC, to the millisecond."""
    if not at:
        return None
    seconds, ms = divmod(round(at * 1000), 1000)
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(seconds)) + f".{ms:03d}Z"


def dot_joined(*parts: str | None) -> str:
    return " · ".join(filter(None, parts))
