"""Numbers and times as people read them."""

import time
from collections.abc import Sequence
from itertools import pairwise

from ctxstats.signals.answers import Hit, UsageRow
from ctxstats.signals.model_names import canonical_name
from ctxstats.signals.projects import last_name
from ctxstats.signals.report import Overview
from ctxstats.signals.wording import UNKNOWN as UNKNOWN
from ctxstats.signals.wording import compact as compact
from ctxstats.signals.wording import counted as counted
from ctxstats.signals.wording import milliseconds as milliseconds
from ctxstats.signals.wording import span as span

_LEVELS = "▁▂▃▄▅▆▇█"
_EIGHTHS = " ▏▎▍▌▋▊▉"


def money(dollars: float | None) -> str:
    if dollars is None:
        return UNKNOWN
    return "<$0.01" if 0 < dollars < 0.005 else f"${dollars:,.2f}"


def about(dollars: float | None) -> str:
    """An estimate."""
    shown = money(dollars)
    return f"~{shown}" if shown.startswith("$") else shown


def percent(share: float) -> str:
    """Only none is 0%, and only all is 100%."""
    if 0 < share < 0.005:
        return "<1%"
    return ">99%" if 0.995 <= share < 1 else f"{share:.0%}"


def work_done(requests: int, calls: int) -> str:
    return f"{counted(requests, 'request')} and {counted(calls, 'call')}"


def latency(times: dict[str, float]) -> str:
    spread = f"p50 {milliseconds(times['p50'])}, p95 {milliseconds(times['p95'])}"
    return f"{spread}, {counted(times['n'], 'call')}"


def clock(at: float, *, seconds: bool = False) -> str:
    return time.strftime("%H:%M:%S" if seconds else "%H:%M", time.localtime(at)) if at else UNKNOWN


def when(at: float | None) -> str:
    """The day and time, or for another year the day and year."""
    if not at:
        return UNKNOWN
    local = time.localtime(at)
    detail = "%H:%M" if local.tm_year == time.localtime().tm_year else "%Y"
    return f"{local.tm_mday} {time.strftime(f'%b {detail}', local)}"


def sparkline(values: Sequence[float], width: int) -> str:
    """Each character shows the highest of the values that it stands for."""
    columns, top = min(width, len(values)), max(values, default=0) or 1
    edges = [len(values) * column // columns for column in range(columns + 1)] if columns else []
    peaks = (max(values[start:end]) for start, end in pairwise(edges))
    return "".join(_LEVELS[round(peak / top * (len(_LEVELS) - 1))] for peak in peaks)


def bar(value: float, top: float, width: int) -> str:
    eighths = max(round(value / top * width * 8), 1) if value > 0 else 0
    return ("█" * (eighths // 8) + _EIGHTHS[eighths % 8]).rstrip()


def project_name(of: Overview | Hit | UsageRow) -> str:
    """Return the project's label or, until it has one, the name of its folder."""
    folder = of.key if isinstance(of, UsageRow) else of.project
    return of.project_label or (last_name(folder) or folder if folder else UNKNOWN)


def tool_name(tool: str) -> str:
    """Without its server."""
    return tool.rpartition("__")[2] or tool


def model_name(model: str | None) -> str:
    """Return a short name. A gateway's route comes last, where a narrow column cuts it."""
    if model and "/" in model and "/" not in (makers := canonical_name(model)):
        return f"{model_name(makers)} via {model.partition('/')[0]}"
    name, _, last = (model or "").removeprefix("claude-").rpartition("-")
    dated = len(last) == 8 and last.isdigit()
    return name if dated else (model or UNKNOWN).removeprefix("claude-")
