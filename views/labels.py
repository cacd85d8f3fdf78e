"""Short labels for projects, tools and models, and small charts made of characters."""

from collections.abc import Callable, Sequence
from itertools import pairwise

from ..core.formatting import UNKNOWN, counted, milliseconds
from ..signals.model_names import canonical_name
from ..signals.projects import last_name
from ..signals.report import Hit, Overview
from ..signals.totals import UsageRow

Format = Callable[[float], str]

_LEVELS = "▁▂▃▄▅▆▇█"
_EIGHTHS = " ▏▎▍▌▋▊▉"


def work_done(requests: int, calls: int) -> str:
    return f"{counted(requests, 'request')} and {counted(calls, 'call')}"


def latency(times: dict[str, float]) -> str:
    spread = f"p50 {milliseconds(times['p50'])}, p95 {milliseconds(times['p95'])}"
    return f"{spread}, {counted(times['n'], 'call')}"


def sparkline(values: Sequence[float], width: int) -> str:
    """Draw the values in at most `width` characters. Each shows the peak of its stretch."""
    columns, top = min(width, len(values)), max(values, default=0) or 1
    edges = [len(values) * column // columns for column in range(columns + 1)] if columns else []
    peaks = (max(values[start:end]) for start, end in pairwise(edges))
    return "".join(_LEVELS[round(peak / top * (len(_LEVELS) - 1))] for peak in peaks)


def bar(value: float, top: float, width: int) -> str:
    """Draw a horizontal bar, which is `width` characters long for the value `top`."""
    eighths = max(round(value / top * width * 8), 1) if value > 0 else 0
    return ("█" * (eighths // 8) + _EIGHTHS[eighths % 8]).rstrip()


def project_name(of: Overview | Hit | UsageRow) -> str:
    """Return the project's label or, until it has one, the name of its folder."""
    folder = of.key if isinstance(of, UsageRow) else of.project
    return of.project_label or (last_name(folder) or folder if folder else UNKNOWN)


def tool_name(tool: str) -> str:
    """Return the tool's name without its MCP server."""
    return tool.rpartition("__")[2] or tool


def model_name(model: str | None) -> str:
    """Return a short name. A gateway's route comes last, where a narrow column cuts it."""
    if model and "/" in model and "/" not in (makers := canonical_name(model)):
        return f"{model_name(makers)} via {model.partition('/')[0]}"
    name, _, last = (model or "").removeprefix("claude-").rpartition("-")
    dated = len(last) == 8 and last.isdigit()
    return name if dated else (model or UNKNOWN).removeprefix("claude-")
